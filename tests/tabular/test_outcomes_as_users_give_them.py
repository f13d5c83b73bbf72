"""Mistakes in a user's table of outcomes, and what clingate says of them."""

import numpy as np
import pandas as pd
import pytest

import clingate
from benchmarks import survival_systems
from clingate.report.checklist import guidelines
from clingate.report.views import sections

SURVIVAL = {"label": "label", "score": "risk", "time": "time", "horizon": 5}


@pytest.fixture
def table():
    return survival_systems.sound(np.random.default_rng(0), 400)


def warnings_of(card):
    return " ".join(card.scenarios[0].data.warnings)


def value(card, metric):
    return next(cell.value for cell in card.cells if cell.metric == metric and cell.slice is None)


def test_weighted_calibration_error_is_that_of_the_population(table):
    # 1,000 patients in all, so that the edges of the bins fall between rows.
    table = table.sort_values("risk").assign(weight=np.repeat([4, 1], 200))
    options = {**SURVIVAL, "sensitivity": "open"}
    weighted = clingate.check_predictions(table, weight="weight", **options)
    population = clingate.check_predictions(table.loc[table.index.repeat(table["weight"])], **options)
    assert value(weighted, "ece") == pytest.approx(value(population, "ece"))


@pytest.mark.parametrize("name", ["censor_flag", "CNSR1", "alive"])
def test_a_status_that_may_run_either_way_needs_its_event_named(table, name):
    table[name] = 1 - table["label"]
    with pytest.raises(clingate.InputError, match="not clear which value is the event"):
        clingate.check_predictions(table, **{**SURVIVAL, "label": name})


def test_a_cnsr_of_ones_and_twos_is_not_read_as_all_censored(table):
    with pytest.raises(clingate.InputError, match="no row has ADaM's 0"):
        clingate.check_predictions(table.assign(CNSR=2 - table["label"]), **{**SURVIVAL, "label": "CNSR"})


def test_censored_patients_who_were_left_blank_are_noticed(table):
    censored, early = table["label"] == 0, table["time"] < 5
    with pytest.raises(clingate.InputError, match="seem to have no time"):
        clingate.check_predictions(table.assign(time=table["time"].mask(censored)), **SURVIVAL)
    with pytest.raises(clingate.InputError, match="seem to have no status"):
        clingate.check_predictions(table.assign(label=table["label"].mask(censored & early)), **SURVIVAL)

    by_five = (~censored & early).astype(float)
    for blank, warned in ((censored & early, True), (table.index % 5 == 0, False)):
        card = clingate.check_predictions(table.assign(died=by_five.mask(blank)), label="died", score="risk")
        assert ("overstates the risk" in warnings_of(card)) is warned


@pytest.mark.parametrize("name", ["SUBJID", "stay_id", "encounterId"])
def test_the_quartiles_of_identifiers_are_not_reported(table, name):
    with pytest.raises(clingate.InputError, match="seems to hold identifiers"):
        clingate.check_predictions(table.assign(**{name: table.index + 7000}), describe=name, **SURVIVAL)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%Y-%m-%d 13:30"])
def test_a_filter_finds_a_day_in_any_format_and_at_any_hour(table, form):
    days = pd.to_datetime(np.repeat(["2020-03-13", "2020-03-14"], [100, 300])).strftime(form)
    for where, kept in (("day=2020-03-13", "100"), ("day!=2020-03-13", "300")):
        card = clingate.check_predictions(table.assign(day=days), label="label", score="risk", where=where)
        assert dict(card.scenarios[0].data.facts)["Rows kept"] == kept
        assert "no row has" not in warnings_of(card)


def test_a_measurement_is_named_and_described_and_its_copy_is_noticed(table):
    table = table.assign(copy=table["time"], uric_acid=table["risk"])
    card = clingate.check_predictions(
        table, outcome="regression", label="time", score="copy", describe="uric_acid"
    )
    assert "equals its outcome" in warnings_of(card)
    assert "The outcome is 'time'." in card.scenarios[0].data.notes
    (tripod,) = guidelines(sections(card))
    assert {"15", "20b"} <= {row.number for row in tripod.rows if row.sections}
