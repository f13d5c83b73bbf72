"""Documented import paths. The code is in the features' packages."""
