"""A kept evaluation, and the ways in which later rules are easier to meet than its own."""

import datetime
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from clingate.core.errors import InputError, option, suggest
from clingate.core.estimate import Limits
from clingate.core.files import replacing
from clingate.core.run import DamagedRunError, Run, read_run, run_bytes
from clingate.core.scenario import NAME
from clingate.core.scorecard import HASHED, Cell, ScenarioInfo, Scorecard, SystemInfo
from clingate.core.thresholds import Address, Gate, Rule, Thresholds, Waiver
from clingate.engine.upgrade import upgraded
from clingate.measure.pairing import UNPAIRED, Overlap
from clingate.measure.task import Dataset
from clingate.store.runs import Store

BASELINE_FORMAT = 1
_HEADER = "baseline.json"
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)
_NAMED_CELLS = 3


class EarlierRuns(Protocol):
    """What a change is measured from: a kept evaluation, or the earlier output that a check is given."""

    def overlap(self, scenario: str, dataset: Dataset[Any]) -> Overlap | str | None:
        """Give the test items that these runs share with other data, or why they cannot serve it.

        It is None where the data is the same.
        """

    def runs(self, scenario: str, systems: Sequence[str]) -> list[Run] | None:
        """Return the runs of these systems, or None if one is lacking."""

    def further_run(self, scenario: str, system: str, name: str) -> Run | None:
        """Return a system's further run of this name, if there is one."""


@dataclass(frozen=True, repr=False, eq=False)
class Baseline:
    """A kept evaluation: one zip with its scorecard, its thresholds and its runs."""

    name: str
    path: Path
    scorecard: Scorecard
    thresholds: Thresholds
    _runs: dict[str, Run] = field(default_factory=dict)

    def overlap(self, scenario: str, dataset: Dataset[Any]) -> Overlap | str | None:
        """Give the test items that the baseline shares with other data, or why it cannot serve it."""
        for system in self._systems(scenario).values():
            if dataset.conflict and (fault := dataset.conflict(self._run(system.run))):
                return f"{scenario}: {fault}"
        data = next((kept.data for kept in self.scorecard.scenarios if kept.id == scenario), None)
        if data is None or data.digest == dataset.digest:
            return None
        runs = (self._run(system.run) for system in self._systems(scenario).values())
        # A system whose library is not installed leaves a run with no rows.
        run = next((run for run in runs if len(run.table)), None) if dataset.pairing else None
        shared = dataset.pairing(run, data.digest) if dataset.pairing and run else UNPAIRED
        if isinstance(shared, Overlap):
            return shared
        return (
            f"The baseline '{self.name}' was made on other data than {scenario} has now: {shared}. "
            "No change can be paired. Test its items again, or save a new baseline on the present data."
        )

    def runs(self, scenario: str, systems: Sequence[str]) -> list[Run] | None:
        """Return the runs of these systems, or None if the baseline lacks one."""
        kept = self._systems(scenario)
        return [self._run(kept[name].run) for name in systems] if set(systems) <= set(kept) else None

    def further_run(self, scenario: str, system: str, name: str) -> Run | None:
        """Return a system's further run of this name, if the baseline has one."""
        kept = self._systems(scenario).get(system)
        return self._run(kept.further_runs[name]) if kept and name in kept.further_runs else None

    def _systems(self, scenario: str) -> dict[str, SystemInfo]:
        scenarios = self.scorecard.scenarios
        return {system.name: system for kept in scenarios if kept.id == scenario for system in kept.systems}

    def _run(self, key: str) -> Run:
        if key not in self._runs:
            try:
                with zipfile.ZipFile(self.path) as archive:
                    self._runs[key] = read_run(io.BytesIO(archive.read(f"runs/{key}.zip")))
            except (DamagedRunError, *_DAMAGED):
                raise InputError(f"The baseline '{self.name}' is damaged. Save it again.") from None
        return self._runs[key]


