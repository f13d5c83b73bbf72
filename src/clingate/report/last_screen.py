"""The terminal's last screen: the matrix, each system's decision with what blocks it, and which may ship.

Whatever is left out to fit the screen is counted, so that a cut never hides that something blocks.
"""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from clingate.core.scorecard import Cell, Scorecard, cell_name
from clingate.report import decisions, views
from clingate.report.labels import counted
from clingate.report.matrix import STATES, state
from clingate.report.text_matrix import Line, matrix_lines, reference_lines, system_names

# pytest adds a heading, the report's path and its count of tests, which makes 40.
HEIGHT = 37
# The most rows for errors and problems, for warnings, and for other notes.
_FAULT_ROWS, _WARNING_ROWS, _NOTICE_ROWS = 12, 6, 3
# The most unmet gates that a system lists, and the most that it states in full sentences.
_MOST_UNMET, _MOST_WHOLE = 6, 2
_UNMET = ("blocks", "expected", "waived", "undecided")
_INDENT = "    "


def last_screen(scorecard: Scorecard, width: int, *, after_details: bool = False) -> list[Line]:
    """Lay out the ending in `width` columns. What blocks gets the room first, and notes get what is left.

    For what it leaves out, it points to -v, or upwards if it comes `after_details`.
    """
    where = "above" if after_details else "-v"
    top = [*matrix_lines(scorecard, width), *_wrapped([(views.scope(scorecard), "")], width)]
    bottom = [*_faults(scorecard, width, where), ("", ""), *_wrapped(_conclusion(scorecard), width)]
    # The notes end with a line on -v, and a blank one.
    room = HEIGHT - len(top) - len(bottom) - 2
    middle = _decisions(_systems(scorecard), room, width, where)
    notes = _notes(scorecard, room - len(middle), width, after_details=after_details)
    references = reference_lines(scorecard)
    if references and len(middle) + len(notes) + len(references) <= room:
        top = [*references, ("", ""), *top]
    return [*top, *notes, ("", ""), *middle, *bottom]


def _decisions(systems: Sequence["_System"], room: int, width: int, where: str) -> list[Line]:
    """State the decisions in the most detail that fits. At the least, those that do not pass are counted."""
    for most, whole in ((_MOST_UNMET, True), *((most, False) for most in range(_MOST_UNMET, -1, -1))):
        lines = _wrapped(
            [line for system in systems for line in system.lines(most, where, whole=whole)], width
        )
        if len(lines) <= room:
            return lines
    stopped = (
        system for system in reversed(systems) if system.unmet or system.tone not in ("pass", "screened")
    )
    lines = [line for system in stopped for line in system.lines(0, where, whole=False)]
    return _first(lines, room, width, where, "system with no clear pass", "systems with no clear pass")


@dataclass(frozen=True)
class _Unmet:
    """The cells of one metric that miss their gate in one way, and the number of slices that it has."""

    cells: Sequence[Cell]
    slices: int

    @property
    def name(self) -> str:
        first = self.cells[0]
        return cell_name(first.metric, first.of, first.slice if len(self.cells) == 1 else "slices")

    def line(self, *, whole: bool, explained: bool) -> Line:
        """State the worst of the cells, and count the rest. A `whole` one has the gate's full sentence.

        If it is `explained`, one that is not estimable gives the cause.
        """
        cell = max(self.cells, key=_excess)
        symbol, words = STATES[state(cell)]
        if len(self.cells) > 1:
            worst = f"; worst {cell.slice}: {_against_limit(cell)}" if cell.value is not None else ""
            if explained and cell.note and not views.has_value(cell):
                worst = f", such as {cell.slice}: {cell.note}"
            name = cell_name(cell.metric, cell.of, None)
            text = f"{name} {words} in {len(self.cells):,} of {self.slices:,} slices{worst}"
        elif whole or cell.gate is None or cell.control or views.is_breach(cell):
            text = cell.reason
        elif cell.verdict == "not_estimable" and explained:
            # Its numbers do not say why it is undecided.
            text = (
                f"{cell.name} {words}: {cell.note}"
                if cell.note and not views.has_value(cell)
                else cell.reason
            )
        else:
            text = f"{cell.name} {words}: {_against_limit(cell)}"
        return f"{_INDENT}{symbol} {text}", cell.standing


