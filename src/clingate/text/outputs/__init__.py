"""Outputs that were made elsewhere, and applications that make them, gated by their kind."""
