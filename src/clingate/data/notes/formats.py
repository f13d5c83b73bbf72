"""One file of annotated notes: i2b2's two kinds of XML, BRAT, or JSON Lines."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from clingate.data.notes.labels import UNTYPED, folded
from clingate.data.notes.note import NameTraits, Span
from clingate.data.tables.frame import Frame
from clingate.data.text.standoff import AnnotationError, brat_entities, numbered_lines

_KEYS = ("id", "text", "spans", "patient")
_LINE = 'Write each as {"id": "a", "text": "...", "spans": [{"start": 0, "end": 4, "type": "name"}]}'


@dataclass(frozen=True, repr=False)
class Entry:
    """A note as its file gives it. Predictions need no `text`.

    `quotes` pairs the pieces of an annotation with the text that it says they hold.
    """

    id: str
    text: str | None
    spans: tuple[Span, ...]
    quotes: tuple[tuple[tuple[Span, ...], str], ...] = ()
    patient: str | None = None
    names: tuple[NameTraits, ...] = ()
    place: str = ""


def xml_entries(name: str, content: bytes) -> Iterator[Entry]:
    if is_inline(content):
        yield from _inline(_parsed(_repaired(content)))
        return
    root = _parsed(content)
    text, tags = _only(root, "TEXT"), _only(root, "TAGS")
    if text is None or tags is None or len(text):
        raise AnnotationError("it needs one TEXT element with plain text, and one TAGS element")
    if any(loose.strip() for loose in (tags.text, *(tag.tail for tag in tags)) if loose):
        raise AnnotationError("it has loose text in TAGS, which may be a tag that has lost its bracket")
    spans, quotes = [], []
    for number, tag in enumerate(tags, start=1):
        span = _span(tag.get("start"), tag.get("end"), tag.get("TYPE") or tag.tag, f"tag {number}")
        spans.append(span)
        quotes += [((span,), tag.attrib["text"])] if tag.get("text") else []
    yield Entry(name, text.text or "", tuple(spans), tuple(quotes), _patient_in(name))


def is_inline(content: bytes) -> bool:
    """Whether it is in the form of 2006: many records, with the identifiers marked in their text."""
    return bool(re.search(rb"<RECORD\s+ID", content)) and b"<TAGS" not in content


def brat_entry(name: str, text: str, annotations: bytes) -> Entry:
    lines = decoded(annotations)
    # Passing over a line that was meant as an entity would lose an identifier.
    for number, line in numbered_lines(lines):
        if not re.match(r"(?:[TREAMN#]\d+|[*#])\s", line):
            raise AnnotationError(
                f"line {number}: this is not a line of BRAT, such as T1<tab>NAME 0 4<tab>Anna"
            )
    quotes = tuple(brat_entities(text, lines))
    return Entry(
        name, text, tuple(span for pieces, _ in quotes for span in pieces), quotes, _patient_in(name)
    )


def json_entries(content: bytes) -> Iterator[Entry]:
    return (_json_entry(line, f"line {number}") for number, line in numbered_lines(decoded(content)))


def frame_entries(frame: Frame) -> Iterator[Entry]:
    """Read each row of a DataFrame as the line of JSON that it would be saved as."""
    columns = [(name, column) for name, column in frame.columns() if name.strip().lower() in _KEYS]
    names = [name.strip().lower() for name, _ in columns]
    if "id" not in names or "spans" not in names or len(set(names)) < len(names):
        raise AnnotationError("column names: 'id' and 'spans' are needed, and no name may repeat")
    for number, row in enumerate(zip(*(column for _, column in columns), strict=True), start=1):
        record = _json_value(dict(zip(names, row, strict=True)))
        yield _json_entry(json.dumps(record, default=str), f"row {number}")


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


def decoded(content: bytes) -> str:
    """Line ends and UTF-8's byte-order mark are kept, since offsets count them."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise AnnotationError(f"line {line}: this is not UTF-8. Save the file as UTF-8") from None


def _json_entry(line: str, place: str) -> Entry:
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
        label, quote, gender, origin = (
            _text(mark, key, where) for key in ("type", "text", "gender", "origin")
        )
        label = label or _text(mark, "label", where) or _text(mark, "entity_type", where)
        spans.append(_span(mark.get("start"), mark.get("end"), label, where))
        quotes += [((spans[-1],), quote)] if quote else []
        if gender or origin:
            names.append(NameTraits(index, gender and folded(gender), origin and folded(origin)))
    patient = None if patient is None else _printable(str(patient))
    text = text and _printable(text)
    return Entry(_printable(str(id_)), text, tuple(spans), tuple(quotes), patient, tuple(names), place)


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
    """JSON can hold half of a surrogate pair, which nothing can write out. The length stays the same."""
    return text.encode(errors="replace").decode()


def _span(start: object, end: object, label: str | None, place: str) -> Span:
    found = [re.fullmatch(r"\s*([0-9]{1,12})(?:\.0)?\s*", str(offset)) for offset in (start, end)]
    if not (found[0] and found[1]):
        raise AnnotationError(f"{place}: 'start' and 'end' must be whole numbers, counting characters from 0")
    return Span(int(found[0][1]), int(found[1][1]), label or UNTYPED)


def _patient_in(name: str) -> str | None:
    """i2b2 2014 names its files PATIENT-VISIT."""
    return name.partition("-")[0] if re.fullmatch(r"\d{1,8}-\d{1,2}", name) else None


def _parsed(content: bytes) -> Element:
    try:
        return ElementTree.fromstring(content)
    except DefusedXmlException:
        raise AnnotationError("it defines XML entities, which are not read") from None
    except ParseError as error:
        raise AnnotationError(f"line {error.position[0]}: this is not well-formed XML") from None
    except (LookupError, ValueError):
        raise AnnotationError("line 1: its encoding cannot be read. Save the file as UTF-8") from None


def _only(parent: Element, tag: str) -> Element | None:
    """Reading just the first of several would lose the identifiers in the others."""
    found = parent.findall(tag)
    return found[0] if len(found) == 1 else None


def _repaired(content: bytes) -> bytes:
    """The 2006 training file has an opening tag where a closing one should be."""
    return re.sub(rb"(<PHI\b[^<>]*>[^<]*)<PHI\b[^<>]*>", rb"\1</PHI>", content)


def _inline(root: Element) -> Iterator[Entry]:
    for number, record in enumerate(root.iter("RECORD"), start=1):
        body = _only(record, "TEXT")
        if body is None or not record.get("ID") or any(tag.tag != "PHI" or len(tag) for tag in body):
            raise AnnotationError(f"record {number}: it needs an ID, and one TEXT with no element but PHI")
        text, spans = body.text or "", []
        for tag in body:
            spans.append(Span(len(text), len(text) + len(tag.text or ""), tag.get("TYPE") or UNTYPED))
            text += (tag.text or "") + (tag.tail or "")
        marked = tuple(span for span in spans if span.start < span.end)
        yield Entry(record.attrib["ID"], text, marked, place=f"record {number}")
