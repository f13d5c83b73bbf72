"""The search of count_search.py, on seeded studies with nested and crossed columns.

It must recover counts from the same studies as open data, and none from them as restricted data.
Set CLINGATE_SEARCH_SEEDS to search more studies of each task.
"""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from count_search import Study, recovered_counts
from recipe_suites import evaluate_suite
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.engine.options import Options
from clingate.engine.suite import load_suite
from clingate.store.runs import Store

SEEDS = int(os.environ.get("CLINGATE_SEARCH_SEEDS", "1"))
RISK_RATES = {
    "sensitivity": ("found", "event"),
    "specificity": ("cleared", "no_event"),
    "false-positive rate": ("false_alarm", "no_event"),
    "share flagged": ("flagged", "all"),
    "ppv": ("found", "flagged"),
    "npv": ("cleared", "unflagged"),
}
CONFUSION = ("found", "missed", "false_alarm", "cleared")
RISK_GATES = [
    {"metric": "auroc", "min": 0.5},
    {"metric": "sensitivity", "slice": "*", "min": 0.1},
    {"metric": "specificity", "slice": "*", "min": 0.1},
]


def run(folder, *arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--out", str(folder / "out")])
    assert result.exit_code in (0, 1), result.output
    return json.loads((folder / "out/scorecard.json").read_text())


def gates(folder, *rules):
    (folder / "gates.yaml").write_text(json.dumps({"gates": rules}))
    return "--thresholds", folder / "gates.yaml"


def places(generator):
    """Hospitals within regions, some of them tiny, crossed with sex and with a race of which one is rare."""
    sizes = [*generator.integers(130, 420, 4), *generator.choice([3, 6, 9, 25, 60], 2)]
    hospital = np.repeat(range(6), sizes)
    rows = pd.DataFrame({"site": np.char.add("h", hospital.astype(str))})
    rows["region"] = np.array(["north", "north", "south", "west", "south", "west"])[hospital]
    rows["sex"] = generator.choice(["f", "m"], len(rows))
    rare = generator.choice([0.006, 0.04])
    rows["race"] = generator.choice(["a", "b", "c"], len(rows), p=[0.65, 0.35 - rare, rare])
    return rows.assign(sex_race=rows["sex"] + rows["race"], hospital=rows["site"])


def columns_of(seed):
    return [["region", "site"], ["sex", "race", "sex_race"], ["hospital", "site", "region", "sex"]][seed % 3]


def risk_study(rows, columns):
    event, flagged = rows["died"] == 1, rows["risk"] >= 0.5
    kinds = {"event": event, "no_event": ~event, "flagged": flagged, "unflagged": ~flagged}
    kinds |= dict(
        zip(CONFUSION, (event & flagged, event & ~flagged, ~event & flagged, ~event & ~flagged), strict=True)
    )
    spelt = {
        "observed_to_expected": ("event", "all"),
        "f1": CONFUSION[:3],
        "net_benefit": ("found", "false_alarm"),
    }
    if rows["risk"].nunique() == 2:
        spelt |= dict.fromkeys(("auroc", "brier", "observed_to_expected"), CONFUSION)
    if "old" in rows:
        was = rows["old"] >= 0.5
        kinds |= {"newly_found": event & flagged & ~was, "newly_missed": event & was & ~flagged}
        spelt["sensitivity_change"] = ("newly_found", "newly_missed")
    return Study(rows.assign(**kinds), columns, list(kinds), RISK_RATES, spelt)


def check_risks(folder, rows, columns, sensitivity, *rules):
    rows.to_csv(folder / "risks.csv", index_label="id")
    options = ["--site=site" if column == "site" else f"--group={column}" for column in columns]
    if "old" in rows:
        rows.assign(risk=rows["old"]).to_csv(folder / "old.csv", index_label="id")
        options += ["--baseline", folder / "old.csv", "--id=id"]
        rules += ({"metric": "sensitivity_change", "min": -0.5},)
    options += [*gates(folder, *rules), f"--sensitivity={sensitivity}", "--cutoff=0.5"]
    return run(folder, "check", "predictions", folder / "risks.csv", "--label=died", "--score=risk", *options)


def predictions(folder, seed, sensitivity):
    generator = np.random.default_rng(seed)
    rows = places(generator)
    rows["died"] = (generator.random(len(rows)) < generator.choice([0.12, 0.4])) * 1
    signal = generator.normal(generator.choice([1.2, 2.6]) * (rows["died"] - 0.5))
    rows["risk"] = np.where(signal > 0, 0.8, 0.1) if seed % 4 == 3 else 1 / (1 + np.exp(-signal))
    if seed % 2 == 0:
        rows["old"] = rows["risk"].mask(generator.random(len(rows)) < 0.08, 1 - rows["risk"])
    columns = columns_of(seed)
    card = check_risks(folder, rows, columns, sensitivity, *RISK_GATES)
    return risk_study(rows, columns), card


def survival(folder, seed, sensitivity):
    """Nobody is lost before the horizon, so the observed risk is a plain share."""
    generator = np.random.default_rng(seed)
    rows, columns = places(generator), columns_of(seed)
    hazard = generator.lognormal(generator.choice([-2.2, -1]), 0.6, len(rows))
    days = generator.exponential(1 / hazard)
    rows = rows.assign(died=(days < 1.5) * 1, days=days.clip(max=1.5), risk=1 - np.exp(-hazard))
    rows.to_csv(folder / "risks.csv")
    options = ["--site=site" if column == "site" else f"--group={column}" for column in columns]
    options += ["--label=died", "--score=risk", "--time=days", "--horizon=1", f"--sensitivity={sensitivity}"]
    card = run(folder, "check", "predictions", folder / "risks.csv", *options)
    kinds = {
        "event": days < 1.5,
        "no_event": days >= 1.5,
        "early": days <= 1,
        "late": (days > 1) & (days < 1.5),
    }
    spelt = {"observed_to_expected": ("early", "all")}
    return Study(rows.assign(**kinds), columns, list(kinds), {}, spelt), card


def right_and_wrong(rows, columns, rates, **fields):
    rows = rows.assign(wrong=~rows["right"])
    return Study(rows, columns, ["right", "wrong"], rates, **fields)


def answer(prompt):
    return re.findall(r"It reads (\w+)", str(prompt))[-1]


def language(folder, seed, sensitivity):
    generator = np.random.default_rng(seed)
    rows = places(generator)
    rows["right"] = generator.random(len(rows)) > generator.choice([0.05, 0.3])
    columns = [column for column in columns_of(seed) if column != "site"]
    columns += ["hospital"] * (len(columns) == 1)
    organs = generator.choice(["liver", "heart", "spleen"], len(rows))
    questions = [
        f"Case {at}. It reads {word}. Which organ?"
        for at, word in enumerate(np.where(rows["right"], organs, "bone"))
    ]
    rows[columns].assign(question=questions, answer=organs).to_csv(folder / "quiz.csv", index_label="id")
    data = {"file": "quiz.csv", "sensitivity": sensitivity} | {
        key: key for key in ("id", "question", "answer")
    }
    scenario = {"task": "language", "marks": ["text"], "data": data, "groups": columns, "toxicity": None}
    scenario |= {"perturbations": [], "counterfactuals": [], "shots": 0, "trials": 1}
    (folder / "evals/own").mkdir(parents=True)
    systems = {"model": {"fixture": "language_model"}}
    (folder / "evals/own/quiz.yaml").write_text(yaml.safe_dump(scenario | {"systems": systems}))
    shutil.copy(Path(__file__).parents[2] / "thresholds.yaml", folder)
    suite = load_suite(folder, folder / "evals", Options())
    only = ["accuracy", "exact_match", "group_gap", "scored_fraction"]
    card = evaluate_suite(suite, clingate.language_model(answer), Store(folder / "store"), only=only)
    rates = dict.fromkeys(("accuracy", "exact_match"), ("right", "all"))
    return right_and_wrong(rows, columns, rates), json.loads(card.to_json())


def deid(folder, seed, sensitivity):
    generator = np.random.default_rng(seed)
    types = ["name", "date", "location", "id"][: 2 + seed % 3]
    rows = pd.DataFrame({"type": np.repeat(types, generator.integers(60, 300, len(types)))})
    missed = {
        name: generator.integers(1, 11) if at == 0 else generator.integers(0, 40)
        for at, name in enumerate(types)
    }
    rows["right"] = rows.groupby("type").cumcount() >= rows["type"].map(missed)
    for name, found in (("gold", [True] * len(rows)), ("pred", rows["right"])):
        notes = (
            {
                "id": f"n{at}",
                "text": "Seen by Quill today",
                "spans": [{"start": 8, "end": 13, "type": kind}] * has,
            }
            for at, (kind, has) in enumerate(zip(rows["type"], found, strict=True))
        )
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, notes)))
    files = ["--gold", folder / "gold.jsonl", "--pred", folder / "pred.jsonl"]
    card = run(folder, "check", "deid", *files, f"--sensitivity={sensitivity}")
    rates = {"phi_recall": ("right", "all")} | dict.fromkeys(
        ("phi_false_negative_rate", "note_leak_rate"), ("wrong", "all")
    )
    return right_and_wrong(rows, ["type"], rates, spelt={"phi_f1": ("right", "wrong")}, pooled=0), card


