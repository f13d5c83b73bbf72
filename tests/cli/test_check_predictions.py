import base64
import csv
import json
import re
import shlex
import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from clingate.cli.app import app

COLUMNS = ("--label", "died", "--score", "risk")


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        if isinstance(table, pd.DataFrame):
            table.to_csv("risks.csv", index=False)
            table = "risks.csv"
        result = CliRunner().invoke(
            app, ["check", "predictions", str(table), "-v", *options], catch_exceptions=False
        )
        path = tmp_path / "reports/scorecard.json"
        result.card = json.loads(path.read_text()) if path.exists() else {"cells": []}
        result.cells = {(cell["metric"], cell["slice"]): cell for cell in result.card["cells"]}
        return result

    return run


def test_true_risks_pass_and_the_output_opens_with_the_counts(check, patients):
    table = patients(20_000)
    table.loc[:19, "risk"] = np.nan
    result = check(table, *COLUMNS, "--group", "sex", "--site", "hospital", "--id", "mrn")
    kept = table[20:]
    assert result.exit_code == 0, result.output
    assert re.match(r"Rows read +20,000\nExcluded: .*score.* +20\nRows kept +19,980\n", result.output)
    assert f"19,980 patients, {kept['died'].sum():,} events" in result.output
    assert f"the event rate of these rows, {kept['died'].mean():.4f}" in result.output
    assert "--train FILE for membership inference" in result.output
    assert result.cells["auroc", None]["value"] == pytest.approx(roc_auc_score(kept["died"], kept["risk"]))
    assert {("equalized_odds_gap", "sex"), ("site_gap", "north"), ("net_benefit", None)} <= set(result.cells)
    assert {cell["scenario"] for cell in result.cells.values()} == {"tabular_user/predictions"}
    assert "decision curve" in [exhibit["name"] for exhibit in result.card["exhibits"]]


def test_random_scores_block(check, patients):
    result = check(patients(500).assign(risk=np.random.default_rng(1).random(500)), *COLUMNS)
    assert (result.exit_code, result.cells["auroc", None]["verdict"]) == (1, "fail")


def test_one_outcome_is_not_estimable(check, patients):
    result = check(patients(500).assign(died=0), *COLUMNS, "--group", "sex", "--site", "hospital")
    valued = {metric for (metric, _), cell in result.cells.items() if cell["value"] is not None}
    assert (result.exit_code, valued) == (1, {"observed_to_expected", "ppv", "specificity"})
    assert "pass" not in {cell["verdict"] for cell in result.cells.values()}


def test_a_filter_and_a_cutoff_apply(check, patients):
    table = patients(800)
    result = check(table, *COLUMNS, "--where", "sex=f", "--cutoff", "0.5")
    events = table[(table["sex"] == "F") & (table["died"] == 1)]
    assert result.cells["sensitivity", None]["value"] == pytest.approx((events["risk"] >= 0.5).mean())
    assert "0.5, as given" in result.output


def test_a_baseline_is_paired_by_id(check, patients):
    table = patients(800)
    table[["mrn", "risk"]][::-1].to_csv("old.csv", index=False)
    against = (*COLUMNS, "--id", "mrn", "--baseline", "old.csv")
    same = check(table, *against).cells["auroc_change", None]
    assert (same["value"], same["verdict"]) == (0, "pass")
    assert (
        check(table.assign(risk=table["age"] / 200), *against).cells["auroc_change", None]["verdict"]
        == "fail"
    )
    assert check(table.assign(mrn="x" + table["mrn"]), *against).exit_code == 2


def test_training_predictions_unlock_membership_inference(check, patients):
    train = patients(seed=1).assign(mrn=lambda rows: "T" + rows["mrn"])
    for risks, verdict in ((train["risk"], "pass"), (train["died"], "fail")):
        train.assign(risk=risks).to_csv("train.csv", index=False)
        result = check(patients(), *COLUMNS, "--patient", "mrn", "--train", "train.csv")
        assert result.cells["mia_auroc", None]["verdict"] == verdict
    patients(seed=1).to_csv("train.csv", index=False)
    assert "also in" in check(patients(), *COLUMNS, "--patient", "mrn", "--train", "train.csv").output
    patients()[::-1].to_csv("train.csv", index=False)
    assert "the same predictions" in check(patients(), *COLUMNS, "--train", "train.csv").output


