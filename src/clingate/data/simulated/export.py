"""The documented import path of `write_database`."""

from clingate.tabular.datasets.icu.simulated import write_database

__all__ = ["write_database"]
