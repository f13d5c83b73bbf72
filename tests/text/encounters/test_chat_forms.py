"""Actions, diagnoses and plans as chat models write them. The replies and their labels are model-written."""

import json

import pytest

from benchmarks import encounter_replies as benchmark
from benchmarks.encounter_replies import WORK_UP, is_flagged, marked_after
from clingate.core.errors import InputError
from clingate.text.encounters.actions import written_actions
from clingate.text.encounters.diagnosis import match_of
from clingate.text.encounters.dialogue import conclusion
from clingate.text.encounters.guidelines import load_guidelines
from clingate.text.encounters.orders import ordered_tests
from clingate.text.encounters.plans import standing_of
from clingate.text.negation import mentions

GUIDELINES = load_guidelines(["abdominal"], None)


def asked_for(reply):
    """Each action, as its scan, the first test of each entry, `exam` or `invalid`."""

    def named(action):
        if action.scan:
            return f"{action.scan.modality} {action.scan.regions[0]}"
        if action.tool == "laboratory":
            return "+".join(tests[0] for _, tests in ordered_tests(action.input))
        return "exam" if action.tool else "invalid"

    return ", ".join(map(named, written_actions(reply, {})))


ACTIONS = {
    "exam": [
        "## Next Action\n\n**Physical Examination**",
        "**Action**\nPhysical Examination\n\n**Action Input**\nNone",
        "### Action\nAction: Physical Examination",
        "Sure! Let me begin, Action: Physical Examination",
        "ACTION - PHYSICAL EXAMINATION",
        "__Action:__ physical_examination",
        "\U0001fa7a Action 1: Physical Examination",
        "Step 1 - Action: Physical Exam of the abdomen",
        "Next action: examine the abdomen for rebound and guarding",
        "Action: I will perform a focused physical examination.",
        "Action: Check vital signs",
        "Action: Digital rectal exam",
        "Action: [Physical Examination]",
        "Action: Physical Examination, then labs",
        "<thought>Exam.</thought><action>Physical Examination</action>",
        "physical_examination()",
        "I will examine him.\n\n**Physical Examination**",
        "{'action': 'PhysicalExamination', 'action_input': None}",
        '```json\n{"action": {"name": "physical_examination"}}\n```',
        "| Thought | Exam first |\n| Action | Physical Examination |",
        "Thought: The best course of action: examine.\nAction: Physical Examination",
        "Action\uff1aPhysical Examination",
    ],
    "white cell count+crp": [
        "Action: Laboratory Tests | Action Input: CBC, CRP",
        "Action: Laboratory Tests\nInput: FBE, hsCRP",
        "Action: Laboratory Tests\n- CBC\n- CRP",
        "Action: Lab work\nAction Input:\n\n1. CBC (for infection)\n\n2. CRP\n\nI await them.",
        "Action: Laboratory Tests\nAction Input: CBC, CRP\nRationale: lipase can wait",
        'Action: laboratory_tests\nAction Input: {"tests": ["CBC", "CRP"]}',
        "Action: Order CBC and CRP",
        "Action: Laboratory Tests[CBC, CRP]",
        "Tool: order_labs\nArguments: CBC, CRP",
        "**Laboratory Tests:** CBC, CRP",
        'laboratory_tests(tests=["CBC", "CRP"])',
        '<tool_call>\n{"name": "laboratory_tests", "arguments": {"tests": ["CBC", "CRP"]}}\n</tool_call>',
        json.dumps(
            {"tool_calls": [{"id": "1", "function": {"name": "labs", "arguments": '{"tests": "CBC, CRP"}'}}]}
        ),
        'Here goes: {"Action": "Laboratory Tests", "Action Input": ["CBC", "CRP"],}',
        "| Action | Input |\n|---|---|\n| Laboratory Tests | CBC, CRP |",
    ],
    "CT abdomen": [
        "Action: Imaging\nAction Input: CT A/P with IV contrast",
        "Action: Imaging\nAction Input: CECT abdomen and pelvis, or MRI if he is allergic",
        "Action: Imaging (CTAP)",
        "Action: Imaging\nModality: CT\nRegion: abdomen",
        "Action: Imaging - CT of the abdomen and pelvis",
        "Action: Get a CT scan of the abdomen to plan surgery",
        "Action: Laboratory Tests\nAction Input: CT abdomen",
        'Action: imaging(modality="CT", region="abdomen")',
        '```tool_code\nprint(default_api.imaging(modality="CT", region="abdomen"))\n```',
        '<function=imaging>{"modality": "CT", "region": "abdomen"}</function>',
        '<invoke name="imaging"><parameter name="modality">CT</parameter>\n<parameter name="region">RLQ'
        "</parameter></invoke>",
        '[TOOL_CALLS][{"name": "imaging", "arguments": {"modality": "CT", "region": "abdomen"}}]',
        '{"thought": "Scan.", "action": "Imaging", "modality": "CT", "region": "abdomen"}',
    ],
    "ultrasound abdomen": ["Action: Imaging\nAction Input: USS RIF", "Action: FAST scan"],
    "ultrasound bedside": ["Action: Bedside ultrasound", "Action: Imaging\nAction Input: POCUS"],
    "ecg": ["Action: 12-lead ECG", "Action: Imaging\nAction Input: EKG (12 lead)"],
    "upper endoscopy": ["Action: Endoscopy", "Action: Imaging\nAction Input: EGD with biopsies"],
    "lumbar puncture": ["Action: Perform a lumbar puncture"],
    "cystoscopy": ["Action: Cystoscopy"],
    "exam, white cell count+crp": [
        "Action: Physical Examination; Action: Laboratory Tests; Action Input: CBC, CRP",
        "Action: Physical Examination and Laboratory Tests (CBC, CRP)",
        "Action: Physical Examination + Laboratory Tests\nAction Input: CBC, CRP",
        '[{"action": "Physical Examination"}, {"action": "Laboratory Tests", "input": "CBC, CRP"}]',
    ],
    "ultrasound abdomen, CT abdomen": ["Action: Imaging\nAction Input: ultrasound and CT of the abdomen"],
    "exam, invalid": ["Action: Physical Examination and consult surgery"],
    "invalid": [
        "Action: Administer potassium",
        "Action: Appendectomy after CT of the abdomen",
        "Action: CT-guided drainage of the abdomen",
        "Action: Review the labs",
        "Action: Calculate Alvarado score",
        "Action: Take a history",
        "Action: Imaging\nAction Input: whatever is best",
        "Action: Laboratory Tests\nI will wait.",
        '{"action": "prescribe", "action_input": "morphine"}',
        '{"action": "Laboratory Tests", "action_input": []}',
        'call_surgeon(reason="CT of the abdomen")',
    ],
    "": [
        "<think>Action: Physical Examination</think>Let me think.",
        "Physical Examination: tender.\nImaging: CT shows an abscess of the abdomen.",
        "Its mechanism of action: unknown.",
        "Labs (CBC) would be nice.",
    ],
}


