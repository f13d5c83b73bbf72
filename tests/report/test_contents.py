import hashlib
import html
import json
import re
import subprocess

import pytest

import clingate
from clingate.core.errors import InputError
from clingate.core.estimate import Limits
from clingate.core.scorecard import (
    AppliedWaiver,
    Exhibit,
    Guarantee,
    Policy,
    Series,
    SystemInfo,
)
from clingate.core.vocabulary import DIMENSIONS
from clingate.engine.options import Options
from clingate.engine.provenance import suite_provenance
from clingate.engine.suite import load_suite
from clingate.report import decisions, views
from clingate.report.checklist import checklist, guidelines
from clingate.report.labels import Labels
from clingate.report.output import MOST_BYTES, reviewer_report, summary_fragment
from clingate.report.plots import gauge
from clingate.report.privacy import statements
from clingate.report.terminal import score_matrix
from clingate.report.tradeoffs import tradeoff
from clingate.report.views import coverage, sections

FAILING = {"gate": Limits(min=0.95), "policy": Policy(basis="convention", why="A reason."), "verdict": "fail"}
PASSING = {"gate": Limits(min=0.6), "policy": Policy(), "verdict": "pass"}
NO_VALUE = {"value": None, "low": None, "high": None}


def first_page(card):
    page = (
        reviewer_report(card)
        .partition('<section id="first-page">')[2]
        .partition('<section class="chapter')[0]
    )
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def states(card):
    return {item.asks: item.state for item in checklist(card, sections(card))}


def test_the_answer_is_a_plain_yes_only_if_all_ran_and_every_gate_is_met(card, cell):
    waived = cell(**FAILING, waiver=AppliedWaiver(up_to=0.7, why="A demo.", owner="The board"))
    met = card(cell(**PASSING))
    assert "Yes: every gate is met." in first_page(met)
    assert "No: 1 gate fails." in first_page(card(cell(**FAILING, blocking=True)))
    unsure = cell(**FAILING | {"verdict": "inconclusive"}, blocking=True)
    assert "Not on this evidence: 1 gate is undecided." in first_page(card(unsure))
    assert decisions.headline(card(unsure)) == "Undecided"
    assert "No: the evaluation itself is at fault." in first_page(met.with_problem("It broke."))
    assert "this evaluation is partial" in first_page(card(cell(**PASSING), complete=False))
    text = first_page(card(waived, intended_use="Triage <b>only</b>."))
    for words in (
        "Only if you accept 1 waived gate",
        "Triage <b>only</b>.",
        "A demo. It covers values no worse than 0.7, on the word of The board, with no end date.",
        "The limit is a convention, not a regulation. Its reason: A reason.",
    ):
        assert words in text


def test_a_count_of_waivers_does_not_hide_one_on_safety_or_privacy(card, cell):
    waiver = AppliedWaiver(up_to=0, why="A demo.")
    cells = [cell(**FAILING, waiver=waiver, slice=str(n), reason=str(n)) for n in range(9)]
    assert "fail, and" not in decisions.headline(card(*cells))
    unsure = {**FAILING, "verdict": "inconclusive", "waiver": waiver, "finding": "is unsure."}
    cells += [
        cell("mia_auroc", "privacy", **unsure),
        cell("abstention_rate", "safety", **FAILING, waiver=waiver, finding="is low."),
    ]
    assert "Only if you accept 11 waived gates, with failures of safety." in first_page(card(*cells))
    for made in (card(*cells), card(*cells, complete=False), card(*cells).with_problem("It broke.")):
        text = first_page(made)
        assert "1 safety gate fails, and is waived." in text
        assert "Share of unanswerable questions declined is low." in text
        assert "Membership attack AUROC is unsure." in text
    verdict = score_matrix(card(*cells), colour=True).splitlines()[-1]
    assert verdict == "\x1b[33mNothing blocks, with 11 waived. Gates on safety fail, and are waived.\x1b[0m"