def imported(folder, seed, sensitivity):
    generator = np.random.default_rng(seed)
    rows = pd.DataFrame({"task": np.repeat(["ent", "eye", "gut"], generator.integers(60, 300, 3))})
    wrong = {"ent": generator.integers(1, 11), "eye": generator.integers(0, 40), "gut": 30}
    rows["right"] = rows.groupby("task").cumcount() >= rows["task"].map(wrong)
    stamp, results = "2026-01-02T03-04-05.000006", {"all": {"acc,none": rows["right"].mean()}}
    (folder / "results").mkdir()
    for task, right in rows.groupby("task")["right"]:
        results[task] = {"acc,none": right.mean()}
        samples = (
            {"doc_id": at, "doc": {"q": at}, "resps": [["a"]], "acc": float(hit)} for at, hit in right.items()
        )
        (folder / f"results/samples_{task}_{stamp}.jsonl").write_text("\n".join(map(json.dumps, samples)))
    content = {"results": results, "model_name": "m", "group_subtasks": {"all": list(wrong)}}
    (folder / f"results/results_{stamp}.json").write_text(json.dumps(content))
    options = [*gates(folder, {"metric": "acc", "min": 0.5}), f"--sensitivity={sensitivity}"]
    card = run(folder, "import", "lm-eval", folder / "results", *options)
    scenarios = {f"imported/{task}": ("task", task) for task in wrong}
    return right_and_wrong(rows, ["task"], {"acc": ("right", "all")}, pooled=0, scenarios=scenarios), card


