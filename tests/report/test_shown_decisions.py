"""Every output on decisions, screens, patients who are not covered, and values with no interval."""

import csv
import html
import io
import json
import re

import pytest

from clingate.core.estimate import Limits
from clingate.core.scorecard import SCREENS_PROVE_NOTHING, Decision, Policy, SystemInfo
from clingate.report import decisions, quarto, tracking_client, views
from clingate.report.checklist import checklist
from clingate.report.figures import case_images
from clingate.report.output import cells_csv, reviewer_report, summary, summary_fragment
from clingate.report.plots import gauge
from clingate.report.terminal import details, score_matrix
from clingate.report.tracking import write_dvc_metrics
from clingate.report.tradeoffs import tradeoff

WHY = "It is <known> to be unfit."
PASSING = {"gate": Limits(min=0.6), "policy": Policy(), "verdict": "pass"}
EXPECTED = {
    "gate": Limits(min=0.95),
    "policy": Policy(),
    "verdict": "fail",
    "expected": WHY,
    "system": "unfit",
}
SCREENED = {
    "gate": Limits(min=0.7),
    "policy": Policy(decide="screen"),
    "verdict": "no_harm_found",
    "detectable": Limits(min=0.65),
    "column": "site",
}
BARE = {"low": None, "high": None, "method": "no interval"}
GREEN = "\x1b[32m"


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", "", page, flags=re.S)).split())


def first_page(card):
    return reviewer_report(card).partition('<section id="first-page">')[2].partition('id="checklist"')[0]


def ruled(**rulings):
    return [Decision(scenario="s", system=name, decision=ruling) for name, ruling in rulings.items()]


@pytest.fixture
def outputs(tmp_path):
    """Gives the words of each output that people read."""

    def render(card):
        return {
            "first page": text_of(first_page(card)),
            "pytest.html": text_of(summary_fragment(card)),
            "terminal": score_matrix(card, verbose=True),
            "summary": html.unescape(summary(card)),
            "quarto": html.unescape((quarto.write_project(card, tmp_path) / "_results.qmd").read_text()),
            "notebook": text_of(card._repr_html_()),
        }

    return render


@pytest.fixture
def dvc(tmp_path):
    return lambda card: {
        p.stem: json.loads(p.read_text()) for p in write_dvc_metrics(card, tmp_path).iterdir()
    }


@pytest.fixture
def unfit(card, cell):
    """An evaluation that exits 0, in which one system passes and one is blocked as expected."""
    failed = [cell(f"metric_{n}", **EXPECTED, reason=f"Sentence {n}.") for n in range(30)]
    failed += [cell(f"leak_{n}", "privacy", **EXPECTED, reason=f"leak_{n} is high.") for n in range(6)]
    return card(cell(**PASSING), *failed, decisions=ruled(m="passes", unfit="blocked"))


def test_a_system_that_is_blocked_as_expected_never_reads_as_a_pass(unfit, outputs):
    assert not unfit.blocked
    for name, text in outputs(unfit).items():
        assert "blocked, as expected" in text, name
        assert WHY in text, name
        assert not re.search("Nothing blocks|Every gate is met", text), name
        assert all(re.search(f"leak.{n}", text) for n in range(6)), name
    assert 'class="verdict fails' in first_page(unfit)
    assert "6 privacy gates fail, as expected." in first_page(unfit)
    assert "<known>" not in reviewer_report(unfit) + summary(unfit) + unfit._repr_html_()


def test_the_details_end_with_each_decision_and_a_short_list_of_what_fails(unfit):
    assert details(unfit).splitlines()[-5:] == [
        "s, m: passes. 1 of 1 gate met.",
        "s, unfit: blocked, as expected. 0 of 36 gates met.",
        f"    Expected to be blocked: {WHY}",
        "    Fails on privacy: leak_0, leak_1, leak_2, leak_3, leak_4 and leak_5.",
        "    Fails: metric_0, metric_1, metric_2 and 27 more.",
    ]
    assert " ".join(score_matrix(unfit).split()).endswith(f"{decisions.headline(unfit)}.")
    assert "Sentence" not in score_matrix(unfit, verbose=True)
    assert "Sentence 29." in reviewer_report(unfit)
    assert GREEN not in score_matrix(unfit, colour=True).splitlines()[-1]


def test_programs_are_told_of_a_system_that_is_blocked_as_expected(unfit, dvc):
    rows = {row["system"]: row for row in csv.DictReader(io.StringIO(cells_csv(unfit)))}
    assert [(row["decision"], row["expected"]) for row in rows.values()] == [("passes", ""), ("blocked", WHY)]
    files = dvc(unfit)
    assert files["all"]["verdict"] == tracking_client.headline_tags(unfit)["verdict"] == "blocked as expected"
    assert (files["s.m"]["decision"], files["s.unfit"]["decision"]) == ("passes", "blocked, as expected")
    assert tracking_client.decisions(unfit)["s/unfit.decision"] == "blocked, as expected"


