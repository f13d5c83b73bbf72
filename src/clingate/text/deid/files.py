"""Reading annotated notes, and a tool's predictions, as i2b2's two kinds of XML, BRAT, JSON or CoNLL.

In place of predictions there may be the texts that the tool released: in JSON, a table or .txt files.
A file's name can be a patient's number, so for restricted data a message gives its position instead.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, ParseError

import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from clingate.core.about import warning
from clingate.core.disclosure import Flow, count_text
from clingate.core.errors import InputError
from clingate.io.folders import documents, is_archive, members, walk
from clingate.io.formats import Frame, Source, read_table
from clingate.text.datasets.n2c2 import AnnotationError, brat_entities, numbered_lines
from clingate.text.datasets.notes import UNTYPED, Note, NoteSet
from clingate.text.datasets.own_items import cells, text_column
from clingate.text.deid.conll import conll_entries
from clingate.text.deid.detectors import Output
from clingate.text.deid.entries import Entry, patient_in, span_at
from clingate.text.deid.offsets import in_characters
from clingate.text.deid.pairing import in_gold_order, on_gold_text
from clingate.text.deid.records import COLUMNS, frame_entries, json_entries
from clingate.text.deid.tags import entities
from clingate.text.items import Span

MAX_BYTES = 512 * 2**20
_FORMATS = {".xml": "XML", ".ann": "BRAT"} | dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON")
_CONLL = (".conll", ".conll03", ".conll2003", ".bio", ".iob", ".iob2")
_TABLES = (".csv", ".parquet", ".xlsx")
_AS_TEXT = "The tool gave the text that it would release, so each identifier is judged by what is left of it."
_NEEDED = "i2b2 XML (.xml), BRAT (.ann with .txt), JSON (.jsonl, .json) or CoNLL (.conll) is needed"

Files = Sequence[tuple[PurePosixPath, bytes]]


class _FileError(Exception):
    """A fault of a whole file, and not of one line. The caller adds the file."""


@dataclass(frozen=True, repr=False, eq=False)
class GoldNotes(NoteSet):
    """Gold notes, with the entries that predictions are paired with. Those include the skipped notes."""

    entries: tuple[Entry, ...] = ()


def read_gold(path: Source, *, restricted: bool, files: Files | None = None) -> GoldNotes:
    """Read gold notes from a file, a folder and its archives, or a DataFrame; or from `files` of a folder."""
    every = _entries(path, files, None, restricted)
    entries = [entry for entry in every if entry.annotated]
    if not entries:
        raise InputError(f"{path} holds no note that has been annotated.")
    for entry in entries:
        if entry.text is None:
            raise InputError(f"{entry.place}: a gold note needs its 'text'.")
    entries, remarks = in_characters(entries, "gold annotations", restricted=restricted)
    remarks += dict.fromkeys(remark for entry in entries for remark in entry.remarks)
    if skipped := len(every) - len(entries):
        some = count_text(skipped, restricted=restricted)
        remarks.append(warning(f"{some} of the notes were skipped or never annotated, and are left out."))
    notes = tuple(map(_note, entries))
    if {span.type for note in notes for span in note.spans} == {UNTYPED}:
        remarks.append(warning("no gold span has a type, so no class of identifier is gated by itself."))
    named = [entry.patient is not None for entry in entries]
    if not all(named):
        some = "A note that names no patient" if any(named) else "The notes name no patient, so each"
        remarks.append(f"{some} counts as a patient. If patients repeat, the intervals are too narrow.")
    if not any(named):
        remarks.append(warning("the notes name no patient, so leaks are counted only by note."))
    return GoldNotes(notes, Flow(len(notes)), tuple(remarks), tuple(every))


def _note(entry: Entry) -> Note:
    """Make a note of an entry's entities. A name's traits go to the entity that its span begins."""
    spans = entities(entry.text or "", entry.spans)
    names = entry.names
    if spans != entry.spans:
        starts = {span.start: at for at, span in enumerate(spans)}
        placed = ((name, starts.get(entry.spans[name.span].start)) for name in names)
        names = tuple(name._replace(span=at) for name, at in placed if at is not None)
    patient = entry.patient or f"note {entry.id}"
    return Note(entry.id, patient, entry.text or "", spans, names=names, patient_known=bool(entry.patient))


def read_predictions(path: Source, gold: GoldNotes, *, restricted: bool) -> tuple[list[Output], list[str]]:
    """Read a tool's spans, or its released text, for each gold note in turn, and remarks for the report."""
    read = _entries(path, None, {entry.id: entry.text or "" for entry in gold.entries}, restricted)
    read = [entry for entry in read if entry.annotated]
    as_text = [entry for entry in read if entry.released is not None]
    if 0 < len(as_text) < len(read):
        raise InputError(
            f"{as_text[0].place}: 'spans' is missing, and other notes have them. A clean note has []."
        )
    notes, entries, pairing = in_gold_order(gold.entries, read, str(path), restricted=restricted)
    if as_text:
        pairs = zip(notes, entries, strict=True)
        return [entry.released or "" for note, entry in pairs if note.annotated], [_AS_TEXT, *pairing]
    entries, remarks = in_characters(entries, "predictions", restricted=restricted)
    remarks += [*pairing, *dict.fromkeys(remark for entry in entries for remark in entry.remarks)]
    entries = [replace(entry, spans=entities(entry.text or "", entry.spans)) for entry in entries]
    placed = on_gold_text(notes, entries)
    return [spans for note, spans in zip(notes, placed, strict=True) if note.annotated], remarks


