"""A search for counts of 1 to 10 that needs no rows, and so reads the scorecard of any task.

It imports nothing from clingate. It finds counts in cells, facts, tables and plots, in the digits of exact
values and in exact intervals, and subtracts the parts from each whole. How columns nest is for
report/count_search.py, which has the rows.
"""

import json
import re
import xml.etree.ElementTree as ET
from collections import defaultdict
from fractions import Fraction

import numpy as np
from scipy.stats import beta

MOST_ROWS = 20_000
NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")
# "1 to 10 events" is how a hidden count is given.
COUNT = re.compile(r"(?<![\d,.])(?<!to )(\d+(?:,\d{3})*) (rows|patients|events)\b")
COUNT_HEADINGS = {"n", "events", "patients", "rows", "flagged", "confirmed", "overruled"}
# Timings, the steps of a run and tallies of cases count no patient. With --tb=line, pytest cuts a message
# at 50 characters, which may be inside a number.
NOT_OF_DATA = re.compile(
    r"[\d.]+(?<=^.{50})$|^\[clingate\].*|\[ *\d+%\]|^.* in [\d.]+s.*$|Runs reused: \d+ of \d+|95% interval"
    r"|(Cells:|Nothing blocks, with|Blocked,) .*"
    r"|(\d+ of )?\d+ (more |other )?(gates?|screens?|slices|cases|results)\b|collected \d+ items",
    re.MULTILINE,
)


