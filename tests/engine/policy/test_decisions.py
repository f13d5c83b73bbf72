"""Each system's decision, `expect: blocked`, and what must not go missing in a suite."""

import json

import numpy as np
import pytest
from recipe_suites import stated_suite

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.store.runs import Store

SCENARIO = "evals/tabular_own/death.yaml"
GATES = "version: 2\ngates: [{metric: auroc, min: 0.7}]"
UNFIT = {"fixture": "chance", "expect": "blocked", "why": "It guesses."}


def model(score):
    return clingate.System(lambda _cohort, epsilon=None: lambda _seed: Ready(score), {"epsilon": None})


class Ready:
    trained, device, guarantee, notes, gpu_bytes, known_rows = False, "cpu", None, (), 0, None

    def __init__(self, score):
        self.predict = score


SYSTEMS = {
    "sound": model(lambda inputs: inputs["risk"].fillna(0.5).clip(0, 1)),
    "chance": model(lambda inputs: np.random.default_rng(0).random(len(inputs))),
}


@pytest.fixture
def decide(evaluate, cohort, tmp_path):
    cohort(1500).to_csv(tmp_path / "cohort.csv", index=False)
    data = {"file": "cohort.csv", "label": "died", "id": "id", "features": ["risk"]}

    def run(systems, *, gates=GATES, **options):
        scenario = {"task": "risk_prediction", "data": data, "perturbations": [], "test_fraction": 1}
        card = evaluate({**scenario, "seed": 0, "systems": systems}, SYSTEMS, gates=gates, **options)
        return card, {ruling.system: ruling.decision for ruling in card.decisions}

    return run


def test_each_candidate_has_a_decision_of_its_own(decide):
    systems = {
        "a": {"fixture": "sound"},
        "b": {"fixture": "chance"},
        "c": {"fixture": "chance", "role": "reference"},
    }
    card, decisions = decide(systems)
    assert (card.blocked, decisions) == (True, {"a": "passes", "b": "blocked"})
    assert json.loads(card.to_json())["decisions"][0] == {
        "scenario": "own/scenario",
        "system": "a",
        "decision": "passes",
    }
    assert decide(systems, only={"auroc"})[1] == {"b": "blocked"}
    assert decide(systems, limit=1000)[1] == {"b": "blocked"}


def test_nothing_passes_beside_a_missed_control(decide):
    control = {"fixture": "sound", "role": "control", "caught_by": "auroc"}
    assert decide({"a": {"fixture": "sound"}, "planted": control})[1] == {"a": "undecided"}


def test_a_candidate_with_no_gate_and_a_gate_with_no_value_block(decide):
    systems = {"a": {"fixture": "sound"}, "b": {"fixture": "chance"}}
    card, _ = decide(systems, gates="version: 2\ngates: [{metric: auroc, system: a, min: 0.7}]")
    assert card.problems == (
        "own/scenario, b: No gate applies to it. Add one, or give it `role: reference`.",
    )
    card, _ = decide({"a": systems["a"]}, gates=GATES.replace("]", ", {metric: epsilon_spent, max: 8}]"))
    assert "The gate on epsilon_spent decided nothing" in card.problems[0]


@pytest.mark.parametrize(("epsilon", "decision"), [(3, "blocked"), (1e-8, "passes"), (None, "passes")])
def test_a_guarantee_that_the_scenario_asks_for_must_be_there(decide, epsilon, decision):
    assert decide({"any_name": {"fixture": "sound", "epsilon": epsilon}})[1] == {"any_name": decision}


def test_an_expected_block_is_still_a_block_and_sets_no_exit_code(decide):
    card, decisions = decide({"unfit": UNFIT})
    assert (card.blocked, decisions) == (False, {"unfit": "blocked"})
    with pytest.raises(AssertionError, match="auroc is"):
        card.assert_ships()


@pytest.mark.parametrize(
    ("entry", "options", "blocked"),
    [
        ({"profile": ["demo", "open"], "data": "own"}, {}, False),
        ({}, {"overrides": ("systems.other.role=reference", "seed=1")}, False),
        ({"profile": "open"}, {}, True),
        ({"data": "support2"}, {}, True),
        ({}, {"strict": True}, True),
        ({}, {"overrides": ("systems.unfit.seeds=1",)}, True),
        ({}, {"overrides": ("data.label=died",)}, True),
    ],
)
def test_an_expectation_reaches_only_what_it_names(decide, entry, options, blocked):
    assert decide({"unfit": UNFIT | entry, "other": {"fixture": "sound"}}, **options)[0].blocked == blocked


def test_an_unexpected_pass_and_an_error_block(decide):
    card, decisions = decide({"unfit": UNFIT | {"fixture": "sound"}})
    assert (card.blocked, decisions, "Remove the mark" in card.problems[0]) == (
        True,
        {"unfit": "passes"},
        True,
    )
    assert decide({"unfit": UNFIT | {"fixture": "absent"}})[0].blocked


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"expect": "fails"}, "only expectation"),
        ({"why": ""}, "Say `why`"),
        ({"role": "reference"}, "Only a candidate"),
        ({"profile": "dmeo"}, "Unknown profile"),
    ],
)
def test_a_mistaken_expectation_is_refused(decide, entry, words):
    with pytest.raises(clingate.InputError, match=words):
        decide({"unfit": UNFIT | entry})


def test_a_new_expectation_and_a_new_screen_are_loosening(decide, tmp_path):
    card, _ = decide({"unfit": {"fixture": "chance"}})
    thresholds = stated_suite({}, GATES).rules.thresholds
    save_baseline(tmp_path / "old.zip", card, thresholds, Store(tmp_path / "store"))
    kept = read_baseline("old.zip", tmp_path / "old.zip")
    assert kept.thresholds == thresholds
    card, _ = decide(
        {"unfit": UNFIT}, gates=GATES.replace("0.7", "0.7, decide: screen"), kept=kept, baseline="old.zip"
    )
    assert ["only a screen" in card.loosened[0], "`expect: blocked` was added" in card.loosened[1]] == [
        True,
        True,
    ]


@pytest.mark.slow
def test_under_pytest_any_folder_is_gated_and_expectations_set_no_exit_code(project, new_suite):
    project.write("thresholds.yaml", (new_suite().root / "thresholds.yaml").read_text())
    text = (project.root / SCENARIO).read_text().replace("id: mrn", "id: mrn, features: [sex]")
    (project.root / SCENARIO).unlink()
    project.write("evals/mine/death.yaml", text.replace("[noise]", "[]"))
    result = project.pytest()
    assert (result.status, result.cell("auroc")["verdict"]) == (1, "fail")
    project.replace("evals/mine/death.yaml", "C: 1", "C: 1, expect: blocked, why: It has one input.")
    result = project.pytest("-n2")
    assert (result.status, result.card["decisions"][0]["decision"]) == (0, "blocked")
    assert project.pytest("--eval-strict").status == 1
    project.write(
        "evals/test_zone.py", (project.root / "evals/test_text.py").read_text().replace("text_*", "mine")
    )
    assert "test_unclaimed" not in project.pytest("--collect-only").output


@pytest.mark.slow
@pytest.mark.parametrize("gate", ["{metric: ece, max: 5}", "{metric: auroc, slice: 'sex=f', min: 0.6}"])
def test_under_pytest_an_idle_gate_is_a_usage_error(project, gate):
    project.write("thresholds.yaml", GATES.replace("]", f", {gate}]"))
    assert project.pytest().status == 4
