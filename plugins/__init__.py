"""What becomes of a finished evaluation."""