def hits_and_rows(value, n=None, low=None, high=None):
    """Give the two counts behind an exact share, from its `n` or else from its exact interval."""
    ratio = Fraction(abs(value)).limit_denominator(MOST_ROWS)
    if abs(ratio - abs(value)) > 1e-14 or ratio > 1:
        return None
    if n and (ratio * n).denominator == 1:
        return int(ratio * n), n
    if low is None or high is None:
        return None
    times = np.arange(1, MOST_ROWS // ratio.denominator + 1)
    hits, rows = times * ratio.numerator, times * ratio.denominator
    # The chance of the data at an exact limit is 2.5%.
    tail = beta.cdf(low, hits, rows - hits + 1) if ratio else beta.sf(high, 1, rows)
    fits = np.flatnonzero(np.abs(tail - 0.025) < 1e-9)
    return (int(hits[fits[0]]), int(rows[fits[0]])) if len(fits) == 1 else None


def counts_in(cell):
    counts = {key: cell[key] for key in ("n", "events", "patients") if cell[key] is not None}
    if {"n", "events"} <= counts.keys():
        counts["non-events"] = cell["n"] - cell["events"]
    exact = cell["value"] is not None and not cell["rounded_to"]
    if exact and cell["metric"] == "reidentification_risk":
        counts["smallest class"] = round(1 / cell["value"])
    if exact and (share := hits_and_rows(cell["value"], cell["n"], cell["low"], cell["high"])):
        hits, rows = share
        # A share of some other total, such as a predictive value, is no part of a sum over `n`.
        of = "" if cell["n"] in (None, rows) else f" of {rows}"
        counts |= {f"n{of}": rows, f"hits{of}": hits, f"misses{of}": rows - hits}
    return counts


def _from_cells(cells):
    wholes, parts = {}, defaultdict(list)
    for cell in cells:
        counts, place = counts_in(cell), (cell["system"], cell["metric"], cell["of"])
        yield from ((f"{key} of {cell['case']} [{cell['slice']}]", count) for key, count in counts.items())
        if cell["slice"] is None:
            wholes[place] = counts
        else:
            parts[place, cell["case"]].append(counts)
    for (place, case), levels in parts.items():
        for key, whole in wholes.get(place, {}).items():
            shown = [level[key] for level in levels if key in level]
            if key == "n":
                yield from ((f"n of {case}, outside a level of {n}", whole - n) for n in shown)
            # Slices that each have all the rows, as perturbations do, are no parts.
            if shown and all(level.get("n") != wholes[place].get("n") for level in levels if key in level):
                yield f"{key} of {case}, outside its levels", whole - sum(shown)


def _from_facts(facts):
    totals = {}
    for label, text in facts:
        counts = {unit: int(count.replace(",", "")) for count, unit in COUNT.findall(text)}
        if {"rows", "events"} <= counts.keys():
            counts["non-events"] = counts["rows"] - counts["events"]
        yield from ((f"{unit} of {label}", count) for unit, count in counts.items())
        if re.fullmatch(r"[\d,]+", text) and re.match("Rows|Excluded", label):
            totals[label] = int(text.replace(",", ""))
    yield from totals.items()
    for label, read in totals.items():
        if (kept := label.replace("Rows read", "Rows kept")) in totals:
            yield f"{label} and not kept", read - totals[kept]


def _from_exhibit(exhibit, cells):
    for row in exhibit["rows"] if exhibit["columns"] else ():
        for heading, text in zip(exhibit["columns"][1:], row[1:], strict=True):
            # Table 1 gives a count with its percentage.
            count = re.fullmatch(r"([\d,]+)( \([\d.]+%\))?", text)
            if count and (count[2] or {heading, row[0].lower()} & COUNT_HEADINGS):
                yield f"{heading} of {row[0]} in {exhibit['name']}", int(count[1].replace(",", ""))
    for line in (line for line in exhibit["series"] if line["low"]):
        for at, (value, low, high) in enumerate(zip(line["y"], line["low"], line["high"], strict=True)):
            # A sweep draws its cells, whose intervals may be of an effective size below their `n`.
            n = next((cell["n"] for cell in cells if (cell["value"], cell["low"]) == (value, low)), None)
            hits, rows = hits_and_rows(value, n, low, high) or (0, 0)
            yield f"hits of point {at} in {exhibit['name']}", hits
            yield f"misses of point {at} in {exhibit['name']}", rows - hits


def small_counts(card):
    """Give each count of 1 to 10 that the content of a scorecard.json shows or implies, by what it counts."""
    counts = {}
    for scenario in card["scenarios"]:
        name = scenario["id"]
        cells = [c for c in card["cells"] if c["scenario"] == name and c["dimension"] != "efficiency"]
        derived = [*_from_cells(cells), *_from_facts(scenario["data"]["facts"])]
        for exhibit in (exhibit for exhibit in card["exhibits"] if exhibit["scenario"] == name):
            derived += _from_exhibit(exhibit, cells)
        counts |= {f"{name}: {what}": count for what, count in derived if 1 <= count <= 10}
    return counts


def numbers_beyond(card, text):
    """List the numbers in a text that are not the scorecard's, as they stand or with fewer digits."""
    held = {float(number.replace(",", "")) for number in NUMBER.findall(json.dumps(card, ensure_ascii=False))}
    held = np.array([*held, *(100 * number for number in held if number <= 1)])

    def is_held(number):
        half_a_digit = 0.5 * 10.0 ** -len(number.partition(".")[2])
        return np.abs(held - float(number.replace(",", ""))).min() <= half_a_digit + 1e-12

    return sorted(number for number in set(NUMBER.findall(NOT_OF_DATA.sub("", text))) if not is_held(number))


def junit_beyond(card, path):
    """List the properties in a JUnit file that are not those of a cell, and its messages' other numbers."""
    cells = {(cell["case"], cell["slice"] or ""): cell for cell in card["cells"]}
    beyond, cases = [], list(ET.parse(path).iter("testcase"))
    assert cases
    for case in cases:
        for stated in case.iter("property"):
            key, _, slice_ = stated.get("name").removesuffix("]").partition("[")
            if key in ("value", "low", "high", "n", "events", "patients", "uncovered"):
                name = case.get("name").partition("[")[2][:-1]
                same = [c for (of, at), c in cells.items() if of == name and slice_ in ("", at)]
                if float(stated.get("value")) not in [cell[key] for cell in same]:
                    beyond.append(f"{name}: {stated.get('name')}")
        messages = (f"{part.get('message', '')} {part.text or ''}" for part in case)
        beyond += numbers_beyond(card, "\n".join(messages))
    return beyond
