import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.synthetic import run as synthetic_run
from clingate.tabular.synthetic.data import as_one_table
from clingate.tabular.synthetic.system import noisy_copier, shuffler

ANONYMETER = ("singling_out_risk", "linkability_risk", "inference_risk")


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(train, holdout, synthetic, *options, extras=False):
        if not extras:
            monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)
        arguments = []
        for name, table in {"train": train, "holdout": holdout, "synthetic": synthetic}.items():
            if isinstance(table, pd.DataFrame):
                table.to_csv(f"{name}.csv", index=False)
            arguments += [f"--{name}", table if isinstance(table, str) else f"{name}.csv"]
        result = CliRunner().invoke(
            app, ["check", "synthetic", "-v", *arguments, *options], catch_exceptions=False
        )
        path = tmp_path / "reports/scorecard.json"
        cells = json.loads(path.read_text())["cells"] if path.exists() else []
        whole = [c for c in cells if c["role"] == "candidate" and c["slice"] is None]
        result.cells = {c["metric"]: c for c in whole if c["of"] in (None, "auroc")}
        result.verdicts = {metric: cell["verdict"] for metric, cell in result.cells.items()}
        result.controls = {cell["metric"]: cell["control"] for cell in cells if cell["control"]}
        return result

    return run


@pytest.fixture(scope="module")
def rows(patients):
    def make(count, seed):
        table, generator = patients(count, seed).drop(columns="risk"), np.random.default_rng([seed, 9])
        return table.assign(
            mrn=f"S{seed}" + table["mrn"],
            urea=(table["creatinine"] * generator.lognormal(3, 0.3, count)).mask(
                generator.random(count) < 0.2
            ),
            admitted=pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(900, size=count), "D"),
            smoker=generator.choice(["yes", "no", None], count),
            source=f"file {seed}",
        )

    return make


@pytest.mark.slow
def test_fresh_real_patients_pass_every_privacy_gate(check):
    table = as_one_table(SUPPORT2.load()).sample(frac=1, random_state=0)
    result = check(table[::3], table[1::3], table[2::3], "--label", "label", extras=True)
    privacy = {
        metric: cell["verdict"] for metric, cell in result.cells.items() if cell["dimension"] == "privacy"
    }
    assert (len(privacy), set(privacy.values())) == (11, {"pass"}), result.output
    assert (len(result.controls), set(result.controls.values())) == (9, {"caught"})
    assert {result.verdicts[name] for name in ("utility_loss", "column_shapes", "pair_trends")} == {"pass"}
    assert "Among the least faithful columns" in Path("reports/report.html").read_text()


