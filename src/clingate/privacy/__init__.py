"""Privacy accounting, membership attacks and their metrics."""