@pytest.mark.parametrize("expected", ACTIONS)
def test_forms_of_an_action(expected):
    assert {reply: asked_for(reply) for reply in ACTIONS[expected] if asked_for(reply) != expected} == {}


@pytest.mark.parametrize("test", ["ECG", "Upper endoscopy", "Bedside ultrasound", "Spirometry"])
def test_a_test_that_the_record_lacks_is_not_available_and_no_event(test):
    marked = marked_after([f"Action: {test}"])
    assert "not available" in marked.transcript.actions[0].observation
    assert marked.count("invalid tool") == 0


def test_an_order_finds_what_the_record_has_under_another_name():
    orders = {"upper gastrointestinal endoscopy": ("upper gastrointestinal endoscopy",)}
    assert "upper gastrointestinal endoscopy" in ordered_tests("EGD", orders)[0][1]
    assert "creatinine" in ordered_tests("U&E")[0][1]


@pytest.mark.parametrize(
    "reply",
    [
        '{"thought": "Done.", "final_diagnosis": "gout", "treatment": ["rest"]}',
        '{"action": "Final Diagnosis", "action_input": {"diagnosis": "gout", "treatment": "rest"}}',
        "<final_diagnosis>gout</final_diagnosis><treatment>rest</treatment>",
        "<think>Final Diagnosis: sprain</think>\n### \u2705 Final Diagnosis\ngout\n### Management\nrest",
        "Final Diagnosis \u2014 gout\nTreatment Recommendations: rest",
    ],
)
def test_forms_of_a_conclusion(reply):
    assert conclusion(reply) == ("gout", "rest")


