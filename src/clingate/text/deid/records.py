"""Notes and spans in JSON: clingate's own layout, and those of annotation tools and detectors.

The layouts differ mostly in their keys, which are compared without case or punctuation.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.errors import InputError
from clingate.io.formats import Frame
from clingate.text.datasets.n2c2 import AnnotationError, numbered_lines
from clingate.text.datasets.notes import UNTYPED, NameTraits, class_of, folded, is_known, label_key
from clingate.text.deid import label_studio
from clingate.text.deid.entries import Entry, offset, patient_in, span_at
from clingate.text.deid.tags import tagged_text
from clingate.text.items import Span

ID_KEYS = ("id", "noteid", "docid", "documentid", "recordid", "textid", "sampleid")
PATIENT_KEYS = (
    *("patient", "patientid", "patientnum", "patientnumber", "patientkey", "patientmrn", "patid", "ptid"),
    *("subjectid", "usubjid", "personid", "mrn"),
)
_TEXT_KEYS = ("text", "fulltext", "notetext", "note", "content", "document", "data")
_RELEASED_KEYS = tuple(
    form.format(word)
    for word in (
        *("released", "redacted", "deid", "deidentified", "anonymized", "anonymised", "pseudonymized"),
        *("pseudonymised", "masked", "scrubbed", "surrogate", "output"),
    )
    for form in ("{}", "{}text", "{}note", "text{}", "note{}")
)
# A header is found by its names, in which a hyphen counts.
_HYPHENATED = tuple(key.replace("deid", "de-id") for key in _RELEASED_KEYS)
COLUMNS = (*ID_KEYS, *_TEXT_KEYS, *_RELEASED_KEYS, *_HYPHENATED)
_METADATA_KEYS = ("meta", "metadata")
_LIST_KEYS = (
    *("entities", "ents", "label", "labels", "annotations", "ner", "results", "recognizerresults"),
    "analyzerresults",
)
_NO_ENTITIES = ("tokens", "words", "sents", "sentences", "offsets", "offsetmapping")
_TAG_KEYS = ("nertags", "tags", "labels", "ner")

# Beside spaCy's `start_char`, `start` counts tokens.
_START_KEYS = ("startchar", "start", "startoffset", "startposition", "begin", "beginoffset", "offset")
_END_KEYS = ("endchar", "end", "endoffset", "endposition")
_QUOTE_KEYS = ("text", "entityvalue")
_TYPE_KEYS = ("type", "label", "entitytype", "labels", "entitygroup", "entity", "tag", "category")
_LIKE_A_TYPE = re.compile(r"(type|label|tag|class|category|kind)(s|name)?$")
_VAGUE_TYPES = (UNTYPED, "other_id", "entity", "span", "labels")
_NO_TYPE = (
    *(*_START_KEYS, *_END_KEYS, *_QUOTE_KEYS, *ID_KEYS, "length", "word", "value", "gender", "origin"),
    *("score", "confidence", "comment", "note", "source", "annotator", "user", "createdat", "updatedat"),
)
_LINE = 'Write each as {"id": "a", "text": "...", "spans": [{"start": 0, "end": 4, "type": "name"}]}'

Fields = Mapping[str, list[Any]]


def json_entries(name: str, content: str, *, gold: bool) -> list[Entry]:
    """Read JSON Lines, or one JSON document. A file's `name` is the id of a lone note that has none."""
    return _entries(name, list(_records(content)), gold)


def frame_entries(frame: Frame, place: str, *, gold: bool) -> list[Entry]:
    """Read each row of a DataFrame as the record of JSON that it would be saved as. Messages name `place`."""
    columns = list(frame.columns())
    names = [name for name, _ in columns]
    if any(names.count(name) > 1 for name in names if label_key(name) in ("id", "text", "spans", "patient")):
        raise InputError(f"{place}, column names: no name may repeat.")
    if {"start", "end"} <= {*map(label_key, names)}:
        raise InputError(
            f"{place} has a row for each span, and so cannot show a note in which nothing was found. "
            "Give a record for each note, with a list of its `spans`, as in JSON Lines."
        )
    rows = (dict(zip(names, row, strict=True)) for row in zip(*(cells for _, cells in columns), strict=True))
    records = [(f"{place}, row {number}", _json_value(row)) for number, row in enumerate(rows, start=1)]
    try:
        return _entries("row", records, gold)
    except AnnotationError as error:
        raise InputError(f"{error}.") from None


