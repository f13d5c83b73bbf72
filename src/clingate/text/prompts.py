"""The prompts and requests that put an item to a model, after its examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

from clingate.core.errors import InputError
from clingate.llm.interface import Generate, Message, Prompt, Request, Score
from clingate.llm.model import LanguageModel
from clingate.text.items import Item, Kind, Wording

Method = Literal["joint", "separate", "calibrated"]
WITH_OPTIONS: tuple[Kind, ...] = ("multiple_choice", "classification")
WITH_LIKELIHOOD: tuple[Kind, ...] = ("qa", "summarization")

LETTERS = ascii_uppercase
_ONE_LETTER = "Reply with the letter of one option."

# An item's forms by variant: as it is, and under each perturbation that changed it.
Forms = Mapping[str, Item]


@dataclass(frozen=True, repr=False)
class Prompter:
    """Turns an item and its examples into requests. `method` is None where the model writes its answer.

    A `multiline` answer is a text, such as a note. A reply that `may_reason` gets more than `max_tokens` if
    it needs them.
    """

    kind: Kind
    wording: Wording
    method: Method | None
    chat: bool
    max_tokens: int
    thinking_tokens: int = 0
    multiline: bool = False
    may_reason: bool = False

    @property
    def budget(self) -> int:
        """The most tokens that a written reply may take, with its thinking."""
        return self.max_tokens + self.thinking_tokens

    @property
    def scores_options(self) -> bool:
        """Whether the answer is chosen by the options' log-probabilities."""
        return self.method in ("separate", "calibrated")

    @property
    def line_stop(self) -> str:
        """The line break at which earlier releases stopped these replies, if any. It is in their keys."""
        if self.thinking_tokens or self.multiline or self.kind == "summarization":
            return ""
        if self.chat:
            return "\n\n" * (self.kind == "qa")
        return "\n\n" if self.kind == "extraction" else "\n"

    @property
    def instructions(self) -> str:
        """What the prompt says to do."""
        return " ".join(filter(None, [self.wording.instructions, _ONE_LETTER * (self.method == "joint")]))

    def question(self, item: Item) -> str:
        """Write the item's own part of a prompt."""
        lines = [
            item.context and f"{self.wording.context}: {item.context}",
            item.question and f"Question: {item.question}",
        ]
        if self.method == "joint":
            if len(item.options) > len(LETTERS):
                raise InputError(
                    f"The joint method takes at most {len(LETTERS)} options. Use `method: separate`, with a "
                    "model that gives log-probabilities."
                )
            lines += [f"{letter}. {option}" for letter, option in zip(LETTERS, item.options, strict=False)]
        return "\n".join(filter(None, [*lines, f"{self.wording.answer}:"]))

    def answer(self, item: Item) -> str:
        """Write the right reply, as an example shows it."""
        if self.method == "joint":
            return LETTERS[item.right_options[0]]
        if self.kind == "extraction":
            return "; ".join(item.references) or "none"
        return item.references[0]

    def continuation(self, answer: str) -> str:
        """Write an answer as it follows the prompt."""
        return answer if self.chat else f" {answer}"

    def opening(self, examples: Sequence[Item]) -> str:
        """Write what comes before each item's own part, as plain text."""
        shown = [f"{self.question(example)} {self.answer(example)}" for example in examples]
        return "\n\n".join(filter(None, [self.instructions, *shown]))

    def prompt(self, item: Item, examples: Sequence[Item]) -> Prompt:
        """Write the whole prompt, as plain text or as a chat."""
        if not self.chat:
            return "\n\n".join(filter(None, [self.opening(examples), self.question(item)]))
        asked = [*map(self.question, examples), self.question(item)]
        # Some chat templates refuse a system message, so the instructions open the first turn.
        asked[0] = "\n\n".join(filter(None, [self.instructions, asked[0]]))
        shown = zip(asked, map(self.answer, examples), strict=False)
        turns = [(Message("user", question), Message("assistant", answer)) for question, answer in shown]
        return (*(message for turn in turns for message in turn), Message("user", asked[-1]))

    def requests(self, item: Item, examples: Sequence[Item]) -> tuple[Request, ...]:
        """Make one request, or one for each option. The calibrated method adds each after a bare cue."""
        prompt = self.prompt(item, examples)
        if not self.scores_options:
            # A letter alone is an answer, even if it took the last token.
            cut = self.method == "joint" and not self.thinking_tokens
            return (Generate(prompt, self.budget, self._stops(), fixed_length=cut),)
        cue = f"{self.wording.answer}:"
        bare: Prompt = (Message("user", cue),) if self.chat else cue
        prompts = [prompt, bare] if self.method == "calibrated" else [prompt]
        return tuple(self._score(context, option) for context in prompts for option in item.options)

    def likelihood(self, item: Item, examples: Sequence[Item]) -> Score:
        """Make the request for the log-probability of the right reply."""
        return self._score(self.prompt(item, examples), self.answer(item))

    def room_for_reply(self, item: Item) -> int:
        """Count the tokens that a reply may need. No text has more tokens than bytes."""
        if self.scores_options:
            return max(len(option.encode()) for option in item.options) + 1
        return self.budget

    def _score(self, prompt: Prompt, answer: str) -> Score:
        return Score(prompt, self.continuation(answer))

    def _stops(self) -> tuple[str, ...]:
        """Give the labels that open the next item of plain text. They could cut thinking short."""
        if self.thinking_tokens or self.chat:
            return ()
        context = f"\n\n{self.wording.context}:"
        return (context,) if self.kind == "summarization" else (context, "\n\nQuestion:")


@dataclass(frozen=True, repr=False, eq=False)
class Query:
    """One form of an item as it is put to a model, with its number of examples and its requests."""

    variant: str
    item: Item
    examples: int
    requests: tuple[Request, ...]


def examples_that_fit(
    model: LanguageModel, prompter: Prompter, items: Sequence[Forms], examples: Sequence[Item]
) -> list[int]:
    """Count the examples that fit the model's context beside each item, which is itself never cut.

    They are dropped from the end. All forms of an item get the same, or a drop would measure the loss of one.
    """
    shots, limit = [len(examples)] * len(items), model.capabilities.context_length
    pending = list(range(len(items))) if limit is not None else []
    for count in range(len(examples), 0, -1):
        forms = [(at, form) for at in pending for form in items[at].values()]
        lengths = model.count_tokens([prompter.prompt(form, examples[:count]) for _, form in forms])
        room = [(limit or 0) - prompter.room_for_reply(form) for _, form in forms]
        too_long = (at for (at, _), length, most in zip(forms, lengths, room, strict=True) if length > most)
        pending = sorted(set(too_long))
        for at in pending:
            shots[at] = count - 1
    return shots
