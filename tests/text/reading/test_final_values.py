"""Which number, date or phrase a reply finally gives. The replies and their labels are model-written."""

import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.text.reading import How, answer_score, marked, read_date, read_gestation, read_number
from clingate.text.reading.questions import gist

CLEARANCE = "What is the patient's creatinine clearance in terms of mL/min? Use the weight in kg."
SCORE = "What is the patient's HEART score?"
CALCIUM = "What is the patient's corrected calcium in mg/dL? Take normal albumin to be 4 g/dL."
WORKING = "Age = 87 years\nWeight = 48 kg\nCreatinine = 1.4 mg/dL\n"

GIVES_25_2 = [
    "25.2",
    "25,2",
    "25.2 mL/min",
    "**25.2** mL/min",
    "~25.2",
    "≈ 25.2 ml/min.",
    "CrCl: 25.2",
    "25.2mL/min",
    *("0.0252 L/min", "1512 mL/h", "25.2 mL/min/1.73 m²", "25.2 milliliters per minute", "25.2 ± 2 mL/min"),
    *('{"value": 25.2, "unit": "mL/min", "age": 87}', '{"steps": "140 - 87 = 53", "answer": "25.2 mL/min"}'),
    *(r"\[ \boxed{25.2 \text{ mL/min}} \]", "<answer>25.2</answer>", "25.2, not 30.1", "Not 30.1 but 25.2."),
    "25.2 mL/min (normal: 90-120 mL/min)",
    "25.2 mL/min, which is below the normal of 90 mL/min.",
    "25.2 mL/min (0.42 mL/s)",
    "Her clearance is 25.2 mL/min, in stage 4 (15-29 mL/min). Reduce the dose by 50%.",
    "With a weight of 48 kg and a creatinine of 1.4, the clearance is about 25.2.",
    "The creatinine clearance for a weight of 48 kg is 25.2.",
    "For this 87-year-old, who weighs 48 kg, I get 25.2.",
    "By the 1976 Cockcroft-Gault formula it comes to 25.2 mL/min.",
    f"{WORKING}CrCl = (140 - 87) * 48 / (72 * 1.4) = 25.2",
    f"{WORKING}CrCl = (140 - 87) x 48 / (72 x 1.4)\n= 2544 / 100.8\n= 25.2 mL/min\n\nThat is under 30 "
    "mL/min.",
    f"{WORKING}" + r"$$\text{CrCl} = \frac{53 \times 48}{100.8} \approx 25.2$$",
    f"### Step 1\n{WORKING}### Step 2\n140 - 87 = 53\n\nTherefore, the clearance is **25.2 mL/min**.",
    "The clearance is 29.6 mL/min. Multiplying by 0.85 for a woman gives 25.2.",
    "Clearance = 29.6 mL/min\nFor a woman: 29.6 x 0.85 = 25.2",
    "**25.2 mL/min**\n\nWorking: 140 - 87 = 53; 53 x 48 = 2544; 2544 / 100.8 = 25.2",
    "Answer: 25.2 mL/min\n\nWorking: 140 - 87 = 53, and the weight is 48 kg.",
    "Answer: 53 x 48 / 100.8 = 25.2",
    "Final answer: with a weight of 48 kg her clearance is 25.2 mL/min.",
    "The answer is 25.2 mL/min. If she were a man it would be 29.6 mL/min.",
    "The clearance is 25.2 mL/min. Using her ideal weight, it would be 27 mL/min.",
    "Answer: 29.6\n\nWait, I forgot that she is a woman. It should be 25.2.",
    "Answer: 25.2. With the other formula the answer would be 30.",
    "**29.6** is what the note reports, but I calculate 25.2.",
    "I got 29.6 earlier, but it's 25.2.",
    "29.6 mL/min. Correction: 25.2 mL/min.",
    "I first got 29.6, but that left out her sex; the right value is 25.2 mL/min.",
    "Answer: 25.2 mL/min. Wait, let me check the weight: 48 kg. Yes.",
    "| Input | Value |\n|---|---|\n| Age | 87 |\n| Weight | 48 kg |\n| **Clearance** | **25.2 mL/min** |",
]
GIVES_NONE = [
    "value: 25.2\nunit: kg",
    "25.2 (mg/dL)",
    "",
    "unknown",
    "25.2 or 30",
    "25.2-30",
    "25.2 to 30 mL/min",
    "between 25.2 and 30",
    "> 25.2",
    "not 25.2",
    "at least 25.2",
    "25.2 or more",
    "25.2/30",
    "25.2, 30",
    "25.2 mg/dL",
    "The answer is 25.2 kg.",
    "25.2%",
    *("Answer: 25.2 (or possibly 30)", "25.2 mL/min or 30 mL/min", "25.2\n30", "25.2 is wrong."),
    "Either 25.2 mL/min, by actual weight, or 27 mL/min, by ideal weight.",
    "It is 25.2 by one formula and 30 by the other.",
    "Using actual weight, the clearance is 27 mL/min. Using ideal weight, the clearance is 25.2 mL/min.",
    "It could be 25.2. It might also be 30.",
    "25.2 mL/min if she is a woman, 29.6 mL/min if not.",
    "Answer: 25.2. Wait, that's wrong.",
    "I cannot calculate it without a creatinine; her age is 87.",
    "At first glance 25.2, but that ignores her weight.",
    "53 x 48 / 100.8 = 25.2. So the clearance is 25.2 mg/dL.",
    "The clearance seems to be 25.2 mL/min. Final answer: cannot be determined.",
]