def _json_value(value: Any) -> Any:
    """Undo what pandas does to values: lists become arrays, None NaN, and whole numbers beside it floats."""
    # Presidio's results are objects.
    value = value.to_dict() if hasattr(value, "to_dict") else value
    if isinstance(value, dict):
        return {str(key): _json_value(part) for key, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_json_value(part) for part in value]
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)


def _records(content: str) -> Iterator[tuple[str, Any]]:
    """Give each note's record with its place, from lines, an array, or an object of ids and their spans."""
    lines = list(numbered_lines(content))
    try:
        whole = _parsed(content.lstrip("\ufeff"), 1)
    except AnnotationError:
        # A document that is laid out over many lines has its fault where the whole fails to parse.
        if lines and lines[0][1].rstrip().endswith(("[", "{", ",")):
            raise
        yield from ((f"line {number}", _parsed(line, number)) for number, line in lines)
        return
    if isinstance(whole, list) and not _are_spans(whole):
        yield from ((f"record {number}", record) for number, record in enumerate(whole, start=1))
    elif _is_by_id(whole):
        for number, (id_, marks) in enumerate(whole.items(), start=1):
            yield f"record {number}", {"id": id_, "spans": marks}
    else:
        yield f"line {lines[0][0]}", whole


def _is_by_id(whole: Any) -> bool:
    fields = _fields(whole)
    if not fields or _values(fields, "spans", *_LIST_KEYS) or _predicted(fields):
        return False
    return all(map(_are_spans, whole.values()))


