import re
import warnings
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.tabular.reidentification.run import classes_of


def table_of(**sizes):
    """A class of each size, whose patients have the secrets a and b in turn."""
    regions = [region for region, size in sizes.items() for _ in range(size)]
    return pd.DataFrame({"region": regions, "secret": np.resize(["a", "b"], len(regions))})


def checked(table, quasi="region", **options):
    return clingate.check_table(table, quasi=quasi, **{"sensitivity": "open", **options})


def values(card):
    return {cell.metric: cell.value for cell in card.cells}


@pytest.mark.parametrize("quasi", [["sex", "band"], ["sex", "band", "race"], ["sex", "age", "race", "drugs"]])
def test_classes_and_risks_equal_pycanons_on_a_trial(quasi):
    from pycanon import anonymity
    from pycanon.anonymity.utils.aux_anonymity import get_equiv_class

    trial = pd.read_csv(files("lifelines") / "datasets/ACTG175.csv").rename(columns={"gender": "sex"})
    trial = trial.assign(band=np.minimum(trial["age"] // 15, 3))
    with warnings.catch_warnings(action="ignore"):
        sizes = np.array([len(members) for members in get_equiv_class(trial, quasi)])
        least, diversity = (
            anonymity.k_anonymity(trial, quasi),
            anonymity.l_diversity(trial, quasi, ["karnof"]),
        )
    card = checked(trial, quasi, secret="karnof")
    measured = values(card)
    assert measured["reidentification_risk"] == 1 / least
    assert measured["mean_reidentification_risk"] == pytest.approx(np.repeat(1 / sizes, sizes).mean())
    assert measured["unique_share"] == (sizes == 1).sum() / len(trial)
    assert measured["secret_diversity"] == diversity
    bands = dict(next(exhibit for exhibit in card.exhibits if exhibit.name == "class sizes").rows)
    assert bands["3 to 5"] == str(sizes[(sizes >= 3) & (sizes <= 5)].sum())


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=30))
def test_patients_share_a_class_exactly_if_they_share_all_their_values(rows):
    ids, *columns = np.array(rows).T
    patients = pd.factorize(ids)[0]
    own = [{row[1:] for row in rows if row[0] == patient} for patient in pd.unique(ids)]
    classes = classes_of(patients, columns)
    assert np.array_equal(classes[:, None] == classes, [[one == other for other in own] for one in own])
    assert set(classes) == set(range(classes.max() + 1))


@pytest.mark.parametrize(("smallest", "decision"), [(12, "passes"), (11, "blocked"), (1, "blocked")])
@pytest.mark.parametrize("sensitivity", ["open", "restricted"])
def test_the_shipped_limit_takes_classes_of_twelve(smallest, decision, sensitivity):
    card = checked(table_of(north=200, south=smallest), sensitivity=sensitivity)
    assert [entry.decision for entry in card.decisions] == [decision]


def test_a_missing_value_hides_in_no_other_class():
    table = table_of(north=50, south=50)
    table.loc[0, "region"] = None
    assert values(checked(table))["reidentification_risk"] == 1


def test_a_patients_rows_do_not_pass_for_a_class():
    table = table_of(north=30, south=12).assign(USUBJID=[*range(30), *[99] * 12])
    with pytest.raises(clingate.InputError, match=r"'USUBJID'.*values repeat.*`patient`"):
        checked(table)
    assert values(checked(table, patient="USUBJID"))["reidentification_risk"] == 1
    assert not checked(table, categories="USUBJID").blocked


@pytest.mark.parametrize(("shared", "blocked"), [("HIV", True), ("none", False), (None, False)])
def test_a_class_with_one_secret_blocks_unless_most_patients_have_it(shared, blocked):
    table = table_of(north=200, south=15).assign(secret=["HIV"] * 20 + ["none"] * 180 + [shared] * 15)
    card = checked(table, secret="secret")
    assert (card.blocked, values(card)["secret_diversity"]) == (blocked, 1)
    assert values(card)["disclosed_secret_share"] == blocked * 15 / 215


def test_a_direct_identifier_blocks_and_an_uncounted_quasi_identifier_is_named():
    table = table_of(north=40).assign(birth_date="1950-01-01", Last_Name=[f"Name{row}" for row in range(40)])
    card = checked(table)
    assert card.blocked
    assert "'Last_Name' seems to identify" in card.problems[0]
    assert "were not counted: birth_date" in card.scenarios[0].data.warnings[0]
    assert "Name1" not in card.model_dump_json()


