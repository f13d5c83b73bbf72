"""Standoff annotations, and the concepts of i2b2 2010 and n2c2 2018 that are kept in them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from clingate.core.errors import InputError
from clingate.io.folders import documents, download_folder, is_of_test_split
from clingate.text.items import Annotated, ItemSet, Span, Tally, listing, passages

_ENTITY = re.compile(r"T\d+\t(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)\t(.*)")
# The quoted text may hold quotation marks, so what follows it is matched from the right.
_CONCEPT = re.compile(r'c="(.*)" (\d+):(\d+) (\d+):(\d+)\|\|t="(\w+)"')

CREDIT = "n2c2, under its data use agreement"
_Parser = Callable[[str, str], Iterator[tuple[Span, str]]]
_NOTE = (
    "Each note is cut into passages, which are the rows counted. A note's passages are resampled together."
)


def i2b2_2010() -> ItemSet:
    """Ask for the medical problems in i2b2 2010's discharge summaries."""
    tally = _read(download_folder("i2b2-2010", "n2c2"), ".con", _concept_spans, "problem")
    return tally.finish("extraction", listing("the medical problems that each note mentions"), _NOTE)


def n2c2_2018() -> ItemSet:
    """Ask for the drugs in the discharge summaries of n2c2 2018's track 2."""
    tally = _read(download_folder("n2c2-2018", "n2c2"), ".ann", brat_spans, "drug")
    return tally.finish("extraction", listing("the drugs that each note mentions"), _NOTE)


def _read(folder: Path, suffix: str, parse: _Parser, wanted: str) -> Tally:
    texts, annotations, tested = _paired_files(folder, suffix)
    tally, any_wanted = Tally(str(folder)), False
    for position, name in enumerate(sorted(annotations), start=1):
        place = f"{folder}, {suffix} file number {position} in order of name"
        if name not in texts:
            raise InputError(f"{place}: it has no .txt file of the same name. Add the archive of the notes.")
        try:
            marked = list(parse(texts[name], annotations[name]))
        except AnnotationError as error:
            raise InputError(f"{place}, {error}. Use the files as they were published.") from None
        items = list(passages(Annotated(name, texts[name], tuple(span for span, _ in marked)), wanted))
        # A slip here and there is the annotators'. More means that the offsets have shifted.
        if 10 * sum(not agrees(texts[name], *mark) for mark in marked) > max(len(marked), 10):
            tally.exclude("the annotations do not line up with the note", len(items))
            continue
        for item in items:
            any_wanted = any_wanted or bool(item.references)
            tally.add(item, pool=bool(tested) and name not in tested)
    for name in texts.keys() - annotations.keys():
        tally.exclude("not annotated", len(list(passages(Annotated(name, texts[name], ()), wanted))))
    if tally.items and not any_wanted:
        raise InputError(
            f"{folder}: no annotation has the type '{wanted}'. Check that this is the right track."
        )
    return tally


def _paired_files(folder: Path, suffix: str) -> tuple[dict[str, str], dict[str, str], set[str]]:
    """Notes and annotations by base name, and the names of those under a folder or archive called test."""
    texts: dict[str, dict[str, str]] = {".txt": {}, suffix: {}}
    tested = set()
    for path, content in documents(folder, lambda path: path.suffix in texts):
        try:
            # Translating line ends or dropping a byte-order mark would shift the offsets.
            text = content.decode("utf-8")
        except UnicodeDecodeError:
            raise InputError(
                f"{folder} holds a {path.suffix} file that is not UTF-8. Use the files as published."
            ) from None
        if texts[path.suffix].setdefault(path.stem, text) != text:
            raise InputError(
                f"{folder} holds two different {path.suffix} files of one name. Keep one copy there."
            )
        if is_of_test_split(path.parent):
            tested.add(path.stem)
    if not texts[suffix]:
        raise InputError(f"{folder} holds no {suffix} files, either loose or in a .zip or .tar.gz archive.")
    return texts[".txt"], texts[suffix], tested


class AnnotationError(InputError):
    """A faulty annotation. The message gives the line and the cause, and the caller adds the file."""


def brat_spans(text: str, annotations: str) -> Iterator[tuple[Span, str]]:
    """Each fragment of each entity, with the text that its line quotes."""
    for fragments, quoted in brat_entities(text, annotations):
        yield from ((fragment, quoted) for fragment in fragments)


def brat_entities(text: str, annotations: str) -> Iterator[tuple[tuple[Span, ...], str]]:
    """Each entity's fragments, and the text that its line quotes. Those with only space between are one."""
    for number, line in numbered_lines(annotations):
        if not re.match(r"T\d+\s", line):
            continue
        entity = _ENTITY.fullmatch(line)
        if entity is None:
            raise AnnotationError(f"line {number}: this is not an id, a type with offsets, and a text")
        fragments: list[Span] = []
        for start, end in sorted(tuple(map(int, fragment.split())) for fragment in entity[2].split(";")):
            if not start <= end <= len(text):
                raise AnnotationError(f"line {number}: the offsets are outside the note")
            if fragments and not text[fragments[-1].end : start].strip():
                start, end = fragments[-1].start, max(fragments.pop().end, end)
            fragments.append(Span(start, end, entity[1]))
        yield tuple(fragments), entity[3]


def _concept_spans(text: str, annotations: str) -> Iterator[tuple[Span, str]]:
    """Read i2b2 2010's concepts. Lines count from 1 and tokens from 0, and the last token is included."""
    tokens = [
        [(line.start() + token.start(), line.start() + token.end()) for token in re.finditer(r"\S+", line[0])]
        for line in re.finditer(r"^.*$", text, re.MULTILINE)
    ]
    for number, line in numbered_lines(annotations):
        concept = _CONCEPT.fullmatch(line.strip())
        if concept is None:
            raise AnnotationError(f'line {number}: this is not of the form c="text" 1:0 1:1||t="type"')
        ends = [(int(concept[at]) - 1, int(concept[at + 1])) for at in (2, 4)]
        if ends[0] > ends[1] or not all(0 <= row < len(tokens) and at < len(tokens[row]) for row, at in ends):
            raise AnnotationError(f"line {number}: the position is outside the note")
        first, last = (tokens[row][at] for row, at in ends)
        yield Span(first[0], last[1], concept[6]), concept[1]


def agrees(text: str, span: Span, quoted: str) -> bool:
    """Whether a span lies on what its annotation quotes, apart from case and spacing."""
    covered = "".join(text[span.start : span.end].split()).casefold()
    return bool(covered) and covered in "".join(quoted.split()).casefold()


def numbered_lines(annotations: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    for number, line in enumerate(re.split(r"\r*\n|\r", annotations.lstrip("\ufeff")), start=1):
        if line.strip():
            yield number, line
