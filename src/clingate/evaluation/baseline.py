"""A kept evaluation: one zip with its scorecard, its thresholds and its runs."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from clingate.core.errors import InputError, suggest
from clingate.core.files import replacing
from clingate.core.run import DamagedRunError, Run, read_run, run_bytes
from clingate.core.scenario import NAME
from clingate.core.scorecard import Scorecard
from clingate.core.store import Store
from clingate.core.thresholds import Thresholds

BASELINE_FORMAT = 1
_HEADER = "baseline.json"
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class EarlierRuns(Protocol):
    """What a change is measured from: a kept evaluation, or the earlier output that a check is given."""

    def refusal(self, scenario: str, digest: str) -> str | None: ...
    def runs(self, scenario: str, systems: Sequence[str]) -> list[Run] | None: ...
    def further_run(self, scenario: str, system: str, name: str) -> Run | None: ...


@dataclass(frozen=True, repr=False, eq=False)
class Baseline:
    name: str
    path: Path
    scorecard: Scorecard
    thresholds: Thresholds
    _runs: dict[str, Run] = field(default_factory=dict)

    def refusal(self, scenario: str, digest: str) -> str | None:
        """Why the baseline cannot serve a scenario whose data has this digest, if it cannot."""
        for kept in self.scorecard.scenarios:
            if kept.id == scenario and kept.data is not None and kept.data.digest != digest:
                return (
                    f"The baseline '{self.name}' was made on other data: the rows, inputs or split of "
                    f"{scenario} differ, so no change can be paired. Save a new baseline on the present data."
                )
        return None

    def runs(self, scenario: str, systems: Sequence[str]) -> list[Run] | None:
        """The runs of these systems, or None if the baseline lacks one."""
        keys = {
            s.name: s.run for kept in self.scorecard.scenarios if kept.id == scenario for s in kept.systems
        }
        return [self._run(keys[name]) for name in systems] if set(systems) <= set(keys) else None

    def further_run(self, scenario: str, system: str, name: str) -> Run | None:
        systems = (s for kept in self.scorecard.scenarios if kept.id == scenario for s in kept.systems)
        key = next((s.further_runs.get(name) for s in systems if s.name == system), None)
        return self._run(key) if key else None

    def _run(self, key: str) -> Run:
        if key not in self._runs:
            try:
                with zipfile.ZipFile(self.path) as archive:
                    self._runs[key] = read_run(io.BytesIO(archive.read(f"runs/{key}.zip")))
            except (DamagedRunError, *_UNREADABLE):
                raise InputError(f"The baseline '{self.name}' is damaged. Save it again.") from None
        return self._runs[key]


def baseline_path(name: str, store: Store, here: Path) -> Path:
    """A name that ends in .zip is a file of the user's choosing; any other is kept in the store."""
    if name.endswith(".zip"):
        return here / Path(name).expanduser()
    if not all(map(NAME.fullmatch, name.split("."))):
        raise InputError(
            f"'{name}' cannot name a baseline. Use letters, digits, dots and dashes, or a .zip path."
        )
    return store.folder("baselines") / f"{name}.zip"


def read_baseline(name: str, path: Path) -> Baseline:
    if not path.is_file():
        known = [] if name.endswith(".zip") else [kept.stem for kept in path.parent.glob("*.zip")]
        hint = suggest(name, known) if known else "Make one with --eval-save-baseline."
        raise InputError(f"There is no baseline '{name}'. {hint}")
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
        if header["format"] != BASELINE_FORMAT:
            raise InputError(f"The baseline '{name}' is of a later format. Upgrade clingate.")
        scorecard = Scorecard.model_validate(header["scorecard"])
        return Baseline(
            path.name if name.endswith(".zip") else name,
            path,
            scorecard,
            Thresholds.model_validate(header["thresholds"]),
        )
    except _UNREADABLE:
        raise InputError(f"'{name}' is not a baseline, or it is damaged.") from None


def save_baseline(path: Path, scorecard: Scorecard, thresholds: Thresholds, store: Store) -> None:
    """Keep an evaluation in which every scenario that ran, ran whole."""
    if not scorecard.complete and path.is_file() and read_baseline(path.name, path).scorecard.complete:
        raise InputError("It would replace a complete baseline with one of only some scenarios.")
    header = {
        "format": BASELINE_FORMAT,
        "scorecard": scorecard.model_dump(mode="json", by_alias=True),
        "thresholds": thresholds.model_dump(mode="json", exclude_none=True),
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
