"""Analyses, rules and the propensity score, from the options to the verdicts and the report."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.tabular.synthetic import run as synthetic_run

COX, RULE = "cox: days, event ~ C(arm, ref=<placebo>) + age", "end >= start"


@pytest.fixture(autouse=True)
def without_anonymeter(monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)


def trial(seed, rows=600, effect=-1.0):
    generator = np.random.default_rng(seed)
    treated, age = generator.random(rows) < 0.5, generator.normal(60, 10, rows).round(1)
    time = generator.exponential(400 / np.exp(effect * treated + 0.06 * (age - 60)))
    days = np.ceil(np.minimum(time, seen := generator.uniform(200, 900, rows)))
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(90, size=rows), "D")
    columns = {"arm": np.where(treated, "drug", "<placebo>"), "age": age, "start": start}
    return pd.DataFrame(
        columns | {"end": start + pd.to_timedelta(days, "D"), "days": days, "event": 1 * (time < seen)}
    )


def verdicts(cells):
    return {cell.metric: cell.verdict for cell in cells if cell.role == "candidate" and not cell.of}


def test_the_command_stops_a_reversed_effect_impossible_rows_and_a_telling_column(tmp_path):
    faulty = trial(2, effect=1).assign(age=lambda rows: rows["age"].round(-1))
    faulty.loc[:59, "end"] = pd.Timestamp("2019-01-01")
    arguments = ["check", "synthetic", "--analysis", COX, "--rule", "end>=start", "--out", tmp_path / "out"]
    for name, table in {"train": trial(0), "holdout": trial(1), "synthetic": faulty}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        arguments += [f"--{name}", tmp_path / f"{name}.csv"]
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    cells = {cell.metric: cell for cell in clingate.read_scorecard(tmp_path / "out/scorecard.json").cells}
    assert {cells[name].verdict for name in ("estimate_shift", "invalid_row_rate", "propensity_auroc")} == {
        "fail"
    }
    assert (cells["invalid_row_rate"].value, cells["invalid_row_rate"].slice) == (0.1, RULE)
    assert "give it away most: age" in cells["propensity_auroc"].note
    assert (result.exit_code, "This table may not be released" in result.output) == (1, True)
    page = (tmp_path / "out/report.html").read_text()
    for shown in (
        "Real and synthetic estimates",
        "Kaplan-Meier curves by arm",
        "drug vs &lt;placebo&gt;",
        "end &gt;= start",
    ):
        assert shown in page
    assert "<placebo>" not in page


def test_fresh_patients_pass_even_a_rule_that_real_rows_break():
    tables, rules = map(trial, range(3)), [RULE, "age < 72"]
    card = clingate.check_synthetic(*tables, analyses=COX, rules=rules, exclude=["end"])
    gated = [cell for cell in card.cells if cell.policy and cell.dimension == "accuracy"]
    assert not any(cell.blocking for cell in gated)
    assert {"estimate_shift", "invalid_row_rate", "propensity_auroc"} <= {cell.metric for cell in gated}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"analyses": ["cox: days ~ arm"]}, "cannot be read"),
        ({"analyses": ["linear: days ~ arm + age"]}, "no column 'age'"),
        ({"rules": ["start < days"]}, "compares a date"),
    ],
)
def test_a_mistake_is_bad_input(options, cause):
    with pytest.raises(clingate.InputError, match=cause):
        clingate.check_synthetic(trial(0, 60), trial(1, 60), trial(2, 60).drop(columns="age"), **options)
