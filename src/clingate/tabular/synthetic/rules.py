"""Rules that every row must obey, such as `end >= start`. They are parsed here, and never run as code."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.io.table import Column, Table
from clingate.stats.bootstrap import Floats
from clingate.tabular.synthetic.named_columns import ColumnKind, kind_of, level_key, values_of

_TOKEN = re.compile(
    r"""\s*(?:(?P<date>\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)(?![\w.])
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\w.])
    |`(?P<column>(?:[^`]|``)+)`|"(?P<text>(?:[^"]|"")*)"|'(?P<quoted>(?:[^']|'')*)'
    |(?P<sign><=|>=|==|!=|<>|->|=>|&&|\|\||[-+*/<>=&|!()\[\],])|(?P<word>\w[\w.]*))""",
    re.VERBOSE,
)
_SPELLINGS = {"=": "==", "<>": "!=", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}
_SPELLINGS |= {"->": "implies", "=>": "implies", "[": "(", "]": ")"}
_KEYWORDS = ("and", "or", "not", "in", "is", "if", "then", "implies", "between")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_OF_DATES: dict[tuple[str, str, str], ColumnKind] = {
    ("date", "-", "date"): "number",
    ("date", "-", "number"): "date",
    ("date", "+", "number"): "date",
    ("number", "+", "date"): "date",
}
# Sums of decimals are seldom exact.
_TOLERANCE = 1e-12


class Node(NamedTuple):
    """An operator with its operands, or a token: a column, a number, a date or text, with its `text`."""

    operator: str
    operands: tuple[Node, ...] = ()
    text: str = ""


@dataclass(frozen=True)
class Rule:
    """A parsed rule. `text` is as it was written, with even spacing."""

    text: str
    tree: Node

    @classmethod
    def parse(cls, text: str) -> Rule:
        """Parse a rule, or raise InputError."""
        try:
            tokens, written = zip(*_tokens(text), (Node("end"), ""), strict=True)
            tree = _Parser(list(tokens)).rule()
        except _RuleError as mistake:
            raise InputError(f"The rule '{text}' cannot be read: {mistake}.") from None
        except RecursionError:
            raise InputError("A rule is nested too deeply.") from None
        spaced = "".join(
            piece if before in ("(", "[") or piece in (")", "]", ",") else f" {piece}"
            for before, piece in zip(("", *written), written, strict=False)
        )
        return cls(spaced.strip(), tree)

    def truth(self, table: Table, real: Table) -> Floats:
        """Give each row 1 if it obeys, 0 if it does not, and NaN if a missing value leaves that open.

        The `real` table says what each column holds.
        """
        try:
            with np.errstate(all="ignore"):
                return np.broadcast_to(_Reader(table, real).condition(self.tree), len(table))
        except _RuleError as mistake:
            raise InputError(f"The rule '{self.text}' cannot be applied: {mistake}.") from None
        except RecursionError:
            raise InputError("A rule is nested too deeply.") from None

    def unseen_texts(self, real: Table) -> list[str]:
        """List the quoted values that no real row has in their column, which may be misspelt."""
        reader = _Reader(real, real)
        with np.errstate(all="ignore"):
            reader.condition(self.tree)
        return list(dict.fromkeys(reader.unseen))


class _RuleError(Exception):
    """What is wrong with a rule, as a clause."""


def _tokens(text: str) -> Iterator[tuple[Node, str]]:
    """Give each token with its spelling."""
    position, text = 0, text.strip()
    while position < len(text):
        if not (match := _TOKEN.match(text, position)):
            raise _RuleError(f"it goes wrong at {text[position:].strip()[:20]}. Put odd names in backticks")
        position, kind = match.end(), str(match.lastgroup)
        content, written = match[kind], match[0].strip()
        if kind == "sign" or (kind == "word" and content.lower() in _KEYWORDS):
            yield Node(_SPELLINGS.get(content, content.lower()), text=content), written
        elif kind in ("column", "text", "quoted"):
            unescaped = content.replace(written[0] * 2, written[0])
            yield Node("column" if kind == "column" else "text", text=unescaped), written
        else:
            yield Node(kind, text=content), written


@dataclass
class _Parser:
    """Recursive descent, with a method for each level of precedence, the loosest first."""

    tokens: list[Node]

    def rule(self) -> Node:
        names_a_column = any(token.operator in ("word", "column") for token in self.tokens)
        tree = self.implication()
        self.expect("end", "the end")
        if not names_a_column:
            raise _RuleError("it names no column. Quotes hold text, and backticks a column's name")
        return tree

    def take(self, *operators: str) -> str:
        return self.tokens.pop(0).operator if self.tokens[0].operator in operators else ""

    def expect(self, operator: str, name: str = "") -> None:
        if not self.take(operator):
            raise self.unexpected(name or f"'{operator}'")

    def unexpected(self, wanted: str) -> _RuleError:
        token = self.tokens[0]
        return _RuleError(
            f"it has {'nothing' if token.operator == 'end' else repr(token.text)} in place of {wanted}"
        )

    def chain(self, operand: Callable[[], Node], *operators: str) -> Node:
        tree = operand()
        while operator := self.take(*operators):
            tree = Node(operator, (tree, operand()))
        return tree

    def implication(self) -> Node:
        has_if = self.take("if")
        premise = self.chain(lambda: self.chain(self.negation, "and"), "or")
        if has_if:
            self.expect("then")
        elif not self.take("implies"):
            return premise
        return Node("or", (Node("not", (premise,)), self.implication()))

    def negation(self) -> Node:
        return Node("not", (self.negation(),)) if self.take("not") else self.comparison()

    def comparison(self) -> Node:
        left = self.sum()
        is_test, negated = self.take("is"), self.take("not")
        if is_test:
            if self.tokens[0].text.lower() not in ("missing", "null", "na"):
                raise self.unexpected("'missing'")
            self.tokens.pop(0)
            test = Node("missing", (left,))
        elif self.take("in"):
            self.expect("(")
            options = [self.sum()]
            while self.take(","):
                options.append(self.sum())
            self.expect(")")
            test = Node("or", tuple(Node("==", (left, value)) for value in options))
        elif self.take("between"):
            lowest = self.sum()
            self.expect("and")
            test = Node("and", (Node(">=", (left, lowest)), Node("<=", (left, self.sum()))))
        elif negated:
            raise self.unexpected("'in' or 'between'")
        else:
            links = []
            while operator := self.take(*_COMPARISONS):
                links.append(Node(operator, (left, left := self.sum())))
            return Node("and", tuple(links)) if links else left
        return Node("not", (test,)) if negated else test

    def sum(self) -> Node:
        return self.chain(lambda: self.chain(self.atom, "*", "/"), "+", "-")

    def atom(self) -> Node:
        token = self.tokens[0]
        if self.take("-"):
            return Node("-", (Node("number", text="0"), self.atom()))
        if self.take("("):
            inner = self.implication()
            self.expect(")")
            return inner
        if self.take("column", "number", "date", "text"):
            return token
        if not self.take("word"):
            raise self.unexpected("a column or a value")
        if self.tokens[0].operator == "(":
            if token.text.lower() not in ("abs", "missing"):
                hint = "Put a name with brackets in backticks"
                raise _RuleError(f"there is no function '{token.text}', only abs and missing. {hint}")
            return Node(token.text.lower(), (self.atom(),))
        words = [token.text]
        while self.tokens[0].operator == "word":
            words.append(self.tokens.pop(0).text)
        is_flag = " ".join(words).lower() in ("true", "false")
        return Node("text" if is_flag else "column", text=" ".join(words))


class _Value(NamedTuple):
    """Each row's value, or a literal's one. A condition is 1, 0 or NaN. `column` is the real table's."""

    kind: ColumnKind | Literal["condition"]
    values: Any
    column: Column | None = None
    literal: str | None = None


class _Reader:
    """Works a rule out on whole columns, in the three-valued logic of SQL."""

    def __init__(self, table: Table, real: Table) -> None:
        self.table, self.real = table, real
        self.unseen: list[str] = []
        self._columns: dict[str, _Value] = {}

    def condition(self, node: Node) -> Floats:
        value = self.value(node)
        if value.kind == "condition":
            return np.asarray(value.values, dtype=float)
        if value.column is None or not set(map(level_key, value.column.values.to_pylist())) <= {
            "0",
            "1",
            None,
        }:
            raise _RuleError(f"{node.text or 'a sum'} is not true or false. Compare it with something")
        is_true = value.values == ("1" if value.kind == "text" else 1)
        return np.where(pd.isna(value.values), np.nan, is_true)

    def value(self, node: Node) -> _Value:
        operator, operands = node.operator, node.operands
        if operator == "column":
            return self.column(node.text)
        if operator in ("number", "date", "text"):
            return self.literal(node.text, operator)
        if operator == "missing":
            return _Value("condition", np.asarray(pd.isna(self.value(operands[0]).values), dtype=float))
        if operator == "not":
            return _Value("condition", 1 - self.condition(operands[0]))
        if operator in ("and", "or"):
            # An unknown lies between false and true.
            ranks = (np.nan_to_num(self.condition(operand), nan=0.5) for operand in operands)
            joined = reduce(np.minimum if operator == "and" else np.maximum, ranks)
            return _Value("condition", np.where(joined == 0.5, np.nan, joined))
        values = [self.value(operand) for operand in operands]
        if operator in _COMPARISONS:
            return _Value("condition", self.compare(operator, *values))
        if operator == "abs":
            if values[0].kind != "number":
                raise _RuleError("abs takes a number")
            return _Value("number", np.abs(values[0].values))
        return _calculate(operator, *values)

    def column(self, name: str) -> _Value:
        if name not in self._columns:
            real = self.real.column(name)
            kind = kind_of(real)
            self._columns[name] = _Value(kind, values_of(self.table.column(real.name), kind), real)
        return self._columns[name]

    def literal(self, text: str, kind: str) -> _Value:
        try:
            if kind == "date":
                moment = datetime.datetime.fromisoformat(text)
                moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC)
                return _Value("date", np.float64(moment.timestamp() / 86_400), literal=text)
            if kind in ("number", "condition"):
                return _Value("number", np.float64(text), literal=text)
        except ValueError:
            form = "a date, as YYYY-MM-DD" if kind == "date" else "a number"
            raise _RuleError(f"'{text}' is not {form}. If it is a column, put it in backticks") from None
        return _Value("text", np.array(level_key(text), dtype=object), literal=text)

    def read_like(self, value: _Value, other: _Value) -> _Value:
        """Read a literal as the other side of its comparison is read, and by that column's labels."""
        if (
            value.literal is None
            or other.literal is not None
            or (value.kind, other.kind) == ("number", "date")
        ):
            return value
        text = value.literal
        if value.kind == "text" and other.kind != "date":
            text = other.column.key_of(text) if other.column else level_key(text) or text
            if level_key(text) is None:
                raise _RuleError(f"'{value.literal}' stands for a missing value. Write `is missing`")
        read = self.literal(text, other.kind) if "text" in (value.kind, other.kind) else value
        if read.kind == "text" and not (other.values == read.values).any():
            self.unseen.append(value.literal)
        return read

    def compare(self, operator: str, left: _Value, right: _Value) -> Floats:
        left, right = self.read_like(left, right), self.read_like(right, left)
        kinds = {"number" if side.kind == "condition" else side.kind for side in (left, right)}
        if len(kinds) > 1:
            raise _RuleError(f"it compares {_a(left)} with {_a(right)}")
        if kinds == {"text"}:
            if operator not in ("==", "!="):
                raise _RuleError(f"text has no order, so '{operator}' cannot compare it. Use ==, != or in")
            holds = (left.values == right.values) == (operator == "==")
        else:
            equal = np.isclose(left.values, right.values, rtol=_TOLERANCE, atol=_TOLERANCE)
            below, above = ~equal & (left.values < right.values), ~equal & (left.values > right.values)
            holds = {"==": equal, "!=": ~equal, "<": below, "<=": ~above, ">": above, ">=": ~below}[operator]
        return np.where(pd.isna(left.values) | pd.isna(right.values), np.nan, holds)


def _calculate(operator: str, left: _Value, right: _Value) -> _Value:
    first, second = ("number" if side.kind == "condition" else side.kind for side in (left, right))
    kind = "number" if first == second == "number" else _OF_DATES.get((first, operator, second))
    if kind is None:
        raise _RuleError(f"'{operator}' cannot join {_a(left)} and {_a(right)}")
    result = _ARITHMETIC[operator](left.values, right.values)
    return _Value(kind, np.where(np.isfinite(result), result, np.nan))


def _a(value: _Value) -> str:
    kind = "text" if value.kind == "text" else f"a {value.kind}"
    return f"{kind} ({value.column.name})" if value.column else kind
