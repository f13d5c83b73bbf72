"""The record of one evaluation. Every report is a view of it, and all of it is safe to share."""

from __future__ import annotations

import datetime
import importlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_serializer

from clingate.core.about import ExhibitTopic, MetricInfo, TaskInfo, plain_label
from clingate.core.advice import Advised
from clingate.core.estimate import Limits
from clingate.core.record import Record
from clingate.core.vocabulary import Basis, Better, Decide, Dimension, Role, Ruling, Sensitivity, Verdict

if TYPE_CHECKING:
    import pandas as pd

SCHEMA = 1
# Said wherever the result of an attack is shown.
REFUTES_ONLY = "An attack can refute privacy; it can never prove it."
# Said wherever a screen found no harm.
SCREENS_PROVE_NOTHING = (
    "A screen that found no harm proves nothing: a smaller harm than it could see may be there."
)
# The method of a value that rests on too few cases for its interval to be trusted.
NO_INTERVAL = "no interval"
# What provenance says of a configuration whose files are all in the commit.
COMMITTED = "committed"
# What starts the hash that stands for a setting.
HASHED = "#"
# Semi-synthetic data is real, with something planted in it. Written data was made up, as an exam is.
DataOrigin = Literal["real", "semi-synthetic", "written", "simulated"]

Standing = Literal[
    "blocks", "expected", "waived", "undecided", "caught", "pass", "screened", "uncovered", "reported"
]


class Series(Record):
    """The points of one line in a plot.

    Parameters
    ----------
    x, y, low, high
        The points, and perhaps a 95% interval on each `y`.
    name
        Its entry in the legend. The default is the name of the exhibit's system.
    guide
        True for a dashed line to compare with.

    Examples
    --------
    >>> Series(name="chance", x=(0, 1), y=(0, 1), guide=True)
    """

    name: str = ""
    x: tuple[float, ...]
    y: tuple[float, ...]
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    guide: bool = False


class Exhibit(Advised):
    """A plot or a table for the report. It is shown as it is, so it must be safe to share.

    Parameters
    ----------
    name, kind, title, caption
        `kind` is "plot" or "table". The plots of one scenario that share a `name` are drawn on the same axes.
    series, x_label, y_label, log_x, log_y, y_min
        A plot's lines and axes. Those of controls are drawn only `with_controls`.
    x_names
        Names for the positions 0, 1, 2 and so on of `x`. The plot then lies on its side, as a forest plot.
    columns, rows
        A table's text.
    metrics, topic
        The metrics that it explains, and what it is evidence of in a reporting guideline.

    Examples
    --------
    >>> Exhibit(name="doses", kind="table", title="Doses", rows=(("heparin", "5,000 units"),))
    """

    name: str
    kind: Literal["plot", "table"]
    title: str
    caption: str = ""
    scenario: str = ""
    system: str | None = None
    metrics: tuple[str, ...] = ()
    topic: ExhibitTopic | None = None
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    with_controls: bool = False
    y_min: float | None = None
    series: tuple[Series, ...] = ()
    x_names: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    advice: tuple[str, ...] = ()


class Guarantee(Advised):
    """A differential-privacy guarantee, with everything that epsilon depends on.

    `epsilon` is what the accountant found, and `claimed` is the budget that was asked for. DP-SGD gives its
    noise, clipping, sampling and steps. Any other `mechanism` is told in a sentence. With no `accountant`
    the epsilon was only declared by the system's author.
    """

    epsilon: float
    claimed: float
    delta: float
    accountant: str | None
    unit: str
    noise_multiplier: float | None = None
    clip: float | None = None
    sample_rate: float | None = None
    steps: int | None = None
    mechanism: str = ""
    outside: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()


class Policy(Record):
    """How a gate decides, and where its limit comes from."""

    decide: Decide = "interval"
    undecided: Literal["block", "warn"] = "block"
    basis: Basis | None = None
    why: str | None = None


class AppliedWaiver(Record):
    """The terms of the waiver that excuses a cell."""

    up_to: float
    why: str
    owner: str | None = None
    until: datetime.date | None = None


