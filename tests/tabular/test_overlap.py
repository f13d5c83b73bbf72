"""Patients who are in both training and test rows block, and what only coincides does not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.core.errors import InputError
from clingate.measure.task import Context
from clingate.tabular.cross_site.task import CROSS_SITE
from clingate.tabular.federated.task import FEDERATED_LEARNING
from clingate.tabular.overlap import ids_agree, repeats_rows
from clingate.tabular.prediction.task import RISK_PREDICTION
from clingate.tabular.synthetic.task import SYNTHETIC_DATA

FEATURES = ["age", "creatinine", "pulse", "sex"]
TABLE = {"file": "cohort.csv", "label": "died", "site": "hospital", "features": FEATURES}


def checked(test, train, **options):
    return clingate.check_predictions(test, label="died", score="risk", train=train, **options)


def others(patients, rows=2000):
    return patients(rows, seed=1).assign(mrn=lambda table: "T" + table["mrn"])


@pytest.mark.parametrize(
    ("shared", "change", "options"),
    [
        (1000, lambda rows: rows, {"id": "mrn"}),
        (3, lambda rows: rows, {"id": "mrn"}),
        (1000, lambda rows: rows.assign(risk=rows["risk"] * 0.9), {"id": "mrn"}),
        (1000, lambda rows: rows.assign(mrn="X" + rows["mrn"]), {"id": "mrn"}),
        (1000, lambda rows: rows, {}),
    ],
    ids=["half", "three rows", "other scores", "other ids", "no id"],
)
def test_test_rows_in_the_training_file_block(patients, shared, change, options):
    test = patients(2000)
    card = checked(test, pd.concat([others(patients), change(test[:shared])]), **options)
    (problem,) = card.problems
    assert card.blocked
    assert [ruling.decision for ruling in card.decisions] == ["blocked"]
    assert "repeats rows" in problem
    assert not any(character.isdigit() for character in problem)


def test_ids_that_restart_in_each_file_do_not_block(patients):
    card = checked(patients(), patients(seed=1), id="mrn")
    assert (card.blocked, card.problems) == (False, ())


def test_a_copy_is_found_after_rounding_and_among_few_scores(patients):
    test, train = (table.set_index("mrn")[["risk", "died"]] for table in (patients(2000), others(patients)))
    both = pd.concat([train, test[:1000]])
    assert repeats_rows(both, test.round(4))
    assert ids_agree(both.round(1), test.round(1), ["died"])


@pytest.mark.parametrize("decimals", [1, 2, 3, 5])
@pytest.mark.parametrize("order", [[], ["risk"], ["died"], ["died", "risk"], ["matched set"]])
def test_other_patients_in_the_same_layout_are_no_overlap(patients, decimals, order):
    def table(seed):
        rows = patients(1500, seed)[["risk", "died"]].round(decimals)
        if order == ["matched set"]:
            rows = rows.assign(died=np.tile([1, 0, 0, 0, 0], 300))
        elif order:
            rows = rows.sort_values(order)
        return rows.set_axis([str(number) for number in range(1, 1501)])

    for seed in range(5):
        train, test = table(2 * seed), table(2 * seed + 1)
        assert not ids_agree(train, test, ["died"])
        assert not repeats_rows(train, test)


@pytest.fixture
def prepare(tmp_path):
    def run(task, table, **keys):
        table.to_csv(tmp_path / "cohort.csv", index=False)
        data = TABLE | keys
        if task is CROSS_SITE:
            data = {"train": data, "leave_out_sites": True}
        scenario = task.scenario(task=task.name, data=data, systems={"m": {"fixture": "m"}})
        return task.prepare(scenario, Context("demo", tmp_path))

    return run


@pytest.mark.parametrize(
    "task", [RISK_PREDICTION, CROSS_SITE, FEDERATED_LEARNING, SYNTHETIC_DATA], ids=lambda task: task.name
)
def test_every_task_refuses_a_split_with_patients_on_both_sides(prepare, patients, task):
    table = patients(2000).assign(part=np.tile(["train", "test"], 1000))
    copied = pd.concat([table, table[table["part"] == "test"][:100].assign(part="train", mrn="X")])
    with pytest.raises(InputError, match="test rows repeat training rows"):
        prepare(task, copied, split="part")
    stays = table.assign(patient_id=np.random.default_rng(0).integers(1000, 2000, 2000))
    for keys in ({}, {"split": "part"}):
        with pytest.raises(InputError, match="'patient_id' are in both training and test"):
            prepare(task, stays, **keys)
    assert prepare(task, stays, patient="patient_id").digest
    assert prepare(task, table, split="part").digest


def test_a_table_that_was_oversampled_before_its_split_is_refused(prepare, patients):
    table = patients(2000).drop(columns="mrn")
    with pytest.raises(InputError, match="The table repeats rows"):
        prepare(RISK_PREDICTION, pd.concat([table, table[table["died"] == 1]]), features=[*FEATURES, "risk"])
    derived = {f"age{power}": table["age"] ** power for power in range(1, 6)}
    assert prepare(RISK_PREDICTION, table.assign(**derived), features=list(derived)).digest


def test_numbers_that_restart_at_a_site_or_a_side_are_no_overlap(prepare, patients):
    table = patients(2000).assign(part=np.tile(["train", "test"], 1000))
    by_site, by_side = (table.groupby(column).cumcount() for column in ("hospital", "part"))
    assert prepare(RISK_PREDICTION, table.assign(patient_id=by_site)).digest
    assert prepare(RISK_PREDICTION, table.assign(patient_id=by_side), split="part").digest
    unknown = table["mrn"].mask(table.index < 100, "NA")
    assert prepare(RISK_PREDICTION, table.assign(patient_id=unknown)).digest


@pytest.mark.parametrize("kind", ["a few", "renumbered", "later stays", "other patients"])
def test_a_site_with_training_patients_blocks(evaluate, patients, tmp_path, kind):
    numbers = np.random.default_rng(0).choice(10**6, 1500, replace=False)
    home, away = (patients(1500, seed).assign(mrn=numbers) for seed in (0, 1))
    if kind == "a few":
        away = pd.concat([home[:5], away[5:]])
    elif kind == "renumbered":
        away = pd.concat([home[:200], away[200:]]).assign(mrn=-numbers)
    elif kind == "later stays":
        away = away.assign(sex=home["sex"])
    sites = {}
    for name, table in {"home": home, "away": away}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        sites[name] = TABLE | {"file": f"{name}.csv", "patient": "mrn"}
    scenario = {
        "task": "cross_site",
        "data": {"train": sites["home"], "test": {"away": sites["away"]}},
        "systems": {"model": {"fixture": "model"}},
    }
    card = evaluate(scenario, clingate.classifier(LogisticRegression()), only={"auroc"})
    overlap = kind != "other patients"
    assert (card.blocked, "has patients of the training site" in card.cells[0].reason) == (overlap, overlap)
    assert [ruling.decision for ruling in card.decisions] == ["blocked"] * overlap
