"""The recipe for a generator of synthetic rows, and generators with a known fault."""

import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from clingate.core.errors import InputError, import_extra, suggest
from clingate.core.record import ConfigModel
from clingate.core.scenario import SettingError, Settings, System, validated_settings
from clingate.core.scorecard import Guarantee
from clingate.privacy.accounting import LEAST_BUDGET, delta_for
from clingate.tabular.cohort import Cohort
from clingate.tabular.synthetic.data import as_one_table
from clingate.tabular.synthetic.leaks import leaker

# In standard deviations of each column.
_SLIGHT_NOISE = 0.02
_BUDGET = ("epsilon", "delta")

MostEpochs = PositiveInt | Annotated[dict[Literal["ctgan", "tvae"], PositiveInt], Field(min_length=1)]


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


PLANTED = {function.__name__: function for function in (copier, noisy_copier, leaker, shuffler)}


@dataclass(frozen=True, repr=False, eq=False)
class Synthesizer:
    """A generator. `make` takes the training table, a number of rows and a seed, and returns the rows."""

    make: Callable[[pd.DataFrame, int, int], Any]
    device: str = "cpu"
    guarantee: Guarantee | None = None


class _Cart(ConfigModel):
    leaf: PositiveInt | None = None
    smoothing: float = Field(default=0.01, ge=0, le=0.5)
    first: tuple[str, ...] = ()


class _Mst(ConfigModel):
    epsilon: PositiveFloat = Field(default=3.0, allow_inf_nan=False)
    delta: float | None = Field(default=None, gt=0, lt=1)
    bins: int = Field(default=6, ge=2, le=100)


class _Aim(_Mst):
    rounds: PositiveInt | None = None


class _Copula(ConfigModel):
    default_distribution: Literal["beta", "norm", "truncnorm", "uniform", "gamma", "gaussian_kde"] = "beta"


class _Network(ConfigModel):
    """The defaults are SDV's own."""

    device: str = "cpu"
    epochs: PositiveInt = 300
    # CTGAN judges rows in packs of ten.
    batch_size: int = Field(default=500, gt=0, multiple_of=10)
    embedding_dim: PositiveInt = 128


def _of_cart(_train: Cohort, /, **settings: Any) -> Synthesizer:
    from clingate.tabular.synthetic.cart import synthesize

    return Synthesizer(partial(synthesize, **settings))


def _of_opendp(mechanism: Literal["mst", "aim"], train: Cohort, /, **settings: Any) -> Synthesizer:
    import_extra("mbi", "dp-synthesis")
    from clingate.tabular.synthetic.marginals import plan_for

    plan = plan_for(mechanism, train, as_one_table(train), **settings)
    return Synthesizer(plan.make, guarantee=plan.guarantee)


def _of_sdv(name: str, _train: Cohort, /, **settings: Any) -> Synthesizer:
    import_extra("sdv", "sdv")
    from clingate.tabular.synthetic.sdv import fit_by_name

    return Synthesizer(partial(fit_by_name, name, **settings), settings.get("device", "cpu"))


_SDV = ("sdv", "rdt", "copulas", "ctgan", "torch", "sklearn", "scipy")
# Each one's factory, its settings, and the libraries that it imports when it runs.
_BUILT_IN: dict[str, tuple[Callable[..., Synthesizer], type[ConfigModel], tuple[str, ...]]] = {
    "cart": (partial(_of_cart), _Cart, ("sklearn",)),
    "mst": (partial(_of_opendp, "mst"), _Mst, ("opendp", "mbi")),
    "aim": (partial(_of_opendp, "aim"), _Aim, ("opendp", "mbi")),
    "ctgan": (partial(_of_sdv, "CTGANSynthesizer"), _Network, _SDV),
    "tvae": (partial(_of_sdv, "TVAESynthesizer"), _Network, _SDV),
    "gaussian_copula": (partial(_of_sdv, "GaussianCopulaSynthesizer"), _Copula, _SDV),
}