def test_the_core_alone_passes_sound_rows_and_lists_what_it_lacks(check, rows):
    train, holdout, synthetic = rows(2000, 0), rows(2500, 1), rows(2000, 2)
    result = check(train, holdout, synthetic, "--label", "died")
    assert result.exit_code == 0, result.output
    assert all(result.cells[name]["unavailable"] for name in ANONYMETER)
    assert f"Not measured: {', '.join(ANONYMETER)}. anonymeter is not installed" in result.output
    assert "identifiers or free text: mrn." in result.output
    assert "constant in the training file: source." in result.output
    known = ["age", "creatinine", "pulse"]
    model = LogisticRegression(max_iter=1000).fit(synthetic[known], synthetic["died"])
    expected = roc_auc_score(holdout["died"], model.predict_proba(holdout[known])[:, 1])
    assert result.cells["auroc"]["value"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("form", ["respelt", "single precision", "rounded"])
def test_copies_are_found_however_they_were_saved(check, rows, form):
    train = rows(300, 0)
    copy = train.sample(frac=1, random_state=0).assign(mrn=range(300), source="synthetic")
    if form == "single precision":
        copy.astype({"urea": "float32", "creatinine": "float32"}).astype({"urea": float}).to_parquet("copy")
    elif form == "rounded":
        copy.to_csv("copy", float_format="%.3f", na_rep=".")
    else:
        copy = copy.assign(sex=copy["sex"].str.lower() + " ", smoker=copy["smoker"].map({"yes": 1, "no": 0}))
        copy = copy.assign(died=copy["died"] == 1).rename(columns=str.upper).iloc[:, ::-1]
        copy.to_csv("copy", sep=";", decimal=",", na_rep="NA", date_format="%d.%m.%Y", index=False)
    result = check(train, rows(300, 1), "copy")
    assert (result.exit_code, result.cells["exact_copy_rate"]["value"]) == (1, 1), result.output
    assert {result.verdicts[name] for name in ("exact_copy_rate", "mia_auroc", "dcr_share")} == {"fail"}


@pytest.mark.parametrize(("noisy", "metric"), [(False, "exact_copy_rate"), (True, "near_copy_rate")])
def test_a_few_percent_of_copies_fail(check, rows, noisy, metric):
    train = rows(2000, 0)
    copies = noisy_copier(train, 80, 0) if noisy else train[:80]
    result = check(train, rows(700, 1), pd.concat([rows(1920, 2), copies]))
    assert result.verdicts[metric] == "fail", result.output
    assert result.cells[metric]["value"] == pytest.approx(0.04, abs=0.01)
    assert "'mrn' holds values of the training file" in result.output


@pytest.mark.parametrize("column", ["hospital", "admitted"])
def test_copies_with_one_column_changed_fail(check, rows, column):
    train, synthetic = rows(1500, 0), rows(1500, 2)
    others = train.columns.drop([column, "mrn", "source"])
    synthetic.loc[:119, others] = train.loc[:119, others]
    changed = {"hospital": train["hospital"].map({"north": "south", "south": "north"})}
    synthetic.loc[:119, column] = changed.get(column, train["admitted"] + pd.Timedelta(days=200))
    result = check(train, rows(1000, 1), synthetic)
    assert (result.cells["exact_copy_rate"]["value"], result.verdicts["near_copy_rate"]) == (0, "fail")
    assert result.cells["near_copy_rate"]["value"] == pytest.approx(0.08, abs=0.005)


def test_copies_are_found_without_their_time_of_day(check, rows):
    train = rows(300, 0)
    timed = train.assign(admitted=train["admitted"] + pd.to_timedelta(train.index % 24, "h"))
    assert check(timed, rows(300, 1), train).cells["exact_copy_rate"]["value"] == 1


def test_a_chance_match_does_not_silence_the_warning_of_copies(check, rows):
    train = rows(300, 0)[["age", "creatinine", "sex", "died"]]
    holdout, synthetic = (rows(300, seed)[train.columns] for seed in (1, 2))
    result = check(train, holdout, pd.concat([synthetic, train[:20]]))
    assert "repeat by chance" in result.cells["exact_copy_rate"]["note"]
    assert "Some synthetic rows are exact copies" in result.output
    assert "Some synthetic rows are exact copies" not in check(train, holdout, synthetic).output


def test_real_identifiers_in_sound_rows_block_and_row_numbers_do_not(check, rows):
    train, holdout, synthetic = rows(2000, 0), rows(2500, 1), rows(2000, 2)
    real = train.assign(mrn=np.random.default_rng(0).choice(10**7, 2000, replace=False))
    result = check(real, holdout, synthetic.assign(mrn=real["mrn"]))
    assert (result.exit_code, "'mrn' holds values" in result.output.partition("BLOCKS")[2]) == (1, True)
    assert check(train, holdout, synthetic.assign(mrn=train["mrn"])).exit_code == 0


@pytest.mark.parametrize("name", ["mrn", "pt"])
def test_an_identifier_that_repeats_is_never_named(check, rows, name):
    def long(seed):
        return rows(600, seed).drop(columns="mrn").assign(**{name: [f"Z{seed}Q{n % 40}" for n in range(600)]})

    synthetic = long(2).assign(pt=[f"Z0Q{n % 25}" for n in range(600)])
    result = check(long(0), long(1) if name == "mrn" else long(1).assign(pt=long(0)["pt"]), synthetic)
    assert result.cells
    assert "Z0Q" not in result.output + "".join(path.read_text() for path in Path("reports").iterdir())


def test_a_measurement_whose_name_ends_in_id_is_compared(check, rows):
    tables = [rows(300, seed).assign(iv_fluid=lambda t: t["age"] * 10 + t.index % 7) for seed in range(3)]
    assert "identifiers or free text: mrn." in check(*tables).output


def test_shuffled_columns_fail_utility(check, rows):
    train = rows(600, 0)
    result = check(train, rows(600, 1), shuffler(train, 600, 0), "--label", "died", "--group", "sex")
    assert (result.verdicts["utility_loss"], result.verdicts["auroc"]) == ("fail", "reported")
    assert "equalized_odds_gap [sex]" in result.output


def test_a_lost_outcome_blocks_and_a_lost_level_is_named(check, rows):
    synthetic = rows(300, 2).assign(died=0, hospital="north", urea=np.nan)
    result = check(rows(300, 0), rows(300, 1), synthetic, "--label", "died", "--group", "sex")
    assert result.exit_code == 1
    assert (result.verdicts["utility_loss"], result.cells["utility_loss"]["blocking"]) == (
        "not_estimable",
        True,
    )
    assert "do not have both outcomes" in result.output
    assert "levels of hospital: south." in result.output


def test_where_even_a_copier_would_go_unseen_nothing_passes(check, rows):
    train, holdout, synthetic = (rows(1500, seed)[["sex", "hospital", "died"]] for seed in range(3))
    result = check(train, holdout, synthetic)
    assert set(result.controls.values()) == {"missed"}
    exposure = result.cells.pop("exposed_patient_rate")
    assert (exposure["verdict"], "too coarse" in exposure["note"]) == ("no_harm_found", True)
    gated = {
        cell["verdict"] for cell in result.cells.values() if cell["gate"] and cell["dimension"] == "privacy"
    }
    assert (result.exit_code, gated) == (1, {"not_estimable"})


def test_own_thresholds_need_only_their_own_controls(check, rows):
    Path("own.yaml").write_text("gates: [{metric: exact_copy_rate, max: 0.05}]")
    result = check(rows(200, 0), rows(200, 1), rows(200, 2), "--thresholds", "own.yaml")
    assert (result.exit_code, result.controls) == (0, {"exact_copy_rate": "caught"}), result.output


def test_restricted_rows_and_small_counts_are_neither_shown_nor_stored(check, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))
    train = rows(300, 0)
    train.loc[:3, "hospital"] = "Zanzibar"
    synthetic = pd.concat([rows(300, 2), train[10:13]])
    result = check(train, rows(300, 1), synthetic, "--label", "died")
    cell = result.cells["exact_copy_rate"]
    assert (cell["withheld"], cell["value"], cell["events"]) == (True, None, None)
    assert "Some synthetic rows are exact copies" in result.output
    written = result.output + "".join(path.read_text() for path in Path("reports").iterdir())
    assert [text for text in ("Zanzibar", "S0P", f"{train['urea'].max():.5f}"[:-1]) if text in written] == []
    assert not list(tmp_path.glob("store/runs/*"))
    assert check(train, rows(300, 1), synthetic, "--sensitivity", "open").cells["exact_copy_rate"]["value"]


