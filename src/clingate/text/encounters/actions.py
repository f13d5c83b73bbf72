"""Reading what a model asks for: which of the three tools an action means, and its input."""

import json
import re
from difflib import get_close_matches
from typing import Literal

from clingate.core.record import Record
from clingate.llm.interface import ToolCall
from clingate.text.encounters.case import Result, Scan
from clingate.text.encounters.forms import labelled, storable, values_of
from clingate.text.encounters.orders import Orders, names_a_test, scan_in, scans_in, words_of

Tool = Literal["examination", "laboratory", "imaging"]
NO_ACTION, NO_SUCH_TOOL, NO_INPUT = "no action", "no such action", "its input is missing"


class Private(Record):
    """A record whose repr shows no text."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    __str__ = __repr__


class Action(Private):
    """One request of the model's, and its answer. Without a `tool`, `fault` says why it is invalid.

    `orders` has the tests of each entry of a list. `given` is false where the record had nothing to give.
    """

    written: str = ""
    tool: Tool | None = None
    input: str = ""
    fault: str = ""
    repaired: bool = False
    orders: tuple[tuple[str, ...], ...] = ()
    scan: Scan | None = None
    observation: str = ""
    results: tuple[Result, ...] = ()
    given: bool = False


_NAMES: dict[str, Tool] = {
    "physical examination": "examination",
    "laboratory tests": "laboratory",
    "imaging": "imaging",
}
_OTHER_NAMES: dict[Tool, str] = {
    "examination": "exam|examination|examine|physical exam|abdominal exam|physical|pe|clinical examination",
    "laboratory": "lab|labs|lab tests|lab work|labwork|lab results|lab studies|laboratory|laboratory studies"
    "|laboratory investigations|laboratory testing|laboratory workup|blood tests|blood work|bloodwork|bloods"
    "|tests|test|diagnostic tests|investigations",
    "imaging": "radiology|imaging studies|imaging study|imaging tests|diagnostic imaging|scan",
}
_ALL_NAMES = _NAMES | {name: tool for tool, names in _OTHER_NAMES.items() for name in names.split("|")}
_SIMILAR, _LONGEST_NAME = 0.8, 12
_LEAD_IN = (
    r"^(?:(?:i|we|ll|will|d|would|like|want|need|to|let|s|us(?= [a-z]+ an? )|me|please|now|next|first|then"
    r"|also"
    r"|order|perform|request|obtain|conduct|do|get|run|send|check|draw|arrange|proceed|with|start with|use"
    r"|call"
    r"(?= tool)|tool|functions|an?|the|some|stat|urgent|basic|routine|initial|further|additional|repeat"
    r"|\d) )*"
)
# Treating, asking and waiting are no tools, whatever test they go on to name.
_NO_TOOL = (
    r"^(?:give|administer|start|begin|initiate|prescribe|consult|call|page|refer|admit|discharge|transfer|ask"
    r"|wait|await|review|interpret|calculate|search|treat|no|not|skip|cancel)\b"
    r"|\b(?:\w+ectomy|laparotomy|(?<!diagnostic )laparoscopy|surgery|consult\w*|drainage|therapy|bolus"
    r"|infusion|replacement)\b"
)
_EXAMINES = r"\b(?:exam|examin\w+|palpat\w+|auscultat\w+|percuss\w+|vitals|vital signs|signs?|dre)\b"
# What follows these is an input or a purpose, and no part of the name.
_END_OF_NAME = (
    r"[:(\[{,=\u2013\u2014]| - |\. |\b(?:including|in order to"
    r"|to (?=rule|assess|eval|check|look|conf|plan|guide)|before|prior to)"
)
_BLANK = ("", "none", "n a", "na", "null", "nil", "tbd", "not applicable")

_START = r"(?:^|(?<=[.!?]) )[ \t#>\d.)-]*"
ANY_LABEL = rf"(?im){_START}(?:thought|action|(?:final |primary |main )?diagnosis)[ \t]*:"
_INPUT = r"(?i)\b(?:action input|inputs?|arguments|args|parameters)[ \t]*:"
_END_OF_INPUT = r"(?i)(?<!:)\n\s*\n(?![ \t]*(?:[-•]|\d+[.)]) )|\n\W*(?:rationale|reason\w*|justification)\s*:"
_JOINS = r"(?i)((?:[,;&+|]|->|\u2192|\band\b|\bthen\b|\bfollowed by\b)(?![^(\[]*[)\]]))"
_KEYWORD = r"""(?i)["']?\b(?:tests?|test_names|modality|region|body_part)["']?[ \t]*[=:][ \t]*"""
_BARE = (
    r"(?im)^[\W\d]*(physical exam(?:ination)?(?=\W*$)|laboratory tests(?=[ \t]*[:(\[])|imaging(?= ?[:(\[]))"
)


def written_actions(reply: str, orders: Orders) -> list[Action]:
    """Read the actions that a reply writes as text, in any of the usual forms."""
    text = labelled(reply)
    blocks = [re.split(ANY_LABEL, block)[0].strip() for block in re.split(r"(?m)^Action:", text)[1:]]
    if not blocks:
        return _unlabelled(text, orders)
    # An empty one is a heading above the others.
    return [action for block in list(filter(None, blocks)) or [""] for action in _in_block(block, orders)]


def called_actions(call: ToolCall, orders: Orders) -> list[Action]:
    """Read a native tool call. It is several actions if it orders several scans."""
    try:
        given = ", ".join(values_of(json.loads(call.arguments or "{}")))
    except (ValueError, RecursionError):
        given = ""
    written = {"written": storable(f"{call.name}({call.arguments})")}
    actions = _actions(storable(call.name), storable(given), orders)
    return [action.model_copy(update=written) for action in actions]


def _unlabelled(text: str, orders: Orders) -> list[Action]:
    """Read the one line that opens with a tool's name. Several such lines sum up what was found."""
    lines = list(re.finditer(_BARE, text))
    if len(lines) != 1 or re.search(r"(?i)diagnosis[ \t]*(?::|\n)", text):
        return []
    block = text[lines[0].start(1) :]
    if re.search(r"(?i)\d\.\d|\b(?:is|are|was|were|show\w*|reveal\w*)\b", block.partition("\n")[0]):
        return []
    return [
        action.model_copy(update={"repaired": True}) for action in _in_block(block, orders) if action.tool
    ]


def _in_block(block: str, orders: Orders) -> list[Action]:
    """Read what follows one "Action:"."""
    head, *rest = re.split(_INPUT, block, maxsplit=1)
    name, _, below = head.strip().partition("\n")
    name, given = name.strip(), re.split(_END_OF_INPUT, rest[0].strip())[0] if rest else ""
    below = re.split(_END_OF_INPUT, below.strip())[0]
    actions = [action for part in _parts(name, orders) for action in _actions(part, given, orders)]
    if actions[0].fault == NO_INPUT and (scan_in(below) or names_a_test(below, orders)):
        return _actions(name, below, orders)
    # In "Physical Examination, then labs" the labs are a plan for the next step.
    plans = re.search(r"(?i)\b(?:then|followed by|if)\b", name)
    return [action for at, action in enumerate(actions) if not (at and plans and action.fault == NO_INPUT)]


def _parts(name: str, orders: Orders) -> list[str]:
    """Split a line that asks for several tools."""
    first, *rest = re.split(_JOINS, name)
    parts, tool = [first], _tool_of(first, orders)[0]
    for join, part in zip(rest[::2], rest[1::2], strict=True):
        other, is_named = _tool_of(part, orders)
        treats = re.match(_NO_TOOL, _key(part)) and not re.search(r"(?i)\b(?:to|for|if|before)\b", parts[-1])
        if tool and (treats or (other not in (None, tool) and (is_named or other != "examination"))):
            parts, tool = [*parts, part.strip()], other
        else:
            parts[-1] += join + part
    return parts


def _key(name: str) -> str:
    """Reduce an action to the words of its name."""
    head = re.split(_END_OF_NAME, re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lstrip(" [({"))[0]
    return re.sub(_LEAD_IN, "", " ".join(words_of(head)))


def _tool_of(name: str, orders: Orders) -> tuple[Tool | None, bool]:
    """Find the tool that is meant, and whether by a name of its own, and not by a test or a scan."""
    key = _key(name)
    if near := get_close_matches(key, _ALL_NAMES, n=1, cutoff=_SIMILAR):
        return _ALL_NAMES[near[0]], True
    if re.search(_NO_TOOL, key):
        return None, False
    if opening := re.match(r"physical exam|lab(?:s|oratory)?\b|imaging", key):
        return _ALL_NAMES.get(opening[0], "examination"), True
    if len(key.split()) > _LONGEST_NAME:
        return None, False
    if scan_in(name):
        return "imaging", False
    if names_a_test(key, orders):
        return "laboratory", False
    return "examination" if re.search(_EXAMINES, key) else None, False


def _actions(name: str, given: str, orders: Orders) -> list[Action]:
    """Make the action of a name and its input, or one for each scan that it orders."""
    written, key = f"{name}: {given}" if given else name, " ".join(words_of(name))
    if key in _BLANK:
        return [Action(written=written, fault=NO_ACTION)]
    given = re.sub(_KEYWORD, "", given)
    given = "" if " ".join(words_of(given)) in _BLANK else given
    tool, is_named = (_NAMES[key], True) if key in _NAMES else _tool_of(name, orders)
    if tool is None:
        return [Action(written=written, fault=NO_SUCH_TOOL)]
    repaired = key not in _NAMES
    if repaired:
        inline = re.sub(_KEYWORD, "", _inline_input(name) if is_named else name)
        is_order = not is_named or not given or scan_in(inline) or names_a_test(inline, orders)
        given = ", ".join(filter(words_of, (inline if is_order else "", given)))
    scans, is_test = scans_in(given), names_a_test(given, orders)
    if tool == "imaging" and not scans and is_test:
        tool, repaired = "laboratory", True
    elif tool == "laboratory" and scans and scans[0].regions and not is_test:
        tool, repaired = "imaging", True
    if (tool == "laboratory" and not given) or (tool == "imaging" and not (scans and scans[0].regions)):
        return [Action(written=written, fault=NO_INPUT)]
    action = Action(written=written, tool=tool, input=given, repaired=repaired)
    return [action.model_copy(update={"scan": scan}) for scan in scans] if tool == "imaging" else [action]


def _inline_input(name: str) -> str:
    """Give the input that stands on the same line as a tool's name."""
    _, *tail = re.split(_END_OF_NAME, name.lstrip(" [({"), maxsplit=1)
    after = re.split(r"(?i)\b(?:imaging|lab(?:s|oratory)?(?: tests?)?) (?:of|for|with)\b", name, maxsplit=1)
    inline = "".join(tail or after[1:]).strip(" )]}")
    if not inline and scan_in(name):
        return name
    return "" if " ".join(words_of(inline)) in _BLANK else inline
