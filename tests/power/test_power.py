"""`clingate power`: its forecasts beside the engine's verdicts, and the command."""

import re
from collections import Counter

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from benchmarks import verdicts
from clingate.cli.app import app
from clingate.engine.in_process import check_rules
from clingate.power.design import Design, groups_in
from clingate.power.estimates import METRICS
from clingate.power.forecast import Simulation
from clingate.power.studies import SoundModel, Studies

STUDY = ("--patients", "2000", "--event-rate", "0.1", "--auroc", "0.85")
# Limits that a sound model passes only some of the time, where a wrong forecast would show.
COMPARED = {
    "whole cohort": (
        {"patients": 500, "event_rate": 0.2, "auroc": 0.8, "shares": {}},
        """
        gates:
          - {metric: auroc, min: 0.75}
          - {metric: ece, max: 0.07}
          - {metric: calibration_slope, min: 0.7, max: 1.35}
          - {metric: calibration_intercept, min: -0.33, max: 0.33}
          - {metric: observed_to_expected, min: 0.78, max: 1.25}
          - {metric: sensitivity, min: 0.63}
          - {metric: specificity, min: 0.67}
          - {metric: ppv, min: 0.32}
          - {metric: npv, min: 0.91, decide: estimate}
          - {metric: f1, min: 0.44}
          - {metric: brier, max: 0.145}
        """,
    ),
    "version 1 gaps": (
        {
            "patients": 900,
            "event_rate": 0.4,
            "auroc": 0.8,
            "sites": 3,
            "shares": {"race": {"A": 0.55, "B": 0.33, "C": 0.07, "D": 0.05}},
        },
        """
        gates:
          - {metric: equalized_odds_gap, max: 0.2}
          - {metric: demographic_parity_gap, max: 0.14}
          - {metric: group_gap, of: auroc, max: 0.1}
          - {metric: site_gap, max: 0.03, decide: estimate}
          - {metric: auroc, slice: "race=*", min: 0.74}
        """,
    ),
    "screens": (
        {
            "patients": 800,
            "event_rate": 0.15,
            "auroc": 0.75,
            "shares": {"race": {"A": 0.5, "B": 0.25, "C": 0.2, "D": 0.05}},
        },
        """
        version: 2
        gates:
          - {metric: auroc, slice: "*", min: 0.82, decide: screen}
          - {metric: observed_to_expected, slice: "*", min: 1.25, decide: screen}
          - {metric: calibration_intercept, slice: "*", max: -0.3, decide: screen}
          - {metric: equalized_odds_gap, max: 0.02, decide: screen}
          - {metric: sensitivity, min: 0.77, decide: screen}
        """,
    ),
}


@pytest.fixture
def rules_of(tmp_path):
    def read(text):
        (tmp_path / "gates.yaml").write_text(text)
        return check_rules(tmp_path / "gates.yaml")

    return read


