"""Changes to text that should not change the answer. The word lists are model-written."""
