"""The recipe for a PyTorch network, with or without DP-SGD. torch is imported only to train it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from clingate.core.errors import InputError, import_extra
from clingate.core.record import Declaration
from clingate.core.system import System, validated_settings
from clingate.data.cohort import Cohort
from clingate.systems.model import Trainer

Build = Callable[[int], Any]


class Training(Declaration):
    device: str = "cpu"
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.1
    momentum: float = Field(default=0.0, ge=0, lt=1)
    weight_decay: float = Field(default=0.0, ge=0)
    hidden: tuple[PositiveInt, ...] = (32,)


class PrivateTraining(Training):
    epsilon: PositiveFloat
    clip: PositiveFloat = 6.0
    delta: float | None = Field(default=None, gt=0, lt=1)


class NoiselessTraining(PrivateTraining):
    """A planted fault: the noise is accounted for, and never added."""


def network(build: Build | None = None, *, seeds: int = 5, **settings: Any) -> System:
    """A PyTorch network trained by SGD or, if `epsilon` is given, by Opacus's DP-SGD.

    `build` takes the number of inputs and returns a new module that gives one logit for each row.
    Without it, the network is a multilayer perceptron with `hidden` units. The settings, which a
    scenario can override, are `device`, `epochs`, `batch_size`, `learning_rate`, `momentum` and
    `weight_decay`, and with `epsilon` also `clip` and `delta`.
    """
    if build is not None and not isinstance(build, type) and hasattr(build, "named_parameters"):
        raise InputError(
            "Pass a function from the number of inputs to a new module: each seed needs its own."
        )
    kind = PrivateTraining if "epsilon" in settings else Training
    check = partial(validated_settings, kind)
    checked = dict(check(settings))
    if build is not None:
        if "hidden" in settings:
            raise InputError("`hidden` shapes only the built-in network.")
        del checked["hidden"]
    libraries = ("torch", "opacus") if kind is PrivateTraining else ("torch",)
    return System(partial(_train, build, kind), checked, seeds, check, libraries)


def without_noise(system: System) -> System:
    """A planted fault: the same DP-SGD network, which claims its epsilon while its noise is switched off."""
    factory = system.factory
    if not (isinstance(factory, partial) and factory.func is _train and "epsilon" in system.settings):
        raise InputError("Only the noise of a clingate.network with an `epsilon` can be switched off.")
    return replace(system, factory=partial(_train, factory.args[0], NoiselessTraining))


def _train(build: Build | None, kind: type[Training], train: Cohort, /, **settings: Any) -> Trainer:
    training = kind(**settings)
    if isinstance(training, PrivateTraining):
        import_extra("torch", "opacus")
        import_extra("opacus", "opacus")
        from clingate.systems.opacus import private_trainer

        return private_trainer(build, training, train)
    import_extra("torch", "torch")
    from clingate.systems.torch import plain_trainer

    return plain_trainer(build, training, train)