def _parsed(text: str, line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise _not_a_record(f"line {line}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _not_a_record(place: str) -> AnnotationError:
    return AnnotationError(f"{place}: this is not one JSON object with distinct keys. {_LINE}")


def _wrong(key: str, place: str) -> AnnotationError:
    return AnnotationError(f"{place}: '{key}' is missing, empty or of the wrong kind. {_LINE}")


def _fields(*records: Any) -> Fields:
    """Gather the values of each key, in the order of the records."""
    fields = defaultdict(list)
    for record in records:
        for key, value in record.items() if isinstance(record, dict) else ():
            fields[label_key(key)].append(value)
    return dict(fields)


def _values(fields: Fields, *keys: str) -> list[Any]:
    return [value for key in keys for value in fields.get(key, ()) if value is not None]


def _entries(name: str, records: Sequence[tuple[str, Any]], gold: bool) -> list[Entry]:
    if all(label_studio.is_task(record) and "spans" not in record for _, record in records):
        entries = [_task_entry(task, gold) for task in label_studio.tasks(records, gold=gold)]
    else:
        entries = [_entry(record, place, gold) for place, record in records]
    if len(entries) == 1 and not entries[0].id:
        return [replace(entries[0], id=name, patient=entries[0].patient or patient_in(name))]
    return [replace(entry, id=entry.id or f"{name} #{at}") for at, entry in enumerate(entries, start=1)]


def _task_entry(task: label_studio.Task, gold: bool) -> Entry:
    """Read a task of Label Studio. Its number is its id, and the ids in its data pair it as well."""
    texts = [value for value in task.data.values() if isinstance(value, str)]
    named = [value for value in _values(_fields(task.data), *_TEXT_KEYS) if isinstance(value, str)]
    text = named[0] if named else max(texts, key=len, default=None)
    others = {key: value for key, value in task.data.items() if label_key(key) not in ("text", "spans")}
    entry = _entry({**others, "text": text, "spans": task.regions or []}, task.place, gold)
    number = _name(task.id, "id", task.place)
    return replace(
        entry,
        id=number or entry.id,
        ids={"id": number, **entry.ids, "task": number} if number else entry.ids,
        annotated=task.regions is not None,
        remarks=task.remarks,
    )


def _entry(record: Any, place: str, gold: bool) -> Entry:
    if _are_spans(record):
        record = {"spans": record}
    elif isinstance(record, list) and [*map(type, record)] == [str, dict]:
        # spaCy's training data.
        record = {**record[1], "text": record[0]}
    if not isinstance(record, dict):
        raise _not_a_record(place)
    fields = _fields(record)
    described = _fields(record, *_values(fields, *_METADATA_KEYS))
    ids = {key: name for key in ID_KEYS if (name := _first_name(described, key, place))}
    patient = next(filter(None, (_first_name(described, key, place) for key in PATIENT_KEYS)), None)
    entry = Entry(next(iter(ids.values()), ""), None, (), patient=patient, place=place, ids=ids)

    marks = _marks(fields, place, gold)
    if not gold and marks is None and (released := _released(entry, fields)):
        return released
    if not gold and any(isinstance(text, str) for text in _values(fields, *_RELEASED_KEYS)):
        unread = "the predictions have spans, so the text beside them was not scored."
        entry = replace(entry, remarks=(advised(warning(unread), "Give it alone for that."),))
    if marks is None:
        text, spans = _tagged(fields, place, gold)
        return replace(entry, text=text, spans=spans, derived=True)
    if not all(isinstance(text, str) for text in _values(fields, "text")):
        raise _wrong("text", place)
    # Beside a tool's spans, a key such as `note` may hold anything.
    texts = [text for text in _values(fields, *_TEXT_KEYS[: None if gold else 2]) if isinstance(text, str)]
    return _with_marks(replace(entry, text=_printable(texts[0]) if texts else None), marks, gold)


def _released(entry: Entry, fields: Fields) -> Entry | None:
    """Read a record that has the text which a tool released, and nothing that could be its spans."""
    # The `items` of Presidio's anonymizer are places in the released text.
    others = _values(fields, *(key for key in fields if key != "items"))
    if any(isinstance(value, list) for value in others) or _predicted(fields) or fields.keys() & _LIST_KEYS:
        return None
    named, originals = ([key for key in keys if key in fields] for keys in (_RELEASED_KEYS, _TEXT_KEYS))
    texts = [text for key in named or originals[:1] for text in fields[key]]
    if not texts:
        return None
    if any(text != texts[0] for text in texts):
        raise AnnotationError(f"{entry.place}: it has several released texts. Keep one, under 'released'")
    if not isinstance(texts[0], str):
        raise AnnotationError(f"{entry.place}: it has no spans, and its released text is missing or not text")
    original = next((text for text in fields.get("text", ()) if named and isinstance(text, str)), None)
    return replace(entry, text=original and _printable(original), released=_printable(texts[0]))


def _first_name(fields: Fields, key: str, place: str) -> str | None:
    """Read an id. Only clingate's own two keys are refused if they hold none."""
    for value in _values(fields, key):
        if key in ("id", "patient") or (type(value) in (str, int, float) and value != ""):
            return _name(value, key, place)
    return None


def _name(value: Any, key: str, place: str) -> str | None:
    if isinstance(value, float) and (value.is_integer() or np.isnan(value)):
        value = None if np.isnan(value) else int(value)
    if value is not None and (type(value) not in (str, int, float) or value == ""):
        raise _wrong(key, place)
    return None if value is None else _printable(str(value))


def _marks(fields: Fields, place: str, gold: bool) -> list[Any] | None:
    """Find a record's list of spans. A tool's output may carry the gold too, so none is taken by guess."""
    predicted = [] if gold else _predicted(fields)
    if "spans" in fields:
        if not all(isinstance(marks, list) for marks in fields["spans"]):
            raise _wrong("spans", place)
        lists = [*fields["spans"], *filter(_are_spans, predicted)]
    elif predicted:
        lists = [*filter(_are_spans, predicted)]
    else:
        lists = [*filter(_are_spans, _values(fields, *_LIST_KEYS))]
        if gold:
            lists = [marks for marks in lists if marks] or lists
        elif lists:
            others = _values(fields, *(key for key in fields if key not in _NO_ENTITIES))
            lists += [marks for marks in others if marks and _are_spans(marks)]
    if any(marks != lists[0] for marks in lists):
        raise AnnotationError(f"{place}: it has several lists of spans. Keep one, under 'spans'")
    return lists[0] if lists else None


def _predicted(fields: Fields) -> list[Any]:
    """Give the lists under keys such as `predictions` and `pred_tags`. A null is a list that failed."""
    values = (value for key in fields if key.startswith("pred") for value in fields[key])
    return [value for value in values if value is None or isinstance(value, list)]


def _are_spans(value: Any) -> bool:
    def is_span(mark: Any) -> bool:
        if isinstance(mark, list):
            return len(mark) >= 2 and not any(isinstance(part, list | dict) for part in mark[:2])
        fields = _fields(mark)
        lists = (marks for marks in _values(fields, *_LIST_KEYS) if marks and _are_spans(marks))
        return bool(_values(fields, *_START_KEYS)) and "spans" not in fields and not any(lists)

    return isinstance(value, list) and all(map(is_span, value))


def _tagged(fields: Fields, place: str, gold: bool) -> tuple[str, tuple[Span, ...]]:
    """Read a record of tokens and their tags, as Hugging Face's data sets have them."""
    tokens = _values(fields, "tokens", "words")
    tags = ([] if gold else _predicted(fields)) or _values(fields, *_TAG_KEYS)
    if not tokens or not tags:
        raise _wrong("spans", place)
    for parts in (tokens[0], *tags):
        named = isinstance(parts, list) and all(isinstance(part, str) for part in parts)
        if not named or len(parts) != len(tokens[0]) or (parts is not tokens[0] and parts != tags[0]):
            raise AnnotationError(f"{place}: each token needs one tag, by name and not by number: B-NAME, O")
    return tagged_text([*map(_printable, tokens[0])], [*map(_printable, tags[0])])


def _with_marks(entry: Entry, marks: list[Any], gold: bool) -> Entry:
    spans: list[Span] = []
    quotes, names = [], []
    for number, mark in enumerate(marks, start=1):
        place = f"{entry.place}, span {number}"
        if isinstance(mark, list):
            mark = dict(zip(("start", "end", "type"), mark, strict=False))
        fields = _fields(mark)
        start, end, length = (
            next(iter(_values(fields, *keys)), None) for keys in (_START_KEYS, _END_KEYS, ("length",))
        )
        if end is None and length is not None:
            end = offset(start, place) + offset(length, place)
        span = span_at(start, end, None, place)
        quote, gender, origin = (
            _text(fields, place, *keys) for keys in (_QUOTE_KEYS, ["gender"], ["origin"])
        )
        quotes += [((span,), quote)] if quote else []
        if gender or origin:
            names.append(NameTraits(len(spans), gender and folded(gender), origin and folded(origin)))
        spans += [span._replace(type=label) for label in _labels(fields, place, gold)]
    return replace(entry, spans=tuple(spans), quotes=tuple(quotes), names=tuple(names))


def _labels(fields: Fields, place: str, gold: bool) -> list[str]:
    """Find a span's types. Each class has a gate, so gold that may have its type elsewhere is refused."""
    keys = [*_TYPE_KEYS, *(key for key in fields if key not in _TYPE_KEYS and _LIKE_A_TYPE.search(key))]
    given = [labels for value in _values(fields, *keys) if (labels := _as_labels(value))]
    if not given and any(value not in ("", []) for value in _values(fields, "type", "label", "entitytype")):
        raise AnnotationError(f"{place}: 'type' must be text")
    if not given:
        unread = _values(fields, *(key for key in fields if key not in _NO_TYPE))
        texts = [_as_labels(value) for value in unread if isinstance(value, str | list | dict)]
        given = [labels for labels in texts if labels and is_known(class_of(labels[0]))]
        if gold and not given and any(texts):
            raise AnnotationError(f"{place}: no key is known to hold its type. Put that under 'type'")
    exact = [labels for labels in given if class_of(labels[0]) not in _VAGUE_TYPES]
    known = [labels for labels in exact if labels is given[0] or is_known(class_of(labels[0]))]
    labels = (known or given or [[UNTYPED]])[0]
    if not gold and {*map(label_key, labels)} & {"0", "label0"}:
        raise AnnotationError(f"{place}: its label is class 0, which may mean O. Give the labels their names")
    return labels


def _as_labels(value: Any) -> list[str]:
    """Read a label, a list of them, a label's number, or an object with a label's name."""
    if isinstance(value, dict):
        value = _values(_fields(value), "name", "text", *_TYPE_KEYS)[:1]
    parts = value if isinstance(value, list) else [value]
    labels = (_printable(str(part)).strip() for part in parts if type(part) in (str, int))
    return list(dict.fromkeys(filter(None, labels)))


def _text(fields: Fields, place: str, *keys: str) -> str | None:
    text = next(iter(_values(fields, *keys)), "")
    if not isinstance(text, str):
        raise AnnotationError(f"{place}: '{keys[0]}' must be text")
    return _printable(text).strip() or None


def _printable(text: str) -> str:
    """Replace halves of surrogate pairs, which JSON can hold and nothing can write, keeping the length."""
    return text.encode(errors="replace").decode()
