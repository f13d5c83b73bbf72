"""Instructions for engineers travel as a typed field, and stay out of the reviewer's report."""

import datetime
import io
import re

import pandas as pd

from clingate.core import sentences
from clingate.core.about import extended, warning, warnings_in
from clingate.core.advice import advice_in, advised, for_engineers
from clingate.core.estimate import Estimate, unavailable
from clingate.core.gating import Subject, judge
from clingate.core.run import Run, read_run, run_bytes
from clingate.core.scorecard import Scorecard
from clingate.core.thresholds import Address, Thresholds
from clingate.report.output import reviewer_report, summary_fragment

ADVICE = "Add `canaries: 1000` to the scenario."


def test_a_stored_run_keeps_its_advice_and_its_warnings():
    note = extended(advised(warning("no audit was run."), ADVICE), "(dp)")
    run = read_run(io.BytesIO(run_bytes(Run(pd.DataFrame({"a": [1]}), notes=(note, "Plain.")))))
    assert advice_in(run.notes) == (ADVICE,)
    assert warnings_in(run.notes) == (f"Warning: no audit was run. {ADVICE} (dp)",)


def test_a_cell_gets_the_advice_of_a_cached_estimate():
    made = unavailable(advised("No audit was run.", ADVICE)).noting(
        advised("It is old.", "Use --eval-fresh.")
    )
    cached = Estimate.model_validate_json(made.model_dump_json())
    subject = Subject(Address(profile="demo", scenario="s", system="m", metric="audit"), "privacy")
    cell = judge(
        subject, cached, Thresholds(gates=[{"metric": "auroc", "min": 0.7}]), datetime.date(2026, 1, 1)
    )
    assert cell.advice == (ADVICE, "Use --eval-fresh.")


def test_only_engineers_are_given_the_advice(card, cell):
    note = advised("No audit was run.", ADVICE)
    quoted = f"is unavailable ({sentences.clause(note)}), so it cannot be checked."
    unknown = {"value": None, "low": None, "high": None, "verdict": "not_estimable", "blocking": True}
    made = card(
        cell("audit", "privacy", **unknown, note=note, finding=quoted),
        data={"notes": [advised("Rows are patients.", "Use --patient.")]},
        notices=[for_engineers("Try --site.")],
    )
    stored = Scorecard.model_validate_json(made.to_json())
    report = reviewer_report(stored)
    assert all(words in report for words in ("(no audit was run), so it cannot", "Rows are patients."))
    assert not re.search("canaries|--patient|--site|`", report)
    assert all(words in summary_fragment(stored) for words in ("<code>canaries: 1000</code>", "Try --site."))


def test_the_shipped_suites_report_names_no_option_and_no_scenarios_id(planned_card):
    report = reviewer_report(planned_card(blocking=5, only=("tabular_dp", "text_qa")))
    text = re.sub(r"<style.*?</style>|<[^>]*>", " ", report.partition('id="provenance"')[0], flags=re.S)
    assert re.findall(r"`|--[a-z]+|\d cases|tabular_dp/|demo profile", text) == []
