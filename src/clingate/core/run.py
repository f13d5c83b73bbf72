"""The per-instance results of one system on one scenario, and their file format."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import pandas as pd

from clingate.core.about import warnings_in, with_warnings
from clingate.core.advice import advice_in
from clingate.core.errors import ClingateError
from clingate.core.record import Record
from clingate.core.scorecard import Guarantee

RUN_FORMAT = 1


class DamagedRunError(ClingateError):
    """A stored run fails its checksum, is cut short, or is of an unknown format."""


class Origin(Record):
    """Which computation a run came from. `evaluation` is unique to one call of pytest."""

    key: str = ""
    evaluation: str = ""
    computed: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """The per-item results of one system on one scenario, from which every metric is computed.

    Parameters
    ----------
    table : A row for each item. It must fit Parquet.
    facts : Whatever else the metrics need, as JSON values.
    seeds, device, guarantee : How it was computed, and under which differential-privacy guarantee.
    notes : Sentences for the report, which must hold no patient data.
    origin : Set by the store.
    provisional : Marks a run with gaps that another try may fill. The next evaluation computes it again.
    reads : Set by the engine. The files and the like that it read, which must be unchanged for its reuse.

    Examples
    --------
    >>> Run(pd.DataFrame({"safe": [True, False]}), seeds=(0,))
    """

    table: pd.DataFrame
    facts: Mapping[str, Any] = field(default_factory=dict)
    seeds: tuple[int, ...] = ()
    device: str = "cpu"
    guarantee: Guarantee | None = None
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)
    provisional: bool = False
    reads: Mapping[str, str] = field(default_factory=dict)


def run_bytes(run: Run) -> bytes:
    """Pack a run as a zip of `run.json` and `table.parquet`, whose checksums reveal any later damage."""
    header = {
        "format": RUN_FORMAT,
        "facts": dict(run.facts),
        "seeds": run.seeds,
        "device": run.device,
        "guarantee": run.guarantee and run.guarantee.model_dump(),
        "notes": run.notes,
        "warnings": warnings_in(run.notes),
        **({"advice": advice} if (advice := advice_in(run.notes)) else {}),
        "origin": run.origin.model_dump(),
        **({"reads": dict(run.reads)} if run.reads else {}),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("run.json", json.dumps(header, allow_nan=False))
        archive.writestr("table.parquet", run.table.to_parquet(index=False))
    return buffer.getvalue()


def read_run(stream: IO[bytes]) -> Run:
    """Unpack what `run_bytes` packed, or raise DamagedRunError."""
    try:
        with zipfile.ZipFile(stream) as archive:
            header = json.loads(archive.read("run.json"))
            if header["format"] != RUN_FORMAT:
                raise DamagedRunError(f"This release reads runs of format {RUN_FORMAT}. Upgrade clingate.")
            return Run(
                table=pd.read_parquet(io.BytesIO(archive.read("table.parquet"))),
                facts=header["facts"],
                seeds=tuple(header["seeds"]),
                device=header["device"],
                guarantee=header["guarantee"] and Guarantee(**header["guarantee"]),
                notes=with_warnings(header["notes"], header.get("warnings", ()), header.get("advice", ())),
                origin=Origin(**header["origin"]),
                reads=header.get("reads", {}),
            )
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError):
        raise DamagedRunError("A stored run is damaged.") from None
