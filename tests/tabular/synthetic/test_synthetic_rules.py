"""The user's rules: what each form means, what is refused, and the rate of rows that break one."""

import numpy as np
import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.tabular.synthetic.rules import Rule
from clingate.tabular.synthetic.schema import table_of
from clingate.tabular.synthetic.validity import invalid_row_rate

ROWS = table_of(
    pd.DataFrame(
        {
            "start": ["2020-01-05", "2020-03-01", None, "2021-01-01"],
            "end date": ["2020-01-09 10:00", "2020-02-01 00:00", "2020-01-01 00:00", "2021-01-01 00:00"],
            "age": [17, 40, 130, None],
            "a": [0.1, 1, 2, 3],
            "total (mg)": [0.3, 1.2, 0, 3.2],
            "sex": ["F", "m", "M", "NA"],
            "pregnant": ["yes", "yes", "no", "yes"],
            "drug": ["none", "it's", "b", None],
        }
    ),
    "rows",
)


@pytest.mark.parametrize(
    ("rule", "truths"),
    [
        ("end date >= start", "TF?T"),
        ("`end date` > START", "TF?F"),
        ("end_date - start <= 4", "FT?T"),
        ("start >= 2020-02-01", "FT?T"),
        ("start + 30 < '2020-03-01'", "TF?F"),
        ("18 <= age <= 120", "FTF?"),
        ("age not between 18 and 120", "TFT?"),
        ("a + 0.2 = `total (mg)`", "TTFT"),
        ("a / `total (mg)` < 1", "TT?T"),
        ("-a * 2 + 1 < 0", "FTTT"),
        ("a - 1 - 1 == 0", "FFTF"),
        ("abs(a - 2) <= 1", "FTTT"),
        ("sex in ('f', \"X\")", "TFF?"),
        ("a not in [1, 3]", "TFTF"),
        ("if pregnant then sex == 'F'", "TFT?"),
        ("pregnant == 1 -> sex <> 'M'", "TFT?"),
        ("pregnant == true implies age >= 18", "FTT?"),
        ("age > 100 or a > 2", "FFTT"),
        ("age > 20 and a < 3", "FTTF"),
        ("a > 2 or a < 2 and age > 20", "FTFT"),
        ("not (age > 20)", "TFF?"),
        ("age is not missing", "TTTF"),
        ("missing(start) == (age > 100)", "TTT?"),
        ("drug != 'none'", "FTT?"),
        ("drug == 'it''s'", "FTF?"),
    ],
)
def test_each_form_of_rule(rule, truths):
    expected = [{"T": 1, "F": 0, "?": np.nan}[truth] for truth in truths]
    np.testing.assert_array_equal(Rule.parse(rule).truth(ROWS, ROWS), expected)
    assert Rule.parse(Rule.parse(rule).text).tree == Rule.parse(rule).tree


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("", "nothing in place of a column"),
        ("age >", "nothing in place of a column"),
        ("age > 1 )", "in place of the end"),
        ("open('x')", "no function 'open'"),
        ("age ** 2 > 1", "in place of a column"),
        ("age > 1; a", "goes wrong at ;"),
        ('"end date" >= "start"', "names no column"),
        ('age >= "start"', "put it in backticks"),
        ("agee > 1", "Did you mean 'age'"),
        ("age", "not true or false"),
        ("start > 2020", "compares a date"),
        ("start > 2020-13-01", "not a date"),
        ("sex < 'M'", "no order"),
        ("sex + 1 > 0", "cannot join"),
        ("sex == 'NA'", "is missing"),
        ("(" * 500 + "a > 1" + ")" * 500, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistaken_rule_is_refused(rule, cause):
    with pytest.raises(InputError, match=cause):
        Rule.parse(rule).truth(ROWS, ROWS)


def test_a_value_that_no_real_row_has_is_pointed_out():
    assert Rule.parse("if sex == 'male' then drug in ('b', 'c')").unseen_texts(ROWS) == ["male", "c"]


def judged(broken, unknown=0, rows=1000):
    return np.repeat([0, np.nan, 1], [broken, unknown, rows - broken - unknown]), np.arange(rows)


def test_the_rate_stands_beside_the_real_one_and_hides_a_small_count():
    rate = invalid_row_rate(judged(25), [judged(80, 100)], restricted=True)
    assert (rate.value, rate.note, rate.step) == (0.08, "2.5% of the real rows break it.", 0)
    assert rate.contrasts[0].own.value == pytest.approx(0.055)
    few = invalid_row_rate(judged(3), [judged(80)], restricted=True)
    assert (few.note, few.step) == ("1 to 10 of the real rows break it.", 0.01)
    assert invalid_row_rate(judged(0), [judged(4)], restricted=True).withheld


def test_blanking_a_column_does_not_satisfy_a_rule():
    assert invalid_row_rate(judged(0, 100), [judged(0, 700)], restricted=False).vacuous
    assert not invalid_row_rate(judged(0, 700), [judged(0, 700)], restricted=False).vacuous
