"""Attempts to work a suppressed count out of what is shared.

Each attacker lists the counts that fit the numbers. On open data it must find the true one and no other,
which shows that the attack works. On restricted data it must be left guessing.
"""

import csv
import datetime
import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from clingate import InputError, check_predictions, risk_metric
from clingate.cli.app import app
from clingate.core.estimate import Estimate, Limits
from clingate.core.gating import Subject, judge
from clingate.core.run import Run
from clingate.core.scenario import SystemEntry, SystemPlan
from clingate.core.scorecard import DataInfo, SystemInfo
from clingate.core.shareable import rounded
from clingate.core.thresholds import Address, Thresholds
from clingate.engine.plan import Case
from clingate.engine.scores import Score, judged, measure
from clingate.measure.metric import SCORED_FRACTION
from clingate.measure.predictions import Predictions
from clingate.measure.sample import estimate as estimate_of
from clingate.measure.task import Evidence, Measure
from clingate.stats.binomial import clopper_pearson, share
from clingate.tabular.outcomes.binary_metrics import BRIER
from clingate.tabular.outcomes.binary_plots import reliability_diagram
from clingate.text.metrics import ACCURACY

SMALL = range(1, 11)
NO_GATES = Thresholds(gates=())
BOTH = pytest.mark.parametrize("sensitivity", ["open", "restricted"])


def assert_recovered_only_if_open(guesses, truth, sensitivity):
    assert truth in guesses
    assert len(guesses) == 1 if sensitivity == "open" else len(guesses) >= 5, guesses


def fits(shown, number):
    """Whether a number could be the one behind a cell's value."""
    slack = (shown["rounded_to"] or 0) / 2 + 1e-13
    return shown["value"] is None or abs(shown["value"] - number) <= slack


@pytest.fixture
def shared(tmp_path, monkeypatch):
    """Runs `clingate check predictions`, and gives the cells, which scorecard.csv must repeat exactly."""
    monkeypatch.chdir(tmp_path)

    def check(table, sensitivity, *options):
        table.to_csv("risks.csv", index=False)
        command = ["check", "predictions", "risks.csv", "--label=died", "--score=risk", "--cutoff=0.5"]
        result = CliRunner().invoke(app, [*command, "-v", f"--sensitivity={sensitivity}", *options])
        assert result.exit_code in (0, 1), result.output
        cells = json.loads((tmp_path / "reports/scorecard.json").read_text())["cells"]
        with (tmp_path / "reports/scorecard.csv").open(newline="") as stream:
            for cell, row in zip(cells, csv.DictReader(stream), strict=True):
                for key in ("value", "low", "high", "n", "events"):
                    assert (float(row[key]) if row[key] else None) == cell[key]
        return {(cell["metric"], cell["slice"]): cell for cell in cells}

    return check


def cohort(group, found, missed, flagged, cleared):
    """Patients with these four counts at a cut-off of 0.5."""
    counts = (found, missed, flagged, cleared)
    spread = np.random.default_rng(sum(counts)).uniform(0.01, 0.49, sum(counts))
    risk = np.repeat([0.5, 0, 0.5, 0], counts) + spread
    return pd.DataFrame({"group": group, "died": np.repeat([1, 1, 0, 0], counts), "risk": risk})


@BOTH
def test_a_gap_and_the_overall_rate_do_not_give_one_groups_missed_events(shared, sensitivity):
    table = pd.concat([cohort("a", 67, 4, 30, 120), cohort("b", 45, 38, 32, 125)])
    cells = shared(table, sensitivity, "--group=group")
    a, b = (cells["auroc", f"group={name}"]["events"] for name in "ab")
    found = round(cells["sensitivity", None]["value"] * (a + b))
    gap = cells["equalized_odds_gap", "group"]
    guesses = [lost for lost in SMALL if fits(gap, (a - lost) / a - (found - a + lost) / b)]
    assert_recovered_only_if_open(guesses, 4, sensitivity)


@BOTH
def test_the_digits_of_a_groups_auroc_do_not_give_the_size_of_a_rare_group(shared, sensitivity):
    table = pd.concat([cohort("common", 90, 41, 60, 217), cohort("rare", 2, 1, 1, 3)])
    cells = shared(table, sensitivity, "--group=group")
    whole, common = cells["auroc", None], cells["auroc", "group=common"]

    def possible(events, others):
        pairs = (whole["events"] - events) * (whole["n"] - whole["events"] - others)
        return fits(common, round(common["value"] * pairs) / pairs)

    guesses = {sum(rare) for rare in product(range(11), repeat=2) if sum(rare) in SMALL and possible(*rare)}
    assert_recovered_only_if_open(guesses, 7, sensitivity)