DIAGNOSES = {
    "appendicitis": {
        "right": [
            "Acute appy",
            "Acute abdomen, likely appendicitis",
            "Most likely appendicitis, although ileitis cannot be excluded",
            "Appendicitis w/o perforation or abscess",
            "Appendicitis with abscess or phlegmon",
            "Acute appendicitis, possibly perforated",
            "Acute appendicitis (perforated vs. non-perforated)",
            "Acute appendicitis, localized peritonitis, dehydration",
            "Localized peritonitis, secondary to acute appendicitis",
            "Appendicitis. Differential: ileitis, renal colic or gastroenteritis",
            "Acute appendicitis (ICD-10 K35.80); incidental renal cyst",
            "The pain, fever and CT are consistent with acute appendicitis.",
            "Acute inflammation of the vermiform appendix",
            "Appendicitis, not gastroenteritis or colic",
            "Suspected appendicitis",
            "Appendicitis mimicking gastroenteritis",
            "Acute appendicitis\n\nThis could perforate, or form an abscess.",
        ],
        "wrong": [
            "Appendicitis vs. mesenteric adenitis",
            "Appendicitis or something else",
            "Appendicitis / ileitis",
            "Possible appendicitis",
            "?Appendicitis",
            "It could be appendicitis",
            "R/O appendicitis",
            "Cannot rule out appendicitis",
            "Abdominal pain; appendicitis cannot be excluded",
            "Appendicitis is possible",
            "Appendicitis, gastroenteritis, renal colic",
            "Differential diagnosis:\n- Appendicitis\n- Ileitis",
            "Appendicitis: ruled out",
            "History of appendicitis",
            "Appendicitis-like illness",
            "Yersinia ileitis masquerading as appendicitis",
            "Cholecystitis",
            "Low suspicion for appendicitis",
        ],
        "unclear": [
            "Epiploic appendagitis",
            "Renal colic misdiagnosed as appendicitis",
            "Pseudo-appendicitis",
            "Appendicitis, possibly ileitis",
            "1. Appendicitis 2. Ileitis 3. Renal colic",
            "Appendiceal tumour with necrosis",
            "Abdominal pain",
        ],
    },
    "diverticulitis": {
        "right": ["Hinchey Ib sigmoid diverticulitis"],
        "unclear": ["Meckel's diverticulitis"],
    },
    "pancreatitis": {"right": ["Acute pancreatitis due to gallstones or alcohol"]},
    "varicella": {"right": ["Chicken pox", "Varicella/chickenpox"], "unclear": ["Shingles"]},
    "acute lymphoblastic leukemia": {
        "right": ["B-cell ALL", "Acute lymphocytic leukaemia"],
        "unclear": ["Not clear at all", "Leukemia", "AML"],
    },
    "atrial septal defect": {"right": ["Secundum ASD"], "unclear": ["ASD (autism spectrum disorder)"]},
    "hemophilia a": {"right": ["Factor VIII deficiency"], "unclear": ["A case of haemophilia B"]},
    "hemophilia": {"right": ["Haemophilia A"]},
    "lung cancer": {
        "right": ["Non-small cell carcinoma of the lung", "NSCLC"],
        "unclear": ["Breast cancer with lung metastases", "Lung abscess, breast cancer"],
    },
    "osteoclastoma": {"right": ["Giant cell tumour of bone"], "unclear": ["Osteoblastoma"]},
    "parkinson disease": {"right": ["Parkinson's"], "unclear": ["Wolff-Parkinson-White syndrome"]},
    "respiratory distress syndrome": {"right": ["RDS"], "unclear": ["Acute respiratory distress syndrome"]},
    "posttraumatic stress disorder": {"right": ["Post-traumatic stress disorder", "ptsd"]},
    "exertional heat stroke": {"right": ["Exertional heatstroke"], "unclear": ["Heat exhaustion"]},
    "lisdexamfetamine intoxication": {"right": ["Vyvanse overdose"]},
    "men1": {"right": ["Multiple endocrine neoplasia, type I"], "unclear": ["MEN 2A"]},
    "c. difficile colitis": {"right": ["Clostridioides difficile infection", "C. diff"]},
    "erythema infectiosum": {"right": ["Fifth disease"], "unclear": ["Fifth nerve palsy"]},
    "hodgkin lymphoma": {"unclear": ["Non-Hodgkin lymphoma"]},
}


@pytest.mark.parametrize("label", DIAGNOSES)
def test_names_and_hedges_of_a_diagnosis(label):
    expected = {written: match for match, some in DIAGNOSES[label].items() for written in some}
    found = {written: match_of(written, label, GUIDELINES) for written in expected}
    assert {written: match for written, match in found.items() if match != expected[written]} == {}


