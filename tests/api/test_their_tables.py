"""Several scores, joins, made-up groups and a baseline of fewer rows, through the whole of a check."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app

COLUMNS = {"label": "died", "score": "risk", "id": "mrn"}


@pytest.fixture(scope="module")
def table(patients):
    rows = patients(500)
    return rows.assign(weaker=(rows["risk"] + np.random.default_rng(1).random(500)) / 2)


def cell(card, metric, system="model", of=None):
    (found,) = [c for c in card.cells if (c.metric, c.system, c.of, c.slice) == (metric, system, of, None)]
    return found


def auroc(rows, score="risk"):
    return roc_auc_score(rows["died"], rows[score])


def test_several_scores_are_systems_on_the_same_rows_paired_with_the_first(table):
    holed = table.assign(weaker=table["weaker"].where(table.index >= 20))
    card, kept = clingate.check_predictions(holed, label="died", score=["risk", "weaker"]), table[20:]
    assert [decision.system for decision in card.decisions] == ["risk", "weaker"]
    for name in ("risk", "weaker"):
        assert (cell(card, "auroc", name).value, cell(card, "auroc", name).n) == (
            pytest.approx(auroc(kept, name)),
            480,
        )
    gap = cell(card, "comparison_gap", "weaker", "auroc")
    assert 0 < gap.low < gap.value == pytest.approx(auroc(kept) - auroc(kept, "weaker"))
    assert cell(card, "comparison_gap", "weaker", "brier").value > 0
    assert any("left out for every model" in note for note in card.scenarios[0].data.warnings)
    twice = clingate.check_predictions(table, label="died", score=["risk", "RISK"])
    assert [decision.system for decision in twice.decisions] == ["model"]


@pytest.mark.parametrize("scores_first", [False, True])
def test_scores_for_test_and_training_rows_are_joined_to_one_table_of_outcomes(table, scores_first):
    outcomes, scores = table.drop(columns=["risk", "weaker"]), table[["mrn", "risk"]]
    first, other = (scores[:300], outcomes) if scores_first else (outcomes, scores[:300])
    card = clingate.check_predictions(
        first, **COLUMNS, join=other, on="mrn", train=scores[300:], describe=["age", "sex"], where="age>0"
    )
    facts = dict(card.scenarios[0].data.facts)
    assert cell(card, "auroc").value == pytest.approx(auroc(table[:300]))
    assert (facts["Scores"], facts["Filters"], facts["Training set"][:8]) == ("'risk'", "age > 0", "200 rows")
    (described,) = [exhibit for exhibit in card.exhibits if exhibit.name == "patient characteristics"]
    assert described.rows[0] == ("Patients", "300", "200")
    assert [row[0] for row in described.rows[1:]] == ["age", "sex: F", "sex: M"]


def test_a_band_or_a_crossing_of_a_risk_factor_is_one_too(table):
    groups = ["sex*agegr1", "age:65", "sex*pulse:90", "sex*hospital"]
    rows = table.assign(agegr1=table["age"] > 65)
    card = clingate.check_predictions(rows, **COLUMNS, groups=groups, risk_factors="pulse")
    gaps = {c.slice: c.policy is not None for c in card.cells if c.metric == "equalized_odds_gap"}
    assert gaps == dict(zip(groups, [False, False, False, True], strict=True))
    (old,) = [c for c in card.cells if (c.metric, c.slice) == ("auroc", "age:65=65 and over")]
    assert old.value == pytest.approx(auroc(table[table["age"] >= 65]))


def test_a_group_of_numbered_codes_is_described_by_its_levels(table):
    rows = table.assign(stage=np.where(table.index == 0, "3a", table.index % 7))
    card = clingate.check_predictions(
        rows[:300], **COLUMNS, groups="stage", train=rows[300:], sensitivity="open"
    )
    (described,) = [exhibit for exhibit in card.exhibits if not exhibit.system]
    assert ("stage: 3a", "1 (0.3%)", "0 (0.0%)") in described.rows


def test_added_rows_are_left_out_of_the_change_only(table):
    old = table[:400].assign(risk=table["weaker"])[::-1]
    card = clingate.check_predictions(table, **COLUMNS, baseline=old, sensitivity="open")
    change = cell(card, "auroc_change")
    assert (cell(card, "auroc").n, change.n) == (500, 400)
    assert (change.before, change.after) == pytest.approx((auroc(old), auroc(table[:400])))
    assert any("about 20% of the test items are new" in note for note in card.scenarios[0].data.warnings)
    few = cell(clingate.check_predictions(table[:403], **COLUMNS, baseline=old), "auroc_change")
    assert (few.n, few.events, bool(few.rounded_to)) == (None, None, True)


def test_hard_cases_cannot_be_dropped_in_silence(table):
    outcomes, scores = table.drop(columns="risk"), table[["mrn", "risk"]]
    with pytest.raises(clingate.InputError, match="leaving out hard cases"):
        clingate.check_predictions(outcomes, **COLUMNS, join=scores[5:], on="mrn", baseline=scores)
    blanked = table.assign(died=table["died"].where(table.index >= 3))
    card = clingate.check_predictions(blanked, **COLUMNS, baseline=table)
    assert any("an outcome in the baseline and none now" in note for note in card.scenarios[0].data.warnings)


def test_an_undeclared_patient_in_training_and_test_is_refused(table):
    rows = table.assign(Subject_ID=[f"SECRET{number * 7 % 2100}" for number in range(500)])
    with pytest.raises(clingate.InputError, match="Some values of 'Subject_ID' are in both"):
        clingate.check_predictions(rows[:250], **COLUMNS, train=rows[250:].rename(columns=str.lower))


def test_a_record_number_names_patients_and_a_prothrombin_time_does_not(table):
    def check(name):
        rows = table.assign(**{name: [1000 + number * 7 % 2100 for number in range(500)]})
        return clingate.check_predictions(rows[:250], **COLUMNS, train=rows[250:])

    with pytest.raises(clingate.InputError, match="Some values of 'MRN' are in both"):
        check("MRN")
    assert "'PT'" not in check("PT").to_json()


def test_the_last_of_a_repeated_option_does_not_win_in_silence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def output(command):
        return CliRunner().invoke(app, command.split()).output

    assert "--label takes one value, and only its last is used: 'b'" in output(
        "check predictions no.csv --label a --label=b"
    )
    assert "takes one value" not in output("check predictions no.csv --label a --label a --group b --group c")
    assert "--patients takes one value" in output("power --patients 5 --patients 0 --event-rate 2 --auroc 2")


def test_a_level_that_a_join_loses_is_named_and_a_test_set_names_none():
    generator = np.random.default_rng(0)
    risks, race = generator.random(900), generator.choice(list("ABC"), 900)
    table = pd.DataFrame({"id": range(900), "died": generator.random(900) < risks, "race": race})

    def warnings(scored):
        join = table[["id"]].assign(risk=risks)[scored]
        card = clingate.check_predictions(
            table, label="died", score="risk", groups="race", join=join, on="id"
        )
        return " ".join(card.scenarios[0].data.warnings)

    assert "where 'race' is B, so no gate covers them" in warnings(race != "B")
    assert "no gate covers them" not in warnings(table["id"] % 3 == 0)


@pytest.mark.parametrize("order", ["one table", "cohort first", "scores first"])
def test_unscored_events_and_groups_are_told_of_however_the_tables_are_given(order):
    generator = np.random.default_rng(0)
    risks, race = generator.random(3000) / 4, generator.choice(list("ABC"), 3000)
    table = pd.DataFrame({"id": range(3000), "died": generator.random(3000) < risks, "race": race})

    def warnings(scored, **options):
        scores = table[["id"]].assign(risk=risks)[scored]
        first, *others = {
            "one table": [table.merge(scores, how="left")],
            "cohort first": [table, scores],
            "scores first": [scores, table],
        }[order]
        options |= {"join": others, "on": "id"} if others else {}
        card = clingate.check_predictions(first, label="died", score="risk", groups="race", **options)
        return " ".join(card.scenarios[0].data.warnings)

    assert "over 10% of the rows where 'died' is true have no" in warnings(
        ~table["died"] | (table["id"] % 5 > 0)
    )
    assert "where 'race' is B, so no gate covers them" in warnings(race != "B")
    assert "rows where" not in (of_a_test_set := warnings(table["id"] % 3 == 0))
    assert "no gate covers them" not in of_a_test_set + warnings(race != "B", where="race!=B")


def test_repeated_patients_are_noticed_under_any_usual_name(table):
    rows = table.assign(**{"Patient No": [number // 2 for number in range(len(table))]})
    card = clingate.check_predictions(rows, **COLUMNS)
    assert any("values of 'Patient No' repeat" in note for note in card.scenarios[0].data.warnings)


def test_a_filter_on_a_joined_column_reaches_the_training_rows_or_is_told_of(patients):
    rows = patients(3000)
    scores, covariates = rows[["mrn", "died", "risk"]], rows[["mrn", "age"]]

    def checked(first, join, train):
        options = {"where": "age>=65", "join": join, "on": "mrn", "train": train, "sensitivity": "open"}
        data = clingate.check_predictions(first, **COLUMNS, patient="mrn", **options).scenarios[0].data
        return dict(data.facts)["Training file: rows kept"], " ".join(data.warnings)

    older = f"{(rows['age'][1500:] >= 65).sum():,}"
    assert checked(scores[:1500], covariates, scores[1500:]) == (older, "")
    kept, warnings = checked(scores[:1500], covariates[:1500], scores[1500:])
    assert (kept, "the training file has no 'age' to filter on" in warnings) == ("1,500", True)
    kept, warnings = checked(scores[:1500], covariates, rows[1500:].assign(age=rows["age"] / 100))
    assert (kept, "has no row that meets the filter on 'age'" in warnings) == ("1,500", True)
    alone = scores.drop(columns="died")
    kept, warnings = checked(rows.drop(columns="risk"), alone[:1500], alone[1500:])
    assert (kept, "training file" in warnings) == (older, False)


def test_unused_rows_of_a_lookup_table_are_no_lost_patients(table):
    regions = pd.DataFrame({"hospital": ["north", "south", *range(50)], "region": ["A", "B", *["B"] * 50]})
    card = clingate.check_predictions(table, **COLUMNS, groups="region", join=regions, on="hospital")
    assert card.scenarios[0].data.warnings == ()
