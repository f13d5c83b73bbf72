"""Utility against the same model trained on the real rows, for each kind of outcome."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import clingate
from benchmarks.table_answers import CATALOGUE, gated_cells
from clingate.core.thresholds import Gate
from clingate.io.formats import Frame
from clingate.tabular.cohort import Feature
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.synthetic import run as synthetic_run
from clingate.tabular.synthetic.check import synthetic_check
from clingate.tabular.synthetic.data import SyntheticFiles
from clingate.tabular.synthetic.utility_model import predictions

SURVIVAL = OutcomeSettings(time="days", horizons=(200, 400), competing=("transplant",))
KINDS = {
    "binary": ({"label": "died"}, ["died"]),
    "survival": ({"label": "status", "event": "dead", "outcome": SURVIVAL}, ["days", "status"]),
    "regression": ({"label": "weight", "outcome": OutcomeSettings("regression")}, ["weight"]),
    "multiclass": ({"label": "harm", "outcome": OutcomeSettings("multiclass")}, ["harm"]),
}


def cohort(seed, outcomes, rows=700, strength=1.0):
    generator = np.random.default_rng(seed)
    score, sex = generator.normal(size=rows), generator.choice(["F", "M"], rows)
    signal = strength * score
    times = generator.exponential(np.array([500 / np.exp(signal), np.full(rows, 900), np.full(rows, 700)]))
    table = {
        "died": 1 * (generator.logistic(size=rows) < signal - 1),
        "days": times.min(axis=0).round(1),
        "status": np.array(["dead", "transplant", "alive"])[times.argmin(axis=0)],
        "weight": (70 + 5 * signal + generator.normal(0, 8, rows)).round(1),
        "harm": np.array(["none", "mild", "grave"])[
            np.digitize(signal + generator.normal(size=rows), [0, 1])
        ],
    }
    return pd.DataFrame(
        {"score": score, "sex": sex, "age": generator.normal(60, 9, rows)} | {n: table[n] for n in outcomes}
    )


def checked(kind, fault=lambda rows: rows, only="", groups=(), **sizes):
    options, outcomes = KINDS[kind]
    train, holdout, fresh = (cohort(seed, outcomes, **sizes) for seed in range(3))
    files = SyntheticFiles(*map(Frame, (train, holdout, fault(fresh))), groups=groups, **options)
    return list(gated_cells(files, only))


@pytest.mark.parametrize("kind", KINDS)
def test_fresh_patients_pass_however_weak_the_model_and_no_gate_is_absolute(kind):
    cells = checked(kind, strength=0.4, groups=("sex",))
    assert [cell.reason for cell in cells if cell.blocking] == []
    assert {cell.metric for cell in cells} <= {
        "utility_loss",
        "column_shapes",
        "pair_trends",
        "propensity_auroc",
    }
    assert {cell.slice for cell in cells} == {None, "sex=F", "sex=M"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_whose_outcome_was_shuffled_fails(kind):
    def shuffled(seed, rows):
        return rows.assign(**rows[KINDS[kind][1]].sample(frac=1, random_state=seed).reset_index(drop=True))

    for seed in range(3):
        assert "fail" in {cell.verdict for cell in checked(kind, partial(shuffled, seed), "utility_loss")}


def test_a_wrong_event_rate_fails_though_the_ranking_is_kept():
    cells = checked("binary", lambda rows: pd.concat([rows, *[rows[rows["died"] == 1]] * 2]), "utility_loss")
    assert [cell.of for cell in cells if cell.blocking] == ["ece"]


def test_a_group_whose_outcomes_were_lost_fails():
    def fault(rows):
        return rows.assign(died=rows["died"].mask((rows["sex"] == "F") & (rows.index % 4 > 0), 0))

    failed = [cell.slice for cell in checked("binary", fault, "utility_loss", ("sex",)) if cell.blocking]
    assert ("sex=F" in failed, "sex=M" in failed) == (True, False)


def test_a_holdout_with_few_events_is_screened_and_says_so():
    cell, *others = checked("binary", only="utility_loss", rows=60)
    assert not any(other.blocking for other in others)
    assert (cell.verdict, cell.blocking, "only screened" in cell.note) == ("no_harm_found", False, True)


@pytest.mark.parametrize(
    "fault", [lambda rows: rows.assign(status="alive"), lambda rows: rows.assign(days=1)]
)
def test_a_table_that_lost_an_outcome_blocks(fault):
    assert {
        cell.verdict
        for cell in checked(
            "survival", lambda rows: fault(rows).replace("transplant", "dead"), "utility_loss"
        )
    } == {"not_estimable"}


def test_the_risks_allow_for_censoring_and_competing_events():
    rows = cohort(0, ["days", "status"], 20_000, strength=0)
    outcomes = pd.DataFrame(
        {"label": rows["status"].map({"alive": 0, "dead": 1, "transplant": 2}), "time": rows["days"]}
    )
    risks = predictions(kind_of(SURVIVAL), [Feature("age", "number")], rows, outcomes, rows)
    ending = 1 / 500 + 1 / 900
    assert risks.mean(axis=0) == pytest.approx(
        (1 - np.exp(-ending * np.array([200, 400]))) / 500 / ending, abs=0.01
    )


def test_the_python_call_measures_a_regression_as_scikit_learn_does(monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)
    train, holdout, synthetic = (cohort(seed, ["weight"], 300).drop(columns="sex") for seed in range(3))
    synthetic["weight"] += 8
    card = clingate.check_synthetic(train, holdout, synthetic, label="weight", outcome="regression")
    models = (LinearRegression().fit(rows[["score", "age"]], rows["weight"]) for rows in (train, synthetic))
    real, made = (r2_score(holdout["weight"], model.predict(holdout[["score", "age"]])) for model in models)
    loss = next(cell for cell in card.cells if cell.metric == "utility_loss")
    assert (loss.of, loss.value, loss.verdict) == ("r2", pytest.approx(real - made, abs=0.005), "fail")


@pytest.mark.parametrize(
    ("change", "options", "warned"),
    [
        ({}, {}, []),
        ({"futime": lambda rows: rows["age"] - 12 * rows["died"]}, {}, ["'futime' seems to be follow-up"]),
        ({}, {"analyses": ("cox: age, died ~ sex",)}, ["'age' seems to be follow-up"]),
        (
            {"cause": lambda rows: np.where(rows["died"], "heart", None)},
            {},
            ["'cause' nearly gives the outcome"],
        ),
    ],
)
def test_an_input_that_gives_the_outcome_away_gets_a_warning(change, options, warned):
    tables = (Frame(cohort(seed, ["died"], 200).assign(**change)) for seed in range(3))
    notes = synthetic_check(SyntheticFiles(*tables, label="died", **options), "restricted").dataset.notes
    notes = [note for note in notes if "model of utility" in note]
    assert all(part in note for part, note in zip(warned, notes, strict=True))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "days", "horizon": 9}, "needs `label`"),
        ({"label": "died", "time": "days"}, "needs `horizon`"),
        ({"label": "days", "outcome": "multiclass"}, "2 to 50 classes"),
    ],
)
def test_settings_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(clingate.InputError, match=cause):
        clingate.check_synthetic(*(cohort(seed, ["died", "days"], 60) for seed in range(3)), **options)


def test_a_gate_can_leave_a_task_out():
    tasks = ("risk_prediction", "synthetic_data", "rag")
    for globs, covered in ((["!synth*"], [True, False, True]), (["r*", "!rag"], [True, False, False])):
        assert [Gate(metric="ece", max=0.1, task=globs).covers_task(task) for task in tasks] == covered


@pytest.mark.parametrize("row", [CATALOGUE[at] for at in (0, 2, 4)], ids=lambda row: row.title)
def test_on_actg_175_cart_keeps_the_effect_and_a_lost_one_fails(row):
    (cell,) = gated_cells(row.files(0), row.only)
    assert cell.verdict == ("no_harm_found" if row.is_sound else "fail")


@pytest.mark.slow
def test_a_scenario_takes_a_time_to_an_event(project):
    cohort(0, ["days", "status"], 1200).to_csv(project.root / "cohort.csv", index=False)
    project.append("conftest.py", "import sys\nsys.modules.update(anonymeter=None)\n")
    gates = [{"metric": "utility_loss", "of": "ece", "max": 0.02}, {"metric": "estimate_shift", "max": 0.5}]
    project.write("thresholds.yaml", json.dumps({"gates": gates}))
    project.write(
        "evals/tabular_own/trial.yaml",
        """\
        task: synthetic_data
        data: {file: cohort.csv, label: status, event: dead, time: days, competing: transplant}
        horizon: 300
        analyses:
          - cox: time, label == 1 ~ score + sex
        rules: time > 0
        systems: {model: {fixture: shuffler}}
        """,
    )
    result = project.pytest("--eval-scenario=tabular_own/trial")
    blocking = result.output.partition("BLOCKS")[2]
    assert "utility_loss of ece is" in blocking, result.output
    assert result.cell("c_index")["value"] is not None
    assert "estimate_shift [cox: time, label == 1 ~ score + sex] is" in blocking
    assert "invalid_row_rate [time > 0]" in result.output