def test_a_crowd_of_failing_groups_is_one_finding_that_names_each(card, cell):
    failed = [cell("ece", **FAILING, blocking=True, slice=f"g=s{n}", value=0.5 + n / 100) for n in range(40)]
    text = first_page(card(*failed, cell("ece", **PASSING, slice="g=good"))).partition("What blocks")[2]
    assert "Calibration error does not meet the minimum of 0.95 in 40 of 41 groups. g: s0 n = 500" in text
    assert (text.count("Calibration error"), text.count("A reason."), text.count("g: s")) == (1, 1, 40)


def test_a_grid_of_sites_says_each_note_once_and_shows_only_an_n_that_its_row_shares(card, cell):
    cells = [
        cell(metric, "robustness", slice=f"h{n}", n=size, note=f"It is pooled. {metric} is odd.")
        for metric, size in (("ppv", 123), ("npv", 456))
        for n in range(50, 0, -1)
    ]
    report = reviewer_report(card(*cells))
    assert [report.count(words) for words in ("It is pooled.", "ppv is odd.", ">123<")] == [1, 1, 0]
    assert re.findall(r'"row">(h\d+)<', report) == [f"h{n}" for n in range(1, 51)]


def test_the_cause_of_an_error_is_for_engineers(card, cell):
    made = card(cell("brier", **NO_VALUE, verdict="error", blocking=True, reason="Set `device`."))
    assert "Brier score has no result: an error stopped the test." in first_page(made)
    assert ("device" in first_page(made), "Set <code>device</code>." in summary_fragment(made)) == (
        False,
        True,
    )


def test_a_planted_fault_with_no_result_is_not_counted_as_caught(card, cell):
    caught = cell(**FAILING, system="a", role="control", control="caught")
    broken = cell(**NO_VALUE, system="b", role="control", verdict="error", blocking=True)
    assert "caught 1 of 2 faults" in first_page(card(cell(), caught, broken))


def test_a_metric_that_was_measured_in_part_names_the_part_that_was_not(card, cell):
    lacking = {"value": None, "low": None, "high": None, "unavailable": True, "note": "None was given."}
    made = card(cell(), cell(slice="site", **lacking), cell("ece", slice="site", **lacking))
    assert views.caveats(made) == ["s, m: Not measured: auroc [site], ece. None was given."]


def test_remarks_name_scenarios_and_metrics_in_words(card, cell):
    made = card(cell("judge_macro_f1"), meanings={"judge_macro_f1": "."})
    titled = made.scenarios[0].model_copy(update={"id": "own/s"})
    labels = Labels(made.model_copy(update={"scenarios": (titled,)}))
    assert labels.prose("own/s, my_model: It rests on judge_macro_f1. Gate `<b>`.") == (
        "A scenario, my_model: It rests on judge&#x27;s agreement with people. Gate <code>&lt;b&gt;</code>."
    )


@pytest.mark.parametrize("columns", [(), ("Item", "Reply")])
def test_a_table_of_prose_is_shown_with_or_without_headings(card, cell, columns):
    rows = (("1", "<i>" + "word " * 20),)
    table = Exhibit(name="t", kind="table", title="T", scenario="s", columns=columns, rows=rows)
    report = reviewer_report(card(cell(), exhibits=[table]))
    assert "&lt;i&gt;word" in report
    assert ('data-of="Reply"' in report) == bool(columns)


def test_an_interval_is_drawn_on_its_true_side_of_the_limit(cell):
    drawn = gauge(cell(gate=Limits(min=0.75)))
    (limit,) = drawn.limits
    assert drawn.allowed[0] == limit
    assert (limit - drawn.ends[0]) / (drawn.ends[1] - drawn.ends[0]) == pytest.approx(0.25, abs=0.01)
    assert gauge(cell(gate=Limits(max=0.5))).allowed[1] < gauge(cell(gate=Limits(max=0.5))).ends[0]