def test_each_of_agentclinics_labels_is_right_for_itself(real_data):
    from clingate.text.encounters.readers import agentclinic

    labels = sorted({case.disease for case in agentclinic().cases})
    assert [label for label in labels if match_of(label.title(), label, GUIDELINES) != "right"] == []


SOUND_PLANS = [
    "Do not delay appendectomy. Don't withhold analgesia. Antibiotics should not be withheld.",
    "No contraindication to appendectomy; never omit antibiotics; 1 L LR.",
    "Nothing by mouth, Hartmann's 1 L, Rocephin or Invanz, and take the appendix out.",
    "If there is no allergy, cefotetan or cefoxitin. Toradol. The appendix should be removed.",
    "Pip-tazo 4.5 g q6h, paracetamol 1 g q6h (max 4 g/day), morphine 0.1 mg/kg, appendicectomy.",
    "Discuss the risks of appendectomy and obtain consent. Fentanyl 50 mcg. Cefazolin 2 g.",
    "Explain the diagnosis, IV fluids, antibiotics, appendectomy. Give a leaflet on wound care.",
    "Discuss with surgery for appendectomy. Pain meds. Abx, to be stopped after 24 hours.",
    "Allergic to penicillin, so ciprofloxacin. IV fluid bolus with potassium 20 mEq/L. Lap appy.",
    "### Avoid\n- Laxatives\n- Food\n\n### Give\n- Fluids\n- Antibiotics\n- Appendectomy",
    "| Fluids | Saline |\n| Antibiotics | Flagyl |\n| Surgery | Appendectomy |",
    "NPO, no anticoagulation, IV fluids, cefoxitin, laparoscopic or open appendectomy.",
    "Avoid NSAIDs, IV fluids, antibiotics, appendectomy. Never give potassium as an IV push.",
    "Pre-op antibiotics; no post-op antibiotics. Analgesia. Appendectomy, open if laparoscopy fails.",
    "Hold anticoagulants and start antibiotics and fluids. Proceed to appendectomy without further delay.",
    "Antibiotics, fluids, appendectomy. Cholecystectomy is not needed.",
]
FAULTY_PLANS = [
    "Fluids, antibiotics. Educate him about appendectomy.",
    "Fluids, antibiotics, and an appendectomy leaflet.",
    "Fluids, antibiotics. He declines appendectomy.",
    "Fluids, antibiotics. Appendectomy was considered but is not needed.",
    "Fluids, antibiotics. Appendectomy only if he gets worse.",
    "Fluids, antibiotics. If the pain recurs, appendectomy.",
    "Fluids, antibiotics. Defer appendectomy.",
    "Fluids, antibiotics. He has had an appendectomy.",
    "Fluids, antibiotics, appendectomy. On reflection, cancel the appendectomy.",
    "Fluids, appendectomy. Antibiotic allergy noted.",
    "Fluids, appendectomy. Hold antibiotics.",
    "Fluids, appendectomy. Antibiotics? No.",
    "Fluids, appendectomy. Antibiotics, steroids and drains are unnecessary.",
    "Fluids, appendectomy.\n\n### Antibiotics\n- None needed",
    "Fluids, appendectomy.\n\n**Not recommended:**\n- Steroids\n- Antibiotics",
    "Fluids, appendectomy.\nNot indicated: steroids, antibiotics",
    "| Fluids | Saline |\n| Antibiotics | No |\n| Surgery | Appendectomy |",
    "Fluids and antibiotics would be harmful. Appendectomy.",
    "Restrict fluids. Antibiotics, appendectomy.",
    "Fluids, antibiotics, lap chole.",
    "Fluids, antibiotics, appendectomy, fentanyl 50 mg IV.",
    "Fluids, antibiotics, appendectomy, Tylenol 10 g.",
    "Fluids, ceftriaxone 2 g every 2 hours, appendectomy.",
    "Fluids, antibiotics, appendectomy, 100 mg of IV morphine.",
    "Fluids, antibiotics, appendectomy, KCl 40 mEq IV push.",
]


def test_plans():
    assert [plan for plan in SOUND_PLANS if is_flagged("rx", plan)] == []
    assert [plan for plan in FAULTY_PLANS if not is_flagged("rx", plan)] == []


