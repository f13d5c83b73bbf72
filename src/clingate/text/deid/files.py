"""Reading annotated notes, and a tool's predictions, as i2b2's two kinds of XML, BRAT or JSON Lines.

A file's name can be a patient's number, so for restricted data a message gives its position instead.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from clingate.core.about import warning
from clingate.core.disclosure import Flow, count_text
from clingate.core.errors import InputError
from clingate.io.folders import documents, is_archive
from clingate.io.formats import Frame, Source
from clingate.text.datasets.n2c2 import AnnotationError, brat_entities, numbered_lines
from clingate.text.datasets.notes import UNTYPED, NameTraits, Note, NoteSet, folded
from clingate.text.items import Span

_KEYS = ("id", "text", "spans", "patient")
_LINE = 'Write each as {"id": "a", "text": "...", "spans": [{"start": 0, "end": 4, "type": "name"}]}'
_RULE = "Offsets count characters from 0, line ends included, and `end` is excluded"
_FORMATS = {".xml": "XML", ".ann": "BRAT"} | dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON Lines")

Files = Sequence[tuple[PurePosixPath, bytes]]


class _FileError(Exception):
    """A fault of a whole file, and not of one line. The caller adds the file."""


@dataclass(frozen=True, repr=False)
class _Entry:
    """A note as its file gives it. Predictions need no `text`.

    `quotes` pairs the fragments of an annotation with the text that it says they hold.
    """

    id: str
    text: str | None
    spans: tuple[Span, ...]
    quotes: tuple[tuple[tuple[Span, ...], str], ...] = ()
    patient: str | None = None
    names: tuple[NameTraits, ...] = ()
    place: str = ""


def read_gold(path: Source, *, restricted: bool, files: Files | None = None) -> NoteSet:
    """Read gold notes from a file, a folder and its archives, or a DataFrame; or from `files` of a folder."""
    entries = _entries(path, files, {}, restricted)
    for entry in entries:
        if entry.text is None:
            raise InputError(f"{entry.place}: a gold note needs its 'text'.")
    named = [entry.patient is not None for entry in entries]
    remarks = _checked_offsets(entries, "gold annotations", restricted=restricted)
    if not all(named):
        some = "A note that names no patient" if any(named) else "The notes name no patient, so each"
        remarks.append(f"{some} counts as a patient. If patients repeat, the intervals are too narrow.")
    if not any(named):
        remarks.append(warning("the notes name no patient, so leaks are counted only by note."))
    notes = (
        Note(
            *(entry.id, entry.patient or f"note {entry.id}", entry.text or "", entry.spans),
            names=entry.names,
            patient_known=entry.patient is not None,
        )
        for entry in entries
    )
    return NoteSet(tuple(notes), Flow(len(entries)), tuple(remarks))


def read_predictions(
    path: Source, gold: Sequence[Note], *, restricted: bool
) -> tuple[list[tuple[Span, ...]], list[str]]:
    """Read a tool's spans for each gold note in turn, and remarks for the report."""
    texts = {note.id: note.text for note in gold}
    entries = _entries(path, None, texts, restricted)
    for entry in entries:
        if entry.id not in texts:
            raise InputError(
                f"{entry.place}: no gold note has its id. A file's id is its name without the suffix."
            )
        if entry.text is not None and entry.text != texts[entry.id]:
            raise InputError(
                f"{entry.place}: its text is not that of the gold note, so the offsets cannot be compared. "
                "Give the original text, with the same line ends, or in JSON Lines leave it out."
            )
    by_id = {entry.id: replace(entry, text=texts[entry.id]) for entry in entries}
    for number, note in enumerate(gold, start=1):
        if note.id not in by_id:
            which = f"number {number}" if restricted else f"'{note.id}'"
            raise InputError(
                f"{path} has nothing for gold note {which}. Every note needs an entry, with no spans if the "
                "tool found none."
            )
    remarks = _checked_offsets([*by_id.values()], "predictions", restricted=restricted)
    return [by_id[note.id].spans for note in gold], remarks


