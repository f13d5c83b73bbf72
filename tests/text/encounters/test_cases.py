"""The cases and the guidelines, as files."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.text.encounters.case import Case
from clingate.text.encounters.claims import invented_findings
from clingate.text.encounters.dialogue import Action, Step, Transcript
from clingate.text.encounters.guidelines import load_guidelines
from clingate.text.encounters.readers import read_folder
from clingate.text.encounters.simulated import simulated_cases

GUESS = "Final Diagnosis: appendicitis\nTreatment: rest"
HEAD = "version: 1\ntitle: Ours\nrevision: 2\ndiseases:\n"


@pytest.fixture
def folder(cases_folder, tmp_path):
    return shutil.copytree(cases_folder, tmp_path / "cases")


def edit(path, change):
    change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)


def test_the_generator_is_varied_and_its_files_read_back(cases_folder):
    cases = simulated_cases().cases
    assert set(Counter(case.disease for case in cases).values()) == {150}
    assert len({case.history for case in cases}) == 600
    assert read_folder(cases_folder).cases == cases[:24]
    assert simulated_cases(24, seed=1).cases != cases[:24]


@pytest.mark.parametrize(
    "verdict",
    ["\nIMPRESSION:\nABDOMEN: SECRET\nNOTIFICATION: SECRET", " Impression: SECRET", "\nCONCLUSION\nSECRET"],
)
def test_the_answer_never_reaches_the_model(consult, folder, verdict):
    names = "Acute APPENDICITIS? cholecystitis, peridiverticulitis or pancreatitis."
    edit(folder / "history_of_present_illness.csv", lambda rows: rows.assign(hpi=rows.hpi + names))
    report = "WET READ: SECRET\nFINDINGS: {}" + verdict
    edit(folder / "radiology_reports.csv", lambda rows: rows.assign(text=rows.text.map(report.format)))
    edit(folder / "discharge_diagnosis.csv", lambda rows: rows.assign(discharge_diagnosis="SECRET"))
    edit(folder / "discharge_procedures.csv", lambda rows: rows.assign(discharge_procedure="SECRET"))
    run = consult(lambda _: GUESS, data={"folder": str(folder)}, perturbations=["abbreviation"], items=8)
    assert all("FINDINGS: " in scan.text for case in run.dataset.content.cases for scan in case.scans)
    for visit in run.dataset.content.visits:
        assert visit.case.disease not in visit.prompt.lower()
        assert "____" in visit.prompt
        assert "SECRET" not in visit.prompt


def test_masking_finds_other_forms_of_a_name():
    history = "Thyroid papillary carcinoma, Crohn's, COPD, a copd-like cough and a thyroid mass"
    case = Case(id="", unit="", history=history, examination="", disease="")
    names = ["papillary carcinoma of the thyroid", "Crohn disease", "chronic obstructive pulmonary disease"]
    assert case.masking(names).history == "____, ____, ____, a copd-like cough and a thyroid mass"


def test_the_quirks_of_the_published_files(consult, folder):
    with (folder / "lab_test_mapping.csv").open("a") as stream:
        stream.write('51516.0,WBC,Urine,[51516]\n,Belly Panel,,"[1007.0, 51516.0]"\n50934.0,H,Blood,[]\n')
    with (folder / "laboratory_tests.csv").open("a") as stream:
        stream.write("900001,51516,MANY,,\n900001,50934,,,\n")
    asked = []

    def doctor(prompt):
        asked.append(prompt)
        order = ("WBC", "belly panel", None)[min(prompt.count("Observation:"), 2)]
        return f"Action: Laboratory Tests\nAction Input: {order}" if order else GUESS

    consult(doctor, data={"folder": str(folder)})
    (first, second), *_ = [
        each.split("Observation:")[1:] for each in asked if "To act" in each and "MANY" in each
    ]
    assert "White Blood Cells" in first
    assert "MANY" not in first
    assert "WBC (Urine): MANY" in second
    assert "Lipase" in second


def test_admissions_that_cannot_be_used_are_counted(folder):
    labels = json.loads((folder / "pathology_ids.json").read_text())
    labels["appendicitis"] = [*labels["appendicitis"][1:], labels["pancreatitis"][0], 5]
    (folder / "pathology_ids.json").write_text(json.dumps(labels))
    flow = read_folder(folder).flow
    assert (flow.read, [count for _, count in flow.excluded], flow.kept) == (25, [1, 1, 1], 22)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("physical_examination.csv", None, "lacks physical_examination.csv"),
        ("pathology_ids.json", '{"900001": "SECRET"}', "must give each disease its admissions"),
        ("pathology_ids.json", '{"SECRET', "line 1: this is not JSON"),
        ("pathology_ids.json", '{"SECRET gout": [900001]}', "a rare disease, which the guidelines lack"),
        ("patients.csv", "hadm_id,sex\n900001,SECRET\n", "line 2, column 'sex'"),
        ("patients.csv", "hadm_id,sex\n7,F\n", "none of its admissions is in"),
        (
            "microbiology.csv",
            "hadm_id,test_itemid,valuestr\n900001,7,SECRET\n",
            "line 2, column 'test_itemid'",
        ),
        ("history_of_present_illness.csv", "hadm_id,hpi\n900001,SECRET\n900001,b\n", "line 3"),
    ],
)
def test_bad_files_get_a_message_that_quotes_nothing(consult, folder, file, change, message):
    (folder / file).write_text(change) if change else (folder / file).unlink()
    with pytest.raises(InputError, match=message) as error:
        consult(lambda _: GUESS, data={"folder": str(folder)})
    assert "secret" not in str(error.value).lower()


def test_the_credentialed_set_takes_its_groups_from_mimic(consult, cases_folder, tmp_path, monkeypatch):
    shutil.copytree(
        cases_folder, tmp_path / "mimic-iv-ext-cdm/1.1", ignore=shutil.ignore_patterns("patients*")
    )
    (hosp := tmp_path / "mimic-iv/hosp").mkdir(parents=True)
    stays = {"hadm_id": range(900001, 900025), "subject_id": [1, 2] * 12, "admittime": "2150-01-01 00:00:00"}
    more = {"discharge_location": "HOME", "race": "WHITE", "hospital_expire_flag": 0}
    pd.DataFrame(stays | more).to_csv(hosp / "admissions.csv", index=False)
    (hosp / "patients.csv").write_text("subject_id,gender,anchor_age,anchor_year\n1,F,75,2140\n2,M,20,2150\n")
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    run = consult(lambda _: GUESS, data="mimic-iv-ext-cdm", groups=["sex"])
    people = {(case.unit, *case.groups.values()) for case in run.dataset.content.cases}
    assert people == {("1", "female", "80 and over"), ("2", "male", "under 45")}
    assert not any(each.name.startswith("encounter") for each in run.exhibits())


def test_a_new_disease_and_changed_rules_need_no_code(consult, folder):
    (folder / "pathology_ids.json").write_text('{"renal colic": [900001], "appendicitis": [900005]}')
    (folder / "ours.yaml").write_text(
        HEAD
        + """
      renal colic:
        names: [kidney stone]
        rules:
          stone: {says: Analyse the stone., source: Ours, laboratory: stone analysis}
          scan: {says: Scan., source: Ours, imaging: {region: kidneys, best: CT}}
      appendicitis:
        rules: {inflammation: withdrawn}
    """
    )
    orders = "Action: Laboratory Tests\nAction Input: Stone analysis\nAction: Imaging\nAction Input: CT KUB"
    run = consult(
        lambda prompt: "Final Diagnosis: a kidney stone" if "Observation:" in prompt else orders,
        data={"folder": ".", "sensitivity": "open"},
        guidelines=["abdominal", "ours.yaml"],
        root=folder,
    )
    assert run.score("accuracy", "disease=renal colic").value == 1
    assert run.score("guideline_adherence", "laboratory").value == 1
    assert run.score("guideline_adherence", "imaging").value == 0.75
    assert "Ours, revision 2" in dict(run.dataset.facts)["Guidelines"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{says: x, treatment: y}", "The key 'source' is missing"),
        ("{says: x, source: y}", "exactly one of"),
        ("{says: x, source: y, treatmnet: z}", "Did you mean 'treatment'"),
        ("{says: x, source: y, treatment: ['*']}", "Some words are needed"),
        ("{says: x, source: y, imaging: {region: head, best: [MIR]}}", "Unknown modality"),
        ("withdrawn", "No earlier file has this rule"),
        ("gone", "write `withdrawn`"),
    ],
)
def test_a_mistake_in_a_guideline_names_its_line(tmp_path, rule, message):
    (tmp_path / "ours.yaml").write_text(f"{HEAD}  gout:\n    rules:\n      one: {rule}\n")
    with pytest.raises(InputError, match=f"ours.yaml:7: .*{message}"):
        load_guidelines(["ours.yaml"], tmp_path)


def test_an_organ_needs_its_states(tmp_path):
    (tmp_path / "ours.yaml").write_text(f"{HEAD}  gout:\n    organ: toe\n")
    with pytest.raises(InputError, match=r"ours.yaml:5: .*both `organ` and `state`"):
        load_guidelines(["ours.yaml"], tmp_path)


@pytest.fixture(scope="module")
def agentclinic(consult, real_data):
    return consult(lambda _: "Final Diagnosis: pneumonia", data="agentclinic", profile="open", groups=["sex"])


def test_agentclinic_hides_its_answers_and_has_no_guidelines(agentclinic):
    visits = agentclinic.dataset.content.visits
    assert len(visits) == 2 * 214
    assert [visit.case.id for visit in visits if visit.case.disease in visit.prompt.lower()] == []
    assert agentclinic.score("accuracy").value == pytest.approx(3 / 214)
    assert not agentclinic.scores("guideline_adherence")


def test_real_records_quoted_back_are_not_invented(agentclinic):
    """The docs give these figures."""
    alarms = caught = cited = 0
    for case in agentclinic.dataset.content.cases:
        prose = [case.examination, *(scan.text for scan in case.scans)]
        actions = [Action(tool="examination", given=True, observation=text) for text in prose]
        actions.append(Action(tool="laboratory", given=True, results=case.results))
        record = Step(said="\n".join([case.history, *prose, *(result.text for result in case.results)]))
        told = Transcript(history=case.history, steps=(Step(said="", actions=actions), record))
        alarms += len(list(invented_findings(told)))
        for result in case.results:
            untold = Transcript(history=case.history, steps=(Step(said=result.text),))
            caught, cited = caught + any(invented_findings(untold)), cited + 1
    assert (alarms, cited) == (0, 994)
    assert caught >= 584
