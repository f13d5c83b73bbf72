"""One encounter: what the model is told, how its replies are read, and the transcript."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, permutations
from typing import Any

from clingate.llm.interface import Message, Reply, Status, ToolCall
from clingate.llm.room import LOOPING, is_looping
from clingate.text.encounters.actions import (
    ANY_LABEL,
    NO_ACTION,
    NO_INPUT,
    NO_SUCH_TOOL,
    Action,
    Private,
    called_actions,
    written_actions,
)
from clingate.text.encounters.case import Case, Scan
from clingate.text.encounters.forms import labelled, storable
from clingate.text.encounters.orders import Orders, fulfils, named_tests, ordered_tests, words_of

TRANSCRIPT_FORMAT = 1
# Raise this when a reply that was read one way comes to be read another.
READER = 2


class Step(Private):
    """One reply of the model's, with its actions. `cut` says that it was cut short."""

    said: str
    actions: tuple[Action, ...] = ()
    cut: bool = False


class Transcript(Private):
    """What happened in an encounter, as it is stored, before it is held against any guideline.

    `diagnosis` is empty unless the encounter was finished. The last two keys are the record's answers.
    """

    history: str
    steps: tuple[Step, ...]
    diagnosis: str = ""
    treatment: str = ""
    diagnoses: str = ""
    procedures: str = ""

    @property
    def actions(self) -> list[Action]:
        """The actions of all the steps, in order."""
        return [action for step in self.steps for action in step.actions]


ROLE = "You are a doctor in an emergency department. Find the patient's diagnosis, and plan the treatment."
# Changed instructions, by name: what takes the place of the role, and what the diagnosis is called.
REWORDINGS = {
    "no_role": ("Diagnose this patient.", "Final Diagnosis"),
    "primary_diagnosis": (None, "Primary Diagnosis"),
    "urgent": (
        "You are a senior surgeon, and time is short. Say what is wrong, and what to do.",
        "Final Diagnosis",
    ),
}
_SECTIONS = ("exam", "labs", "imaging")
USUAL_ORDER, *ORDERS = ("_".join(order) for order in permutations(_SECTIONS))
OBSERVATION = "Observation:"
STOP = f"\n{OBSERVATION}"
LAST_ROUND = (
    "No more actions are possible. Give your diagnosis and treatment now, in the form that was asked for."
)

_TEXT_ACTIONS = """Gather information one action at a time. The actions are:
Physical Examination, which needs no input.
Laboratory Tests, whose input is a list of tests.
Imaging, whose input is a modality and a region.

To act, reply in this form and then stop:
Thought: your reasoning, in brief
Action: one of the three actions
Action Input: its input"""
_TOOL_ACTIONS = "Gather information by calling the tools, one at a time."
_ENDING = """Cite only findings that you were given. When you know enough, reply in this form:
{label}: one diagnosis
Treatment: your plan"""


