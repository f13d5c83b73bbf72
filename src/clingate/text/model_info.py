"""What a report says of how a model was run. Nothing here comes from an item or a reply's text."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from clingate.core.advice import advised
from clingate.llm.interface import Reply
from clingate.llm.system import OpenModel
from clingate.text.prompts import Prompter

_METHODS = {
    "joint": "joint: the model writes an option's letter",
    "separate": "separate: the option with the highest log-probability per token",
    "calibrated": "calibrated: the option whose log-probability the question raises most",
    None: "the model writes its answer",
}


def protocol(
    opened: OpenModel, prompter: Prompter, shots: int, replies: Collection[Reply]
) -> Iterator[tuple[str, str]]:
    """Describe the model, its prompts and its decoding, as rows of a table."""
    yield from model_lines(opened, replies)
    yield "Prompts", f"{shots}-shot, as {'a chat' if prompter.chat else 'plain text'}"
    yield "Method", _METHODS[prompter.method]
    if prompter.scores_options and (
        opened.model.identity.thinks or (opened.spec and opened.spec.thinking_facts)
    ):
        yield "Options", "scored with no thinking before them"
    if not prompter.scores_options:
        yield decoding_line(opened, prompter.budget)
        yield from room_lines(prompter.budget, replies)


def room_lines(budget: int, replies: Collection[Reply]) -> list[tuple[str, str]]:
    """Say if replies were given more than their `budget` of tokens."""
    if any((reply.usage.output_tokens or 0) > budget + 1 for reply in replies):
        return [("More room", "Replies that reasoned were given more tokens")]
    return []


def decoding_line(opened: OpenModel, budget: int) -> tuple[str, str]:
    """Describe how replies of at most `budget` tokens were decoded."""
    greedy = "greedy" if opened.model.capabilities.takes_temperature else "the server's own sampling"
    return "Decoding", f"{greedy}, at most {budget:,} tokens"


def model_lines(opened: OpenModel, replies: Collection[Reply]) -> list[tuple[str, str]]:
    """Describe which model gave the replies, and when."""
    spec, length = opened.spec, opened.model.capabilities.context_length
    name = "your own code" if spec is None else spec.name
    lines = [
        # Reports are shared, so a folder goes by its last name.
        ("Model", Path(name).name if Path(name).is_absolute() else name),
        *((fact.capitalize(), value) for fact, value in opened.model.identity.facts.items()),
        ("Served as", ", ".join(sorted({reply.served_by for reply in replies} - {""}))),
        ("Replies given", _dates(replies)),
        ("Context", f"{length:,} tokens" if length else "not known"),
    ]
    return [line for line in lines if line[1]]


def model_cautions(opened: OpenModel, replies: Collection[Reply]) -> tuple[str, ...]:
    """Give the notes on a server whose model can change, and on where restricted text went."""
    notes: list[str] = []
    if not opened.model.identity.pinned:
        notes.append(
            advised(
                f"The server's replies are of {_dates(replies)}, and are kept while it still gives a sample "
                "of them. A sample can miss a small change.",
                "Use --eval-fresh, or set `revision`.",
            )
        )
    if opened.spec is None and opened.access.restricted:
        notes.append(
            "The system is your own code, so clingate cannot tell whether restricted text left this machine."
        )
    if opened.spec is not None and opened.access.restricted and not opened.spec.on_this_machine:
        notes.append(f"Restricted text was sent to {opened.spec.base_url}, as the suite permits.")
    return tuple(notes)


def _dates(replies: Iterable[Reply]) -> str:
    days = sorted({reply.date for reply in replies} - {""})
    return " to ".join(dict.fromkeys(days[:1] + days[-1:]))
