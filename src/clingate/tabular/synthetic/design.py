"""From an analysis and a table to the rows and the design matrix of its regression."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.errors import InputError, option
from clingate.io.table import Column, Table, name_key
from clingate.io.values import categories, common_levels
from clingate.stats.bootstrap import Floats
from clingate.tabular.synthetic.formula import Analysis, Factor, Term
from clingate.tabular.synthetic.named_columns import ColumnKind, kind_of, level_key, level_keys, values_of

_MOST_LEVELS = 50
_MOST_COEFFICIENTS = 200
_MOST_ARMS = 6


class Variable(NamedTuple):
    """A factor as the real rows define it. `levels` has each key's spelling, the reference level first."""

    column: str
    kind: ColumnKind
    log: bool = False
    levels: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        """Its name in a coefficient's."""
        return f"log({self.column})" if self.log else self.column


@dataclass(frozen=True, repr=False, eq=False)
class Rows:
    """The rows of one table that have every value of an analysis, which are the `share` of all its rows."""

    values: Mapping[Variable, NDArray[Any]]
    outcome: Floats
    time: Floats | None
    strata: NDArray[np.intp]
    patients: NDArray[np.intp]
    share: float


@dataclass(frozen=True, repr=False, eq=False)
class Design:
    """An analysis as the real table defines it, so that every table gets the same coefficients.

    `event` is the key of the outcome's value for an event. `notes` say what had to be supposed.
    """

    analysis: Analysis
    terms: tuple[tuple[Variable, ...], ...]
    event: str | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, analysis: Analysis, real: Table, events: Mapping[str, str]) -> Design:
        """Check an analysis against the real table. `events` has events' values by `name_key`."""
        factors = [factor for term in analysis.terms for factor in term]
        variables = {factor: _variable(analysis, factor, factors, real) for factor in factors}
        distinct: dict[frozenset[Variable], tuple[Variable, ...]] = {}
        for term in analysis.terms:
            distinct.setdefault(frozenset(map(variables.__getitem__, term)), _bound(term, variables))
        for members in distinct:
            for variable in members if len(members) > 1 else ():
                if variable.levels and members - {variable} not in distinct:
                    raise _error(
                        analysis, "an interaction with a category needs its main effects. Write a * b"
                    )
        outcome = real.column(analysis.outcome.column)
        numbers = [analysis.time] if analysis.time else [outcome.name] * (analysis.family == "linear")
        for name in numbers:
            if kind_of(real.column(name)) != "number":
                raise _error(analysis, f"'{name}' must hold numbers")
        if any(
            variable.column in (outcome.name, *map(real.find, numbers)) for variable in variables.values()
        ):
            raise _error(analysis, "the outcome is also among its terms")
        event: str | None = None
        notes: list[str] = []
        if analysis.family != "linear":
            event, notes = _event(analysis, outcome, analysis.event or events.get(name_key(outcome.name)))
        notes += _cautions(analysis, next(iter(distinct.values())), real)
        design = cls(analysis, tuple(distinct.values()), event, tuple(notes))
        if (
            sum(math.prod(max(len(v.levels) - 1, 1) for v in term) for term in design.terms)
            > _MOST_COEFFICIENTS
        ):
            raise _error(analysis, f"it has more than {_MOST_COEFFICIENTS} coefficients")
        return design

    def rows(self, table: Table, patients: NDArray[np.intp]) -> Rows:
        """Read the columns of the analysis, and keep the rows that have them all."""
        analysis = self.analysis
        values = {variable: _read(variable, table) for term in self.terms for variable in term}
        if self.event is None:
            outcome = _read(Variable(analysis.outcome.column, "number", analysis.outcome.use == "log"), table)
        else:
            keys = level_keys(table.column(analysis.outcome.column))
            outcome = np.where(pd.isna(keys), np.nan, keys == self.event)
        times = [values_of(table.column(analysis.time), "number")] if analysis.time else []
        strata = [level_keys(table.column(name)) for name in analysis.strata]
        kept = ~np.any([pd.isna(column) for column in (outcome, *values.values(), *times, *strata)], axis=0)
        stratum = np.zeros(kept.sum(), np.intp)
        for column in strata:
            stratum = pd.factorize(stratum * len(table) + pd.factorize(column[kept])[0])[0]
        complete = {variable: column[kept] for variable, column in values.items()}
        time = times[0][kept] if times else None
        return Rows(
            complete, outcome[kept], time, stratum, pd.factorize(patients[kept])[0], float(kept.mean())
        )

    def observed_in(self, real: Rows) -> Design:
        """Drop the levels that only incomplete real rows have."""

        def trimmed(variable: Variable) -> Variable:
            present = set(real.values[variable]) if variable.levels else set()
            kept = tuple(level for level in variable.levels if level[0] in present)
            return variable._replace(levels=kept) if len(kept) > 1 else variable

        terms = tuple(tuple(map(trimmed, term)) for term in self.terms)
        return Design(self.analysis, terms, self.event, self.notes)

    def averaged(self) -> Design | None:
        """Drop the interactions with the first term, if it has any, which gives its effect over all rows."""
        terms = tuple(term for term in self.terms if not set(self.terms[0]) < set(term))
        return None if terms == self.terms else Design(self.analysis, terms, self.event, self.notes)

    def coefficients(self, rows: Rows) -> Iterator[tuple[int, str, Floats]]:
        """Give each column of the design matrix, after the position of its term and its name."""

        def coded(variable: Variable) -> list[tuple[str, NDArray[Any]]]:
            values = rows.values[variable]
            if not variable.levels:
                return [(variable.name, values)]
            (_, reference), *others = variable.levels
            return [(f"{variable.name}: {text} vs {reference}", values == key) for key, text in others]

        for position, term in enumerate(self.terms):
            for parts in product(*map(coded, term)):
                names, columns = zip(*parts, strict=True)
                yield position, " \u00d7 ".join(names), np.prod(columns, axis=0, dtype=float)


