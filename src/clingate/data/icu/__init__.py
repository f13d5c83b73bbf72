"""Cohorts from ICU databases and other hospital tables, read in their native layouts."""