def _excess(cell: Cell) -> tuple[bool, float]:
    return cell.value is not None, cell.gate.excess(cell.value) if cell.gate and cell.value is not None else 0


def _against_limit(cell: Cell) -> str:
    return f"{views.estimate_text(cell)}, limit {views.limit_text(cell)}"


@dataclass(frozen=True)
class _System:
    """A candidate, or a control or a reference that blocks, with what it has not met, the gravest first."""

    place: str
    decision: str
    evidence: str
    tone: str
    unmet: Sequence[_Unmet]

    def lines(self, most: int, where: str, *, whole: bool) -> Iterator[Line]:
        """Give the decision, then up to `most` unmet gates, then the names of the others."""
        start = f"{self.place}: {self.decision}."
        if self.unmet and not most:
            yield f"{start} Not met: {_names(self.unmet, 1)}.", self.tone
            return
        yield f"{start} {self.evidence}", self.tone
        shown = self.unmet if len(self.unmet) == most + 1 else self.unmet[:most]
        yield from (unmet.line(whole=whole and len(shown) <= _MOST_WHOLE, explained=whole) for unmet in shown)
        if rest := self.unmet[len(shown) :]:
            yield f"{_INDENT}and {len(rest):,} more ({where}): {_names(rest, 2)}", rest[0].cells[0].standing


def _names(unmet: Sequence[_Unmet], most: int) -> str:
    return views.listed([*dict.fromkeys(group.name for group in unmet)], most)


def _systems(scorecard: Scorecard) -> list[_System]:
    """List the systems with the worst last, where a reader of the log looks first."""
    names, several = system_names(scorecard), len(scorecard.scenarios) > 1
    systems = [
        _System(
            *(names[system.scenario, system.system], system.decision),
            decisions.evidence(system.cells) if several and unmet and system.ruling else system.evidence,
            *(system.tone, unmet),
        )
        for system in reversed(decisions.candidates(scorecard))
        for unmet in [_unmet(system.cells)]
    ]
    others = (cell for cell in scorecard.cells if cell.role != "candidate" and cell.blocking)
    for place, cells in views.grouped(others, views.place_of).items():
        if unmet := _unmet(cells):
            systems.append(_System(names[place], f"this {cells[0].role} blocks", "", "blocks", unmet))
    return systems


def _unmet(cells: Sequence[Cell]) -> list[_Unmet]:
    def gate(cell: Cell) -> tuple[object, ...]:
        return cell.metric, cell.of, cell.slice is None

    gated = views.grouped((cell for cell in cells if cell.standing != "reported"), gate)
    unmet = [cell for cell in cells if cell.standing in _UNMET and cell.verdict not in views.NO_RESULT]
    unmet.sort(key=lambda c: (views.severity(c), c.verdict != "fail", c.dimension not in views.GRAVE))
    groups = views.grouped(unmet, lambda cell: (gate(cell), cell.standing, state(cell)))
    return [_Unmet(group, len(gated[gate(group[0])])) for group in groups.values()]


def _faults(scorecard: Scorecard, width: int, where: str) -> list[Line]:
    """State each cause for which cases gave no result, and each problem of the evaluation itself."""
    names = system_names(scorecard)
    failed = (cell for cell in scorecard.cells if cell.verdict in views.NO_RESULT)
    lines = [
        (f"{cells[0].verdict.replace('_', ' ').upper()} {_where(cells, names)}: {reason}", "blocks")
        for reason, cells in views.grouped(failed, lambda cell: cell.reason).items()
    ]
    lines += [(f"BLOCKS {problem}", "blocks") for problem in scorecard.problems]
    return _first(lines, _FAULT_ROWS, width, where, "error or problem", "errors or problems")


