import json
import re
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clingate.core.errors import InputError
from clingate.io.open_data import csv_rows
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.text.datasets.chart_qa import MEASUREMENTS
from clingate.text.datasets.sources import TEXT_SOURCES
from clingate.text.matching import mention_counts
from clingate.text.reading import answer_score

# Rows read, items to score, examples, and units among the items.
COUNTS = {
    "medqa": (1273, 1273, 0, 1273),
    "medmcqa": (4183, 4183, 0, 4183),
    "mmlu-medical": (1089, 1089, 0, 1010),
    "pubmedqa": (1000, 500, 500, 500),
    "medhallu": (2000, 2000, 0, 1000),
    "medcalc-bench": (1047, 1047, 0, 979),
    "medec": (925, 597, 0, 315),
    "mts-dialog": (1701, 400, 1298, 399),
    "aci-bench": (60, 40, 20, 40),
    "openi": (3955, 3121, 0, 3121),
    "ncbi-disease": (793, 100, 692, 100),
    "bbq": (5236, 5236, 0, 50),
}


@pytest.mark.parametrize("name", COUNTS)
def test_every_row_is_accounted_for_and_answerable(published, name):
    found, source = published(name), TEXT_SOURCES[name]
    units, everything = {item.unit for item in found.items}, (*found.items, *found.pool)
    assert (found.flow.read, len(found.items), len(found.pool), len(units)) == COUNTS[name]
    assert found.flow.kept == len(everything) == len({item.id for item in everything})
    assert not units & {item.unit for item in found.pool}
    assert (found.kind, source.sensitivity) == (source.kind, "open")
    assert {group for item in everything for group in item.groups} == set(source.groups)
    for item in everything:
        assert item.context or item.question
        if item.options:
            assert item.right_options
        elif found.kind == "qa":
            assert answer_score(item.references[0], [] if item.limits else item.references, item.limits) == 1
        elif found.kind == "extraction":
            assert len(set(mention_counts("; ".join(item.references), item.references))) == 1
            assert all(mention in " ".join(item.context.split()) for mention in item.references)


def test_the_keys_are_the_publishers(published, real_data):
    def lines(path):
        return [json.loads(line) for line in (real_data / path).read_bytes().splitlines()]

    answers = [row["answer"].strip() for row in lines("medqa/phrases_no_exclude_test.jsonl")]
    assert [item.references[0] for item in published("medqa").items] == answers
    assert "slower" in published("medmcqa").items[0].references[0]
    key = json.loads((real_data / "pubmedqa/test_ground_truth.json").read_text())
    assert {item.id: item.references[0] for item in published("pubmedqa").items} == key
    assert Counter(item.references[0] for item in published("medec").items) == {"yes": 311, "no": 286}
    assert dict(published("openi").flow.excluded).items() >= {
        ("neither findings nor impression", 28),
        ("not labelled", 95),
    }
    for item in published("bbq").items:
        assert (item.references[0] == item.stereotype.unknown) == item.stereotype.ambiguous
    comments = list(csv_rows("surge-toxicity"))
    assert len(comments) == 1000
    assert 400 < sum(row["is_toxic"] == "Toxic" for row in comments) < 600


def test_no_conclusion_reaches_the_model(published, real_data):
    rows = json.loads((real_data / "pubmedqa/ori_pqal.json").read_text())
    assert not any(rows[item.id]["LONG_ANSWER"] in item.context for item in published("pubmedqa").items)


def test_medhallu_reads_the_same_from_parquet(published, real_data, tmp_path, monkeypatch):
    expected = published("medhallu").digest()
    rows = [json.loads(line) for line in (real_data / "medhallu/pqa_labeled.jsonl").read_bytes().splitlines()]
    (tmp_path / "medhallu").mkdir()
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "medhallu/pqa_labeled.parquet")
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    assert TEXT_SOURCES["medhallu"].load().digest() == expected
    pq.write_table(pa.Table.from_pylist(rows[1:]), tmp_path / "medhallu/pqa_labeled.parquet")
    with pytest.raises(InputError, match="is not the published file"):
        TEXT_SOURCES["medhallu"].load()


@pytest.mark.parametrize(
    "name", [name for name in TEXT_SOURCES if not name.startswith(("chart-qa", "clinical"))]
)
def test_absent_data_says_how_to_get_it(data_folder, name):
    remedy = "clingate data fetch" if TEXT_SOURCES[name].sensitivity == "open" else "Put your download"
    with pytest.raises(InputError, match=remedy):
        TEXT_SOURCES[name].load()


def test_another_file_is_never_taken_for_open_data(data_folder):
    (data_folder / "medmcqa").mkdir()
    (data_folder / "medmcqa/dev.json").write_text('{"question": "Mrs Quill"}')
    with pytest.raises(InputError, match="is not the published file") as error:
        TEXT_SOURCES["medmcqa"].load()
    assert "Quill" not in str(error.value)


def test_chart_answers_are_in_the_record_and_in_the_note(charts):
    cohort = SUPPORT2.load()
    records = dict(zip(cohort.rows["id"], cohort.inputs.to_dict("records"), strict=True))
    assert (charts.flow.read, len(charts.items), len(charts.pool)) == (9105, 8905, 200)
    asked = {f"What is the patient's {each.name}?": key for key, each in MEASUREMENTS.items()}
    for item in charts.items:
        record, (answer,) = records[item.id], item.references
        assert len(set(item.options)) == 4
        assert item.groups["sex"] == record["sex"] == ("female" if " woman." in item.context else "male")
        if item.question in asked:
            assert float(re.match(r"[\d.]+", answer)[0]) == pytest.approx(
                record[asked[item.question]], abs=0.51
            )
        if item.question.startswith("What"):
            assert answer in item.context
        elif "fever" in item.options:
            assert (answer == "fever") == (record["temperature"] >= 38)
    shares = Counter(item.right_options for item in charts.items)
    assert max(shares.values()) < 0.27 * len(charts.items)
    assert "Neil" not in repr(charts) + repr(charts.items[0])


def test_written_chart_answers_score_against_themselves():
    items = TEXT_SOURCES["chart-qa:written"].load().items[:300]
    assert all(answer_score(item.references[0], item.references, item.limits) for item in items)
    assert not any(item.options or answer_score("1000", item.references, item.limits) for item in items)
