"""Text in any usual encoding, turned into UTF-8."""

from __future__ import annotations

import codecs
import re
from itertools import islice

from clingate.core.errors import InputError

# UTF-32 comes first because its mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WESTERN = ("cp1252", "mac_roman", "cp850")
_OTHERS = ["cp1251", "cp932", "gb18030", "cp949", "cp950", "cp1253", "cp1255", "cp1256", "cp874"]
_HEAD_BYTES = 4096
_WORDS_SAMPLED = 2000
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_FOREIGN_WORD = re.compile(rb"[A-Za-z]{0,12}[\x80-\xff][^\x00-\x1f,;\"]{0,60}")


def to_utf8(source: str, data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """The text as UTF-8, and a note if its encoding had to be guessed."""
    notes: tuple[str, ...] = ()
    try:
        if wide := _wide_encoding(data):
            data = data.decode(wide).encode()
        if len(_CONTROL.findall(data[:_HEAD_BYTES])) > min(len(data), _HEAD_BYTES) / 50:
            raise InputError(
                f"{source} is not a table in a known format. Save it as CSV, Parquet, Excel, "
                "JSON Lines, SAS XPT or SAS7BDAT."
            )
        if not _is_utf8(data):
            encoding = _guess(data)
            notes = (
                f"The file is not UTF-8 and was read as {encoding}. If names look wrong, save it as UTF-8.",
            )
            data = _transcode(data, encoding)
    except UnicodeError:
        raise InputError(
            f"{source} is cut short, or its text encoding is not recognised. Save it again as UTF-8."
        ) from None
    # Joined files keep their byte-order marks; old exports pad with NUL and end with Ctrl-Z.
    return data.replace(codecs.BOM_UTF8, b"").replace(b"\0", b"").rstrip(b"\x1a"), notes


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:_HEAD_BYTES]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _guess(data: bytes) -> str:
    lines = (line for line in data.splitlines() if not _is_utf8(line))
    words = sorted({word for line in islice(lines, _WORDS_SAMPLED) for word in _FOREIGN_WORD.findall(line)})
    sample = b"\n".join(words)
    # Western accents sit among plain letters. Statistical detectors misjudge so little text.
    accents = sum(byte > 0x7F for byte in sample)
    if 2 * len(re.findall(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])", sample)) >= accents:
        return min(_WESTERN, key=lambda encoding: _oddities(sample.decode(encoding, "replace")))
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=[*_OTHERS, _WESTERN[0]]).best()
    return best.encoding if best else _WESTERN[0]


def _oddities(text: str) -> int:
    """Characters that do not belong where they are, such as a capital inside a word."""
    inside_words = re.findall(r"(?<=[A-Za-z])[^\x00-\x7f](?=[a-z])", text)
    return text.count("\ufffd") + sum(
        not (char.islower() or char in "\u2019\u2013\xa0") for char in inside_words
    )


def _transcode(data: bytes, encoding: str) -> bytes:
    if encoding not in _WESTERN:
        return data.decode(encoding).encode()
    # Line by line, since rows appended by another program may be UTF-8 already.
    lines = data.splitlines(keepends=True)
    return b"".join(line if _is_utf8(line) else line.decode(encoding).encode() for line in lines)
