"""Clinical units: reading one after a number, converting it, and finding the one that a question asks for."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

_PREFIXES = {"k": 1e3, "": 1, "d": 0.1, "c": 0.01, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "n": 1e-9, "p": 1e-12}
_LONG_PREFIXES = {"kilo": 1e3, "": 1, "deci": 0.1, "centi": 0.01, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_DAY = 86400


def _scaled(kind: str, prefixes: str, short: str, long: str = "") -> dict[str, tuple[str, float]]:
    names = {prefix + short: (kind, _PREFIXES[prefix]) for prefix in ["", *prefixes.split()]}
    spelt = {prefix + word: (kind, size) for word in long.split() for prefix, size in _LONG_PREFIXES.items()}
    return names | spelt | {f"{name}s": unit for name, unit in spelt.items()}


def _named(kind: str, size: float, names: str) -> dict[str, tuple[str, float]]:
    return dict.fromkeys(names.split("|"), (kind, size))


# Each name's kind of quantity, and its size. Equivalents and osmoles count as moles.
_NAMES = {
    **_scaled("mass", "k m u mc n p", "g", "gram"),
    **_scaled("volume", "d m u mc", "l", "liter litre"),
    **_scaled("length", "k c m u n", "m", "meter metre"),
    **_scaled("amount", "m u mc n p", "mol", "mole"),
    **_scaled("amount", "m", "eq", "equivalent"),
    **_scaled("amount", "m", "osm", "osmole"),
    **_scaled("activity", "m u", "iu"),
    **_scaled("activity", "m", "u"),
    **_scaled("time", "m", "s", "second"),
    **_named("amount", 1e-3, "mosmol"),
    **_named("activity", 1, "unit|units"),
    **_named("mass", 1e-3, "mme"),
    **_named("mass", 453.59237, "lb|lbs|pound|pounds"),
    **_named("volume", 1e-3, "cc"),
    **_named("length", 0.0254, "inch|inches"),
    **_named("length", 0.3048, "ft|feet"),
    **_named("time", 1e-3, "msec|msecs"),
    **_named("time", 1, "sec|secs"),
    **_named("time", 60, "min|mins|minute|minutes"),
    **_named("time", 3600, "h|hr|hrs|hour|hours"),
    **_named("time", _DAY, "d|day|days"),
    **_named("time", 7 * _DAY, "wk|wks|week|weeks"),
    **_named("time", 30.4375 * _DAY, "month|months"),
    **_named("time", 365.25 * _DAY, "yr|yrs|year|years"),
    **_named("pressure", 1, "mmhg|mm hg|mm of hg|millimeters of mercury|millimetres of mercury|torr"),
    **_named("pressure", 7.50062, "kpa"),
    **_named("pressure", 0.73556, "cmh2o|cm h2o"),
    **_named("energy", 1, "kcal"),
    **_named("celsius", 1, "°c|° c|c|celsius|degrees c|degrees celsius"),
    **_named("fahrenheit", 1, "°f|° f|f|fahrenheit|degrees f|degrees fahrenheit"),
    **_named("percent", 1, "%|percent|per cent|percentage"),
    **_named("", 1, "point|points|pts|beats|breaths|cells"),
    **_named("", 1e3, "k"),
}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_NAME = "|".join(map(re.escape, sorted(_NAMES, key=len, reverse=True)))
_PART = rf"(?:square )?(?:{_NAME})(?:\^?[23]|[²³]| squared)?(?![a-z0-9]|-[a-z])"
_PER = r" ?/ ?| per | for (?:each|every) "
_POWER = r"[x\u00d7] ?10(?:\^\d{1,2}|[³⁶⁹]|¹²)"
UNIT = (
    rf"(?:bpm\b|(?:{_PART}|{_POWER}(?: cells)?(?={_PER})|(?= ?/|per ))"
    rf"(?:(?:{_PER}|per )(?:1\.73 ?|24 ?|100 ?)?{_PART})*)"
)
# These two are compiled when first used, as that takes longer than importing all the other text modules.
_AFTER_NUMBER = rf" \(({UNIT})\)| in ({UNIT})(?= ?(?:[.,;]|\n|$))| ?({UNIT})"
_ASKED = (
    rf"(?:\bin(?: terms of| units of)? |\bas an? | \()({UNIT})(?= ?[^\w\s]| ?$| (?:of|using|for|based"
    rf"|value)\b)|\bhow many ({UNIT})"
)
_INSTRUCTION = re.compile(r"\b(?:answer|output|report|give|express|return|respond|reply|result)\b.*", re.I)
_COUNTED = re.compile(
    r"\b(?:score|criteria|(?<!creatinine )(?<!fio2 )(?<!/f )ratio|(?<!mass )(?<!cardiac )index|number of)\b",
    re.I,
)


@dataclass(frozen=True)
class Unit:
    """A unit: the power of each kind of quantity in it, and its size. One with no kinds is a count."""

    kinds: frozenset[tuple[str, int]]
    size: float

    def factor(self, wanted: Unit) -> float | None:
        """Give what turns a value in this unit into one in another, or None if nothing does."""
        if self.kinds == wanted.kinds:
            return self.size / wanted.size
        # A daily dose is given with "per day" or without, and a risk score may be a percentage.
        if self.kinds ^ wanted.kinds == {("time", -1)} and ("mass", 1) in self.kinds:
            daily, plain = (self, wanted) if ("time", -1) in self.kinds else (wanted, self)
            return 1.0 if abs(daily.size * _DAY / plain.size - 1) < 1e-9 else None
        return 1.0 if not wanted.kinds and self.kinds == {("percent", 1)} else None


def unit_named(text: str) -> Unit | None:
    """Read a text that `UNIT` matches. An empty one gives None."""
    text = re.sub(rf"(?:{_PER})1\.73.*", "", text.lower().strip().replace("bpm", "/min"))
    if not text:
        return None
    # A litre of serum weighs a kilogram, and osmolality is given for either.
    text = re.sub(r"(?<=mosm)(?:ol)?(?: ?/ ?| per )kg|(?<=mmol)/kg", "/l", text)
    kinds, size = Counter[str](), 1.0
    for at, part in enumerate(re.split(rf"{_PER}|^per ", text)):
        part, sign = part.translate(_SUPERSCRIPTS), -1 if at else 1
        if power := re.match(r"[x\u00d7] ?10\^?(\d+)", part):
            size *= 10 ** int(power[1])
        elif parsed := re.fullmatch(rf"(24|100)? ?(square )?({_NAME})(?:\^?([23])|( squared))?", part):
            kind, one = _NAMES[parsed[3]]
            exponent = int(parsed[4] or (2 if parsed[2] or parsed[5] else 1))
            if (kind, exponent) == ("length", 3):
                kind, one, exponent = "volume", 1000 * one**3, 1
            kinds[kind] += sign * exponent
            size *= (int(parsed[1] or 1) * one**exponent) ** sign
    return Unit(frozenset((kind, power) for kind, power in kinds.items() if kind), size)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def unit_at(text: str, position: int) -> tuple[Unit | None, int]:
    """Read the unit that follows a number, and give where it ends."""
    match = _compiled(_AFTER_NUMBER).match(text, position)
    name = "".join(match.groups("")) if match else ""
    return (unit_named(name), match.end()) if match and name else (None, position)


def unit_asked(asking: str, rest: str) -> str:
    """Name the unit that a question's own words ask for, or the instructions that follow them."""
    instructions = (match[0] for match in _INSTRUCTION.finditer(rest.replace(". ", ".\n")))
    for text in (asking, *instructions):
        for match in _compiled(_ASKED).finditer(text.replace("\u00b5", "u").replace("\u03bc", "u")):
            if unit := match[1] or match[2]:
                return unit
    return "points" if _COUNTED.search(asking) else ""
