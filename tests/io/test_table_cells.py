from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.io.clinical import holds_codes, measurements
from clingate.io.formats import read_table
from clingate.io.outcome import binary_outcome
from clingate.io.table import Table
from clingate.io.values import categories, identifiers, numbers, probabilities

NAN = np.nan
quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def column(*cells, name="x"):
    return Table.of_records("t.csv", [name], [pa.chunked_array([cells])]).column(name)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,5", "1.234,5", "1.234"], [0.5, 1234.5, 1234]),
        (["0.5", "1,234,567", "1,234"], [0.5, 1234567, 1234]),
        (["1\u202f234,5", "1'000"], [1234.5, 1000]),
        (["17.91%", "5 %"], [0.1791, 0.05]),
        (["1E-3", "+.5", "\u22122", "\uff11.5", "3."], [0.001, 0.5, -2, 1.5, 3]),
        ([".", ".A", "NA", "", "#N/A", "#DIV/0!", "NULL", "1.234"], [*[NAN] * 7, 1.234]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(numbers(column(*cells)), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "SECRET 5"], "not a number"),
        (["1", "inf"], "not a number"),
        (["1", "<0.01"], "not a number"),
        (["1", "1e999"], "too large"),
        (["0.5", "0,5", "0.7"], "mixes decimal points"),
        (["1", "1,234"], "thousands separator"),
        (["5%", "50", "7%"], "percent sign"),
    ],
)
def test_doubtful_numbers_are_refused_with_their_row(refusal, cells, expected):
    message = refusal(numbers, column(*cells))
    assert message.startswith("t.csv, row 2, column 'x'")
    assert expected in message


def test_other_columns_settle_three_digits_after_a_mark(write, refusal):
    def cost(text):
        return numbers(read_table(write(text)).column("cost")).tolist()

    assert cost('cost,risk\n"1,234",0.5\n') == [1234]
    assert cost("cost;risk\n1,234;0,5\n") == [1.234]
    assert cost("cost;risk\n1.234;0.5\n") == [1.234]
    assert "thousands separator" in refusal(cost, "cost;risk\n1.234;0,5\n")


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=10), st.sampled_from(".,"))
def test_probabilities_are_read_exactly(values, mark):
    assert probabilities(column(*(repr(value).replace(".", mark) for value in values))).tolist() == values


def test_bare_percentages_are_not_guessed(refusal):
    assert "percentages" in refusal(probabilities, column("17.9", "40", "0.5"))


def test_small_counts_stay_out_of_messages(refusal):
    assert "10" not in refusal(probabilities, column(*["-1"] * 10))
    assert "11 rows" in refusal(probabilities, column(*["-1"] * 11))


def test_spellings_of_a_level_are_one_and_na_is_a_level():
    found = categories(column("f ", "F", "F", "NA", "None", "", ".", "Zu\u0308rich", "Zürich", "a  b"))
    assert found.tolist() == ["F", "F", "F", "NA", "None", None, None, "Zürich", "Zürich", "a b"]


def test_whole_codes_lose_their_zero_but_diagnosis_codes_do_not():
    assert categories(column("1.0", "1", "2.0")).tolist() == ["1", "1", "2"]
    assert categories(column("250.0", "250", "250.1")).tolist() == ["250.0", "250", "250.1"]


@quick
@given(st.lists(st.text("aAbB ", max_size=3), min_size=1, max_size=12))
def test_spelling_does_not_depend_on_row_order(cells):
    assert categories(column(*cells)).tolist() == categories(column(*cells[::-1])).tolist()[::-1]


def test_identifiers(refusal):
    assert identifiers(column("007", "7.0", "1e+05", "NA")).tolist() == ["007", "7", "100000", None]
    assert identifiers(column("1.0", "1.1", "12e45")).tolist() == ["1.0", "1.1", "12e45"]
    assert "row 2" in refusal(identifiers, column("1", "1,23457E+11"))
    message = refusal(identifiers, column("SECRET", "", "", "SECRET "), unique=True)
    assert "row 4, column 'x': the id repeats that of row 1" in message


