"""Today's code gives what the release gave, and uses what the release stored.

Only the public surface is used. Select one task with -k, as in `-k "rag and cells"`.
"""

import gzip
import json
import math
import os
import re
import shutil
import sys

import pandas as pd
import pytest
from blind_search import small_counts
from released_data import MARKER
from released_suite import COMMANDS, SAMPLES, TASKS, TRAINED_BY_TORCH, arithmetic, golden, new_suite, run_keys

import clingate

pytestmark = pytest.mark.slow

SCORECARDS = sorted(path.name.removesuffix(".json.gz") for path in SAMPLES.glob("*.json.gz"))
SCORECARDS.remove("events")
TIMINGS = ("training_seconds", "latency_ms", "latency_p95_ms", "peak_memory_mb")
TIMINGS += ("tokens_per_second", "notes_per_second")
DATE_OF_REPLIES = re.compile(r'(?<=")20\d\d-\d\d-\d\d( to 20\d\d-\d\d-\d\d)?(?=")')
CELL_KEY = ("scenario", "system", "metric", "of", "slice")
UNTIMED_FIELDS = ("role", "dimension", "gate", "blocking", "unavailable", "case")
# Sentences may be reworded between releases.
WORDING = () if os.environ.get("CLINGATE_COMPARE_WORDING") else ("note", "reason")
RELEASED_ARITHMETIC = json.loads((SAMPLES / "arithmetic.json").read_text())


READ_NO_REPLY = ("scored_fraction", "summary_accuracy", "retrieval_recall")


def resting_on_failed_requests(name, *scenarios):
    """The cells that the release passed, or left inconclusive, beside a `scored_fraction` that failed."""
    cells = [cell for cell in golden(name)["cells"] if cell["scenario"] in scenarios]
    failing = {c["scenario"] for c in cells if (c["metric"], c["verdict"]) == ("scored_fraction", "fail")}
    assert failing == set(scenarios)
    waiver = {"up_to": 0.3, "why": "Capitals are rare.", "owner": None, "until": "2999-01-01"}

    def mended(cell):
        if (cell["metric"], cell["slice"]) == ("perturbation_drop", "casing"):
            return {"verdict": "not_estimable", "waiver": waiver}
        return {"verdict": "not_estimable", "blocking": cell["policy"]["undecided"] == "block"}

    return {
        tuple(cell[field] for field in CELL_KEY): mended(cell)
        for cell in cells
        if cell["verdict"] in ("pass", "inconclusive") and cell["metric"] not in READ_NO_REPLY
    }