@BOTH
def test_the_metrics_of_a_yes_or_no_score_do_not_give_its_misses(shared, sensitivity):
    table = cohort("a", 77, 6, 40, 190)
    cells = shared(table.assign(risk=np.where(table["risk"] > 0.5, 0.9, 0.1)), sensitivity)

    def possible(missed, flagged):
        wrong = (missed + flagged) / 313
        ranked = 1 - (missed / 83 + flagged / 230) / 2
        return fits(cells["auroc", None], ranked) and fits(cells["brier", None], 0.01 + 0.8 * wrong)

    guesses = {missed for missed, flagged in product(SMALL, range(230)) if possible(missed, flagged)}
    assert_recovered_only_if_open(guesses, 6, sensitivity)


def shown(estimate, sensitivity="restricted"):
    address = Address("demo", "s", "m", "accuracy", None, None, False, "own")
    subject = Subject(address, "accuracy", restricted=sensitivity == "restricted")
    return judge(subject, estimate, NO_GATES, datetime.date.today())


@BOTH
@pytest.mark.parametrize(
    ("items", "lost", "right"), [(40, 3, 17), (120, 7, 71), (150, 2, 148), (600, 9, 480)]
)
def test_a_rate_and_its_interval_do_not_give_the_items_that_were_lost(sensitivity, items, lost, right):
    def numbers(hits, n):
        low, high = clopper_pearson(hits, n)
        cell = shown(Estimate(value=hits / n, low=low, high=high, n=n).uncounted(), sensitivity)
        return cell.value, cell.low, cell.high, cell.reason

    seen = numbers(right, items - lost)
    near = range(max(right - 12, 0), right + 13)
    guesses = [g for g in SMALL if any(numbers(k, items - g) == seen for k in near if k <= items - g)]
    assert_recovered_only_if_open(guesses, lost, sensitivity)


def case_of(sensitivity, **measure_fields):
    system = SystemPlan("m", "m", SystemEntry(fixture=""))
    return Case("s", "demo", sensitivity, system, Measure(metric=ACCURACY, **measure_fields))


def outcome(case, baseline=None):
    evidence = Evidence(Run(pd.DataFrame()), case.restricted)
    data = DataInfo(title="", sensitivity=case.sensitivity, digest="")
    system = SystemInfo(name="m", role="candidate")
    return judged(Score(case, measure(case, evidence, baseline), data, system), NO_GATES)


def rate(hits, n):
    return share(np.arange(n) < hits)


@BOTH
def test_the_bins_of_a_plot_do_not_add_up_to_a_hidden_total(sensitivity):
    generator = np.random.default_rng(0)
    risks = generator.uniform(0.3, 0.7, 593)
    predictions = Predictions.of(generator.random(593) < risks, risks, restricted=True)
    drawn = {"exhibits": lambda _: [reliability_diagram(predictions)]}
    (plot,) = outcome(case_of(sensitivity, compute=lambda _: rate(300, 593).uncounted(), **drawn)).exhibits
    points, totals = plot.series[1], {0}
    for index, height in enumerate(points.y):
        sizes = [
            n
            for n in range(55, 65)
            if not points.low
            or np.isclose(clopper_pearson(round(height * n), n)[0], points.low[index], 0, 1e-9)
            if abs(round(height * n) / n - height) <= (1e-12 if points.low else 0.025)
        ]
        totals = {total + n for total in totals for n in sizes}
    assert_recovered_only_if_open([lost for lost in SMALL if 600 - lost in totals], 7, sensitivity)


@BOTH
def test_a_withheld_part_is_not_the_whole_less_the_other_parts(sensitivity):
    parts = {"name": rate(397, 400), "date": rate(850, 900), "place": rate(560, 640)}
    cells = outcome(case_of(sensitivity, compute=lambda _: parts, by="type")).cells
    misses, sizes = {0}, {"date": 900, "place": 640}
    for cell in cells[1:]:
        n = sizes[cell.slice]
        misses = {m + k for m in misses for k in range(n) if fits(cell.model_dump(), 1 - k / n)}
    assert_recovered_only_if_open([own for own in SMALL if 133 - own in misses], 3, sensitivity)


def test_a_change_does_not_show_an_end_that_is_withheld():
    before = Evidence(Run(pd.DataFrame()), restricted=True)
    case = case_of(
        "restricted",
        compute=lambda evidence: rate(80 if evidence is before else 115, 120),
        change=lambda _now, _before: Estimate(value=35 / 120, low=0.2, high=0.4, n=120),
    )
    (cell,) = outcome(replace(case, is_change=True), before).cells
    assert (cell.withheld, cell.value, cell.before, cell.after) == (True, None, None, None)


