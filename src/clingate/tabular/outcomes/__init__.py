"""The metrics of each kind of outcome."""
