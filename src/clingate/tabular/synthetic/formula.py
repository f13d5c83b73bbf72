"""A user's analysis, such as `cox: days, event ~ arm + age`. It is parsed here, and never run as code."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple, cast

from clingate.core.errors import InputError

Family = Literal["cox", "logistic", "linear"]
_TOKEN = re.compile(
    r"""\s*(?:`(?P<ticked>(?:[^`]|``)+)`|"(?P<double>(?:[^"]|"")+)"|'(?P<single>(?:[^']|'')+)'
    |(?P<sign>==|[~+*:(),=])|(?P<bare>[^~+*:(),=`"'\s][^~+*:(),=]*))""",
    re.VERBOSE,
)
_EXAMPLE = "'cox: days, event ~ arm + age', 'logistic: died ~ arm' or 'linear: weight ~ arm'"
_FUNCTIONS = {"c": "category", "factor": "category", "log": "log", "strata": "strata"}
_MOST_CROSSED = 4


class Factor(NamedTuple):
    """A column in a formula. Its `use` is "category", "log" or "strata" if the formula says so."""

    column: str
    use: str = ""
    reference: str | None = None


# A main effect, or with several factors their interaction.
Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Analysis:
    """A regression, whose first term is gated. `event` is the outcome's value for an event, if given."""

    text: str
    family: Family
    time: str | None
    outcome: Factor
    event: str | None
    terms: tuple[Term, ...]
    strata: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Analysis:
        """Parse an analysis, or raise InputError."""
        return _Parser(" ".join(text.split())).analysis()


class _Parser:
    """Reads a formula from left to right. A token is a sign, or else a name, which has the sign ""."""

    def __init__(self, text: str) -> None:
        self.text, position = text, 0
        self.tokens: list[tuple[str, str]] = []
        while position < len(text):
            if not (match := _TOKEN.match(text, position)):
                raise self.error("a quote is empty, or is not closed")
            position, kind = match.end(), str(match.lastgroup)
            quote = match[0].strip()[0]
            name = match[kind].strip() if kind in ("sign", "bare") else match[kind].replace(quote * 2, quote)
            self.tokens.append((name if kind == "sign" else "", name))
        self.tokens += [("end", "")] * 2

    def error(self, mistake: str) -> InputError:
        return InputError(f"The analysis '{self.text}' cannot be read: {mistake}. Write it as {_EXAMPLE}.")

    def take(self, *signs: str) -> bool:
        return self.tokens[0][0] in signs and bool(self.tokens.pop(0))

    def expect(self, sign: str, wanted: str = "") -> str:
        found, text = self.tokens[0]
        if not self.take(sign):
            raise self.error(
                f"it has {'nothing' if found == 'end' else repr(text)} in place of {wanted or repr(sign)}"
            )
        return text

    def name(self) -> str:
        return self.expect("", "a name")

    def analysis(self) -> Analysis:
        family = self.name().lower()
        if family not in ("cox", "logistic", "linear") or not self.take(":"):
            raise self.error("it must start with cox:, logistic: or linear:")
        time = event = None
        if family == "cox":
            wrapped = self.tokens[0][1].lower() == "surv" and self.tokens[1][0] == "("
            del self.tokens[: 2 * wrapped]
            time = self.name()
            self.expect(",", "a comma and the event")
        outcome = self.factor() if family == "linear" else Factor(self.name())
        if outcome.use not in ("", "log"):
            raise self.error("a linear model's outcome is a number")
        if family != "linear" and self.take("==", "="):
            event = self.name()
        if family == "cox" and wrapped:
            self.expect(")")
        self.expect("~")
        terms = self.crossed()
        while self.take("+"):
            terms += self.crossed()
        self.expect("end", "the end")
        strata = tuple(term[0].column for term in terms if len(term) == 1 and term[0].use == "strata")
        terms = [term for term in terms if len(term) > 1 or term[0].use != "strata"]
        if (strata and family != "cox") or any(factor.use == "strata" for term in terms for factor in term):
            raise self.error("strata() is a term of its own, and only in a Cox model")
        if not terms:
            raise self.error("it has no term to estimate")
        return Analysis(self.text, cast(Family, family), time, outcome, event, tuple(terms), strata)

    def crossed(self) -> list[Term]:
        """Expand `a * b` into `a + b + a:b`."""
        parts = [self.interaction()]
        while self.take("*"):
            parts.append(self.interaction())
        if sum(map(len, parts)) > _MOST_CROSSED:
            raise self.error(f"an interaction may have {_MOST_CROSSED} columns at most")
        chosen = (some for size in range(len(parts)) for some in combinations(parts, size + 1))
        return [tuple(dict.fromkeys(factor for part in some for factor in part)) for some in chosen]

    def interaction(self) -> Term:
        factors = [self.factor()]
        while self.take(":"):
            factors.append(self.factor())
        return tuple(factors)

    def factor(self) -> Factor:
        name = self.name()
        if not self.take("("):
            return Factor(name)
        if (use := _FUNCTIONS.get(name.lower())) is None:
            raise self.error(
                f"there is no function '{name}', only C, log and strata. Put odd names in quotes"
            )
        column, reference = self.name(), None
        if use == "category" and self.take(","):
            if self.name().lower() not in ("ref", "reference") or not self.take("="):
                raise self.error("a reference level is given as in C(arm, ref=placebo)")
            reference = self.name()
        self.expect(")")
        return Factor(column, use, reference)
