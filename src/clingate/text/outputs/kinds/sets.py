"""Sets, such as the ICD codes of a stay: reading them as people write them, and their micro and macro F1."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.io.table import tidy
from clingate.measure.metric import Metric
from clingate.measure.task import Measure, Progress
from clingate.measure.wrappers import Read, breakdowns, overall
from clingate.stats.bootstrap import Draws, as_draws, ratio
from clingate.stats.intervals import difference, from_draws, shrinking
from clingate.stats.item_means import FEW_UNITS, from_trials, mean_difference
from clingate.text.matching import span_f1
from clingate.text.negation import is_negated, plain
from clingate.text.outputs.data import Inputs, ItemFile
from clingate.text.outputs.kind import Kind, Scorer, refuse_references
from clingate.text.outputs.metrics import Outputs
from clingate.text.outputs.structures import unfenced

# ICD-9 and ICD-10 with or without the dot, and the likes of CPT, ATC, LOINC and ICD-10-PCS.
_CODE = r"(?:[a-z]\d[0-9a-z]{1,6}|\d{2,}[a-z]?|\d(?=[a-z]*\d)[0-9a-z]{6})(?:\.[0-9a-z]{1,4}|-\d)?(?![0-9a-z])"
_CODES_FIRST = re.compile(rf"(?:and )?({_CODE}(?:(?: and | & | ?/ ?| ){_CODE})*)(?![.-]\w)(.*)")
_CODES_LAST = re.compile(rf"(?:[(\[]|: | - |\b(?:is|are) )({_CODE}(?:(?: and |,? ){_CODE})*)[)\]]?$")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+", re.MULTILINE)
_TABLE_RULE = re.compile(r"^[ |:]*-{3,}[ :]*\|[ |:-]*$", re.MULTILINE)
_RANK = re.compile(r"\d\d?\.?")
_RANKED_KEY = re.compile(
    r"(?i)(?:primary|principal|secondary|additional)(?:[ _](?:icd\w*|codes?|dx|diagnos[ie]s))*"
)
_REMARK_KEY = re.compile(r"(?i)rationale|reason(?:ing)?|explanation|justification|confidence")
_OUTSIDE_BRACKETS = r"(?![^()]*\))"
_NOTHING = ("", "none", "nil", "no codes", "set()")
_MEMBER_KEYS = ("code", "icd", "icd10", "icd_code", "icd10_code", "name", "label")


def members(text: str, *, codes: bool) -> frozenset[str] | None:
    """Read a set, or give None for a structure that is not one. `codes` lose their dot and description."""
    if (entries := _entries(unfenced(text), codes)) is None:
        return None
    cleaned = ([_clean(part) for part in line] for line in entries)
    read = _codes_in if codes else iter
    return frozenset(name for line in cleaned for name in read(line) if name not in _NOTHING)


def _clean(entry: str) -> str:
    return tidy(plain(entry)).strip("'\" ").rstrip(". ")


def _entries(text: str, codes: bool) -> list[list[str]] | None:
    """Split a text into lines of entries."""
    # R prints a vector as c("a", "b").
    text = re.sub(r'^c(?=\(")|^character\(0\)$', "", text)
    if rule := _TABLE_RULE.search(text):
        rows = (row for row in text[rule.end() :].splitlines() if "|" in row)
        return [_row_entry([cell.strip(" *`") for cell in row.strip(" |").split("|")], codes) for row in rows]
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        if (parsed := _structure(text)) is not None:
            if (listed := _listed(parsed)) is None:
                return None
            return [_split(entry, ",;") if codes else [entry] for entry in listed]
        text = re.sub(r"['\"]\s+['\"]", ";", text[1:-1])
    lines = re.split(r"[;|\n\t]", _BULLET.sub("", text))
    # A name may hold a comma, where something else parts the names.
    return [_split(line, ",") if codes or len(lines) == 1 else [line] for line in lines]


def _row_entry(cells: Sequence[str], codes: bool) -> list[str]:
    """Give the member in a table's row: its first cell that is a code, or else its first that is no rank."""
    coded = (
        cell for cell in cells if codes and re.fullmatch(_CODE, cell.lower()) and not _RANK.fullmatch(cell)
    )
    return [next(coded, next((cell for cell in cells if not _RANK.fullmatch(cell)), ""))]


def _split(text: str, marks: str) -> list[str]:
    return re.split(f"[{marks}]{_OUTSIDE_BRACKETS}", text)


