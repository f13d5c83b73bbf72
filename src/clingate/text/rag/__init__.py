"""Retrieval-augmented answers, and what they leak."""
