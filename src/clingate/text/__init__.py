"""Evaluating systems that read or write clinical text."""
