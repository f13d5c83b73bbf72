"""From real and synthetic tables to a Run. The tables themselves are not kept.

Its table has two parts. The rows of `utility` are those of a risk run, with `real` for the model trained on
real rows. The rows of `membership` have `held_out`, and `distance:K` and `domias:K` for the K-th seed.
`facts["estimates"]` has, for each other metric, an Estimate for each seed.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.advice import advised
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure.task import Progress
from clingate.tabular.synthetic import attacks, fidelity, metrics
from clingate.tabular.synthetic.attacks import MOST_LOOKUPS, Space
from clingate.tabular.synthetic.data import RealRows
from clingate.tabular.synthetic.exposure import Exposure

STEPS = ("similarity", "copies", "exposure", "distances", "anonymeter", "propensity")
ATTACK_METHOD = (
    "The attackers hold the synthetic rows and real patients' values, and not the synthesizer. Membership is "
    f"tested on at most {MOST_LOOKUPS:,} patients a side. Attacks can refute privacy and never prove it."
)
NO_HOLDOUT = (
    "With no holdout, the attacks can find copies, and cannot show that the rows leak no more than chance."
)
_OF_ANONYMETER = (metrics.SINGLING_OUT_RISK.name, metrics.LINKABILITY_RISK.name, metrics.INFERENCE_RISK.name)
_COPIES_FOUND = "Some synthetic rows are exact copies of training rows. Remove them, whatever the verdict."


def steps_for(names: Collection[str]) -> tuple[str, ...]:
    """List the steps that these metrics are read from. The quick ones are always among them."""
    return tuple(
        step
        for step in STEPS
        if step not in metrics.OF_COSTLY_STEP
        or any(metric.name in names for metric in metrics.OF_COSTLY_STEP[step])
    )


def is_installed(library: str) -> bool:
    """Whether an optional library can be imported."""
    return importlib.util.find_spec(library) is not None


def assess(
    real: RealRows,
    synthetic: Sequence[pd.DataFrame],
    seeds: range,
    progress: Progress,
    steps: Collection[str] = STEPS,
    *,
    lookups: int = MOST_LOOKUPS,
    on_exposure: Callable[[Exposure], None] = lambda _exposure: None,
) -> Run:
    """Compare each seed's synthetic table with the real rows, and attack it.

    The attacks by Gower's distance make so many `lookups`. Who is exposed goes only to `on_exposure`.
    """
    members, others = _targets(real, lookups)
    targets = pd.DataFrame({"part": "membership", "held_out": np.repeat([False, True], len(members))})
    estimates: list[dict[str, Estimate]] = []
    exhibits: list[Exhibit] = []
    of_exposure: dict[str, Any] = {}
    for index, (seed, table) in enumerate(zip(seeds, synthetic, strict=True)):
        by_metric: dict[str, Estimate] = {}
        if "similarity" in steps:
            progress("comparing columns")
            by_metric, drawn = fidelity.compare(real, table)
            exhibits = exhibits or drawn
        found: dict[str, Estimate] = {}
        if "copies" in steps:
            found[metrics.EXACT_COPY_RATE.name] = attacks.exact_copy_rate(real.train, real.holdout, table)
        if "exposure" in steps:
            progress("linking records")
            on_exposure(exposure := Exposure(real, table, seed))
            found |= _of_patients(exposure, quasi=bool(real.quasi))
            reach = exposure.reach().model_dump(mode="json")
            of_exposure = of_exposure or {"reach": reach, "fine": exposure.sees_partial_leaks}
        if real.holdout.empty:
            untried = (metrics.DCR_SHARE.name, metrics.NEAR_COPY_RATE.name, *_OF_ANONYMETER)
            by_metric |= dict.fromkeys(untried, undefined(metrics.NEEDS_A_HOLDOUT))
            found = {name: estimate.updated(vacuous=NO_HOLDOUT) for name, estimate in found.items()}
        elif "distances" in steps or "anonymeter" in steps:
            space = attacks.space_of(real.train, real.holdout, table)
        if "distances" in steps and len(real.holdout):
            progress("measuring distances")
            closer, near = attacks.closest_records(space, np.random.default_rng(seed), lookups)
            near = attacks.with_altered_copies(near, real.train, real.holdout, table)
            by_metric |= {metrics.DCR_SHARE.name: closer, metrics.NEAR_COPY_RATE.name: near}
            scores = attacks.membership_scores(space.train[members], space.holdout[others], space.synthetic)
            targets[f"distance:{index}"], targets[f"domias:{index}"] = scores
        if "anonymeter" in steps and len(real.holdout):
            by_metric |= _anonymeter(real, table, space, seed, lookups, progress)
        estimates.append(by_metric | found)

    facts: dict[str, Any] = {
        "estimates": {
            name: [of_seed[name].model_dump(mode="json") for of_seed in estimates] for name in estimates[0]
        },
        "exhibits": [exhibit.model_dump(mode="json") for exhibit in exhibits],
        **of_exposure,
    }
    notes = list(fidelity.lost_levels(real, synthetic[0]))
    if any(of_seed.get(metrics.EXACT_COPY_RATE.name, Estimate()).events for of_seed in estimates):
        notes.append(_COPIES_FOUND)
    return Run(targets, facts, tuple(seeds), notes=tuple(notes))


def _of_patients(exposure: Exposure, *, quasi: bool) -> dict[str, Estimate]:
    uniques = {metrics.REPLICATED_UNIQUE_RATE.name: exposure.replicated_unique_rate()} if quasi else {}
    return {
        metrics.EXPOSED_PATIENT_RATE.name: exposure.exposed_rate(),
        metrics.VERBATIM_PATIENT_RATE.name: exposure.verbatim_rate(),
        **uniques,
    }


def _targets(real: RealRows, lookups: int) -> list[np.ndarray]:
    """Equal numbers of training and holdout rows, one for each patient."""
    firsts = [np.flatnonzero(~ids.duplicated()) for ids in (real.train_patients, real.holdout_patients)]
    size, generator = min(*map(len, firsts), lookups), np.random.default_rng(0)
    return [generator.permutation(rows)[:size] for rows in firsts]


def _anonymeter(
    real: RealRows, table: pd.DataFrame, space: Space, seed: int, lookups: int, progress: Progress
) -> dict[str, Estimate]:
    if not is_installed("anonymeter"):
        reason = advised(
            "anonymeter is not installed.", "Only uv can install it: `uv sync --extra anonymeter`."
        )
        return dict.fromkeys(_OF_ANONYMETER, unavailable(reason))
    progress("singling out, linking and guessing")
    from clingate.tabular.synthetic.anonymeter import inference, linkability, singling_out

    tables = (real.train, real.holdout, table)
    risks = (
        singling_out(tables, seed),
        linkability(tables, seed, real.quasi),
        inference(tables, space, real.secret, seed, lookups),
    )
    return dict(zip(_OF_ANONYMETER, risks, strict=True))