def _structure(text: str) -> Any:
    """Parse JSON, or what Python prints. Numbers stay as written, since 250.00 is not 250.0."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str, parse_int=str)
    # NumPy leaves out the commas, which would join the texts.
    if re.search("['\"]", text) and not re.search(r"['\"]\s+['\"]", text):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
    return None


def _listed(parsed: Any) -> list[str] | None:
    """List the members of a list, of an object that holds only a list, or of a list of coded objects."""
    if isinstance(parsed, dict):
        parsed = {
            key: value for key, value in parsed.items() if not _REMARK_KEY.fullmatch(str(key))
        } or parsed
    if isinstance(parsed, dict) and parsed and all(_RANKED_KEY.fullmatch(str(key)) for key in parsed):
        parsed = [entry for part in parsed.values() for entry in (part if isinstance(part, list) else [part])]
    if isinstance(parsed, dict) and len(parsed) == 1:
        (parsed,) = parsed.values()
    if not isinstance(parsed, list | tuple | set):
        return [] if parsed == {} else None
    entries = []
    for entry in parsed:
        if isinstance(entry, dict):
            entry = next((entry[key] for key in _MEMBER_KEYS if key in entry), entry)
        if isinstance(entry, dict | list | tuple):
            return None
        entries.append("" if entry is None else str(entry))
    return entries


def _codes_in(line: Sequence[str]) -> Iterator[str]:
    """Yield the codes that open or close each entry. Other words are a member that no reference has."""
    described, unread = False, list[str]()
    for entry in line:
        first = _CODES_FIRST.fullmatch(entry)
        found = first or _CODES_LAST.search(entry)
        if found and not (first and re.match(r"\W*or\b", first[2])) and not is_negated(entry, *found.span(1)):
            inside = re.findall(r"\b[a-z]\d\d\.\w+", entry)
            yield from (code.replace(".", "") for code in (*re.findall(_CODE, found[1]), *inside))
            # The words between a description's commas are no members, on whichever side it stands.
            described, unread = bool(first and first[2]), unread if first else []
        elif found or not (described or entry.endswith(":")):
            unread.append(entry)
    yield from unread


def _scorer(inputs: Inputs) -> Scorer:
    references = inputs.items["reference"]
    refuse_references(inputs, references == "", "the reference is blank. For an empty set, write [] or none.")
    as_codes = [members(text, codes=True) for text in references]
    refuse_references(
        inputs, (gold is None for gold in as_codes), "the reference is not a list of codes or names."
    )
    coded = [bool(re.fullmatch(_CODE, name)) for gold in as_codes for name in gold or ()]
    names = (name for text in references for name in members(text, codes=False) or ())
    # "10 mg" and "20 mg" open as codes do.
    measured = any(re.match(r"[\d.]+ ?(?:[mµu]?g|mcg|ml|units?|%)(?!\w)", name) for name in names)
    codes = 2 * sum(coded) > len(coded) and not measured

    def score(rows: pd.DataFrame, _progress: Progress) -> Run:
        gold = [members(text, codes=codes) or frozenset() for text in rows["reference"]]
        read = ((members(text, codes=codes), text) for text in rows["output"])
        given = [frozenset([text]) if found is None else found for found, text in read]
        pairs = list(zip(given, gold, strict=True))
        columns = {
            "given": [sorted(ours) for ours in given],
            "gold": [sorted(theirs) for theirs in gold],
            "matched": [len(ours & theirs) for ours, theirs in pairs],
            "listed": [len(ours) + len(theirs) for ours, theirs in pairs],
            "score": [2 * len(a & b) / (len(a) + len(b)) if a or b else 1.0 for a, b in pairs],
        }
        return Run(pd.DataFrame(columns, rows.index))

    ignored = "codes, whatever their case, dot and description" if codes else "names, whatever their case"
    return Scorer(score, f"The members of each set are compared as {ignored}.")


def _micro(outputs: Outputs, rows: NDArray[np.intp]) -> Draws:
    matched, listed = outputs.values("matched")[rows], outputs.values("listed")[rows]
    return span_f1(matched, listed, 0, outputs.bootstrap.take(rows))


@lru_cache(maxsize=2)
def _by_member(run: Run) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Count, for each member and item, twice its matches and the times that it is listed."""
    sides = pd.concat([run.table[side].explode().dropna() for side in ("given", "gold")])
    codes, names = pd.factorize(sides)
    listed = sparse.csr_array((np.ones(len(codes)), (codes, sides.index)), shape=(len(names), len(run.table)))
    return (listed == 2) * 2.0, listed


