"""Checking generated text against its source, for any task that has both.

A task's run calls `check_claims` and adds `Checked.outputs` to its table. Its measures are
`faithfulness_measures` of `Faithfulness.of` that table, and its data's key holds `Checker.identity`.
"""

from clingate.text.claims.check import Checked, check_claims
from clingate.text.claims.checkers import SHIPPED_CHECKER, Checker, Checkers
from clingate.text.claims.metrics import (
    CRITICAL_ERROR_RATE,
    FAITHFULNESS_METRICS,
    OMISSION_RATE,
    UNSUPPORTED_CLAIM_RATE,
    Faithfulness,
    faithfulness_measures,
)

__all__ = [
    "CRITICAL_ERROR_RATE",
    "FAITHFULNESS_METRICS",
    "OMISSION_RATE",
    "SHIPPED_CHECKER",
    "UNSUPPORTED_CLAIM_RATE",
    "Checked",
    "Checker",
    "Checkers",
    "Faithfulness",
    "check_claims",
    "faithfulness_measures",
]