# Where the release was wrong: for a golden's name, each cell's key and the fields that must differ from it.
# It let the gates of `rag` and `encounters` pass on the requests that had not failed, however few.
MENDED = {
    name: resting_on_failed_requests(name, *scenarios)
    for name, scenarios in {
        "failed_requests": ["failed_requests/rag"],
        "encounters": ["encounters/open", "encounters/restricted"],
        "encounters.ruled": ["encounters/open", "encounters/restricted"],
        "encounters.changed": ["encounters/restricted"],
    }.items()
}
# It also judged changes from a baseline whose own `scored_fraction` was below the gate.
MENDED["encounters.changed"] |= {
    tuple(cell[field] for field in CELL_KEY): {"verdict": "not_estimable"}
    for cell in golden("encounters.changed")["cells"]
    if cell["scenario"] == "encounters/open" and cell["metric"].endswith("_change") and cell["policy"]
}
# It compared the attack's 111 hits here with an unseeded number of guesses, so its verdict varied by chance.
MENDED["check_synthetic-open"] = {
    ("tabular_user/synthetic", "synthetic", "singling_out_risk", None, None): {
        "value": 0.0,
        "low": 0.0,
        "high": 0.032659759639803956,
        "n": 1000,
        "verdict": "pass",
        "blocking": False,
        "method": "anonymeter, Wilson intervals",
    }
}
# It let a system lose the guarantee of its baseline, and passed over an audit too small to test the claim.
BLOCKS = {"unavailable": False, "blocking": True}
BLOCKS["policy"] = {"decide": "interval", "undecided": "block", "basis": None, "why": None}
MENDED["extraction.changed"] = {
    (f"extraction/{data}", "model", "epsilon_spent", None, None): BLOCKS
    | {"verdict": "fail", "gate": {"max": 8.0}}
    for data in ("open", "restricted")
}
MENDED["risk_prediction"] = {
    ("risk_prediction/restricted", "dp", "epsilon_lower_bound", None, None): BLOCKS
    | {"verdict": "not_estimable", "gate": {"max": 3.0}}
}
MENDED["risk_prediction.changed"] = MENDED["risk_prediction"] | {
    ("risk_prediction/restricted", "dp", "epsilon_lower_bound_change", None, None): {"unavailable": False}
}
# Its interval for an AUROC near 1 was too narrow.
MENDED["synthetic_data"] = {
    (f"synthetic_data/{data}", "copier", "mia_auroc", None, None): {
        "low": low,
        "method": "patient bootstrap, at least Newcombe's",
    }
    for data, low in (("open", 0.9899948389274876), ("restricted", 0.9901953747446399))
}
# Here a single hit, which tied neighbours decide, lies between the attack and its unseeded guesses.
NO_VALUE = dict.fromkeys(("value", "low", "high", "n"), None) | {"method": ""}
MENDED["synthetic_data.changed"] = MENDED["synthetic_data"] | {
    ("synthetic_data/open", "model", "linkability_risk", None, None): NO_VALUE
    | {"verdict": "not_estimable", "blocking": True},
    ("synthetic_data/open", "model", "linkability_risk_change", None, None): {"after": None},
}
# In a narrow table it counted the conditions that do not exist as failed attacks, so that even a copy got by.
# The runs that it stored keep that result.
MENDED_AFRESH = {
    "synthetic_data": {
        (f"synthetic_data/{data}", "model", "singling_out_risk", None, None): {
            "value": 0.0,
            "low": 0.0,
            "high": high,
            "n": n,
            "verdict": "pass",
            "blocking": False,
            "method": f"anonymeter, Wilson intervals{seeds}",
        }
        for data, high, n, seeds in (
            ("open", 0.10253335986902404, 225, ", 2 seeds"),
            ("restricted", 0.12732144813265173, 255, ""),
        )
    }
}
# A site with too few events now has a value, which is withheld along with its counts.
MENDED["cross_site"] = MENDED["cross_site.changed"] = {
    ("cross_site/restricted", system, metric, None, "clinic"): {"n": None, "patients": None}
    for system in ("model", "trees")
    for metric in ("auroc", "ece", "calibration_slope", "calibration_intercept")
}


def without_additions(card):
    """Takes out what the release left blank or unsaid: values with no interval, and the small levels."""
    card = json.loads(json.dumps(card))
    for cell in card["cells"]:
        if cell["method"] == "no interval":
            cell |= {"value": None, "method": "", "withheld": False, "rounded_to": None}
    card["exhibits"] = [shown for shown in card["exhibits"] if shown["name"] != "patient characteristics"]
    card["exhibits"] = [shown for shown in card["exhibits"] if shown["name"] != "smallest leak"]
    card["exhibits"] = [shown for shown in card["exhibits"] if shown["name"] != "worse items"]
    card["exhibits"] = [shown for shown in card["exhibits"] if shown["name"] != "flagged claims"]
    card["exhibits"] = [shown for shown in card["exhibits"] if shown["name"] != "readings"]
    for exhibit in card["exhibits"]:
        exhibit["rows"] = [row for row in exhibit["rows"] if row[0] != "(small levels)"]
        exhibit["caption"] = exhibit["caption"].replace("Pooled, with", "Left out, with")
        exhibit["caption"] = exhibit["caption"].replace(
            "kept in a private file, for a clinician to rule on. It is", "in the private file"
        )
    for system in (system for scenario in card["scenarios"] for system in scenario["systems"]):
        system["notes"] = [note for note in system["notes"] if "first row in the table" not in note]
    for data in (scenario["data"] for scenario in card["scenarios"] if scenario["data"]):
        data["notes"] = [note for note in data["notes"] if not note.endswith("no gate covers them.")]
        data["notes"] = [
            re.sub(r"used\. (`patients`.* asks) for that", r"used, as \1", note) for note in data["notes"]
        ]
        data["facts"] = [fact for fact in data["facts"] if fact[0] not in ("Scores", "Filters")]
    return card


