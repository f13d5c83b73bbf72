"""Comparing the systems of several evaluations."""
