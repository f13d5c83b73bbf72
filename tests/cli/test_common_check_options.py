"""The options that every check takes, and a synthesizer's declared budget."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import clingate
from clingate.cli import check
from clingate.cli.app import app
from clingate.tabular.synthetic import run as synthetic_run

NOTES = pd.DataFrame(
    [{"id": "n", "text": "Ann Lee came.", "spans": [{"start": 0, "end": 7, "type": "name"}]}]
)


def patients(seed):
    generator = np.random.default_rng(seed)
    risk = generator.random(300)
    table = pd.DataFrame(generator.normal(size=(300, 4)).round(2)).add_prefix("lab")
    return table.assign(id=range(300), risk=risk, ward=table.index % 2, died=generator.random(300) < risk)


@pytest.mark.parametrize("command", [command.callback for command in check.app.registered_commands])
def test_every_check_takes_them(command):
    common = {"name", "intended_use", "strict"}
    assert common | {"category"} <= set(inspect.signature(command).parameters)
    function = getattr(clingate, f"check_{command.__name__}")
    assert common | {"categories"} <= set(inspect.signature(function).parameters)


def test_the_name_and_the_use_reach_the_scorecard():
    table, common = patients(0), {"name": "v2", "intended_use": "Triage.", "categories": "id"}
    answers = table.assign(said="a", right="a")
    cards = [
        clingate.check_predictions(table, label="died", score="risk", id="id", baseline=table, **common),
        clingate.check_table(table, quasi="ward", **common),
        clingate.check_deid(NOTES, NOTES, **common),
        clingate.check_outputs(answers, kind="answer", output="said", reference="right", **common),
    ]
    assert [({cell.system for cell in card.cells}, card.intended_use) for card in cards] == [
        ({"v2"}, "Triage.")
    ] * 4
    assert "auroc_change" in {cell.metric for cell in cards[0].cells}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"score": "risk", "name": "a/b"}, "only letters"),
        ({"score": ["risk", "ward"], "name": "a"}, "one system"),
    ],
)
def test_an_unfit_name_is_refused(options, cause):
    with pytest.raises(clingate.InputError, match=cause):
        clingate.check_predictions(patients(0), label="died", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "copier"}, "controls"),
        ({"epsilon": -1}, "`epsilon` must"),
        ({"epsilon": float("nan")}, "`epsilon` must"),
        ({"delta": 1e-6}, "`epsilon` must"),
        ({"epsilon": 1, "delta": 2}, "`delta` must"),
    ],
)
def test_an_unfit_declaration_is_refused(options, cause):
    with pytest.raises(clingate.InputError, match=cause):
        clingate.check_synthetic(*map(patients, range(3)), **options)


@pytest.mark.parametrize(("epsilon", "verdict"), [(3, "pass"), (50, "fail")])
def test_a_declared_budget_is_gated_and_shown_as_declared(tmp_path, monkeypatch, epsilon, verdict):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)
    monkeypatch.chdir(tmp_path)
    for seed in range(3):
        patients(seed).to_csv(f"{seed}.csv", index=False)
    files = "--train 0.csv --holdout 1.csv --synthetic 2.csv --label died"
    CliRunner().invoke(app, f"check synthetic {files} --name mst --epsilon {epsilon} --delta 1e-7")
    cells = json.loads((tmp_path / "reports/scorecard.json").read_text())["cells"]
    (budget,) = (cell for cell in cells if cell["metric"] == "epsilon_spent")
    assert (budget["system"], budget["value"], budget["verdict"]) == ("mst", epsilon, verdict)
    assert (budget["method"], "1e-07" in budget["note"]) == ("declared, not verified", True)
    assert {cell["dimension"] for cell in cells if cell.get("of") == "ece"} == {"calibration"}
