"""Running detectors over notes, and a user's function as one."""

from __future__ import annotations

import operator
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from clingate.core.errors import InputError
from clingate.llm.replies import KeyValueCache, key_of
from clingate.store.runs import Access
from clingate.text.datasets.notes import UNTYPED
from clingate.text.items import Span

# Reading a long note in windows, and joining the spans that come back.

_MOST_OVERLAP = 400


def merged(spans: Iterable[Span]) -> list[Span]:
    """Spans that overlap become one, with the type of the longest."""
    result: list[Span] = []
    longest = 0
    for span in sorted(spans):
        length = span.end - span.start
        if result and span.start < result[-1].end:
            start, end, type_ = result[-1]
            result[-1] = Span(start, max(end, span.end), span.type if length > longest else type_)
            longest = max(longest, length)
        else:
            result.append(span)
            longest = length
    return result


def in_windows(find: Callable[[str], Iterable[Span]], text: str, size: int) -> list[Span]:
    """Each place is judged by the window in which it has the most context, so a cut word decides nothing."""
    return merged(
        Span(start + span.start, start + span.end, span.type)
        for start, end, owned in _windows(len(text), size)
        for span in find(text[start:end])
        if start + span.start < owned.stop and start + span.end > owned.start
    )


def _windows(length: int, size: int) -> Iterator[tuple[int, int, range]]:
    margin, start = min(size // 4, _MOST_OVERLAP) // 2, 0
    while start + size < length:
        yield start, start + size, range(start + margin if start else 0, start + size - margin)
        start += size - 2 * margin
    yield start, length, range(start + margin if start else 0, length)


# A detector that is ready to load, and running several of them over many notes.

Find = Callable[[Sequence[str]], list[list[Span]]]
_BATCH_CHARACTERS, _PROGRESS_SECONDS = 8000, 30


@dataclass(frozen=True, repr=False)
class Detector:
    """What it finds is stored under `key`, if it has one. `lacks` says why it cannot run on this machine."""

    name: str
    load: Callable[[], Find]
    key: str | None = None
    lacks: str = ""
    device: str = "cpu"


class Found(NamedTuple):
    """`seconds` were measured when the text was really read, also where the spans come from the store."""

    spans: list[Span]
    seconds: float


def detect(
    detectors: Sequence[Detector], texts: Sequence[str], access: Access, progress: Callable[[str], None]
) -> list[Found]:
    """The union of what the detectors find. Systems that share a detector share its work."""
    each = [_detect(detector, texts, access, progress) for detector in detectors]
    if len(each) == 1:
        return each[0]
    return [
        Found(merged(span for part in parts for span in part.spans), sum(part.seconds for part in parts))
        for parts in zip(*each, strict=True)
    ]


def _detect(
    detector: Detector, texts: Sequence[str], access: Access, progress: Callable[[str], None]
) -> list[Found]:
    keys, store = [key_of(text) for text in texts], access.store if detector.key else None
    with closing(KeyValueCache(store, f"spans-{detector.key}", fresh=access.fresh)) as shelf:
        known = shelf.get(keys)
        if waiting := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            find, done, told = detector.load(), 0, time.monotonic()
            for batch in _batches(waiting):
                start = time.perf_counter()
                found = find(list(batch.values()))
                pace = (time.perf_counter() - start) / _size(batch)
                records = {
                    key: (spans, pace * (len(text) + 1))
                    for (key, text), spans in zip(batch.items(), found, strict=True)
                }
                shelf.put(records)
                known |= records
                done += _size(batch)
                if time.monotonic() - told > _PROGRESS_SECONDS:
                    progress(f"{detector.name} has read {done / _size(waiting):.0%}")
                    told = time.monotonic()
    return [Found([Span(*span) for span in known[key][0]], known[key][1]) for key in keys]


def _size(texts: dict[str, str]) -> int:
    return sum(len(text) + 1 for text in texts.values())


def _batches(texts: dict[str, str]) -> Iterator[dict[str, str]]:
    batch, size = dict[str, str](), 0
    for key, text in texts.items():
        batch[key], size = text, size + len(text)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


# A user's function as a detector. No message quotes what it returned, which could be part of a note.

_TYPE_KEYS = ("type", "entity_type", "entity_group", "label_", "label")
_WANTED = "It must return a list of (start, end) or (start, end, type), which is empty for a clean note."


def call(function: Callable[[str], Any], window: int | None, texts: Sequence[str]) -> list[list[Span]]:
    find = partial(_spans, function)
    return [in_windows(find, text, window) if window else find(text) for text in texts]


def _spans(function: Callable[[str], Any], text: str) -> list[Span]:
    found = function(text)
    if isinstance(found, str | bytes | Mapping) or not isinstance(found, Iterable):
        raise InputError(f"The de-identifier returned a {type(found).__name__}. {_WANTED}")
    spans = sorted({_span(each) for each in found})
    if not all(0 <= start <= end <= len(text) for start, end, _ in spans):
        raise InputError(
            "The de-identifier returned a span outside the note. Offsets count characters from 0."
        )
    return [span for span in spans if span.start < span.end]


def _span(found: Any) -> Span:
    try:
        start, end, *label = _fields(found)
        if len(label) <= 1:
            return Span(operator.index(start), operator.index(end), str(next(filter(None, label), UNTYPED)))
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise InputError(f"The de-identifier returned a {type(found).__name__} that is not a span. {_WANTED}")


def _fields(found: Any) -> Sequence[Any]:
    if isinstance(found, re.Match):
        return found.span()
    if isinstance(found, tuple | list):
        return found
    get = found.get if isinstance(found, Mapping) else partial(getattr, found)
    # spaCy's `start` and `end` count tokens.
    start, end = (get(f"{side}_char", get(side, None)) for side in ("start", "end"))
    return start, end, next(filter(None, (get(key, None) for key in _TYPE_KEYS)), None)