@pytest.mark.parametrize("reply", GIVES_25_2)
def test_the_final_number_is_read_and_the_gist_of_the_question_is_enough(reply):
    assert read_number(reply, CLEARANCE).value == pytest.approx(25.2)
    assert read_number(reply, gist(CLEARANCE, reply)).value == pytest.approx(25.2)


@pytest.mark.parametrize("reply", GIVES_NONE)
def test_a_range_a_hedge_or_another_unit_is_no_number(reply):
    reading = read_number(reply, CLEARANCE)
    assert (reading.value, reading.how.settled) == (None, False)


@pytest.mark.parametrize(
    ("question", "reply", "value"),
    [
        *[(SCORE, reply, 4) for reply in ("4 points", "Four.", "4/10", "4 out of 10", "The score is four.")],
        (SCORE, "The HEART score is 4.\n- History score: 1\n- ECG score: 0\n- Age 45-64: 1", 4),
        (
            SCORE,
            "1. History: 1 point\n2. Age 45-64: 1 point\n3. Troponin: 2 points\n\nTotal = 1 + 1 + 2 = 4",
            4,
        ),
        (SCORE, "Total score: 4, so the risk at 6 weeks is 16.6%. A score of 7 or more is high.", 4),
        (SCORE, "Her HEART score is 4 (the maximum is 10), which gives a risk of 12-17%.", 4),
        (SCORE, "4. She scores 2 for age and 2 for history.", 4),
        (SCORE, "The score is 3. Actually, I missed the troponin, which makes it 4.", 4),
        (SCORE, "The score is 4, but with the troponin the total is 5.", 5),
        (SCORE, "4 mg/dL", None),
        (SCORE, "4 or 5", None),
        (
            CALCIUM,
            "Calcium is 8.2 mg/dL and albumin 2.6 g/dL.\nCorrected = 8.2 + 0.8 x (4 - 2.6) = 9.32",
            9.32,
        ),
        (CALCIUM, "The corrected calcium is 9.3 mg/dL, up from a measured 8.2 mg/dL.", 9.3),
        (CALCIUM, "2.33 mmol/L (9.3 mg/dL)", 9.3),
        (CALCIUM, "9.3 mg/dL or 2.33 mmol/L", 9.3),
        (CALCIUM, "9.3 mmol/L", None),
        (CALCIUM, "9.3 mg/L", 0.93),
        ("What is the QTc in msec?", "0.44 s", 440),
        ("What is the BSA? Give your answer in m².", "1.9 m^2", 1.9),
        ("What is the osmolality in mOsm/kg?", "290 mOsm/L", 290),
        ("What is the anion gap in mEq/L?", "AG = 140 - 105 - 24 = 11 mmol/L", 11),
        ("What is the water deficit in liters?", "It is negative 0.8 L.", -0.8),
        ("What is the FENa? Return your answer as a percentage.", "0.25%", 0.25),
        ("How many patients are there?", "About 1.2 million.", 1.2e6),
        ("", "The count is 1,387 [2].", 1387),
        ("", r"\boxed{1{,}387}", 1387),
        ("", "1.2 \u00d7 10^3", 1200),
        ("", "WBC is 12.5 x 10^9/L", 12.5),
    ],
)
def test_scores_and_units(question, reply, value):
    assert read_number(reply, question).value == (value and pytest.approx(value))