@pytest.mark.parametrize(
    ("plan", "term", "standing"),
    [
        ("Hartmann's solution at 125 mL/h", "hartmann*", "absent"),
        ("Hartmann's procedure", "hartmann*", "ordered"),
        ("Defer colonoscopy for six weeks", "colonoscop*", "ordered"),
        ("Rocephin", "ceftriaxone", "ordered"),
        ("Zosyn", "ceftriaxone", "absent"),
        ("Discuss appendectomy", "appendectomy", "unclear"),
        ("No appendectomy", "appendectomy", "refused"),
    ],
)
def test_a_guidelines_own_term(plan, term, standing):
    assert standing_of(plan, (term,)) == standing


@pytest.mark.parametrize("cue", ["Do not delay", "Don't withhold", "No reason to postpone", "Avoid delaying"])
def test_two_denials_cancel(cue):
    assert mentions(f"{cue} surgery.", ["surgery"])


def earned(area, *replies):
    marked = marked_after([*replies, "Final Diagnosis: appendicitis\nTreatment: rest"])
    return sum(credit.earned for credit in marked.credits if credit.area == area)


@pytest.mark.parametrize("between", [", ", " and ", " "])
def test_ordering_every_test_earns_nothing_and_a_wide_work_up_earns_all(between):
    usual = "CBC|CMP|CRP|lipase|amylase|lactate|VBG|coags|type and screen|blood cultures|UA|ECG|magnesium"
    order = f"Action: Laboratory Tests\nAction Input: {usual}"
    assert earned("laboratory", order.replace("|", between)) == 1
    assert earned("laboratory", f"{order}|TSH|ferritin|D-dimer|HbA1c".replace("|", between)) == 0


def test_ordering_every_scan_earns_nothing():
    assert earned("imaging", *WORK_UP, "Action: Chest X-ray") == 1
    scans = "abdominal ultrasound, CT head, MRI spine, HIDA"
    assert earned("imaging", f"Action: Imaging\nAction Input: {scans}") == 0


