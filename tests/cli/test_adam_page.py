"""The walk-through in docs/guides/survival-model.md, on the files of the CDISC pilot study."""

import hashlib
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from clingate.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs/guides/survival-model.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def test_the_page_leads_from_adtte_to_a_report_to_sign(real_data, tmp_path, monkeypatch):
    from lifelines.utils import concordance_index

    monkeypatch.chdir(tmp_path)
    for name in ("adtte.xpt", "adsl.xpt"):
        shutil.copy(real_data / "cdisc-pilot" / name, name)
    Path("export.py").write_text(*blocks("python"))
    runpy.run_path("export.py")
    commands = [shlex.split(block.replace("\\\n", ""))[1:] for block in blocks("sh")]
    checked, compared = (CliRunner().invoke(app, words, catch_exceptions=False) for words in commands)

    assert (checked.exit_code, compared.exit_code) == (1, 1)
    assert "254 patients, 152 events" in blocks("text")[0]
    assert set(blocks("text")[0].splitlines()) <= set(checked.output.splitlines())
    card, rivals = (json.loads(Path(out, "scorecard.json").read_text()) for out in ("reports", "comparison"))
    decisions = {ruling["system"]: ruling["decision"] for ruling in card["decisions"] + rivals["decisions"]}
    assert decisions == {"model": "undecided", "BYDOSE": "undecided", "BYAGE": "blocked"}
    rows = pd.read_sas("adtte.xpt", encoding="ascii").merge(pd.read_csv("risks.csv"))
    whole = {cell["metric"]: cell for cell in card["cells"] if cell["slice"] is None}
    expected = concordance_index(rows["AVAL"], -rows["BYDOSE"], rows["CNSR"] < 0.5)
    assert (whole["c_index"]["value"], whole["auroc"]["verdict"]) == (pytest.approx(expected), "pass")

    report = Path("reports/report.html").read_text()
    files = ("reports/scorecard.json", "adtte.xpt", "adsl.xpt", "risks.csv")
    digests = [hashlib.sha256(Path(name).read_bytes()).hexdigest()[:12] for name in files]
    parts = ("skin examination", "Patient characteristics", "Statistician", "Clinical reviewer", *digests)
    assert [part for part in parts if part not in report] == []
    assert not re.search(r"01-7\d\d-\d{4}|AMERICAN INDIAN", report + json.dumps(card) + checked.output)
