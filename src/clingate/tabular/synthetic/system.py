"""The recipe for a generator of synthetic rows, and generators with a known fault."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from clingate.core.errors import InputError, import_extra, suggest
from clingate.core.record import ConfigModel
from clingate.core.scenario import System, validated_settings

# In standard deviations of each column.
_SLIGHT_NOISE = 0.02


def copier(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """Return training rows as they are: a planted fault, like the next two, that a gate must catch."""
    return train.sample(rows, replace=rows > len(train), random_state=seed).reset_index(drop=True)


def noisy_copier(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """Return training rows with slight noise, so that none is an exact copy and each is a patient."""
    table, generator = copier(train, rows, seed), np.random.default_rng(seed)
    for name, column in table.select_dtypes(float).items():
        if column.nunique() > 2:
            table[name] = column + generator.normal(0, _SLIGHT_NOISE * column.std(), rows)
    return table


def shuffler(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """Return columns that are each right on their own, and unrelated to one another."""
    table, generator = copier(train, rows, seed), np.random.default_rng([seed, 1])
    return pd.DataFrame({name: generator.permutation(column.to_numpy()) for name, column in table.items()})


PLANTED = {function.__name__: function for function in (copier, noisy_copier, shuffler)}


@dataclass(frozen=True, repr=False, eq=False)
class Synthesizer:
    """A generator. `make` takes the training table, a number of rows and a seed, and returns the rows."""

    make: Callable[[pd.DataFrame, int, int], Any]
    device: str = "cpu"


class _Copula(ConfigModel):
    default_distribution: Literal["beta", "norm", "truncnorm", "uniform", "gamma", "gaussian_kde"] = "beta"


class _Network(ConfigModel):
    """The defaults are SDV's own."""

    device: str = "cpu"
    epochs: PositiveInt = 300
    # CTGAN judges rows in packs of ten.
    batch_size: int = Field(default=500, gt=0, multiple_of=10)
    embedding_dim: PositiveInt = 128


_SDV: dict[str, tuple[str, type[ConfigModel]]] = {
    "ctgan": ("CTGANSynthesizer", _Network),
    "tvae": ("TVAESynthesizer", _Network),
    "gaussian_copula": ("GaussianCopulaSynthesizer", _Copula),
}


def synthesizer(source: Any, *, seeds: int = 1, version: str | None = None, **settings: Any) -> System:
    """Make a system of a generator of synthetic rows.

    The table that it learns from has the cohort's features and, last, the outcome as 0 or 1 in `label`.

    Parameters
    ----------
    source
        SDV's "ctgan", "tvae" or "gaussian_copula"; the planted fault "copier", "noisy_copier" or "shuffler",
        for a control; an untrained object with `fit(table)` and `sample(rows)`, or one of SDV's, of which
        each seed trains a copy; or a function `(table, rows, seed, **settings)` that returns a DataFrame.
    seeds
        How many times to train it.
    version
        A function may depend on anything, so it is run afresh every time unless it has a version.
    **settings
        `device`, `epochs`, `batch_size` and `embedding_dim` for "ctgan" and "tvae", `default_distribution`
        for "gaussian_copula", or the function's own.

    Examples
    --------
    >>> system = clingate.synthesizer("ctgan", epochs=100)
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
    """Whether a recipe came from `synthesizer`."""
    return isinstance(system.factory, partial) and system.factory.func in (_of_function, _of_sdv)


def _of_function(make: Callable[..., Any], _version: str | None, /, **settings: Any) -> Synthesizer:
    return Synthesizer(partial(make, **settings))


def _of_sdv(name: str, /, **settings: Any) -> Synthesizer:
    import_extra("sdv", "sdv")
    from clingate.tabular.synthetic.sdv import fit_by_name

    return Synthesizer(partial(fit_by_name, name, **settings), settings.get("device", "cpu"))


def _fit_a_copy(untrained: Any, train: pd.DataFrame, rows: int, seed: int) -> Any:
    model = copy.deepcopy(untrained)
    if any(base.__module__.startswith("sdv.") for base in type(model).__mro__):
        from clingate.tabular.synthetic.sdv import fit_and_sample

        return fit_and_sample(model, train, rows, seed)
    model.fit(train)
    return model.sample(rows)
