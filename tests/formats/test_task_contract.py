"""What every task must do. Each needs a restricted scenario in the frozen suite."""

import re
import shutil

import pytest
from blind_search import junit_beyond, numbers_beyond, small_counts
from released_data import MARKER
from released_suite import HERE, new_suite

from clingate.engine.registry import load_registry

TASKS = load_registry().tasks
READ_NO_REPLY = ("judge_", "summary_", "retrieval_", "identifier_retrieval_", "exact_count_", "epsilon_spent")
# The frozen thresholds must stay readable by the release, which lacks these tasks.
LATER_GATES = {"reidentification": "{metric: reidentification_risk, max: 0.09}"}
COUNTED = r"patients?|rows?|events?|items?|notes?|encounters?|examples?|questions?|replies|tokens? missed"
# "1 to 10 patients" is how a hidden count is given, and "at least 10" is a rule.
SMALL_COUNT_IN_TEXT = re.compile(rf"(?<![\d.,])(?<!1 to )(?<!least )\b([1-9]|10) ({COUNTED})\b")

pytestmark = pytest.mark.parametrize(
    "task",
    [
        pytest.param(name, marks=[pytest.mark.slow, pytest.mark.xdist_group(f"contract-{name}")])
        for name in TASKS
    ],
    scope="module",
)


def restricted_suite(folder, task):
    suite = new_suite(folder, task)
    for scenario in (suite.root / "evals" / task).glob("*open.yaml"):
        scenario.unlink()
    if task in LATER_GATES:
        gates = suite.root / "thresholds.yaml"
        gates.write_text(gates.read_text().replace("gates:\n", f"gates:\n  - {LATER_GATES[task]}\n", 1))
    shutil.copy(HERE / "altered_systems.py", suite.root)
    with (suite.root / "conftest.py").open("a") as conftest:
        conftest.write('pytest_plugins += ["altered_systems"]\n')
    return suite


def shared_text(suite):
    """All that a reader of the terminal or of the output folder could see."""
    files = (path for path in (suite.root / "reports").rglob("*") if path.is_file())
    return suite.output + "".join(path.read_text() for path in files)


def candidates(card):
    return [cell for cell in card["cells"] if cell["role"] == "candidate"]


@pytest.fixture(scope="module")
def first(task, tmp_path_factory):
    """A suite whose systems never fail, the scorecard of its first evaluation, and all that was shared."""
    suite = restricted_suite(tmp_path_factory.mktemp(task), task)
    card = suite.evaluate("--eval-save-baseline=first")
    assert card["complete"]
    assert ": starting" in suite.output
    return suite, card, shared_text(suite)


@pytest.fixture(scope="module")
def second(first):
    """The same again, against the first as its baseline. Any use of a model shows in `calls`."""
    suite = first[0]
    card = suite.evaluate("--eval-baseline=first", "--junitxml=reports/junit.xml")
    imported = set((suite.root / "imported.txt").read_text().split())
    return card, shared_text(suite), suite.calls, imported


def test_a_stored_rerun_loads_no_model(first, second):
    card, text, calls, imported = second
    assert (calls, ": starting" in text) == ([], False)
    assert "pandas" in imported
    assert not imported & {"torch", "transformers", "opacus", "flwr"}

    def numbers(cells):
        return [[cell[key] for key in ("case", "slice", "value", "low", "high", "verdict")] for cell in cells]

    again = [cell for cell in card["cells"] if not cell["metric"].endswith("_change")]
    assert numbers(again) == numbers(first[1]["cells"])


def test_a_baseline_pairs(second):
    changes = [cell for cell in second[0]["cells"] if cell["metric"].endswith("_change")]
    assert second[0]["complete"]
    assert {cell["value"] for cell in changes} - {None} == {0}
    assert not [cell["case"] for cell in changes if "baseline has no" in cell["note"]]


def test_restricted_data_gives_no_marker(first, second):
    suite, _, text = first
    assert any(MARKER in path.read_text() for path in (suite.root / "data/restricted").glob("*.*"))
    assert MARKER not in (text + second[1]).lower()


def test_restricted_data_gives_no_small_count(second):
    card = second[0]
    cells = [cell for cell in card["cells"] if cell["dimension"] != "efficiency"]
    assert {scenario["data"]["sensitivity"] for scenario in card["scenarios"]} == {"restricted"}
    assert small_counts(card) == {}

    sentences = [cell["note"] for cell in cells] + [exhibit["caption"] for exhibit in card["exhibits"]]
    for scenario in card["scenarios"]:
        sentences += [*map(": ".join, scenario["data"]["facts"]), *scenario["data"]["notes"]]
        sentences += [note for system in scenario["systems"] for note in system["notes"]]
    assert not list(filter(SMALL_COUNT_IN_TEXT.search, sentences))


def test_junit_and_the_terminal_hold_no_number_beyond_the_scorecard(first, second):
    suite, card = first[0], second[0]
    assert junit_beyond(card, suite.root / "reports/junit.xml") == []
    assert numbers_beyond(card, suite.output.replace(str(suite.root), "")) == []


@pytest.mark.parametrize("gated", [True, False], ids=["coverage gated", "coverage not gated"])
def test_failed_requests_never_pass_whichever_cases_are_selected(task, first, gated, tmp_path):
    """The cases that count failures are left out, and every other is judged by itself."""
    coverage = TASKS[task].coverage
    if not (gated or coverage):
        pytest.skip("A failure is an error in this task, whatever the gates.")
    suite = restricted_suite(tmp_path, task)
    lines = (suite.root / "thresholds.yaml").read_text().splitlines(keepends=True)
    kept = [line for line in lines if gated or not any(name in line for name in coverage)]
    (suite.root / "thresholds.yaml").write_text("".join(kept))

    def passed(card):
        exempt = (*coverage, *READ_NO_REPLY)
        return [
            c["case"]
            for c in candidates(card)
            if c["verdict"] == "pass" and not c["metric"].startswith(exempt)
        ]

    card = suite.evaluate("-k", " and ".join(f"not {name}" for name in coverage), SUITE_FAILS="1")
    assert passed(first[1])
    assert (passed(card), card["blocked"]) == ([], True)
    assert MARKER not in shared_text(suite).lower()
