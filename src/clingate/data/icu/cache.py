"""Keep each extract in the private store until its files, the concept table or a reader changes."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from clingate.core.code_identity import code_digest
from clingate.core.errors import InputError
from clingate.core.files import mark_used, private_folder, replacing, store_folder
from clingate.core.flow import Flow
from clingate.data.icu.extract import Extract
from clingate.data.icu.layout import Files

_FORMAT = 2
_SAMPLED_BYTES = 1 << 16


def cached(name: str, files: Files, build: Callable[[], Extract]) -> Extract:
    """The extract that `build` makes of the files. Each name and place has one entry, the latest."""
    place = str(next(iter(files.values()))[0].resolve())
    entry = private_folder(store_folder() / "cohorts") / f"{name}-{_digest(place)[:16]}.extract"
    key = _key(files)
    if found := _load(entry, key):
        mark_used(entry)
        return found
    with FileLock(entry.with_suffix(".lock"), mode=0o600):
        if found := _load(entry, key):
            return found
        extract = build()
        if _key(files) != key:
            raise InputError(f"The files with {place} changed while being read. Let the download finish.")
        content = _encode(extract, key)
        with replacing(entry, private=True) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
        # Decoded again, so that the first caller gets the same column types as later ones.
        return _decode(content)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _key(files: Files) -> str:
    stamps = {table: [_stamp(path) for path in parts] for table, parts in files.items()}
    return _digest([_FORMAT, code_digest(Path(__file__).parent), stamps])


def _stamp(path: Path) -> list[object]:
    """What identifies a file's content without reading gigabytes. A gzip file ends with its checksum."""
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        ends = hashlib.sha256(stream.read(_SAMPLED_BYTES))
        stream.seek(max(status.st_size - _SAMPLED_BYTES, 0))
        ends.update(stream.read(_SAMPLED_BYTES))
    return [path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, ends.hexdigest()]


def _encode(extract: Extract, key: str) -> bytes:
    """A line with the key, a line of JSON, and the table and `implausible` side by side as Parquet."""
    facts = {
        "read": extract.flow.read,
        "excluded": extract.flow.excluded,
        "supplied": extract.supplied,
        "notes": extract.notes,
        "events_read": extract.events_read,
        "screened": [] if extract.implausible is None else list(extract.implausible),
    }
    frame = pd.concat([extract.table, extract.implausible], axis=1)
    table = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), table)
    return b"\n".join([key.encode(), json.dumps(facts).encode(), table.getvalue().to_pybytes()])


def _decode(content: bytes) -> Extract:
    _, line, table = content.split(b"\n", 2)
    facts = json.loads(line)
    flow = Flow(facts["read"], tuple((reason, rows) for reason, rows in facts["excluded"]))
    frame = pq.ParquetFile(pa.BufferReader(table)).read().to_pandas()
    screened = facts["screened"]
    return Extract(
        frame.drop(columns=screened),
        flow,
        tuple(facts["supplied"]),
        tuple(facts["notes"]),
        facts["events_read"],
        frame[screened] if screened else None,
    )


def _load(entry: Path, key: str) -> Extract | None:
    """The entry, unless it is absent, stale or damaged."""
    try:
        stored = entry.read_bytes()
    except FileNotFoundError:
        return None
    size = hashlib.sha256().digest_size
    checksum, content = stored[:size], stored[size:]
    sound = content.startswith(key.encode()) and hashlib.sha256(content).digest() == checksum
    return _decode(content) if sound else None