@pytest.fixture
def power(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *options: CliRunner().invoke(app, ["power", *options], catch_exceptions=False)


def row_of(output, start):
    return next(re.split(r"\s{2,}", line) for line in output.splitlines() if line.startswith(start))


def engine_and_forecast(settings, rules, data_sets):
    """Give each gate's pass rate in the engine, and its forecast."""
    row, blocked = verdicts.sound("compared", **settings), Counter()
    for seed in range(data_sets):
        blocked.update({case.split("-")[2] for case in verdicts.blocking_cases(row.table(seed), rules)})
    simulation = Simulation(row.design, rules)
    return {
        gate.metric: (1 - blocked[gate.metric] / data_sets, simulation.chance(row.patients, [gate]))
        for gate in simulation.gates
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPARED)
def test_each_forecast_is_the_engines_pass_rate(name, rules_of):
    settings, text = COMPARED[name]
    rules, data_sets = rules_of(text), 120
    compared = engine_and_forecast(settings, rules, data_sets)
    assert len(compared) == len(rules.thresholds.gates)
    for metric, (rate, chance) in compared.items():
        assert stats.binomtest(round(rate * data_sets), data_sets, chance).pvalue > 0.001, (
            metric,
            rate,
            chance,
        )


@pytest.mark.parametrize(("event_rate", "auroc"), [(0.01, 0.95), (0.1, 0.85), (0.5, 0.6)])
def test_the_model_has_the_event_rate_and_auroc_that_were_asked_for(event_rate, auroc):
    model, generator = SoundModel.of(event_rate, auroc), np.random.default_rng(0)
    risks = special.expit(generator.normal(model.centre, model.spread, 300_000))
    assert risks.mean() == pytest.approx(event_rate, rel=0.03)
    assert roc_auc_score(generator.random(len(risks)) < risks, risks) == pytest.approx(auroc, abs=0.006)
    studies = Studies.draw(model.bands(100_000, None), 100_000, None, 200, 0)
    assert METRICS["auroc"](studies).value.mean() == pytest.approx(auroc, abs=0.001)


def test_the_size_that_it_names_gives_80_percent():
    simulation = Simulation(Design(1000, 0.1, 0.85), check_rules(None))
    overall = simulation.forecast().overall
    assert overall.chance < 0.3
    assert simulation.chance(overall.patients, simulation.gates) == pytest.approx(0.81, abs=0.035)


def test_it_prints_each_gate_and_what_it_cannot_foresee(power):
    result = power(*STUDY, "--group", "sex=45%,55%")
    assert result.exit_code == 0
    assert row_of(result.output, "auroc ")[:3] == ["auroc", "min 0.7", "100%"]
    assert row_of(result.output, "equalized_odds_gap")[1] == "max 0.1 (screen)"
    _, chance, patients, events = row_of(result.output, "All of these")
    assert 60 <= int(chance[:-1]) <= 75
    assert 2000 < int(patients.replace(",", "")) == 10 * int(events)
    unforeseen = result.output.partition("Not foreseen")[2]
    assert all(name in unforeseen for name in ("perturbation_drop", "site_gap", "auroc_change", "mia_auroc"))
    assert "phi_recall" not in unforeseen


def test_no_size_helps_an_auroc_below_the_limit(power):
    output = power(*STUDY[:-1], "0.68").output
    assert row_of(output, "auroc ")[-1] == row_of(output, "All of these")[-1] == "no size"
    assert row_of(output, "ece")[-1].isdigit()


@pytest.mark.parametrize(("name", "options"), [("age", ()), ("ward", ("--risk-factor", "ward"))])
def test_error_rates_by_a_risk_factor_are_not_screened(power, name, options):
    table = power(*STUDY, "--group", f"{name}=50,50", *options).output.partition("All of these")[0]
    assert "auroc (slice *)" in table
    assert "equalized_odds_gap" not in table


def test_it_reads_the_thresholds_of_the_suite_that_it_is_run_in(power, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.pytest.ini_options]\nclingate_suite = "evals"\n')
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/risk.yaml").write_text(
        "task: risk_prediction\ndata: {demo: support2}\nsystems: {model: {fixture: model}}\n"
    )
    gates = "{metric: auroc, min: 0.9}, {metric: auprc, min: 0.3}, {metric: ece, scenario: risk, max: 0.1}"
    (tmp_path / "thresholds.yaml").write_text(f"gates: [{gates}]")
    output = power(*STUDY).output
    assert row_of(output, "auroc ")[1:] == ["min 0.9", "0%", "no size"]
    assert "auprc; ece (scenario risk)." in " ".join(output.split())


def test_a_gate_on_a_named_level_needs_that_level_to_be_large(rules_of):
    rules = rules_of('gates: [{metric: auroc, slice: "sex=F", min: 0.75}]')
    few, many = (Design(3000, 0.1, 0.85, groups_in([f"sex=F:{f},M:{100 - f}"])) for f in (10, 90))
    assert verdicts.forecast(few, rules) < 0.01
    assert verdicts.forecast(many, rules) > 0.99
    # In a tiny study the level is pooled and the gate has no cell, which is no size to aim for.
    assert 500 < Simulation(many, rules).forecast().overall.patients < 1000


def test_shares_are_fractions_or_percents():
    forms = ("g=0.25,0.75", "g=25,75", "g = 25%, 75%")
    assert [groups_in([form]) for form in forms] == [{"g": {"1": 0.25, "2": 0.75}}] * 3
    assert groups_in(["g=33,33,33"])["g"]["1"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--patients", "0"), "--patients must be"),
        (("--event-rate", "10"), "such as 0.1 or 10%"),
        (("--event-rate", "nan"), "not a number above 0"),
        (("--auroc", "85"), "--auroc must be"),
        (("--auroc", "nan"), "--auroc must be"),
        (("--group", "sex"), "as in sex=45,55"),
        (("--group", "sex=F,M"), "'F' is not a number"),
        (("--group", "sex=-10,110"), "'-10' is not a number above 0"),
        (("--group", "sex=45,45"), "add up to 90"),
        (("--group", "sex=0.5%,0.5%"), "add up to 1."),
        (("--group", "sex=F:50,F:50"), "A level is given twice"),
        (("--group", "sex=50,50", "--group", "sex=50,50"), "The group is given twice"),
        (("--sites", "1"), "--sites must be"),
        (("--risk-factor", "ward"), "neither a --group"),
        (("--cutoff", "20"), "--cutoff must be"),
        (("--thresholds", "absent.yaml"), "absent.yaml"),
    ],
)
def test_bad_input_gets_one_error(power, options, cause):
    others = [pair for pair in zip(STUDY[::2], STUDY[1::2], strict=True) if pair[0] not in options]
    result = power(*(word for pair in others for word in pair), *options)
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert cause in result.output


def test_thresholds_with_nothing_to_foresee_give_no_chance(power, tmp_path):
    (tmp_path / "gates.yaml").write_text("gates: [{metric: auprc, min: 0.3}]")
    result = power(*STUDY, "--thresholds", "gates.yaml")
    assert result.exit_code == 2
    assert "These cannot: auprc" in result.output
