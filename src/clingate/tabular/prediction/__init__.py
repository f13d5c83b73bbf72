"""Risk prediction on one cohort."""
