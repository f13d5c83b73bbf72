"""Each database's words for sex, race and outcomes, as one set of levels."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from clingate.core.errors import InputError

AGE_BANDS = {"under 45": 45, "45-64": 65, "65-79": 80, "80 and over": float("inf")}
SEXES = ("female", "male")

_SEX_WORDS = {"f": "female", "female": "female", "m": "male", "male": "male"} | dict.fromkeys(
    ("other", "unknown", "unknown/invalid")
)
_RACE_PREFIXES: dict[str | None, tuple[str, ...]] = {
    "white": ("white", "caucasian"),
    "black": ("black", "african"),
    "hispanic": ("hispanic", "south american"),
    "asian": ("asian",),
    None: ("unknown", "unable to obtain", "patient declined", "?"),
}


def decode(column: pd.Series, words: Mapping[str, object], label: str) -> pd.Series:
    """Translate a column of words. Blanks stay missing, and any other word is an error."""
    lowered = column.astype("string").str.lower()
    if not lowered.dropna().isin(list(words)).all():
        raise InputError(
            f"{label}: the column '{column.name}' has a value that is none of: {', '.join(words)}."
        )
    return lowered.astype(object).map(words)


def zero_or_one(column: pd.Series, label: str) -> pd.Series:
    if not column.dropna().isin([0, 1]).all():
        raise InputError(f"{label}: the column '{column.name}' has a value other than 0 and 1.")
    return column


def sex(column: pd.Series, label: str) -> pd.Series:
    return decode(column, _SEX_WORDS, label)


def race(column: pd.Series) -> pd.Series:
    def level(word: str) -> str | None:
        matches = (name for name, prefixes in _RACE_PREFIXES.items() if word.lower().startswith(prefixes))
        return next(matches, "other")

    return column.map({word: level(word) for word in column.dropna().unique()})


def age_band(age: pd.Series) -> pd.Series:
    return pd.cut(age, [0, *AGE_BANDS.values()], right=False, labels=list(AGE_BANDS))
