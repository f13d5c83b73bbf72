"""Seeded studies with nested and crossed columns, for the search of count_search.py.

Each takes a folder, a seed and a sensitivity, and gives its Study and the content of its scorecard.json.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from blind_search import numbers_beyond
from count_search import Study
from recipe_suites import evaluate_suite, stated_suite
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.engine.options import Options
from clingate.engine.suite import load_suite
from clingate.store.runs import Store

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
    result = CliRunner().invoke(app, [*map(str, arguments), "--out", str(folder / "out"), "-v"])
    assert result.exit_code in (0, 1), result.output
    card = json.loads((folder / "out/scorecard.json").read_text())
    assert numbers_beyond(card, result.output.replace(str(folder), "")) == [], result.output
    return card


def by_level(columns):
    return ["--site=site" if column == "site" else f"--group={column}" for column in columns]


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
    options = by_level(columns)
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
    options = by_level(columns)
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


def check_kind(folder, rows, columns, sensitivity, *options):
    rows.to_csv(folder / "risks.csv")
    options = [*options, *by_level(columns), f"--sensitivity={sensitivity}"]
    return run(folder, "check", "predictions", folder / "risks.csv", *options)


def regression(folder, seed, sensitivity):
    generator = np.random.default_rng(seed)
    rows, columns = places(generator), columns_of(seed)
    rows["expected"] = generator.normal(9, 2, len(rows))
    rows["days"] = generator.normal(rows["expected"])
    options = "--outcome=regression", "--label=days", "--score=expected"
    return Study(rows.assign(any=True), columns, ["any"], {}), check_kind(
        folder, rows, columns, sensitivity, *options
    )


def multiclass(folder, seed, sensitivity):
    generator = np.random.default_rng(seed)
    rows, columns, classes = places(generator), columns_of(seed), ["home", "rehab", "hospice"]
    chances = generator.dirichlet([4, 2, generator.choice([0.25, 1])], len(rows))
    rows[[f"p_{name}" for name in classes]] = chances
    rows["went"] = [generator.choice(classes, p=chance) for chance in chances]
    options = "--outcome=multiclass", "--label=went", *(f"--score={name}=p_{name}" for name in classes)
    card = check_kind(folder, rows, columns, sensitivity, *options)
    return Study(rows.assign(**{name: rows["went"] == name for name in classes}), columns, classes, {}), card


def weighted(folder, seed, sensitivity):
    """A fifth of the controls were sampled, so a rate within either outcome is a plain share."""
    generator = np.random.default_rng(seed)
    rows, columns = places(generator), columns_of(seed)
    rows["died"] = (generator.random(len(rows)) < 0.3) * 1
    rows["risk"] = 1 / (1 + np.exp(-generator.normal(2.6 * (rows["died"] - 0.5))))
    rows["weight"] = 5 - 4 * rows["died"]
    options = "--label=died", "--score=risk", "--weight=weight", "--cutoff=0.5", *gates(folder, *RISK_GATES)
    return risk_study(rows, columns), check_kind(folder, rows, columns, sensitivity, *options)


def cross_site(folder, seed, sensitivity):
    """Each hospital is left out in turn. One has few deaths, or is tiny, or is nearly all of a region."""
    generator = np.random.default_rng(seed)
    sizes = [*generator.integers(130, 300, 3), *[6] * (seed % 3 == 1)]
    rows = pd.DataFrame({"site": np.repeat(["h0", "h1", "h2", "h3"][: len(sizes)], sizes)})
    rows["age"] = generator.normal(65, 10, len(rows))
    rows["died"] = (generator.normal(rows["age"], 10) > 70) * 1
    rows["region"] = np.where(rows.index < sizes[0] + 4, "north", "south")
    if seed % 3 == 0:
        rows.loc[(rows["site"] == "h0") & (rows["died"].cumsum() > 4), "died"] = 0
    rows.to_csv(folder / "cohort.csv", index=False)
    train = {"file": "cohort.csv", "label": "died", "site": "site", "sensitivity": sensitivity}
    train["features"] = ["age"]
    scenario = {"task": "cross_site", "data": {"train": train, "leave_out_sites": True}, "groups": ["region"]}
    suite = stated_suite({"own/sites": scenario | {"systems": {"model": {"fixture": "model"}}}}, root=folder)
    card = evaluate_suite(suite, clingate.classifier(LogisticRegression()), Store(folder / "store"))
    kinds = {"event": rows["died"] == 1, "no_event": rows["died"] == 0}
    return Study(rows.assign(**kinds), ["site", "region"], list(kinds), {}), json.loads(card.to_json())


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


def _right_or_wrong_outputs(folder, seed, sensitivity, kind, rates, right, wrong, **fields):
    """Check a file in which every row has the same `fields`, and one of two values in the others."""
    generator = np.random.default_rng(seed)
    rows = places(generator)
    rows["right"] = generator.random(len(rows)) > generator.choice([0.05, 0.3])
    columns = list(dict.fromkeys("hospital" if column == "site" else column for column in columns_of(seed)))
    fields |= {name: np.where(rows["right"], right[name], wrong[name]) for name in right}
    rows.assign(**fields).to_csv(folder / "outputs.csv", index_label="mrn")
    options = [f"--{name}={name}" for name in ("output", "reference", "source") if name in fields]
    options += [f"--kind={kind}", f"--sensitivity={sensitivity}", "--patient=mrn", *by_level(columns)]
    card = run(folder, "check", "outputs", folder / "outputs.csv", *options)
    return right_and_wrong(rows, columns, {name: (counted, "all") for name, counted in rates.items()}), card


def outputs(*study):
    said = {"output": "liver"}, {"output": "bone"}
    return _right_or_wrong_outputs(*study, "answer", {"accuracy": "right"}, *said, reference="liver")


def sets(*study):
    said = {"output": '["I10"]'}, {"output": '["E11"]'}
    return _right_or_wrong_outputs(*study, "set", {"set_f1": "right"}, *said, reference='["I10"]')


def json_fields(*study):
    right = '{"dose": 1}'
    said = {"output": right}, {"output": '{"dose": 2}'}
    return _right_or_wrong_outputs(*study, "json", {"field_accuracy": "right"}, *said, reference=right)


def written_notes(*study):
    right = "She takes warfarin 5 mg daily."
    said = {"output": right}, {"output": right.replace("5", "50")}
    return _right_or_wrong_outputs(*study, "note", {"critical_error_rate": "wrong"}, *said, source=right)


def own_rag(*study):
    found = {"context_ids": "liver.pdf"}, {"context_ids": "bone.pdf"}
    rates = {"retrieval_recall": "right"}
    return _right_or_wrong_outputs(*study, "rag", rates, *found, answer="Rest.", relevant_ids="liver.pdf")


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


def names(folder, seed, sensitivity):
    """De-identification by the traits of names. Nearly all the women's names are of one origin."""
    generator = np.random.default_rng(seed)
    sizes = [*generator.integers(110, 200, 3), generator.integers(1, 11)]
    traits = {"name_gender": ["female", "male", "male", "female"], "name_origin": ["a", "b", "c", "b"]}
    rows = pd.DataFrame({column: np.repeat(levels, sizes) for column, levels in traits.items()})
    rows["right"] = generator.random(len(rows)) < 0.8
    span = {"start": 8, "end": 13, "type": "name"}
    gold = [[span | {"gender": gender, "origin": origin}] for gender, origin, _ in rows.to_numpy()]
    notes = pd.DataFrame({"id": rows.index.astype(str), "text": "Seen by Quill today", "spans": gold})
    found = notes.assign(spans=[[span] * right for right in rows["right"]])
    card = json.loads(clingate.check_deid(gold=notes, pred=found, sensitivity=sensitivity).to_json())
    return right_and_wrong(rows, list(traits), {"phi_recall": ("right", "all")}, pooled=0), card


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