def _error(analysis: Analysis, mistake: str) -> InputError:
    return InputError(f"The analysis '{analysis.text}' cannot be fitted: {mistake}.")


def _cautions(analysis: Analysis, gated: tuple[Variable, ...], real: Table) -> Iterator[str]:
    """Warn of numbered arms: as a trend, their effects can cancel out, and then nothing is gated."""
    for variable in (variable for variable in gated if variable.kind == "number" and not variable.log):
        if 2 < pd.Series(_read(variable, real)).nunique() <= _MOST_ARMS:
            yield warning(
                f"'{variable.column}' has only a few values, and only its trend is gated in "
                f"'{analysis.text}'. If they are arms or codes, write C({variable.column})."
            )


def _bound(term: Term, variables: Mapping[Factor, Variable]) -> tuple[Variable, ...]:
    return tuple(dict.fromkeys(variables[factor] for factor in term))


def _variable(analysis: Analysis, factor: Factor, factors: list[Factor], real: Table) -> Variable:
    """Define a factor. `C(arm, ref=B)` anywhere in the formula holds for every mention of `arm`."""
    column = real.column(factor.column)
    kind = kind_of(column)
    declared = [
        other for other in factors if other.use == "category" and real.find(other.column) == column.name
    ]
    if factor.use == "log":
        if kind != "number":
            raise _error(analysis, f"'{column.name}' must hold numbers")
        return Variable(column.name, kind, log=True)
    if kind != "text" and not declared:
        return Variable(column.name, kind)
    spellings = {key: text for key, text in zip(level_keys(column), categories(column), strict=True) if key}
    if not 1 < len(spellings) <= _MOST_LEVELS:
        raise _error(analysis, f"the category '{column.name}' must have from 2 to {_MOST_LEVELS} levels")
    keys = sorted(spellings, key=float if kind == "number" and _are_numbers(spellings) else str)
    references = {level_key(column.key_of(other.reference)) for other in declared if other.reference}
    if len(references) > 1 or not references <= spellings.keys():
        reason = f"'{column.name}' needs one reference level, which real rows have.{common_levels(column)}"
        raise _error(analysis, reason.removesuffix("."))
    keys.sort(key=lambda key: key not in references)
    levels = tuple((key, column.labels.get(spellings[key], spellings[key])) for key in keys)
    return Variable(column.name, "text", levels=levels)


def _are_numbers(keys: Mapping[str, str]) -> bool:
    return bool(pd.to_numeric(pd.Series(list(keys)), errors="coerce").notna().all())


def _read(variable: Variable, table: Table) -> NDArray[Any]:
    values = values_of(table.column(variable.column), variable.kind)
    if not variable.log:
        return values
    # A value with no logarithm must stop the fit, and not drop out as a missing one would.
    return np.asarray(np.log(values, out=np.full(len(values), -np.inf), where=~(values <= 0)))


def _event(analysis: Analysis, column: Column, given: str | None) -> tuple[str, list[str]]:
    """Find the key of the event. Unless it is given it is 1, yes or true, as in R."""
    keys = set(map(level_key, column.values.to_pylist())) - {None}
    how = f"`{column.name} == VALUE`, or with {option('--label')} and {option('--event')}"
    if given is not None:
        if (key := level_key(column.key_of(given))) is None or key not in keys:
            raise _error(analysis, f"no real row has '{given}' in '{column.name}'")
        return key, []
    if not keys <= {"0", "1"} or name_key(column.name) == "cnsr":
        raise _error(
            analysis, f"it is not clear which value of '{column.name}' is the event. Name it as {how}"
        )
    doubt = warning(
        f"1 in '{column.name}' was taken for an event. If it means censored, name the event as {how}."
    )
    return "1", [doubt] if name_key(column.name).startswith("cens") else []