def baseline_path(name: str, store: Store, here: Path) -> Path:
    """Locate a baseline. A name that ends in .zip is the user's file; any other is in the store."""
    if name.endswith(".zip"):
        return here / Path(name).expanduser()
    if not all(map(NAME.fullmatch, name.split("."))):
        raise InputError(
            f"'{name}' cannot name a baseline. Use letters, digits, dots and dashes, or a .zip path."
        )
    return store.folder("baselines") / f"{name}.zip"


def read_baseline(name: str, path: Path) -> Baseline:
    """Read a baseline's scorecard and thresholds. Its runs are read when they are needed."""
    if not path.is_file():
        known = [] if name.endswith(".zip") else [kept.stem for kept in path.parent.glob("*.zip")]
        hint = suggest(name, known) if known else f"Make one with {option('--eval-save-baseline')}."
        raise InputError(f"There is no baseline '{name}'. {hint}")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
        if header["format"] != BASELINE_FORMAT:
            raise InputError(f"The baseline '{name}' is of a later format. Upgrade clingate.")
        scorecard = upgraded(Scorecard.model_validate(header["scorecard"]))
        thresholds = Thresholds.model_validate(header["thresholds"])
        return Baseline(path.name if name.endswith(".zip") else name, path, scorecard, thresholds)
    except _DAMAGED:
        raise InputError(f"'{name}' is not a baseline, or it is damaged.") from None


def save_baseline(
    path: Path, scorecard: Scorecard, thresholds: Thresholds, store: Store, compared: Baseline | None = None
) -> None:
    """Keep an evaluation as a baseline. `compared` is the one that it was gated against."""
    # Otherwise a second run would compare the blocked change with itself, and pass.
    if scorecard.blocked and compared is not None and compared.path.resolve() == path.resolve():
        raise InputError("It is blocked, and would replace the baseline that it was compared with.")
    if not scorecard.complete and path.is_file() and read_baseline(path.name, path).scorecard.complete:
        raise InputError("It would replace a complete baseline with one of only some scenarios.")
    header = {
        "format": BASELINE_FORMAT,
        "scorecard": scorecard.model_dump(mode="json", by_alias=True),
        "thresholds": thresholds.model_dump(mode="json", exclude_defaults=True),
    }
    systems = [system for scenario in scorecard.scenarios for system in scenario.systems]
    keys = {key for system in systems for key in (system.run, *system.further_runs.values())}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, private=True) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(_HEADER, json.dumps(header), zipfile.ZIP_DEFLATED)
            for key in sorted(keys):
                if (run := store.find(key)) is None:
                    raise InputError("One of its runs is no longer in the store.")
                archive.writestr(f"runs/{key}.zip", run_bytes(run))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def loosened(
    baseline: Baseline, thresholds: Thresholds, cells: Sequence[tuple[Address, Cell]], *, complete: bool
) -> list[str]:
    """List the ways in which the rules are easier to meet than the baseline's were.

    They are compared cell by cell, since reordering or narrowing a gate loosens it as surely as moving its
    limit.
    """
    places: dict[str, list[str]] = {}
    for address, cell in cells:
        if cell.role != "candidate":
            continue
        for change in _gate_changes(baseline.thresholds.gate_for(address), thresholds.gate_for(address)):
            places.setdefault(f"The gate on {cell.metric} {change}", []).append(_where(cell))

    present = {_where(cell): cell for _, cell in cells}
    addresses = {_where(cell): address for address, cell in cells}
    for old in baseline.scorecard.cells:
        now = present.get(_where(old))
        if old.policy is None:
            continue
        if now is None and complete:
            places.setdefault("No longer measured", []).append(_where(old))
        elif now is not None and now.role != old.role:
            places.setdefault(f"Now a {now.role}, not a {old.role}", []).append(_where(old))
        elif now is not None and now.unavailable and now.policy is None and not old.unavailable:
            places.setdefault("No longer available, and so not gated", []).append(_where(old))
        elif now is not None and now.policy is None and addresses[_where(now)].risk_factor:
            places.setdefault("Now a risk factor, and so not screened", []).append(_where(old))

    lines = [f"{change}: {_listed(where)}." for change, where in places.items()]
    return [*lines, *_waiver_changes(baseline.thresholds, thresholds, cells)]


