"""When two spellings mean the same thing, and the words that mean missing, yes and no."""

from __future__ import annotations

import re
import unicodedata

# In lower case. These hold for numbers and outcomes; in a category `NA` and `None` are levels.
MISSING_WORDS = frozenset(
    {"", ".", "._", "-", "--", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "nan", "null", "none", "\\n"}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}
)
# Excel writes TRUE and FALSE in the user's language.
YES_WORDS = frozenset({"1", "yes", "true", "ja", "wahr", "oui", "vrai", "sí", "verdadero"})
NO_WORDS = frozenset({"0", "no", "false", "nein", "falsch", "non", "faux", "falso"})

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\u200e\u200f\u2060\ufeff]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def tidy(text: str) -> str:
    """The text without invisible characters and spare spaces, its accents in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def name_key(name: str) -> str:
    """What the spellings of one column's name have in common."""
    return tidy(name).casefold().replace(" ", "").replace("_", "")


def value_key(value: str) -> str:
    """What the spellings of one outcome or flag have in common: `1`, `1.0` and `Yes` agree."""
    key = unicodedata.normalize("NFKC", tidy(value)).casefold()
    if whole := _WHOLE_NUMBER.fullmatch(key):
        key = whole[1]
    return "1" if key in YES_WORDS else "0" if key in NO_WORDS else key
