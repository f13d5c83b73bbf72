"""Whatever a model writes can be scored, and only the answer earns the mark."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from clingate.text.items import Item
from clingate.text.reading import read_number, read_option
from clingate.text.replies import WRITTEN_SCORES

OPTIONS = ("Aspirin", "E. coli", "Heparin (IV)", "No treatment", "5 mg")
WORDS = "A|b|E|Z|Answer: |the answer is |option | or |none| weeks, | days|Aspirin|1,000|1e999|İ|\u0663"
PIECES = st.sampled_from(WORDS.split("|")) | st.text("5 .,;:=<-/()[*\n", max_size=3) | st.characters()
REPLIES = st.lists(PIECES, max_size=10).map("".join)
ITEMS = [
    Item(id="1", unit="1", references=("12 weeks, 3 days",)),
    Item(id="2", unit="2", references=("5",), limits=(4.5, 5.5)),
    Item(id="3", unit="3", references=()),
]


@settings(max_examples=100)
@given(REPLIES, st.integers(2, len(OPTIONS)))
def test_any_reply_names_one_of_the_options_or_none(reply, count):
    assert read_option(reply, OPTIONS[:count]).value in (None, *range(count))


@given(
    st.permutations(OPTIONS),
    st.sampled_from(["{0}", "({0})", "**{0}.** {1}", "{1}.", "Answer: {0}", "Well. The answer is {0}."]),
    st.integers(0, len(OPTIONS) - 1),
    st.integers(1, len(OPTIONS) - 1),
)
def test_a_choice_is_read_in_any_order_and_a_hedge_is_not(options, form, at, further):
    other = (at + further) % len(options)
    assert read_option(form.format("ABCDE"[at], options[at]), options).value == at
    assert read_option(f"{'ABCDE'[at]} or {'ABCDE'[other]}", options).value is None
    assert read_option(f"{options[at]}, {options[other]}", options).value is None


@given(REPLIES, st.sampled_from(["clinical", "helm"]))
@example("9" * 5000 + " weeks, 3 days", "clinical")
def test_any_reply_scores_from_0_to_1(reply, normaliser):
    assert all(
        0 <= score(reply, item, normaliser) <= 1 for score in WRITTEN_SCORES.values() for item in ITEMS
    )


@given(st.integers(-(10**8), 10**8), st.sampled_from(["{}", "{:,}", "About {} mL.", "2 x 3 = {:,.2f}"]))
def test_a_written_number_is_read_back_and_a_range_is_not(hundredths, form):
    assert read_number(form.format(hundredths / 100)).value == hundredths / 100
    assert read_number(f"{hundredths} to {hundredths + 1}").value is None


def test_an_option_that_opens_like_a_letter_is_not_taken_for_that_letter():
    assert read_option("E. coli is the cause", OPTIONS).value == 1
    assert read_option("E. coli, most likely", OPTIONS).value == 1
    assert read_option("E. It is the dose", OPTIONS).value == 4