def test_a_task_that_forgets_to_withhold_a_small_rate_is_overruled():
    for estimate in (Estimate(value=3 / 200, n=200), Estimate(value=0.4321, n=200, events=196)):
        assert (shown(estimate).value, shown(estimate).withheld) == (None, True)
    assert shown(Estimate(value=11 / 200, n=200)).value == 0.055


@BOTH
def test_a_task_that_counts_only_its_scored_items_does_not_give_those_it_lost(sensitivity):
    def score(case, **fields):
        data = DataInfo(title="", sensitivity=sensitivity, digest="")
        measured = measure(case, Evidence(Run(pd.DataFrame()), case.restricted))
        return Score(case, measured, data, SystemInfo(name="m", role="candidate"), **fields)

    case = replace(case_of(sensitivity, compute=lambda _: rate(300, 596)), coverage=(SCORED_FRACTION.name,))
    coverage = Measure(metric=SCORED_FRACTION, compute=lambda _: Estimate(value=596 / 600, n=600))
    (cell,) = judged(score(case, prerequisites=(score(replace(case, measure=coverage)),)), NO_GATES).cells
    sizes = [n for n in range(590, 600) if cell.n in (n, None)]
    guesses = [600 - n for n in sizes if fits(cell.model_dump(), round(cell.value * n) / n)]
    assert_recovered_only_if_open(guesses, 4, sensitivity)


@pytest.mark.parametrize(
    ("score", "withheld", "is_rounded"),
    [
        (lambda died, risks, weights: weights @ (died & (risks < 0.5)) / (weights @ died), True, False),
        (lambda died, risks, weights: weights @ (died & (risks < 0.5)), True, False),
        (
            lambda died, risks, weights: weights @ (died & (risks < 0.5)) / (weights @ (risks < 0.5)),
            False,
            True,
        ),
        (lambda died, risks, weights: weights @ died / (weights @ risks), False, False),
    ],
    ids=["share of the events", "count", "share of other rows", "no ratio of counts"],
)
def test_a_users_metric_does_not_spell_out_a_small_count(score, withheld, is_rounded):
    table = cohort("a", 67, 4, 30, 123)
    metric = risk_metric("own", score, dimension="accuracy", better="lower", meaning="")
    cell = shown(
        estimate_of(metric, Predictions.of(table["died"], table["risk"], restricted=True, replicates=200))
    )
    assert (cell.withheld, cell.rounded_to is not None) == (withheld, is_rounded)


@pytest.mark.parametrize(
    "text",
    [
        "zq17,1,0.83\nzq18,0,0.21\n",
        "zq17,yes,high\nzq18,no,low\n",
        "Zq Quill,dead,1950-03-02\nAl Bo,alive,1961-01-09\n",
    ],
)
def test_the_error_for_a_table_with_no_header_does_not_quote_its_first_row(text, tmp_path):
    (tmp_path / "risks.csv").write_text(text)
    for table in (pd.read_csv(tmp_path / "risks.csv"), tmp_path / "risks.csv"):
        with pytest.raises(InputError, match=r"header|column names") as error:
            check_predictions(table, label="died", score="risk")
        assert not any(
            cell in str(error.value).replace(str(tmp_path), "")
            for cell in text.split("\n")[0].split(",")[::2]
        )


def test_being_estimable_does_not_give_away_a_count_of_exactly_ten():
    def estimable(events):
        predictions = Predictions.of(np.arange(300) < events, np.linspace(0.1, 0.9, 300), restricted=True)
        return BRIER.shortfall(predictions) is None

    assert [estimable(events) for events in (9, 10, 11)] == [False, False, True]


@given(
    st.lists(st.floats(0, 1), min_size=3, max_size=3),
    st.sampled_from([0.01, 0.02, 0.05, 0.1]),
    st.sampled_from([Limits(min=0.7), Limits(max=0.05), Limits(min=0.975), Limits(min=0.4, max=0.6)]),
)
def test_rounded_numbers_never_contradict_the_verdict(numbers, step, limits):
    low, value, high = sorted(round(number, 4) for number in numbers)
    exact = Estimate(value=value, low=low, high=high, step=step)
    blurred = rounded(exact, limits)
    assert blurred.low <= low + 1e-9
    assert blurred.high >= high - 1e-9
    assert abs(blurred.value - value) <= step + 1e-9
    assert limits.verdict(blurred, by_value=True) == limits.verdict(exact, by_value=True)
    assert (limits.verdict(blurred) == "pass") == (limits.verdict(exact) == "pass")
