"""The results of other evaluation tools."""