def test_an_error_is_never_as_expected(card, cell):
    broken = cell("ece", system="unfit", value=None, verdict="error", blocking=True)
    (candidate,) = decisions.candidates(card(cell(**EXPECTED), broken, decisions=ruled(unfit="blocked")))
    assert (candidate.decision, candidate.tone) == ("blocked", "blocks")


def test_only_a_system_without_a_decision_is_not_known(card, cell, outputs):
    whole = card(cell(**PASSING), complete=False, decisions=ruled(m="passes"))
    for name, text in outputs(whole).items():
        assert (
            bool(re.search("passes|Yes: ", text)),
            "not known" in text.lower(),
            "partial" in text.lower(),
        ) == (1, 0, 1), name
    marked = SystemInfo(name="cut", role="candidate", expected=WHY)
    cells = cell(**PASSING), cell(**PASSING, system="cut")
    cut = card(*cells, complete=False, decisions=ruled(m="passes"), info={"systems": [marked]})
    assert re.search(
        "1 of 2 systems may ship.*No decision: evaluated only in part cut", text_of(first_page(cut))
    )
    assert "cut: not known." in score_matrix(cut)
    assert WHY in details(cut)


def test_a_screen_is_no_pass_and_says_what_it_could_have_seen(card, cell, outputs):
    weakest = {**SCREENED, "detectable": Limits(min=0.52)}
    made = card(cell(**PASSING), cell(**SCREENED, slice="site=a"), cell(**weakest, slice="site=b"))
    for name, text in outputs(made).items():
        assert (SCREENS_PROVE_NOTHING in text, "below 0.52" in text) == (True, True), name
        assert "very gate is met" not in text, name
        assert "1 of 1 gate met; 2 screens found no harm." in text, name
    assert not any(GREEN in line for line in score_matrix(made, colour=True).splitlines() if "site" in line)
    assert not any("\u2713" in line for line in summary(made).splitlines() if "site" in line)
    box = re.search(r'<td class="partly_screened" data-of="accuracy".*?</td>', first_page(made), re.S)[0]
    assert re.search(r"1 met, 2 only screened", text_of(box))
    assert decisions.tone(made) == "pass"
    assert decisions.tone(card(cell(**SCREENED))) == "screened"


def test_two_hundred_screened_sites_take_one_line_and_hide_no_failure(card, cell):
    sites = [cell(**SCREENED, slice=f"site={n}", value=0.7 + n / 1000) for n in range(1, 200)]
    sites.append(cell(**SCREENED, slice="site=(small levels)", value=None, withheld=True))
    harmed = cell(**{**SCREENED, "verdict": "fail", "detectable": None}, slice="site=bad", blocking=True)
    for text in (details(card(*sites, harmed)), summary(card(*sites, harmed))):
        (folded,) = (line for line in text.splitlines() if "site: 200 slices" in line)
        assert "0.701..0.899, 1 withheld" in folded
        assert "site=bad" in text
        assert len(text.splitlines()) < 40


def test_the_patients_that_no_gate_covers_and_every_notice_are_shown(card, cell, outputs, dvc):
    notices = [f"Notice {n}." for n in range(20)]
    made = card(cell(**PASSING), cell(**SCREENED, slice="site=a", uncovered=0.12), notices=notices)
    for name, text in outputs(made).items():
        assert all(notice in text for notice in notices), name
        assert text.count("12% of the patients are at sites with too little data to judge") == 1, name
    row = list(csv.DictReader(io.StringIO(cells_csv(made))))[1]
    assert (row["uncovered"], row["detectable_min"], row["decide"]) == ("0.12", "0.65", "screen")
    assert dvc(made)["s.m"]["uncovered"] == 0.12
    assert tracking_client.metrics(made)["s/m/auroc/site/a.uncovered"] == 0.12


def test_a_value_with_no_interval_says_so_and_is_neither_drawn_nor_ranked(card, cell, outputs, dvc):
    bare = cell(**SCREENED, **BARE, slice="site=(small levels)", value=0.5)
    made = card(
        cell(**PASSING, value=0.85),
        bare,
        cell(**SCREENED, slice="sex=F").model_copy(update={"column": "sex"}),
    )
    shown = outputs(made) | {"report": text_of(reviewer_report(made))}
    for name in ("terminal", "summary", "quarto", "report"):
        assert re.search(r"0\.50?0?\W*no interval", shown[name]), name
    assert (gauge(bare), list(case_images([bare], []))) == (None, [])
    assert tradeoff(views.sections(card(cell(**BARE), cell("mia_auroc", "privacy")))[0]) is None
    assert (dvc(made)["s.m"]["auroc"], dvc(made)["s.m"]["auroc screened"]) == (0.85, 0.8)


