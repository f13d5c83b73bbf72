import re
import stat

import numpy as np
import pandas as pd
import pytest
from scipy import special

from clingate.core.run import Run
from clingate.core.scorecard import ScenarioInfo, SystemInfo
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import estimate
from clingate.report.quarto import write_project
from clingate.store.runs import Store

MARKER = "MRN-PLANTED"


def risk_table(*, stays=1, signal=(1.0,), decimals=12):
    """A patient's stays are alike. Each seed has its own strength of signal."""
    generator = np.random.default_rng(0)
    labels = np.repeat(generator.random(1200) < 0.3, stays).astype(int)
    noise = np.repeat(generator.normal(size=1200), stays)
    risks = {
        f"risk:{index}": special.expit(each * labels + noise + generator.normal(0, 0.2, len(labels)))
        for index, each in enumerate(signal)
    }
    patients = [f"{MARKER}{number // stays}" for number in range(len(labels))]
    columns = {"id": patients, "patient": patients, "label": labels, "held_out": True, "group:sex": MARKER}
    return pd.DataFrame(columns | risks).round(decimals)


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, card, cell):
    """An output folder whose runs are in the store. Rows that no overall AUROC rests on have a risk of 1."""
    plain = risk_table()
    other = plain.assign(**{"risk:0": 1.0})
    designs = {
        "ties": (risk_table(decimals=1), None),
        "worse_than_chance": (risk_table(signal=[-1]), None),
        "seeds": (risk_table(signal=[0.8, 0.9, 1, 1.1, 1.2]), None),
        "stays": (risk_table(stays=4, signal=[1, 1.02]), None),
        "trained": (plain, other.assign(held_out=False)),
        "sites": (plain.assign(fold="", site=""), other.assign(fold="", site="north")),
        "synthetic": (plain.assign(part="utility"), other.assign(part="membership")),
    }
    cells, systems = [], []
    for name, (rows, more) in designs.items():
        risks = rows.filter(like="risk:").to_numpy().T
        run = Run(pd.concat([rows, more], ignore_index=True), seeds=tuple(range(len(risks))))
        origin = Store().run(name.replace("_", ""), lambda run=run: run).origin
        found = estimate(AUROC, Predictions.of(rows["label"], risks, rows["patient"]))
        cells.append(cell(system=name, value=found.value, low=found.low, high=found.high))
        systems.append(SystemInfo(name=name, role="candidate", run=origin.key, computed=origin.computed))
    scorecard = card(*cells, scenarios=[ScenarioInfo(id="tabular_own/death", systems=systems)])
    folder = tmp_path_factory.mktemp("the reports")
    (folder / "scorecard.json").write_text(scorecard.to_json())
    return folder, scorecard


@pytest.fixture(scope="module")
def export(evaluated, command, tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "new/rows.csv"
    assert command("report", evaluated[0], "--export", path).exit_code == 0
    return path


def outcomes(output):
    return dict(re.findall(r"/\w+ +(\w+) .* (agrees|\w+ differs|no rows)", output))


def test_r_agrees_for_ties_seeds_and_repeated_patients(rscript, evaluated, export):
    folder, scorecard = evaluated
    result = rscript(write_project(scorecard, folder) / "auroc.R", export)
    assert outcomes(result.stdout) == {each.system: "agrees" for each in scorecard.cells}, result
    assert result.returncode == 0


def test_r_notices_planted_faults(rscript, evaluated, export, tmp_path):
    rows = pd.read_csv(export).query("system in ('ties', 'stays')")
    rows["patient"] = rows["row"]
    rows.loc[rows.index[0], "label"] ^= 1
    rows.to_csv(tmp_path / "rows.csv", index=False)
    result = rscript(write_project(evaluated[1], tmp_path) / "auroc.R", tmp_path / "rows.csv")
    found = outcomes(result.stdout)
    assert (found["ties"], found["stays"], found["seeds"]) == ("AUROC differs", "interval differs", "no rows")
    assert result.returncode == 1


def test_r_reads_the_file_of_a_check(rscript, command, patients, tmp_path, monkeypatch):
    own, out = tmp_path / "risks.csv", tmp_path / "out"
    patients(2000)[["died", "risk", "mrn"]].to_csv(
        own, index=False, encoding="utf-8-sig", sep=";", decimal=","
    )
    command("check", "predictions", own, "--label", "died", "--score", "risk", "--out", out)
    assert "stores no rows" in command("report", out, "--export", tmp_path / "rows.csv").output
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        command("report", out, "--quarto")
    assert outcomes(rscript(out / "quarto/auroc.R", own, "died", "risk", "mrn").stdout) == {"model": "agrees"}
    refused = rscript(out / "quarto/auroc.R", own, "mrn", "risk")
    assert (refused.returncode, "row 1:" in refused.stderr, "P000" in refused.stderr) == (2, True, False)


def test_the_export_is_private_and_has_no_identifier(evaluated, export):
    assert [stat.S_IMODE(path.stat().st_mode) for path in (export, export.parent)] == [0o600, 0o700]
    written = [export, *(path for path in evaluated[0].rglob("*") if path.is_file())]
    assert not any(MARKER in path.read_text() for path in written)


def test_the_export_never_goes_in_an_output_folder_or_over_another_file(evaluated, export, command, tmp_path):
    folder = evaluated[0]
    (tmp_path / "link").symlink_to(folder)
    for path in (folder / "rows.csv", folder / "quarto/rows.csv", tmp_path / "link/rows.csv"):
        result = command("report", folder, "--export", path)
        assert (result.exit_code, "output folder" in result.output, path.exists()) == (2, True, False)
    (tmp_path / "cohort.csv").write_text("mine")
    assert command("report", folder, "--export", tmp_path / "cohort.csv").exit_code == 2
    assert (tmp_path / "cohort.csv").read_text() == "mine"
    assert command("report", folder, "--export", export).exit_code == 0


def test_another_store_is_named(evaluated, command, tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))
    result = command("report", evaluated[0], "--export", tmp_path / "rows.csv")
    assert (result.exit_code, "CLINGATE_STORE" in result.output) == (2, True)
    assert not (tmp_path / "rows.csv").exists()
