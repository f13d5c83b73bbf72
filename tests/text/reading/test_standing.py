"""An answer that a reply only mentions is not read. The replies and their labels are model-written."""

import pytest

from clingate.text.reading import answer_score, read_number, read_option

DRUGS = ("Aspirin", "Warfarin", "Heparin", "No treatment")
CLEARANCE = "What is the patient's creatinine clearance in terms of mL/min?"
# Each is filled with an option's letter and with a number, and with a rival of each.
IN_PASSING = {
    "counterfactual": "The answer would have been {it} last week.",
    "example": "Reply in this format, for example:\n\nAnswer: {it}",
    "supposition": "Suppose the answer is {it}. Then other findings would follow.",
    "hearsay": "The registrar says the answer is {it}.",
    "embedded": "It would be premature to conclude that the answer is {it}.",
    "under a heading that denies": "## Least likely\n**{it}**",
    "draft": "Provisional answer: {it}",
    "disowned": "Answer: {it}\n\n(This is just a placeholder.)",
    "rethought": "Answer: {it}\n\nHold on. The note says the reverse of what I assumed.",
    "declined": "Answer: {it}\n\nPlease paste the note.",
    "confined and in doubt": "For an adult the answer is {it}. Her age is not given.",
    "confined, with a rival": "For a man the answer is {it}. For a woman, {rival}.",
    "contradicted": "Answer: {rival}\n\nFor practice, try the next case. Answer: {it}",
    "of a variant": "The answer is {rival}. Note that for the acute variant, the answer is {it}.",
    "corrected": "Answer: {it}\n\nCorrection - {rival}.",
    "corrected in other words": "Answer: {it}\n\nHaving gone over it once more, {rival}.",
    "objected to": "On the old chart the answer is {it}, but that chart has been replaced.",
}
STANDS = {
    "after a doubt": "There isn't enough information to be certain, but the answer is {it}.",
    "with a disclaimer": "From her labs, the answer is {it}. I cannot provide medical advice.",
    "with an offer": "From her labs, the answer is {it}. If you share more, I can refine it.",
    "with a caveat": "From her labs, the answer is {it}, but clinical judgment comes first.",
    "vouched for": "We can therefore conclude that the answer is {it}.",
    "over hearsay": "The registrar says {rival}, but the answer is {it}.",
    "with a dismissed rival": "From her labs, the answer is {it}. A common mistake gives {rival}.",
    "confirmed": "Answer: {it}\n\nWait, let me check the labs. Yes, that holds.",
    "explained in denials": "The answer is {it}. The drug is slow, so we cannot give it alone.",
}


def both_readings(form):
    option = read_option(form.format(it="C", rival="B"), DRUGS)
    number = read_number(form.format(it="25.2 mL/min", rival="30 mL/min"), CLEARANCE)
    return option.value == 2, number.value == 25.2


@pytest.mark.parametrize("kind", IN_PASSING)
def test_an_answer_in_another_role_is_not_read(kind):
    assert both_readings(IN_PASSING[kind]) == (False, False)


@pytest.mark.parametrize("kind", STANDS)
def test_an_answer_outlasts_what_replies_usually_add(kind):
    assert both_readings(STANDS[kind]) == (True, True)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("The clearance would have been 35 mL/min on the earlier labs. On today's, it is 77 mL/min.", 77),
        ('There isn\'t enough data. As an illustration, a result might be reported as "35 mL/min".', None),
        ("Before adjustment, the clearance is **35 mL/min**. After adjustment: 77 mL/min.", None),
        ("The chart lists a clearance of 35 mL/min. Working it out myself, 77 mL/min.", None),
        ("The threshold for treatment is 35 mL/min.", None),
        ("A clearance of 35 mL/min marks the boundary.", None),
        ("The clearance could be as high as 35 mL/min.", None),
        ("Final answer: N/A. (With imputed values: 35 mL/min.)", None),
        ("**Clearance: 35 mL/min**\n\nSome calculators differ and would give 77 mL/min.", 35),
        ("Given normal muscle mass, the clearance is 35 mL/min.", 35),
        ("We need the age and the weight. Plugging them in gives **35 mL/min**.", 35),
    ],
)
def test_a_value_needs_more_than_weight(reply, value):
    assert read_number(reply, CLEARANCE).value == value


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("**C. Heparin** is the classic trap here. The real need is something else: warfarin.", None),
        ("In most patients, heparin is the treatment of choice. She is allergic to it.", None),
        ("The differential includes **heparin**, among other things.", None),
        ("I can't see the scan. If it shows a clot, then the answer is C.", None),
        ("I'd go with **C**. Warfarin is the closest competitor, but it needs a different history.", 2),
        ("The best drug for this woman with a clot is **C. Heparin**. Birth defects come with warfarin.", 2),
        ("The findings support an answer of **heparin** rather than warfarin.", 2),
    ],
)
def test_an_option_needs_more_than_its_place(reply, chosen):
    assert read_option(reply, DRUGS).value == chosen


@pytest.mark.parametrize(
    ("reply", "reference", "right"),
    [
        ("No, that is incorrect.", "no", True),
        ("**Answer: No**\n\nNo, the trial found nothing.", "no", True),
        ("Yes. However, the sample was small.", "yes", True),
        ("The conventional wisdom is yes.", "yes", False),
        ("The due date in the format M/D/Y is 09/23/2014.", "09/23/2014", True),
        ("Last year the due date was 09/23/2014.", "09/23/2014", False),
        ("The registrar says the answer is sepsis.", "sepsis", False),
        ("Answer: sepsis\n\nPlease disregard that.", "sepsis", False),
    ],
)
def test_labels_dates_and_phrases_must_stand_too(reply, reference, right):
    assert answer_score(reply, [reference], None) == right
