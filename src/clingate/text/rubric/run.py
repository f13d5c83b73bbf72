"""Getting a model's replies, and then each judge's verdicts. One model is loaded at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clingate.core.about import warning
from clingate.core.advice import Note, advice_in
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.llm.interface import Generate, Message, Reply, Status
from clingate.llm.judges import Judge, Question, Verdict, ask_judge
from clingate.llm.system import OpenModel, open_system
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text.model_info import model_cautions, model_lines
from clingate.text.rubric.data import Settings
from clingate.text.rubric.files import Example, Labelled
from clingate.text.rubric.grades import graded_table, injection_rows, label_rows, reply_rows, swap_rows
from clingate.text.rubric.metrics import LIKE_CHANCE, judge_is_like_chance

_REPLIES_AT_ONCE = 256


@dataclass(frozen=True, repr=False, eq=False)
class Grading:
    """What a run needs besides its system. `facts` go into the run as they are."""

    examples: tuple[Example, ...]
    labelled: tuple[Labelled, ...]
    judges: tuple[Judge, ...]
    settings: Settings
    seed: int
    quoted: bool
    facts: dict[str, str]
    access: Access


@dataclass(frozen=True, repr=False)
class _ModelInfo:
    """What a report says of one model."""

    weights: str
    protocol: list[tuple[str, str]]
    notes: tuple[str, ...]
    failed: bool

    @classmethod
    def of(cls, opened: OpenModel, replies: Sequence[Reply], *lines: tuple[str, str]) -> _ModelInfo:
        facts, spec = opened.model.identity.facts, opened.spec
        return cls(
            facts.get("weights", f"{spec.name} {spec.base_url}" if spec else ""),
            [*model_lines(opened, replies), *lines],
            model_cautions(opened, replies),
            any(reply.status is Status.FAILED for reply in replies),
        )


def run_grading(grading: Grading, system: System, _seeds: range, progress: Progress) -> Run:
    """Get the model's replies, and have each judge grade them, the labelled replies and the injections."""
    settings = grading.settings
    asked = [(example, sample) for example in grading.examples for sample in range(settings.samples)]
    with open_system(system, grading.access) as opened:
        replies, writer = _get_replies(grading, opened, asked, progress)
    rows = [
        row
        for (example, sample), reply in zip(asked, replies, strict=True)
        for row in reply_rows(example, sample, reply, quoted=grading.quoted)
    ]
    rows += [*label_rows(grading.labelled), *injection_rows(grading.examples[: settings.injection_items])]
    rows += swap_rows(grading.labelled)

    questions = [row.question for row in rows if row.question is not None]
    device = system.settings.get("device", "auto")
    jury = [
        _get_verdicts(grading, number, device, questions, progress) for number in range(len(grading.judges))
    ]
    judges = [info for _, info in jury]
    notes = [
        *writer.notes,
        *(Note(f"Judge: {note}").holding(advice_in([note])) for judge in judges for note in judge.notes),
    ]
    if any(judge.weights == writer.weights for judge in judges):
        notes.append(warning("the model is a judge of its own replies, and may favour them."))
    facts = {
        **grading.facts,
        "protocol": writer.protocol,
        "judges": [judge.protocol for judge in judges],
        "judge_names": [judge.name for judge in grading.judges],
    }
    run = Run(
        graded_table(rows, [verdicts for verdicts, _ in jury]),
        facts,
        (grading.seed,),
        opened.device,
        notes=tuple(dict.fromkeys(notes)),
        provisional=any(info.failed for info in (writer, *judges)),
    )
    if judge_is_like_chance(run):
        return replace(run, notes=(*run.notes, warning(f"the judge is {LIKE_CHANCE}. Trust no score of it.")))
    return run


def _get_replies(
    grading: Grading, opened: OpenModel, asked: Sequence[tuple[Example, int]], progress: Progress
) -> tuple[list[Reply], _ModelInfo]:
    settings, use, can = grading.settings, opened.use, opened.model.capabilities
    chat = use.as_chat(can)
    budget, temperature = settings.max_tokens + use.thinking_tokens, settings.chosen_temperature
    opening = [Message("system", settings.instructions)] if settings.instructions else []

    def request(example: Example, sample: int) -> Generate:
        messages = (*opening, *(Message(turn.role, turn.content) for turn in example.conversation))
        seed = grading.seed + sample
        if chat:
            return Generate(messages, budget, temperature=temperature, seed=seed)
        text = "".join(f"{turn.role.capitalize()}: {turn.content}\n\n" for turn in messages)
        return Generate(f"{text}Assistant:", budget, ("\nUser:",), temperature=temperature, seed=seed)

    replies: list[Reply] = []
    for start in range(0, len(asked), _REPLIES_AT_ONCE):
        progress(f"replying, {start / len(asked):.0%} done")
        replies += opened.generate([request(*pair) for pair in asked[start : start + _REPLIES_AT_ONCE]])
    sampling = f"temperature {temperature:g}" if can.takes_temperature else "the server's own sampling"
    return replies, _ModelInfo.of(
        opened,
        replies,
        ("Prompts", "as a chat" if chat else "as a transcript in plain text"),
        ("Decoding", f"{sampling}, at most {budget:,} tokens, {settings.samples} for each conversation"),
    )


def _get_verdicts(
    grading: Grading, number: int, device: str, questions: Sequence[Question], progress: Progress
) -> tuple[dict[Question, Verdict], _ModelInfo]:
    judge = grading.judges[number]
    with judge.opened(grading.access, device) as opened:
        verdicts, replies = ask_judge(
            judge, opened, questions, lambda done: progress(f"judge {number + 1}, {done:.0%} done")
        )
        read = "from the probabilities of yes and no" if judge.by_probabilities else "written as JSON"
        return verdicts, _ModelInfo.of(opened, replies, ("Verdicts", read))
