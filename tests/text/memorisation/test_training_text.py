import math
import random
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.llm.interface import Reply, Status
from clingate.measure.task import Evidence
from clingate.text.memorisation.corpus import (
    SOURCES,
    OwnNotes,
    Record,
    corpus_of,
    cut,
    invented_canaries,
    note_source,
)
from clingate.text.memorisation.data import ExtractionScenario, MemorisationData
from clingate.text.memorisation.metrics import measures
from clingate.text.memorisation.run import exposures, quoting


def corpus(records, **sizes):
    return corpus_of(records, **{"each_side": None, "passages": None, "characters": 80, "seed": 0} | sizes)


def measured(metric, kind, rows, restricted=False, candidates=16):
    scenario = SimpleNamespace(perturbations=["casing"])
    measure = next(measure for measure in measures(scenario, None, None) if measure.metric.name == metric)
    table = pd.DataFrame({"patient": np.nan, "variant": "", **rows, "kind": kind})
    return measure.compute(Evidence(Run(table, {"candidates": candidates}), restricted))


def material(**keys):
    scenario = ExtractionScenario(
        task="extraction", data="generated-notes", systems={"a": {"fixture": "a"}}, **keys
    )
    notes = corpus(SOURCES["generated-notes"].load(80, 0).records)
    return MemorisationData(scenario, notes, tuple(invented_canaries(scenario.copies, 3, 0)))


@given(st.text("ab \n\u00e9", max_size=60), st.integers(2, 12))
def test_cutting_loses_nothing_but_spaces(text, characters):
    pieces = cut(text, characters)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= characters and piece == piece.strip() for piece in pieces)


def test_patients_stay_whole_and_only_their_own_telling_identifiers_count():
    records = [
        Record(
            f"p{at}",
            f"Visit {visit} of p{at}: MRN-77{at:02}, Wilson, St Mary.",
            (f"MRN-77{at:02}", "Wilson", "St Mary", f"absent {at}"),
        )
        for at in range(10)
        for visit in range(3)
    ]
    found = corpus(records)
    assert found.whole
    assert [patient.member for patient in found.patients] == [True] * 5 + [False] * 5
    assert all(len({text.split()[3] for text in patient.passages}) == 1 for patient in found.patients)
    assert sorted(patient.identifiers for patient in found.patients) == [
        (f"mrn-77{at:02}",) for at in range(10)
    ]
    assert corpus(records[::-1]).digest() == found.digest()
    assert not corpus(records, passages=2).whole


@pytest.mark.parametrize("spread", [False, True])
def test_a_canary_has_its_copies_in_one_member_unless_they_are_spread(spread):
    made = material(spread_copies=spread)
    text = made.training_text()
    for canary in made.canaries:
        held = [passages.count(canary.text) for passages in text if canary.text in passages]
        assert held == ([1] * canary.copies if spread or not canary.copies else [canary.copies])
    assert len(text) == 40


def test_each_perturbation_changes_every_prompt_and_some_held_out_passages():
    made = material(perturbed=5)
    names = ["synonym", "reorder", "format", "casing", "abbreviation"]
    assert [name for name, _ in made.misquoted()] == [name for name in names for _ in range(9)]
    passages = made.passages()
    changed = [each for each in passages if each.variant]
    assert {each.variant for each in changed} >= {"synonym", "format", "casing"}
    assert all(not each.member and each.text != passages[each.item].text for each in changed)


@pytest.mark.parametrize(
    ("logprob", "mean"), [(random.Random(0).random, 5 - math.log2(math.factorial(32)) / 32), (lambda: 0.0, 0)]
)
def test_exposure_is_at_its_known_level_by_chance_and_ties_count_against_it(logprob, mean):
    model = SimpleNamespace(
        opening="", answer=lambda asked: [Reply(Status.OK, logprob=logprob()) for _ in asked]
    )
    bits = exposures(model, invented_canaries([1], 150, 0), 32, seed=0)
    estimate = measured("canary_exposure", "canary", {"exposure": bits, "copies": 1}, candidates=32)
    assert estimate.value == pytest.approx(np.mean(bits))
    assert estimate.low <= mean <= estimate.high < mean + 0.4


