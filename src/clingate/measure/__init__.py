"""What tasks and metrics are, and the views of a run that they share."""
