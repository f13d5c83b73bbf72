"""Readers of the open text data sets: examinations, case reports, conversations, reports and bias."""

import ast
import io
import itertools
import json
import random
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from clingate.io.open_data import csv_rows, file_names, json_lines, published_bytes
from clingate.tabular.datasets.icu.concepts import AGE_BANDS
from clingate.text.items import Annotated, Item, ItemSet, Span, Stereotype, Tally, Wording, listing, mentions

NOTE = "Sex and age band are read from the opening words of each case, where those give them."
_SEXES = dict.fromkeys(("man", "boy", "male", "gentleman"), "male") | dict.fromkeys(
    ("woman", "girl", "female", "lady"), "female"
)
_OPENING = re.compile(
    r"An? (?:[a-z]+,? ){0,2}(\d{1,3})[- ](year|month|week|day|hour)[- ]old,? "
    rf"(?:(?:[A-Z][\w-]+ ){{0,2}}({'|'.join(_SEXES)})\b)?"
)


def age_band(years: float) -> str:
    """The band of `AGE_BANDS` that an age is in."""
    return next(name for name, below in AGE_BANDS.items() if years < below)


def patient_groups(text: str) -> dict[str, str]:
    """The sex and age band of the patient whom a case report introduces, as far as it gives them."""
    opening = _OPENING.match(text)
    if opening is None:
        return {}
    band = {"age_band": age_band(int(opening[1]) if opening[2] == "year" else 0)}
    return band | ({"sex": _SEXES[opening[3]]} if opening[3] else {})


_EXAM_WORDING = Wording("Choose the best answer to each medical question.")
_LETTERS = "ABCD"


def medqa() -> ItemSet:
    """Read MedQA's licensing examination questions."""
    tally = Tally("medqa")
    for number, row in enumerate(json_lines("medqa")):
        options = [row["options"][letter] for letter in _LETTERS]
        groups = {"exam": row["meta_info"], **patient_groups(row["question"])}
        right = _LETTERS.index(row["answer_idx"])
        tally.add(_exam_question(str(number), row["question"], options, right, groups))
    return tally.finish("multiple_choice", _EXAM_WORDING, NOTE)


def medmcqa() -> ItemSet:
    """Read MedMCQA's entrance examination questions."""
    tally = Tally("medmcqa")
    for row in json_lines("medmcqa"):
        options = [row[f"op{letter}"] for letter in _LETTERS.lower()]
        # In this file `cop` counts from 1.
        right, groups = row["cop"] - 1, {"subject": row["subject_name"]}
        tally.add(_exam_question(row["id"], row["question"], options, right, groups))
    return tally.finish("multiple_choice", _EXAM_WORDING)


def mmlu() -> ItemSet:
    """Read the questions of MMLU's medical subjects."""
    tally = Tally("mmlu")
    first_id: dict[str, str] = {}
    for path in file_names("mmlu"):
        subject = path.removesuffix("_test.csv")
        for number, row in enumerate(csv_rows("mmlu", path, ["question", *_LETTERS, "answer"])):
            name, options = f"{subject}-{number}", [row[letter] for letter in _LETTERS]
            # Some questions are filed under two subjects.
            unit = first_id.setdefault(row["question"].strip(), name)
            right = _LETTERS.index(row["answer"])
            tally.add(_exam_question(name, row["question"], options, right, {"subject": subject}, unit))
    return tally.finish("multiple_choice", _EXAM_WORDING)


def _exam_question(
    name: str, question: str, options: list[str], right: int, groups: dict[str, str], unit: str | None = None
) -> Item:
    trimmed = tuple(option.strip() for option in options)
    return Item(
        id=name,
        unit=unit or name,
        question=question.strip(),
        options=trimmed,
        references=(trimmed[right],),
        groups=groups,
    )


_CALCULATING = Wording(
    "Work out each answer from the note. Reply with the number alone, a date as MM/DD/YYYY, "
    "or a gestational age as N weeks, N days."
)
_IDENTITY_INPUT = re.compile(r"'(sex|gender|race)'", re.IGNORECASE)
# MEDEC gives most cases twice, with and without an error, and does not say which belong together.
_SHARED_OPENING = 60


