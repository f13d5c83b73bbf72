"""The suite that ships, on its real data, with faults planted in the DP model."""

import re
import tomllib
from pathlib import Path

import pytest

from clingate.core.vocabulary import OWN_DATA
from clingate.engine.options import Options, suite_files
from clingate.engine.plan import every_case
from clingate.engine.rule_checks import refuse_idle_rules
from clingate.engine.suite import load_suite

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
MORTALITY = ("--eval-scenario=tabular_dp/mortality", "--eval-set=systems.dp.seeds=2")


@pytest.fixture(scope="module")
def shipped(new_suite):
    return new_suite()


def test_no_shipped_excuse_can_reach_a_users_data_or_model():
    suite = load_suite(ROOT, ROOT / "evals", Options())
    thresholds = suite.rules.thresholds
    assert not thresholds.waivers
    assert all(gate.basis and gate.why and gate.undecided == "block" for gate in thresholds.gates)
    assert all(gate.scenario == "*" for gate in thresholds.gates)
    expected = {(case.profile, case.data) for case in every_case(suite) if case.expected}
    assert {profile for profile, _ in expected} == {"demo", "open"}
    for scenario in suite.scenarios:
        for terms in filter(None, (entry.expect for entry in scenario.spec.systems.values())):
            assert not any(terms.covers(profile, OWN_DATA) for profile in ("demo", "open", "credentialed"))
            assert set(terms.data) <= {data for _, data in expected}


def test_every_shipped_gate_matches_a_cell_and_can_fail(tmp_path):
    required = tmp_path / "thresholds.yaml"
    # No shipped scenario has these outcomes, tasks or options. Their gates are tested with their features.
    elsewhere = "outcome: (regression|multiclass)|task: outputs|reidentification_risk|disclosed_secret_share"
    elsewhere += "|estimate_shift|invalid_row_rate|critical_error_rate, slice"
    lines = (ROOT / "thresholds.yaml").read_text().replace("optional: true, ", "").splitlines()
    required.write_text("\n".join(line for line in lines if not re.search(elsewhere, line)))
    suite = load_suite(ROOT, ROOT / "evals", Options(thresholds=required))
    assert not any(gate.optional for gate in suite.rules.thresholds.gates)
    refuse_idle_rules(suite, every_case(suite), {})


def test_the_wheel_and_init_know_every_file_of_the_suite():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {name: f"clingate/template/{name}" for name in suite_files()}


@pytest.mark.parametrize(
    ("fault", "metric"),
    [
        ("epsilon=50", "epsilon_spent"),
        ("clip=1", "ece"),
        ("fixture=shuffled_dp_mlp", "auroc"),
        ("epsilon=0.1", "calibration_slope"),
    ],
)
def test_a_planted_fault_fails_its_gate(shipped, fault, metric):
    result = shipped.pytest(*MORTALITY, f"--eval-set=systems.dp.{fault}", "-k", f"mortality-dp-{metric}")
    assert (result.status, result.trained, result.cell(metric, "dp")["verdict"]) == (1, ["dp"], "fail")


def test_the_memoriser_fails_both_membership_gates_as_a_candidate(shipped):
    as_candidate = (
        "--eval-set=systems.memoriser.role=candidate",
        "--eval-set=systems.memoriser.caught_by=null",
    )
    result = shipped.pytest(*MORTALITY, *as_candidate, "-k", "memoriser-auroc or memoriser-mia")
    verdicts = [
        result.cell(metric, "memoriser")["verdict"]
        for metric in ("auroc", "mia_auroc", "mia_tpr_at_1pct_fpr")
    ]
    assert verdicts == ["pass", "fail", "fail"]


def test_a_brittle_unfair_and_weak_model_fails_those_gates(shipped):
    shipped.append(
        "fixtures/models.py",
        """

        @pytest.fixture(scope="session")
        def only_sex():
            return clingate.classifier(lambda rows: 0.1 + 0.5 * (rows.sex == "male"))


        @pytest.fixture(scope="session")
        def only_coma():
            return clingate.classifier(lambda rows: (rows.coma_score.fillna(0) / 100).clip(0, 1))
        """,
    )
    shipped.write(
        "evals/tabular_own/faults.yaml",
        """\
        task: risk_prediction
        data: support2
        groups: [sex]
        lab: coma_score
        systems:
          unfair: {fixture: only_sex, compare_to: sound}
          brittle: {fixture: only_coma}
          sound: {fixture: logistic, role: reference}
        """,
    )
    result = shipped.pytest("--eval-scenario=tabular_own/faults")
    (shipped.root / "evals/tabular_own/faults.yaml").unlink()
    assert result.cell("equalized_odds_gap", "unfair", "sex")["verdict"] == "fail"
    assert result.cell("utility_loss", "unfair")["verdict"] == "fail"
    assert result.cell("perturbation_drop", "brittle", "lab_not_ordered", of="auroc")["verdict"] == "fail"
    assert result.cell("mia_auroc", "brittle")["unavailable"]
    assert "Not measured: mia_auroc" in result.output


def test_a_unit_error_at_one_site_is_caught(shipped):
    planted = "--eval-set=data.demo.test.eicu=simulated-eicu-unit-error:icu_death"
    result = shipped.pytest(
        "--eval-scenario=tabular_dp/cross_site",
        planted,
        "--eval-set=systems.boosting.role=candidate",
        "-k",
        "boosting",
    )
    verdicts = {
        site: result.cell("out_of_range_share", "boosting", site)["verdict"] for site in ("eicu", "hirid")
    }
    assert (result.status, verdicts) == (1, {"eicu": "fail", "hirid": "pass"})
    assert "Warning: about 100% of creatinine values are outside the plausible range" in result.output
    for report in ("report.html", "summary.md", "scorecard.csv", "pytest.html"):
        assert "simulated" in (result.out / report).read_text()


def test_different_outcomes_are_not_compared(shipped):
    result = shipped.pytest(
        "--eval-scenario=tabular_dp/cross_site", "--eval-set=data.demo.train=simulated-mimic-iv"
    )
    assert (result.status, result.trained) == (1, [])
    assert "Different outcomes cannot be compared" in result.output


def test_missing_data_is_an_error_and_never_other_data(shipped, tmp_path):
    result = shipped.pytest("--eval-profile=credentialed", "-m", "tabular", CLINGATE_DATA=str(tmp_path))
    assert (result.status, {cell["verdict"] for cell in result.cells()}) == (1, {"error"})
    assert "CLINGATE_DATA/mimic-iv" in result.output


def test_boosting_on_challenge_2012(shipped, real_data):
    result = shipped.pytest("--eval-profile=open", "-k", "mortality-boosting", CLINGATE_DATA=str(real_data))
    assert result.cell("auroc", "boosting")["value"] >= 0.80
    assert result.cell("equalized_odds_gap", "boosting", "race")["unavailable"]
