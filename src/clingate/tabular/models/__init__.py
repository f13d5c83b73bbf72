"""The models that tabular tasks train or are given."""