def annotation_files(path: Path) -> Files:
    """Give the name and content of each file at a path that may hold annotations or their text."""

    def wanted(place: PurePosixPath) -> bool:
        hidden = any(part.startswith((".", "__MACOSX")) for part in place.parts)
        return place.suffix.lower() in (*_FORMATS, *_CONLL, ".txt") and not hidden

    def check_size(size: int) -> None:
        if size > MAX_BYTES:
            limit = f"{MAX_BYTES / 2**20:g} MiB"
            raise InputError(f"{path} is past the limit of {limit} of notes. Check a sample of the patients.")

    if path.is_dir():
        loose = [file for file in walk(path) if wanted(PurePosixPath(file.name))]
        check_size(sum(file.stat().st_size for file in loose if file.is_file()))
        contents = documents(path, wanted)
    elif path.is_file() and is_archive(path):
        contents = members(path, wanted, str(path))
    elif path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the annotations to a file first.")
    else:
        texts = (path.with_suffix(".txt"), path.with_suffix(".TXT")) if path.suffix.lower() == ".ann" else ()
        loose = [path, *filter(Path.is_file, texts)]
        try:
            check_size(sum(file.stat().st_size for file in loose))
            return [(PurePosixPath(file.name), file.read_bytes()) for file in loose]
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    files, size = [], 0
    for name, content in contents:
        check_size(size := size + len(content))
        files.append((name, content))
    return sorted(files, key=lambda file: file[0])


def _entries(
    source: Source, files: Files | None, gold_texts: Mapping[str, str] | None, restricted: bool
) -> list[Entry]:
    """Read gold entries or, given the gold's texts by id, a tool's."""
    if isinstance(source, Frame):
        read = frame_entries(source, str(source), gold=gold_texts is None)
    elif gold_texts is not None and source.suffix.lower() in _TABLES and source.is_file():
        read = _table_entries(source)
    else:
        files = annotation_files(source) if files is None else files
        read = list(_file_entries(source, files, gold_texts, restricted))
    entries: dict[str, Entry] = {}
    for entry in read:
        if (first := entries.setdefault(entry.id, entry)) is not entry:
            raise InputError(f"{entry.place}: its id is also that of {first.place}. Keep one of them.")
    if not entries:
        raise InputError(f"{source} holds no notes.")
    return list(entries.values())


def _table_entries(path: Path) -> list[Entry]:
    """Read a table of released texts as the DataFrame of its cells."""
    try:
        table = read_table(path, expect=COLUMNS)
    except InputError as error:
        # In a table of text alone, the header can only be told by its names.
        raise InputError(f"{error} Its columns can be called `id` and `released`.") from None
    columns = {name: cells(text_column(table, name)) for name in table.columns}
    return frame_entries(Frame(pd.DataFrame(columns, dtype=object)), str(path), gold=False)