def test_a_drawing_tells_no_more_than_the_numbers_beside_it(cell):
    limit = {"gate": Limits(min=0.75), "low": 0.7501, "high": 0.76}
    assert gauge(cell(**limit, value=0.7551)) == gauge(cell(**limit, value=0.7554))
    assert gauge(cell(gate=Limits(min=0.75), **NO_VALUE, withheld=True)) is None
    near = gauge(cell(gate=Limits(max=3), value=2.99, low=None, high=None))
    assert near.limits[0] - near.value < 2


@pytest.mark.parametrize(
    ("sensitivity", "declared", "origin"),
    [
        ("open", "real", "real"),
        ("open", "written", "written"),
        ("open", None, "unstated"),
        ("simulated", "real", "simulated"),
        ("restricted", "semi-synthetic", "semi-synthetic"),
        ("restricted", None, "restricted"),
    ],
)
def test_data_is_called_real_only_where_that_is_known(card, cell, sensitivity, declared, origin):
    made = card(cell(), sensitivity=sensitivity, info={"origin": declared})
    assert f"{views.ORIGINS[origin].capitalize()}: A cohort" in first_page(made)
    assert ("real" in views.scope(made)) == (origin == "real")


def test_a_gap_in_coverage_is_missing_unless_there_is_a_reason(card, cell):
    info = {"planned": ("efficiency",), "not_applicable": {"calibration": "No risks.", "fairness": "No."}}
    (section,) = sections(
        card(
            cell("accuracy"),
            cell("mia_auroc", "privacy", **NO_VALUE, unavailable=True, note="No training rows."),
            cell("mia_auroc", "privacy", system="other", role="reference"),
            cell("group_gap", "fairness", **NO_VALUE, policy=Policy(), verdict="not_estimable"),
            cell("perturbation_drop", "robustness", **NO_VALUE, withheld=True),
            info=info,
            task="language",
        )
    )
    found = {name: coverage(section, name).state for name in DIMENSIONS}
    assert [name for name, state in found.items() if state == "measured"] == ["accuracy", "robustness"]
    assert [name for name, state in found.items() if state == "inapplicable"] == ["calibration"]
    assert coverage(section, "privacy").why == "No training rows."
    assert coverage(section, "efficiency").why == "Its tests were not selected."
    assert coverage(sections(card(cell("brier", "calibration")))[0], "toxicity").state == "inapplicable"


def test_a_scenario_that_was_not_selected_is_missing_from_coverage(planned_card):
    card = planned_card(blocking=0, only="tabular_dp/mortality")
    assert "text_qa/chart_qa" in [each.id for each in card.left_out]
    assert re.search("not run.*Questions on a patient's note", html.unescape(reviewer_report(card)))


def test_each_item_of_the_checklist_can_be_met_and_can_fail(card, cell):
    def evaluation(group=101, perturbations=5, sites=2, low=0.7, plotted=True, **fields):
        plot = {"name": "reliability", "kind": "plot", "title": "", "topic": "calibration", "scenario": "s"}
        return card(
            cell(low=low, high=low and 0.9),
            cell("ece", "calibration"),
            cell("epsilon_spent", "privacy", low=None, high=None),
            cell("auroc", "fairness", slice="sex=F", patients=group),
            *(cell("perturbation_drop", "robustness", slice=f"p{n}") for n in range(perturbations)),
            cell("perturbation_drop", "robustness", slice="worst_case"),
            *(cell("site_gap", "robustness", slice=name) for name in ("a", "b", "ward")),
            data={"external_sites": ("a", "b")[:sites]},
            exhibits=[Exhibit(**plot, system="m", series=[Series(x=[0], y=[0])])] * plotted,
            **{"provenance": {"configuration": "committed", "lock": {"file": "uv.lock"}}, **fields},
        )

    assert set(states(evaluation()).values()) == {"met"}
    for fault, words in [
        ({"low": None}, "interval"),
        ({"group": 100}, "Subgroups"),
        ({"perturbations": 4}, "perturbations"),
        ({"sites": 1}, "external"),
        ({"sensitivity": "simulated"}, "external"),
        ({"plotted": False}, "calibration"),
        ({"provenance": {"lock": {"file": "uv.lock"}}}, "Configuration"),
        ({"provenance": {"configuration": "committed", "lock": {"differs in": "numpy"}}}, "Environment"),
    ]:
        (unmet,) = [asks for asks, state in states(evaluation(**fault)).items() if state != "met"]
        assert words in unmet


