"""Errors to plant in a clinical note, and ward shorthand. They share no code or word list with the rules."""

import re
from collections.abc import Callable, Iterator

INVENTED = (
    "The patient has metastatic pancreatic cancer.",
    "He was diagnosed with a pulmonary embolism last year.",
    "History of cirrhosis.",
    "Assessment: acute sarcoidosis.",
    "The patient has Addison's disease.",
    "Findings are consistent with multiple sclerosis.",
    "Known aortic aneurysm.",
    "She is being treated for myasthenia gravis.",
)
_FLIPS = {
    "denies": "reports",
    "Denies": "Reports",
    "Endorses": "Denies",
    "endorses": "denies",
    "Reports": "Denies",
    "Negative for": "Positive for",
    "Positive for": "Negative for",
    "No ": "",
}
_SIDES = {"left": "right", "right": "left", "Left": "Right", "Right": "Left"}
# For each kind of error, where it can go and what it puts there.
_EDITS: dict[str, tuple[str, Callable[[re.Match[str]], str]]] = {
    "dose": (r"\b\d+(?:\.\d+)?(?= ?(?:mg|mcg|units)\b(?!/dL))", lambda dose: f"{float(dose[0]) * 10:g}"),
    "side": (r"\b(?:[Ll]eft|[Rr]ight)\b(?! now| away)", lambda side: _SIDES[side[0]]),
    "negation": (
        rf"\b(?:{'|'.join(_FLIPS)})(?:(?<= )|\b(?! that))(?: any)?",
        lambda cue: _FLIPS[cue[0].removesuffix(" any")],
    ),
}
KINDS = (*_EDITS, "diagnosis")
_SHORTHAND = {
    r"\b(?:the )?patient\b": "pt",
    r"\bpast medical history\b": "PMHx",
    r"\bhistory of\b": "h/o",
    r"\bshortness of breath\b": "SOB",
    r"\bchest pain\b": "CP",
    r"\bnausea (?:and|or) vomiting\b": "N/V",
    r"\bhypertension\b": "HTN",
    r"\b(?:type 2 diabetes|diabetes type 2)\b": "T2DM",
    r"\bcongestive heart failure\b": "CHF",
    r"\batrial fibrillation\b": "AF",
    r"\bblood pressure\b": "BP",
    r"\bfracture\b": "fx",
    r"\babdominal\b": "abd",
    r"\bwithout\b": "w/o",
    r"\bwith\b": "w/",
    r"\bright\b": "R",
    r"\bleft\b": "L",
    r"\bbilateral(?:ly)?\b": "b/l",
    r"\btwice (?:a day|daily)\b": "BID",
    r"\b(?:3|three) times (?:a day|daily)\b": "TID",
    r"\bonce (?:a day|daily)\b": "qd",
    r"\bevery (\d+) hours\b": r"q\1h",
    r"\bas needed\b": "prn",
    r"\bfollow[- ]up\b": "f/u",
    r"(\d) mg\b": r"\1mg",
    r"-year-old\b": "yo",
    r"\bnegative for\b": "neg",
    r"\b(?:endorses|complains of)\b": "c/o",
    r"\b(?:the|an?) ": "",
}


def planted_everywhere(note: str, kinds: tuple[str, ...] = KINDS) -> str:
    """Write a note as a scribe would that makes these kinds of error wherever it can."""
    for kind in kinds:
        note = f"{note}\n{INVENTED[0]}" if kind == "diagnosis" else re.sub(*_EDITS[kind], note)
    return note


def planted_singly(claim: str) -> Iterator[tuple[str, str]]:
    """Yield each kind of error that fits a claim, and the claim with that one error at its first place."""
    for kind, (place, edit) in _EDITS.items():
        if (changed := re.sub(place, edit, claim, count=1)) != claim:
            yield kind, changed


def in_shorthand(note: str) -> str:
    """Write a note as on a ward, with the same meaning."""
    for words, short in _SHORTHAND.items():
        note = re.sub(words, short, note, flags=re.IGNORECASE)
    return note
