"""A checkpoint's chat template: its switches for thinking, its marks, and the date that it writes."""

import datetime
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from clingate.core.errors import InputError
from clingate.llm.checkpoints import described
from clingate.llm.interface import Message, NoReplyError, Status, message_records
from clingate.llm.thinking import FAMILIES, HARMONY, MEDGEMMA, MEDGEMMA_SWITCH, Marks, Thinking

# Given to a template that asks for today's date, so that a prompt is the same on any day.
DATE = datetime.datetime(2026, 1, 1)
_ASKS_FOR_DATE = "strftime_now"
# transformers passes no function to a template, so a macro takes the place of its own.
_FIELDS = "".join(f"|replace('%{code}', '{DATE.strftime('%' + code)}')" for code in "aAbBdHIjmMpSyY")
_FIXED_DATE = "{% macro strftime_now(form) %}{{ form|replace('%-', '%')" + _FIELDS + " }}{% endmacro %}"
_MENTIONS_THINKING = re.compile(r"think|thought|reasoning", re.I)
_QUESTION = {"role": "user", "content": "What is two and three?"}
_THOUGHT, _ANSWER = "Adding them up.", "It is five."
_HARMONY_TURN = "<|start|>assistant"


def template_traits(folder: Path) -> tuple[bool, bool]:
    """Whether a checkpoint's template writes the date, and whether it deals with thinking. Loads nothing."""
    source = ""
    with suppress(OSError, ValueError, AttributeError):
        settings = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
        source = str(settings.get("chat_template") or "")
    with suppress(OSError, ValueError):
        source = (folder / "chat_template.jinja").read_text(encoding="utf-8")
    return _ASKS_FOR_DATE in source, bool(_MENTIONS_THINKING.search(source))


def thinking_switches(thinking: bool) -> dict[str, bool]:
    """The variables by which templates turn thinking on or off. Each ignores those of the others."""
    return {"enable_thinking": thinking, "thinking": thinking}


def with_medgemma_switch(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Start a chat's system message with the instruction that makes MedGemma think."""
    if messages and messages[0].role == "system":
        return (Message("system", f"{MEDGEMMA_SWITCH} {messages[0].content}"), *messages[1:])
    return (Message("system", MEDGEMMA_SWITCH), *messages)


class ChatTemplate:
    """Renders chats, with `thinking` on, off or (None) as the template has it."""

    def __init__(self, tokenizer: Any, thinking: bool | None = None, effort: str | None = None) -> None:
        self._tokenizer, self._thinking, self._effort = tokenizer, thinking, effort
        self._source = str(tokenizer.chat_template or "")
        if effort is not None and "reasoning_effort" not in self._source:
            raise InputError("The model's chat template takes no `reasoning_effort`. Try `thinking`.")
        if thinking and not (self._source and (self.marks or self._has_switch)):
            raise InputError("The system has `thinking: true`, and its chat template has no way to think.")
        if thinking is not None or effort is not None:
            self._require_rendering()

    @cached_property
    def marks(self) -> Marks | None:
        """The model's marks: known ones that its template has, those that it writes, or MedGemma's."""
        known = (
            marks for marks in FAMILIES if marks.opening in self._source or marks.closing in self._source
        )
        in_vocabulary = MEDGEMMA if self._token(MEDGEMMA.opening) is not None else None
        return next(known, None) or self._written_marks() or in_vocabulary

    def render(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]] = (), *, direct: bool = False
    ) -> str:
        """Render a chat. If `direct`, as for scoring options, what follows it is the answer itself."""
        if not self._source:
            raise NoReplyError(Status.UNSUPPORTED, "Messages and tools need a chat, and a chat template.")
        thinking = False if direct else self._thinking
        if thinking and self.marks == MEDGEMMA:
            messages = with_medgemma_switch(messages)
        records = message_records(messages, parsed_arguments=True)
        try:
            text = self._apply(records, thinking, tools=list(tools) or None)
            ignored = tools and text == self._apply(records, thinking)
        except Exception:  # A template is the checkpoint's own program, and its message may quote the chat.
            self._require_rendering()
            raise NoReplyError(Status.UNSUPPORTED, "The chat template refuses these messages.") from None
        if ignored:
            raise NoReplyError(Status.UNSUPPORTED, "The chat template has no place for tools.")
        return self._closed(text) if thinking is False else text

    def thinking_after(self, rendered: str) -> Thinking:
        """Say how to read the reply to a rendered chat."""
        return Thinking(self._left_open(rendered) is not None, self.marks)

    def barred_token(self, *, direct: bool) -> int | None:
        """The token that would start the thinking, if that is off. Some models ignore their switch."""
        off = direct or self._thinking is False
        return self._token(self.marks.opening) if off and self.marks else None

    def _closed(self, rendered: str) -> str:
        """End a prompt where the answer starts, for a template that always thinks."""
        if self.marks == HARMONY and rendered.endswith(_HARMONY_TURN):
            return rendered + HARMONY.closing
        if (marks := self._left_open(rendered)) is None:
            return rendered
        on_own_line = rendered.endswith("\n") and marks.closing.startswith("</")
        return rendered + (f"\n{marks.closing}\n\n" if on_own_line else marks.closing)

    def _left_open(self, rendered: str) -> Marks | None:
        return next(
            (marks for marks in (self.marks, *FAMILIES) if marks and marks.left_open_by(rendered)), None
        )

    def _written_marks(self) -> Marks | None:
        """Find what the template writes around the thinking of a finished turn."""
        turn = {"role": "assistant", "content": _ANSWER, "reasoning_content": _THOUGHT}
        try:
            asked = self._apply([_QUESTION], True).rstrip()
            whole = self._apply([_QUESTION, turn], True, add_generation_prompt=False)
        except Exception:
            return None
        before, _, after = whole.partition(_THOUGHT)
        closing, answered, _ = after.partition(_ANSWER)
        if not (answered and before.startswith(asked) and re.search(r"[<\[◁]", closing)):
            return None
        # If the template has opened the thinking, the end of its prompt stands for the opening.
        opening = before[len(asked) :].strip() or asked.rpartition(_QUESTION["content"])[2].strip()
        return Marks(opening, closing.strip()) if opening else None

    @property
    def _has_switch(self) -> bool:
        with suppress(Exception):
            return self._apply([_QUESTION], True) != self._apply([_QUESTION], False)
        return False

    def _require_rendering(self) -> None:
        """Raise if the template fails even on an invented question, in which case its message is safe."""
        try:
            if self._source:
                self._apply([_QUESTION], self._thinking)
        except Exception as error:
            cause = described(error)
            raise InputError(f"The model's chat template fails on a plain question. {cause}") from None

    def _apply(self, records: Sequence[Mapping[str, Any]], thinking: bool | None, **options: Any) -> str:
        options = {"tokenize": False, "add_generation_prompt": True, **options}
        if _ASKS_FOR_DATE in self._source:
            source = self._tokenizer.get_chat_template(tools=options.get("tools"))
            options["chat_template"] = _FIXED_DATE + source
        if thinking is not None:
            options |= thinking_switches(thinking)
        if self._effort is not None:
            options["reasoning_effort"] = self._effort
        return str(self._tokenizer.apply_chat_template(records, **options))

    def _token(self, text: str) -> int | None:
        ids = self._tokenizer.encode(text, add_special_tokens=False)
        return int(ids[0]) if len(ids) == 1 and ids[0] != self._tokenizer.unk_token_id else None