def eased_in_scenarios(baseline: Baseline, scenarios: Sequence[ScenarioInfo]) -> Iterator[str]:
    """Tell of the edits to scenario files, since the baseline, by which a gate could be got round."""
    kept = {info.id: info for info in baseline.scorecard.scenarios}
    for now, old in ((info, kept[info.id]) for info in scenarios if info.id in kept):
        marked = {system.name for system in old.systems if system.expected}
        for system in now.systems:
            if system.expected and system.name not in marked:
                yield f"`expect: blocked` was added to {now.id} {system.name}."
        if old.scoring is None or now.scoring is None:
            continue
        for key in sorted({key for key, _ in old.scoring.items() ^ now.scoring.items()}):
            ends = [scoring.get(key, "the default") for scoring in (old.scoring, now.scoring)]
            how = "" if any(end.startswith(HASHED) for end in ends) else f" from {ends[0]} to {ends[1]}"
            yield f"`{key}` of {now.id} was changed{how}, which may make a gate easier to meet."


def _gate_changes(old: Gate | None, new: Gate | None) -> Iterator[str]:
    if old is None:
        return
    if new is None:
        yield "was removed"
        return
    if old.min is not None and (new.min is None or new.min < old.min):
        yield f"had its minimum loosened from {old.min:g} to {_limit(new.min)}"
    tighter = isinstance(old.max, float) and isinstance(new.max, float) and new.max < old.max
    if old.max is not None and new.max != old.max and not tighter:
        yield f"had its maximum loosened from {_limit(old.max)} to {_limit(new.max)}"
    if (old.decide, new.decide) == ("interval", "estimate"):
        yield "is now decided on the value, not the interval"
    if old.decide != "screen" and new.decide == "screen":
        yield "is now only a screen"
    if (old.small_sample, new.small_sample) == ("block", "screen"):
        yield "is now only a screen where the sample is small"
    if (old.undecided, new.undecided) == ("block", "warn"):
        yield "now only warns when undecided"


def _waiver_changes(old: Thresholds, new: Thresholds, cells: Sequence[tuple[Address, Cell]]) -> Iterator[str]:
    for waiver in new.waivers:
        earlier = [previous for previous in old.waivers if _scope(previous) == _scope(waiver)]
        limits = [cell.gate for address, cell in cells if cell.gate and waiver.covers(address)]
        if not earlier:
            yield f"A waiver was added for {waiver.describe()}, up to {waiver.up_to:g}."
        elif not any(_within(waiver, previous, limits) for previous in earlier):
            until = f", until {waiver.until}" if waiver.until else ""
            yield f"The waiver for {waiver.describe()} was extended: now up to {waiver.up_to:g}{until}."


def _within(new: Waiver, old: Waiver, limits: Sequence[Limits]) -> bool:
    no_further = new.up_to == old.up_to or (
        bool(limits) and all(gate.no_worse(new.up_to, old.up_to) for gate in limits)
    )
    no_further &= old.unmeasured or not new.unmeasured
    return no_further and (new.until or datetime.date.max) <= (old.until or datetime.date.max)


def _scope(rule: Rule) -> dict[str, object]:
    return rule.model_dump(include=set(Rule.model_fields))


def _limit(limit: float | str | None) -> str:
    return "none" if limit is None else limit if isinstance(limit, str) else f"{limit:g}"


def _where(cell: Cell) -> str:
    return f"{cell.scenario} {cell.system} {cell.name}"


def _listed(places: Sequence[str]) -> str:
    more = len(places) - _NAMED_CELLS
    return ", ".join(places[:_NAMED_CELLS]) + (f" and {more} more" if more > 0 else "")
