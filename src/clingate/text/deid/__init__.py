"""De-identification of notes."""
