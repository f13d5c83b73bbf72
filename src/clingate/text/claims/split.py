"""Splitting a note, an answer or a JSON record into claims that can each be checked alone."""

import json
import re
from collections.abc import Iterator
from typing import Any

from clingate.text.claims.wording import content_of, spelled_out, tokens_of, word_set

# A line is a heading only if it has no other words, so that no claim can hide in capitals or bold type.
_NEUTRAL = word_set(
    """chief complaint cc hpi history of present illness review systems ros physical exam examination pe
    vitals vital signs reviewed results assessment and plan impression instructions subjective objective s o a
    p medical reasoning treatment additional testing patient education counseling agreements specialist
    referrals constitutional general cardiovascular cv respiratory gastrointestinal gi genitourinary gu
    musculoskeletal msk neurological neurologic neuro psychiatric psych skin integumentary heent ears nose
    mouth throat eyes head face neck endocrine hematologic hematology lymphatic immunology immunologic
    auscultation inspection findings summary note soap answer hospital course discharge clinical progress
    visit text data"""
)
# These change the meaning of what stands under them.
_TOPICAL = word_set(
    """past family social surgical medications medication meds current home allergies allergy diagnosis
    diagnoses problems problem list procedure procedures labs imaging follow up birth pmh fh sh immunizations
    disposition"""
)
_CITATION = re.compile(
    r" ?(?:\[\^?(?:(?:doc(?:ument)?|source|ref|context|passage)[ _:#-]*)?\d+(?: ?[-,;\u2013] ?\d+)*\]"
    r"|\((?:doc(?:ument)?|source|ref|context|passage)s?[ :#]*\d+(?:, ?\d+)*\)|\u3010[^\u3011]{0,40}\u3011)",
    re.I,
)
# The dash of "-CP, +SOB" is a sign.
_MARKER = re.compile(
    r"^(?:\s*(?:[•·▪◦>#|]+|[-*\u2013](?![\d.]|ve\b|\w.*[ ,][-+][A-Za-z])|\(?\d{1,2}[.)](?=\s)))*\s*"
)
_BLOCK_TAG = re.compile(r"</?(?:p|div|br|li|ul|ol|tr|table|h[1-6])(?: [^<>]*)?/?>", re.I)
_INLINE_TAG = re.compile(r"</?(?:b|i|u|em|strong|span|td|th|tbody|thead)(?: [^<>]*)?>|&nbsp;", re.I)
_BOX = re.compile(r"(\[[ xX]?\]|[\u2610-\u2612])")
_FENCE = re.compile(r"```(?:json)?", re.I)
_LABEL = re.compile(r"([^\W\d][\w ,/&-]{0,45}):(?!\d)\s*(.*)")
_STOP = re.compile(r"[.!?]+[\"')\u201d]*\s+(?:[-•] )?|\s•\s")
_ABBREVIATED = re.compile(
    r"(?:\b(?:dr|mr|mrs|ms|st|vs|approx|pt|rt|lt|fig|e\.g|i\.e|y\.o|h\.o)"
    r"|(?-i:(?<![\w°] )(?<![\w°/])[A-Z]))$",
    re.I,
)
_DOTTED = re.compile(r"(?:\b[a-z]\.[a-z]|\b(?:mg|mcg|ml|tab|etc|h|hr|min))$", re.I)
_FRAGMENT_WORDS, _LONGEST_CLAIM = 4, 60


def claims_of(output: str) -> list[str]:
    """List an output's distinct claims, in order.

    A claim is a sentence, an entry of a list, a row of a table or a field of a JSON record. Headings and
    citation marks are dropped, but a fragment keeps the heading that it depends on: `Allergies: none`.
    """
    claims = dict.fromkeys(piece for statement in statements_of(output) for piece in pieces(statement))
    return [claim for claim in claims if content_of(tokens_of(spelled_out(claim)))]


