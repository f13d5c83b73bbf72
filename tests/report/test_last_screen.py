"""The terminal's last screen."""

import re

import pytest

from clingate.core.estimate import Limits
from clingate.core.scorecard import Decision, Policy
from clingate.report import decisions
from clingate.report.last_screen import HEIGHT
from clingate.report.terminal import score_matrix

GATED = {"gate": Limits(min=0.7), "policy": Policy()}
PASSING = {**GATED, "verdict": "pass"}
FAILING = {**GATED, "verdict": "fail", "blocking": True, "value": 0.6}
SCREENED = {"gate": Limits(min=0.7), "policy": Policy(decide="screen"), "verdict": "no_harm_found"}


@pytest.fixture(params=[80, 100])
def screen(request, monkeypatch):
    """Gives a scorecard's screen as one line of words, having checked that it fits."""
    monkeypatch.setenv("COLUMNS", str(request.param))

    def words(card, height=HEIGHT):
        lines = score_matrix(card).splitlines()
        assert (len(lines) <= height, max(map(len, lines)) <= request.param) == (True, True), "\n".join(lines)
        return " ".join(" ".join(lines).split())

    return words


def ruled(**rulings):
    return [Decision(scenario="s", system=name, decision=ruling) for name, ruling in rulings.items()]


@pytest.mark.parametrize("blocking", [0, 3, 500])
def test_every_shipped_scenario_at_once_fits_and_accounts_for_each_stopped_system(
    planned_card, screen, blocking
):
    card = planned_card(blocking)
    text = screen(card)
    stopped = [system for system in decisions.candidates(card) if system.tone not in ("pass", "screened")]
    shown = len(re.findall(r": (blocked|undecided|passes with waivers)[.,]", text))
    cut = re.search(r"And (\d+) more systems?", text)
    assert shown + (int(cut[1]) if cut else 0) == len(stopped) > 0


def test_the_failures_of_many_sites_take_one_line(card, cell, screen):
    sites = [cell(**SCREENED, slice=f"h{n}") for n in range(140)]
    sites += [cell(**{**FAILING, "value": 0.6 - n / 1000}, slice=f"bad{n}") for n in range(60)]
    text = screen(card(cell(**PASSING), *sites, decisions=ruled(m="blocked")), height=14)
    assert "auroc fails in 60 of 200 slices; worst bad59: 0.541" in text
    assert "May ship: none." in text


def test_a_gate_that_is_not_estimable_gives_its_cause(card, cell, screen):
    unknown = {**GATED, "verdict": "not_estimable", "blocking": True}
    blank = {**unknown, "value": None, "low": None, "high": None}
    text = screen(
        card(
            cell("a", **blank, note="It needs labels."),
            cell("b", **unknown, reason="b shows nothing."),
            *(cell("c", **blank, slice=name, note="It changed no item.") for name in ("race", "gender")),
        )
    )
    assert "? a undecided: It needs labels. ? b shows nothing." in text
    assert "c undecided in 2 of 2 slices, such as race: It changed no item." in text


def test_after_the_details_nothing_points_to_v(card, cell):
    failures = [cell(f"metric_{n}", **FAILING) for n in range(30)]
    made = card(*failures, problems=[f"Problem {n}." for n in range(30)], loosened=["A limit."] * 30)
    brief, full = score_matrix(made), score_matrix(made, verbose=True)
    assert (brief.count("-v"), full.count("-v")) == (3, 0)
    assert (full.count("(above)"), "more loosened rules." in full) == (2, True)


def test_what_is_cut_is_counted(card, cell, screen):
    failures = [cell(f"metric_{n}", **FAILING) for n in range(30)]
    errors = [
        cell(f"broken_{n}", verdict="error", blocking=True, value=None, reason=f"Cause {n}.")
        for n in range(30)
    ]
    loosened = [f"Rule {n} is looser." for n in range(20)]
    text = screen(card(*failures, *errors, decisions=ruled(m="blocked"), loosened=loosened))
    for shown, cut, total in (
        (r"metric_\d+ fails", r"and (\d+) more \(-v\)", 30),
        (r"Cause \d+", r"And (\d+) more errors", 30),
        (r"Rule \d+", r"(\d+) more loosened rules", 20),
    ):
        assert len(re.findall(shown, text)) + int(re.search(cut, text)[1]) == total


def test_it_says_which_systems_may_ship_and_keeps_undecided_and_screened_apart(card, cell, screen):
    unsure = {**FAILING, "verdict": "inconclusive", "value": 0.71}
    cells = [
        cell(**PASSING, system="good"),
        cell("auroc", "fairness", **SCREENED, system="good", slice="sex=F"),
    ]
    cells += [cell(**unsure, system="unsure"), cell(**FAILING, system="bad")]
    text = screen(card(*cells, decisions=ruled(good="passes", unsure="undecided", bad="blocked")))
    assert all(
        words in text for words in ("unsure: undecided.", "bad: blocked.", "May ship: good. No other may.")
    )
    assert "good \u2713 0.800 a \u25cb 0.800 a unsure ? 0.710 a" in text


def test_a_missed_control_is_named_and_references_get_a_row(card, cell, screen):
    missed = cell(
        **PASSING, system="leak", role="control", control="missed", blocking=True, reason="Not caught."
    )
    cells = [cell(**PASSING), cell(system="dp-1", role="reference", value=0.75), missed]
    text = screen(card(*cells, decisions=ruled(m="undecided")))
    assert all(words in text for words in ("leak: this control blocks.", "Not caught.", "dp-1 0.750"))


def test_one_systems_long_names_fit_too(card, cell, screen):
    long = cell("perturbation_drop", "robustness", **SCREENED, of="c_index", slice="age_band=80 and over")
    assert "0.800" in screen(card(cell(**PASSING), long, decisions=ruled(m="passes")))
