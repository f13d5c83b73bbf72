"""The cohorts that a scenario can name."""
