"""From real and synthetic tables to a Run. The tables themselves are not kept.

Its table has two parts. The rows of `utility` are those of a risk run, with `real` for the model trained on
real rows. The rows of `membership` have `held_out`, and `distance:K` and `domias:K` for the K-th seed.
`facts["estimates"]` has, for each other metric, an Estimate for each seed.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure.task import Progress
from clingate.tabular.synthetic import attacks, fidelity, metrics, utility
from clingate.tabular.synthetic.attacks import MOST_LOOKUPS, Space
from clingate.tabular.synthetic.data import RealRows

_STEPS = ("utility", "similarity", "copies", "distances", "anonymeter")
ATTACK_METHOD = (
    "The attackers hold the synthetic rows and real patients' values, and not the synthesizer. Membership is "
    f"tested on at most {MOST_LOOKUPS:,} patients a side. Attacks can refute privacy and never prove it."
)
_COPIES_FOUND = "Some synthetic rows are exact copies of training rows. Remove them, whatever the verdict."


def is_installed(library: str) -> bool:
    """Whether an optional library can be imported."""
    return importlib.util.find_spec(library) is not None


def assess(
    real: RealRows,
    synthetic: Sequence[pd.DataFrame],
    seeds: range,
    progress: Progress,
    steps: Collection[str] = _STEPS,
) -> Run:
    """Compare each seed's synthetic table with the real rows, attack it, and train a model on it."""
    members, others = _targets(real)
    targets = pd.DataFrame({"part": "membership", "held_out": np.repeat([False, True], len(members))})
    estimates: list[dict[str, Estimate]] = []
    exhibits: list[Exhibit] = []
    for index, (seed, table) in enumerate(zip(seeds, synthetic, strict=True)):
        by_metric: dict[str, Estimate] = {}
        space = attacks.space_of(real.train, real.holdout, table)
        if "similarity" in steps:
            progress("comparing columns")
            by_metric, drawn = fidelity.compare(real, table)
            exhibits = exhibits or drawn
        if "copies" in steps:
            by_metric[metrics.EXACT_COPY_RATE.name] = attacks.exact_copy_rate(real.train, real.holdout, table)
        if "distances" in steps:
            progress("measuring distances")
            by_metric[metrics.DCR_SHARE.name], near = attacks.closest_records(
                space, np.random.default_rng(seed)
            )
            near = attacks.with_altered_copies(near, real.train, real.holdout, table)
            by_metric[metrics.NEAR_COPY_RATE.name] = near
            scores = attacks.membership_scores(space.train[members], space.holdout[others], space.synthetic)
            targets[f"distance:{index}"], targets[f"domias:{index}"] = scores
        if "anonymeter" in steps:
            by_metric |= _anonymeter(real, table, space, seed, progress)
        estimates.append(by_metric)

    facts: dict[str, Any] = {
        "estimates": {
            name: [of_seed[name].model_dump(mode="json") for of_seed in estimates] for name in estimates[0]
        },
        "exhibits": [exhibit.model_dump(mode="json") for exhibit in exhibits],
    }
    notes, tables = list(fidelity.lost_levels(real, synthetic[0])), [targets]
    if any(of_seed.get(metrics.EXACT_COPY_RATE.name, Estimate()).events for of_seed in estimates):
        notes.append(_COPIES_FOUND)
    if "utility" in steps and real.schema.label is not None:
        rows, utility_facts = utility.train_and_predict(real, synthetic)
        facts |= utility_facts
        if facts["lost_outcome"]:
            notes.append(utility.LOST_OUTCOME)
        tables.append(rows)
    return Run(pd.concat(tables, ignore_index=True), facts, tuple(seeds), notes=tuple(notes))


def _targets(real: RealRows) -> list[np.ndarray]:
    """Equal numbers of training and holdout rows, one for each patient."""
    firsts = [np.flatnonzero(~ids.duplicated()) for ids in (real.train_patients, real.holdout_patients)]
    size, generator = min(*map(len, firsts), MOST_LOOKUPS), np.random.default_rng(0)
    return [generator.permutation(rows)[:size] for rows in firsts]


def _anonymeter(
    real: RealRows, table: pd.DataFrame, space: Space, seed: int, progress: Progress
) -> dict[str, Estimate]:
    names = (metrics.SINGLING_OUT_RISK.name, metrics.LINKABILITY_RISK.name, metrics.INFERENCE_RISK.name)
    if not is_installed("anonymeter"):
        reason = "anonymeter is not installed. Only uv can install it: `uv sync --extra anonymeter`."
        return dict.fromkeys(names, unavailable(reason))
    progress("running anonymeter")
    from clingate.tabular.synthetic.anonymeter import inference, linkability, singling_out

    tables = (real.train, real.holdout, table)
    risks = (
        singling_out(tables, seed),
        linkability(tables, seed),
        inference(tables, space, real.secret, seed),
    )
    return dict(zip(names, risks, strict=True))
