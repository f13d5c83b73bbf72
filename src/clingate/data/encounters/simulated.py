"""The documented import path of `write_cases`."""

from clingate.text.encounters.simulated import write_cases

__all__ = ["write_cases"]