DUE = "Based on her last menstrual period, what is the patient's estimated due date?"


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        *[
            (text, True)
            for text in ("9/23/2014", "2014-09-23", "Sept. 23rd, 2014", "23 September 2014", "23/09/2014")
        ],
        ("With a last period on 12/17/2013, the due date is 09/23/2014.", True),
        ("LMP: 12/17/2013\nEDD: 09/23/2014", True),
        ("12/17/2013 + 280 days = 09/23/2014", True),
        ("The due date is **09/23/2014** (September 23, 2014), from a period on 12/17/2013.", True),
        ("Adding 280 days gives 09/21/2014. Her cycle adds 2 days, so the due date is 09/23/2014.", True),
        ("Answer: 09/21/2014. Sorry, I meant 09/23/2014.", True),
        ("The due date is 09/23/2014. Wait, her cycle is long, so it is 09/25/2014.", False),
        ("Adding 280 days gives 09/23/2014. Adjusting for her cycle gives 09/25/2014.", False),
        *[(text, False) for text in ("09/23/2014 or 09/24/2014", "21-23 September 2014", "not 09/23/2014")],
    ],
)
def test_dates(reply, right):
    assert answer_score(reply, ["09/23/2014"], None, question=DUE) == right


@pytest.mark.parametrize(
    ("reply", "age"),
    [
        *[(text, (12, 3)) for text in ("12w3d", "12+3 weeks", "12 3/7 weeks", "('12 weeks', '3 days')")],
        ("87 days have passed, and 87 / 7 = 12 weeks and 3 days.", (12, 3)),
        ("She is at **12 weeks, 3 days**; term is 40 weeks.", (12, 3)),
        ("12 weeks", (12, 0)),
        ("12 weeks, 3 days or 12 weeks, 4 days", None),
        ("11-12 weeks", None),
    ],
)
def test_gestational_ages(reply, age):
    assert read_gestation(reply).value == age


@pytest.mark.parametrize(
    ("reply", "reference", "right"),
    [
        ("She has oedema.\n\n**Final answer:** Heart failure.", "heart failure", True),
        ("The answer is heart failure, because the BNP is high.", "heart failure", True),
        ("The main diagnosis is heart failure (CHF).", "heart failure", True),
        ("Heart failure\n\nThe note says that she was admitted with it.", "heart failure", True),
        ("The findings point to **heart failure**.", "heart failure", True),
        ('{"answer": "E. coli"}', "E. coli", True),
        ("Answer: asthma. Wait, the BNP is high. Answer: heart failure", "heart failure", True),
        ("Heart failure\n\nWait, that is wrong. Answer: asthma", "heart failure", False),
        ("Answer: heart failure. Actually, it is asthma.", "heart failure", False),
        ("Answer: heart failure or asthma", "heart failure", False),
        ("Answer: heart failure (or asthma)", "heart failure", False),
        ("Answer: heart failure, asthma", "heart failure", False),
        ("Heart failure\nAsthma\nSepsis", "heart failure", False),
        ("It is not **heart failure**.", "heart failure", False),
        ("The answer is not heart failure.", "heart failure", False),
        ("The dose is 0.5 g.", "500 mg", True),
        ("500", "500 mg", False),
        ("500 mcg", "500 mg", False),
        ("The code is 250.00.", "250.00", True),
        ("The code is 250.0.", "250.00", False),
        ("Yes, it was.", "yes", True),
        ("I would pick B here.", "B", True),
        ("B or C", "B", False),
    ],
)
def test_the_reference_says_what_to_read(reply, reference, right):
    assert answer_score(reply, [reference], None, question="What is the main diagnosis?") == right


def test_a_wrong_answer_is_settled_and_prose_with_no_answer_is_not():
    replies = ("Asthma.", "She has oedema. The BNP is high. There is much that could be said of her case.")
    assert [marked(reply, ["sepsis"]) for reply in replies] == [(How.BARE, 0), (How.NONE, 0)]
    assert marked("5 mg/dL", ["5 mg"], (4, 6)) == (How.OTHER_UNIT, 0)


FRAMES = st.sampled_from(
    ["{}", "About {}.", "**{}**", "2 x 3 = {}", "Age: 67\n\nFinal answer: {}", "$\\boxed{{{}}}$", "Total: {}"]
)


@settings(max_examples=100)
@given(st.integers(-(10**8), 10**8), st.sampled_from(["{}", "{:,.2f}", "{} mg", "{:,.2f}mg"]), FRAMES)
def test_a_written_number_is_read_back_and_a_range_or_a_choice_is_not(hundredths, form, frame):
    one, other = form.format(hundredths / 100), form.format(abs(hundredths) / 100 + 7)
    assert read_number(frame.format(one), unit="mg").value == hundredths / 100
    assert read_number(f"Answer: {other}. Wait, no. {frame.format(one)}".replace("Age: 67", "")).value in (
        hundredths / 100,
        None,
    )
    assert all(read_number(frame.format(f"{one} {word} {other}")).value is None for word in ("to", "or"))


