"""Federated learning across a cohort's sites."""
