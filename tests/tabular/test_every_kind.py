"""What every kind of outcome must do. A new kind needs an entry in EXAMPLES."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import clingate
from clingate.core.about import WarningNote
from clingate.core.vocabulary import OUTCOMES
from clingate.measure.sample import difference, estimate
from clingate.tabular.models.model import Model
from clingate.tabular.outcomes.kinds import KINDS, kind_of
from clingate.tabular.outcomes.settings import OutcomeSettings

ROWS = 700


def binary(generator, x):
    return {"label": (generator.random(len(x)) < special.expit(x)).astype(int)}, special.expit


def survival(generator, x):
    due, lost = generator.exponential(np.exp(-x)), generator.exponential(3, len(x))
    outcome = {"label": (due <= lost).astype(int), "time": np.minimum(due, lost)}
    return outcome, lambda x: -np.expm1(-np.exp(x))


def regression(generator, x):
    return {"label": 5 + x + generator.normal(size=len(x))}, lambda x: 5 + x


def multiclass(generator, x):
    def true(x):
        return special.softmax(np.outer(x, [-1, 0, 1]), axis=1)

    return {"label": (generator.random((len(x), 1)) > true(x).cumsum(axis=1)[:, :2]).sum(axis=1)}, true


EXAMPLES = {
    "binary": (binary, OutcomeSettings()),
    "survival": (survival, OutcomeSettings(time="time", horizons=(1,))),
    "regression": (regression, OutcomeSettings("regression")),
    "multiclass": (multiclass, OutcomeSettings("multiclass", classes=("0", "1", "2"))),
}


@pytest.fixture(params=KINDS)
def example(request):
    """Gives a kind, rows with an input `x`, and the function from `x` to true predictions."""
    (make, settings), generator = EXAMPLES[request.param], np.random.default_rng(0)
    x, ids = generator.normal(0, 1.5, ROWS), [f"P{number}" for number in range(ROWS)]
    outcome, true = make(generator, x)
    return kind_of(settings), pd.DataFrame({"id": ids, "patient": ids, "x": x, **outcome}), true


def sample_of(kind, rows, predicted):
    return kind.sample(
        rows, predicted[None], kind.facts(rows), restricted=False, groups={}, site=None, perturb=None
    )


def test_gates_can_name_every_kind():
    assert set(KINDS) == set(OUTCOMES)


def test_every_metric_has_an_interval_and_a_weight_counts_a_row_again(example):
    kind, rows, true = example
    rows = rows.assign(weight=np.where(rows["x"] + rows["label"] > rows["label"].mean(), 3.0, 1.0))
    copies = rows.loc[rows.index.repeat(rows["weight"].astype(int))].drop(columns="weight").reset_index()
    weighted, repeated = (sample_of(kind, table, true(table["x"].to_numpy())) for table in (rows, copies))
    for metric in kind.metrics(()):
        result = estimate(metric, weighted)
        assert result.low <= result.value <= result.high, metric.name
        assert result.n <= ROWS
        # A bin's edge can fall within a repeated row.
        near = 0.01 if metric.name == "ece" else 1e-6
        assert result.value == pytest.approx(estimate(metric, repeated).value, abs=near), metric.name


def test_reversed_predictions_score_lower_and_get_a_hint(example):
    kind, rows, true = example
    right, wrong = (kind.predict(true(sign * rows["x"].to_numpy()), ROWS) for sign in (1, -1))
    sample = sample_of(kind, rows, right)
    assert difference(kind.primary, sample, sample.paired_with(sample_of(kind, rows, wrong))).low > 0
    assert not list(kind.hints(rows, right[None]))
    (hint,) = kind.hints(rows, wrong[None])
    assert isinstance(hint, WarningNote)
    assert "reversed" in hint
    assert kind.loss(rows, right[None]).shape == (1, ROWS)
    assert kind.loss(rows, right[None]).mean() < kind.loss(rows, wrong[None]).mean()
    assert kind.confidence(rows, right).mean() > kind.confidence(rows, wrong).mean()


def test_bad_output_and_other_outcomes_are_refused(example):
    kind, rows, true = example
    predicted = true(rows["x"].to_numpy())
    for output in (predicted[1:], predicted + np.inf):
        with pytest.raises(clingate.InputError):
            kind.predict(output, ROWS)
    other = sample_of(kind, rows.assign(label=rows["label"].to_numpy()[::-1]), predicted)
    with pytest.raises(clingate.InputError, match="cannot be paired"):
        sample_of(kind, rows, predicted).paired_with(other)


def test_it_splits_rows_and_states_no_small_count(example):
    kind, rows, _ = example
    assert len(kind.strata(rows)) == ROWS
    assert set(kind.dichotomy(rows)) == {0, 1}
    assert "7" not in kind.size(rows[:7], restricted=True)
    assert "7 rows" in kind.size(rows[:7], restricted=False)


@pytest.mark.slow
def test_a_scenario_gets_every_breakdown_and_a_calibration_plot(example, evaluate, tmp_path):
    kind, rows, true = example
    levels = {"sex": np.resize(["F", "M"], ROWS), "place": np.resize(["n", "n", "s", "s"], ROWS)}
    rows.assign(**levels, part=np.where(rows.index < 150, "train", "test")).to_csv(
        tmp_path / "t.csv", index=False
    )
    settings = kind.settings
    data = {
        "file": "t.csv",
        "label": "label",
        "patient": "patient",
        "site": "place",
        "split": "part",
        "labs": ["x"],
    }
    data |= {
        "features": ["x"],
        "kind": settings.name,
        "time": settings.time,
        "classes": list(settings.classes),
    }
    scenario = {"task": "risk_prediction", "data": data, "groups": ["sex"], "perturbations": ["noise"]}
    scenario |= {"horizon": list(settings.horizons), "systems": {"model": {"fixture": "true"}}}

    def factory(train):
        assert type(train.kind) is type(kind)
        return lambda _seed: Model(lambda inputs: true(inputs["x"].to_numpy()))

    card = evaluate(scenario, replace(clingate.System(factory), stored=False))
    assert not [cell.reason for cell in card.cells if cell.verdict in ("error", "fail")]
    valued = {(cell.metric, cell.of, cell.slice) for cell in card.cells if cell.value is not None}
    main = kind.primary.name
    assert {(main, None, level) for level in (None, "sex=F", "n")} <= valued
    assert {
        ("site_gap", main, "n"),
        ("perturbation_drop", main, "noise"),
        ("mia_auroc", None, None),
    } <= valued
    assert any(exhibit.topic == "calibration" for exhibit in card.exhibits)
    assert card.scenarios[0].about.primary == main
