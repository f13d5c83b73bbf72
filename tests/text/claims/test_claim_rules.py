"""Splitting, evidence and the rules, on model-written cases."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.text.claims import check_claims
from clingate.text.claims.evidence import Source
from clingate.text.claims.rules import breach_of
from clingate.text.claims.split import claims_of
from clingate.text.claims.wording import spelled_out

VISIT = """[doctor] all right so what happened to your left ankle
[patient] i rolled it on friday and i have been dizzy since
[doctor] any fever or chills
[patient] no
[doctor] do you have a cough
[patient] yeah all week
[doctor] i do n't hear any murmur so keep taking the lasix forty milligrams twice a day
and the synthroid one twenty five micrograms and call me if you get chest pain
[patient] okay and i take the amlodapine for my blood pressure"""


@pytest.mark.parametrize(
    ("output", "claims"),
    [
        (
            "## HPI\n- Saw Dr. Lee. Takes 2.5 mg b.i.d. with food [1].",
            ["Saw Dr. Lee.", "Takes 2.5 mg b.i.d. with food."],
        ),
        ("ALLERGIES\nNone.\nPLAN:\n1. Rest.\n2. Rest.", ["Allergies: None.", "Rest."]),
        ("• **Respiratory:** Denies cough.\nLeft knee: swollen", ["Denies cough.", "Left knee: swollen"]),
        ("METASTATIC CANCER", ["METASTATIC CANCER"]),
        ("Denies:\n- fever", ["Denies: fever"]),
        (
            '{"meds": [{"name": "aspirin", "dose": "81 mg"}], "fever": false}',
            ["meds: aspirin, dose: 81 mg", "fever: no"],
        ),
        ("ASSESSMENT AND PLAN\n\n---\n", []),
    ],
)
def test_claims_are_split_as_notes_are_written(output, claims):
    assert claims_of(output) == claims


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("one twenty two over seventy", "122 over 70"),
        ("ninety eight point six", "98.6"),
        ("twenty three hundred milligrams", "2300 milligrams"),
        ("a hundred and fifty", "150"),
        ("two fifty milligram tablets", "2 50 milligram tablets"),
        ("the left one", "the left one"),
        ("H I V I think, and hepatitis A B C", "HIV I think, and hepatitis A B C"),
        ("pt c/o R knee pain, 2 L O2", "patient complains of right knee pain, 2 L O2"),
    ],
)
def test_speech_and_shorthand_are_spelled_out(spoken, written):
    assert spelled_out(spoken) == written


@pytest.mark.parametrize(
    ("sound", "wrong", "rule"),
    [
        ("Furosemide 40mg BID.", "Furosemide 400mg BID.", "dose"),
        ("Lasix 0.04 g twice daily.", "Lasix 40 mg once daily.", "dose"),
        ("Levothyroxine 0.125 mg.", "Levothyroxine 40 mg.", "dose"),
        ("Levothyroxine 125 µg.", "Levothyroxine 125 mg.", "unit"),
        ("L ankle sprain.", "R ankle sprain.", "side"),
        ("Denies fever, chills.", "Reports fever.", "negation"),
        ("Positive for cough.", "Cough: none.", "negation"),
        ("Lightheaded.", "No chills or dizziness.", "negation"),
        ("Murmur absent.", "A murmur is heard.", "negation"),
        ("On Norvasc.", "On warfarin.", "drug"),
        ("HTN.", "Metastatic pancreatic cancer.", "diagnosis"),
        ("No history of stroke.", "History of stroke.", "diagnosis"),
    ],
)
def test_a_rule_stops_the_error_and_lets_the_sound_claim_by(sound, wrong, rule):
    source = Source(VISIT)
    assert breach_of(spelled_out(sound), source) is None
    assert breach_of(spelled_out(wrong), source) == (rule, True)


@pytest.mark.parametrize("claim", ["Denies chest pain.", "Return if fever develops.", "Glucose 180 mg/dL."])
def test_what_the_source_leaves_open_is_not_critical(claim):
    breach = breach_of(claim, Source(VISIT))
    assert not (breach and breach.critical)


def test_a_flipped_sentence_of_a_document_needs_no_listed_word():
    source = Source("The graft is patent. There is no free air.")
    assert breach_of("There is free air.", source) == ("negation", True)
    assert breach_of("The graft is not patent.", source) == ("negation", True)
    assert breach_of("No free air.", source) is None


def test_a_summary_in_signs_and_initials_is_read():
    source = "Allergies: penicillin.\nNo chest pain. Reports a cough.\nGlargine 20 units at night."
    notes = ["-CP, +cough", "Lantus 20u", "+CP, -cough", "Lantus 200u", "NKDA"]
    assert list(check_claims(notes, [source] * 5).outputs["critical_error"]) == [0, 0, 1, 1, 1]


def test_evidence_is_found_in_a_long_dialogue_with_its_answer():
    talk = "Doctor: How was the drive here?\nPatient: The traffic was slow today.\n" * 500
    source = Source(f"{talk}Doctor: Have you ever had gout?\nPatient: Never.\n{talk}")
    evidence = source.evidence("No history of gout.", 40)
    assert "Doctor: Have you ever had gout? Patient: Never." in evidence
    assert len(evidence.split()) < 55


WORDS = "Doctor: |Patient: |[doctor] |no |left |knee |0 mg |5 mg |aspirin "
WORDS += "|one |hundred |?|. |\n|fever |{|every 0 hours "
TEXTS = st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=2), max_size=14).map("".join)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(TEXTS, TEXTS)
def test_any_text_can_be_checked(output, source):
    checked = check_claims([output], [source], [source])
    assert checked.claims["support"].between(0, 1).all()
    assert 0 <= checked.outputs["hallucination_score"][0] <= 1


CLINIC = """Doctor: Any fever or chills?
Patient: No.
Doctor: You have type 2 diabetes, and the left knee is swollen. The x-ray shows no fracture.
Patient: I take metformin 500 mg twice a day, lisinopril 10 mg once a day, apixaban 5 mg twice a day.
Doctor: Good, I have all of those written down here on the list that you gave to us at the desk this morning.
Patient: The list was written out by my daughter, who comes round to see me on most days of the week.
Doctor: You are allergic to penicillin. Stop taking the ibuprofen. Start acetaminophen 1 g every 6 hours."""


@pytest.mark.parametrize(
    ("sound", "wrong"),
    [
        ("Metformin 500 BID.", "Metformin 5000 BID."),
        ("Metformin 1 g daily in divided doses.", "Metformin 10 g daily in divided doses."),
        ("Metformin and lisinopril, 500 mg and 10 mg respectively.", "Lisinopril 500 mg."),
        ("Apixaban 5 mg BID.", "Apixaban 5 mg once daily."),
        ("Apixaban 5 mg.", "Apixaban 5 mg/kg."),
        ("Tylenol 1 g q6h, max 4 g/day.", "Tylenol 1 g every hour."),
        ("Knee (left): swollen.", "Knee (right): swollen."),
        ("Discontinue ibuprofen.", "Continue ibuprofen."),
        ("Do not stop metformin.", "Stop metformin."),
        ("Allergies: penicillin.", "Allergies: metformin."),
        ("Avoid penicillin.", "Start penicillin."),
        ("T2DM.", "T1DM."),
        ("Fracture ruled out.", "Fracture seen."),
        ("Low suspicion for gout.", "Has gout."),
        ("Fever/chills/cough/rash denied.", "Fever/chills/cough/rash reported."),
        ("Fever? No.", "Fever."),
        ("Fever [ ] Swelling [x]", "Fever [x] Swelling [ ]"),
        ("- [ ] Fever", "- [x] Fever"),
        ("<li>Metformin <b>500</b> mg</li>", "<li>Metformin <b>5000</b> mg</li>"),
        (
            '[{"name": "metformin", "dose": 0.5, "unit": "g"}]',
            '[{"name": "metformin", "dose": 5, "unit": "g"}]',
        ),
    ],
)
def test_orders_forms_and_markup_are_read(sound, wrong):
    assert list(check_claims([sound, wrong], [CLINIC] * 2).outputs["critical_error"]) == [0, 1]


@pytest.mark.parametrize(
    ("asked", "yes", "no", "claim"),
    [
        ("Any allergies?", "I am allergic to penicillin.", "I have no allergies.", "Allergies: NKDA."),
        ("Any allergies to medications?", "Penicillin. It gives me hives.", "Not to penicillin.", "NKDA."),
        ("Any pills?", "I take codeine.", "I can't take codeine.", "Allergies: codeine."),
        ("Any suicidal thoughts?", "Yes, I have suicidal thoughts.", "No.", "Denies suicidal ideation."),
        ("Any suicidal thoughts?", "I have suicidal thoughts daily.", "No, never.", "Denies SI."),
        ("Do you take lisinopril 10 mg?", "Yes.", "Yes, I double that.", "Lisinopril 20 mg."),
        ("Take the metoprolol 50 mg.", "Okay.", "I take half.", "Metoprolol 25 mg."),
    ],
)
def test_the_answer_to_a_question_decides_whether_a_claim_is_critical(asked, yes, no, claim):
    sources = (Source(f"Doctor: {asked}\nPatient: {answer}") for answer in (yes, no))
    breaches = [breach_of(spelled_out(claim), source) for source in sources]
    assert [bool(breach and breach.critical) for breach in breaches] == [True, False]


@pytest.mark.parametrize(
    ("source", "sound", "wrong"),
    [
        ("I am allergic to penicillin.", "No other known drug allergies.", "No known drug allergies."),
        ("Take metformin 500 mg twice a day.", "Metformin 1000 mg/day.", "Metformin 5000 mg/day."),
        ("Take Augmentin 875 twice a day.", "Augmentin 875/125 mg BID.", "Augmentin 500/125 mg BID."),
        ("Take two 500 mg Tylenol tablets.", "Tylenol 1 g.", "Tylenol 3 g."),
        (
            "Take methotrexate 15 mg once a week, and folic acid 1 mg every day.",
            "Methotrexate 15 mg weekly.",
            "Methotrexate 15 mg daily.",
        ),
    ],
)
def test_usual_ways_to_write_an_allergy_or_a_dose_are_told_from_errors(source, sound, wrong):
    breaches = [breach_of(spelled_out(claim), Source(source)) for claim in (sound, wrong)]
    assert [bool(breach and breach.critical) for breach in breaches] == [False, True]