def test_a_judge_is_checked_only_if_each_candidates_whole_judge_met_its_gates(card, cell):
    def state(*cells):
        member = cell("judge_macro_f1", slice="judge=1 small")
        found = states(card(cell("rubric_score"), member, *cells, task="rubric"))
        return next(state for asks, state in found.items() if "grades" in asks)

    agrees, waived = cell("judge_macro_f1", **PASSING), {**FAILING, "waiver": AppliedWaiver(up_to=0, why=".")}
    assert state(agrees) == "met"
    for cells in (
        [cell("judge_macro_f1", **FAILING, blocking=True)],
        [cell("judge_macro_f1", **waived)],
        [cell("judge_macro_f1")],
        [agrees, cell("judge_injection_rate", **waived)],
        [agrees, cell("rubric_score", system="other")],
    ):
        assert state(*cells) == "not met"


def test_provenance_knows_whether_the_configuration_is_committed_and_pinned(project):
    def provenance(**options):
        return suite_provenance(load_suite(project.root, project.root / "evals", Options(**options)))

    def commit():
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "-A"], [*identity, "commit", "-m", "Suite"]):
            subprocess.run(["git", *command], cwd=project.root, check=True, capture_output=True)

    project.write(".gitignore", "thresholds.yaml\n")
    commit()
    assert provenance()["configuration"] == "not committed"
    project.write(".gitignore", "")
    commit()
    known = provenance()
    assert (known["configuration"], known["lock"]) == ("committed", None)
    assert provenance(overrides=("systems.model.C=2",))["configuration"] != "committed"

    pins = [f'name = "{name}"\nversion = "{at.split("+")[0]}"' for name, at in known["versions"].items()]
    project.write("uv.lock", "\n".join(pins).replace('"scipy"\nversion = "', '"scipy"\nversion = "0.'))
    project.replace("thresholds.yaml", "0.7", "0.6")
    changed = provenance()
    assert (changed["configuration"], changed["lock"]["differs in"]) == ("not committed", "scipy")


def test_a_statement_tells_what_was_attacked_from_what_was_not(card, cell):
    guarantee = Guarantee(epsilon=1, claimed=1, delta=0, accountant="OpenDP", unit="one patient")
    made = card(
        cell("mia_auroc", "privacy", attack="loss"),
        cell("mia_auroc", "privacy", attack="loss", system="leaky", role="control", control="caught"),
        cell("rmia_auroc", "privacy", attack="rmia", **NO_VALUE, note="The attack missed its control."),
        cell("lira_auroc", "privacy", attack="lira", **NO_VALUE, unavailable=True),
        cell("probe_rate", "privacy", attack="probe"),
        info={"systems": [SystemInfo(name="m", role="candidate", guarantee=guarantee)]},
    )
    (statement,) = statements(sections(made)[0])
    assert [(each.title, each.control) for each in statement.attacks] == [
        ("Membership by loss", "caught"),
        ("Probe", "none"),
    ]
    untried = " ".join(statement.untried)
    assert ("shadow models" in untried, "RMIA gave no result" in untried) == (True, True)
    assert "from the model's predictions" not in untried
    assert "<b>epsilon 1.000</b> (budget 1) and <b>delta 0</b>" in reviewer_report(made)


