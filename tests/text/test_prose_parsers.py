"""Numbers and negation in prose. The labels of these sentences are model-written."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.text.encounters.claims import claims_in
from clingate.text.negation import is_negating, mentions
from clingate.text.numbers import possible_magnitudes, read_numbers
from clingate.text.rag.metrics import numbers_in, unsupported_numbers
from clingate.text.reading import read_number


def values(text):
    return [number.value for number in read_numbers(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("B12 250", [250]),
        (".5 mg", [0.5]),
        ("-3, (\u22122.5) or +1", [-3, -2.5, 1]),
        ("1,000 and 1,234,567.5", [1000, 1234567.5]),
        ("7,2 and 0,125", [7.2, 0.125]),
        ("grades 1,2,3", [1, 2, 3]),
        ("10-20 mg, 10\u201320 mg, 10mg-20mg, 10%-20%", [10, 20] * 4),
        ("COVID-19, CHA2DS2-VASc, CA-125, K35.8, 7Q492XD31", []),
        ("WBC-15.2", [15.2]),
        ("120/80", [120, 80]),
        ("HbA1c 7.2%", [7.2]),
        ("1.73m2, 25 kg/m^2, 10^-3, 2e-3", [1.73, 25, 10, 0.002]),
        ("14x11 mm", [14, 11]),
        ("Plan:\n1. Give 5 mg\n2) Wait 3 days", [5, 3]),
        ("1. She has hypertension.", [1]),
        ("It is 4.\n7. That is all.", [4, 7]),
    ],
)
def test_numbers_are_read_as_a_clinician_would(text, expected):
    assert values(text) == expected


NAMES = st.sampled_from(["B12", "COVID-19", "HbA1c", "PaO2", "FIB-4", "T4:"])
FORMS = st.sampled_from(["{}", "{:,}", "{:,.2f}", "{:+}"])


@given(st.lists(st.tuples(NAMES, FORMS, st.integers(-(10**8), 10**8), st.sampled_from(["", "%", "mg"]))))
def test_written_values_are_read_back_and_names_add_none(results):
    text = "; ".join(f"{name} {form.format(value / 100)}{unit}" for name, form, value, unit in results)
    assert values(text) == values(text.replace(" -", " \u2212")) == [value / 100 for *_, value, _ in results]


@given(FORMS, st.integers(-(10**6), 10**6))
def test_answers_rag_and_encounters_read_the_same_number(form, hundredths):
    text = f"With B12 deficiency, the lipase is {form.format(hundredths / 100)}".replace(" 0.", " .")
    (claim,), (stored,) = claims_in(text), numbers_in(text)
    assert (
        read_number(text).value == float(stored) == float(claim.numbers.replace(",", "")) == hundredths / 100
    )
    assert abs(hundredths / 100) in possible_magnitudes(text)


@given(st.lists(st.text("019.,-+/^xe \n\u2212", max_size=6) | st.characters()).map("".join))
def test_any_text_gives_numbers_in_order_that_read_the_same_alone(text):
    numbers = read_numbers(text)
    assert all(first.end <= second.start for first, second in pairwise(numbers))
    assert all(values(text[number.start : number.end]) == [number.value] for number in numbers)


@given(
    st.sampled_from(["No evidence of {}", "She denies {}", "Negative for {}", "{} is ruled out", "{}: none"]),
    st.permutations(["fever", "chest pain", "appendicitis"]),
    st.sampled_from([". ", "; ", ", but ", "\n"]),
)
def test_a_denial_covers_its_own_clause_and_no_other(denial, terms, joint):
    clauses = [denial.format(terms[0]), f"she has {terms[1]}"]
    for text in (joint.join(clauses), joint.join(reversed(clauses))):
        assert [mentions(text, [term]) for term in terms] == [False, True, False]


def test_negating_words():
    assert all(map(is_negating, ["No", "DENIES", "isn\u2019t", "can't"]))
    assert not any(map(is_negating, ["nose", "note", "knot"]))


def test_rag_checks_a_result_that_is_hyphenated_to_its_name():
    given = numbers_in("Na-140, and IL-6 was raised.")
    assert unsupported_numbers("IL-6 was raised, with Na-140, after COVID-19.", given) == []
    assert unsupported_numbers("Na-128.", given) == ["128"]
