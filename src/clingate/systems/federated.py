"""The recipe for a network trained across sites, and the models that it gives. Flower is imported later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import pandas as pd
from pydantic import PositiveFloat, PositiveInt, model_validator

from clingate.core.errors import InputError, import_extra
from clingate.core.record import Declaration, mistake
from clingate.core.system import Settings, System, validated_settings
from clingate.data.cohort import Cohort
from clingate.stats.levels import Floats
from clingate.systems.model import Model, Trainer
from clingate.systems.network import Build, PrivateTraining, Training, network


class Federation(Declaration):
    """`drop_out` gives, for a site that is to leave early, the last round that it answers."""

    strategy: Literal["fedavg", "fedprox", "centralized", "alone"] = "fedavg"
    rounds: PositiveInt = 20
    local_epochs: PositiveInt = 1
    proximal_mu: PositiveFloat | None = None
    drop_out: dict[str, PositiveInt] = {}

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        if self.strategy == "fedprox" and self.proximal_mu is None:
            raise mistake("FedProx needs `proximal_mu`, such as 0.1.", "strategy")
        if self.strategy == "fedavg" and self.proximal_mu is not None:
            raise mistake("FedAvg has no proximal term. Set `strategy: fedprox`.", "proximal_mu")
        if any(last >= self.rounds for last in self.drop_out.values()):
            raise mistake("A site that drops out must leave before the last round.", "drop_out")
        return self


class RoundCost(NamedTuple):
    bytes: int
    seconds: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FederatedModel(Model):
    """`after_each_round` gives a row of risks for each round, from the shared model as it then was."""

    costs: tuple[RoundCost, ...]
    after_each_round: Callable[[pd.DataFrame], Floats]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SiteModels(Model):
    """A model for each site. Inputs do not say where a row is from, so the task must choose among them."""

    at_site: Mapping[str, Model]


def federated(build: Build | None = None, *, seeds: int = 5, **settings: Any) -> System:
    """A PyTorch network trained across the cohort's sites by Flower; with `epsilon`, by DP-SGD at each.

    `build` and the settings are those of `network`, but `rounds` of `local_epochs` replace `epochs`.
    `strategy` is `fedavg` or `fedprox` (with `proximal_mu`). For comparison, `centralized` trains the
    same network on the pooled rows, and `alone` trains one at each site. `drop_out` maps a site to
    the last round that it answers.
    """
    if "epochs" in settings:
        raise InputError("A federation has `rounds` of `local_epochs`, in place of `epochs`.")
    own, shared = _apart(settings)
    pooled = network(build, **shared)
    defaults = {**validated_settings(Federation, own), **_without_epochs(pooled.settings)}
    kind = PrivateTraining if "epsilon" in settings else Training
    factory = partial(_train, build, kind, pooled.factory)
    return System(factory, defaults, seeds, partial(_checked, kind), (*pooled.libraries, "flwr"))


def _apart(settings: Settings) -> tuple[Settings, Settings]:
    """The federation's own settings, and those of the network."""
    own = {name: value for name, value in settings.items() if name in Federation.model_fields}
    return own, {name: value for name, value in settings.items() if name not in own}


def _without_epochs(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if name != "epochs"}


def _checked(kind: type[Training], settings: Settings) -> Settings:
    own, shared = _apart(settings)
    return {**validated_settings(Federation, own), **_without_epochs(validated_settings(kind, shared))}


def _train(
    build: Build | None,
    kind: type[Training],
    pooled: Callable[..., Trainer],
    train: Cohort,
    /,
    **settings: Any,
) -> Trainer:
    own, shared = _apart(settings)
    federation = Federation(**own)
    if federation.strategy == "centralized":
        return pooled(train, epochs=federation.rounds * federation.local_epochs, **shared)
    import_extra("torch", "flower")
    if kind is PrivateTraining:
        import_extra("opacus", "opacus")
    from clingate.systems.flower.trainer import federated_trainer

    return federated_trainer(build, kind(epochs=federation.local_epochs, **shared), federation, train)
