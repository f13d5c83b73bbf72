"""Compare files with the registry, by their bytes or by what they unpack to."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Literal

from clingate.core.files import file_digest
from clingate.data.open_data.registry import DataSet, OpenFile, data_sets

State = Literal["ok", "missing", "differs"]

# No table that lists an open data set's patients is larger.
_LARGEST_ROSTER = 32 << 20


def local_copy(data_set: DataSet, file: OpenFile) -> Path | None:
    """The file in the data folder, as published or after the user has packed or unpacked it."""
    bare = file.path.removesuffix(".gz")
    forms = [file.path] if bare.endswith(".tar") else [file.path, bare, bare + ".gz", file.saved_as]
    return next((path for form in forms if (path := data_set.folder / form).is_file()), None)


def state_of(data_set: DataSet, file: OpenFile) -> State:
    path = local_copy(data_set, file)
    if path is None:
        return "missing"
    return "ok" if matches(path, file) else "differs"


def matches(path: Path, file: OpenFile) -> bool:
    if file.parquet and (rows := parquet_as_json_lines(path)) is not None:
        return hashlib.sha256(rows).hexdigest() == file.sha256
    return file_digest(path) == file.sha256 or content_digest(path) == (file.content or file.sha256)


def parquet_as_json_lines(path: Path) -> bytes | None:
    """None unless the file is Parquet."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as table:
            return "".join(json.dumps(row, default=str) + "\n" for row in table.read().to_pylist()).encode()
    except (pa.ArrowException, OSError):
        return None


def is_published(path: Path) -> bool:
    """Whether a small table is one of an open data set's, wherever it is and whatever it is called."""
    if path.stat().st_size > _LARGEST_ROSTER:
        return False
    files = [file for data_set in data_sets().values() for file in data_set.files]
    return content_digest(path) in {file.content or file.sha256 for file in files}


def content_digest(path: Path) -> str | None:
    """A SHA-256 that repacking leaves unchanged, or None if the file cannot be unpacked."""
    with path.open("rb") as stream:
        if stream.read(2) != b"\x1f\x8b":
            return file_digest(path)
    try:
        with gzip.open(path) as unpacked:
            if ".tar.gz" in path.name:
                return _members_digest(unpacked.read())
            digest = hashlib.sha256()
            while chunk := unpacked.read(1 << 20):
                digest.update(chunk)
            return digest.hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError):
        return None


def _members_digest(content: bytes) -> str:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        lines = [
            f"{PurePosixPath(member.name)} {hashlib.sha256(stream.read()).hexdigest()}\n"
            for member in archive
            if member.isfile() and (stream := archive.extractfile(member))
        ]
    return hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()


def presence(data_set: DataSet) -> str:
    absent = [file for file in data_set.files if not local_copy(data_set, file)]
    if len(absent) == len(data_set.files):
        return "not fetched"
    return "present" if all(file.optional for file in absent) else "incomplete"