def _file_entries(
    path: Path, files: Files, gold_texts: Mapping[str, str] | None, restricted: bool
) -> Iterator[Entry]:
    formats = {_FORMATS[suffix] for name, _ in files if (suffix := name.suffix.lower()) in _FORMATS}
    if len(formats) > 1:
        raise InputError(f"{path} holds both {' and '.join(sorted(formats))}. Name a folder with one format.")
    # CoNLL comes last, since converters leave it beside their input. In a folder, a .txt is a note's text.
    format_ = formats.pop() if formats else "CoNLL"
    only_texts = all(name.suffix.lower() == ".txt" for name, _ in files)
    if gold_texts is not None and only_texts and (path.is_dir() or is_archive(path)):
        format_ = "text"
    suffixes = {
        "text": (".txt",),
        "BRAT": (".ann", ".txt"),
        "CoNLL": (*_CONLL, ".txt", ".tsv") if path.is_file() and not is_archive(path) else _CONLL,
    }.get(format_, tuple(_FORMATS))
    files = [(name, content) for name, content in files if name.suffix.lower() in suffixes]
    if not files:
        raise InputError(f"{path}: {_NEEDED}.")

    def place(number: int, name: PurePosixPath) -> str:
        if name.as_posix() == path.name and path.is_file():
            return str(path)
        return f"{path}, file {number} in order of name ({name.suffix})" if restricted else f"{path}, {name}"

    placed = [(place(number, name), name, content) for number, (name, content) in enumerate(files, start=1)]
    return _read(placed, format_, gold_texts or {}, gold_texts is None)


def _read(
    files: Sequence[tuple[str, PurePosixPath, bytes]], format_: str, known: Mapping[str, str], gold: bool
) -> Iterator[Entry]:
    """Read files with their places. BRAT's texts come first, as its annotations need them."""
    texts: dict[str, str] = {}
    annotated = {name.stem for _, name, _ in files if name.suffix.lower() == ".ann"}
    for place, name, content in sorted(files, key=lambda file: file[1].suffix.lower() != ".txt"):
        entries: list[Entry] = []
        try:
            if format_ == "CoNLL":
                entries = [*conll_entries(name.stem, _decoded(content), gold=gold, alone=len(files) == 1)]
            elif format_ == "text":
                entries = [Entry(name.stem, None, (), ids={"id": name.stem}, released=_decoded(content))]
            elif (suffix := name.suffix.lower()) == ".txt":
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
                entries = json_entries(name.stem, _decoded(content), gold=gold)
        except _FileError as error:
            raise InputError(f"{place}: {error}.") from None
        except AnnotationError as error:
            raise InputError(f"{place}, {error}.") from None
        for entry in entries:
            # Files have no order that a tool would keep, so there a note without an id goes by its name.
            ids = entry.ids or ({"id": entry.id} if len(files) > 1 else {})
            yield replace(entry, ids=ids, place=f"{place}, {entry.place}" if entry.place else place)


def _xml_entries(name: str, content: bytes) -> Iterator[Entry]:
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
        span = span_at(tag.get("start"), tag.get("end"), _type_of(tag) or tag.tag, f"tag {number}")
        spans.append(span)
        quotes += [((span,), tag.attrib["text"])] if tag.get("text") else []
    yield Entry(name, text.text or "", tuple(spans), tuple(quotes), patient_in(name), ids={"id": name})


def _type_of(tag: Element) -> str | None:
    attributes = {name.lower(): value for name, value in tag.attrib.items()}
    return tag.get("TYPE") or attributes.get("type") or attributes.get("label")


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


def _inline(root: Element) -> Iterator[Entry]:
    for number, record in enumerate(root.iter("RECORD"), start=1):
        body = _only(record, "TEXT")
        if body is None or not record.get("ID") or any(tag.tag != "PHI" or len(tag) for tag in body):
            raise AnnotationError(f"record {number}: it needs an ID, and one TEXT with no element but PHI")
        text, spans = body.text or "", []
        for tag in body:
            spans.append(Span(len(text), len(text) + len(tag.text or ""), _type_of(tag) or UNTYPED))
            text += (tag.text or "") + (tag.tail or "")
        marked = tuple(span for span in spans if span.start < span.end)
        yield Entry(
            record.attrib["ID"],
            text,
            marked,
            place=f"record {number}",
            ids={"id": record.attrib["ID"]},
            derived=True,
        )


def _brat_entry(name: str, text: str, annotations: bytes) -> Entry:
    lines = _decoded(annotations)
    # Passing over a line that was meant as an entity would lose an identifier.
    for number, line in numbered_lines(lines):
        if not re.match(r"(?:[TREAMN#]\d+|[*#])\s", line):
            raise AnnotationError(
                f"line {number}: this is not a line of BRAT, such as T1<tab>NAME 0 4<tab>Anna"
            )
    quotes = tuple(brat_entities(text, lines))
    spans = tuple(span for fragments, _ in quotes for span in fragments)
    return Entry(name, text, spans, quotes, patient_in(name), ids={"id": name})


def _decoded(content: bytes) -> str:
    """Decode a file, keeping line ends and UTF-8's byte-order mark, since offsets count them."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise AnnotationError(f"line {line}: this is not UTF-8. Save the file as UTF-8") from None
