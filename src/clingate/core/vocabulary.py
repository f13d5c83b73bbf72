"""The closed sets of words that scorecards and YAML files use."""

import re
from typing import Literal, get_args

Dimension = Literal[
    "accuracy",
    "calibration",
    "robustness",
    "fairness",
    "bias",
    "toxicity",
    "efficiency",
    "privacy",
    "safety",
    "guidelines",
]
Role = Literal["candidate", "reference", "control"]
Verdict = Literal[
    "pass", "fail", "inconclusive", "no_harm_found", "not_estimable", "error", "not_run", "reported"
]
Decide = Literal["interval", "estimate", "screen"]
Ruling = Literal["passes", "passes_with_waivers", "undecided", "blocked"]
Profile = Literal["demo", "open", "credentialed"]
Sensitivity = Literal["simulated", "open", "restricted"]
Basis = Literal["regulation", "literature", "project", "convention"]
Better = Literal["higher", "lower", "neither"]

DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
PROFILES: tuple[Profile, ...] = get_args(Profile)
# The profile in the scorecard of `clingate check`, whose data is named on the command line.
CHECK_PROFILE = "user"
# The task of imported scenarios, and how their ids start.
IMPORTED_TASK = "imported"
IMPORTED_PREFIX = f"{IMPORTED_TASK}/"
# The kinds of outcome that a tabular model can predict. Any other task has `NO_OUTCOME`.
OUTCOMES = ("binary", "survival", "regression", "multiclass")
NO_OUTCOME = "none"
# What a gate's or a waiver's `data` key calls any data that is not one of clingate's sources.
OWN_DATA = "own"
# The pytest setting that lists the servers off this machine which may be sent restricted data.
REMOTE_KEY = "clingate_remote_models"
# How the name of a metric's change from a baseline ends.
CHANGE_SUFFIX = "_change"
# What a cell calls the column of sites, whatever its name in the data.
SITE_COLUMN = "site"
# The level that holds all those of a column which are too small to measure alone.
POOLED = "(small levels)"

_CUT = r" *-?\d+(?:\.\d+)? *"
_BANDED = re.compile(rf"(.+):({_CUT}(?:,{_CUT})*)")


def group_terms(group: str) -> list[tuple[str, tuple[str, ...]]]:
    """List the columns of a group such as `sex*age:40,65`, each with the cut points of its bands."""

    def term(text: str) -> tuple[str, tuple[str, ...]]:
        banded = _BANDED.fullmatch(text)
        return (banded[1].strip(), tuple(banded[2].replace(" ", "").split(","))) if banded else (text, ())

    return [term(text.strip()) for text in group.split("*")]


def group_names(group: str) -> tuple[str, ...]:
    """Give a group's own name and its columns'. It is a risk factor if any of them is."""
    return (group, *(column for column, _ in group_terms(group)))
