"""The items and notes that a scenario can name."""
