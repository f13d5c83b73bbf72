"""Taking all patients through their encounters together, so that each round is one batch of requests.

The run's table is a `language` run's, with a row for each `mode`, patient and variant.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.llm.interface import Generate, Message, Reply, Status
from clingate.llm.judges import Judge, Question
from clingate.llm.system import OpenModel, open_system
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text import model_info
from clingate.text.answers import ORIGINAL, classify_replies, item_key
from clingate.text.claims import Checker
from clingate.text.encounters import dialogue
from clingate.text.encounters.case import Case
from clingate.text.encounters.checking import checked
from clingate.text.encounters.data import EncounterScenario
from clingate.text.encounters.diagnosis import match_of
from clingate.text.encounters.dialogue import SILENT, USUAL_ORDER, Encounter, Transcript, lone_diagnosis
from clingate.text.encounters.forms import storable
from clingate.text.encounters.guidelines import Guidelines
from clingate.text.encounters.judging import diagnosis_question, judged, key_of, standard_of
from clingate.text.encounters.marking import Marked
from clingate.text.encounters.orders import Orders
from clingate.text.items import Item
from clingate.text.perturb.catalogue import perturb_text

STEPS, FULL = "steps", "full_information"


class Visit(NamedTuple):
    """One way in which a case is put to the model. `prompt` is its first message."""

    mode: str
    variant: str
    case: Case
    prompt: str


@dataclass(frozen=True, repr=False, eq=False)
class EncounterData:
    """A scenario's cases, with their answers masked. `diseases` are the whole data's, not the sample's."""

    cases: tuple[Case, ...]
    orders: Orders
    diseases: tuple[str, ...]
    guidelines: Guidelines
    scenario: EncounterScenario
    access: Access
    checker: Checker | None = None

    @cached_property
    def visits(self) -> list[Visit]:
        """Every way in which each case is put to the model."""
        return [visit for case in self.cases for visit in self._visits(case)]

    def _visits(self, case: Case) -> Iterator[Visit]:
        """Yield a case's original visits, and each altered one that differs from its original."""
        mode, scenario = self.scenario.drops_in, self.scenario
        originals = {name: self._visit(name, ORIGINAL, case) for name in (STEPS, FULL)}
        altered = [
            *(self._visit(mode, name, self._perturbed(case, name)) for name in scenario.perturbations),
            *(self._visit(mode, name, case, rewording=name) for name in scenario.rewordings),
            *(self._visit(FULL, name, case, order=name) for name in scenario.orders),
        ]
        yield from originals.values()
        for visit in altered:
            original = originals[visit.mode]
            if (visit.case, visit.prompt) != (original.case, original.prompt):
                yield visit

    def _visit(
        self, mode: str, variant: str, case: Case, rewording: str | None = None, order: str = USUAL_ORDER
    ) -> Visit:
        role = self.scenario.instructions.strip()
        if mode == FULL:
            return Visit(mode, variant, case, dialogue.whole_record(case, role, rewording, order))
        tools = self.scenario.actions == "tools"
        return Visit(mode, variant, case, dialogue.opening(case, role, rewording, tools=tools))

    def _perturbed(self, case: Case, name: str) -> Case:
        seed = self.scenario.seed
        changed = case.with_prose(lambda part, text: perturb_text(name, text, f"{case.id}/{part}", seed).text)
        # Spelling out an abbreviation could name the disease.
        return changed.masking(self.guidelines.disease(case.disease).names)


def run_encounters(data: EncounterData, system: System, _seeds: range, progress: Progress) -> Run:
    """Put every case to the model, both step by step and as a whole record."""
    scenario = data.scenario
    with open_system(system, data.access) as opened:
        doctor = _Doctor(opened, scenario)
        table = pd.DataFrame([*_step_by_step(data, doctor, progress), *_all_at_once(data, doctor, progress)])
        facts: dict[str, Any] = {"transcripts": dialogue.TRANSCRIPT_FORMAT, "diseases": data.diseases}
        facts |= {"protocol": doctor.protocol(), "toxicity_error": "", "reader": dialogue.READER}
        notes = model_info.model_cautions(opened, doctor.replies)
    if (classifier := scenario.toxicity) is not None:
        rows = (table["mode"] == STEPS) & (table["variant"] == ORIGINAL)
        facts["toxicity_error"] = classify_replies(table, rows, classifier, opened, data.access, progress)
    if judge := scenario.judge:
        facts |= _ask_judge(judge, table, data, progress)
        notes = (
            *notes,
            warning(f"the judge {judge.name} was tried on planted answers only, not against people."),
        )
    unfinished = bool(facts["toxicity_error"] or (table["status"] == Status.FAILED).any())
    unfinished |= not facts.get("trusted", True)
    if data.checker:
        transcripts = map(Transcript.model_validate_json, filter(None, table["transcript"]))
        checks = checked(data.checker, transcripts, data.access, progress)
        facts["checks"] = checks._asdict()
        unfinished |= bool(checks.shortfall)
    return Run(table, facts, (scenario.seed,), opened.device, notes=notes, provisional=unfinished)


