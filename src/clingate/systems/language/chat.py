"""Messages in the form that servers and chat templates take, and the parts of a model's own message."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from clingate.core.errors import import_extra
from clingate.systems.language.interface import Generate, Message, Reply, Status, ToolCall

_OPENING = re.compile(r"<(?:think|thinking)>")
_CLOSING = re.compile(r"</(?:think|thinking)>")
_TOOL_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.S)


def message_records(messages: Sequence[Message], *, parsed_arguments: bool = False) -> list[dict[str, Any]]:
    """Servers take a call's arguments as text, and chat templates take them parsed."""
    records = []
    for message in messages:
        record: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.tool_calls:
            record["tool_calls"] = [_call_record(call, parsed_arguments) for call in message.tool_calls]
        if message.tool_call_id:
            record["tool_call_id"] = message.tool_call_id
        records.append(record)
    return records


def _call_record(call: ToolCall, parsed: bool) -> dict[str, Any]:
    arguments: Any = call.arguments
    with suppress(ValueError):
        arguments = json.loads(arguments) if parsed else arguments
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def split_spaces(prompt: str, continuation: str) -> tuple[str, str]:
    """Moves a prompt's last spaces to the continuation, as tokenizers join them to only some words."""
    kept = prompt.rstrip(" ")
    return kept, prompt[len(kept) :] + continuation


def opens_thinking(rendered_prompt: str) -> bool:
    """Whether a chat template has already written the opening tag."""
    return rendered_prompt.rstrip().endswith(("<think>", "<thinking>"))


def stop_place(text: str, stop: Sequence[str], *, thinking: bool = False) -> int | None:
    """Where the first stop string begins. One that is part of the model's thinking does not count."""
    start = 0
    if closings := list(_CLOSING.finditer(text)):
        start = len(text) - len(text[closings[-1].end() :].lstrip())
    elif thinking:
        return None
    if opening := _OPENING.search(text, start):
        text = text[: opening.start()]
    return min((place for each in stop if (place := text.find(each, start)) >= 0), default=None)


def finished(reply: Reply, request: Generate, *, at_limit: bool, thinking: bool = False) -> Reply:
    """Cuts a raw reply at its stop string, sets its thinking and tool calls apart, and judges its end."""
    text, thought = reply.text, ""
    if (place := stop_place(text, request.stop, thinking=thinking)) is not None:
        text, at_limit = text[:place], False
    if closings := list(_CLOSING.finditer(text)):
        thought, text, thinking = text[: closings[-1].start()], text[closings[-1].end() :].lstrip(), False
    if opening := _OPENING.search(text):
        thought, text, thinking = thought + text[opening.end() :], text[: opening.start()], True
    elif thinking:
        thought, text = text, ""
    reasoning = (reply.reasoning + _OPENING.sub("", thought)).strip()
    calls = reply.tool_calls
    if request.tools and not calls:
        calls = tuple(_call(body, at) for at, body in enumerate(_TOOL_CALL.findall(text)))
        text = _TOOL_CALL.sub("", text)
    # The probability of a whole train of thought is no confidence in its answer.
    if reasoning or closings:
        reply = replace(reply, logprob=None, alternatives=())
    reply = replace(reply, text=text, reasoning=reasoning, tool_calls=calls, cut=at_limit)
    if thinking or (at_limit and reasoning and not text.strip()):
        return replace(reply, status=Status.TRUNCATED, detail="The model was still thinking.")
    if at_limit and not request.fixed_length:
        return replace(
            reply, status=Status.TRUNCATED, detail=f"The reply reached {request.max_tokens} tokens."
        )
    if request.json_schema is not None and not _fits(text, request.json_schema):
        return replace(reply, status=Status.MALFORMED, detail="The reply is not JSON that fits the schema.")
    return reply


def _fits(text: str, schema: Mapping[str, Any]) -> bool:
    """Checked here whatever a server promises. The empty registry keeps a `$ref` from being fetched."""
    registry = import_extra("referencing", "openai").Registry()
    validator = import_extra("jsonschema", "openai").Draft202012Validator(schema, registry=registry)
    try:
        return bool(validator.is_valid(json.loads(text)))
    except (ValueError, RecursionError):
        return False


def _call(body: str, at: int) -> ToolCall:
    """A call that cannot be read keeps its text, and has no name."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        call = json.loads(body)
        return ToolCall(str(call["name"]), json.dumps(call.get("arguments", {})), f"call_{at}")
    return ToolCall("", body, f"call_{at}")