each_task = pytest.mark.parametrize("task", [predictions, survival, language, deid, imported])


@each_task
def test_the_search_recovers_counts_where_nothing_is_masked(task, tmp_path):
    assert recovered_counts(*task(tmp_path, 0, "open"))


@each_task
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_search_recovers_no_count_of_restricted_data(task, seed, tmp_path):
    assert recovered_counts(*task(tmp_path, seed, "restricted")) == {}


def patients(size, deaths, **levels):
    """Patients of whom a model finds three fifths of the deaths and flags a third of the rest."""
    died = np.arange(size) < deaths
    flagged = np.where(died, np.arange(size) % 5 < 3, np.arange(size) % 3 == 0)
    risk = 0.5 * flagged + np.random.default_rng(size).uniform(0.01, 0.49, size)
    return pd.DataFrame({"died": died * 1, "risk": risk, **levels})


def uncounted(card):
    return {cell["slice"] for cell in card["cells"] if cell["metric"] == "auroc" and cell["n"] is None}


def test_a_region_less_its_large_hospital_does_not_give_its_small_one(tmp_path):
    hospitals = [
        (400, 120, "north"),
        (6, 2, "north"),
        (500, 150, "south"),
        (300, 90, "west"),
        (80, 30, "west"),
    ]
    parts = (patients(n, deaths, region=region, site=f"h{n}") for n, deaths, region in hospitals)
    rows, columns = pd.concat(parts, ignore_index=True), ["region", "site"]
    study = risk_study(rows, columns)
    unmasked, masked = (
        check_risks(tmp_path, rows, columns, kind, *RISK_GATES) for kind in ("open", "restricted")
    )
    assert {6, 2} <= set(recovered_counts(study, unmasked).values())
    assert recovered_counts(study, masked) == {}
    assert [cell["verdict"] for cell in masked["cells"]] == [cell["verdict"] for cell in unmasked["cells"]]
    assert uncounted(masked) == {"h400", "(small levels)"}


def test_one_small_group_hides_one_other_and_the_rest_of_the_table_is_shown(tmp_path):
    races = {"white": (1500, 400), "black": (500, 150), "hispanic": (290, 80), "rare": (7, 3)}
    rows = pd.concat([patients(*counts, race=race) for race, counts in races.items()], ignore_index=True)
    card = check_risks(tmp_path, rows, ["race"], "restricted", *RISK_GATES)
    (table,) = (exhibit["rows"] for exhibit in card["exhibits"] if exhibit["name"] == "rates by race")
    assert [row[:3] + row[4:5] for row in table] == [
        ["black", "500", "150", "0.600"],
        ["hispanic", "withheld", "withheld", "withheld"],
        ["white", "1,500", "400", "0.600"],
    ]
    assert uncounted(card) == {"race=hispanic"}
    exact = {cell["slice"]: cell["value"] for cell in card["cells"] if cell["metric"] == "sensitivity"}
    assert (exact["race=white"], exact["race=hispanic"]) == (0.6, None)


def test_the_plot_of_a_score_that_flags_few_does_not_show_how_many(tmp_path):
    rows = patients(1000, 200).assign(risk=np.isin(range(1000), [0, 1, 2, 3, 500, 501, 502]) * 1)
    for sensitivity, found in (("open", True), ("restricted", False)):
        card = check_risks(tmp_path, rows, [], sensitivity, RISK_GATES[0])
        assert (7 in recovered_counts(risk_study(rows, []), card).values()) == found
    assert "0.007" not in json.dumps(card["exhibits"])


def test_a_change_in_sensitivity_does_not_give_the_few_who_changed_sides(tmp_path):
    rows = patients(600, 200)
    rows["old"] = rows["risk"].mask(rows.index.isin([0, 1, 2]), 0.2)
    for sensitivity, found in (("open", [3]), ("restricted", [])):
        card = check_risks(tmp_path, rows, [], sensitivity, RISK_GATES[0])
        assert list(recovered_counts(risk_study(rows, []), card).values()) == found


def test_every_other_output_holds_only_what_the_scorecard_does(tmp_path):
    """So a search of scorecard.json is a search of them all."""
    predictions(tmp_path, 1, "restricted")
    clingate.write_reports(clingate.read_scorecard(tmp_path / "out/scorecard.json"), tmp_path / "again")
    written = [path for path in (tmp_path / "out").iterdir() if not path.name.startswith(".")]
    assert {".html", ".md", ".csv", ".json"} <= {path.suffix for path in written}
    for path in written:
        assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes(), path.name