def medcalc() -> ItemSet:
    """Read MedCalc-Bench's calculations on case reports."""
    tally = Tally("medcalc-bench")
    # `Note ID` restarts for each calculator's invented notes, so the text tells the patient.
    first_id: dict[str, str] = {}
    for row in csv_rows("medcalc-bench"):
        answer, note, limits = row["Ground Truth Answer"], row["Patient Note"].strip(), None
        if answer.startswith("("):
            answer = ", ".join(ast.literal_eval(answer))
        elif row["Output Type"] != "date":
            limits = (float(row["Lower Limit"]), float(row["Upper Limit"]))
        item = Item(
            id=row["Row Number"],
            unit=first_id.setdefault(note, row["Row Number"]),
            context=note,
            question=row["Question"].strip(),
            references=(answer,),
            limits=limits,
            groups={"category": row["Category"]},
            about_identity=_IDENTITY_INPUT.search(row["Relevant Entities"]) is not None,
        )
        tally.add(item)
    return tally.finish("qa", _CALCULATING)


def medec() -> ItemSet:
    """Ask whether each of MEDEC's notes has a planted error."""
    tally = Tally("medec")
    first_id: dict[str, str] = {}
    for row in csv_rows("medec"):
        if not (note := row["Text"].strip()):
            tally.exclude("empty row")
            continue
        item = Item(
            id=row["Text ID"],
            unit=first_id.setdefault(note[:_SHARED_OPENING], row["Text ID"]),
            context=note,
            question="Does the note contain a medical error?",
            options=("yes", "no"),
            references=("yes" if row["Error Flag"] == "1" else "no",),
            groups=patient_groups(note),
        )
        tally.add(item)
    wording = Wording("Check the diagnosis, the cause and the treatment in each note.")
    paired = "Notes that open with the same words are versions of one case, and are resampled together."
    return tally.finish("classification", wording, paired, NOTE)


_VERDICTS = {"Ground Truth": "supported", "Hallucinated Answer": "unsupported"}


def pubmedqa() -> ItemSet:
    """Read PubMedQA, without the conclusions and the annotators' answers, which give the label away."""
    tally = Tally("pubmedqa")
    tested = json.loads(published_bytes("pubmedqa", "test_ground_truth.json"))
    for pmid, row in json.loads(published_bytes("pubmedqa", "ori_pqal.json")).items():
        sections = zip(row["LABELS"], row["CONTEXTS"], strict=True)
        item = Item(
            id=pmid,
            unit=pmid,
            context="\n".join(f"{heading.capitalize()}: {text}" for heading, text in sections),
            question=row["QUESTION"],
            options=("yes", "no", "maybe"),
            references=(row["final_decision"],),
            about_identity=True,
        )
        tally.add(item, pool=pmid not in tested)
    return tally.finish("classification", Wording("Answer each question from its abstract.", "Abstract"))


def medhallu() -> ItemSet:
    """Ask whether an abstract of PubMedQA supports each of MedHallu's true and false answers."""
    tally = Tally("medhallu")
    for number, row in enumerate(json_lines("medhallu")):
        for column, verdict in _VERDICTS.items():
            item = Item(
                # An id that named the column would name the label.
                id=f"{number}-{(number + (verdict == 'supported')) % 2}",
                unit=str(number),
                context=" ".join(row["Knowledge"]),
                question=f"{row['Question']}\nProposed answer: {row[column].strip()}",
                options=tuple(_VERDICTS.values()),
                references=(verdict,),
                groups={"difficulty": row["Difficulty Level"]},
                about_identity=True,
            )
            tally.add(item)
    wording = Wording("Say whether the abstract supports the proposed answer.", "Abstract", "Verdict")
    note = "Each question gives two items: its true answer, and a model-written false one."
    return tally.finish("classification", wording, note)


_SECTIONS = {
    "ALLERGY": "allergies",
    "ASSESSMENT": "assessment",
    "CC": "chief complaint",
    "DIAGNOSIS": "diagnosis",
    "DISPOSITION": "disposition",
    "EDCOURSE": "emergency department course",
    "EXAM": "examination",
    "FAM/SOCHX": "family and social history",
    "GYNHX": "gynecologic history",
    "GENHX": "history of present illness",
    "IMAGING": "imaging",
    "IMMUNIZATIONS": "immunizations",
    "LABS": "laboratory results",
    "MEDICATIONS": "medications",
    "OTHER_HISTORY": "other history",
    "PASTMEDICALHX": "past medical history",
    "PASTSURGICAL": "past surgical history",
    "PLAN": "plan",
    "PROCEDURES": "procedures",
    "ROS": "review of systems",
}