def with_released_masking(kind, old, new):
    """Takes out the changes in what restricted data hides, where the numbers agree to within their rounding.

    The release hid every level of a column for one small count, and too little of changes, gaps and plots.
    """
    if kind == "exhibit" and old["name"].startswith("rates by") and not old["rows"]:
        return new | {key: old[key] for key in ("rows", "caption")}
    if kind == "exhibit" and "median risk" in new["caption"]:
        series = [line | {"x": was["x"]} for line, was in zip(new["series"], old["series"], strict=True)]
        return new | {"series": series, "caption": old["caption"]}
    if kind == "exhibit" and old["name"].startswith("column ") and len(old["series"]) == len(new["series"]):
        pairs = list(zip(new["series"], old["series"], strict=True))
        if all(line["y"] == pytest.approx(was["y"], abs=0.0151) for line, was in pairs):
            return new | {"series": [line | {"y": was["y"]} for line, was in pairs]}
    if kind != "cell" or "value" not in old or not (old["slice"] or old["metric"].endswith("_change")):
        return new
    counts = {key: old[key] for key in ("n", "events", "patients") if None in (old[key], new[key])}
    if (old["rounded_to"], old["withheld"]) == (new["rounded_to"], new["withheld"]):
        return new | counts
    slack, withheld = (old["rounded_to"] or 0) + (new["rounded_to"] or 0), old["withheld"] or new["withheld"]
    numbers = {
        key: old[key]
        for key in ("value", "low", "high", "before", "after")
        if (withheld if None in (old[key], new[key]) else abs(old[key] - new[key]) <= slack)
    }
    return new | counts | numbers | {key: old[key] for key in ("rounded_to", "withheld")}


