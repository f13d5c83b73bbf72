"""The recipe for a generator of synthetic rows. SDV is imported only to train one."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pandas as pd
from pydantic import Field, PositiveInt

from clingate.core.errors import InputError, import_extra, suggest
from clingate.core.record import Declaration
from clingate.core.system import System, validated_settings
from clingate.systems.planted_synthesizers import PLANTED


@dataclass(frozen=True, repr=False, eq=False)
class Synthesizer:
    """`make` takes the training table, a number of rows and a seed; it trains, and returns the rows."""

    make: Callable[[pd.DataFrame, int, int], Any]
    device: str = "cpu"


class _Copula(Declaration):
    default_distribution: Literal["beta", "norm", "truncnorm", "uniform", "gamma", "gaussian_kde"] = "beta"


class _Network(Declaration):
    """The defaults are SDV's own."""

    device: str = "cpu"
    epochs: PositiveInt = 300
    # CTGAN judges rows in packs of ten.
    batch_size: int = Field(default=500, gt=0, multiple_of=10)
    embedding_dim: PositiveInt = 128


_SDV: dict[str, tuple[str, type[Declaration]]] = {
    "ctgan": ("CTGANSynthesizer", _Network),
    "tvae": ("TVAESynthesizer", _Network),
    "gaussian_copula": ("GaussianCopulaSynthesizer", _Copula),
}


def synthesizer(source: Any, *, seeds: int = 1, version: str | None = None, **settings: Any) -> System:
    """A generator of synthetic rows under test. `source` is one of:

    - `"ctgan"` or `"tvae"`, with the settings `device`, `epochs`, `batch_size` and `embedding_dim`, or
      `"gaussian_copula"`, with `default_distribution`: SDV's synthesizers.
    - `"copier"`, `"noisy_copier"` or `"shuffler"`: planted faults, for controls.
    - An untrained object with `fit(table)` and `sample(rows)`, or one of SDV's. Each seed trains a copy.
    - A function `(table, rows, seed, **settings)` that returns a DataFrame. It may depend on anything,
      so it is run afresh every time unless you give it a `version`.

    The table has the cohort's features and, last, the outcome as 0 or 1 in the column `label`.
    """
    if isinstance(source, str) and source in _SDV:
        name, declaration = _SDV[source]
        check = partial(validated_settings, declaration)
        libraries = ("sdv", "rdt", "copulas", "ctgan", "torch", "sklearn", "scipy")
        return System(partial(_of_sdv, name), check(settings), seeds, check, libraries)
    if isinstance(source, str) and source not in PLANTED:
        raise InputError(f"Unknown synthesizer '{source}'. {suggest(source, [*_SDV, *PLANTED])}")
    if isinstance(source, type):
        raise InputError(f"Pass an instance, as in clingate.synthesizer({source.__name__}(...)).")
    if isinstance(source, str) or (hasattr(source, "fit") and hasattr(source, "sample")):
        if settings:
            raise InputError(f"This synthesizer takes no settings here: {', '.join(settings)}.")
        make = PLANTED[source] if isinstance(source, str) else partial(_fit_a_copy, source)
        return System(partial(_of_function, make, version), seeds=seeds)
    if not callable(source):
        raise InputError(f"{type(source).__name__} is not a function, and has no `fit` and `sample`.")
    return System(partial(_of_function, source, version), settings, seeds, stored=version is not None)


def is_synthesizer(system: System) -> bool:
    return isinstance(system.factory, partial) and system.factory.func in (_of_function, _of_sdv)


def _of_function(make: Callable[..., Any], _version: str | None, /, **settings: Any) -> Synthesizer:
    return Synthesizer(partial(make, **settings))


def _of_sdv(name: str, /, **settings: Any) -> Synthesizer:
    import_extra("sdv", "sdv")
    from clingate.systems.sdv import fit_by_name

    return Synthesizer(partial(fit_by_name, name, **settings), settings.get("device", "cpu"))


def _fit_a_copy(untrained: Any, train: pd.DataFrame, rows: int, seed: int) -> Any:
    model = copy.deepcopy(untrained)
    if any(base.__module__.startswith("sdv.") for base in type(model).__mro__):
        from clingate.systems.sdv import fit_and_sample

        return fit_and_sample(model, train, rows, seed)
    model.fit(train)
    return model.sample(rows)
