"""The fidelity, utility and privacy of synthetic tables."""