def synthesizer(source: Any, *, seeds: int = 1, version: str | None = None, **settings: Any) -> System:
    """Make a system of a generator of synthetic rows.

    The table that it learns from has the cohort's features and, last, the outcome in `label`.

    Parameters
    ----------
    source
        "cart", for sequential CART; "mst" or "aim", which are differentially private; SDV's "ctgan", "tvae"
        or "gaussian_copula"; the planted fault "copier", "noisy_copier", "leaker" or "shuffler", for a
        control; an untrained object with `fit(table)` and `sample(rows)`, or one of SDV's, of which each seed
        trains a copy; or a function `(table, rows, seed, **settings)` that returns a DataFrame.
    seeds
        How many times to train it.
    version
        A function may depend on anything, so it is run afresh every time unless it has a version.
    **settings
        `leaf`, `smoothing` and `first` for "cart"; `epsilon`, `delta` and `bins` for "mst" and "aim", and
        `rounds` for "aim"; `device`, `epochs`, `batch_size` and `embedding_dim` for "ctgan" and "tvae";
        `default_distribution` for "gaussian_copula"; or the function's own. With your own synthesizer,
        `epsilon` and `delta` declare its budget, which reports show as declared. A function that has such
        parameters is given them.

    Examples
    --------
    >>> system = clingate.synthesizer("cart", leaf=100)
    """
    if isinstance(source, str) and source in _BUILT_IN:
        factory, declaration, libraries = _BUILT_IN[source]
        check = partial(validated_settings, declaration)
        return System(factory, check(settings), seeds, check, libraries)
    if isinstance(source, str) and source not in PLANTED:
        raise InputError(f"Unknown synthesizer '{source}'. {suggest(source, [*_BUILT_IN, *PLANTED])}")
    if isinstance(source, type):
        raise InputError(f"Pass an instance, as in clingate.synthesizer({source.__name__}(...)).")
    if isinstance(source, str) or (hasattr(source, "fit") and hasattr(source, "sample")):
        if unknown := [name for name in settings if name not in _BUDGET]:
            raise InputError(f"This synthesizer takes no settings here: {', '.join(unknown)}.")
        make = PLANTED[source] if isinstance(source, str) else partial(_fit_a_copy, source)
        return System(partial(_of_function, make, version), settings, seeds, partial(_same_budget, settings))
    if not callable(source):
        raise InputError(f"{type(source).__name__} is not a function, and has no `fit` and `sample`.")
    unused = {name: settings[name] for name in _BUDGET if name in settings and not _takes(source, name)}
    check = partial(_same_budget, unused)
    return System(partial(_of_function, source, version), settings, seeds, check, stored=version is not None)


def is_synthesizer(system: System) -> bool:
    """Whether a recipe came from `synthesizer`."""
    factories = (_of_function, _of_cart, _of_opendp, _of_sdv)
    return isinstance(system.factory, partial) and system.factory.func in factories


def cut_short(system: System, most: MostEpochs | None) -> Settings:
    """Give a system's settings with no more `epochs` than the scenario allows it."""
    if isinstance(most, dict):
        # A recipe that went to a cluster is a copy, so its factory is known by its arguments.
        given = getattr(system.factory, "args", ())
        own = (epochs for name, epochs in most.items() if given == (f"{name.upper()}Synthesizer",))
        most = next(own, None)
    epochs = system.settings.get("epochs")
    return (
        {**system.settings, "epochs": min(epochs, most)}
        if most and isinstance(epochs, int)
        else system.settings
    )


def _of_function(
    make: Callable[..., Any], _version: str | None, train: Cohort, /, **settings: Any
) -> Synthesizer:
    own = {name: value for name, value in settings.items() if name not in _BUDGET or _takes(make, name)}
    return Synthesizer(partial(make, **own), guarantee=declared(settings, train.rows["patient"].nunique()))


def _takes(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _same_budget(stated: Settings, settings: Settings) -> Settings:
    """Refuse a scenario's change to a budget that the synthesizer never sees. Only the claim would change."""
    for name, value in stated.items():
        if settings[name] != value:
            raise SettingError(name, "The synthesizer is not given this, so set it where it is made.")
    return settings


def declared(settings: Settings, patients: int) -> Guarantee | None:
    """State the budget that a user's settings declare, if they do."""
    epsilon, delta = settings.get("epsilon"), settings.get("delta")
    if not (isinstance(epsilon, int | float) and LEAST_BUDGET <= epsilon < math.inf):
        return None
    stated = isinstance(delta, int | float) and 0 <= delta < 1
    return Guarantee(
        epsilon=epsilon,
        claimed=epsilon,
        delta=settings["delta"] if stated else delta_for(None, patients),
        accountant=None,
        unit="whatever the synthesizer protects, which is usually one row",
        mechanism="The synthesizer's author declared this budget, and clingate has not verified it.",
        outside=() if stated else ("No delta was declared, so a usual one is shown.",),
    )


def _fit_a_copy(untrained: Any, train: pd.DataFrame, rows: int, seed: int) -> Any:
    model = copy.deepcopy(untrained)
    if any(base.__module__.startswith("sdv.") for base in type(model).__mro__):
        from clingate.tabular.synthetic.sdv import fit_and_sample

        return fit_and_sample(model, train, rows, seed)
    model.fit(train)
    return model.sample(rows)