class Cell(Advised):
    """One measurement of one system, with its verdict.

    `reason` is the verdict in a sentence. For a gate or a control, `finding` is the part of it that follows
    the metric's label, and `projection` says how much more data would decide it. It `omits_levels` if some
    groups or sites were too small, and is `untested` if no control tests its attack. `uncovered` is the share
    of patients, rounded up, that its gate did not cover in any level of its `column`. A screen that found no
    harm would most likely have seen a value outside `detectable`. A cell that would block, in a system
    marked `expect: blocked`, has the reason for that mark in `expected`.
    """

    scenario: str
    system: str
    role: Role
    dimension: Dimension
    metric: str
    of: str | None = None
    slice: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    method: str = ""
    n: int | None = None
    events: int | None = None
    patients: int | None = None
    gate: Limits | None = None
    verdict: Verdict
    blocking: bool
    reason: str
    note: str = ""
    policy: Policy | None = None
    waiver: AppliedWaiver | None = None
    control: Literal["caught", "missed"] | None = None
    attack: str | None = None
    unavailable: bool = False
    withheld: bool = False
    rounded_to: float | None = None
    before: float | None = None
    after: float | None = None
    omits_levels: bool = False
    untested: bool = False
    column: str | None = None
    uncovered: float | None = None
    detectable: Limits | None = None
    expected: str = ""
    finding: str = ""
    projection: str = ""
    case: str = ""
    rerun: str = ""
    advice: tuple[str, ...] = ()

    @field_serializer("gate", "detectable")
    def _only_set_limits(self, gate: Limits | None) -> dict[str, float] | None:
        return None if gate is None else gate.model_dump(exclude_none=True)

    @property
    def name(self) -> str:
        """The metric, with the one that it wraps and its slice."""
        return cell_name(self.metric, self.of, self.slice)

    @property
    def standing(self) -> Standing:
        """What the cell means for the decision."""
        if self.blocking:
            return "blocks"
        if self.expected:
            return "expected"
        if self.waiver is not None:
            return "waived"
        if self.control == "caught":
            return "caught"
        if self.verdict == "no_harm_found":
            return "screened"
        if self.verdict in ("inconclusive", "not_estimable"):
            return "uncovered" if self.policy and self.policy.undecided == "block" else "undecided"
        return "pass" if self.verdict == "pass" else "reported"

    @property
    def status(self) -> str:
        """The verdict in words, with whatever changes its effect."""
        verdict = self.verdict.replace("_", " ")
        if self.control is not None:
            return f"{verdict} (control {self.control})"
        if effect := _EFFECTS.get(self.standing):
            return f"{verdict} ({effect})"
        return "unavailable" if self.unavailable and self.verdict == "reported" else verdict


_EFFECTS = {"expected": "expected", "waived": "waived", "undecided": "warning", "uncovered": "not covered"}


class Decision(Record):
    """Whether one system may ship. `undecided` and `blocked` both mean that it may not."""

    scenario: str
    system: str
    decision: Ruling


def expectation(cells: Sequence[Cell]) -> str:
    """Give why a system is blocked as expected, from its cells. An error is never expected."""
    reasons = (cell.expected for cell in cells if cell.expected)
    return "" if any(cell.blocking for cell in cells) else next(reasons, "")


def decision_words(ruling: Ruling | None, cells: Sequence[Cell]) -> str:
    """Write the decision on a system that has these cells, as in `blocked, as expected`."""
    screened = any(cell.standing == "screened" and cell.dimension == "privacy" for cell in cells)
    if screened and ruling in ("passes", "passes_with_waivers"):
        return f"{ruling.replace('_', ' ')}, but privacy was only screened"
    return (ruling or "not known").replace("_", " ") + (", as expected" if expectation(cells) else "")


def cell_name(metric: str, of: str | None, slice_: str | None) -> str:
    """Name a cell, as in `site_gap of auroc [north]`."""
    return metric + (f" of {of}" if of else "") + (f" [{slice_}]" if slice_ else "")


class DataInfo(Advised):
    """A scenario's data. `warnings` are those of its `notes` that limit what a verdict means."""

    title: str
    sensitivity: Sensitivity
    digest: str
    credit: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    origin: DataOrigin | None = None
    external_sites: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()


class SystemInfo(Advised):
    """A system and its run. `warnings` are those of its `notes` that limit what a verdict means.

    `expected` is why it is marked `expect: blocked`, where that mark applies. `reused` says of each of its
    runs whether an earlier evaluation computed it.
    """

    name: str
    role: Role
    fixture: str = ""
    settings: dict[str, str] = Field(default_factory=dict)
    seeds: tuple[int, ...] = ()
    device: str = ""
    run: str = ""
    further_runs: dict[str, str] = Field(default_factory=dict)
    computed: str = ""
    reused: dict[str, bool] = Field(default_factory=dict)
    guarantee: Guarantee | None = None
    expected: str = ""
    notes: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class ScenarioInfo(Record):
    """A scenario and its task. `planned` has the dimensions of its candidates' cases, selected or not.

    `own_data` marks data that is the user's, and none of clingate's sources. `scoring` has the settings that
    say how its systems are judged, and is None where they were not recorded.
    """

    id: str
    title: str = ""
    revision: int = 1
    taxonomy: dict[str, str] = Field(default_factory=dict)
    data: DataInfo | None = None
    systems: tuple[SystemInfo, ...] = ()
    origin: DataOrigin | None = None
    planned: tuple[Dimension, ...] = ()
    not_applicable: dict[Dimension, str] = Field(default_factory=dict)
    about: TaskInfo = Field(default_factory=TaskInfo)
    own_data: bool = False
    scoring: dict[str, str] | None = None


