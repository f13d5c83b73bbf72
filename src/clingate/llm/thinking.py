"""How each family of models marks its thinking, and setting that apart from the answer."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple


@dataclass(frozen=True)
class Marks:
    """What a model writes around its thinking. A `label` may follow the opening."""

    opening: str
    closing: str
    label: str = ""

    def left_open_by(self, prompt: str) -> bool:
        """Whether a rendered prompt ends with the opening, so that the reply starts as thinking."""
        return prompt.rstrip().endswith((self.opening, self.opening + self.label))


HARMONY = Marks("<|channel|>", "<|channel|>final<|message|>", "analysis<|message|>")  # gpt-oss
MEDGEMMA = Marks("<unused94>", "<unused95>", "thought")
# MedGemma's template has no switch. It was trained to think after this instruction.
MEDGEMMA_SWITCH = "SYSTEM INSTRUCTION: think silently if needed."
FAMILIES = (
    Marks("<think>", "</think>"),  # Qwen, DeepSeek, GLM, Phi, SmolLM3 and others
    Marks("<thinking>", "</thinking>"),
    Marks("<|channel>", "<channel|>", "thought"),  # Gemma 4
    Marks("[THINK]", "[/THINK]"),  # Mistral
    Marks("<seed:think>", "</seed:think>"),
    Marks("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    Marks("◁think▷", "◁/think▷"),  # Kimi
    HARMONY,
    MEDGEMMA,
)
# An answer might hold these too, so they count only in a reply that starts with the opening.
_AT_START = (
    (re.compile(r"\s*<thought>"), Marks("<thought>", "</thought>")),
    (re.compile(r"\s*<reasoning>"), Marks("<reasoning>", "</reasoning>")),
    # HuatuoGPT-o1. Any model might write the first heading, so both are needed.
    (re.compile(r"\s*## Thinking\s.*## Final Response", re.S), Marks("## Thinking", "## Final Response")),
    # gpt-oss, from a server that leaves special tokens out.
    (re.compile(r"analysis(?=[A-Z])|analysis.*assistantfinal", re.S), Marks("analysis", "assistantfinal")),
)
_HARMONY_FINAL = (
    r"(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final\s*(?:<\|constrain\|>\w+)?<\|message\|>"
)
_BEFORE_ANSWER = re.compile(r"\s*<\|START_RESPONSE\|>")
_AFTER_ANSWER = re.compile(r"<\|(?:END_RESPONSE|return)\|>")


class Parts(NamedTuple):
    """A raw reply, whose `answer` is at `start`. It is `unfinished` if it ends within the thinking."""

    thought: str
    answer: str
    start: int
    unfinished: bool


@dataclass(frozen=True)
class Thinking:
    """How to read a model's replies: whether the prompt `opened` its thinking, and any marks of its `own`."""

    opened: bool = False
    own: Marks | None = None

    def split(self, text: str) -> Parts:
        """Set the thinking apart. The answer is what follows the last closing mark."""
        opening, closing = _patterns(self.own)
        thought, start, unfinished = "", 0, self.opened
        for begins, marks in _AT_START:
            if begins.match(text):
                thought, closed, rest = text.partition(marks.closing)
                thought = thought.lstrip().removeprefix(marks.opening)
                if not closed:
                    return Parts(thought.strip(), "", len(text), unfinished=True)
                start, unfinished = len(text) - len(rest.lstrip()), False
        if closings := list(closing.finditer(text, start)):
            thought += text[start : closings[-1].start()]
            start, unfinished = len(text) - len(text[closings[-1].end() :].lstrip()), False
        if unfinished:
            return Parts(opening.sub("", text).strip(), "", len(text), unfinished=True)
        if before := _BEFORE_ANSWER.match(text, start):
            start = before.end()
        answer = text[start:]
        if reopened := opening.search(answer):
            thought, answer = thought + answer[reopened.end() :], answer[: reopened.start()]
        return Parts(opening.sub("", thought).strip(), _AFTER_ANSWER.split(answer)[0], start, bool(reopened))

    def closes_unopened(self, text: str) -> bool:
        """Whether a reply closes thinking that it did not open, which shows that its template did."""
        opening, closing = _patterns(self.own)
        closed = closing.search(text)
        return closed is not None and not opening.search(text, 0, closed.end())


# For a reply whose prompt and template are not known.
ANY_FAMILY = Thinking()


@cache
def _patterns(own: Marks | None) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """The patterns of any opening mark and of any closing one."""
    families = (own, *FAMILIES) if own else FAMILIES
    openings = [f"{re.escape(marks.opening)}(?:{re.escape(marks.label)})?" for marks in families]
    closings = [_HARMONY_FINAL if marks == HARMONY else re.escape(marks.closing) for marks in families]
    return re.compile("|".join(openings)), re.compile("|".join(closings))