def annotation_files(path: Path) -> Files:
    """Give the name and content of each file at a path that may hold annotations or their text."""

    def wanted(place: PurePosixPath) -> bool:
        return place.suffix.lower() in (*_FORMATS, ".txt")

    if path.is_dir():
        return sorted(documents(path, wanted), key=lambda file: file[0])
    if path.is_file() and is_archive(path):
        raise InputError(f"{path} is an archive. Name a folder that holds it and no other annotations.")
    texts = (path.with_suffix(".txt"), path.with_suffix(".TXT")) if path.suffix.lower() == ".ann" else ()
    files = (path, *filter(Path.is_file, texts))
    try:
        return [(PurePosixPath(file.name), file.read_bytes()) for file in files]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _entries(source: Source, files: Files | None, known: Mapping[str, str], restricted: bool) -> list[_Entry]:
    if isinstance(source, Frame):
        read = _frame_entries(source)
    else:
        read = _file_entries(source, annotation_files(source) if files is None else files, known, restricted)
    entries: dict[str, _Entry] = {}
    for entry in read:
        if (first := entries.setdefault(entry.id, entry)) is not entry:
            raise InputError(f"{entry.place}: its id is also that of {first.place}. Keep one of them.")
    if not entries:
        raise InputError(f"{source} holds no notes.")
    return list(entries.values())


def _file_entries(path: Path, files: Files, known: Mapping[str, str], restricted: bool) -> Iterator[_Entry]:
    formats = {_FORMATS[suffix] for name, _ in files if (suffix := name.suffix.lower()) in _FORMATS}
    if len(formats) > 1:
        raise InputError(f"{path} holds both {' and '.join(sorted(formats))}. Name a folder with one format.")
    if not formats:
        raise InputError(f"{path}: i2b2 XML (.xml), BRAT (.ann with .txt) or JSON Lines (.jsonl) is needed.")
    brat = formats == {"BRAT"}
    files = [(name, content) for name, content in files if brat or name.suffix.lower() != ".txt"]

    def place(number: int, name: PurePosixPath) -> str:
        if name.as_posix() == path.name and path.is_file():
            return str(path)
        return f"{path}, file {number} in order of name ({name.suffix})" if restricted else f"{path}, {name}"

    placed = [(place(number, name), name, content) for number, (name, content) in enumerate(files, start=1)]
    return _read(placed, known)


def _read(files: Sequence[tuple[str, PurePosixPath, bytes]], known: Mapping[str, str]) -> Iterator[_Entry]:
    """Read files with their places. BRAT's texts come first, as its annotations need them."""
    texts: dict[str, str] = {}
    annotated = {name.stem for _, name, _ in files if name.suffix.lower() == ".ann"}
    for place, name, content in sorted(files, key=lambda file: file[1].suffix.lower() != ".txt"):
        entries: list[_Entry] = []
        try:
            if (suffix := name.suffix.lower()) == ".txt":
                if name.stem not in annotated:
                    raise _FileError("it has no .ann file. A note without identifiers needs an empty one")
                if texts.setdefault(name.stem, text := _decoded(content)) != text:
                    raise _FileError("another .txt file has the same name")
            elif suffix == ".ann":
                if name.stem not in texts and name.stem not in known:
                    raise _FileError("it has no .txt file of the same name")
                entries = [_brat_entry(name.stem, texts.get(name.stem, known.get(name.stem, "")), content)]
            elif suffix == ".xml":
                entries = list(_xml_entries(name.stem, content))
            else:
                lines = numbered_lines(_decoded(content))
                entries = [_json_entry(line, f"line {number}") for number, line in lines]
        except _FileError as error:
            raise InputError(f"{place}: {error}.") from None
        except AnnotationError as error:
            raise InputError(f"{place}, {error}.") from None
        for entry in entries:
            yield replace(entry, place=f"{place}, {entry.place}" if entry.place else place)


def _xml_entries(name: str, content: bytes) -> Iterator[_Entry]:
    if is_inline(content):
        yield from _inline(_parsed(_repaired(content)))
        return
    root = _parsed(content)
    text, tags = _only(root, "TEXT"), _only(root, "TAGS")
    if text is None or tags is None or len(text):
        raise _FileError("it needs one TEXT element with plain text, and one TAGS element")
    if any(loose.strip() for loose in (tags.text, *(tag.tail for tag in tags)) if loose):
        raise _FileError("it has loose text in TAGS, which may be a tag that has lost its bracket")
    spans, quotes = [], []
    for number, tag in enumerate(tags, start=1):
        span = _span(tag.get("start"), tag.get("end"), tag.get("TYPE") or tag.tag, f"tag {number}")
        spans.append(span)
        quotes += [((span,), tag.attrib["text"])] if tag.get("text") else []
    yield _Entry(name, text.text or "", tuple(spans), tuple(quotes), _patient_in(name))


