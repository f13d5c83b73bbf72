"""Views of a scorecard."""
