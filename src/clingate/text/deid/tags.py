"""The tags of a token classifier, such as B-NAME, I-NAME and O, and the entities that they stand for."""

import re
from collections.abc import Iterable, Sequence

from clingate.text.datasets.notes import UNTYPED, class_of, is_known, label_key
from clingate.text.items import Span

# BIO, BIOES and BILOU. A bare B or I has no type.
_PREFIXED = re.compile(r"([BIESLU])-(.+)|([BI])(?:_(.+))?")
_OUTSIDE = ("o", "outside", "notphi", "nonphi", "nophi")


def is_outside(label: str) -> bool:
    """Say whether a label marks text that is no identifier."""
    return label_key(label) in _OUTSIDE


def split_tag(label: str) -> tuple[str, str]:
    """Split a tag into its prefix, which may be empty, and its type. E-MAIL has no prefix."""
    parts = _PREFIXED.fullmatch(label)
    if parts is None or is_known(class_of(label)):
        return "", label
    return parts[1] or parts[3], parts[2] or parts[4] or UNTYPED


def entities(text: str, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Drop the spans that mark no identifier, and join the tagged tokens of each entity.

    Tokens are joined only across white space, so nothing more is masked than was tagged.
    """
    joined: list[Span] = []
    last_prefix = ""
    for start, end, label in spans:
        prefix, type_ = split_tag(label)
        if is_outside(type_):
            last_prefix = ""
            continue
        if prefix and last_prefix and joined[-1].type == type_ and joined[-1].end <= start:
            between = text[joined[-1].end : start]
            # The pieces of one word may all have its first tag.
            if not between or (between.isspace() and last_prefix in "BI" and prefix in "IEL"):
                start = joined.pop().start
        joined.append(Span(start, end, type_))
        last_prefix = prefix
    return tuple(joined)


def tagged_text(tokens: Sequence[str], tags: Sequence[str]) -> tuple[str, tuple[Span, ...]]:
    """Join tokens with spaces, and give a span for each. A tag with no prefix continues its like."""
    spans, start = [], 0
    for token, tag in zip(tokens, tags, strict=True):
        if token.strip():
            spans.append(Span(start, start + len(token), tag if split_tag(tag)[0] else f"I-{tag}"))
        start += len(token) + 1
    text = " ".join(tokens)
    return text, entities(text, spans)