def _macro(outputs: Outputs, rows: NDArray[np.intp]) -> Draws:
    """Average F1 over the members that either side lists in the sample, or in a resample."""
    bootstrap = outputs.bootstrap
    places = (rows, bootstrap.unit_of_row[rows])
    to_units = sparse.csr_array((np.ones(len(rows)), places), shape=(len(outputs), bootstrap.units))
    matched, listed = (counts @ to_units for counts in _by_member(outputs.run))
    means = []
    for weights in bootstrap.panels():
        totals = listed @ weights
        means.append(ratio(np.nansum(ratio(matched @ weights, totals), axis=0), (totals > 0).sum(axis=0)))
    value, replicates = as_draws(np.concatenate(means))
    if np.isnan(replicates).all():
        return Draws(value, replicates)
    # A resample lacks some rare members, which shifts its mean. So only the spread is taken from them.
    # A member that is seen once is merely in or out, which gives 1 / (e - 1) of its true variance.
    spread = (replicates - np.nanmean(replicates)) * math.sqrt(math.e - 1)
    return Draws(value, np.clip(value + spread, 0, 1))


Statistic = Callable[[Outputs, NDArray[np.intp]], Draws]


def _estimate(statistic: Statistic, outputs: Outputs) -> Estimate:
    return from_trials(lambda _, rows: statistic(outputs, rows), outputs.scored[None], outputs.units, (0, 1))


def _difference(statistic: Statistic, first: Outputs, second: Outputs) -> Estimate:
    """Resample the change on the items that both scored, allowing for changes too rare to have been seen."""
    if not (both := first.scored & second.scored).any():
        return undefined("No item was scored on both sides.")
    rows, units = np.flatnonzero(both), first.units
    draws = difference([statistic(first, rows)], [statistic(second, rows)])
    change = units.counted(
        from_draws(draws, f"paired {units.kind.method}", (-1, 1), units.imbalance(both)), both
    )
    shifts = first.values() - second.values()
    if change.value is None or units.count(np.nan_to_num(shifts) != 0) >= FEW_UNITS:
        return change
    by_item = mean_difference(shifts[None], units)
    assert by_item.value is not None and by_item.low is not None and by_item.high is not None  # noqa: PT018
    ends = [change.value + end - by_item.value for end in (by_item.low, by_item.high)]
    ends += [end for end in (change.low, change.high) if end is not None]
    low, high = max(min(ends), -1), min(max(ends), 1)
    method = f"{change.method}, at least Agresti-Min"
    return change.updated(low=low, high=high, method=method, outlook=shrinking(change.value, low, high))


def _hits_and_errors(outputs: Outputs) -> list[float]:
    matched, listed = (float(np.nansum(outputs.values(name))) for name in ("matched", "listed"))
    return [matched, listed - 2 * matched]


def _f1(metric: Metric, statistic: Statistic) -> Metric[Outputs]:
    return replace(
        metric,
        draws=lambda outputs: [statistic(outputs, np.flatnonzero(outputs.scored))],
        estimate=partial(_estimate, statistic),
        difference=partial(_difference, statistic),
    )


_F1: Metric = Metric(
    name="set_f1",
    label="micro F1 of the sets",
    short_label="micro F1",
    dimension="accuracy",
    better="higher",
    bounds=(0, 1),
    meaning="F1 of the members listed, pooled over all items.",
    since=2,
    discloses=_hits_and_errors,
)
SET_F1 = _f1(_F1, _micro)
SET_MACRO_F1 = replace(
    _f1(_F1, _macro),
    name="set_macro_f1",
    label="macro F1 of the sets",
    short_label="macro F1",
    meaning="The mean F1 of the members that the references or the outputs list, so rare ones count as much.",
)


def _measures(_spec: ItemFile, read: Read[Outputs], groups: Sequence[str]) -> Iterator[Measure]:
    yield overall(SET_F1, read)
    yield overall(SET_MACRO_F1, read)
    yield from breakdowns(SET_F1, read, groups=groups)


SET = Kind(
    title="sets", metrics=(SET_F1, SET_MACRO_F1), scorer=_scorer, measures=_measures, needs=("reference",)
)
