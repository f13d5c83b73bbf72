"""The records that every part shares, and the gating that turns estimates into verdicts."""