class Scorecard(Advised):
    """The result of an evaluation, which every report shows.

    Parameters
    ----------
    blocked
        Whether a cell or a problem blocks. A system that is expected to be blocked does not count.
    decisions
        One for each candidate whose cases all ran, or that is already stopped by those that did.
    runs, reused_runs
        How many runs of a suite the cells rest on, and how many of those an earlier evaluation computed.
    complete, selection
        Whether every case of the profile ran to a result, and what narrowed it.
    problems, notices
        Faults of the evaluation itself, which block, and remarks, such as a rule that matches no cell.
    advice
        The passages of those that are instructions for engineers. Cells, data and systems list their own.
    loosened
        How the rules are easier to meet than the baseline's.
    scenarios, left_out
        The profile's scenarios of which some case was selected, and the others.

    Examples
    --------
    >>> card = clingate.check_predictions("risks.csv", label="died", score="risk")
    >>> [cell.reason for cell in card.cells if cell.blocking]
    """

    schema_version: int = Field(SCHEMA, alias="schema")
    complete: bool
    blocked: bool
    decisions: tuple[Decision, ...] = ()
    runs: int = 0
    reused_runs: int = 0
    profile: str
    intended_use: str = ""
    selection: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    baseline: str | None = None
    loosened: tuple[str, ...] = ()
    provenance: dict[str, Any] = Field(default_factory=dict)
    meanings: dict[str, str] = Field(default_factory=dict)
    better: dict[str, Better] = Field(default_factory=dict)
    metrics: dict[str, MetricInfo] = Field(default_factory=dict)
    scenarios: tuple[ScenarioInfo, ...] = ()
    left_out: tuple[ScenarioInfo, ...] = ()
    exhibits: tuple[Exhibit, ...] = ()
    cells: tuple[Cell, ...] = ()

    @property
    def profile_name(self) -> str:
        """The profile as outputs name it. A user's own data runs in `demo` by default, and is no demo."""
        is_own = any(info.own_data for info in self.scenarios)
        return "default" if is_own and self.profile == "demo" else self.profile

    def metric(self, name: str) -> MetricInfo:
        """Return a metric's label and kind."""
        return self.metrics.get(name) or MetricInfo(label=plain_label(name))

    def with_problem(self, problem: str) -> Scorecard:
        """Return a copy that this fault of the evaluation blocks, and in which no system passes."""
        decisions = tuple(
            ruling if ruling.decision == "blocked" else ruling.model_copy(update={"decision": "undecided"})
            for ruling in self.decisions
        )
        problems = (*self.problems, problem)
        return self.model_copy(update={"problems": problems, "blocked": True, "decisions": decisions})

    def to_json(self) -> str:
        """Return the content of scorecard.json."""
        return self.model_dump_json(indent=1, by_alias=True) + "\n"

    def to_frame(self) -> pd.DataFrame:
        """Return the cells as a DataFrame with a row for each. `min` and `max` are the gate's limits.

        Examples
        --------
        >>> card.to_frame().query("blocking")[["metric", "value", "low", "high", "reason"]]
        """
        import pandas as pd

        rows = [{**dict(cell), **dict(cell.gate or ()), "waived": bool(cell.waiver)} for cell in self.cells]
        numbers = dict.fromkeys(("value", "low", "high", "min", "max", "uncovered"), "float64")
        counts = dict.fromkeys(("n", "events", "patients"), "Int64")
        return pd.DataFrame(rows, columns=_FRAME_COLUMNS).astype(numbers | counts)

    def assert_ships(self) -> None:
        """Raise AssertionError, with a sentence for each thing that blocks, if anything does.

        A system that is marked `expect: blocked` may not ship either.

        Examples
        --------
        >>> def test_the_model_may_ship():
        ...     clingate.check_predictions("risks.csv", label="died", score="risk").assert_ships()
        """
        __tracebackhide__ = True
        if self.blocked or any(cell.expected for cell in self.cells):
            raise AssertionError("\n".join([self._decision(), *self._blockers()]))

    def __repr__(self) -> str:
        return f"<Scorecard of {len(self.cells):,} cells. {self._decision()}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        """Show the decisions and the matrix in a notebook."""
        # By name, since reports import this module.
        page: str = importlib.import_module("clingate.report.output").summary_fragment(self)
        return page

    def _decision(self) -> str:
        standings = [cell.standing for cell in self.cells]
        tally = [f"{standings.count(name):,} {word}" for name, word in _OPEN.items() if name in standings]
        unfit = "Blocked, as expected" if "expected" in standings else "Nothing blocks"
        decision = "Blocked" if self.blocked else unfit
        scope = "" if self.complete else " The evaluation is partial."
        return decision + (f" (cells: {', '.join(tally)})." if tally else ".") + scope

    def _blockers(self) -> Iterator[str]:
        # The cases of a system that failed all have the same reason.
        yield from dict.fromkeys(
            f"{cell.scenario}, {cell.system}: {cell.reason}"
            for cell in self.cells
            if cell.blocking or cell.expected
        )
        yield from self.problems


_FRAME_COLUMNS = [
    *("scenario", "system", "role", "dimension", "metric", "of", "slice", "value", "low", "high", "method"),
    *("n", "events", "patients", "min", "max", "verdict", "waived", "blocking", "withheld", "reason", "note"),
    "uncovered",
]
_OPEN = {
    "blocks": "blocking",
    "expected": "unmet as expected",
    "waived": "waived",
    "undecided": "undecided",
    "uncovered": "too small to screen",
    "screened": "only screened",
}
