"""A planned study: its size, its outcome and its groups, read from options and checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from clingate.core.errors import InputError
from clingate.measure.levels import MOST_LEVELS, SITE

MOST_PATIENTS = 100_000_000
_RAREST, _BEST_AUROC = 0.0001, 0.999
# Shares that were rounded, such as 33,33,33, miss their total by up to this much.
_ROUNDING = 0.02


@dataclass(frozen=True)
class Design:
    """A study of a sound model. `groups` has each column's shares by level, and `sites` are of equal size."""

    patients: int
    event_rate: float
    auroc: float
    groups: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    sites: int | None = None
    risk_factors: tuple[str, ...] = ()
    cutoff: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.patients <= MOST_PATIENTS:
            raise InputError(f"--patients must be from 1 to {MOST_PATIENTS:,}.")
        if not _RAREST <= self.event_rate <= 1 - _RAREST:
            raise InputError(f"--event-rate must be from {_RAREST} to {1 - _RAREST}, such as 0.1 or 10%.")
        if not 0.5 < self.auroc <= _BEST_AUROC:
            raise InputError(f"--auroc must be above 0.5, which is chance, and at most {_BEST_AUROC}.")
        if self.sites is not None and not 2 <= self.sites <= MOST_LEVELS:
            raise InputError(f"--sites must be from 2 to {MOST_LEVELS}.")
        if self.sites and SITE in self.groups:
            raise InputError(f"Give either --sites or a --group named {SITE}, not both.")
        if self.cutoff is not None and not 0 < self.cutoff < 1:
            raise InputError("--cutoff must be a probability above 0 and below 1.")
        for name in self.risk_factors:
            if name not in self.columns:
                raise InputError(f"--risk-factor {name}: It is neither a --group nor, with --sites, `site`.")

    @property
    def columns(self) -> dict[str, Mapping[str, float]]:
        """The shares of the levels of each group column, and of the sites."""
        count = self.sites or 0
        sites = {str(number + 1): 1 / count for number in range(count)}
        return {**self.groups, **({SITE: sites} if sites else {})}


def event_rate_in(text: str) -> float:
    """Read an event rate, as 0.1 or 10%."""
    return _number(text, f"--event-rate {text}") / (100 if text.strip().endswith("%") else 1)


def groups_in(options: Iterable[str]) -> dict[str, dict[str, float]]:
    """Read groups such as `sex=45,55` or `sex=F:0.45,M:0.55`. Levels with no name are numbered from 1."""
    groups: dict[str, dict[str, float]] = {}
    for text in options:
        place = f"--group {text}"
        name, _, listed = (part.strip() for part in text.partition("="))
        parts = [part.rpartition(":") for part in listed.split(",")]
        if not name or not 2 <= len(parts) <= MOST_LEVELS:
            raise InputError(f"{place}: Give a name and from 2 to {MOST_LEVELS} shares, as in sex=45,55.")
        shares = {
            level.strip() or str(number): _number(share, place)
            for number, (level, _, share) in enumerate(parts, 1)
        }
        if name in groups or len(shares) < len(parts):
            raise InputError(f"{place}: {'The group' if name in groups else 'A level'} is given twice.")
        total, wholes = sum(shares.values()), (100,) if "%" in listed else (1, 100)
        if not any(abs(total / whole - 1) <= _ROUNDING + 1e-9 for whole in wholes):
            raise InputError(f"{place}: The shares add up to {total:g}. They must add up to 1, or to 100%.")
        groups[name] = {level: share / total for level, share in shares.items()}
    return groups


def _number(text: str, place: str) -> float:
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{place}: '{text.strip()}' is not a number above 0.")
    return number