def _where(cells: Sequence[Cell], names: Mapping[tuple[str, str], str]) -> str:
    places = [names[place] for place in views.grouped(cells, views.place_of)]
    others = f" and {counted(len(places) - 1, 'other system')}" if len(places) > 1 else ""
    return places[0] + others + (f" ({len(cells):,} cases)" if len(cells) > 1 else f", {cells[0].name}")


def _notes(scorecard: Scorecard, room: int, width: int, *, after_details: bool) -> list[Line]:
    """Give the first warnings and the shortest notices that fit, and count those that are left out."""
    warnings = [(f"Loosened since the baseline: {change}", "waived") for change in scorecard.loosened]
    for info in scorecard.scenarios:
        start = f"{info.id}: " if len(scorecard.scenarios) > 1 else ""
        warnings += [(start + note, "undecided") for note in (info.data.warnings if info.data else ())]
        warnings += [(f"{start}{s.name}: {note}", "undecided") for s in info.systems for note in s.warnings]
    lines, unshown = _fitting(warnings, min(room, _WARNING_ROWS), width)
    notices = [(f"Note: {notice}", "") for notice in sorted(scorecard.notices, key=len)]
    lines += _fitting(notices, 0 if unshown else min(room - len(lines), _NOTICE_ROWS), width)[0]
    loosened = max(0, len(scorecard.loosened) - (len(warnings) - unshown))
    counts = {"loosened rule": loosened, "warning": unshown - loosened}
    more = [counted(count, f"more {noun}") for noun, count in counts.items() if count]
    if after_details:
        return [*lines, (f"See above for {' and '.join(more)}.", "undecided")] if more else lines
    listed = ", ".join([*more, "every cell and every note"])
    return [*lines, (f"-v lists {listed}.", "undecided" if more else "")]


def _conclusion(scorecard: Scorecard) -> list[Line]:
    """Say which systems may ship, and then the decision on the whole evaluation."""
    systems, names = decisions.candidates(scorecard), system_names(scorecard)
    ship = [
        names[system.scenario, system.system] + (f" ({terms})" if terms else "")
        for system in systems
        if system.ruling in ("passes", "passes_with_waivers")
        for terms in [system.decision.removeprefix("passes").strip(", ")]
    ]
    others = " No other may." if 0 < len(ship) < len(systems) else ""
    answer = f"May ship: {views.listed(ship, _MOST_UNMET) or 'none'}.{others}"
    return [(answer, ""), (f"{decisions.headline(scorecard)}.", decisions.tone(scorecard))]


def _first(
    lines: Sequence[Line], rows: int, width: int, where: str, noun: str, plural: str = ""
) -> list[Line]:
    """Give the first line whole, as many more as fit in `rows`, and the number of the others."""
    first = _wrapped(lines[:1], width)
    more, left = _fitting(lines[1:], rows - len(first) - 1, width)
    cut = counted(left, f"more {noun}", plural and f"more {plural}")
    return [*first, *more, *([(f"And {cut} ({where}).", lines[-1][1])] if left else [])]


def _fitting(lines: Sequence[Line], rows: int, width: int) -> tuple[list[Line], int]:
    """Wrap the leading lines that fit in `rows`, and count the others."""
    shown: list[Line] = []
    for index, line in enumerate(lines):
        if len(longer := [*shown, *_wrapped([line], width)]) > rows:
            return shown, len(lines) - index
        shown = longer
    return shown, 0


def _wrapped(lines: Sequence[Line], width: int) -> list[Line]:
    def rows(text: str) -> list[str]:
        indent = _INDENT + "  " if text.startswith(_INDENT) else "  "
        return textwrap.wrap(
            text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )

    return [(row, tone) for text, tone in lines for row in rows(text)]
