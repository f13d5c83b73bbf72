"""The private store of runs, and the hashes that key it."""