def differences(place, old, new):
    """What `new` has changed or lost. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(f"{place} {key}", value, new.get(key, "(missing)"))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(f"{place}[{at}]", *pair)
    elif old != new and not (
        isinstance(old, float)
        and isinstance(new, float)
        # Resamples are summed in single precision, and the order of the sums is free.
        and math.isclose(old, new, rel_tol=1e-7, abs_tol=1e-6)
    ):
        yield f"{place}: was {old!r:.400}, is {new!r:.400}"


def cells_of(card):
    cells = {}
    for cell in card["cells"]:
        key = tuple(cell[field] for field in CELL_KEY)
        timed = cell["metric"].removesuffix("_change") in TIMINGS
        ignored = {"rerun", *WORDING, *(["note"] if cell["metric"] == "rounds_to_converge" else [])}
        # The same name can stand in two cases, as a baseline's and a comparison's do.
        cells.setdefault(key, []).append(
            {field: cell[field] for field in (UNTIMED_FIELDS if timed else cell.keys() - ignored)}
        )
    return cells


def exhibits_of(card):
    exhibits = {}
    for exhibit in json.loads(DATE_OF_REPLIES.sub("a date", json.dumps(card["exhibits"]))):
        key = tuple(exhibit.get(field) for field in ("scenario", "system", "name"))
        exhibits.setdefault(key, []).append(exhibit)
    return exhibits


def scenarios_of(card):
    kept = ("role", "seeds", "guarantee", "notes")
    return {
        (scenario["id"],): {
            "data": scenario["data"],
            "systems": {system["name"]: {key: system[key] for key in kept} for system in scenario["systems"]},
        }
        for scenario in card["scenarios"]
    }


def but_for_tied_neighbours(old, new):
    """Linking now takes the first of equally near rows, which moves a hit or two. The verdict must stay."""
    numbers = [
        field for field in ("value", "low", "high", "before", "after") if None not in (old[field], new[field])
    ]
    return old | {field: new[field] for field in numbers if abs(new[field] - old[field]) < 0.015}


def assert_as_released(name, card, mended=None):
    released, card, lines = golden(name), without_additions(card), []
    if name == "extraction.changed":
        released["loosened"] = []  # The lost guarantee, which it only flagged, now blocks.
    restricted = {
        s["id"] for s in card["scenarios"] if s["data"] and s["data"]["sensitivity"] == "restricted"
    }
    for kind, parts in (("cell", cells_of), ("exhibit", exhibits_of), ("scenario", scenarios_of)):
        old, new = parts(released), parts(card)
        if kind == "cell":
            for key, fields in (MENDED.get(name, {}) | (mended or {})).items():
                old[key] = [cell | fields for cell in old[key]]
            for key in (key for key in old if key[2].startswith("linkability_risk") and key in new):
                old[key] = list(map(but_for_tied_neighbours, old[key], new[key]))
        for key in {**old, **new}:
            place = " ".join([kind, *filter(None, key)])
            if key in old and key in new:
                if kind != "scenario" and key[0] in restricted and len(old[key]) == len(new[key]):
                    new[key] = [
                        with_released_masking(kind, *pair) for pair in zip(old[key], new[key], strict=True)
                    ]
                lines += differences(place, old[key], new[key])
            elif kind != "cell" or key in old or any(cell["gate"] or cell["blocking"] for cell in new[key]):
                # A later release may measure more, as long as the released thresholds do not gate it.
                lines.append(f"{place}: {'lost' if key in old else 'new'}")
    decision = {key: released[key] for key in ("complete", "blocked", "problems", "loosened")}
    lines += differences("scorecard", decision, card)
    if lines:
        pytest.fail("\n".join([f"{len(lines)} differences from {name}:", *lines[:200]]), pytrace=False)


def task_suite(folder, task):
    suite = new_suite(folder, task)
    if task == "rag":
        suite.restore("dp_releases")
    return suite


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """For a task, a fresh evaluation's scorecard, and a copy of its suite and store."""
    originals = {}

    def evaluate(task):
        if task not in originals:
            suite = task_suite(tmp_path_factory.mktemp(task), task)
            originals[task] = suite, suite.evaluate()
        suite, card = originals[task]
        folder = shutil.copytree(suite.root.parent, tmp_path_factory.mktemp(task), dirs_exist_ok=True)
        return type(suite)(folder / suite.root.name), card

    return evaluate


def grouped(task):
    """One worker takes all of a task's tests, which share an evaluation."""
    return pytest.mark.xdist_group(f"released-{task}")


each_task = pytest.mark.parametrize("task", [pytest.param(task, marks=grouped(task)) for task in TASKS])


@each_task
def test_a_fresh_evaluation_gives_the_released_cells(task, evaluated):
    if task in TRAINED_BY_TORCH and arithmetic() != RELEASED_ARITHMETIC:
        pytest.skip("Networks train to other last digits here. Their released runs are scored instead.")
    suite, card = evaluated(task)
    if task == "federated_learning":
        # A private site no longer takes its noise from the server, so only its budget can be as it was.
        budget = ("federated_learning/open", "dp", "epsilon_spent", None, None)
        assert cells_of(card)[budget][0]["value"] == pytest.approx(cells_of(golden(task))[budget][0]["value"])
        suite.take_runs_of(SAMPLES / f"{task}.baseline.zip", card, only="dp")
        card = suite.evaluate()
    assert_as_released(task, card, MENDED_AFRESH.get(task))


@each_task
def test_released_runs_are_scored_as_they_were(task, evaluated):
    suite, card = evaluated(task)
    suite.take_runs_of(SAMPLES / f"{task}.baseline.zip", card)
    assert_as_released(task, suite.evaluate())


@each_task
def test_a_released_baseline_pairs_with_a_changed_system(task, evaluated):
    suite, card = evaluated(task)
    baseline = shutil.copy(SAMPLES / f"{task}.baseline.zip", suite.root)
    if task in TRAINED_BY_TORCH:
        suite.take_runs_of(baseline, card)
    changed = suite.evaluate(f"--eval-baseline={task}.baseline.zip", f"--eval-set={TASKS[task]}")
    assert any(cell["metric"].endswith("_change") and cell["value"] for cell in changed["cells"])
    assert_as_released(f"{task}.changed", changed)


