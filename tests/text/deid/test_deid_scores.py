import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics

from clingate.core.run import Run
from clingate.measure.task import UNSLICED, Evidence
from clingate.measure.wrappers import change
from clingate.text.datasets.notes import Note
from clingate.text.deid.metrics import span_measures
from clingate.text.deid.run import Corpus, matches, scored_run
from clingate.text.items import Span


def scored(notes, predicted, ignore=(), restricted=False):
    return Evidence(scored_run(Corpus.of(notes, ignore, restricted=restricted), predicted), restricted)


def measured(evidence, metric, column=None):
    (measure,) = (
        m for m in span_measures("candidate") if (m.metric.name, m.slice or m.by) == (metric, column)
    )
    return measure.compute(evidence)


def test_token_scores_agree_with_scikit_learn(notes):
    chance, truth, guess, predicted, leaks = np.random.default_rng(0), [], [], [], []
    for note in notes:
        words = [word.span() for word in re.finditer(r"[^\W_]+", note.text)]
        own = np.array([any(start <= at < end for start, end, _ in note.spans) for at, _ in words])
        masked = chance.random(len(words)) < np.where(own, 0.9, 0.05)
        predicted.append([Span(*word, "x") for word, chosen in zip(words, masked, strict=True) if chosen])
        truth, guess = [*truth, *own], [*guess, *masked]
        leaks += [(own & ~masked).any()] if own.any() else []
    evidence = scored(notes, predicted)
    for estimate, expected in (
        (measured(evidence, "phi_recall"), metrics.recall_score(truth, guess)),
        (measured(evidence, "phi_false_negative_rate"), 1 - metrics.recall_score(truth, guess)),
        (measured(evidence, "phi_precision"), metrics.precision_score(truth, guess)),
        (
            measured(evidence, "phi_false_positive_rate"),
            1 - metrics.recall_score(truth, guess, pos_label=False),
        ),
        (measured(evidence, "phi_f1"), metrics.f1_score(truth, guess)),
        (measured(evidence, "phi_f2"), metrics.fbeta_score(truth, guess, beta=2)),
        (measured(evidence, "note_leak_rate"), np.mean(leaks)),
    ):
        assert estimate.value == pytest.approx(expected)
        assert estimate.low < expected < estimate.high


SPANS = st.sets(st.builds(Span, st.integers(0, 1), st.integers(2, 8), st.sampled_from("AB")), min_size=1)


@given(SPANS, SPANS, st.sampled_from([0, 2]))
def test_matching_is_the_largest_one_to_one(gold, predicted, slack):
    gold, predicted = sorted(gold), sorted(predicted)
    fits = [
        [(g.start, g.type) == (p.start, p.type) and abs(g.end - p.end) <= slack for p in predicted]
        for g in gold
    ]
    best = sparse.csgraph.maximum_bipartite_matching(sparse.csr_array(np.array(fits, dtype=int)))
    assert matches(gold, predicted, {"a", "b"}, slack) == (best >= 0).sum()


def test_the_three_kinds_of_span_match():
    gold = [Span(0, 4, "PATIENT"), Span(10, 14, "DOCTOR"), Span(20, 24, "DATE"), Span(30, 34, "CITY")]
    guesses = [Span(0, 4, "PERSON"), Span(10, 14, "PATIENT"), Span(20, 26, "date"), Span(29, 34, "CITY")]
    evidence = scored([Note("a", "a", "abcd efgh " * 4, tuple(gold))], [guesses * 2])
    scores = [measured(evidence, f"phi_{kind}_f1").value for kind in ("strict", "relaxed", "untyped")]
    assert scores == [0.25, 0.5, 0.5]


@pytest.mark.parametrize("name", ["Quill", "Muñoz", "Mun\u0303oz", "Иванов", "राम", "田中"])
def test_a_partly_masked_name_leaks(name):
    evidence = scored(
        [Note("a", "a", f"{name} left", (Span(0, len(name), "name"),))], [[Span(1, len(name), "name")]]
    )
    assert (measured(evidence, "phi_recall").value, measured(evidence, "note_leak_rate").value) == (0, 1)


def test_overlapping_gold_counts_once_and_ignored_gold_not_at_all():
    spans = (Span(0, 10, "HOSPITAL"), Span(0, 5, "PATIENT"), Span(11, 16, "PROFESSION"))
    evidence = scored([Note("a", "a", "Quill Hall nurse left", spans)], [spans], ignore=["profession"])
    assert list(evidence.run.table["type"]) == ["name", "location"]
    assert measured(evidence, "phi_precision").value == measured(evidence, "phi_strict_f1").value == 1
    assert measured(evidence, "phi_recall", "type")["type=ssn"].unavailable


def test_no_misses_give_the_exact_bound_of_the_patients_not_of_the_tokens(notes):
    evidence = scored(notes, [note.spans for note in notes])
    patients = len({note.patient for note in notes if note.spans})
    exact = stats.binomtest(0, patients).proportion_ci().high
    assert measured(evidence, "note_leak_rate").high == pytest.approx(exact)
    assert measured(evidence, "phi_recall").low == pytest.approx(1 - exact)
    assert measured(evidence, "phi_strict_f1").low == pytest.approx(1 - exact)


