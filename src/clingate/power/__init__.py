"""Forecasting, before a study, the chance that a sound risk model passes its gates."""