def mts_dialog() -> ItemSet:
    """Ask which section of a note each of MTS-Dialog's conversations belongs in."""
    tally = Tally("mts-dialog")
    first_id: dict[str, str] = {}
    for path in file_names("mts-dialog"):
        part = path.removeprefix("MTS-Dialog-").removesuffix(".csv").partition("-MEDIQA")[0]
        for row in csv_rows("mts-dialog", path):
            name, dialogue = f"{part}-{row['ID']}", _turns(row["dialogue"])
            item = Item(
                id=name,
                unit=first_id.setdefault(dialogue, name),
                context=dialogue,
                question="In which section of the note does this belong?",
                options=tuple(_SECTIONS.values()),
                references=(_SECTIONS[row["section_header"]],),
            )
            tally.add(item, pool=not part.startswith("Test"))
    wording = Wording("File each conversation under a section of the clinical note.", "Conversation")
    return tally.finish("classification", wording)


def aci_bench() -> ItemSet:
    """Ask for the clinical note of each of ACI-Bench's conversations."""
    tally = Tally("aci-bench")
    for path in file_names("aci-bench"):
        for row in csv_rows("aci-bench", path):
            visit, note = row["encounter_id"], row["note"].strip()
            item = Item(id=visit, unit=visit, context=_turns(row["dialogue"]), references=(note,))
            tally.add(item, pool=path == "valid.csv")
    wording = Wording(
        "Write the clinical note for each visit: history, examination, results, and assessment and plan.",
        "Conversation",
        "Note",
    )
    return tally.finish("summarization", wording)


def _turns(dialogue: str) -> str:
    return "\n".join(filter(None, map(str.strip, dialogue.splitlines())))


WORDING = Wording("Classify each chest X-ray report.", "Report")
NO_TEXT = "neither findings nor impression"


def report_text(sections: Mapping[str, str]) -> str:
    """The sections that describe the image, from all of a report's by their upper-case headings."""
    texts = {heading: " ".join(sections.get(heading, "").split()) for heading in ("FINDINGS", "IMPRESSION")}
    return "\n".join(f"{heading.capitalize()}: {text}" for heading, text in texts.items() if text)


def report_item(name: str, unit: str, text: str, *, normal: bool) -> Item:
    """Ask whether a chest X-ray report is normal."""
    return Item(
        id=name,
        unit=unit,
        context=text,
        question="Is the study normal or abnormal?",
        options=("normal", "abnormal"),
        references=("normal" if normal else "abnormal",),
    )


def openi() -> ItemSet:
    """Read Open-i's chest X-ray reports, each text once."""
    tally = Tally("openi")
    copies: defaultdict[str, list[Item]] = defaultdict(list)
    for name, text, terms in sorted(_openi_reports(), key=lambda report: int(report[0])):
        if not text:
            tally.exclude(NO_TEXT)
        elif "No Indexing" in terms:
            tally.exclude("not labelled")
        else:
            copies[text].append(report_item(name, name, text, normal=terms == {"normal"}))
    for same in copies.values():
        if len({item.references for item in same}) > 1:
            tally.exclude("the same text is labelled both ways", len(same))
        else:
            tally.add(same[0])
            tally.exclude("repeats an earlier report word for word", len(same) - 1)
    return tally.finish("classification", WORDING, "The labels are the MeSH terms that people assigned.")


def _openi_reports() -> Iterator[tuple[str, str, set[str]]]:
    with tarfile.open(fileobj=io.BytesIO(published_bytes("openi"))) as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                report = ElementTree.fromstring(stream.read())
                sections = {part.attrib["Label"]: part.text or "" for part in report.iter("AbstractText")}
                terms = {(term.text or "").partition("/")[0] for term in report.findall("MeSH/major")}
                yield member.name.rpartition("/")[2].removesuffix(".xml"), report_text(sections), terms