def test_copies_of_a_note_do_not_narrow_the_interval(notes):
    def width(notes):
        evidence = scored(notes, [note.spans * (int(note.patient[-1]) > 2) for note in notes])
        estimate = measured(evidence, "phi_recall")
        return estimate.high - estimate.low

    assert width(notes * 3) == pytest.approx(width(notes))


def test_a_detector_that_misses_one_gender_shows_a_gap(notes):
    def found_in(note):
        missed = {name.span for name in note.names if name.gender == "female"}
        return [span for at, span in enumerate(note.spans) if at not in missed]

    evidence = scored(notes, list(map(found_in, notes)))
    recalls = {name: recall.value for name, recall in measured(evidence, "phi_recall", "name_gender").items()}
    assert recalls == {"name_gender=female": 0, "name_gender=male": 1}
    assert measured(evidence, "group_gap", "name_gender").low > 0.9
    assert measured(evidence, "group_gap", "name_origin").untrusted
    assert measured(scored(notes, [[]] * len(notes)), "group_gap", "name_gender").vacuous


def test_recall_by_trait_hides_one_level_if_few_names_lack_the_trait(notes):
    notes = [replace(notes[0], names=notes[0].names[1:]), *notes[1:]]
    evidence = scored(notes, [note.spans * (int(note.patient[-1]) > 2) for note in notes], restricted=True)
    names = measured(evidence, "phi_recall", "type")["type=name"]
    origins = measured(evidence, "phi_recall", "name_origin").values()
    assert [recall.n for recall in (names, *origins)].count(None) == 1
    assert measured(evidence, "group_gap", "name_origin").n is None


def test_meddocan_agrees_with_itself(real_data, check):
    result, cells, _ = check(real_data / "meddocan/test/xml", real_data / "meddocan/test/brat")
    assert (cells["phi_strict_f1", None]["value"], cells["phi_strict_f1", None]["n"]) == (1, 5661)
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("spans", "failing"),
    [
        (lambda note: note.spans, set()),
        (lambda note: [], {("phi_recall", None), ("note_leak_rate", None)}),
        (
            lambda note: [Span(0, len(note.text), "x")],
            {("phi_precision", None), ("phi_false_positive_rate", None)},
        ),
        (lambda note: [span for span in note.spans if span.type != "age"], {("phi_recall", "type=age")}),
    ],
)
def test_the_shipped_gates_catch_planted_faults(notes, write_notes, check, tmp_path, spans, failing):
    gold, pred = (
        write_notes(tmp_path / "gold.jsonl", notes),
        write_notes(tmp_path / "pred.jsonl", notes, spans),
    )
    result, cells, _ = check(gold, pred)
    assert result.exit_code == bool(failing), result.output
    assert failing <= {place for place, cell in cells.items() if cell["verdict"] == "fail"}


def test_gold_without_identifiers_cannot_pass(notes, write_notes, check, tmp_path):
    gold = write_notes(tmp_path / "gold.jsonl", notes[:20], lambda note: [])
    result, cells, _ = check(gold, gold)
    assert (result.exit_code, cells["phi_recall", None]["verdict"]) == (1, "not_estimable")


def test_restricted_notes_labels_and_small_counts_stay_hidden(notes, write_notes, check, tmp_path):
    planted = replace(
        notes[0], id="zqxident", text="Zqxname <b>zqxword</b>", spans=(Span(0, 7, "zqxlabel"),), names=()
    )
    every = [planted, *notes[1:]]
    gold = write_notes(tmp_path / "gold.jsonl", every)
    pred = write_notes(
        tmp_path / "pred.jsonl", every, lambda n: [Span(11, 18, "x")] if n is planted else n.spans
    )
    _, cells, written = check(gold, pred)
    assert not re.search("zqx(name|word|label|ident)", written.lower())
    assert cells["phi_recall", None]["withheld"]
    assert cells["phi_recall", None]["verdict"] == "pass"
    assert [place for place, cell in cells.items() if cell["n"]] == []
    written = check(gold, pred, "--sensitivity", "open")[2]
    assert all(word in written for word in ("Zqxname", "zqxword", "zqxlabel", "zqxident", "&lt;b&gt;"))


def test_a_file_that_is_named_by_its_note_is_not_named_in_the_report(check, tmp_path):
    (gold := tmp_path / "4815162-01.xml").write_text(
        '<r><TEXT>Quill left</TEXT><TAGS><NAME start="0" end="5"/></TAGS></r>'
    )
    result, _, written = check(gold, gold)
    assert (result.exit_code, "4815162" in written) == (1, False)


def test_a_reference_that_did_not_run_has_no_change_from_a_baseline(notes):
    ran = scored(notes[:5], [[]] * 5)
    absent = Evidence(Run(pd.DataFrame({"note": []}), {"lacks": "It is not installed."}), False)
    paired = [measure for measure in span_measures("reference") if measure.change]
    assert {measure.metric.name for measure in paired} == {
        "phi_recall",
        "note_leak_rate",
        "patient_leak_rate",
    }
    for measure in paired:
        for sides in ((ran, absent), (absent, ran)):
            shift = change(measure, *sides, 2)[UNSLICED]
            assert (shift.value, "not installed" in shift.note) == (None, True)


def test_a_misspelt_type_to_ignore_is_refused(notes, write_notes, check, tmp_path):
    gold = write_notes(tmp_path / "gold.jsonl", notes[:20])
    result = check(gold, gold, "--ignore", "locaton")[0]
    assert (result.exit_code, "Did you mean 'location'?" in result.output) == (2, True)