@pytest.mark.parametrize("small", [{"east": 3}, {"east": 1, "west": 1}, {"east": 7, "west": 1, "isle": 2}])
def test_restricted_data_gives_away_no_small_class(small, tmp_path):
    card = checked(table_of(north=200, south=15, **small), sensitivity="restricted", out=tmp_path)
    measured = values(card)
    assert card.blocked
    assert (measured["reidentification_risk"], measured["unique_share"] or None) == (None, None)
    counts = [int(count) for _, count in card.exhibits[0].rows]
    assert sum(counts) == 215 + sum(small.values())
    assert not [count for count in counts if 0 < count <= 10]
    assert not re.search("east|west|isle", (tmp_path / "scorecard.json").read_text().replace("least", ""))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quasi": []}, "Name what an attacker may know"),
        ({"quasi": "regoin"}, "no column 'regoin'"),
        ({"secret": "region"}, "only one of these"),
    ],
)
def test_a_slip_gets_one_clear_error(options, message):
    with pytest.raises(clingate.InputError, match=message):
        checked(table_of(north=20), **options)


def test_a_scenario_gates_each_way_of_coarsening(evaluate, patients, tmp_path):
    def banded(table, years):
        return table.assign(age=table["age"].clip(40, 89) // years)

    patients().to_csv(tmp_path / "cohort.csv", index=False)
    scenario = {
        "task": "reidentification",
        "data": {"file": "cohort.csv", "quasi": ["age", "sex", "hospital"], "patient": "mrn"},
        "systems": {"exact": {"fixture": "own", "years": 1}, "decades": {"fixture": "own"}},
    }
    card = evaluate(scenario, clingate.System(banded, {"years": 10}))
    assert {entry.system: entry.decision for entry in card.decisions} == {
        "exact": "blocked",
        "decades": "passes",
    }


def _two_wards(**columns):
    return pd.DataFrame({"ward": ["a"] * 30 + ["b"] * 30, **columns})


@pytest.mark.parametrize(
    ("secrets", "diversity", "disclosed"),
    [
        (["HIV"] * 29 + [None] + ["flu", "gout"] * 15, 1, 0.5),
        (["HIV"] * 28 + ["Unknown", "NA"] + ["flu", "gout"] * 15, 1, 0.5),
        (["HIV"] * 2 + [None] * 28 + ["flu", "gout"] * 15, 1, 0),
        (["HIV"] * 29 + ["none"] + ["flu", "gout"] * 15, 2, 0),
        (["Y"] * 20 + [None] * 30 + ["Y"] * 10, 2, 0),
    ],
)
def test_a_missing_secret_makes_no_class_diverse(secrets, diversity, disclosed):
    card = clingate.check_table(_two_wards(dx=secrets), quasi="ward", secret="dx", sensitivity="simulated")
    values = {cell.metric: cell.value for cell in card.cells}
    assert (values["secret_diversity"], values["disclosed_secret_share"]) == (diversity, disclosed)


@pytest.mark.parametrize("name", ["id", "record_id", "hadm_id", "EMPI"])
def test_rows_that_share_a_record_are_not_counted_as_patients(name):
    with pytest.raises(clingate.InputError, match="its values repeat"):
        clingate.check_table(_two_wards(**{name: [n // 6 for n in range(60)]}), quasi="ward")


@pytest.mark.parametrize(
    ("name", "values", "blocked"),
    [
        ("MRN", range(70_000, 70_060), True),
        ("dob", pd.date_range("1950-01-01", periods=60, freq="37D"), True),
        ("contact", [f"person{n}@example.org" for n in range(60)], True),
        ("code", [f"000-00-{1000 + n}" for n in range(60)], True),
        ("site_id", [n // 2 for n in range(60)], False),
        ("pat_last_name", [f"N{n}" for n in range(60)], True),
        ("Patient's MRN", range(70_000, 70_060), True),
        ("address_line_1", [f"{n} High St" for n in range(60)], True),
        ("home.phone", [f"555 01{n}" for n in range(60)], True),
        ("Nom", [f"Zo\u00eb de {a}o{b}" for a in "BCDFGH" for b in "klmnprstvz"], True),
        ("drug_name", [f"Drug {chr(65 + n % 26)}" for n in range(60)], False),
        ("phone_calls", range(60), False),
        ("UR No", range(70_000, 70_060), True),
        ("Chart #", range(70_000, 70_060), True),
        ("comment", [f"Son, on (617) 555-01{n}0." if n < 3 else "" for n in range(60)], True),
        ("comment", ["Ask help@example.org"] * 60, False),
        ("titration", [f"250-500-{1000 + n % 5}" for n in range(60)], False),
        ("diagnosis", [f"Heart {chr(65 + n % 26)}ailure {'AB'[n % 36 // 26]}" for n in range(60)], False),
        ("ndc", [f"0002-{1000 + n}-01" for n in range(60)], False),
    ],
)
def test_direct_identifiers_are_known_by_name_or_by_value(name, values, blocked):
    assert clingate.check_table(_two_wards(**{name: values}), quasi="ward").blocked == blocked


def test_a_table_of_doubled_rows_gets_a_warning():
    table = _two_wards(weight=range(60))
    texts = [
        clingate.score_matrix(clingate.check_table(pd.concat([table] * n), quasi="ward"), verbose=True)
        for n in (1, 2)
    ]
    assert ["exact copy" in text for text in texts] == [False, True]


def test_a_column_that_tells_patients_apart_gets_a_warning_unless_it_is_a_measurement():
    numbers = {"weight": np.arange(40) / 3, "ref": 4_100_000 + 37 * np.arange(40)}
    card = checked(table_of(north=40).assign(token=[f"x{n}" for n in range(40)], **numbers))
    assert not card.blocked
    assert "tell patients apart, and were not counted: token, ref." in card.scenarios[0].data.warnings[0]


@pytest.mark.parametrize(
    ("header", "rows", "state", "sheet", "blocked"),
    [
        ("code", 60, "visible", None, True),
        ("code", 60, "visible", "a", False),
        ("Name", 5, "visible", None, False),
        ("MRN", 5, "visible", None, True),
        ("code", 5, "hidden", "a", True),
    ],
)
def test_another_sheet_blocks_if_it_is_hidden_or_may_list_patients(
    header, rows, state, sheet, blocked, tmp_path
):
    with pd.ExcelWriter(path := tmp_path / "release.xlsx", engine="openpyxl") as book:
        table_of(north=60).to_excel(book, sheet_name="a", index=False)
        pd.DataFrame({header: range(rows)}).to_excel(book, sheet_name="Okafor", index=False)
        book.sheets["Okafor"].sheet_state = state
    card = checked(path, sheet=sheet)
    assert card.blocked == blocked
    assert "heet 2 of the workbook" in (*card.problems, *card.scenarios[0].data.warnings)[0]
    assert "Okafor" not in card.to_json()


def test_a_title_hides_no_sheet_of_identifiers(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "release.xlsx", engine="openpyxl") as book:
        table_of(north=60).to_excel(book, sheet_name="a", index=False)
        pd.DataFrame({"Row": [1], "MRN": [7]}).to_excel(book, sheet_name="key", index=False, startrow=2)
        book.sheets["key"]["A1"], book.sheets["key"]["B1"] = "Key", " "
    assert "which has a column that is named like an identifier" in checked(path).problems[0]


def test_a_second_secret_is_refused_and_not_dropped(tmp_path):
    table_of(north=40).assign(dx="HIV").to_csv(path := tmp_path / "release.csv", index=False)
    options = ["--quasi=region", "--secret=dx", "--secret=secret", f"--out={tmp_path / 'out'}"]
    result = CliRunner().invoke(app, ["check", "table", str(path), *options])
    assert (result.exit_code, "once for each secret" in result.output) == (2, True)


def test_values_that_differ_between_a_patients_rows_are_named():
    table = pd.DataFrame({"who": np.arange(80) // 2, "sex": "F", "band": ["young"] + ["old"] * 79})
    card = clingate.check_table(table, quasi=["sex", "band"], patient="who")
    assert card.blocked
    assert "differ between the rows of a patient: band." in card.scenarios[0].data.warnings[0]


def test_a_pseudonym_that_repeats_is_refused_and_a_trials_name_is_not():
    table = table_of(north=60)
    assert not checked(table.assign(STUDYID="PILOT01")).blocked
    with pytest.raises(clingate.InputError, match=r"'Study ID'.*its values repeat"):
        checked(table.assign(**{"Study ID": np.arange(60) // 2}))