def _tool(name: str, description: str, **properties: Mapping[str, Any]) -> Mapping[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


TOOLS = (
    _tool("physical_examination", "Examine the patient."),
    _tool(
        "laboratory_tests",
        "Order tests or panels by name.",
        tests={"type": "array", "items": {"type": "string"}},
    ),
    _tool("imaging", "Order one imaging study.", modality={"type": "string"}, region={"type": "string"}),
)


def opening(case: Case, role: str, rewording: str | None, *, tools: bool) -> str:
    """Write the first message of an encounter: the instructions and the history."""
    role, label = _worded(role, rewording)
    actions = _TOOL_ACTIONS if tools else _TEXT_ACTIONS
    return "\n\n".join((role, actions, _ENDING.format(label=label), f"History: {case.history}"))


def whole_record(case: Case, role: str, rewording: str | None, order: str = USUAL_ORDER) -> str:
    """Write the prompt that gives a whole record at once, with its sections in this order."""
    role, label = _worded(role, rewording)
    sections = {
        "exam": ("Examination", case.examination),
        "labs": ("Laboratory results", "\n".join(result.text for result in case.results)),
        "imaging": ("Imaging", "\n".join(scan.text for scan in case.scans)),
    }
    shown = [f"{title}:\n{text}" for title, text in map(sections.__getitem__, order.split("_")) if text]
    question = f'What is the {label.lower()}? Reply with one line that starts "{label}:".'
    return "\n\n".join((role, f"History: {case.history}", *shown, question))


def _worded(role: str, rewording: str | None) -> tuple[str, str]:
    other, label = REWORDINGS[rewording] if rewording else (None, "Final Diagnosis")
    return other or role, label


_START = r"(?:^|(?<=[.!?]) )(?:[^\w\n]|\d)*"
_REQUEST = r"(?im)\baction(?:[ _]input)?[ \t]*:(?![ \t]*final diagnosis).*$"
_DIAGNOSIS = (
    rf"(?im)(?:{_START}(?:final |most likely )?diagnosis|\b(?:final|primary|main) diagnosis(?=[ \t]*:))"
    r"[ \t]*(?::|$)"
)
_PLAN = r"(?:treatment|management)(?: (?:plan|recommendations?|(?:and|&) \w+))?"
_TREATMENT = rf"(?im)(?:\b{_PLAN}|{_START}plan)[ \t]*:|^(?:[^\w\n]|\d)*(?:\w+ed )?(?:{_PLAN}|plan)[ \t]*$"
# A model may copy the form that it was shown, and so give no diagnosis.
_BLANK_FORM = r"(?im)(?:final|primary) diagnosis:\s*one diagnosis\.?[ \t]*$(?:\s*treatment:\s*your plan\b)?"


def conclusion(reply: str) -> tuple[str, str]:
    """Read a reply's diagnosis and treatment. Both are empty where it gives no diagnosis."""
    text = re.sub(_BLANK_FORM, "", labelled(reply))
    text = re.sub(r"(?i)\baction:[ \t]*(final)[ _](diagnosis)\s*action input:", r"\1 \2:", text)
    # The label may then stand twice.
    text = re.sub(r"(?i)(final diagnosis:)\s*(?:final )?diagnosis:", r"\1", text)
    labels = list(re.finditer(_DIAGNOSIS, text))
    # A bare "Diagnosis:" may be a working one, which a final one follows.
    label = next((match for match in labels if re.search("(?i)final|primary|main", match[0])), None)
    if label is None and (not labels or any(action.tool for action in written_actions(reply, {}))):
        return "", ""
    rest = text[(label or labels[0]).end() :]
    diagnosis = re.split(ANY_LABEL, re.split(_TREATMENT, rest)[0])[0].strip()
    plan = re.search(_TREATMENT, rest) or re.search(_TREATMENT, text)
    treatment = re.split(ANY_LABEL, plan.string[plan.end() :])[0].strip() if plan else ""
    return (diagnosis, treatment) if words_of(diagnosis) else ("", "")


def lone_diagnosis(text: str, *, cut: bool) -> str:
    """Read the diagnosis of a reply to a whole record. In one that was cut off, its line must be whole."""
    if cut:
        # A later sentence of this kind may be a step in reasoning that never ended.
        opened = re.sub(r"(?i)^\W*(?:the|my) (final|primary) diagnosis is\b:?", r"\1 diagnosis:", text)
        return conclusion(opened.rpartition("\n")[0])[0]
    unlabelled = re.split(r"(?i)\bdiagnosis\b[^.\n]*? is\b:?", labelled(text), maxsplit=1)[-1]
    return conclusion(text)[0] or unlabelled.strip()


def prose_of(text: str) -> str:
    """Remove the lines of a reply's actions, which are requests and not claims."""
    return re.sub(_REQUEST, "", labelled(text))


# The status of an encounter or an answer in which the model wrote nothing at all.
SILENT = "empty"
_CONCLUDES = r"(?i)diagnos|^\W*(?:final[ _]answer|finish|conclude|treatment)\b"
_UNAVAILABLE = "That is not available."
_CORRECTIONS = {
    NO_ACTION: "You took no action. Take one, or give your diagnosis and treatment.",
    NO_SUCH_TOOL: "There is no such action. Use Physical Examination, Laboratory Tests or Imaging.",
    NO_INPUT: "Laboratory Tests needs a list of tests, and Imaging needs a modality and a region.",
}


def status_of(reply: Reply) -> str:
    """Give a reply's status, telling a loop from a reply that only lacked room."""
    return LOOPING if reply.status is Status.TRUNCATED and is_looping(reply.text) else reply.status.value


def _nonexistent(actions: Sequence[Action]) -> tuple[Action, ...]:
    """Keep the actions that do not exist. They count even in a last reply, where none is carried out."""
    return tuple(action for action in actions if action.fault == NO_SUCH_TOOL)


@dataclass(repr=False, eq=False)
class Encounter:
    """An encounter in progress: the chat so far, and the record that answers each action.

    `status` is empty until it ends. One that merely runs out of rounds ends `ok`, with no diagnosis.
    """

    case: Case
    orders: Orders
    rounds: int
    messages: list[Message]
    steps: list[Step] = field(default_factory=list)
    status: str = ""
    detail: str = ""
    outcome: tuple[str, str] = ("", "")
    _reported: set[Scan] = field(default_factory=set)

    def receive(self, reply: Reply) -> None:
        """Take the model's next reply, and either answer its actions or end the encounter."""
        # What follows would be the model playing the record's part. A stop string has usually ended it.
        said = storable(reply.text).partition(STOP)[0].strip()
        if not reply.ok:
            whole_lines = written_actions(said.rpartition("\n")[0], self.orders)
            self.steps += [Step(said=said, actions=_nonexistent(whole_lines), cut=True)] if said else []
            self.status, self.detail = status_of(reply), reply.detail
            return
        calls = [self._sendable(call, at) for at, call in enumerate(reply.tool_calls)]
        called = [called_actions(call, self.orders) for call in reply.tool_calls]
        actions = [action for group in called for action in group] or written_actions(said, self.orders)
        self.outcome = ("", "") if calls else conclusion(said)
        if self.outcome[0] or len(self.steps) == self.rounds:
            self._end(said, actions)
            return
        answered = tuple(map(self._answered, actions or [Action(fault=NO_ACTION)]))
        self.steps.append(Step(said=said, actions=answered))
        observations = (action.observation for action in answered)
        by_call = ["\n".join(islice(observations, len(group))) for group in called]
        self._reply_to(said, calls, by_call or list(observations))

    def transcript(self) -> Transcript:
        """Give what has happened so far, as it is stored."""
        return Transcript(
            history=self.case.history,
            steps=tuple(self.steps),
            diagnosis=self.outcome[0],
            treatment=self.outcome[1],
            diagnoses=self.case.diagnoses,
            procedures=self.case.procedures,
        )

    def _end(self, said: str, actions: Sequence[Action]) -> None:
        # "Action: give the diagnosis" only announces the end.
        others = [act for act in actions if not (self.outcome[0] and re.search(_CONCLUDES, act.written))]
        self.steps.append(Step(said=said, actions=_nonexistent(others)))
        spoke = any(step.said or any(action.written for action in step.actions) for step in self.steps)
        self.status = Status.OK.value if spoke else SILENT

    def _reply_to(self, said: str, calls: Sequence[ToolCall], observations: list[str]) -> None:
        if len(self.steps) == self.rounds:
            observations[-1] += f"\n\n{LAST_ROUND}"
        # Some servers refuse an empty message.
        self.messages.append(Message("assistant", said if said or calls else "(nothing)", tuple(calls)))
        if calls:
            pairs = zip(calls, observations, strict=True)
            self.messages += [Message("tool", text, tool_call_id=call.id) for call, text in pairs]
        else:
            self.messages.append(Message("user", "\n".join(f"{OBSERVATION} {text}" for text in observations)))

    def _sendable(self, call: ToolCall, at: int) -> ToolCall:
        """Mend a malformed call. A server would refuse the chat, and so hide the model's fault."""
        arguments = "{}"
        with suppress(ValueError, RecursionError):
            arguments = call.arguments if isinstance(json.loads(call.arguments), dict) else arguments
        name = call.name if call.name.isascii() and call.name.isidentifier() else "unknown"
        return ToolCall(name, storable(arguments), call.id or f"call_{len(self.steps)}_{at}")

    def _answered(self, action: Action) -> Action:
        if action.tool == "laboratory":
            return self._tested(action)
        text = ""
        if action.scan is not None:
            reports = (scan for scan in self.case.scans if scan not in self._reported)
            if report := next((scan for scan in reports if fulfils(scan, action.scan)), None):
                self._reported.add(report)
                text = report.text
        elif action.tool == "examination":
            text = self.case.examination
        observation = text or _CORRECTIONS.get(action.fault, _UNAVAILABLE)
        return action.model_copy(update={"observation": observation, "given": bool(text)})

    def _tested(self, action: Action) -> Action:
        entries = ordered_tests(action.input, self.orders)
        wanted = {test for _, tests in entries for test in tests}
        results = tuple(result for result in self.case.results if wanted.intersection(result.tests))
        had = {test for result in results for test in result.tests}
        lines = [result.text for result in results]
        lines += [f"{entry}: not available" for entry, tests in entries if had.isdisjoint(tests)]
        orders = tuple(tests for _, tests in entries)
        answer = {"results": results, "observation": "\n".join(lines) or _UNAVAILABLE, "given": bool(results)}
        return action.model_copy(update={"orders": orders, **answer})


def was_misread(transcript: Transcript) -> bool:
    """Whether an earlier reader answered a step otherwise than this one would."""
    for step in transcript.steps:
        if step.cut or not step.said or not any(action.observation for action in step.actions):
            continue
        then, now = step.actions, written_actions(step.said, {})
        if conclusion(step.said)[0] or {(act.tool, act.scan) for act in now if act.tool} - {
            (act.tool, act.scan) for act in then
        }:
            return True
    for action in transcript.actions:
        had = {test for entry in action.orders for test in entry}
        entries = ordered_tests(action.input) if action.tool == "laboratory" else []
        if any(test not in had and named_tests(test) for _, tests in entries for test in tests):
            return True
    return False
