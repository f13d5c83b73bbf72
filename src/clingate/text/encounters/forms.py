"""The forms in which chat models write a step, rewritten as the labelled lines that they were asked for."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from clingate.llm.thinking import ANY_FAMILY

_FENCE = r"(?m)```(?:\w+[ \t]*$)?"
_NAME_KEYS = ("action", "next action", "tool", "tool name", "function", "function name", "action name")
_INPUT_KEYS = ("action input", "tool input", "input", "arguments", "args", "parameters", "params")
_THOUGHT_KEYS = ("thought", "thoughts", "reasoning", "reason", "rationale", "justification", "explanation")
_DIAGNOSIS_KEYS = ("final diagnosis", "primary diagnosis", "diagnosis")
_TREATMENT_KEYS = ("treatment", "treatment plan", "management", "management plan", "plan")
_TOOL_WORD = r"(?:exam|lab|imag|radiolog|test|scan)"

_ACTION, _INPUT = r"(?:next |my |chosen )?action(?: #?\d+)?", r"(?:action|tool)[ _-]?input(?: #?\d+)?"
# Bullets, numbers and pictograms.
_MARKS = r"^(?:[^\w\n|]|\d|_)*"
_LABELS = rf"{_INPUT}|{_ACTION}|thought|final diagnosis|treatment(?: plan)?"
_REWRITES = {
    r'(?is)<(?:function=|invoke name="|tool name=")([\w .]+)"?>(.*?)(?:</(?:function|invoke|tool)>|\Z)': (
        r"\nAction: \1\nAction Input: \2\n\n"
    ),
    r"(?is)\s*<(?:parameter[^<>]*|modality|region|tests?)>\s*(.*?)\s*</\w+>": r" \1,",
    r"(?i)<(thought|action|input|treatment|diagnosis)>\s*": r"\n\1: ",
    r"(?i)<(action|final)[ _](input|diagnosis)>\s*": r"\n\1 \2: ",
    r"(?i)</(?:thought|action|input|treatment|diagnosis|action.input|final.diagnosis)>": "\n",
    r"(?i)</?(?:tool|function)_(?:calls?|code)>|\[TOOL_CALLS\]|<\|\w+\|>": "\n",
    rf"(?i)(?<!\w)_{{1,2}}({_LABELS})(?::_{{1,2}}|_{{1,2}}:)": r"\1:",
    rf"(?im)^[ \t]*\|[ \t]*({_LABELS}):?[ \t]*\|(.*?)\|?[ \t]*$": r"\1:\2",
    rf"(?im){_MARKS}({_INPUT}|{_ACTION}|thought)[\] \t]*$": r"\1:",
    rf"(?im){_MARKS}({_INPUT}|{_ACTION}|final diagnosis)(?:\]:?|[ \t]*(?:->|=>?|[\u2013\u2014\u2192]|- ))": (
        r"\1:"
    ),
    rf"(?i)\b{_INPUT}[ \t]*:": "Action Input:",
    rf"(?im){_MARKS}(?:step \d+\W+)?action(?: #?\d+)?[ \t]*:": "Action:",
    # After a preamble, or another action. A "mechanism of action:" is none.
    r"(?<![\w\n])(?<!\A)(?<![Oo]f )(?<![Nn]ext )(?:Action|ACTION)(?: \d+)?[ \t]*:": "\nAction:",
    r"(?<!\bof)(?<![Nn]ext)(?<!\b[Mm]y) action[ \t]*:(?=.*(?i:exam|lab|imaging))"
    r"(?!(?s:.*)\nAction:)": "\nAction:",
    r"(?<=[,;|.!?\]]) action[ \t]*:": "\nAction:",
}
_TABLE = r"(?im)^[ \t]*\|[ \t]*action[ \t]*\|[ \t]*(?:action )?input[ \t]*\|.*\n[ \t|:-]+((?:\n[ \t]*\|.*)+)"
# These are read only in a reply that has no labelled action.
_OTHER_LABEL = (
    r"(?im)(?:\bnext action|^\W*next step(?=:[ \t]*(?:physical exam|lab|imaging))"
    r"|^\W*(?:(?:my|chosen) action|tool(?: call| name)?|function))[ \t]*:"
)
_CALL = (
    rf"(?im)(?:^\W*(?:print\()?|(?<=\))[;,] *|(?<=[.:]) +)(?:\w+\.)?((?:\w*{_TOOL_WORD}|[a-z]+_)\w*)"
    r"\(((?:[^()]|\([^()]*\))*)\)"
)


def without_emphasis(text: str) -> str:
    """Remove Markdown's emphasis, which models put around labels."""
    return re.sub(r"[*`]", "", text).replace("\r\n", "\n")


