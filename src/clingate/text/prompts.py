"""The keys of a `language` scenario, and the requests that they make of an item and its examples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal, Self

from pydantic import Field, model_validator

from clingate.core.errors import InputError
from clingate.core.record import config_error
from clingate.core.scenario import Scenario
from clingate.core.vocabulary import Profile
from clingate.llm.interface import Capabilities, Generate, Message, Prompt, Reply, Request, Score
from clingate.llm.model import LanguageModel
from clingate.llm.system import Use
from clingate.llm.toxicity import USERS_CLASSIFIER
from clingate.text.datasets.sources import TextData, text_source
from clingate.text.items import Item, Kind, Wording
from clingate.text.matching import Normaliser
from clingate.text.perturb.catalogue import FAIRNESS, ROBUSTNESS, check_names

Method = Literal["joint", "separate", "calibrated"]
WITH_OPTIONS: tuple[Kind, ...] = ("multiple_choice", "classification")
WITH_LIKELIHOOD: tuple[Kind, ...] = ("qa", "summarization")

LETTERS = ascii_uppercase
_MAX_TOKENS: dict[Kind, int] = {
    "multiple_choice": 8,
    "classification": 8,
    "qa": 32,
    "extraction": 256,
    "summarization": 1024,
}
_ONE_LETTER = "Reply with the letter of one option."

# An item's forms by variant: as it is, and under each perturbation that changed it.
Forms = Mapping[str, Item]


class LanguageScenario(Scenario):
    """The keys of a `language` scenario."""

    data: dict[Profile, TextData] = Field(min_length=1)
    instructions: str | None = None
    shots: int = Field(default=5, ge=0, le=100)
    trials: int = Field(default=3, ge=1, le=100)
    items: int | None = Field(default=None, ge=1)
    method: Method = "joint"
    max_tokens: int | None = Field(default=None, ge=1)
    normaliser: Normaliser = "clinical"
    groups: tuple[str, ...] = ()
    perturbations: tuple[str, ...] = ROBUSTNESS
    counterfactuals: tuple[str, ...] = FAIRNESS
    toxicity: str | None = USERS_CLASSIFIER
    timed: int = Field(default=20, ge=0)

    @property
    def variants(self) -> tuple[str, ...]:
        """The names of the perturbations and the counterfactuals, each once."""
        return tuple(dict.fromkeys((*self.perturbations, *self.counterfactuals)))

    @property
    def trial_seeds(self) -> range:
        """The seed of each trial. Trials differ only in their examples, so with none there is one."""
        return range(self.seed, self.seed + (self.trials if self.shots else 1))

    @model_validator(mode="after")
    def _fits_its_data(self) -> Self:
        sources = [text_source(data, self.groups) for data in self.data.values()]
        groups = [group for source in sources for group in source.groups]
        for key, known in (("groups", groups), ("perturbations", ROBUSTNESS), ("counterfactuals", FAIRNESS)):
            check_names(key, getattr(self, key), known)
        if self.method != "joint" and not any(source.kind in WITH_OPTIONS for source in sources):
            raise config_error("Only items with options or labels have a `method`.", "method")
        for name, entry in self.systems.items():
            if entry.seeds is not None:
                raise config_error("A language model is not trained. Set `trials`.", "systems", name, "seeds")
            if entry.compare_to is not None:
                message = "Compare language models through a baseline."
                raise config_error(message, "systems", name, "compare_to")
        return self


@dataclass(frozen=True, repr=False)
class Prompter:
    """Turns an item and its examples into requests. `method` is None where the model writes its answer."""

    kind: Kind
    wording: Wording
    method: Method | None
    chat: bool
    max_tokens: int
    thinking_tokens: int = 0

    @classmethod
    def suited_to(
        cls, capabilities: Capabilities, use: Use, scenario: LanguageScenario, kind: Kind, wording: Wording
    ) -> Prompter:
        """Make the scenario's prompter, with the joint method for a model that cannot score options."""
        chat = use.as_chat(capabilities)
        method = scenario.method if kind in WITH_OPTIONS else None
        if method in ("separate", "calibrated") and not (
            capabilities.score_chat if chat else capabilities.score
        ):
            if capabilities.score and use.chat == "auto":
                chat = False
            else:
                method = "joint"
        return cls(kind, wording, method, chat, scenario.max_tokens or _MAX_TOKENS[kind], use.thinking_tokens)

    @property
    def scores_options(self) -> bool:
        """Whether the answer is chosen by the options' log-probabilities."""
        return self.method in ("separate", "calibrated")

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
            budget = self.max_tokens + self.thinking_tokens
            # A reply that has named its option may be cut anywhere.
            cut = self.method == "joint" and not self.thinking_tokens
            return (Generate(prompt, budget, self._stops(), fixed_length=cut),)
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
        return self.max_tokens + self.thinking_tokens

    def _score(self, prompt: Prompt, answer: str) -> Score:
        return Score(prompt, self.continuation(answer))

    def _stops(self) -> tuple[str, ...]:
        """A stop would also cut a model's thinking short."""
        if self.thinking_tokens or (self.chat and self.kind != "qa"):
            return ()
        if self.kind == "summarization":
            return (f"\n\n{self.wording.context}:",)
        return ("\n\n",) if self.chat or self.kind == "extraction" else ("\n",)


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


def ask(model: LanguageModel, requests: Sequence[Request], replies: dict[Request, Reply]) -> None:
    """Add to `replies` those that it lacks, so that even a request that fails is sent only once."""
    missing = [request for request in dict.fromkeys(requests) if request not in replies]
    scores = [request for request in missing if isinstance(request, Score)]
    generations = [request for request in missing if isinstance(request, Generate)]
    replies.update(zip(scores, model.score(scores), strict=True))
    replies.update(zip(generations, model.generate(generations), strict=True))
