"""Checking a language model's replies, for the tasks whose runs are tables of them."""

import pandas as pd

from clingate.core.estimate import Estimate
from clingate.text.claims.check import Checked
from clingate.text.claims.metrics import Faithfulness
from clingate.text.replies import Replies


def with_checks(table: pd.DataFrame, rows: pd.Index, checked: Checked) -> pd.DataFrame:
    """Add what was found of some of a run's rows to its table."""
    return table.join(checked.outputs.set_axis(rows))


def faithfulness_of(replies: Replies) -> Faithfulness | Estimate:
    """Make a sample of the first trial's replies to the items as they are."""
    rows = replies.rows()
    return Faithfulness.of(
        rows[rows["trial"] == 0].sort_values("column"),
        replies.ids,
        replies.units.codes,
        {column: [item.groups.get(column) for item in replies.items] for column in replies.groups},
        restricted=replies.restricted,
        unit_kind=replies.units.kind,
    )
