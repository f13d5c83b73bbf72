"""Instructions for engineers travel as a typed field, and stay out of the reviewer's report."""

import datetime
import io

import pandas as pd

from clingate.core.about import extended, warning, warnings_in
from clingate.core.advice import advice_in, advised
from clingate.core.estimate import Estimate, unavailable
from clingate.core.gating import Subject, judge
from clingate.core.run import Run, read_run, run_bytes
from clingate.core.thresholds import Address, Thresholds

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