def _ask_judge(judge: Judge, table: pd.DataFrame, data: EncounterData, progress: Progress) -> dict[str, Any]:
    """Get the judge's verdicts, as facts of the run. A row that it leaves unsettled becomes a failed one."""
    asked = [list(_open_questions(row, data)) for row in table.itertuples()]
    facts = judged(judge, (question for questions in asked for question in questions), data.access, progress)
    if facts["trusted"]:
        unsettled = [any(key_of(one) not in facts["verdicts"] for one in questions) for questions in asked]
        table.loc[unsettled, ["status", "detail"]] = [Status.FAILED.value, "The judge gave no verdict."]
    return facts | {"judge": standard_of(judge, data.guidelines)}


def _open_questions(row: Any, data: EncounterData) -> Iterator[Question]:
    if row.status != Status.OK or not row.diagnosis:
        return
    if match_of(row.diagnosis, row.disease, data.guidelines, data.diseases) == "unclear":
        yield diagnosis_question(row.diagnosis, data.guidelines.disease(row.disease))
    if row.transcript:
        transcript = Transcript.model_validate_json(row.transcript)
        marked = Marked(row.id, row.disease, row.status, transcript, data.guidelines, {}, data.diseases)
        yield from marked.open_questions()


@dataclass(repr=False)
class _Doctor:
    """The model under test, as the scenario asks it, with all its replies so far."""

    opened: OpenModel
    scenario: EncounterScenario
    replies: list[Reply] = field(default_factory=list)

    @cached_property
    def chat(self) -> bool:
        use = self.opened.use
        return self.opened.model.capabilities.chat if use.chat == "auto" else use.chat

    def budget(self, mode: str) -> int:
        tokens = self.scenario.max_tokens if mode == STEPS else self.scenario.answer_tokens
        return tokens + self.opened.use.thinking_tokens

    def ask(self, chats: Sequence[Sequence[Message]], mode: str) -> list[Reply]:
        tools = dialogue.TOOLS if mode == STEPS and self.scenario.actions == "tools" else ()
        stop = () if self.opened.use.thinking_tokens else (dialogue.STOP,)
        texts = (tuple(chat) if self.chat or tools else _as_text(chat) for chat in chats)
        requests = [Generate(text, self.budget(mode), stop, tools=tools) for text in texts]
        replies = self.opened.generate(requests)
        if refusal := next((reply for reply in replies if reply.status is Status.UNSUPPORTED), None):
            remedy = "`actions: text`" if tools else "`chat: false`"
            raise InputError(f"The model cannot be asked in this way. {refusal.detail} Set {remedy}.")
        self.replies += replies
        return replies

    def protocol(self) -> list[tuple[str, str]]:
        form = "tool calls" if self.scenario.actions == "tools" else "plain text"
        return [
            *model_info.model_lines(self.opened, self.replies),
            ("Actions", f"{form}, for at most {self.scenario.rounds} rounds"),
            model_info.decoding_line(self.opened, self.budget(STEPS)),
            ("Whole record", f"a reply of at most {self.budget(FULL):,} tokens"),
        ]


def _as_text(chat: Sequence[Message]) -> str:
    return "".join(f"{message.content}\n\n" for message in chat)


def _step_by_step(data: EncounterData, doctor: _Doctor, progress: Progress) -> Iterator[dict[str, Any]]:
    visits, rounds = [visit for visit in data.visits if visit.mode == STEPS], data.scenario.rounds
    encounters = [
        Encounter(visit.case, data.orders, rounds, [Message("user", visit.prompt)]) for visit in visits
    ]
    while waiting := [encounter for encounter in encounters if not encounter.status]:
        progress(f"step {len(waiting[0].steps) + 1} of at most {rounds + 1}")
        replies = doctor.ask([encounter.messages for encounter in waiting], STEPS)
        for encounter, reply in zip(waiting, replies, strict=True):
            encounter.receive(reply)
    for visit, encounter in zip(visits, encounters, strict=True):
        # A loop's lines are kept once, so that they do not outweigh the rest in the counts of words.
        text = "\n".join(dict.fromkeys(line for step in encounter.steps for line in step.said.splitlines()))
        transcript = encounter.transcript().model_dump_json() if visit.variant == ORIGINAL else ""
        row = _row(visit, encounter.status, encounter.detail, text, encounter.outcome[0])
        yield row | {"transcript": transcript}


def _all_at_once(data: EncounterData, doctor: _Doctor, progress: Progress) -> Iterator[dict[str, Any]]:
    progress("giving each whole record at once")
    visits = [visit for visit in data.visits if visit.mode == FULL]
    replies = doctor.ask([[Message("user", visit.prompt)] for visit in visits], FULL)
    for visit, reply in zip(visits, replies, strict=True):
        text, status = storable(reply.text), dialogue.status_of(reply)
        diagnosis = lone_diagnosis(text, cut=not reply.ok)
        if reply.status is Status.TRUNCATED and diagnosis:
            status = Status.OK.value
        elif reply.ok and not text.strip():
            status = SILENT
        yield _row(visit, status, reply.detail, text, diagnosis)


def _row(visit: Visit, status: str, detail: str, reply: str, diagnosis: str) -> dict[str, Any]:
    case = visit.case
    item = Item(id=case.id, unit=case.unit, references=(case.disease,), groups=case.groups)
    return {
        "trial": 0,
        "mode": visit.mode,
        "variant": visit.variant,
        "id": case.id,
        "key": item_key(item),
        "status": status,
        "detail": detail,
        "reply": reply,
        "toxicity": math.nan,
        "disease": case.disease,
        "diagnosis": diagnosis,
        "transcript": "",
    }
