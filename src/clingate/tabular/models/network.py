"""The recipe for a PyTorch network, with or without DP-SGD. torch is imported only to train it."""

from dataclasses import replace
from functools import partial
from typing import Any

from clingate.core.errors import InputError, import_extra
from clingate.core.scenario import System, validated_settings
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Build, NoiselessTraining, PrivateTraining, Trainer, Training


def network(build: Build | None = None, *, seeds: int = 5, **settings: Any) -> System:
    """Make a system of a PyTorch network, trained by SGD or, given `epsilon`, by Opacus's DP-SGD.

    Parameters
    ----------
    build
        Takes the number of inputs, and that of outputs if it needs a second argument, and returns a new
        module. A binary outcome or a number has one output, and classes and time to event have several.
        Without `build`, the network is a multilayer perceptron with `hidden` units.
    seeds
        How many times to train it.
    **settings
        `device`, `epochs`, `batch_size`, `learning_rate`, `momentum`, `weight_decay` and `hidden`, and with
        `epsilon` also `clip` and `delta`. A scenario can override them.

    Examples
    --------
    >>> system = clingate.network(epsilon=3, hidden=(64,))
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
    """Plant a fault for a control: switch off the noise of DP-SGD, and still claim its epsilon.

    Parameters
    ----------
    system
        A `network` with an `epsilon`.

    Examples
    --------
    >>> control = clingate.without_noise(clingate.network(epsilon=1))
    """
    factory = system.factory
    if not (isinstance(factory, partial) and factory.func is _train and "epsilon" in system.settings):
        raise InputError("Only the noise of a clingate.network with an `epsilon` can be switched off.")
    return replace(system, factory=partial(_train, factory.args[0], NoiselessTraining))


def _train(build: Build | None, kind: type[Training], train: Cohort, /, **settings: Any) -> Trainer:
    training = kind(**settings)
    if isinstance(training, PrivateTraining):
        import_extra("torch", "opacus")
        import_extra("opacus", "opacus")
        from clingate.tabular.models.dp_sgd import private_trainer

        return private_trainer(build, training, train)
    import_extra("torch", "torch")
    from clingate.tabular.models.torch import plain_trainer

    return plain_trainer(build, training, train)
