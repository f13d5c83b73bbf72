"""A note as a file of annotations gives it, whatever the format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from clingate.text.datasets.n2c2 import AnnotationError
from clingate.text.datasets.notes import UNTYPED, NameTraits
from clingate.text.items import Span


@dataclass(frozen=True, repr=False)
class Entry:
    """A note as its file gives it. Predictions need no `text`.

    `quotes` pairs the fragments of an annotation with the text that it says they hold. `ids` has every id
    that the file gives the note, by key. A note that was skipped is not `annotated`. Offsets are `derived`
    if they were worked out here, from tokens or inline tags. `remarks` go into reports. A tool may give the
    text that it `released` in place of spans.
    """

    id: str
    text: str | None
    spans: tuple[Span, ...]
    quotes: tuple[tuple[tuple[Span, ...], str], ...] = ()
    patient: str | None = None
    names: tuple[NameTraits, ...] = ()
    place: str = ""
    ids: Mapping[str, str] = field(default_factory=dict)
    annotated: bool = True
    derived: bool = False
    remarks: tuple[str, ...] = ()
    released: str | None = None


def span_at(start: object, end: object, label: str | None, place: str) -> Span:
    """Make a span of offsets as a file writes them."""
    return Span(offset(start, place), offset(end, place), label or UNTYPED)


def offset(written: object, place: str) -> int:
    """Read a whole number, which a file may write as text or with a decimal point."""
    if not (digits := re.fullmatch(r"\s*([0-9]{1,12})(?:\.0)?\s*", str(written))):
        raise AnnotationError(f"{place}: 'start' and 'end' must be whole numbers, counting characters from 0")
    return int(digits[1])


def patient_in(name: str) -> str | None:
    """Take the patient from a file named PATIENT-VISIT, as i2b2 2014's are."""
    return name.partition("-")[0] if re.fullmatch(r"\d{1,8}-\d{1,2}", name) else None
