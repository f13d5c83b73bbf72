import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.core.errors import InputError
from clingate.io.dates import holds_dates
from clingate.io.formats import Frame
from clingate.tabular.synthetic.data import SyntheticFiles, read_files
from clingate.tabular.synthetic.schema import dates, table_of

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


@pytest.mark.parametrize(
    "cell",
    [
        "1970-01-31T23:30:00-08:00",
        "1970-01-31 00:30:00.250+0530",
        "1970-01-31 23:30:00-05",
        "1970-01-31 23:30:00 UTC",
        "01/31/1970 11:30 PM EST",
        "1970-01-31T23:30-05:00[America/New_York]",
    ],
)
def test_a_time_is_on_the_day_of_its_own_clock(cell):
    assert dates(column(cell)).tolist() == [30]


def test_an_open_end_is_a_date():
    assert dates(column("1970-01-31", "9999-12-31")).tolist() == [30, 2_932_896]


def patients(seed, rows=60):
    generator = np.random.default_rng(seed)
    minutes = pd.to_timedelta(generator.integers(500_000, size=rows), "min")
    admitted = (pd.Timestamp("2030-01-01", tz="UTC") + minutes).tz_convert("America/Los_Angeles")
    return pd.DataFrame({"urea": generator.lognormal(size=rows).round(3), "admitted": admitted})


def read(train, holdout, synthetic, **options):
    files = SyntheticFiles(Frame(train), Frame(holdout), Frame(synthetic), **options)
    return read_files(files, restricted=False)


@pytest.mark.parametrize(
    "saved",
    [
        lambda times: times.tz_localize(None),
        lambda times: times.tz_convert(None),
        lambda times: times.tz_convert("Asia/Kolkata"),
        lambda times: times.tz_localize(None).dt.tz_localize("UTC"),
        lambda times: times.date,
        lambda times: times.tz_convert(None).dt.date,
    ],
    ids=["zone dropped", "as UTC", "other zone", "relabelled", "local day", "day in UTC"],
)
def test_a_copy_is_equal_whatever_became_of_its_time_zone(saved):
    train = patients(0)
    files = read(train, patients(1), train.assign(admitted=saved(train["admitted"].dt)))
    pd.testing.assert_frame_equal(files.real.train, files.synthetic)


@pytest.mark.parametrize(
    ("usual", "rare", "options", "kind"),
    [
        (range(400, 415), "V57", {}, "category"),
        (range(40, 55), ">89", {}, "number"),
        (range(40, 55), "?", {}, "number"),
        (range(40, 55), "3 to 4", {"categories": ("X",)}, "category"),
    ],
)
@pytest.mark.parametrize("odd_table", [0, 1])
def test_codes_and_bounds_are_compared_as_they_come(usual, rare, options, kind, odd_table):
    real = [patients(seed).assign(x=list(map(str, usual)) * 4) for seed in (0, 1)]
    real[odd_table].loc[3, "x"] = rare
    files = read(*real, real[0].copy(), **options)
    assert files.real.schema.kinds["x"] == kind
    pd.testing.assert_frame_equal(files.real.train, files.synthetic)


def test_an_unreadable_cell_gets_options_and_no_advice_to_change_it():
    train = patients(0).assign(x=[*map(str, range(29)), "3 to 4"] * 2)
    with pytest.raises(InputError, match=r"row 30.*--category.*--exclude"):
        read(train, train[::-1].assign(urea=1.5), train)


def test_rows_without_a_patient_are_patients_of_their_own():
    real = [patients(seed).assign(mrn=["?", "", *(f"{seed}-{n // 2}" for n in range(58))]) for seed in (0, 1)]
    assert read(*real, patients(2), patient="mrn").real.train_patients.nunique() == 31
