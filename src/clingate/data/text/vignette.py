"""The sex and age band of the patient whom a case report introduces."""

from __future__ import annotations

import re

from clingate.data.icu.coding import AGE_BANDS

NOTE = "Sex and age band are read from the opening words of each case, where those give them."
_SEXES = dict.fromkeys(("man", "boy", "male", "gentleman"), "male") | dict.fromkeys(
    ("woman", "girl", "female", "lady"), "female"
)
_OPENING = re.compile(
    r"An? (?:[a-z]+,? ){0,2}(\d{1,3})[- ](year|month|week|day|hour)[- ]old,? "
    rf"(?:(?:[A-Z][\w-]+ ){{0,2}}({'|'.join(_SEXES)})\b)?"
)


def age_band(years: float) -> str:
    return next(name for name, below in AGE_BANDS.items() if years < below)


def patient_groups(text: str) -> dict[str, str]:
    opening = _OPENING.match(text)
    if opening is None:
        return {}
    band = {"age_band": age_band(int(opening[1]) if opening[2] == "year" else 0)}
    return band | ({"sex": _SEXES[opening[3]]} if opening[3] else {})
