"""From real and synthetic tables to a Run. The tables themselves are not kept.

Its table has two parts. The rows of `utility` are those of a risk run, with `real` for the model trained on
real rows. The rows of `membership` have `held_out`, and `distance:K` and `domias:K` for the K-th seed.
`facts["estimates"]` has, for each other metric, an Estimate for each seed.
"""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, Flow, is_small
from clingate.core.errors import missing_extra
from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit, Series
from clingate.measure.task import Progress
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Model
from clingate.tabular.models.sklearn import classifier
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.overlap import is_discrete
from clingate.tabular.risk_run import predict, risk_column, risk_rows
from clingate.tabular.synthetic import attacks, metrics
from clingate.tabular.synthetic.attacks import MOST_LOOKUPS, Space
from clingate.tabular.synthetic.data import RealRows

_QUANTILES = np.linspace(0.05, 0.95, 19)
_MOST_LEVELS = 12
_LEAST_POINTS = 2
_DAYS_IN_A_YEAR = 365.2425
_MOST_MODEL_LEVELS = 50
_STEPS = ("utility", "similarity", "copies", "distances", "anonymeter")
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
            by_metric, drawn = _measure_similarity(real, table)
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
    notes, tables = list(_lost_levels(real, synthetic[0])), [targets]
    if any(of_seed.get(metrics.EXACT_COPY_RATE.name, Estimate()).events for of_seed in estimates):
        notes.append(_COPIES_FOUND)
    if "utility" in steps and real.schema.label is not None:
        rows, utility_facts = _utility(real, synthetic)
        facts |= utility_facts
        if facts["lost_outcome"]:
            notes.append(metrics.LOST_OUTCOME)
        tables.append(rows)
    return Run(pd.concat(tables, ignore_index=True), facts, tuple(seeds), notes=tuple(notes))


def _targets(real: RealRows) -> list[np.ndarray]:
    """Equal numbers of training and holdout rows, one for each patient."""
    firsts = [np.flatnonzero(~ids.duplicated()) for ids in (real.train_patients, real.holdout_patients)]
    size, generator = min(*map(len, firsts), MOST_LOOKUPS), np.random.default_rng(0)
    return [generator.permutation(rows)[:size] for rows in firsts]