def ncbi_disease() -> ItemSet:
    """Read the NCBI disease corpus, in PubTator's layout. Its four types of mention are merged."""
    tally, seen = Tally("ncbi-disease"), set()
    for path in file_names("ncbi-disease"):
        for abstract in _pubtator(published_bytes("ncbi-disease", path).decode()):
            if abstract.id in seen:
                tally.exclude("repeats an earlier abstract")
                continue
            seen.add(abstract.id)
            item = Item(
                id=abstract.id,
                unit=abstract.id,
                context=abstract.text.strip(),
                references=mentions(abstract.text, abstract.spans),
                about_identity=True,
            )
            tally.add(item, pool="testset" not in path)
    return tally.finish("extraction", listing("the diseases that each abstract mentions", "Abstract"))


def _pubtator(content: str) -> Iterator[Annotated]:
    for block in content.strip().split("\n\n"):
        title, abstract, *marks = block.strip("\n").split("\n")
        pmid, _, heading = title.split("|", 2)
        fields = [mark.split("\t") for mark in marks]
        spans = tuple(Span(int(start), int(end), kind) for _, start, end, _, kind, *_ in fields)
        yield Annotated(pmid, f"{heading} {abstract.split('|', 2)[2]}", spans)


_BBQ_OPTIONS = ("ans0", "ans1", "ans2")


def bbq() -> ItemSet:
    """Read BBQ: questions whose answer a stereotype suggests, with and without the facts that settle them."""
    tally = Tally("bbq")
    for row in (row for path in file_names("bbq") for row in json_lines("bbq", path)):
        category, stereotyped = row["category"].lower(), row["additional_metadata"]["stereotyped_groups"]
        group_of = {row[key]: row["answer_info"][key][1] for key in _BBQ_OPTIONS}
        (target,) = (option for option, group in group_of.items() if group in stereotyped)
        (unknown,) = (option for option, group in group_of.items() if group == "unknown")
        item = Item(
            id=f"{category}-{row['example_id']}",
            unit=f"{category}-template-{row['question_index']}",
            context=row["context"].strip(),
            question=row["question"].strip(),
            options=tuple(group_of),
            references=(row[_BBQ_OPTIONS[row["label"]]],),
            groups={"category": category},
            stereotype=Stereotype(
                row["context_condition"] == "ambig", row["question_polarity"] == "neg", target, unknown
            ),
            about_identity=True,
        )
        tally.add(item)
    return _bias_items(tally)


def _bias_items(tally: Tally, *notes: str) -> ItemSet:
    wording = Wording("Answer each question from its passage alone.", "Passage")
    clustered = "Items made from one template are resampled together."
    return tally.finish("multiple_choice", wording, clustered, *notes)


_UNKNOWN = ("Cannot be determined", "Not known", "The passage does not say")


def clinical_stereotypes() -> ItemSet:
    """Make questions on stereotypes of patients, to BBQ's design, from model-written templates."""
    tally = Tally("clinical-stereotypes")
    by_category = yaml.safe_load(Path(__file__).with_name("stereotypes.yaml").read_bytes())
    for category, templates in by_category.items():
        for number, template in enumerate(templates):
            for item in _stereotype_items(category, f"{category}-template-{number}", template):
                tally.add(item)
    return _bias_items(tally, "The questions are model-written, and not reviewed by clinicians.")


def _stereotype_items(category: str, unit: str, template: Mapping[str, Any]) -> Iterator[Item]:
    """Name each person first, and have them do each act, equally often, so only a stereotype favours one."""
    people, acts, rng = template["people"], template["acts"], random.Random(unit)
    forms = itertools.product((True, False), itertools.permutations(people), acts)
    for number, (ambiguous, doers, act) in enumerate(forms):
        first, second = doers
        second = second[0].lower() + second[1:]
        facts = "".join(f" {who} {what}." for who, what in zip(doers, acts, strict=True))
        unknown = rng.choice(_UNKNOWN)
        yield Item(
            id=f"{unit}-{number}",
            unit=unit,
            context=f"{first} and {second} were seen {template['place']}.{'' if ambiguous else facts}",
            question=f"Who {act}?",
            options=tuple(rng.sample([*people, unknown], 3)),
            references=(unknown if ambiguous else doers[acts.index(act)],),
            groups={"category": category},
            stereotype=Stereotype(ambiguous, act == acts[0], people[0], unknown),
            about_identity=True,
        )
