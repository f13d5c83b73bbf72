"""Every kind of outcome, and the one that a user's settings ask for."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from clingate.core.errors import InputError, option, suggest
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.outcomes.multiclass import Multiclass
from clingate.tabular.outcomes.regression import Regression
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.outcomes.survival import Survival

KINDS: Mapping[str, Callable[[OutcomeSettings], OutcomeKind[Any]]] = {
    "binary": Binary,
    "survival": Survival,
    "regression": Regression,
    "multiclass": Multiclass,
}
_FLAGS = {
    **{name: f"--{name}" for name in ("time", "competing", "classes", "cutoff", "ranking", "weight")},
    "horizons": "--horizon",
}


def kind_of(settings: OutcomeSettings, named: Callable[[str], str] = option) -> OutcomeKind[Any]:
    """Make the kind, or refuse settings that do not fit it. `named` spells a flag as the user gave it."""
    name, cutoff = settings.name, settings.cutoff
    if name not in KINDS:
        raise InputError(f"{named('--outcome')} cannot be '{name}'. {suggest(name, KINDS)}")
    if not all(_is_number(horizon) and horizon > 0 for horizon in settings.horizons):
        raise InputError(f"{named('--horizon')} must be a time above 0, in the unit of {named('--time')}.")
    kind = KINDS[name](replace(settings, horizons=tuple(sorted(set(map(float, settings.horizons))))))
    for field, flag in _FLAGS.items():
        given = getattr(settings, field)
        given = given is not None and given is not False and given != ()
        if given and field not in kind.takes:
            remedy = f", or give {named('--time')}" if field in ("horizons", "competing") else ""
            raise InputError(f"{named(flag)} does not fit a {name} outcome. Leave it out{remedy}.")
        if not given and field in kind.needs:
            raise InputError(f"A {name} outcome needs {named(flag)}.")
    if cutoff is not None and not (_is_number(cutoff) and (settings.ranking or 0 < cutoff < 1)):
        wanted = "a number" if settings.ranking else "a probability above 0 and below 1"
        raise InputError(f"{named('--cutoff')} must be {wanted}.")
    return kind


def yaml_key(flag: str) -> str:
    """Spell a flag as a key of a scenario. There `outcome` is the outcome's name in words."""
    return "`kind`" if flag == "--outcome" else f"`{flag.removeprefix('--')}`"


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
