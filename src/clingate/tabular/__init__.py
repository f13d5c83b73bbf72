"""Evaluating models and data that are tables of patients."""