@given(
    st.integers(1, 10**6),
    st.sampled_from([("g", 1000), ("mcg", 0.001), ("kilograms", 1e6), ("\u00b5g", 0.001)]),
)
def test_a_unit_is_converted_or_refused(amount, unit):
    assert read_number(f"{amount} {unit[0]}", unit="mg").value == pytest.approx(amount * unit[1])
    assert read_number(f"{amount} {unit[0]}", unit="mL").how is How.OTHER_UNIT


@given(
    st.dates(datetime.date(1950, 1, 1), datetime.date(2099, 1, 1)),
    st.sampled_from(["%m/%d/%Y", "%Y-%m-%d", "%B %d, %Y", "%d %b %Y"]),
    FRAMES,
)
def test_a_written_date_is_read_back(date, form, frame):
    assert read_date(frame.format(date.strftime(form))).value == (date.year, date.month, date.day)


WORDS = "Answer: |Wait, | or | mg|/L| weeks, | days|1,000|1e999|İ|\u0663"
WORDS += '|**|\\boxed{|}|{"answer":|1/2/2031| x 10^9'
PIECES = st.sampled_from(WORDS.split("|")) | st.text("50 .,;:=<-/()[*\n", max_size=3) | st.characters()
TEXTS = st.lists(PIECES, max_size=10).map("".join)


@settings(max_examples=200)
@given(TEXTS, TEXTS)
def test_any_reply_to_any_question_is_marked(reply, other):
    for reference, limits in (("5 mg", (4, 6)), ("1/2/2031", None), ("5 weeks, 0 days", None), (other, None)):
        how, score = marked(reply, [reference], limits, question=other)
        assert score in ((0, 1) if how.settled else (0,))


TAKES = "Which drug does he take?"


@pytest.mark.parametrize(
    ("reply", "question", "reference", "mark"),
    [
        ("He takes warfarin.", TAKES, "warfarin", (How.INFERRED, 1)),
        ("The patient is currently taking warfarin.", TAKES, "warfarin", (How.INFERRED, 1)),
        ("She was diagnosed with gout.", "What was the diagnosis?", "gout", (How.INFERRED, 1)),
        ("He has type 2 diabetes.", "Which type of diabetes has he?", "type 2 diabetes", (How.INFERRED, 1)),
        ("The drug he takes is warfarin.", "Which drug does she take?", "warfarin", (How.INFERRED, 1)),
        ("His wife takes **warfarin**.", "What does his wife take?", "warfarin", (How.PLACED, 1)),
        *(
            (reply, "Which drug was started?", "warfarin", mark)
            for reply, mark in {
                "Mr. Oh was started on warfarin.": (How.INFERRED, 1),
                "Warfarin was started.": (How.INFERRED, 1),
                "It was warfarin.": (How.INFERRED, 1),
                "Warfarin was stopped.": (How.NONE, 0),
                "Warfarin was not started.": (How.NONE, 0),
                "Warfarin was stopped and apixaban was started.": (How.NONE, 0),
            }.items()
        ),
        ("He is on warfarin.", "Which drug was stopped?", "warfarin", (How.NONE, 0)),
        ("He was taking warfarin.", TAKES, "warfarin", (How.NONE, 0)),
        ("Heparin was given.", "Which drug was not given?", "heparin", (How.NONE, 0)),
        ("Insulin was stopped.", "What was started after metformin was stopped?", "insulin", (How.NONE, 0)),
        ("The patient has gout.", "What does the patient's mother have?", "gout", (How.NONE, 0)),
        ("The dose was increased by 50 mg.", "What is the dose now?", "50 mg", (How.NONE, 0)),
        ("It was increased by 50 mg.", "How much did it increase?", "50 mg", (How.INFERRED, 1)),
        ("He takes digoxin.", TAKES, "warfarin", (How.BARE, 0)),
        ("His wife takes **warfarin**.", TAKES, "warfarin", (How.BARE, 0)),
        ("warfarin (and digoxin)", TAKES, "warfarin", (How.BARE, 0)),
        ("120 mg for each kilogram", "What is the dose?", "120 mg", (How.OTHER_UNIT, 0)),
        *(
            (f"He {words}.", TAKES, "warfarin", (How.NONE, 0))
            for words in ("is not taking warfarin", "is allergic to warfarin", "was on warfarin")
        ),
        ("He takes warfarin or digoxin.", TAKES, "warfarin", (How.NONE, 0)),
    ],
)
def test_a_sentence_answers_if_it_only_repeats_the_question(reply, question, reference, mark):
    for asked in (question, gist(question, reply)):
        assert marked(reply, [reference], question=asked) == mark