def test_a_population_filter_also_narrows_the_training_file(check, patients):
    train = patients(seed=1).assign(part="train")
    train.to_csv("train.csv", index=False)
    filters = ("--where", "sex=F", "--where", "part=test")
    result = check(
        patients().assign(part="test"), *COLUMNS, *filters, "--train=train.csv", "--sensitivity=open"
    )
    assert result.cells["mia_tpr_at_1pct_fpr", None]["n"] == (train["sex"] == "F").sum()


def test_many_missing_scores_are_warned_of_in_the_summary(check, patients, tmp_path):
    table = patients(400)
    table.loc[:120, "risk"] = np.nan
    check(table, *COLUMNS)
    assert "over 25% of the rows have no score" in (tmp_path / "reports/summary.md").read_text()


def test_without_a_label_it_suggests_a_command_that_works(check, patients):
    result = check(patients(600))
    assert (result.exit_code, "creatinine" in result.output, "P0000" in result.output) == (2, True, False)
    assert ("auroc", None) in check(*shlex.split(result.output.splitlines()[-1])[3:]).cells


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--score", "rsik"], "Did you mean 'risk'?"),
        (["--score", "age"], "line 2"),
        (["--cutoff", "30"], "--cutoff must be a probability"),
        (["--cutoff", "high"], "Invalid value for '--cutoff'"),
        (["--where", "sex"], "COL=VALUE"),
        (["--baseline", "risks.csv"], "needs --id"),
        (["--thresholds", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_exits_2_and_leaves_no_older_report(check, patients, tmp_path, options, message):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/report.html").write_text("<title>clingate: Nothing blocks</title>")
    result = check(patients(300), *COLUMNS, *options)
    assert (result.exit_code, list((tmp_path / "reports").iterdir())) == (2, [])
    assert message in result.output


def test_small_counts_are_hidden_unless_the_file_is_declared_open(check, patients):
    table = patients(1000)
    table.loc[:2, "risk"] = np.nan
    assert re.match(r"Rows read +998 to 1,007\nExcluded: .* 1 to 10\n", check(table, *COLUMNS).output)
    assert re.match(
        r"Rows read +1,000\nExcluded: .* 3\n", check(table, *COLUMNS, "--sensitivity", "open").output
    )


def test_a_name_that_looks_like_markup_or_a_formula_stays_text(check, patients, tmp_path):
    names = np.tile(["<script>alert(1)</script>", "=1+1", "a|b*c* [x](y)", "$\\x$\x1b[31m"], 1000)
    (tmp_path / "all.yaml").write_text('gates: [{metric: auroc, slice: "*", min: 0.99}]')
    result = check(
        patients().assign(kind=names),
        *COLUMNS,
        "--group",
        "kind",
        "--site",
        "kind",
        "--thresholds",
        "all.yaml",
    )
    assert ("auroc", "kind=<script>alert(1)</script>") in result.cells
    assert "\x1b" not in result.output

    html, summary = ((tmp_path / "reports" / name).read_text() for name in ("report.html", "summary.md"))
    assert ("<script" in html, "&lt;script&gt;" in html) == (False, True)
    images = [ET.fromstring(base64.b64decode(image)) for image in re.findall(r"base64,([\w+/=]+)", html)]
    assert "<script>alert(1)</script>" in [part.text for image in images for part in image.iter()]
    assert ("<script" in summary, r"a\|b\*c\* \[x\](y)" in summary) == (False, True)
    with (tmp_path / "reports/scorecard.csv").open(newline="") as stream:
        fields = [field for row in csv.reader(stream) for field in row]
    assert "'=1+1" in fields
    assert not any(field.startswith(("=", "@", "+")) for field in fields)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clean.csv", ""),
        ("semicolon-decimal-comma-cp1252.csv", ""),
        ("title-rows-percent-yes-no.csv", ""),
        ("title-rows.xlsx", ""),
        ("utf16-tabs.txt", ""),
        ("ambiguous-label-1-2.csv", "--event 2"),
        ("adam.xpt", "--label CNSR --event 0 --patient USUBJID --score RISK"),
    ],
)
def test_the_samples_give_one_result(check, real_data, name, options):
    result = check(
        real_data.parent / "samples/predictions" / name,
        *COLUMNS,
        "--patient",
        "patient",
        "--group",
        "sex",
        *options.split(),
    )
    cell = result.cells["auroc", None]
    assert (cell["n"], cell["patients"], cell["events"], round(cell["value"], 6)) == (600, 315, 170, 0.712510)
