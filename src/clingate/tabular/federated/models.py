"""The settings of a federation, and the models that training across sites gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import pandas as pd
from pydantic import PositiveFloat, PositiveInt, model_validator

from clingate.core.record import ConfigModel, config_error
from clingate.stats.bootstrap import Floats
from clingate.tabular.models.model import Model


class Federation(ConfigModel):
    """How sites train together. `drop_out` gives a site that leaves early the last round that it answers."""

    strategy: Literal["fedavg", "fedprox", "centralized", "alone"] = "fedavg"
    rounds: PositiveInt = 20
    local_epochs: PositiveInt = 1
    proximal_mu: PositiveFloat | None = None
    drop_out: dict[str, PositiveInt] = {}

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        if self.strategy == "fedprox" and self.proximal_mu is None:
            raise config_error("FedProx needs `proximal_mu`, such as 0.1.", "strategy")
        if self.strategy == "fedavg" and self.proximal_mu is not None:
            raise config_error("FedAvg has no proximal term. Set `strategy: fedprox`.", "proximal_mu")
        if any(last >= self.rounds for last in self.drop_out.values()):
            raise config_error("A site that drops out must leave before the last round.", "drop_out")
        return self


class RoundCost(NamedTuple):
    """The traffic and the time of one round."""

    bytes: int
    seconds: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FederatedModel(Model):
    """A shared model. `after_each_round` gives a row of risks for each round, as the model then was."""

    costs: tuple[RoundCost, ...]
    after_each_round: Callable[[pd.DataFrame], Floats]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SiteModels(Model):
    """A model for each site. Inputs do not say where a row is from, so the task must choose among them."""

    at_site: Mapping[str, Model]