@pytest.mark.parametrize("gate", [None, Limits(max=8)])
def test_a_missing_guarantee_fails_in_every_output(card, cell, outputs, dvc, gate):
    finding = "is missing: the scenario asks for a guarantee."
    fields = {"verdict": "fail", "blocking": True, "finding": finding, "reason": f"epsilon_spent {finding}"}
    breach = cell(
        "epsilon_spent", "privacy", value=None, low=None, high=None, gate=gate, policy=Policy(), **fields
    )
    for others in (0, 5, 50):
        failed = (cell(**{**PASSING, **fields, "finding": "", "reason": str(n)}) for n in range(others))
        assert finding in text_of(first_page(card(breach, *failed)))
    assert all(finding in text for text in outputs(card(breach)).values())
    assert dvc(card(breach))["s.m"]["epsilon_spent"] == "fail"


def test_a_gap_that_a_small_level_refutes_keeps_its_own_sentence(card, cell):
    refuted = {
        "value": 0.04,
        "gate": Limits(max=0.1),
        "policy": Policy(),
        "verdict": "fail",
        "blocking": True,
    }
    gaps = [cell("equalized_odds_gap", **refuted, slice=by, finding=f"is worse by {by}.") for by in "abc"]
    assert all(f"is worse by {by}." in first_page(card(*gaps)) for by in "abc")


@pytest.mark.parametrize(
    ("rulings", "ending"),
    [
        (["blocked"] * 2, ": neither system may ship"),
        (
            ["blocked", "blocked", "undecided"],
            ": none of the 3 systems may ship (1 is undecided, 2 are blocked)",
        ),
    ],
)
def test_a_headline_with_no_pass_says_so_once(card, cell, rulings, ending):
    named = dict(zip("abc", rulings, strict=False))
    made = card(*(cell(**EXPECTED | {"system": name}) for name in named), decisions=ruled(**named))
    assert decisions.headline(made).endswith(ending)


def test_an_undecided_system_is_not_counted_as_blocked(card, cell, outputs):
    unsure = cell(**EXPECTED | {"verdict": "inconclusive", "system": "unsure"})
    rulings = ruled(m="passes", unfit="blocked", unsure="undecided")
    made = card(cell(**PASSING), cell(**EXPECTED), unsure, decisions=rulings)
    assert decisions.headline(made).endswith("1 of 3 systems may ship, 1 is undecided and 1 is blocked")
    groups = "May ship m . Undecided: may not ship yet unsure . Blocked: may not ship unfit"
    assert all(re.search(groups, outputs(made)[name]) for name in ("first page", "pytest.html", "notebook"))


def test_every_matrix_gives_the_score_with_its_interval_and_limit(card, cell, outputs):
    shown = outputs(card(cell(**PASSING)))
    for name in ("first page", "pytest.html", "notebook", "summary"):
        assert re.search(r"Score matrix.*AUROC\D*0.800\D*0.700 to 0.900\D*\u2265 0.6", shown[name], re.S), (
            name
        )


def test_a_box_says_when_only_its_value_meets_the_limit(card, cell, outputs):
    by_value = cell(gate=Limits(min=0.75), policy=Policy(decide="estimate"), verdict="pass")
    shown = outputs(card(by_value))
    assert re.search(r"0\.75\*.*\* decided on the value", shown["first page"])
    assert "met on the value" in shown["summary"]
    assert "*" not in outputs(card(cell(**PASSING)))["first page"]


@pytest.mark.parametrize("alone", [True, False])
def test_a_users_own_data_is_never_called_the_demo(card, cell, outputs, alone):
    made = card(cell(**PASSING), info={"own_data": True})
    shipped = made.scenarios[0].model_copy(update={"id": "shipped", "own_data": False})
    made = made if alone else made.model_copy(update={"scenarios": (*made.scenarios, shipped)})
    texts = [*outputs(made).values(), text_of(reviewer_report(made)), str(tracking_client.settings(made))]
    assert [text for text in texts if "demo" in text] == []
    assert json.loads(made.to_json())["profile"] == "demo"
    assert "Profile: demo" in summary(card(cell(**PASSING)))


def test_the_checklist_takes_no_pool_and_no_small_level_for_a_subgroup(card, cell):
    def subgroups(*cells):
        made = card(*cells)
        return next(item for item in checklist(made, views.sections(made)) if "Subgroups" in item.asks)

    pool = cell("auroc", "fairness", slice="race=(small levels)")
    assert subgroups(pool).state == "not met"
    assert subgroups(cell("auroc", "fairness", slice="race=A", n=60, **BARE)).state == "not met"
    hidden = [cell(metric, "fairness", slice="race=A", n=None) for metric in ("auroc", "ppv")]
    item = subgroups(pool, *hidden)
    assert (item.state, "were pooled" in item.evidence) == ("met", True)
