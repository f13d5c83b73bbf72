"""The shipped screens stop harm to a group or a site, and let true risks through."""

import numpy as np
import pytest
from scipy import special

from clingate.core.estimate import Estimate, Limits
from clingate.core.margins import Contrast, Margins
from clingate.core.screen import contrasts_of, screen
from clingate.report import decisions

VERSION_1 = """
gates: [{metric: auroc, min: 0.7}, {metric: equalized_odds_gap, max: 0.1}, {metric: site_gap, max: 0.05}]
"""


def failed(card):
    return {(cell.metric, cell.slice) for cell in card.cells if cell.verdict == "fail" and cell.blocking}


def cell_of(card, metric, slice_=None):
    (cell,) = (cell for cell in card.cells if (cell.metric, cell.slice) == (metric, slice_))
    return cell


def shifted(table, rows, odds):
    return table.assign(risk=special.expit(special.logit(table["risk"]) + np.log(odds) * rows))


def normal(value, error):
    return Margins.of_interval(value, value - 1.96 * error, value + 1.96 * error)


@pytest.mark.parametrize(
    ("value", "below_rest", "screens", "harm"),
    [
        (0.60, 0.00, 1, True),  # Every level shares it.
        (0.68, 0.15, 1, True),
        (0.68, 0.01, 1, False),
        (0.72, 0.15, 1, False),  # Worse than the rest, and within the limit.
        (0.65, 0.00, 1, True),
        (0.65, 0.00, 100, False),
    ],
)
def test_a_screen_needs_the_limit_and_significance(value, below_rest, screens, harm):
    contrast = Contrast(own=normal(value, 0.02), rest=normal(-below_rest, 0.025))
    assert (screen([contrast], Limits(min=0.7), screens).harm is not None) == harm


def test_the_harm_that_could_be_seen_is_seen_four_times_in_five():
    limits, error = Limits(max=0.1), 0.04
    edge = screen([Contrast(own=normal(0, error), rest=normal(0, error))], limits, 20).detectable.max
    drawn = [normal(value, error) for value in np.random.default_rng(0).normal(edge, error, 1000)]
    seen = np.mean([screen([Contrast(own=own, rest=own)], limits, 20).harm is not None for own in drawn])
    assert seen == pytest.approx(0.8, abs=0.05)


def test_an_interval_that_stops_at_zero_is_no_evidence():
    contrasts = contrasts_of(Estimate(value=0.15, low=0, high=0.3), is_difference=True)
    assert screen(contrasts, Limits(max=0.1), 1).harm is None


def test_true_risks_pass_and_no_screen_is_called_a_pass(check, cohort):
    card = check(cohort(), groups=["arm"])
    screened = [cell for cell in card.cells if cell.policy and cell.policy.decide == "screen"]
    assert [ruling.decision for ruling in card.decisions] == ["passes"]
    assert {(cell.verdict, cell.uncovered) for cell in screened} == {("no_harm_found", 0)}
    assert {cell.metric for cell in screened} >= {"auroc", "observed_to_expected", "equalized_odds_gap"}
    assert all(cell.detectable for cell in screened)


@pytest.mark.parametrize("odds", [0.01, 3])
def test_rare_events_with_the_wrong_total_block(check, cohort, odds):
    card = check(shifted(cohort(10_000, 0.02), True, odds))
    assert ("observed_to_expected", None) in failed(card)


@pytest.mark.parametrize("column", ["groups", "site"])
def test_one_levels_odds_block(check, cohort, column):
    table = cohort()
    card = check(shifted(table, table["arm"] == "c", 0.2), **{column: "arm"})
    assert ("observed_to_expected", "arm=c" if column == "groups" else "c") in failed(card)


def test_harm_that_every_site_shares_blocks(check, cohort):
    generator, table = np.random.default_rng(1), cohort(6000)
    rate = table["arm"].map({"a": 0.05, "b": 0.3, "c": 0.6})
    table = table.assign(died=generator.random(6000) < rate, risk=rate + generator.normal(0, 0.002, 6000))
    card = check(table, site="arm")
    assert cell_of(card, "auroc").verdict == "pass"
    assert failed(card) >= {("auroc", site) for site in "abc"}