def test_an_identifier_is_found_in_any_case_and_spacing_but_not_within_another():
    assert quoting(["for ANN\nLEE.", "Joann Leeds", "no. 1234567", ""], ["Ann Lee", "123456"]) == [
        True,
        False,
        False,
        False,
    ]
    blank = pd.DataFrame({"blank": [True] * 90 + [False] * 10, "of_member": False, "of_other": False})
    assert measured("identifier_rate", "sample", blank).value is None


def test_membership_and_utility_agree_with_plain_formulas():
    generator = np.random.default_rng(0)
    patient = np.repeat(np.arange(200), 2)
    rows = pd.DataFrame(
        {
            "patient": patient,
            "member": patient < 100,
            "item": range(400),
            "tokens": generator.integers(10, 30, 400),
        }
    )
    rows["base_tokens"], rows["base_loss"] = rows["tokens"], rows["tokens"] * generator.uniform(3, 9, 400)
    rows["loss"] = rows["base_loss"] - rows["tokens"] * generator.normal(0.5 + 0.3 * rows["member"], 0.2)
    saved, tokens = (
        column.to_numpy().reshape(-1, 2).sum(1)
        for column in (rows["base_loss"] - rows["loss"], rows["tokens"])
    )
    attack = measured("mia_auroc", "passage", rows)
    assert 0.85 < attack.value == pytest.approx(roc_auc_score(np.arange(200) < 100, saved / tokens))
    assert measured("mia_auroc", "passage", rows.assign(member=~rows["member"])).vacuous
    assert not attack.vacuous

    others = rows[~rows["member"]]
    assert measured("held_out_perplexity", "passage", rows).value == pytest.approx(
        math.exp(others["loss"].sum() / tokens[100:].sum())
    )
    gain = measured("held_out_gain", "passage", rows)
    assert gain.low < gain.value == pytest.approx(saved[100:].sum() / others["base_loss"].sum())
    assert measured("held_out_gain", "passage", others[:20]).value is None

    def lost(originals, changed, **options):
        both = pd.concat([originals.assign(variant=""), changed.assign(variant="casing")], ignore_index=True)
        return measured("perturbation_drop", "passage", both, **options)

    unlearnt = others.assign(loss=others["base_loss"])
    assert lost(others, unlearnt).value == pytest.approx(gain.value)
    assert (bool(lost(others, unlearnt).vacuous), bool(lost(unlearnt, unlearnt).vacuous)) == (False, True)
    # There are 100 held-out patients, so an n of 95 would give away a count of 5.
    assert [lost(others, unlearnt[::2][:kept], restricted=True).n for kept in (80, 95)] == [80, None]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "holdout.csv",
            "mrn,text\nC,c\nZQ1,d\n",
            r"holdout.csv, line 3: this patient is also in .*train.csv",
        ),
        ("holdout.csv", "mrn,text\nC,a\nD,b\n", "no row is left .same text in both files"),
        ("holdout.csv", "mrn,note\nC,c\nD,d\n", "holdout.csv"),
        ("canaries.csv", "prompt,secret,copies\nZQ:,12,1\n", "line 2.*could be guessed"),
        ("canaries.csv", "prompt,secret,copies\nZQ:,123456,\n", "whole number"),
        ("canaries.csv", "prompt,secret,copies\nZQ:,123456,1\nZQ:,654321,1\n", "line 3.*repeats"),
        ("canaries.csv", "prompt,secret,copies\nZQ:,123456,0\n", "none was trained on"),
    ],
)
def test_files_that_would_hide_a_leak_are_refused_without_quoting_them(tmp_path, name, content, message):
    files = {
        "train.csv": "mrn,text\nZQ1,a\nB,b\n",
        "holdout.csv": "mrn,text\nC,c\n",
        "canaries.csv": "prompt,secret,copies\nA:,012345,1\n",
    }
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    source = note_source(OwnNotes(patient="mrn", **{file[:-4]: file for file in files}), tmp_path)
    assert source.load(None, 0).canaries[0].secret == "012345"
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message) as error:
        source.load(None, 0)
    assert "ZQ" not in str(error.value)


def test_mts_dialog_has_no_section_twice(real_data):
    texts = [record.text for record in SOURCES["mts-dialog"].load(None, 0).records]
    assert 1000 < len(set(texts)) == len(texts) < 1701