@pytest.mark.parametrize(
    ("cells", "event", "expected"),
    [
        (["Yes", "no ", "TRUE", "0.0", "."], None, [1, 0, 1, 0, NAN]),
        (["1", "2.0"], "2", [0, 1]),
        (["Y", "n"], "y", [1, 0]),
        (["1", "0", "None"], "0", [0, 1, NAN]),
        (["None", "Severe"], "severe", [0, 1]),
        (["NO", "<30", ">30", "?"], "<30", [0, 1, 0, NAN]),
        (["0", "1", "2"], "2", [0, 0, 1]),
        (["None", "Mild", "Severe"], "severe", [0, 0, 1]),
        (["alive", "dead", "None"], "dead", [0, 1, NAN]),
        (["alive", "dead", "Lost to follow-up"], "dead", [0, 1, NAN]),
        (["Yes", "No", "Unknown"], None, [1, 0, NAN]),
        (["0", "0"], None, [0, 0]),
        (["alive", "alive"], "dead", [0, 0]),
    ],
)
def test_outcomes(cells, event, expected):
    np.testing.assert_array_equal(binary_outcome(column(*cells), event), expected)


@pytest.mark.parametrize(
    ("cells", "name", "event", "expected"),
    [
        (["1", "2"], "x", None, "--event"),
        (["Y", "N"], "x", None, "--event"),
        (["0", "1"], "CNSR", None, "CNSR is 0 for an event"),
        (["dead", "SECRET"], "x", "died", "no row has the value"),
        (["dead", "alive"] * 11, "x", "died", "'alive', 'dead'"),
        (["0", "1"] * 20 + ["SECRET"], "x", None, "row 41"),
        (list("1234567"), "days", "1", "--category"),
        (["a", "b", "c"], "x", "d", "no row has the value"),
        (list("1234567"), "days", None, "many numbers"),
        (["Y", "", ""], "DTHFL", "Y", "If a blank means no event"),
        (["", "."], "x", None, "every outcome is missing"),
    ],
)
def test_doubtful_outcomes_are_refused(refusal, cells, name, event, expected):
    assert expected in refusal(binary_outcome, column(*cells, name=name), event)


@pytest.mark.parametrize(
    ("cells", "event", "expected"),
    [(list("1234567"), "2", [0, 1, 0, 0, 0, 0, 0]), (["Y", "", "NA"], "Y", [1, 0, NAN])],
)
def test_an_outcome_that_is_declared_a_category(cells, event, expected):
    np.testing.assert_array_equal(binary_outcome(replace(column(*cells), is_category=True), event), expected)


def test_a_question_mark_is_no_level_and_no_patient():
    assert categories(column("?", "F")).tolist() == [None, "F"]
    assert identifiers(column("?", "7")).tolist() == [None, "7"]


def test_bounds_are_read_as_numbers(refusal):
    cells = column(">89", "> 89", "<0.01", "<=5", "\u226590", "90+", "90 or older", "?", "Hemolyzed", "1e+2")
    np.testing.assert_array_equal(measurements(cells, ""), [89, 89, 0.01, 5, 90, 90, 90, NAN, NAN, 100])
    assert "not a number" in refusal(measurements, column("1", ">SECRET"), "")


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", ["428", "250.01", "8", "V57", "E885", "?"], True),
        ("x", ["I21.4", "S72.001A", "J18"], True),
        ("x", ["99213", "99214", "0001F"], True),
        ("diag_1", ["428", "414.01"], True),
        ("ICD9_CODE", ["4280", "41401"], True),
        ("dx", ["0", "1"], False),
        ("days_since_dx", ["428", "414"], False),
        ("x", ["428", "414.01"], False),
        ("x", ["P001", "P002"], False),
        ("x", ["61", "75", ">89"], False),
    ],
)
def test_codes_are_told_from_numbers_and_identifiers(name, cells, expected):
    assert holds_codes(column(*cells * 2, name=name)) == expected