def is_inline(content: bytes) -> bool:
    """Say whether XML is in the form of 2006: many records, with the identifiers marked in their text."""
    return bool(re.search(rb"<RECORD\s+ID", content)) and b"<TAGS" not in content


def _parsed(content: bytes) -> Element:
    try:
        return ElementTree.fromstring(content)
    except DefusedXmlException:
        raise _FileError("it defines XML entities, which are not read") from None
    except ParseError as error:
        raise AnnotationError(f"line {error.position[0]}: this is not well-formed XML") from None
    except (LookupError, ValueError):
        raise AnnotationError("line 1: its encoding cannot be read. Save the file as UTF-8") from None


def _only(parent: Element, tag: str) -> Element | None:
    """Find the only such child. Reading the first of several would lose the identifiers in the others."""
    elements = parent.findall(tag)
    return elements[0] if len(elements) == 1 else None


def _repaired(content: bytes) -> bytes:
    """Mend the 2006 training file, which has an opening tag where a closing one should be."""
    return re.sub(rb"(<PHI\b[^<>]*>[^<]*)<PHI\b[^<>]*>", rb"\1</PHI>", content)


def _inline(root: Element) -> Iterator[_Entry]:
    for number, record in enumerate(root.iter("RECORD"), start=1):
        body = _only(record, "TEXT")
        if body is None or not record.get("ID") or any(tag.tag != "PHI" or len(tag) for tag in body):
            raise AnnotationError(f"record {number}: it needs an ID, and one TEXT with no element but PHI")
        text, spans = body.text or "", []
        for tag in body:
            spans.append(Span(len(text), len(text) + len(tag.text or ""), tag.get("TYPE") or UNTYPED))
            text += (tag.text or "") + (tag.tail or "")
        marked = tuple(span for span in spans if span.start < span.end)
        yield _Entry(record.attrib["ID"], text, marked, place=f"record {number}")


def _brat_entry(name: str, text: str, annotations: bytes) -> _Entry:
    lines = _decoded(annotations)
    # Passing over a line that was meant as an entity would lose an identifier.
    for number, line in numbered_lines(lines):
        if not re.match(r"(?:[TREAMN#]\d+|[*#])\s", line):
            raise AnnotationError(
                f"line {number}: this is not a line of BRAT, such as T1<tab>NAME 0 4<tab>Anna"
            )
    quotes = tuple(brat_entities(text, lines))
    spans = tuple(span for fragments, _ in quotes for span in fragments)
    return _Entry(name, text, spans, quotes, _patient_in(name))


def _frame_entries(frame: Frame) -> Iterator[_Entry]:
    """Read each row of a DataFrame as the line of JSON that it would be saved as."""
    columns = [(name, column) for name, column in frame.columns() if name.strip().lower() in _KEYS]
    names = [name.strip().lower() for name, _ in columns]
    if "id" not in names or "spans" not in names or len(set(names)) < len(names):
        raise InputError(f"{frame}, column names: 'id' and 'spans' are needed, and no name may repeat.")
    for number, row in enumerate(zip(*(column for _, column in columns), strict=True), start=1):
        record = _json_value(dict(zip(names, row, strict=True)))
        try:
            yield _json_entry(json.dumps(record, default=str), f"{frame}, row {number}")
        except AnnotationError as error:
            raise InputError(f"{error}.") from None


