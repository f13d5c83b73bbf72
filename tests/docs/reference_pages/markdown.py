"""Markdown tables, and the parts of a docstring."""

import inspect
import re
from typing import NamedTuple


class Docstring(NamedTuple):
    text: str
    parameters: dict[tuple[str, ...], str]
    examples: str


def docstring(thing):
    """Read a docstring in NumPy's style, where one entry may describe several parameters."""
    text, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""))
    sections = dict(zip(sections[::2], sections[1::2], strict=True))
    entries = re.findall(r"^([\w*, ]+?)(?: : |\n +)(.*(?:\n .*)*)", sections.get("Parameters", ""), re.M)
    parameters = {tuple(names.split(", ")): one_line(meaning) for names, meaning in entries}
    return Docstring(text, parameters, sections.get("Examples", ""))


def one_line(text):
    return " ".join(text.split())


def described(name, description):
    assert description, f"{name} has no description."
    return description


def code(*words, separator=", "):
    return separator.join(f"`{word}`" for word in words)


def table(header, rows):
    """A table without the columns that are empty, or nothing if it has no rows."""
    rows = [[_escaped(cell) for cell in row] for row in rows]
    columns = [(title, "---", *cells) for title, *cells in zip(header, *rows, strict=True) if any(cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _escaped(cell):
    """Keep a bar from ending the cell, and an asterisk outside code from starting an emphasis."""
    return re.sub(r"`[^`]*`|(\*)", lambda match: "\\*" if match[1] else match[0], cell).replace("|", "\\|")