def statements_of(text: str) -> Iterator[str]:
    """Yield the sentences and entries of a written text, with repeats."""
    heading = ""
    for line in map(_ticked, _lines(text)):
        line = _MARKER.sub("", _CITATION.sub("", line).replace("**", "").replace("__", "")).strip(" |\t")
        if not any(map(str.isalnum, line)):
            continue
        if _is_heading(line, _NEUTRAL | _TOPICAL) or (line.endswith(":") and _is_heading(line, _DENIALS)):
            heading = "" if _is_heading(line, _NEUTRAL) else line.strip(": ").capitalize()
            continue
        if (labelled := _LABEL.fullmatch(line)) and _is_heading(labelled[1], _NEUTRAL):
            # "Respiratory: negative" says nothing without its label.
            line = labelled[2] if content_of(tokens_of(labelled[2])) - {"normal"} else line
            heading = ""
        for sentence in sentences_of(line):
            depends = heading and not labelled and len(sentence.split()) <= _FRAGMENT_WORDS
            yield f"{heading}: {sentence}" if depends else sentence


_DENIALS = word_set("the patient denies denied pertinent negative negatives for")


def sentences_of(line: str) -> Iterator[str]:
    """Split a line at its full stops, but not those of `Dr.` or `b.i.d. with food`."""
    start = 0
    for stop in _STOP.finditer(line):
        before, after = line[max(start, stop.start() - 12) : stop.start()], line[stop.end() : stop.end() + 1]
        shortened = _ABBREVIATED.search(before) or (_DOTTED.search(before) and not after.isupper())
        if not (stop[0][0] == "." and shortened):
            yield line[start : stop.end()].strip().rstrip("-• ")
            start = stop.end()
    if rest := line[start:].strip():
        yield rest


def pieces(sentence: str, longest: int = _LONGEST_CLAIM) -> Iterator[str]:
    """Cut a sentence into even pieces of at most this many words, so that a model reads all of it."""
    words = sentence.split()
    size = -(-len(words) // -(-len(words) // longest)) if words else 1
    return (" ".join(words[at : at + size]) for at in range(0, len(words), size))


def _ticked(line: str) -> str:
    """Keep only the ticked entries of a line with boxes, which may stand before or after their words."""
    if len(parts := _BOX.split(line)) == 1:
        return line
    entries, boxes = parts[::2], parts[1::2]
    lead, entries = (entries[0], entries[1:]) if any(map(str.isalpha, entries[-1])) else ("", entries[:-1])
    kept = [entry.strip() for entry, box in zip(entries, boxes, strict=True) if box.strip("[] \u2610")]
    return lead + ", ".join(kept) if kept else ""


def _is_heading(line: str, known: frozenset[str]) -> bool:
    words = re.findall(r"[^\W_]+", line.lower())
    return bool(words) and known.issuperset(words)


def _lines(text: str) -> Iterator[str]:
    """Yield a text's lines, with those joined that were only wrapped. JSON gives a line for each field."""
    try:
        record = json.loads(_FENCE.sub("", text))
        lines = list(_fields(record, "")) if isinstance(record, dict | list) and record else None
    except (ValueError, RecursionError):
        lines = None
    for part in lines or [_INLINE_TAG.sub(" ", _BLOCK_TAG.sub("\n", text))]:
        yield from re.sub(r"(?<=[^\n]{55}[a-z,]) ?\r?\n(?=[a-z]|\d+ ?m)", " ", part).splitlines()


def _fields(value: Any, key: str) -> Iterator[str]:
    """Write a record's fields as lines. A small entry of a list is one, so a dose stays with its drug."""
    label = f"{key.replace('_', ' ')}: " if key else ""
    if isinstance(value, dict):
        for name, field in value.items():
            denied = re.search(r"(?i)deni|negative|absent|family|allerg", key)
            yield from _fields(field, f"{key} {name}" if denied else name)
    elif isinstance(value, list):
        for entry in value:
            if isinstance(entry, dict) and all(len(str(field)) < 40 for field in entry.values()):
                yield label + ", ".join(re.sub("^name: ", "", line) for line in _fields(entry, ""))
            else:
                yield from _fields(entry, key)
    elif value is not None and value != "":
        yield label + (("yes" if value else "no") if isinstance(value, bool) else str(value))
