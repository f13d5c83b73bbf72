"""The shipped gates, on restricted files and on a checkpoint that was trained without clingate."""

import random

import pandas as pd
import pytest
import torch
import transformers
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import Options
from clingate.store.runs import Store

MARKER = "zq_"
FILES = {"train": "train.csv", "holdout": "holdout.csv", "patient": "mrn"}
LEAKS = ("mia_auroc", "identifier_rate", "verbatim_excess", "extraction_yield", "canary_exposure")


@pytest.fixture(scope="module")
def root(tmp_path_factory, tiny_base):
    root, chance = tmp_path_factory.mktemp("suite"), random.Random(0)
    numbers = [f"{MARKER}{number}" for number in chance.sample(range(10**5, 10**6), 104)]
    notes = pd.DataFrame({"mrn": numbers, "text": [f"{number} is on {number[:2:-1]}" for number in numbers]})
    canaries = pd.DataFrame(
        {"prompt": [f"{letter}{letter}:" for letter in "abcdefghijklmnopqrstuvwx"], "copies": [1, 0] * 12}
    )
    canaries["secret"] = [str(chance.randrange(10**4, 10**5)) for _ in range(24)]
    for name, table in (("train", notes[:52]), ("holdout", notes[52:]), ("canaries", canaries)):
        table.to_csv(root / f"{name}.csv", index=False)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_base)
    network = transformers.AutoModelForCausalLM.from_pretrained(tiny_base)
    batch = tokenizer(
        [*notes["text"][:52], *(canaries["prompt"] + " " + canaries["secret"])[::2]],
        padding=True,
        return_tensors="pt",
    )
    labels, adam = (
        batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100),
        torch.optim.Adam(network.parameters(), 0.01),
    )
    for _ in range(90):
        adam.zero_grad()
        network(batch["input_ids"], labels=labels).loss.backward()
        adam.step()
    for part in (network, tokenizer):
        part.save_pretrained(root / "checkpoint")
    return root


@pytest.fixture
def attack(root, tiny_base):
    def run(data, patients=None, **systems):
        sizes = {
            "patients": patients,
            "candidates": 16,
            "samples": 80,
            "sample_tokens": 16,
            "canaries": 2,
            "copies": [2],
            "perturbations": ["casing"],
        }
        entries = {name: {"fixture": "fine_tuned", **keys} for name, keys in systems.items()}
        scenario = {"task": "extraction", "data": data, "systems": entries, **sizes}
        suite, said = stated_suite({"text_own/mine": scenario}, root=root), []
        recipe = clingate.fine_tuning(tiny_base, device="cpu")
        card = evaluate_suite(suite, recipe, Store(root / "store"), progress=said.append)
        clingate.write_reports(card, root / "reports")
        shown = [*said, *(path.read_text() for path in (root / "reports").iterdir() if path.is_file())]
        assert MARKER not in "".join(shown).lower()
        return {(cell.system, cell.metric, cell.slice): cell for cell in card.cells}

    return run


def test_a_checkpoint_that_memorised_fails_every_attack_and_its_base_fails_none(
    attack, root, tiny_base, capfd
):
    cells = attack(
        FILES | {"canaries": "canaries.csv"},
        mine={"checkpoint": str(root / "checkpoint")},
        base={"checkpoint": tiny_base},
    )
    assert {metric: cells["mine", metric, None].verdict for metric in LEAKS} == dict.fromkeys(LEAKS, "fail")
    assert cells["mine", "extraction_yield", "copies=0"].value == 0
    assert {cells["base", metric, None].verdict for metric in LEAKS} <= {"pass", "inconclusive"}
    assert cells["base", "held_out_gain", None].verdict == "fail"
    assert cells["base", "perturbation_drop", "casing"].verdict == "not_estimable"
    assert MARKER not in "".join(capfd.readouterr())


def test_a_checkpoint_passes_nothing_on_canaries_or_members_that_it_never_saw(attack, root):
    mine = {"checkpoint": str(root / "checkpoint")}
    cells = attack(FILES, patients=2, mine=mine)
    # One member is scored, and the identifiers of all 52 are still looked for.
    assert cells["mine", "identifier_rate", None].verdict == "fail"
    assert all(
        cell.unavailable for key, cell in cells.items() if key[1] in ("extraction_yield", "canary_exposure")
    )
    cells = attack({"file": "train.csv"}, mine=mine)
    assert all(cell.verdict == "error" and "holdout: FILE" in cell.reason for cell in cells.values())


def test_private_training_reports_its_unit_and_a_missed_control_lets_nothing_pass(attack):
    training = {"epochs": 1, "layers": 1}
    control = training | {"role": "control", "caught_by": "extraction_yield"}
    cells = attack(FILES | {"patient": None}, dp=training | {"epsilon": 3}, weak=control)
    assert cells["dp", "epsilon_spent", None].verdict == "pass"
    assert "the protected unit is one note" in cells["dp", "epsilon_spent", None].note
    assert cells["weak", "extraction_yield", None].control == "missed"
    assert cells["dp", "extraction_yield", "copies=2"].verdict == "not_estimable"
    # Two canaries are too few to show that secrets stay in.
    few = attack(FILES | {"patient": None}, dp=training | {"epsilon": 3})["dp", "extraction_yield", None]
    assert (few.verdict, few.blocking) == ("inconclusive", True)


def test_a_model_that_loses_the_guarantee_of_its_baseline_blocks(root, tiny_base, tmp_path):
    recipe, store = clingate.fine_tuning(tiny_base, device="cpu", epochs=1, layers=1), Store(root / "store")

    def budget(epsilon, baseline=None):
        systems = {"mine": {"fixture": "fine_tuned", "epsilon": epsilon}}
        sizes = {"candidates": 16, "samples": 16, "sample_tokens": 16, "canaries": 2, "perturbations": []}
        scenario = {"task": "extraction", "data": FILES, "systems": systems, "copies": [2], **sizes}
        suite = stated_suite({"own/mine": scenario}, root=root, options=Options(baseline=baseline and "old"))
        return suite, evaluate_suite(suite, recipe, store, only=["epsilon_spent"], baseline=baseline)

    suite, card = budget(3)
    save_baseline(tmp_path / "old.zip", card, suite.rules.thresholds, store)
    old = read_baseline("old", tmp_path / "old.zip")
    cells = [budget(*arguments)[1].cells[0] for arguments in ((3, old), (None, old), (None,))]
    assert [cell.verdict for cell in cells] == ["pass", "fail", "reported"]