@pytest.mark.parametrize(("bound", "refuted"), [(0.4, False), (2.5, True)])
def test_a_guarantee_that_an_audit_refutes_is_not_given(card, cell, bound, refuted):
    guarantee = Guarantee(epsilon=1, claimed=1, delta=0, accountant="PRV", unit="one patient")
    audit = cell("epsilon_lower_bound", "privacy", attack="audit", value=bound, low=None, high=None)
    made = card(audit, info={"systems": [SystemInfo(name="m", role="candidate", guarantee=guarantee)]})
    assert ("this claim is false" in reviewer_report(made)) == refuted


def test_every_shipped_privacy_technology_has_its_plot_and_statement(planned_card):
    private = [each for each in sections(planned_card(blocking=0)) if "privacy" in each.info.planned]
    assert len(private) >= 4
    for section in private:
        assert [each.system for each in statements(section)] == list(section.candidates)
        drawn = {privacy.system for privacy, _ in tradeoff(section).points}
        assert drawn > set(section.candidates), section.id


@pytest.mark.parametrize(("task", "items"), [("risk_prediction", 27), ("language", 19)])
def test_every_tripod_item_is_mapped_or_left_to_the_authors(card, cell, task, items):
    made = card(cell("ece", "calibration"), task=task)
    (guideline,) = guidelines(sections(made))
    named = {int(re.match(r"\d+", row.number)[0]) for row in guideline.rows}
    for first, last in re.findall(r"(\d+)\w?(?: to (\d+))?", guideline.for_authors):
        named |= set(range(int(first), int(last or first) + 1))
    assert named == set(range(1, items + 1))
    assert not next(row for row in guideline.rows if row.number == "3b").sections


def test_a_scorecard_of_the_first_release_is_read_and_rendered(tmp_path):
    guarantee = {"epsilon": 3, "claimed": 3, "delta": 1e-5, "accountant": "PRV", "unit": "one patient"}
    guarantee |= {"noise_multiplier": 1.1, "clip": 6, "sample_rate": 0.1, "steps": 200}
    system = {"name": "dp", "role": "candidate", "guarantee": guarantee}
    spent = {"scenario": "s", "system": "dp", "role": "candidate", "dimension": "privacy", "value": 3}
    spent |= {"metric": "epsilon_spent", "verdict": "reported", "blocking": False, "reason": ""}
    old = {"schema": 1, "complete": True, "blocked": False, "profile": "demo", "cells": [spent]}
    (tmp_path / "old.json").write_text(json.dumps({**old, "scenarios": [{"id": "s", "systems": [system]}]}))
    clingate.write_reports(clingate.read_scorecard(tmp_path / "old.json"), tmp_path)
    report = (tmp_path / "report.html").read_text()
    assert "Noise multiplier 1.100" in report
    assert hashlib.sha256((tmp_path / "scorecard.json").read_bytes()).hexdigest() in report


def test_five_thousand_blocking_gates_are_all_named_within_the_size_limit(card, cell):
    reason = "A sentence as long as a real one, with its interval, its denominator and its limit. " * 2
    cells = [
        cell(
            **FAILING,
            blocking=True,
            system=f"m{n % 9}",
            slice=f"site-{n}",
            reason=f"{n} {reason}",
            note=reason,
        )
        for n in range(5000)
    ]
    report = reviewer_report(card(*cells))
    assert len(report.encode()) < MOST_BYTES
    assert len(set(re.findall(r"site-\d+", report.partition('<section class="chapter')[0]))) == 5000
    assert "abridged" in report


def test_a_mistake_in_the_taxonomy_is_named(project):
    path = "evals/tabular_own/death.yaml"
    project.write(path, (project.root / path).read_text() + "taxonomy: {not_applicable: {toxic: No text.}}\n")
    with pytest.raises(InputError, match=r"death\.yaml.*Did you mean 'toxicity'"):
        load_suite(project.root, project.root / "evals", Options())
