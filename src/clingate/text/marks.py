"""Reading a run's replies whenever it is scored, so that a baseline's are read as the present ones are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.text.answers import LIKELIHOOD, item_in
from clingate.text.asking import is_bare
from clingate.text.items import Item, Kind
from clingate.text.matching import Normaliser, normalised_match
from clingate.text.negation import denies_knowing
from clingate.text.prompts import LETTERS, WITH_OPTIONS
from clingate.text.reading import How, marked, read_option

# The fact of a run whose replies were not cut short, and the status of another's reply that may have been.
WHOLE_REPLIES, CUT = "whole_replies", "cut"
_STRICT = "HELM's strict rule takes only a first line that is the right letter, or the reference."
_NEARLY_ALL = 0.9


def marked_rows(
    run: Run,
    kind: Kind,
    normaliser: Normaliser = "clinical",
    *,
    answer_in: Callable[[Any, Item], str] = lambda row, _item: row.reply,
    in_sentences: bool = False,
) -> pd.DataFrame:
    """Give a run's rows, with `how` each reply was read, its `credit`, and that by HELM's `strict` rule.

    Only the replies to questions are read. `answer_in` gives the part of one that is. With `in_sentences`, a
    sentence is taken for a whole reply even in a run that stopped at line breaks.
    """
    table, protocol = run.table.copy(), dict(run.facts["protocol"])
    is_reply = (table["status"] == "ok") & (table["variant"] != LIKELIHOOD)
    if kind == "qa" or (kind in WITH_OPTIONS and protocol["Method"].startswith("joint")):
        rows = table.assign(asked=table["asked"] if "asked" in table else _questions(table))[is_reply]
        marks = [_mark(row, normaliser, answer_in) for row in rows.itertuples()]
        for name, column in pd.DataFrame(marks, rows.index, ["how", "choice", "credit", "strict"]).items():
            table[name] = column
    if WHOLE_REPLIES not in run.facts and "Decoding" in protocol and kind != "summarization":
        cut = _may_be_cut(table[is_reply], kind, protocol, in_sentences=in_sentences)
        table.loc[cut.index[cut], "status"] = CUT
    return table


def _questions(table: pd.DataFrame) -> pd.Series:
    """Find the questions of an earlier release's run, which has the prompts of open data's first trial."""
    prompts = table[table["question"] != ""].drop_duplicates("id").set_index("id")["question"]
    questions = {
        name: prompt.rpartition("\n")[0].rpartition("Question: ")[2] for name, prompt in prompts.items()
    }
    return table["id"].map(lambda name: questions.get(name, ""))


def _mark(
    row: Any, normaliser: Normaliser, answer_in: Callable[[Any, Item], str]
) -> tuple[str, str | None, float, float]:
    item = item_in(row.id, row.key)

    def read(text: str) -> tuple[How, str | None, float]:
        if not item.options:
            how, score = marked(text, item.references, item.limits, normaliser, row.asked)
            return how, None, score
        option = read_option(text, item.options)
        choice = None if option.value is None else item.options[option.value]
        return option.how, choice, float(option.value in item.right_options)

    how, choice, credit = read(answer_in(row, item))
    judged = getattr(row, "judged", "")
    if judged and not how.settled and (second := read(judged))[0].settled:
        how, choice, credit = How.JUDGED, *second[1:]
    right = [LETTERS[at] for at in item.right_options] if item.options else None
    return how.value, choice, credit, strict_score(row.reply, item.references, item.limits, right)


def strict_score(
    reply: str,
    references: Sequence[str],
    limits: tuple[float, float] | None = None,
    letters: Sequence[str] | None = None,
) -> float:
    """Score a reply's first line as HELM does: as one of the right `letters`, or by quasi-exact match."""
    line = reply.strip().partition("\n")[0].strip()
    if letters is not None:
        return float(line in letters)
    with suppress(ValueError):
        if limits is not None:
            return float(limits[0] <= float(line) <= limits[1])
    return normalised_match(line, references, "helm")


def _may_be_cut(rows: pd.DataFrame, kind: Kind, protocol: dict[str, str], *, in_sentences: bool) -> pd.Series:
    """Mark the replies of an earlier release that its stop at a line break, or its few tokens, may have cut.

    It did not record which were. These are the ones that do not look like a whole answer.
    """
    replies, chat = rows["reply"].astype(object), "chat" in protocol["Prompts"]
    exposed = ~replies.map(is_bare).astype(bool)
    if "how" in rows:
        # The same line for nearly every item, and never right, is an opening and no answer.
        alike = replies.groupby(replies).transform("size") >= max(_NEARLY_ALL * len(rows), 2)
        exposed |= alike & (rows["credit"].groupby(replies).transform("max") == 0)
    by_tokens = chat and kind in WITH_OPTIONS
    if by_tokens:
        limit = re.search(r"([\d,]+) tokens", protocol["Decoding"])
        pieces = replies.map(lambda reply: len(re.findall(r"\w{1,4}|\S", reply)))
        exposed &= pieces >= (int(limit[1].replace(",", "")) if limit else 0) - 1
    else:
        stop = "\n\n" if chat or kind == "extraction" else "\n"
        exposed &= not (chat and kind == "extraction") and not any(stop in reply for reply in replies)
    unfinished = replies.map(lambda reply: reply.rstrip("* ").endswith(":")).astype(bool)
    if "how" not in rows or not exposed.any():
        return exposed & unfinished
    unsettled = rows["how"].map(lambda how: not How(how).settled) & ~replies.map(denies_knowing).astype(bool)
    if kind in WITH_OPTIONS:
        # The first line of a walk through the options is always of A.
        walks = replies[exposed].str.match(r"\W*(?:Option )?A\b").mean() >= _NEARLY_ALL
        doubtful = (rows["how"] != How.BARE) | walks
    else:
        doubtful = (rows["credit"] < 1) & (not in_sentences and exposed.mean() > 0.5)
    # At the token limit even a statement may be a first guess, in thinking that the template opened.
    stands = (rows["how"] == How.STATED) & (not by_tokens)
    return exposed & (unfinished | unsettled | (doubtful & ~stands))


def is_off_format(how: object) -> float:
    """Give 1 if a row's `how` settled nothing, and otherwise 0."""
    return float(isinstance(how, str) and not How(how).settled)


def readings_table(rows: pd.DataFrame, *, restricted: bool, score: str = "credit") -> Iterator[Exhibit]:
    """Show how the scored replies were read, and how many of each kind are right by either rule."""
    if "how" not in rows or rows.empty:
        return
    ways = [(how.value, part) for how in How if len(part := rows[rows["how"] == how.value])]
    columns: tuple[str, ...]
    lines: list[tuple[str, ...]]
    if restricted:
        columns, caption = ("how it was read", "replies"), "Rare ways are left out, and no count is given."
        common = [(how, len(part) > len(rows) / 2) for how, part in ways if len(part) > SMALL_COUNT]
        lines = [(how, "most" if most else "some") for how, most in common]
    else:
        columns, caption = ("how it was read", "replies", "right", "right by HELM's strict rule"), _STRICT
        lines = [
            (how, *(f"{count:,.0f}" for count in (len(part), part[score].sum(), part["strict"].sum())))
            for how, part in (*ways, ("all", rows))
        ]
    yield Exhibit(
        name="readings",
        kind="table",
        title="How the replies were read",
        caption=f"A reply that is off format counts as wrong. {caption}",
        metrics=("off_format_fraction",),
        columns=columns,
        rows=tuple(lines),
    )