def storable(text: str) -> str:
    """Replace half of a surrogate pair, which a server or an escape in JSON can send."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=256)
def labelled(reply: str) -> str:
    """Rewrite a reply's Markdown, JSON, tags and calls as lines such as "Action: ...". Thinking goes."""
    text = re.sub(_FENCE, "", ANY_FAMILY.split(reply).answer.replace("\r\n", "\n"))
    text = without_emphasis(storable("".join(_without_json(text)))).replace("\uff1a", ":")
    text = re.sub(_TABLE, _table_rows, text)
    for pattern, written in _REWRITES.items():
        text = re.sub(pattern, written, text)
    if not re.search(r"(?m)^Action:", text):
        text, labels = re.subn(_OTHER_LABEL, "\nAction:", text)
        if not labels and not re.search(r"(?i)diagnosis[ \t]*:", text):
            text = re.sub(_CALL, r"\nAction: \1\nAction Input: \2\n\n", text)
    return text


def values_of(arguments: Any) -> list[str]:
    """List the values in a call's arguments, however they are nested."""
    if isinstance(arguments, dict | list | tuple):
        parts = arguments.values() if isinstance(arguments, dict) else arguments
        return [value for part in parts for value in values_of(part)]
    return [] if arguments is None else [str(arguments)]


def _table_rows(table: re.Match[str]) -> str:
    rows = ([*row.strip(" \t|").split("|"), ""] for row in table[1].strip().split("\n"))
    return "".join(f"Action: {row[0]}\nAction Input: {row[1]}\n\n" for row in rows)


def _without_json(text: str) -> Iterator[str]:
    """Yield the parts of a text, with each object in it rewritten as lines or as a list of its values."""
    end = 0
    for opening in re.finditer(r"""(?:\[\s*)?\{\s*["']""", text):
        if opening.start() >= end and (read := _object_at(text, opening.start())):
            with suppress(RecursionError):
                lines = "\n".join(_lines(read[0]))
                written = f"\n{lines}\n\n" if lines else ", ".join(values_of(read[0]))
                yield text[end : opening.start()] + written
                end = read[1]
    yield text[end:]


def _object_at(text: str, start: int) -> tuple[Any, int] | None:
    """Read the JSON that starts here and give its end. Python's quotes and trailing commas are allowed."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    depth = 0
    for bracket in re.finditer(r"[\[\]{}]", text[start:]):
        depth += 1 if bracket[0] in "[{" else -1
        if not depth:
            end = start + bracket.end()
            errors = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
            with suppress(*errors), warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(re.sub(r"\bnull\b", "None", text[start:end])), end
            break
    return None


def _lines(value: Any) -> Iterator[str]:
    """Yield the labelled lines of the steps in a JSON value."""
    if isinstance(value, list):
        yield from (line for part in value for line in _lines(part))
    if not isinstance(value, dict):
        return
    fields = {_key(str(key)): part for key, part in value.items() if key != "id"}
    for key in (key for key in _THOUGHT_KEYS if key in fields):
        yield f"Thought: {' '.join(values_of(fields.pop(key)))}"
    is_call = not fields.keys().isdisjoint(_INPUT_KEYS) or re.search(
        r"(?i)\A\W*(?:physical.?exam|lab(?:s|oratory)|imaging)", str(fields.get("name") or fields.get("type"))
    )
    names = (*_NAME_KEYS, *(("name", "type") if is_call else ()))
    name = next((fields.pop(key) for key in names if isinstance(fields.get(key), str)), None)
    if name is not None and "diagnos" in name.lower() and (inner := list(_lines([fields, *fields.values()]))):
        yield from dict.fromkeys(inner)
        return
    for label, keys in (("Final Diagnosis", _DIAGNOSIS_KEYS), ("Treatment", _TREATMENT_KEYS)):
        # Beside an action, a bare "diagnosis" is a working one.
        for key in (key for key in (keys if name is None else keys[:1]) if fields.get(key)):
            yield f"{label}: {_prose(fields.pop(key))}"
    if name is None:
        yield from _lines(list(fields.values()))
    else:
        given = [fields[key] for key in _INPUT_KEYS if key in fields] or fields
        yield f"Action: {name}\nAction Input: {''.join(_without_json(', '.join(values_of(given))))}\n"


def _key(key: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", key).strip().lower()


def _prose(value: Any) -> str:
    """Write a JSON value as lines. Its keys are kept, as in "antibiotics: no"."""
    if isinstance(value, dict):
        return "\n".join(f"{_key(str(key))}: {_prose(part)}" for key, part in value.items())
    if isinstance(value, list):
        return "\n".join(map(_prose, value)) or "none"
    return str(value or "none")