def _utility(real: RealRows, synthetic: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Train on each synthetic table and on the real one, and give the rows and facts of a risk run."""
    labelled, outcomes = real.holdout[real.schema.label].notna(), _labels(real, real.holdout)
    tables = {risk_column(index): table for index, table in enumerate(synthetic)} | {"real": real.train}
    models = {name: _logistic_regression(real, table) for name, table in tables.items()}
    risks = {
        name: predict(Binary(), model, real.holdout[labelled]) for name, model in models.items() if model
    }
    rows = outcomes.assign(id=outcomes.index.astype(str), patient=real.holdout_patients)
    rows = rows if real.sites is None else rows.assign(site=real.sites)
    facts = {**Binary().facts(_labels(real, real.train)), "lost_outcome": len(risks) < len(tables)}
    return risk_rows(Binary(), rows, real.groups[labelled], risks).assign(part="utility"), facts


def _labels(real: RealRows, table: pd.DataFrame) -> pd.DataFrame:
    """Give the outcome as 0 or 1, for the rows that have one."""
    return (table[real.schema.label].dropna() == "1").astype(np.int8).to_frame("label")


def _logistic_regression(real: RealRows, table: pd.DataFrame) -> Model | None:
    """Train the model that measures utility, unless the table lacks an outcome."""
    from sklearn.linear_model import LogisticRegression

    table, rows = table[table[real.schema.label].notna()], _labels(real, table)
    if rows["label"].nunique() < 2:
        return None
    features = tuple(
        replace(feature, levels=tuple(table[feature.name].value_counts().index[:_MOST_MODEL_LEVELS]) or ("",))
        if feature.kind == "category"
        else feature
        for feature in real.features
    )
    train = Cohort("", features, rows, table, table[[]], Flow(len(table)))
    recipe = classifier(LogisticRegression(max_iter=1000))
    model: Model = recipe.factory(train, **recipe.settings)(0)
    return model


def _measure_similarity(real: RealRows, table: pd.DataFrame) -> tuple[dict[str, Estimate], list[Exhibit]]:
    names = (metrics.COLUMN_SHAPES.name, metrics.PAIR_TRENDS.name)
    if not is_installed("sdmetrics"):
        return dict.fromkeys(names, unavailable(str(missing_extra("SDMetrics", "sdv")))), []
    from clingate.tabular.synthetic.similarity import column_shapes, pair_trends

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
    estimates = {names[0]: mean(shapes, "columns"), names[1]: mean(trends, "pairs")}
    return estimates, [*filter(None, plots), listing]


def column_plot(real: pd.Series, synthetic: pd.Series, *, is_date: bool, restricted: bool) -> Exhibit | None:
    """Plot a real column's cumulative shares beside its synthetic one's, or give None if too few remain.

    It counts the rows that have a value, and shows no patient's value and no small count.
    """
    name, sides = str(real.name), [real.dropna(), synthetic.dropna()]
    if min(map(len, sides)) <= SMALL_COUNT:
        return None
    if pd.api.types.is_float_dtype(real):
        values = [1970 + side / _DAYS_IN_A_YEAR if is_date else side for side in sides]
        edges, label = _round_edges(values[0]), f"{name} (year)" if is_date else name
        caption = "The share of values up to each point."
    else:
        counts = sides[0].value_counts()
        levels = list(counts.index[counts > (SMALL_COUNT if restricted else 0)][:_MOST_LEVELS])
        rank = {level: position for position, level in enumerate(levels, start=1)}
        values = [side.map(rank).astype(float).fillna(len(levels) + 1) for side in sides]
        edges, label = np.arange(len(levels) + 1, dtype=np.float64), "Levels, the commonest first"
        caption = f"The share of values in the first so many of these levels: {', '.join(levels)}."
    below = np.array([np.searchsorted(np.sort(side), edges, side="right") for side in values])
    totals = np.array([len(side) for side in sides])
    shown = _shareable(below, totals) if restricted else list(range(len(edges)))
    if len(shown) < _LEAST_POINTS:
        return None
    x, shares = tuple(edges[shown]), (below[:, shown] / totals[:, None]).round(2)
    return Exhibit(
        name=f"column {name}",
        kind="plot",
        title=f"Among the least faithful columns: {name}",
        caption=caption,
        metrics=(metrics.COLUMN_SHAPES.name,),
        x_label=label,
        y_label="Cumulative share",
        y_min=0,
        series=(Series(name="real", x=x, y=tuple(shares[0]), guide=True), Series(x=x, y=tuple(shares[1]))),
    )


def _round_edges(values: pd.Series) -> NDArray[np.float64]:
    """Quantiles, rounded: an exact one is some patient's value."""
    quantiles = np.quantile(values, _QUANTILES)
    spread = float(np.ptp(quantiles)) or abs(float(quantiles[0])) or 1.0
    return np.unique(quantiles.round(-math.floor(math.log10(spread / 5))))


def _shareable(below: NDArray[np.intp], totals: NDArray[np.intp]) -> list[int]:
    """The edges to keep, so that no count between two of them, or beyond the last, is small."""
    kept, before = [], np.zeros_like(totals)
    for position, counts in enumerate(below.T):
        if not is_small(*(counts - before), *(totals - counts)):
            kept.append(position)
            before = counts
    return kept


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


def _lost_levels(real: RealRows, table: pd.DataFrame) -> Iterator[str]:
    """Name the common levels that no synthetic row has.

    A rare one may be absent by chance, and its name could identify its patients.
    """
    least = SMALL_COUNT * max(1, len(real.train) / len(table))
    for name, column in real.first_rows.items():
        if is_discrete(column) and name != real.schema.label:
            counts = column.value_counts()
            if lost := sorted(set(counts.index[counts > least]) - set(table[name])):
                more = " and others" if len(lost) > _LISTED else ""
                listed = ", ".join(lost[:_LISTED]) + more if real.may_show_values(str(name)) else "withheld"
                yield f"No synthetic row has these levels of {name}: {listed}."