@pytest.mark.parametrize("thresholds", [None, VERSION_1], ids=["shipped", "version 1"])
def test_small_sites_are_pooled(check, cohort, thresholds):
    table = cohort(6000).assign(
        site=lambda rows: np.where(rows["id"] < 2000, rows["id"] // 100, -1 - rows["id"] % 2)
    )
    assert not check(table, thresholds and thresholds.replace("0.05", "0.1"), site="site").blocked
    table.loc[:1999, "risk"] = np.random.default_rng(1).permutation(table["risk"][:2000])
    assert ("site_gap", "(small levels)") in failed(check(table, thresholds, site="site"))


@pytest.mark.parametrize("thresholds", [None, VERSION_1], ids=["shipped", "version 1"])
def test_a_group_whose_nine_events_are_all_missed_blocks(check, cohort, thresholds):
    table = cohort(12_000).assign(arm=lambda rows: (rows["id"] % 2).astype(str))
    group = table.index[table["died"] == 0][:1209]
    table.loc[group, "arm"] = "z"
    table.loc[table.loc[group, "risk"].nsmallest(9).index, "died"] = 1
    cell = cell_of(check(table, thresholds, groups=["arm"]), "equalized_odds_gap", "arm")
    assert (cell.verdict, "the sensitivity for z is lower" in cell.reason) == ("fail", True)


def test_the_patients_that_a_screen_cannot_cover_are_stated(check, cohort):
    table = cohort()
    table.loc[:199, ["arm", "died", "risk"]] = ["z", 0, 0.001]
    card = check(table, groups=["arm"])
    cell = cell_of(card, "auroc", "arm=z")
    assert (card.blocked, cell.standing, cell.uncovered) == (False, "uncovered", 0.05)
    assert "5%" in decisions.candidates(card)[0].evidence
    assert card.to_frame()["uncovered"].max() == 0.05


def test_a_value_from_few_events_is_shown_and_decides_nothing(check, cohort):
    from sklearn.metrics import roc_auc_score

    table = cohort(150)
    cell = cell_of(check(table, "gates: [{metric: auroc, min: 0.6, decide: estimate}]"), "auroc")
    assert cell.value == pytest.approx(roc_auc_score(table["died"], table["risk"]))
    assert (cell.low, cell.verdict, cell.blocking) == (None, "not_estimable", True)


def test_a_restricted_level_with_few_events_shows_no_number(check, cohort):
    table = cohort()
    table.loc[:199, ["arm", "died"]] = [["z", int(row < 4)] for row in range(200)]
    cells = [
        cell for cell in check(table, groups=["arm"], sensitivity="restricted").cells if cell.slice == "arm=z"
    ]
    assert {(cell.value, cell.events, cell.detectable) for cell in cells} == {(None, None, None)}


@pytest.mark.parametrize(
    ("column", "options", "screened"),
    [
        *[(name, {}, False) for name in ("age", "AGEGR1", "Age band", "anchor_age")],
        *[(name, {}, True) for name in ("stage", "agency")],
        ("stage", {"risk_factors": "stage"}, False),
    ],
)
def test_error_rates_by_a_risk_factor_are_only_reported(check, cohort, column, options, screened):
    table = cohort(3000)
    noisy = special.logit(table["risk"]) + np.random.default_rng(1).normal(0, 2, 3000)
    card = check(table.assign(**{column: noisy > -2}), groups=[column], **options)
    cell = cell_of(card, "equalized_odds_gap", column)
    assert (cell.verdict, "risk factor" in cell.note) == (("fail", False) if screened else ("reported", True))


def test_a_change_is_screened_by_group_and_at_the_cut_off(check, cohort):
    old, generator = cohort(8000), np.random.default_rng(1)
    noise = generator.normal(size=8000)

    def against_old(odds):
        return failed(check(shifted(old, True, odds), id="id", baseline=old, groups=["arm"], cutoff=0.2))

    assert not against_old(np.exp(0.1 * noise))
    assert ("auroc_change", "arm=c") in against_old(np.exp(1.2 * noise * (old["arm"] == "c")))
    assert ("sensitivity_change", None) in against_old(0.7)


def test_the_change_in_a_group_with_few_events_is_screened(check, cohort):
    old = cohort(6000).assign(arm=lambda rows: np.where(rows["id"] < 200, "z", "a"))
    noise = np.random.default_rng(1).normal(size=6000)

    def change_in_z(spread, thresholds=None):
        new = shifted(old, True, np.exp(spread * noise * (old["arm"] == "z")))
        return cell_of(check(new, thresholds, id="id", baseline=old, groups=["arm"]), "auroc_change", "arm=z")

    assert (change_in_z(0.1).verdict, change_in_z(0.1).low) == ("no_harm_found", None)
    assert change_in_z(6).verdict == "fail"
    assert change_in_z(0.1, "gates: [{metric: auroc_change, min: -0.02}]").verdict == "reported"


def test_a_group_with_no_scores_is_named(check, cohort):
    table = cohort()
    card = check(table.assign(risk=table["risk"].mask(table["arm"] == "c")), groups=["arm"])
    assert any("'arm' is c" in warning and "15% of" in warning for warning in card.scenarios[0].data.warnings)
