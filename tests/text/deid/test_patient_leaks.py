"""Leaks counted by patient, and groups of names that are too small to stand alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import clingate
from clingate.measure.task import Evidence
from clingate.measure.wrappers import change
from clingate.text.datasets.notes import Note
from clingate.text.deid.metrics import span_measures
from clingate.text.deid.run import Corpus, scored_run
from clingate.text.items import Span

NAME = {"start": 0, "end": 6, "type": "name"}


def checked(patients, leaks, *, origins=None, sensitivity="open", **options):
    """Check notes with one name each. Gives the scorecard, and its cells by metric and slice."""
    spans = [[NAME | ({"origin": origin} if origin else {})] for origin in origins or [None] * len(leaks)]
    gold = pd.DataFrame({"id": range(len(leaks)), "text": "Ferrow is well", "spans": spans})
    gold = gold if patients is None else gold.assign(patient=pd.Series(patients, dtype=object))
    found = gold[["id"]].assign(spans=[[] if leaked else [NAME] for leaked in leaks])
    card = clingate.check_deid(gold, found, sensitivity=sensitivity, **options)
    return card, {(cell.metric, cell.slice): cell for cell in card.cells}


def test_one_leak_for_every_patient_blocks_though_few_notes_leak():
    patient, note = np.divmod(np.arange(150 * 25), 25)
    card, cells = checked(patient.tolist(), note == 7)
    rate = cells["patient_leak_rate", None]
    assert (rate.value, rate.n, rate.verdict, card.blocked) == (1, 150, "fail", True)
    assert cells["note_leak_rate", None].value == pytest.approx(0.04)


def test_a_sound_tool_passes_with_the_exact_interval_over_patients():
    patient = np.random.default_rng(0).permutation(np.repeat(np.arange(200), 3))
    card, cells = checked(patient.tolist(), patient == 5)
    rate = cells["patient_leak_rate", None]
    assert (rate.value, rate.verdict, card.blocked) == (1 / 200, "pass", False)
    assert (rate.low, rate.high) == pytest.approx(tuple(stats.binomtest(1, 200).proportion_ci()))


def test_notes_do_not_stand_in_for_patients_that_are_not_named():
    card, cells = checked(None, [False] * 100)
    rate = cells["patient_leak_rate", None]
    assert (rate.value, rate.unavailable, card.blocked) == (None, True, False)
    assert "leaks are counted only by note" in clingate.score_matrix(card, verbose=True)

    # The clean notes without a patient would dilute it to 20 in 500.
    rate = checked([*range(80), *[None] * 420], [False] * 480 + [True] * 20)[1]["patient_leak_rate", None]
    assert (rate.value, rate.n, rate.verdict) == (0.2, 100, "fail")


def test_few_exposed_patients_are_withheld_however_many_of_their_notes_leak():
    patient = np.repeat(np.arange(60), 5)
    rate = checked(patient.tolist(), patient < 9, sensitivity="restricted")[1]["patient_leak_rate", None]
    assert (rate.value, rate.n, rate.withheld, rate.verdict) == (None, None, True, "fail")


def test_thresholds_of_version_1_only_report_it(tmp_path):
    (gates := tmp_path / "gates.yaml").write_text("gates: [{metric: phi_recall, min: 0.5}]")
    patient, note = np.divmod(np.arange(200), 5)
    card, cells = checked(patient.tolist(), note == 0, thresholds=gates)
    assert (cells["patient_leak_rate", None].verdict, card.blocked) == ("reported", False)


@pytest.mark.parametrize("common", [150, 60], ids=["pooled", "none large"])
def test_origins_with_few_patients_are_screened(common):
    origins = ["common"] * common + [f"rare {at % 4}" for at in range(80)]
    patients = list(range(len(origins)))
    leaks = [origin != "common" and at % 5 > 0 for at, origin in enumerate(origins)]
    assert checked(patients, leaks, origins=origins)[1]["group_gap", "name_origin"].verdict == "fail"
    gap = checked(patients, [False] * len(origins), origins=origins)[1]["group_gap", "name_origin"]
    assert (gap.verdict, gap.uncovered) == ("no_harm_found", 0)


def test_patients_whose_names_have_no_trait_are_said_to_be_uncovered():
    origins = ["a"] * 120 + ["b"] * 120 + [None] * 80
    gap = checked(list(range(320)), [False] * 320, origins=origins)[1]["group_gap", "name_origin"]
    assert (gap.verdict, gap.uncovered) == ("no_harm_found", 0.25)


def test_changes_by_patient_and_by_type_are_paired():
    spans = (Span(0, 6, "name"), Span(7, 11, "date"))
    notes = [Note(str(at), str(at // 2), "Ferrow 2031", spans) for at in range(200)]
    corpus = Corpus.of(notes, (), restricted=False)
    now, before = (
        Evidence(scored_run(corpus, [spans[at < lost :] for at in range(200)]), False) for lost in (100, 60)
    )
    changes = {
        (measure.metric.name, name): shift
        for measure in span_measures("candidate", ())
        if measure.change
        for name, shift in change(measure, now, before, 2).items()
    }
    exposed, names = changes["patient_leak_rate", ""], changes["phi_recall", "type=name"]
    assert (exposed.before, exposed.after, exposed.value) == pytest.approx((0.3, 0.5, 0.2))
    assert (names.value, changes["phi_recall", "type=date"].value) == pytest.approx((-0.2, 0))
    assert all(shift.method.startswith("paired") for shift in (exposed, names))
