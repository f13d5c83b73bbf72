"""The compact matrix of the terminal's last screen: a headline score for each system and dimension."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

from clingate.core.scorecard import REFUTES_ONLY, Scorecard, cell_name
from clingate.core.vocabulary import Dimension
from clingate.report import views
from clingate.report.labels import counted
from clingate.report.matrix import STATES, Box, Row, State, matrix

# A text, and the standing whose colour it takes.
Line = tuple[str, str]
_MOST_ROWS = 10
# From this width on, columns are two spaces apart.
_ROOMY = 90
_MEANINGS: dict[State, str] = {"screened": "no harm found (not a pass)"}
_TONES: dict[State, str] = {
    **dict.fromkeys(("fails", "no_result"), "expected"),
    "undecided": "undecided",
    "waived": "waived",
    "met": "pass",
}


def system_names(scorecard: Scorecard) -> dict[tuple[str, str], str]:
    """Name each system, after as little of its scenario's id as tells the scenarios apart."""
    ids = {cell.scenario for cell in scorecard.cells}
    short = {scenario: scenario.rpartition("/")[2] for scenario in ids}
    starts = short if len(set(short.values())) == len(ids) else {scenario: scenario for scenario in ids}
    places = views.grouped(scorecard.cells, views.place_of)
    return {place: f"{starts[place[0]]} " * (len(ids) > 1) + place[1] for place in places}


def matrix_lines(scorecard: Scorecard, width: int) -> list[Line]:
    """Lay out the matrix and its key. One system's lies on its side, which leaves room for intervals."""
    full, names = matrix(scorecard), system_names(scorecard)
    rows = {
        names[row.candidate.scenario, row.candidate.system]: row
        for row in full.rows
        if any(box.cell and views.has_value(box.cell) for box in row.boxes.values())
    }
    if not rows:
        return []
    measured = [name for name in full.dimensions if any(row.boxes[name].cell for row in rows.values())]
    lines, key = (_of_one if len(rows) == 1 else _of_several)(rows, measured, width)
    lacking = (name for name in full.dimensions if name not in measured)
    if missing := [name for name in lacking if any(row.boxes[name].state == "missing" for row in full.rows)]:
        key.append(f"Not measured: {', '.join(missing)}.")
    if views.attacks(scorecard.cells):
        key.append(REFUTES_ONLY)
    return [*lines, *_paragraph(key, width)]


def reference_lines(scorecard: Scorecard) -> list[Line]:
    """Tabulate the references, such as a sweep's points, on the first gated score of each dimension."""
    whole = [cell for cell in scorecard.cells if cell.slice is None and views.has_value(cell)]
    references = views.grouped((cell for cell in whole if cell.role == "reference"), views.place_of)
    known = {cell.name for cells in references.values() for cell in cells}
    gated = [cell for cell in views.candidates(whole) if cell.gate and cell.name in known]
    scores = [cells[0].name for cells in views.grouped(gated, lambda cell: cell.dimension).values()]
    names, table = system_names(scorecard), [["not gated", *scores]]
    for place, cells in references.items():
        values = {cell.name: views.value_text(cell) for cell in cells}
        table.append([names[place], *(values.get(score, "") for score in scores)])
    return [(text, "") for text in _columns(table)] if scores else []


def _paragraph(sentences: Iterable[str], width: int) -> list[Line]:
    # A no-break space keeps a mark or a letter with its meaning.
    return [(row.replace("\xa0", " "), "") for row in textwrap.wrap(" ".join(sentences), width)]


def _of_one(
    rows: Mapping[str, Row], dimensions: Sequence[Dimension], width: int
) -> tuple[list[Line], list[str]]:
    ((system, row),) = rows.items()
    boxes = [(name, box, box.cell) for name in dimensions if (box := row.boxes[name]).cell]
    scores = [(name, cell, " ".join(STATES[box.state])) for name, box, cell in boxes if cell]
    full: list[Sequence[str]] = [
        (system, "headline score", "value (95% interval)", "limit", ""),
        *((name, c.name, views.estimate_text(c), views.limit_text(c), mark) for name, c, mark in scores),
    ]
    # In a narrow terminal the dimension gives way, which the score's name implies; then all but the value.
    narrow = [(system, *full[0][2:]), *(texts[1:] for texts in full[1:])]
    bare = [(system, "value", ""), *((c.name, views.value_text(c), mark) for _, c, mark in scores)]
    table = next((table for table in (full, narrow) if max(map(len, _columns(table))) <= width), bare)
    tones = ["", *(_TONES.get(box.state, "") for _, box, _ in boxes)]
    screened = any(cell.standing == "screened" for cell in row.candidate.cells)
    key = ["A screen that found no harm is not a pass."] if screened else []
    return list(zip(_columns(table), tones, strict=True)), key


def _of_several(
    named: Mapping[str, Row], dimensions: Sequence[Dimension], width: int
) -> tuple[list[Line], list[str]]:
    """Make a row for each system. Where rows or columns are too many, the gravest are kept."""
    worst = sorted(named, key=lambda name: list(views.STANDINGS).index(named[name].candidate.tone))
    labels = [name for name in named if name in worst[:_MOST_ROWS]]
    rows, order, gap = [named[name] for name in labels], list(STATES), "  " if width >= _ROOMY else " "
    columns = [name for name in dimensions if any(row.boxes[name].cell for row in rows)]
    gravest = sorted(columns, key=lambda name: min(order.index(row.boxes[name].state) for row in rows))
    while True:
        letters: dict[str, str] = {}
        shown = [name for name in columns if name in gravest]
        boxes = [[_box(row.boxes[name], letters) for row in rows] for name in shown]
        table = _columns([("", *shown), *zip(labels, *boxes, strict=True)], gap)
        if max(map(len, table)) <= width or len(gravest) == 1:
            break
        gravest.pop()
    states = {row.boxes[name].state for row in rows for name in shown} - {"inapplicable"}
    key = [
        _key(f"{STATES[name][0]} {_MEANINGS.get(name, STATES[name][1])}" for name in STATES if name in states)
    ]
    cut: list[str] = [name for name in dimensions if name not in shown]
    cut += [counted(len(named) - len(rows), "more system")] if len(named) > len(rows) else []
    key += [f"Only in the report: {views.listed(cut, len(cut))}."] if cut else []
    scores = _key(f"{letter} {name}" for name, letter in letters.items())
    return [*((text, "") for text in table), *_paragraph([scores], width)], key


def _box(box: Box, letters: dict[str, str]) -> str:
    """Write a box as its mark, its value and the letter of its metric, which is added to `letters`."""
    mark = STATES[box.state][0]
    if box.cell is None:
        return mark
    count = len(letters)
    letter = chr(ord("a") + count % 26) * (1 + count // 26)
    letter = letters.setdefault(cell_name(box.cell.metric, box.cell.of, None), letter)
    return f"{mark} {views.value_text(box.cell)} {letter}"


def _key(entries: Iterable[str]) -> str:
    return "; ".join(entry.replace(" ", "\xa0", 1) for entry in entries) + "."


def _columns(table: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in table]