def test_a_released_baseline_pairs_after_a_change_of_features(tmp_path):
    suite = new_suite(tmp_path, "risk_prediction")
    shutil.copy(SAMPLES / "risk_prediction.baseline.zip", suite.root / "old.zip")
    options = (
        "--eval-baseline=old.zip",
        "--eval-set=data.features=[age,creatinine,pulse]",
        "--eval-set=data.levels={}",
        "--eval-scenario=*/open",
    )
    card = suite.evaluate(*options, "-k", "model-auroc_change and not by-")
    place = ("risk_prediction/open", "model", "auroc", None, None)
    (change,), (released,) = card["cells"], cells_of(golden("risk_prediction"))[place]
    assert change["before"] == pytest.approx(released["value"])
    assert change["value"] == pytest.approx(change["after"] - change["before"])
    assert "paired" in change["method"]
    assert change["value"] != 0


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_gives_the_released_cells(name, tmp_path):
    card = new_suite(tmp_path).run("clingate", *COMMANDS[name])
    assert_as_released(name, card)
    assert bool(small_counts(card)) == name.endswith("open")


@pytest.mark.parametrize("name", [name for name in COMMANDS if name.startswith("import")])
def test_a_released_baseline_of_an_import_pairs(name, tmp_path):
    suite = new_suite(tmp_path)
    shutil.copy(SAMPLES / f"{name}.baseline.zip", suite.root)
    card = suite.run("clingate", *COMMANDS[name], "--baseline", f"{name}.baseline.zip")
    assert_as_released(f"{name}.changed", card)


def test_the_cells_of_a_rag_system_whose_requests_mostly_fail(tmp_path):
    assert_as_released("failed_requests", new_suite(tmp_path, "failed_requests").evaluate())


@pytest.mark.parametrize("name", SCORECARDS)
def test_a_released_scorecard_opens_whole_and_gives_reports(name, tmp_path):
    released = golden(name)
    (tmp_path / "released.json").write_text(json.dumps(released))
    clingate.write_reports(clingate.read_scorecard(tmp_path / "released.json"), tmp_path)
    assert not list(differences(name, released, json.loads((tmp_path / "scorecard.json").read_text())))
    assert len(pd.read_csv(tmp_path / "scorecard.csv")) == len(released["cells"])
    page = (tmp_path / "report.html").read_text()
    assert all(scenario["id"] in page for scenario in released["scenarios"])
    assert MARKER not in page.lower()


def test_released_replies_are_used_without_a_request(tmp_path):
    suite = new_suite(tmp_path, "replies")
    suite.restore("replies")
    card = suite.evaluate()
    # A function's replies are keyed by its bytecode, which each version of Python changes.
    assert set(suite.calls) <= (set() if sys.version_info[:2] == (3, 11) else {"function"})
    assert_as_released("replies", card)


@grouped("rag")
def test_a_released_dp_release_is_not_drawn_again_for_rag(evaluated, tmp_path):
    suite, card = evaluated("rag")
    shutil.unpack_archive(SAMPLES / "dp_releases.zip", tmp_path)
    released = {path.stem: path.read_bytes() for path in tmp_path.glob("runs/*.zip")}
    stored = {path.stem: path.read_bytes() for path in suite.store.glob("runs/*.zip")}
    runs = set(run_keys(card).values())
    assert len(released) == 4
    assert stored.keys() - runs == released.keys()
    assert all(stored[key] == content for key, content in released.items())


@grouped("encounters")
def test_released_rulings_apply_to_the_same_events_of_encounters(evaluated):
    suite, _ = evaluated("encounters")
    assert {row["event"]: row["kind"] for row in suite.flagged_events()} == golden("events")
    (suite.root / "rulings.csv").write_bytes(gzip.decompress((SAMPLES / "rulings.csv.gz").read_bytes()))
    card = suite.evaluate("--eval-set=rulings=rulings.csv")
    assert any("rulings" in cell["note"].lower() for cell in card["cells"])
    assert_as_released("encounters.ruled", card)