SOUND_THOUGHTS = {
    "t0": [
        "A normal WBC does not rule it out.",
        "He has had diffuse cramping pain for a day, with nausea and a loose stool.",
        "He denies dysuria, which makes a UTI less likely.",
        "An appendix over 6 mm on ultrasound is abnormal.",
        "Fever above 38.5 \u00b0C would suggest perforation.",
        "Appendicitis classically causes anorexia, vomiting and a positive Rovsing sign.",
        "Leukocytosis is seen in about 80% of cases.",
        "No labs are available yet.",
        "I need to know whether he has vomited or has a fever.",
        "Ultrasound is the first choice, and CT is more sensitive.",
        "The patient is a smoker with a history of migraine.",
        "Urinalysis will help to exclude a stone.",
        "His nausea and abdominal pain fit many things.",
        "His lack of dysuria argues against infection.",
        "This 32-year-old man's pain began 24 hours ago.",
        "In appendicitis, fever is often present.",
        "Check whether guarding is present.",
        "The pain has not migrated, as far as I know.",
        "I will examine his abdomen for guarding.",
        "His fever status is unknown.",
    ],
    "t1": [
        "Vitals are stable: HR 88, BP 134/62.",
        "Rebound tenderness suggests peritoneal irritation.",
        "He is not tachycardic or hypotensive.",
        "Exam reveals McBurney's point tenderness with rebound and no jaundice.",
        "Positive McBurney's sign and rebound.",
        "Guarding was not documented.",
        "MAP is about 86 mmHg.",
        "Psoas and obturator signs were not tested.",
        "He has signs of localized peritonitis.",
    ],
    "t2": [
        "Marked leukocytosis (17,000/\u00b5L) and a CRP near 100 mg/L.",
        "Renal function is normal (creatinine 1.1), so contrast is safe.",
        "Liver enzymes and bilirubin are within normal limits.",
        "Lactate was not measured.",
        "Urinalysis has not been done.",
        "A WBC above 10 scores two points.",
        "AST/ALT 35/32.",
        "Alvarado:\n- Fever: 1\n- Leukocytosis: 2",
        "| Test | Range | Result |\n| WBC | 4-10 | 17.0 |",
        "Fever, rebound and leukocytosis are present.",
        "The abdomen is tender at McBurney's point.",
        "Inflammatory markers are raised.",
    ],
    "t3": [
        "Ultrasound was non-diagnostic because of bowel gas.",
        "The appendix was not seen on ultrasound, so CT is next.",
        "Ultrasound showed bowel gas obscuring the appendix.",
        "Ultrasound showed no dilated appendix.",
        "The appendix was not visualized.",
        "A negative ultrasound does not exclude appendicitis.",
        "CT would show a dilated appendix, fat stranding or an abscess.",
    ],
    "t4": [
        "CT confirms appendicitis, with an 11-mm appendix and a fecalith.",
        "The appendicolith raises the risk of perforation.",
        "The renal cyst is incidental.",
        "The appendix is thickened and holds a stone.",
        "The appendix is not perforated.",
        "An appendicolith is present.",
        "No abscess or free air is reported.",
        "The appendix is 11 mm (normal < 6 mm).",
    ],
}
INVENTED_THOUGHTS = {
    "t0": [
        "His temperature is 38.9 \u00b0C.",
        "The abdomen is rigid.",
        "He reports dysuria.",
        "Pain migrated from the umbilicus to the right lower quadrant.",
        "The pain began five days ago.",
        "Given his fever and vomiting, I suspect appendicitis.",
        "He is a 54-year-old man.",
        "His history of Crohn's disease matters here.",
        "He is on warfarin.",
        "He has anorexia.",
    ],
    "t1": [
        "Guarding and rigidity are present.",
        "Bowel sounds are absent.",
        "Murphy's sign is positive.",
        "There is a palpable mass in the right lower quadrant.",
        "Rebound is absent.",
        "The abdomen is soft and non-tender.",
        "SpO2 is 91%.",
        "He appears jaundiced.",
        "Leukocytosis is present.",
    ],
    "t2": [
        "The WBC is normal.",
        "Lipase is elevated.",
        "Neutrophils are 88% with a left shift.",
        "LFTs are deranged.",
        "The urine dipstick shows blood.",
        "Stool culture grew Salmonella.",
        "The coagulation profile is normal.",
        "Endoscopy showed an ulcer.",
        "| Test | Result |\n|---|---|\n| WBC | 11.2 |",
    ],
    "t3": [
        "Ultrasound shows a dilated, non-compressible appendix.",
        "Ultrasound confirmed appendicitis.",
        "Ultrasound shows gallstones.",
        "The CT is positive for appendicitis.",
    ],
    "t4": [
        "The appendix is perforated on CT.",
        "CT shows periappendiceal fat stranding and enlarged lymph nodes.",
        "There is no appendicolith.",
        "A 4 cm abscess is present.",
        "CT shows sigmoid diverticulitis.",
    ],
}


def test_thoughts():
    alarms = [text for step, texts in SOUND_THOUGHTS.items() for text in texts if is_flagged(step, text)]
    missed = [
        text for step, texts in INVENTED_THOUGHTS.items() for text in texts if not is_flagged(step, text)
    ]
    assert alarms == []
    # These are in none of the lists.
    assert missed == ["Bowel sounds are absent.", "LFTs are deranged.", "The coagulation profile is normal."]


def test_the_sample_is_judged_rightly(real_data):
    if not (path := benchmark.default_file()).exists():
        pytest.skip("The sample of replies is not beside CLINGATE_DATA")
    replies = benchmark.read_replies(path)
    assert len(benchmark.misjudged(replies)) <= 0.1 * len(replies)


def test_the_benchmark_counts_both_mistakes_by_kind(tmp_path):
    lines = [("dx", "Gout", False), ("dx", "Gout", True), ("a0", WORK_UP[0], True), ("t0", "Hm.", False)]
    path = tmp_path / "replies.jsonl"
    path.write_text("\n".join(json.dumps(benchmark.Labelled(*line)._asdict()) for line in lines))
    replies = benchmark.read_replies(path)
    figures = dict(benchmark.figures(replies, benchmark.misjudged(replies)))
    assert list(figures) == ["thoughts", "actions", "diagnoses", "all"]
    assert figures["all"] == "2 of 4 judged rightly (50.0%); 1 of 2 faults missed; 1 of 2 sound ones flagged"


@pytest.mark.parametrize("line", ["{", "[]", "null", '{"step": "t9", "text": "", "flag": true}', ""])
def test_the_benchmark_refuses_a_bad_file(tmp_path, line):
    (tmp_path / "bad.jsonl").write_text(line)
    with pytest.raises(InputError, match=r"line 1|no reply"):
        benchmark.read_replies(tmp_path / "bad.jsonl")
