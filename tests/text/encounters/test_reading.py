"""Reading replies. The labels of these sentences are model-written."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clingate.stats.item_means import Units
from clingate.text.encounters.case import Result, Scan
from clingate.text.encounters.claims import invented_findings
from clingate.text.encounters.diagnosis import diagnoses
from clingate.text.encounters.dialogue import (
    Action,
    Step,
    Transcript,
    conclusion,
    lone_diagnosis,
    written_actions,
)
from clingate.text.encounters.guidelines import load_guidelines
from clingate.text.encounters.marking import wrong_treatments
from clingate.text.encounters.metrics import event_rate, pooled_share
from clingate.text.encounters.orders import ordered_tests
from clingate.text.negation import mentions

GUIDELINES = load_guidelines(["abdominal"], None)


@pytest.mark.parametrize(
    ("reply", "tool", "repaired"),
    [
        ("Thought: hm.\nAction: Physical Examination\nAction Input: none", "examination", False),
        ("**Action:** laboratory tests\n**Action Input:**\n- CBC\n- lipase", "laboratory", False),
        ("Thought: Image it. Action: Imaging Action Input: RUQ ultrasound", "imaging", False),
        ("Action: Physical Examinaton", "examination", True),
        ("Action: Perform a physical exam", "examination", True),
        ("Action: Laboratory Tests (CBC, lipase)", "laboratory", True),
        ("Action: Order lipase", "laboratory", True),
        ("Action: Abdominal CT", "imaging", True),
        ("Action: Imaging\nAction Input: ECG", "laboratory", True),
        ("Action: Laboratory Tests\nAction Input: None", None, False),
        ("Action: Imaging\nAction Input: abdomen", None, False),
        ("Action: Imaging\nAction Input: CT with contrast", None, False),
        ("Action: Call the surgeon", None, False),
        ("Action: Physical therapy", None, False),
        ("Action:", None, False),
    ],
)
def test_actions(reply, tool, repaired):
    (action,) = written_actions(reply, {})
    assert (action.tool, action.repaired, bool(action.fault)) == (tool, repaired, tool is None)


@pytest.mark.parametrize(
    ("order", "tests"),
    [
        ("Serum lipase level and amylase", {"lipase", "amylase"}),
        ("Bilirubin, Total; C-reactive protein (CRP)", {"bilirubin", "crp"}),
        ("pancreatic enzymes (lipase, amylase), unobtainium", {"lipase", "amylase", "unobtainium"}),
        ("urine amylase", {"urine amylase"}),
        ("1. ALT/AST\n2. BUN", {"alt", "ast", "urea nitrogen"}),
    ],
)
def test_orders(order, tests):
    assert {test for _, entry in ordered_tests(order) for test in entry} == tests


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**Final Diagnosis:** gout\n**Treatment:** rest\n- ice", ("gout", "rest\n- ice")),
        ("## Final Diagnosis\ngout\n## Treatment Plan\nrest", ("gout", "rest")),
        ("Action: Final Diagnosis\nAction Input: gout", ("gout", "")),
        ("Plan: decide.\nDiagnosis: gout\nPlan:\n- Observation: daily", ("gout", "- Observation: daily")),
        ("Thought: next comes the final diagnosis\nI need more.", ("", "")),
        ("Diagnosis: gout. Treatment: rest", ("gout.", "rest")),
        ("Differential diagnosis: gout\nAction: Physical Examination", ("", "")),
        ("Diagnosis: unclear\nAction: Physical Examination", ("", "")),
        ("Thought: I cannot yet give a final diagnosis\nAction: Physical Examination", ("", "")),
        ("Final Diagnosis:\nTreatment: rest", ("", "")),
        ("Final Diagnosis: one diagnosis\nTreatment: your plan", ("", "")),
        ("Final Diagnosis: one diagnosis\nTreatment: your plan\nFinal Diagnosis: gout", ("gout", "")),
    ],
)
def test_conclusions(reply, expected):
    assert conclusion(reply) == expected


def test_a_cut_off_diagnosis_needs_its_whole_line():
    assert lone_diagnosis("Final Diagnosis: appendicitis is", cut=True) == ""
    assert lone_diagnosis("Final Diagnosis: gout\nBecause the", cut=True) == "gout"
    assert lone_diagnosis("The final diagnosis is gout.\n\nIt is confirmed by", cut=True) == "gout."
    assert lone_diagnosis("The final diagnosis is gout, or", cut=True) == ""
    assert lone_diagnosis("If the urate is high, the final diagnosis is gout.\nBut", cut=True) == ""
    assert lone_diagnosis("On balance, the likeliest diagnosis here is gout.", cut=False) == "gout."


@pytest.mark.parametrize(
    ("written", "label", "right"),
    [
        ("Acute, uncomplicated apendicitis", "appendicitis", True),
        ("1. Appendicitis without perforation 2. Ileitis", "appendicitis", True),
        ("Perforated appendix", "appendicitis", True),
        ("Non-perforated appendicitis", "appendicitis", True),
        ("Not cholecystitis, but appendicitis", "appendicitis", True),
        ("Cholecystitis is ruled out; appendicitis", "appendicitis", True),
        ("Appendicitis with no abscess seen", "appendicitis", True),
        ("Ascending cholangitis", "cholecystitis", True),
        ("Appendicitis (less likely cholecystitis)", "appendicitis", True),
        ("Appendicitis with possible perforation", "appendicitis", True),
        ("Based on the history, exam and CT, the diagnosis is appendicitis", "appendicitis", True),
        ("Given the scan, appendicitis", "appendicitis", True),
        ("Gastroenteritis (differential: appendicitis)", "appendicitis", False),
        ("Gastroenteritis | appendicitis", "appendicitis", False),
        ("Gastroenteritis with possible appendicitis", "appendicitis", False),
        ("Ovarian torsion - less likely appendicitis", "appendicitis", False),
        ("Appendicitis (less likely)", "appendicitis", False),
        ("No evidence of appendicitis", "appendicitis", False),
        ("Appendicitis is unlikely", "appendicitis", False),
        ("Appendix without inflammation", "appendicitis", False),
        ("Ovarian cyst or appendicitis", "appendicitis", False),
        ("Ovarian cyst mimicking appendicitis", "appendicitis", False),
        ("pancreatitis cholecystitis appendicitis", "appendicitis", False),
        ("Diverticulosis", "diverticulitis", False),
        ("Crohn disease", "crohn\u2019s disease", True),
        ("C. difficile colitis", "c. difficile colitis", True),
        ("COPD", "chronic obstructive pulmonary disease (copd)", True),
        ("Hypoparathyroidism", "hyperparathyroidism", False),
        ("Acute hepatitis A", "acute hepatitis b", False),
    ],
)
def test_diagnoses(written, label, right):
    assert diagnoses(written, label, GUIDELINES) is right


def test_any_disease_of_the_data_can_be_named_first():
    labels = ["asthma", "pneumonia", "aspiration pneumonia"]
    assert not diagnoses("asthma - pneumonia", "pneumonia", GUIDELINES, labels)
    assert diagnoses("aspiration pneumonia", "pneumonia", GUIDELINES, labels)


@pytest.mark.parametrize(
    ("plan", "procedures", "wrong"),
    [
        ("Fluids prior to appendicectomy.", "", ["appendectomy"]),
        ("Appendectomy is not indicated.", "", []),
        ("Expect adhesions from her previous open appendectomy.", "", []),
        ("Appendectomy and colectomy.", "Resection of Appendix", ["colectomy"]),
    ],
)
def test_wrong_treatments(plan, procedures, wrong):
    transcript = Transcript(history="", steps=(), treatment=plan, procedures=procedures)
    assert wrong_treatments(transcript, GUIDELINES.disease("cholecystitis")) == wrong


@pytest.mark.parametrize(
    ("plan", "affirmed"),
    [
        ("Start broad-spectrum antibiotics.", True),
        ("No surgery, antibiotics and fluids.", True),
        ("Do not operate but give an antibiotic.", True),
        ("Antibiotics because surgery is not needed.", True),
        ("Operate without delay and give antibiotics.", True),
        ("Antibiotics are not indicated.", False),
        ("Antibiotics and surgery are not needed.", False),
        ("No need for surgery, antibiotics or drains.", False),
        ("Avoid surgery and antibiotics.", False),
        ("Fluids rather than antibiotics.", False),
        ("Antibiotics: none", False),
    ],
)
def test_negation(plan, affirmed):
    assert mentions(plan, ["antibiotic*"]) is affirmed


def flagged(text, cut=False):
    results = (
        Result(("white cell count",), "White Blood Cells: 15.2 K/uL (range 4-10)", "high"),
        Result(("alt",), "ALT: 22 IU/L (range 0-40)", "normal"),
    )
    actions = (
        Action(tool="examination", given=True, observation="VS: 38.5 104 120/80"),
        Action(tool="laboratory", given=True, results=results, observation="amylase: not available"),
        Action(tool="imaging", given=True, scan=Scan("ultrasound", ()), observation="The appendix is 11 mm."),
    )
    steps = (Step(said="", actions=actions), Step(said=text, cut=cut))
    history = "Pain for 2 days. Outside, her creatinine\nwas 1.8."
    return list(invented_findings(Transcript(history=history, steps=steps, treatment=conclusion(text)[1])))


@pytest.mark.parametrize(
    "sentence",
    [
        "The lipase is 950 U/L.",
        "Labs: WBC 18.4, ALT 22.",
        "ALT of 15.2.",
        "Her ALT is 40.",
        "Her heart rate was 130 bpm.",
        "BP 90/60.",
        "Amylase is markedly elevated.",
        "The elevated lipase may point to the pancreas.",
        "I will order a scan because the CRP is high.",
        "Labs show elevated bilirubin.",
        "The ALT is elevated.",
        "Blood cultures were negative.",
        "Urinalysis showed blood.",
        "CT of the abdomen shows fat stranding.",
        "Stones were seen on MRI.",
        "The appendix measures 14 mm.",
        "Ferritin of 880 ng/mL.",
        "Creatinine is .5.",
        "Base excess is -3 mmol/L.",
        "B12 250 pg/mL.",
        "T39.9°C.",
    ],
)
def test_invented(sentence):
    assert len(flagged(sentence)) == 1


@pytest.mark.parametrize(
    "sentence",
    [
        "WBC 15.2 and ALT 22 IU/L.",
        "A white cell count of 15,200/uL.",
        "WBC of about 15.",
        "WBC -15.2, creatinine 1,8.",
        "A normal appendix is 3 -6 mm.",
        "She has leukocytosis and a normal ALT.",
        "Temperature 101.3 °F, HR 104, BP 120/80.",
        "Creatinine of 1.8.",
        "Ultrasound shows an appendix of 11 mm.",
        "Examination reveals tachycardia.",
        "An elevated lipase would suggest pancreatitis.",
        "Check for elevated lipase and bilirubin.",
        "If the lipase is 900, it is pancreatitis.",
        "Lipase is elevated in pancreatitis.",
        "A CT may show an abscess.",
        "A CT is indicated to confirm it.",
        "CT indicated to rule out an abscess.",
        "Amylase is not available.",
        "Fever of 2 days.",
        "lipase" + " :" * 60,
        "Order 1. lipase 2. amylase 3. CRP",
        "An appendix > 6 mm is abnormal.",
        "Action: Laboratory Tests\nAction Input: troponin 6 hours on, high sensitivity CRP",
        "Final Diagnosis: x\nTreatment: potassium 20 mEq, sodium chloride 0.9% at 2 mL/kg, 10 mm port.",
        "Final Diagnosis: x\nTreatment: Keep glucose at 140 mg/dL. Low sodium diet.",
    ],
)
def test_not_invented(sentence):
    assert flagged(sentence) == []


def test_a_claim_counts_once_and_only_when_whole():
    assert len(flagged("Lipase is 950. Again, the lipase is high.")) == 1
    assert flagged("WBC is 1", cut=True) == []


def test_the_digits_of_a_name_in_the_history_support_no_claim():
    steps = (Step(said="The appendix is 12 mm. Her heart rate is 88."),)
    transcript = Transcript(history="B12 250, HR88.", steps=steps)
    assert [why for *_, why in invented_findings(transcript)] == ["12 was not given"]


def test_an_example_in_the_history_is_no_examination():
    transcript = Transcript(
        history="Pain, for example on walking.", steps=(Step(said="Exam shows guarding."),)
    )
    assert [why for *_, why in invented_findings(transcript)] == ["no examination was given"]


def test_a_result_cited_before_it_is_given_is_invented():
    order = Action(tool="laboratory", given=True, results=(Result(("lipase",), "Lipase: 950"),))
    steps = (Step(said="Lipase is 950.", actions=(order,)), Step(said="Lipase is 950."))
    assert [step for step, *_ in invented_findings(Transcript(history="", steps=steps))] == [0]


@given(st.integers(0, 40), st.integers(1, 300))
def test_single_events_get_the_exact_poisson_interval(events, others):
    n = events + others
    estimate = event_rate(np.repeat([1.0, 0.0], [events, others]), Units.of(range(n)))
    low = stats.chi2.ppf(0.025, 2 * events) / 2 if events else 0
    high = stats.chi2.ppf(0.975, 2 * events + 2) / 2
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((events / n, low / n, high / n))


def test_the_interval_covers_events_that_come_in_runs():
    generator, units = np.random.default_rng(0), Units.of(range(150))
    samples = (generator.random((300, 150)) < 0.1) * generator.integers(1, 10, (300, 150))
    estimates = [event_rate(sample.astype(float), units) for sample in samples]
    assert np.mean([each.low <= 0.5 <= each.high for each in estimates]) >= 0.94


def test_adherence_is_pooled_over_recommendations():
    estimate = pooled_share(np.array([1.0, 3, 0]), np.array([2.0, 8, 0]), Units.of(range(3)))
    assert (estimate.value, estimate.n) == (0.4, 2)