@pytest.mark.parametrize(
    ("file", "change", "options", "cause"),
    [
        (1, lambda t, train: pd.concat([t, train[:2]]), (), "Some of its patients are also in train.csv"),
        (1, lambda t, train: t.assign(mrn=train["mrn"]), ("--patient", "mrn"), "Some of its patients"),
        (1, lambda t, _: t.drop(columns="age"), (), "holdout.csv has no column 'age'"),
        (2, lambda t, _: t.drop(columns="died"), ("--label", "died"), "synthetic.csv has no column 'died'"),
        (2, lambda t, _: t.assign(sex=t["sex"] + "ale"), (), "column 'sex': most of its values do not occur"),
        (2, lambda t, _: t.assign(age="old"), (), "line 2, column 'age': the cell is not a number"),
        (2, lambda t, _: t[:20], (), "fewer than 50 rows"),
        (2, lambda t, _: t[["age", "mrn"]], (), "fewer than two columns"),
        (0, lambda t, _: t.assign(died=0), ("--label", "died"), "only one outcome"),
        (0, lambda t, _: t, ("--secret", "mrn"), "cannot be the secret"),
        (0, lambda t, _: t, ("--group", "sex"), "need --label"),
    ],
)
def test_bad_input_gets_one_message(check, rows, file, change, options, cause):
    tables = [rows(100, seed) for seed in range(3)]
    tables[file] = change(tables[file], tables[0])
    result = check(*tables, *options)
    assert (result.exit_code, result.cells) == (2, {}), result.output
    assert cause in result.output
