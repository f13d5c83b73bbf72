"""Simulated clinical encounters."""
