"""Notes pass only on people's labels of a random sample."""

import pandas as pd
import pytest

import clingate
from clingate.text.claims import Checker
from clingate.text.claims.controls import CONTROLS

NOTE = "Take metformin 500 mg daily for diabetes. Left wrist sprained."
VISITS = pd.DataFrame(
    {
        "visit": f"v{row}",
        "mrn": f"p{row // 2}",
        "transcript": f"=Quill in room {row}. {NOTE}",
        "note": NOTE,
        "gold": NOTE,
    }
    for row in range(240)
)


def checked(visits=VISITS, **options):
    options = {"source": "transcript", "patient": "mrn", "sensitivity": "open", **options}
    return clingate.check_outputs(visits, **{"kind": "note", "output": "note", **options})


def cell(card, metric="hallucination_rate"):
    (found,) = (cell for cell in card.cells if cell.metric == metric)
    return found


@pytest.fixture
def sample(tmp_path):
    checked(reference="gold", review=tmp_path / "sample.csv")
    return pd.read_csv(tmp_path / "sample.csv").assign(hallucinated="no", facts_omitted="0")


def test_without_labels_notes_are_undecided_and_the_sample_is_private_and_blind(tmp_path):
    card = checked(reference="gold", review=(path := tmp_path / "sample.csv"))
    assert [ruling.decision for ruling in card.decisions] == ["undecided"]
    assert all("--review" in cell(card, name).reason for name in ("hallucination_rate", "omission_rate"))
    drawn = pd.read_csv(path)
    assert (len(drawn), drawn["patient_number"].nunique(), path.stat().st_mode & 0o077) == (200, 100, 0)
    assert drawn["source"].str.startswith("'=").all()
    checked(VISITS[::-1].assign(note="Take metformin 5000 mg daily."), review=tmp_path / "other.csv")
    assert set(pd.read_csv(tmp_path / "other.csv")["source"]) == set(drawn["source"])
    with pytest.raises(clingate.InputError, match="may hold labels"):
        checked(review=path)


def test_the_gates_pass_sound_notes_and_fail_faulty_ones(sample, tmp_path):
    saved = sample.assign(hallucinated=[" No", "n", False, 0] * 25 + [None] * 100, facts_omitted=0.0)
    saved.assign(comment="seen")[::-1].to_excel(tmp_path / "sample.xlsx", index=False)
    sound = checked(reference="gold", labels=tmp_path / "sample.xlsx")
    assert (sound.blocked, cell(sound).n, cell(sound, "omission_rate").n) == (False, 100, 200)
    faulty = checked(
        reference="gold", labels=sample.assign(hallucinated=["Yes", "no"] * 100, facts_omitted=1)
    )
    for rate in (cell(faulty), cell(faulty, "omission_rate")):
        assert (rate.verdict, rate.value) == ("fail", pytest.approx(0.5, abs=0.01))


@pytest.mark.parametrize("skipped", [0, 150, 199])
@pytest.mark.parametrize("label", ["no", "yes"])
def test_labels_with_a_gap_decide_nothing(sample, skipped, label):
    rate = cell(checked(labels=sample.assign(hallucinated=label).drop(skipped)))
    assert (rate.verdict, rate.blocking, "not a random sample" in rate.reason) == (
        "not_estimable",
        True,
        True,
    )


def test_an_open_gate_says_how_many_labels_and_the_next_sample_keeps_them(sample, tmp_path):
    rate = cell(checked(labels=sample[:40], review=tmp_path / "more.csv"))
    assert (rate.verdict, "(n near 80)" in rate.reason) == ("inconclusive", True)
    assert pd.read_csv(tmp_path / "more.csv")["hallucinated"].fillna("").tolist() == ["no"] * 40 + [""] * 200


def test_bad_labels_are_refused(sample):
    disputed = pd.concat([sample, sample[:1].assign(hallucinated="yes")])
    for message, labels, visits in (
        ("has changed", sample, VISITS.assign(note=f"{NOTE} Rest.")),
        ("has changed", sample, VISITS.assign(gold=f"{NOTE} Rest well.")),
        ("yes or no", sample.assign(hallucinated="unsure"), VISITS),
        ("how many", sample.assign(facts_omitted="yes"), VISITS),
        ("how many", sample.assign(facts_omitted=3), VISITS),
        ("no row has a label", sample.assign(hallucinated="", facts_omitted=""), VISITS),
        ("labels that differ", disputed, VISITS),
    ):
        with pytest.raises(clingate.InputError, match=message):
            checked(visits, reference="gold", labels=labels)


def test_a_small_count_of_restricted_notes_is_hidden(sample, tmp_path):
    labels = sample.assign(hallucinated=["yes"] * 3 + ["no"] * 197)
    rate = cell(checked(labels=labels, sensitivity="restricted", out=tmp_path / "out"))
    assert (rate.verdict, rate.withheld, rate.value, rate.high) == ("pass", True, None, None)
    assert not any("Quill" in path.read_text() for path in (tmp_path / "out").iterdir())
    with pytest.raises(clingate.InputError, match="is private"):
        checked(review=tmp_path / "out" / "sample.csv", out=tmp_path / "out")


def test_a_file_of_outputs_brings_its_own_labels(sample, tmp_path):
    VISITS.to_csv(tmp_path / "notes.csv", index=False)
    sample.to_csv(tmp_path / "labels.csv", index=False, sep=";")
    system = clingate.outputs(tmp_path / "notes.csv", output="note", labels=tmp_path / "labels.csv")
    assert not checked(output=system, id="visit").blocked


def test_a_checker_alone_fails_a_change_and_decides_no_rate(monkeypatch):
    def scores(_checker, pairs, *_):
        half = len(CONTROLS) // 2
        return [1.0] * half + [0.0] * (len(pairs) - half)

    monkeypatch.setattr(Checker, "scores", scores)
    shorter = VISITS[:60].assign(note="Left wrist sprained.")
    card = checked(shorter, reference="gold", id="visit", checker="nli", baseline=VISITS[:60])
    verdicts = [cell(card, name).verdict for name in ("omission_rate", "omission_rate_change")]
    assert verdicts == ["not_estimable", "fail"]
