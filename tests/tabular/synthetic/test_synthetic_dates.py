import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.core.errors import InputError
from clingate.tabular.synthetic.schema import dates, holds_dates, table_of

FORMS = ("%Y-%m-%d", "%Y-%m-%dT00:00:00Z", "%d/%m/%Y", "%m/%d/%Y 00:00", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y")


def column(*cells):
    return table_of(pd.DataFrame({"day": pd.Series(cells, dtype=object)}), "file").column("day")


@settings(max_examples=8)
@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2200, 1, 1)), st.sampled_from(FORMS))
def test_a_date_is_the_same_day_in_any_format(day, form):
    cells = column(day.strftime(form), datetime.date(1970, 1, 31).strftime(form), "NA")
    assert holds_dates(cells)
    assert dates(cells) == pytest.approx(
        [(day - datetime.date(1970, 1, 1)).days, 30, float("nan")], nan_ok=True
    )


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("01/02/2020", "03/04/2020"), "day or the month"),
        (("2020-01-31", "2020-02-31"), "row 2.*impossible"),
        (("2020-01-31", "43861"), "row 2.*not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        dates(column(*cells))
