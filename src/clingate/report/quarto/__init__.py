"""A scorecard as a Quarto project."""
