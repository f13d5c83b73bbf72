"""From real and synthetic tables to a Run. The tables themselves are not kept.

Its table has two parts. The rows of `utility` are those of a risk run, with `real` for the model trained
on real rows. The rows of `membership` have `held_out`, and `distance:K` and `domias:K` for the K-th seed.
`facts["estimates"]` has, for each other metric, an Estimate for each seed.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clingate.attacks.copies import closest_records, exact_copy_rate, with_altered_copies
from clingate.attacks.gower import MOST_LOOKUPS, Space, space_of
from clingate.attacks.synthetic_membership import membership_scores
from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import missing_extra
from clingate.core.estimate import Estimate, unavailable
from clingate.core.exhibit import Exhibit
from clingate.core.run import Run
from clingate.data.synthetic.real_rows import RealRows
from clingate.data.synthetic.schema import is_discrete
from clingate.metrics import synthetic as metrics
from clingate.metrics.column_plots import column_plot
from clingate.stats.levels import Floats
from clingate.tasks.risk_table import risk_column
from clingate.tasks.synthetic_utility import holdout_risks, utility_rows
from clingate.tasks.task import Progress

STEPS = ("utility", "similarity", "copies", "distances", "anonymeter")
LOST_OUTCOME = "The synthetic rows do not have both outcomes, so no model can be trained on them."
UTILITY_METHOD = (
    "Accuracy, calibration and fairness are those of a logistic regression that is trained on the synthetic "
    "rows and tested on the holdout."
)
ATTACK_METHOD = (
    "The attackers hold the synthetic rows and real patients' values, and not the synthesizer. Membership is "
    f"tested on at most {MOST_LOOKUPS:,} patients a side. Attacks can refute privacy and never prove it."
)
_COPIES_FOUND = "Some synthetic rows are exact copies of training rows. Remove them, whatever the verdict."
_PLOTTED, _LISTED = 3, 10


def is_installed(library: str) -> bool:
    return importlib.util.find_spec(library) is not None


def assess(
    real: RealRows,
    synthetic: Sequence[pd.DataFrame],
    seeds: range,
    progress: Progress,
    steps: Collection[str] = STEPS,
) -> Run:
    """`synthetic` has a table for each seed."""
    members, others = _targets(real)
    targets = pd.DataFrame({"part": "membership", "held_out": np.repeat([False, True], len(members))})
    estimates: list[dict[str, Estimate]] = []
    exhibits: list[Exhibit] = []
    for index, (seed, table) in enumerate(zip(seeds, synthetic, strict=True)):
        found: dict[str, Estimate] = {}
        space = space_of(real.train, real.holdout, table)
        if "similarity" in steps:
            progress("comparing columns")
            found, drawn = _similarity(real, table)
            exhibits = exhibits or drawn
        if "copies" in steps:
            found[metrics.EXACT_COPY_RATE.name] = exact_copy_rate(real.train, real.holdout, table)
        if "distances" in steps:
            progress("measuring distances")
            found[metrics.DCR_SHARE.name], near = closest_records(space, np.random.default_rng(seed))
            found[metrics.NEAR_COPY_RATE.name] = with_altered_copies(near, real.train, real.holdout, table)
            scores = membership_scores(space.train[members], space.holdout[others], space.synthetic)
            targets[f"distance:{index}"], targets[f"domias:{index}"] = scores
        if "anonymeter" in steps:
            found |= _anonymeter(real, table, space, seed, progress)
        estimates.append(found)

    facts: dict[str, Any] = {
        "estimates": {
            name: [each[name].model_dump(mode="json") for each in estimates] for name in estimates[0]
        },
        "exhibits": [exhibit.model_dump(mode="json") for exhibit in exhibits],
    }
    notes, tables = list(_lost_levels(real, synthetic[0])), [targets]
    if any(each.get(metrics.EXACT_COPY_RATE.name, Estimate()).events for each in estimates):
        notes.append(_COPIES_FOUND)
    if "utility" in steps and real.schema.label is not None:
        trained = {risk_column(index): table for index, table in enumerate(synthetic)} | {"real": real.train}
        risks: dict[str, Floats] = {
            name: risk for name, table in trained.items() if (risk := holdout_risks(real, table)) is not None
        }
        facts["event_rate"] = float((real.train[real.schema.label].dropna() == "1").mean())
        facts["lost_outcome"] = len(risks) < len(trained)
        notes += [LOST_OUTCOME] * facts["lost_outcome"]
        tables.append(utility_rows(real, risks).assign(part="utility"))
    return Run(pd.concat(tables, ignore_index=True), facts, tuple(seeds), notes=tuple(notes))


def _targets(real: RealRows) -> list[np.ndarray]:
    """Equal numbers of training and holdout rows, one for each patient."""
    firsts = [np.flatnonzero(~each.duplicated()) for each in (real.train_patients, real.holdout_patients)]
    size, generator = min(*map(len, firsts), MOST_LOOKUPS), np.random.default_rng(0)
    return [generator.permutation(rows)[:size] for rows in firsts]


def _similarity(real: RealRows, table: pd.DataFrame) -> tuple[dict[str, Estimate], list[Exhibit]]:
    names = (metrics.COLUMN_SHAPES.name, metrics.PAIR_TRENDS.name)
    if not is_installed("sdmetrics"):
        return dict.fromkeys(names, unavailable(str(missing_extra("SDMetrics", "sdv")))), []
    from clingate.metrics.similarity import column_shapes, pair_trends

    shapes = column_shapes(real.train, table)
    trends = {" and ".join(pair): score for pair, score in pair_trends(real.train, table).items()}

    def mean(scores: dict[str, float], of: str) -> Estimate:
        if not scores:
            return unavailable("No two columns are strongly related in the training rows.")
        worst = min(scores, key=scores.__getitem__)
        note = f"The lowest score is {scores[worst]:.2f}, for {worst}."
        method = f"SDMetrics, mean of {len(scores)} {of}"
        return Estimate(value=float(np.mean(list(scores.values()))), method=method, note=note)

    plots = (
        column_plot(
            (real.first_rows if real.restricted else real.train)[name],
            table[name],
            is_date=real.schema.kinds[name] == "date",
            restricted=real.restricted,
        )
        for name in sorted(filter(real.may_show_values, shapes), key=shapes.__getitem__)[:_PLOTTED]
    )
    lowest = sorted((shapes | trends).items(), key=lambda item: item[1])[:_LISTED]
    listing = Exhibit(
        name="least faithful",
        kind="table",
        title="The least faithful columns and pairs",
        caption="SDMetrics' scores against the training rows. Identical is 1.",
        metrics=names,
        columns=("column or pair", "score"),
        rows=tuple((name, f"{score:.2f}") for name, score in lowest),
    )
    found = {names[0]: mean(shapes, "columns"), names[1]: mean(trends, "pairs")}
    return found, [*filter(None, plots), listing]


def _anonymeter(
    real: RealRows, table: pd.DataFrame, space: Space, seed: int, progress: Progress
) -> dict[str, Estimate]:
    names = [
        each.name for each in (metrics.SINGLING_OUT_RISK, metrics.LINKABILITY_RISK, metrics.INFERENCE_RISK)
    ]
    if not is_installed("anonymeter"):
        reason = "anonymeter is not installed. Only uv can install it: `uv sync --extra anonymeter`."
        return dict.fromkeys(names, unavailable(reason))
    progress("running anonymeter")
    from clingate.attacks.anonymeter import inference, linkability, singling_out

    tables = (real.train, real.holdout, table)
    risks = (
        singling_out(tables, seed),
        linkability(tables, seed),
        inference(tables, space, real.secret, seed),
    )
    return dict(zip(names, risks, strict=True))


def _lost_levels(real: RealRows, table: pd.DataFrame) -> Iterator[str]:
    """Only common levels: a rare one may be absent by chance, and its name could identify its patients."""
    least = SMALL_COUNT * max(1, len(real.train) / len(table))
    for name, column in real.first_rows.items():
        if is_discrete(column) and name != real.schema.label:
            counts = column.value_counts()
            if lost := sorted(set(counts.index[counts > least]) - set(table[name])):
                more = " and others" if len(lost) > _LISTED else ""
                listed = ", ".join(lost[:_LISTED]) + more if real.may_show_values(str(name)) else "withheld"
                yield f"No synthetic row has these levels of {name}: {listed}."
