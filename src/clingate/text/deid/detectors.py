"""Running detectors over notes: in batches, in windows, from the cache, and a user's function as one."""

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
from clingate.text.deid.tags import entities
from clingate.text.items import Span

# What a de-identifier gives for a note: the spans to mask, or the text that it would release.
Output = Sequence[Span] | str
Find = Callable[[Sequence[str]], Sequence[Output]]
_BATCH_CHARACTERS, _PROGRESS_SECONDS = 8000, 30
_MOST_OVERLAP = 400
_TYPE_KEYS = ("type", "entity_type", "entity_group", "label_", "label", "entity")
_WANTED = (
    "It must return the text to release, or a list of (start, end) or (start, end, type), which is empty for "
    "a clean note."
)


@dataclass(frozen=True, repr=False)
class Detector:
    """A tool that finds identifiers, not yet loaded.

    Its spans are cached under `key`, if it has one. `lacks` says why it cannot run on this machine.
    """

    name: str
    load: Callable[[], Find]
    key: str | None = None
    lacks: str = ""
    device: str = "cpu"
    own_code: bool = False


class Detection(NamedTuple):
    """A text's output, and the seconds that it took, even if it comes from the cache."""

    output: Output
    seconds: float

    @property
    def spans(self) -> Sequence[Span]:
        """The output, where only spans will do."""
        return _only_spans(self.output)


def _only_spans(output: Output) -> Sequence[Span]:
    if isinstance(output, str):
        raise InputError("A de-identifier that returns text can have no `window`, and cannot be in a union.")
    return output


def detect(
    detectors: Sequence[Detector], texts: Sequence[str], access: Access, progress: Callable[[str], None]
) -> list[Detection]:
    """Find the union of the detectors' spans in each text. Systems that share a detector share its work."""
    by_detector = [_detect(detector, texts, access, progress) for detector in detectors]
    if len(by_detector) == 1:
        return by_detector[0]
    return [
        Detection(_merged(span for part in parts for span in part.spans), sum(part.seconds for part in parts))
        for parts in zip(*by_detector, strict=True)
    ]


def _detect(
    detector: Detector, texts: Sequence[str], access: Access, progress: Callable[[str], None]
) -> list[Detection]:
    keys, store = [key_of(text) for text in texts], access.store if detector.key else None
    name = f"spans-{detector.key}"
    with closing(KeyValueCache(store, name, fresh=access.fresh, own_code=detector.own_code)) as cache:
        cached = cache.get(keys)
        if pending := {key: text for key, text in zip(keys, texts, strict=True) if key not in cached}:
            find, done, reported = detector.load(), 0, time.monotonic()
            for batch in _batches(pending):
                start = time.perf_counter()
                detected = find(list(batch.values()))
                pace = (time.perf_counter() - start) / _size(batch)
                records = {
                    key: (spans, pace * (len(text) + 1))
                    for (key, text), spans in zip(batch.items(), detected, strict=True)
                }
                cache.put(records)
                cached |= records
                done += _size(batch)
                if time.monotonic() - reported > _PROGRESS_SECONDS:
                    progress(f"{detector.name} has read {done / _size(pending):.0%}")
                    reported = time.monotonic()
    # Spans that an earlier release stored may still have a tagger's tags.
    return [
        Detection(output if isinstance(output, str) else list(entities(text, output)), seconds)
        for (output, seconds), text in zip((cached[key] for key in keys), texts, strict=True)
    ]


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


def in_windows(find: Callable[[str], Output], text: str, size: int) -> list[Span]:
    """Find spans in overlapping windows. Each place is judged where it has the most context, uncut."""
    return _merged(
        Span(start + span.start, start + span.end, span.type)
        for start, end, owned in _windows(len(text), size)
        for span in _only_spans(find(text[start:end]))
        if start + span.start < owned.stop and start + span.end > owned.start
    )


def _windows(length: int, size: int) -> Iterator[tuple[int, int, range]]:
    margin, start = min(size // 4, _MOST_OVERLAP) // 2, 0
    while start + size < length:
        yield start, start + size, range(start + margin if start else 0, start + size - margin)
        start += size - 2 * margin
    yield start, length, range(start + margin if start else 0, length)


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Join spans that overlap into one, with the type of the longest."""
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


def call_function(function: Callable[[str], Any], window: int | None, texts: Sequence[str]) -> list[Output]:
    """Give each text to a user's function. No error quotes what it returned, which could be from a note."""
    find = partial(_output, function)
    return [in_windows(find, text, window) if window else find(text) for text in texts]


def _output(function: Callable[[str], Any], text: str) -> Output:
    if isinstance(returned := function(text), str):
        return returned
    if isinstance(returned, bytes | Mapping) or not isinstance(returned, Iterable):
        raise InputError(f"The de-identifier returned a {type(returned).__name__}. {_WANTED}")
    spans = sorted({_span(span) for span in returned})
    if not all(0 <= start <= end <= len(text) for start, end, _ in spans):
        raise InputError(
            "The de-identifier returned a span outside the note. Offsets count characters from 0."
        )
    return list(entities(text, (span for span in spans if span.start < span.end)))


def _span(returned: Any) -> Span:
    try:
        start, end, *label = _fields(returned)
        if len(label) <= 1:
            return Span(operator.index(start), operator.index(end), str(next(filter(None, label), UNTYPED)))
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise InputError(f"The de-identifier returned a {type(returned).__name__} that is not a span. {_WANTED}")


def _fields(returned: Any) -> Sequence[Any]:
    if isinstance(returned, re.Match):
        return returned.span()
    if isinstance(returned, tuple | list):
        return returned
    get = returned.get if isinstance(returned, Mapping) else partial(getattr, returned)
    # spaCy's `start` and `end` count tokens.
    start, end = (get(f"{side}_char", get(side, None)) for side in ("start", "end"))
    return start, end, next(filter(None, (get(key, None) for key in _TYPE_KEYS)), None)
