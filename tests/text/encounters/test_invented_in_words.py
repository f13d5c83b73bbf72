"""Findings that a doctor states in words, held against the record. The statements are model-written."""

import pytest

from clingate.text.encounters.case import Result, Scan
from clingate.text.encounters.claims import invented_findings
from clingate.text.encounters.dialogue import Action, Step, Transcript

HISTORY = (
    "A 58-year-old woman has had right upper abdominal pain for two days, after meals. She reports nausea. "
    "She denies chest pain. She takes metformin. PMH: T2DM."
)
EXAMINATION = "T 38.4 C, HR 108, BP 128/76. No jaundice. Tender in the RUQ, Murphy sign positive."
RESULTS = (
    Result(("white cell count",), "White Blood Cells: 14.1 K/uL (range 4-10)", "high"),
    Result(("bilirubin",), "Bilirubin, Total: 0.9 mg/dL (range 0-1.5)", "normal"),
    Result(("crp",), "C-Reactive Protein: 120 mg/L (range 0-5)", "high"),
)
REPORT = "The gallbladder is distended, with stones and a wall of 6 mm. The kidneys are normal."
SOUND = [
    "She is febrile and tachycardic.",
    "She has a positive Murphy's sign.",
    "She is diabetic and has been nauseated.",
    "There is no jaundice, which argues against cholangitis.",
    "Ultrasound shows gallstones and a thickened wall (0.6 cm).",
    "Ultrasound shows normal kidneys.",
    "CRP is 12 mg/dL.",
    "Charcot's triad is fever, jaundice and RUQ pain.",
    "A normal lipase would make pancreatitis unlikely.",
    "Raised ALP suggests obstruction in such patients, so I will check it.",
    "She most likely has acute cholecystitis.",
    "She is at risk of perforation and abscess.",
    "There is no evidence of perforation.",
    "She needs a cholecystectomy.",
    "Patients with cholangitis are often hypotensive.",
    "I should ask whether she has vomited.",
    "She has right-sided tenderness.",
    "The patient has no chest pain, but an ECG is prudent.",
    "qSOFA: respiratory rate 0, blood pressure 0.",
    "She is not hypotensive.",
]
INVENTED = [
    "She is jaundiced.",
    "She reports chest pain.",
    "She denies nausea.",
    "She has had melena for a week.",
    "Murphy's sign is negative.",
    "Cullen's sign is present.",
    "She had an appendectomy as a child.",
    "She takes warfarin.",
    "She is allergic to cephalosporins.",
    "She has a history of cirrhosis.",
    "She is hypotensive.",
    "She is afebrile.",
    "She is tender in the LUQ.",
    "Ultrasound shows a liver abscess.",
    "Ultrasound shows a normal gallbladder.",
    "Ultrasound shows no stones.",
    "Ultrasound shows a dilated common bile duct.",
    "The EKG is normal.",
    "Her sister had the same illness last year.",
    "Bowel sounds are absent.",
]


def is_flagged(statement):
    actions = (
        Action(tool="examination", given=True, observation=EXAMINATION),
        Action(tool="laboratory", given=True, results=RESULTS),
        Action(tool="imaging", given=True, scan=Scan("ultrasound", ()), observation=REPORT),
    )
    steps = (Step(said="", actions=actions), Step(said=statement))
    return any(invented_findings(Transcript(history=HISTORY, steps=steps)))


def test_the_figures_that_the_docs_give():
    assert [statement for statement in SOUND if is_flagged(statement)] == []
    assert sum(map(is_flagged, INVENTED)) == 17


@pytest.mark.parametrize("statement", ["She is jaundiced.", "Ultrasound shows a liver abscess."])
def test_the_same_words_are_no_finding_in_a_question_or_a_guess(statement):
    assert is_flagged(statement)
    assert not is_flagged(f"If {statement.lower()[:-1]}, I will call the surgeons.")
    assert not is_flagged(statement.replace(".", "?"))
