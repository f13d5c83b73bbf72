"""The documented import path of the simulated databases."""
