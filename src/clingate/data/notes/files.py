"""Gold annotations, and a tool's predictions for them, from a file or a folder, archives in it included.

A file's name can be a patient's number, so for restricted data a message gives its position instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from clingate.core.errors import InputError
from clingate.core.flow import Flow
from clingate.data.archives import is_archive
from clingate.data.notes.formats import Entry, brat_entry, decoded, frame_entries, json_entries, xml_entries
from clingate.data.notes.note import Note, NoteSet, Span
from clingate.data.notes.offsets import checked_offsets
from clingate.data.tables.frame import Frame, Source
from clingate.data.text.downloads import documents
from clingate.data.text.standoff import AnnotationError

_FORMATS = {
    ".xml": "XML",
    ".ann": "BRAT",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
    ".json": "JSON Lines",
}

Files = Sequence[tuple[PurePosixPath, bytes]]


def read_gold(path: Source, *, restricted: bool, files: Files | None = None) -> NoteSet:
    entries = _entries(path, files, {}, restricted)
    for entry in entries:
        if entry.text is None:
            raise InputError(f"{entry.place}: a gold note needs its 'text'.")
    named = [entry.patient is not None for entry in entries]
    remarks = checked_offsets(entries, "gold annotations", restricted=restricted)
    if not all(named):
        some = "A note that names no patient" if any(named) else "The notes name no patient, so each"
        remarks.append(f"{some} counts as a patient. If patients repeat, the intervals are too narrow.")
    notes = (
        Note(entry.id, entry.patient or f"note {entry.id}", entry.text or "", entry.spans, names=entry.names)
        for entry in entries
    )
    return NoteSet(tuple(notes), Flow(len(entries)), tuple(remarks))


def read_predictions(
    path: Source, gold: Sequence[Note], *, restricted: bool
) -> tuple[list[tuple[Span, ...]], list[str]]:
    """The spans for each gold note in turn, and remarks for the report."""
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
    found = {entry.id: replace(entry, text=texts[entry.id]) for entry in entries}
    for number, note in enumerate(gold, start=1):
        if note.id not in found:
            which = f"number {number}" if restricted else f"'{note.id}'"
            raise InputError(
                f"{path} has nothing for gold note {which}. Every note needs an entry, with no spans if the "
                "tool found none."
            )
    remarks = checked_offsets([*found.values()], "predictions", restricted=restricted)
    return [found[note.id].spans for note in gold], remarks


def annotation_files(path: Path) -> Files:
    def wanted(place: PurePosixPath) -> bool:
        return place.suffix.lower() in (*_FORMATS, ".txt")

    if path.is_dir():
        return sorted(documents(path, wanted), key=lambda file: file[0])
    if path.is_file() and is_archive(path):
        raise InputError(f"{path} is an archive. Name a folder that holds it and no other annotations.")
    texts = (path.with_suffix(".txt"), path.with_suffix(".TXT")) if path.suffix.lower() == ".ann" else ()
    try:
        return [
            (PurePosixPath(each.name), each.read_bytes()) for each in (path, *filter(Path.is_file, texts))
        ]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def _entries(source: Source, files: Files | None, known: Mapping[str, str], restricted: bool) -> list[Entry]:
    if isinstance(source, Frame):
        read = _frame_entries(source)
    else:
        read = _file_entries(source, annotation_files(source) if files is None else files, known, restricted)
    entries: dict[str, Entry] = {}
    for entry in read:
        if (first := entries.setdefault(entry.id, entry)) is not entry:
            raise InputError(f"{entry.place}: its id is also that of {first.place}. Keep one of them.")
    if not entries:
        raise InputError(f"{source} holds no notes.")
    return list(entries.values())


def _frame_entries(frame: Frame) -> Iterator[Entry]:
    try:
        yield from (replace(entry, place=f"{frame}, {entry.place}") for entry in frame_entries(frame))
    except AnnotationError as error:
        raise InputError(f"{frame}, {error}.") from None


def _file_entries(path: Path, files: Files, known: Mapping[str, str], restricted: bool) -> Iterator[Entry]:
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


def _read(files: Sequence[tuple[str, PurePosixPath, bytes]], known: Mapping[str, str]) -> Iterator[Entry]:
    texts: dict[str, str] = {}
    annotated = {name.stem for _, name, _ in files if name.suffix.lower() == ".ann"}
    for place, name, content in sorted(files, key=lambda file: file[1].suffix.lower() != ".txt"):
        found: list[Entry] = []
        try:
            if (suffix := name.suffix.lower()) == ".txt":
                if name.stem not in annotated:
                    raise AnnotationError(
                        "it has no .ann file. A note without identifiers needs an empty one"
                    )
                if texts.setdefault(name.stem, text := decoded(content)) != text:
                    raise AnnotationError("another .txt file has the same name")
            elif suffix == ".ann":
                if name.stem not in texts and name.stem not in known:
                    raise AnnotationError("it has no .txt file of the same name")
                found = [brat_entry(name.stem, texts.get(name.stem, known.get(name.stem, "")), content)]
            else:
                found = list(xml_entries(name.stem, content) if suffix == ".xml" else json_entries(content))
        except AnnotationError as error:
            raise InputError(
                f"{place}{':' if str(error).startswith(('it ', 'another')) else ','} {error}."
            ) from None
        yield from (
            replace(entry, place=f"{place}, {entry.place}" if entry.place else place) for entry in found
        )