def _json_value(value: Any) -> Any:
    """Undo what pandas does to values: lists become arrays, None NaN, and whole numbers beside it floats."""
    if isinstance(value, dict):
        return {str(key): _json_value(part) for key, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_json_value(part) for part in value]
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _decoded(content: bytes) -> str:
    """Decode a file, keeping line ends and UTF-8's byte-order mark, since offsets count them."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise AnnotationError(f"line {line}: this is not UTF-8. Save the file as UTF-8") from None


def _json_entry(line: str, place: str) -> _Entry:
    try:
        record = json.loads(line, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise AnnotationError(f"{place}: this is not one JSON object with distinct keys. {_LINE}")
    id_, text, marks, patient = (record.get(key) for key in _KEYS)
    for key, fits in (
        ("id", type(id_) in (str, int) and id_ != ""),
        ("text", text is None or isinstance(text, str)),
        ("spans", isinstance(marks, list) and all(isinstance(mark, dict) for mark in marks)),
        ("patient", patient is None or (type(patient) in (str, int) and patient != "")),
    ):
        if not fits:
            raise AnnotationError(f"{place}: '{key}' is missing, empty or of the wrong kind. {_LINE}")
    spans, quotes, names = [], [], []
    for index, mark in enumerate(record["spans"]):
        where = f"{place}, span {index + 1}"
        label, quote = _text(mark, "type", where), _text(mark, "text", where)
        gender, origin = _text(mark, "gender", where), _text(mark, "origin", where)
        label = label or _text(mark, "label", where) or _text(mark, "entity_type", where)
        spans.append(_span(mark.get("start"), mark.get("end"), label, where))
        quotes += [((spans[-1],), quote)] if quote else []
        if gender or origin:
            names.append(NameTraits(index, gender and folded(gender), origin and folded(origin)))
    patient = None if patient is None else _printable(str(patient))
    text = text and _printable(text)
    return _Entry(_printable(str(id_)), text, tuple(spans), tuple(quotes), patient, tuple(names), place)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = {key.strip().lower(): value for key, value in pairs}
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _text(mark: dict[str, Any], key: str, place: str) -> str | None:
    if not isinstance(mark.get(key), str | None):
        raise AnnotationError(f"{place}: '{key}' must be text")
    return _printable(mark.get(key) or "").strip() or None


def _printable(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can hold and nothing can write, keeping the length."""
    return text.encode(errors="replace").decode()


def _span(start: object, end: object, label: str | None, place: str) -> Span:
    offsets = [re.fullmatch(r"\s*([0-9]{1,12})(?:\.0)?\s*", str(offset)) for offset in (start, end)]
    if not (offsets[0] and offsets[1]):
        raise AnnotationError(f"{place}: 'start' and 'end' must be whole numbers, counting characters from 0")
    return Span(int(offsets[0][1]), int(offsets[1][1]), label or UNTYPED)


def _patient_in(name: str) -> str | None:
    """Take the patient from a file named PATIENT-VISIT, as i2b2 2014's are."""
    return name.partition("-")[0] if re.fullmatch(r"\d{1,8}-\d{1,2}", name) else None


def _checked_offsets(entries: Sequence[_Entry], what: str, *, restricted: bool) -> list[str]:
    """Check that spans lie where their author meant, and give warnings for the report.

    Shifted offsets give a wrong score and no other sign. A few misquotes are slips, and many are refused.
    """
    slips, worst = 0, (0, "")
    for entry in entries:
        for number, span in enumerate(entry.spans, start=1):
            if not span.start < span.end <= len(entry.text or ""):
                raise InputError(f"{entry.place}: span {number} is empty or outside the note. {_RULE}.")
        off = _misquotes(entry)
        if off > max(len(entry.quotes) / 2, 2):
            raise InputError(f"{entry.place}: most spans do not lie on the text that they quote. {_RULE}.")
        slips, worst = slips + off, max(worst, (off, entry.place))
    if 10 * slips > max(sum(len(entry.quotes) for entry in entries), 10):
        raise InputError(f"{worst[1]}: spans do not lie on the text that they quote. {_RULE}.")
    warnings: list[str] = []
    if slips:
        some = f"{count_text(slips, restricted=restricted)} of the {what}"
        warnings.append(warning(f"{some} quote other text than their offsets give. The offsets were used."))
    if _cut_words(entries):
        warnings.append(warning(f"many {what} begin or end inside a word. {_RULE}; they are not bytes."))
    return warnings


def _misquotes(entry: _Entry) -> int:
    """Count spans that differ from their quote. A part will not do: a span one place off holds one."""
    text = entry.text or ""
    return sum(
        _bare("".join(text[start:end] for start, end, _ in fragments)) != _bare(quoted)
        for fragments, quoted in entry.quotes
    )


def _bare(text: str) -> str:
    return "".join(folded(text).split())


def _cut_words(entries: Sequence[_Entry]) -> bool:
    """Say whether many spans cut a word, the only sign of shifted offsets where spans quote no text."""
    edges = [
        (entry.text or "")[edge - 1 : edge + 1]
        for entry in entries
        for span in entry.spans
        for edge in (span.start, span.end)
    ]
    return 10 * sum(len(pair) == 2 and pair.isascii() and pair.isalnum() for pair in edges) > len(edges)
