"""The recipe for a network trained across sites. Flower is imported only to train it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from clingate.core.errors import InputError, import_extra
from clingate.core.scenario import Settings, System, validated_settings
from clingate.tabular.cohort import Cohort
from clingate.tabular.federated.models import Federation
from clingate.tabular.models.model import Build, PrivateTraining, Trainer, Training
from clingate.tabular.models.network import network


def federated(build: Build | None = None, *, seeds: int = 5, **settings: Any) -> System:
    """Make a system of a network that Flower trains across the cohort's sites, by DP-SGD given `epsilon`.

    Parameters
    ----------
    build, seeds
        As for `network`.
    **settings
        Those of `network`, but `rounds` of `local_epochs` replace `epochs`. `strategy` is "fedavg", or
        "fedprox" with `proximal_mu`. For comparison, "centralized" trains the same network on the pooled
        rows, and "alone" trains one at each site. `drop_out` maps a site to the last round that it answers.

    Examples
    --------
    >>> system = clingate.federated(strategy="fedprox", proximal_mu=0.1, rounds=30)
    """
    if "epochs" in settings:
        raise InputError("A federation has `rounds` of `local_epochs`, in place of `epochs`.")
    of_federation, shared = _apart(settings)
    pooled = network(build, **shared)
    defaults = {**validated_settings(Federation, of_federation), **_without_epochs(pooled.settings)}
    kind = PrivateTraining if "epsilon" in settings else Training
    factory = partial(_train, build, kind, pooled.factory)
    return System(factory, defaults, seeds, partial(_checked, kind), (*pooled.libraries, "flwr"))


def _apart(settings: Settings) -> tuple[Settings, Settings]:
    """The federation's own settings, and those of the network."""
    of_federation = {name: value for name, value in settings.items() if name in Federation.model_fields}
    return of_federation, {name: value for name, value in settings.items() if name not in of_federation}


def _without_epochs(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if name != "epochs"}


def _checked(kind: type[Training], settings: Settings) -> Settings:
    of_federation, shared = _apart(settings)
    federation = validated_settings(Federation, of_federation)
    return {**federation, **_without_epochs(validated_settings(kind, shared))}


def _train(
    build: Build | None,
    kind: type[Training],
    pooled: Callable[..., Trainer],
    train: Cohort,
    /,
    **settings: Any,
) -> Trainer:
    of_federation, shared = _apart(settings)
    federation = Federation(**of_federation)
    if federation.strategy == "centralized":
        return pooled(train, epochs=federation.rounds * federation.local_epochs, **shared)
    import_extra("torch", "flower")
    if kind is PrivateTraining:
        import_extra("opacus", "opacus")
    from clingate.tabular.federated.flower.trainer import federated_trainer

    return federated_trainer(build, kind(epochs=federation.local_epochs, **shared), federation, train)
