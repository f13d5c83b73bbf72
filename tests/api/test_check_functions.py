import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.tabular.synthetic import run as synthetic_run
from clingate.text.datasets.surrogate_notes import generated_notes

COLUMNS = {"label": "died", "score": "risk"}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))


def command(line):
    result = CliRunner().invoke(app, ["check", *line.split()], catch_exceptions=False)
    assert result.exit_code < 2, result.output
    return clingate.read_scorecard("reports/scorecard.json")


def with_gaps(column, gap):
    return column.mask(np.arange(len(column)) % 25 == 0, gap)


FORMS = {
    "categories": lambda t: t.assign(sex=with_gaps(t["sex"], None).astype("category")),
    "intervals": lambda t: t.assign(sex=pd.cut(t["age"], [0, 65, 200])),
    "booleans": lambda t: t.assign(died=t["died"] == 1, sex=t["sex"] == "F"),
    "nullable": lambda t: t.assign(died=with_gaps(t["died"].astype("Int64"), pd.NA)).convert_dtypes(),
    "float_codes": lambda t: t.assign(died=with_gaps(t["died"] * 1.0, np.nan), sex=(t["sex"] == "F") * 1.0),
    "float32": lambda t: t.astype({"risk": "float32"}),
    "dates": lambda t: t.assign(sex=pd.to_datetime(t["sex"].map({"F": "2020-01-01", "M": "2021-01-01"}))),
    "mixed": lambda t: t.assign(sex=with_gaps(t["sex"].map({"F": 1, "M": "other"}), None)),
    "named_index": lambda t: t.sample(frac=1, random_state=0).set_index("mrn"),
    "repeated_index": lambda t: t.set_axis(np.arange(len(t)) % 7),
    "odd_names": lambda t: t.rename(columns={"age": 0, "pulse": "creatinine"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_dataframe_gives_the_cells_of_its_csv(patients, form):
    table = FORMS[form](patients(900))
    before = table.copy(deep=True)
    card = clingate.check_predictions(table, **COLUMNS, id="mrn", groups="sex")
    pd.testing.assert_frame_equal(table, before)
    table.to_csv("risks.csv", index=form == "named_index")
    assert card.cells == command("predictions risks.csv --label died --score risk --id mrn --group sex").cells
    assert sum(cell.metric == "auroc" and cell.value is not None for cell in card.cells) >= 3


def test_every_keyword_is_its_option_and_nothing_is_written(patients, tmp_path):
    new, train = patients(900), patients(600, seed=1).assign(mrn=lambda rows: "T" + rows["mrn"])
    old = new.assign(risk=new["risk"].round(1))
    keywords = {"event": 1, "id": "mrn", "patient": "mrn", "site": "hospital", "cutoff": 0.3}
    card = clingate.check_predictions(
        new, **COLUMNS, **keywords, where={"sex": "F"}, baseline=old, train=train
    )
    assert list(tmp_path.iterdir()) == []
    for name, table in {"new": new, "old": old, "train": train}.items():
        table.to_parquet(name)
    options = " ".join(f"--{name} {value}" for name, value in (COLUMNS | keywords).items())
    assert (
        card.cells == command(f"predictions new {options} --where sex=F --baseline old --train train").cells
    )
    assert not (tmp_path / "store").exists()
    metrics = {cell.metric for cell in card.cells}
    assert {"auroc_change", "mia_auroc", "site_gap"} <= metrics
    assert "mia_auroc_change" not in metrics
    assert "`groups` for fairness" in card.notices[0]


def test_synthetic_dataframes_give_the_cells_of_their_files(patients, monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)
    names = ("train", "holdout", "synthetic")
    tables = {name: patients(300, seed).drop(columns=["mrn", "risk"]) for seed, name in enumerate(names)}
    card = clingate.check_synthetic(**tables, label="died", groups=["sex"], exclude="hospital")
    for name, table in tables.items():
        table.to_csv(name, index=False)
    files = " ".join(f"--{name} {name}" for name in names)
    assert card.cells == command(f"synthetic {files} --label died --group sex --exclude hospital").cells
    assert any(cell.control == "caught" for cell in card.cells)


def test_notes_in_dataframes_give_the_cells_of_their_files():
    gold = pd.DataFrame(
        {
            "id": note.id,
            "patient": note.patient,
            "text": note.text,
            "spans": [s._asdict() for s in note.spans],
        }
        for note in generated_notes(30, 0)
    )
    pred = gold[["id"]].assign(spans=gold["spans"].str[1:])
    for name, table in {"gold.jsonl": gold, "pred.jsonl": pred}.items():
        Path(name).write_text("\n".join(map(json.dumps, table.to_dict("records"))))
    expected = command("deid --gold gold.jsonl --pred pred.jsonl --sensitivity open").cells
    assert 0 < expected[0].value < 1
    pred.to_parquet("pred.parquet")
    for sources in [(gold, pred.set_index("id")), ("gold.jsonl", pd.read_parquet("pred.parquet"))]:
        assert clingate.check_deid(*sources, sensitivity="open").cells == expected
    with pytest.raises(clingate.InputError, match=r"the DataFrame \(pred\), row 1: 'spans' is missing"):
        clingate.check_deid(gold, pred.assign(spans=None))


MISTAKES = {
    "column": (lambda t: {"label": "dead"}, "the DataFrame has no column 'dead'. Did you mean 'died'?"),
    "same": (lambda t: {"label": "risk"}, "the DataFrame: `label` and `score` name the same column"),
    "event": (lambda t: {"label": "sex"}, "`event`"),
    "baseline": (lambda t: {"baseline": t}, "`baseline` needs `id`,"),
    "train": (lambda t: {"train": t}, "the DataFrame (train): It holds the same predictions"),
    "other_ids": (lambda t: {"id": "mrn", "baseline": t.assign(mrn="X" + t["mrn"])}, "and check `id`."),
    "other_labels": (lambda t: {"id": "mrn", "baseline": t.assign(died=1 - t["died"])}, "Give both tables"),
    "endpoints": (lambda t: {"table": t.assign(PARAMCD=t["sex"])}, "with where='PARAMCD=VALUE'"),
    "cutoff": (lambda t: {"cutoff": "high"}, "`cutoff` must be a probability"),
    "where": (lambda t: {"where": "sex"}, "where='sex': Write COL=VALUE"),
    "sensitivity": (lambda t: {"sensitivity": "restrictd"}, "Did you mean 'restricted'?"),
    "values": (lambda t: {"groups": t["mrn"]}, "not a Series"),
    "array": (lambda t: {"table": t.to_numpy()}, "`table` needs a pandas DataFrame or a path"),
    "empty": (lambda t: {"table": t[:0]}, "the DataFrame has no rows"),
    "twice": (lambda t: {"table": t.rename(columns={"age": "risk"})}, "are both called 'risk'"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_bad_input_is_named_in_the_callers_words(patients, mistake):
    table, (keywords, message) = patients(100), MISTAKES[mistake]
    with pytest.raises(clingate.InputError) as raised:
        clingate.check_predictions(**{"table": table, **COLUMNS, **keywords(table)})
    assert message in str(raised.value)
    assert not re.search(r"--|\bfiles?\b|clingate ", str(raised.value))
    assert "P0000" not in str(raised.value)


def test_the_callers_own_text_is_never_reworded(patients):
    table = patients(100).rename(columns={"sex": "a --label b"})
    with pytest.raises(clingate.InputError, match=r"no column 'use --id'. Choose from: a --label b, age"):
        clingate.check_predictions(table, **COLUMNS, groups="use --id")
    with pytest.raises(clingate.InputError, match=r"^where='x --site y': "):
        clingate.check_predictions(table, **COLUMNS, where="x --site y")
    table.to_csv("risks.csv")
    line = "check predictions risks.csv --label died --score risk --cutoff 2"
    assert "--cutoff must be" in CliRunner().invoke(app, line.split()).output


def test_a_scorecard_shows_and_asserts_its_decision(patients):
    table = patients(500).replace({"F": "<b>F</b>"})
    for name, least in {"easy.yaml": 0.6, "hard.yaml": 0.99}.items():
        Path(name).write_text(f"gates: [{{metric: auroc, min: {least}}}]")
    passed = clingate.check_predictions(table, **COLUMNS, thresholds="easy.yaml")
    passed.assert_ships()
    assert "Nothing blocks" in repr(passed)
    with pytest.raises(AssertionError, match="A file was lost"):
        passed.with_problem("A file was lost.").assert_ships()

    card = clingate.check_predictions(table, **COLUMNS, groups=["sex"], thresholds="hard.yaml", out="out")
    assert clingate.read_scorecard("out/scorecard.json") == card
    (failed,) = card.to_frame().query("blocking").itertuples()
    assert (failed.metric, failed.min, failed.value) == ("auroc", 0.99, card.cells[0].value)
    with pytest.raises(AssertionError) as raised:
        card.assert_ships()
    assert failed.reason in str(raised.value)
    page = card._repr_html_()
    assert "No: 1 gate fails." in page
    assert "&lt;b&gt;F" in page
    assert "<b>F" not in page

    clingate.write_reports(card, "again")
    assert Path("again/report.html").exists()
    with pytest.raises(clingate.InputError):
        clingate.check_predictions(table, label="dead", score="risk", out="out")
    assert list(Path("out").iterdir()) == []
