"""The budget of DP-SGD, by Opacus's PRV accountant: the noise that it needs, and what it covers."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from clingate.core.about import warning
from clingate.core.advice import Note
from clingate.core.errors import InputError
from clingate.core.scorecard import Guarantee
from clingate.core.sentences import clause

# The noise, sampling rate and number of each run of steps.
History = tuple[tuple[float, float, int], ...]

ONE_ROW = "one row (no patient column is named, so a patient with several rows is protected less)"
# An optimizer's epsilon has the same name, and is far smaller than any privacy budget.
LEAST_BUDGET = 0.002
_USUAL_DELTA = 1e-5
_ALWAYS_OUTSIDE = (
    "The number of training patients and the choice of settings are taken as public.",
    "Noise and batches come from a seeded generator, so that results repeat. A model for release must be "
    "trained with secret, secure randomness.",
    "The budget is for one model. Releasing the models of several seeds or settings adds their budgets.",
    "This report is not itself differentially private.",
)


def delta_for(given: float | None, patients: int) -> float:
    """Check the given delta, or choose one well below 1 over the number of patients."""
    delta = given or min(_USUAL_DELTA, 1 / (10 * patients))
    if delta >= 1 / patients:
        raise InputError("`delta` must be below 1 divided by the number of training patients.")
    return delta


@cache
def noise_for(epsilon: float, delta: float, sample_rate: float, steps: int) -> float:
    """Find the noise multiplier that keeps so many steps within the budget."""
    from opacus.accountants.utils import get_noise_multiplier

    from clingate.privacy.noise_search import ACCOUNTANT

    try:
        with quiet():
            return float(
                get_noise_multiplier(
                    target_epsilon=epsilon,
                    target_delta=delta,
                    sample_rate=sample_rate,
                    steps=steps,
                    accountant=ACCOUNTANT,
                    # A coarser grid makes the search quick and errs toward more noise.
                    eps_error=max(0.01, epsilon / 200),
                    epsilon_tolerance=min(0.01, epsilon / 100) if epsilon < 1 else epsilon / 200,
                )
            )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"Opacus finds no noise level for epsilon {epsilon:g}: {error}") from None


@cache
def epsilon_of(history: History, delta: float) -> float:
    """Account the epsilon that these steps spend."""
    from opacus.accountants import PRVAccountant

    accountant = PRVAccountant()
    accountant.history = list(history)
    with quiet():
        return float(accountant.get_epsilon(delta))


def guarantee_of(
    history: History, *, claimed: float, delta: float, clip: float, unit: str, outside: tuple[str, ...]
) -> Guarantee:
    """State the guarantee of the steps that were really taken, all at one noise and rate."""
    ((noise, sample_rate, steps),) = history
    return Guarantee(
        epsilon=epsilon_of(history, delta),
        claimed=claimed,
        delta=delta,
        accountant="PRV",
        unit=unit,
        noise_multiplier=noise,
        clip=clip,
        sample_rate=sample_rate,
        steps=steps,
        outside=(*outside, *_ALWAYS_OUTSIDE),
    )


def cautions(outside: Iterable[str]) -> tuple[str, ...]:
    """Make warnings of the gaps in a guarantee that the user can close, which are those with advice."""
    gaps = (gap for gap in outside if isinstance(gap, Note) and gap.advice)
    return tuple(warning(clause(gap) + ".").holding(gap.advice) for gap in gaps)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the warnings that Opacus gives in normal use."""
    with warnings.catch_warnings(), np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        warnings.filterwarnings("ignore", "Optimal order is the")
        warnings.filterwarnings("ignore", "Full backward hook is firing")
        yield
