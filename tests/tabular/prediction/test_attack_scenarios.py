"""Attacks in a suite: what they train, what they keep, and what a missed control does."""

import base64
import re
import shutil
from pathlib import Path

import pytest
from recipe_suites import evaluate_suite
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.core.errors import InputError
from clingate.core.scorecard import REFUTES_ONLY
from clingate.engine.options import Options
from clingate.engine.suite import load_suite
from clingate.store.runs import Store

SCENARIO = "evals/tabular_own/death.yaml"
SMALL = {"epochs": 6, "batch_size": 400, "seeds": 1}
SYSTEMS = {
    "logistic": clingate.classifier(LogisticRegression()),
    "rule": clingate.classifier(lambda rows: (rows["age"] / 150).clip(0, 1)),
    "broken": clingate.classifier(lambda rows: rows["absent"]),
    "dp": clingate.network(epsilon=1, **SMALL),
    "noiseless": clingate.without_noise(clingate.network(epsilon=1, **SMALL)),
}


def control(fixture, metric, name="planted"):
    return f"  {name}: {{fixture: {fixture}, role: control, caught_by: {metric}, metrics: [{metric}]}}\n"


def add(project, text):
    project.write(SCENARIO, (project.root / SCENARIO).read_text() + text)


@pytest.fixture
def gated(project):
    shutil.copy(Path(__file__).parents[3] / "thresholds.yaml", project.root)
    return project


@pytest.fixture
def cells(gated, tmp_path):
    """Evaluates the suite in this process, for the cells `SYSTEM-METRIC`. `steps` gathers its progress."""

    def run(*names):
        suite = load_suite(gated.root, gated.root / "evals", Options())
        only = {name.partition("-")[2] for name in names}
        card = evaluate_suite(suite, SYSTEMS, Store(tmp_path), only=only, progress=run.steps.append)
        by_name = {f"{cell.system}-{cell.metric}": cell for cell in card.cells if cell.slice is None}
        return [by_name[name] for name in names]

    run.steps = []
    return run


def test_shadow_models_are_stored_reported_and_kept_in_a_baseline(project, tmp_path):
    add(project, control("memoriser, n_estimators: 5", "lira_auroc") + "shadow_models: 4\n")
    project.write(
        "thresholds.yaml",
        (project.root / "thresholds.yaml").read_text() + "  - {metric: lira_auroc, max: 0.55}\n",
    )
    first = project.pytest("--eval-save-baseline", str(tmp_path / "kept.zip"))
    assert first.status == 0, first.output
    assert first.output.count("shadow models, starting") == 2
    assert (first.cell("lira_auroc")["verdict"], first.cell("lira_auroc", "planted")["control"]) == (
        "pass",
        "caught",
    )
    assert "No control shows" in first.cell("rmia_auroc")["note"]
    assert first.cell("lira_auroc", slice="sex=F")["value"] == pytest.approx(0.5, abs=0.05)
    assert "a cut budget of 4 shadow models" in first.output
    assert REFUTES_ONLY in first.output
    for name in ("summary.md", "scorecard.csv", "report.html", "pytest.html"):
        assert REFUTES_ONLY in (first.out / name).read_text()
    report = (first.out / "report.html").read_text()
    assert "LiRA attack AUROC by group: model" in report
    assert "Exposure by sex" in report
    roc = base64.b64decode(re.search(r'alt="Membership by LiRA" src="[^,]*,([^"]*)', report)[1]).decode()
    assert {"chance", "model", "planted", "0.01", "0.1", "1"} <= set(re.findall(r">([^<]+)</text>", roc))

    before = first.cell("rmia_auroc")["value"]
    second = project.pytest(
        "--eval-baseline", str(tmp_path / "kept.zip"), "--eval-set=shadow_models=6", "-k", "rmia_auroc"
    )
    assert (second.trained, second.output.count("shadow models, starting")) == ([], 1)
    change = second.cell("rmia_auroc_change")
    assert (change["before"], change["after"]) == (before, second.cell("rmia_auroc")["value"])
    assert change["before"] != change["after"]


def test_a_missed_control_blocks_even_when_it_is_not_selected(project):
    add(project, control("logistic", "mia_auroc"))
    result = project.pytest("-k", "model-mia")
    cell = result.cell("mia_auroc")
    assert (result.status, cell["verdict"], cell["value"]) == (1, "not_estimable", None)
    assert "missed its control, planted" in cell["reason"]
    assert result.cell("mia_tpr_at_1pct_fpr")["value"] is None
    assert all(
        "missed its control" in shown["caption"] for shown in result.card["exhibits"] if shown["system"]
    )


def test_nothing_more_is_trained_unless_asked_and_possible(gated, cells):
    unasked = cells("model-lira_auroc", "model-epsilon_lower_bound")
    add(gated, "shadow_models: 4\ncanaries: 100\n")
    cells("model-auroc")
    gated.replace(SCENARIO, "fixture: logistic, C: 1", "fixture: rule")
    ready_made = cells("model-rmia_auroc", "model-epsilon_lower_bound")
    for cell, hint in zip(
        unasked + ready_made, ("`shadow_models", "`canaries", "cannot train", "cannot train"), strict=True
    ):
        assert (cell.unavailable, cell.blocking, hint in cell.note) == (True, False, True)
    assert sum("starting" in step for step in cells.steps) == 2


def test_the_shipped_gate_fails_a_false_claim_and_no_other_system(gated, cells):
    add(gated, "  dp: {fixture: dp}\n  liar: {fixture: noiseless}\n")
    add(gated, control("noiseless", "epsilon_lower_bound") + "canaries: 300\n")
    found = cells(*(f"{name}-epsilon_lower_bound" for name in ("dp", "liar", "planted", "model")))
    honest, liar, planted, unclaimed = found
    assert (honest.verdict, liar.verdict, liar.gate.max, planted.control) == ("pass", "fail", 1, "caught")
    assert (unclaimed.verdict, unclaimed.value is None) == ("reported", False)
    # The control met gradient canaries, so it does not vouch for input canaries.
    assert ["No control shows" in cell.note for cell in (honest, unclaimed)] == [False, True]

    gated.replace(SCENARIO, "planted: {fixture: noiseless", "planted: {fixture: dp")
    found = cells(*(f"{name}-epsilon_lower_bound" for name in ("dp", "liar", "model")))
    assert [cell.verdict for cell in found] == ["not_estimable", "fail", "reported"]
    assert "missed its control" in found[0].reason


def test_a_control_that_cannot_run_vouches_for_nothing(gated, cells):
    add(gated, control("broken", "mia_auroc"))
    assert cells("model-mia_auroc")[0].verdict == "not_estimable"


def test_a_missed_control_does_not_bring_a_cell_within_a_waiver(gated, cells):
    add(gated, control("logistic", "mia_auroc"))
    gates = "gates: [{metric: mia_auroc, max: 0.5}]\n"
    gated.write("thresholds.yaml", gates + "waivers: [{metric: mia_auroc, up_to: 0.4, why: Tight.}]\n")
    assert cells("model-mia_auroc")[0].blocking


@pytest.mark.parametrize(
    "line", ["shadow_models: 5", "shadow_models: {demo: 2}", "canaries: true", "canaries: {dmo: 100}"]
)
def test_a_bad_size_is_refused_with_its_line(gated, cells, line):
    add(gated, line + "\n")
    with pytest.raises(InputError, match=r"death\.yaml:8"):
        cells()
