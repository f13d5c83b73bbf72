"""The open data sets: their registry, and fetching, verifying and opening their files."""

import csv
import gzip
import hashlib
import io
import json
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import yaml
from pydantic import StringConstraints

from clingate.core.errors import InputError, suggest
from clingate.core.files import data_folder, file_digest, replacing
from clingate.core.record import ConfigModel
from clingate.io.folders import is_gzip, naming_file_errors

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]

State = Literal["ok", "missing", "differs"]

# No table that lists an open data set's patients is larger.
_LARGEST_PATIENT_TABLE = 32 << 20

_TIMEOUT_SECONDS = 30


class OpenFile(ConfigModel):
    """One file. open_data.yaml explains the fields."""

    path: str
    sha256: Digest
    content: Digest | None = None
    url: str | None = None
    zip_member: str | None = None
    parquet: bool = False
    optional: bool = False

    @property
    def saved_as(self) -> str:
        """The path of a download."""
        return str(PurePosixPath(self.path).with_suffix(".parquet")) if self.parquet else self.path


class DataSet(ConfigModel):
    """An open data set's entry in the registry."""

    name: str
    title: str
    licence: str
    credit: str
    url: str
    files: tuple[OpenFile, ...]

    @property
    def folder(self) -> Path:
        """Where its files are kept on this machine."""
        return data_folder() / self.name

    @property
    def citation(self) -> str:
        """The credit and the licence, as a report gives them."""
        return f"{self.credit} ({self.licence})"

    def address(self, file: OpenFile) -> str:
        """Where one of its files is published."""
        return file.url or self.url + file.path


@cache
def data_sets() -> Mapping[str, DataSet]:
    """The registry, by name, as open_data.yaml lists it."""
    # Every evaluation reads this, and the C parser is ten times as fast.
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    listed = yaml.load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"), loader)
    return {name: DataSet(name=name, **entry) for name, entry in listed.items()}


def data_set_named(name: str) -> DataSet:
    """Look up a data set by a name that the user gave."""
    if name not in data_sets():
        raise InputError(f"There is no open data set '{name}'. {suggest(name, data_sets())}")
    return data_sets()[name]


def file_names(name: str) -> list[str]:
    """The paths of the files that the data set cannot do without."""
    return [file.path for file in data_set_named(name).files if not file.optional]


def published_bytes(name: str, path: str | None = None) -> bytes:
    """The unpacked content of a file, by default of the set's only one, checked against the registry."""
    data_set = data_set_named(name)
    (file,) = (file for file in data_set.files if path in (None, file.path))
    fetch = f"`clingate data fetch {name}`"
    with naming_file_errors():
        copy = local_copy(data_set, file)
        if copy is None:
            raise InputError(
                f"{data_set.folder / file.path} does not exist. "
                f"Run {fetch}, or set CLINGATE_DATA to the folder that holds {name}."
            )
        # This also keeps other text, which could be restricted, from being shown as open data.
        if not matches(copy, file):
            raise InputError(
                f"{copy} is not the published file. Delete it and run {fetch}, "
                "or give it to the scenario as a file of your own."
            )
        content = (file.parquet and _parquet_as_json_lines(copy)) or copy.read_bytes()
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def json_lines(name: str, path: str | None = None) -> list[dict[str, Any]]:
    """The records of a published JSON Lines file."""
    return [json.loads(line) for line in published_bytes(name, path).split(b"\n") if line.strip()]


def csv_rows(name: str, path: str | None = None, header: list[str] | None = None) -> list[dict[str, str]]:
    """The rows of a published CSV file. `header` is for one that has none."""
    lines = io.StringIO(published_bytes(name, path).decode("utf-8-sig"), newline="")
    return list(csv.DictReader(lines, header))


def presence(data_set: DataSet) -> str:
    """Say whether the data set's files are here, without reading them."""
    absent = [file for file in data_set.files if not local_copy(data_set, file)]
    if len(absent) == len(data_set.files):
        return "not fetched"
    return "present" if all(file.optional for file in absent) else "incomplete"


def local_copy(data_set: DataSet, file: OpenFile) -> Path | None:
    """The file in the data folder, as published or after the user has packed or unpacked it."""
    bare = file.path.removesuffix(".gz")
    forms = [file.path] if bare.endswith(".tar") else [file.path, bare, bare + ".gz", file.saved_as]
    return next((path for form in forms if (path := data_set.folder / form).is_file()), None)


def state_of(data_set: DataSet, file: OpenFile) -> State:
    """Compare the local copy of a file with the registry."""
    path = local_copy(data_set, file)
    return "missing" if path is None else "ok" if matches(path, file) else "differs"


def matches(path: Path, file: OpenFile) -> bool:
    """Whether a file is the published one, by its bytes or by what it unpacks to."""
    if file.parquet and (rows := _parquet_as_json_lines(path)) is not None:
        return hashlib.sha256(rows).hexdigest() == file.sha256
    return file_digest(path) == file.sha256 or content_digest(path) == (file.content or file.sha256)


def _parquet_as_json_lines(path: Path) -> bytes | None:
    """The rows as JSON Lines, or None unless the file is Parquet."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as table:
            return "".join(json.dumps(row, default=str) + "\n" for row in table.read().to_pylist()).encode()
    except (pa.ArrowException, OSError):
        return None


def is_published(path: Path) -> bool:
    """Whether a small table is one of an open data set's, wherever it is and whatever it is called."""
    if path.stat().st_size > _LARGEST_PATIENT_TABLE:
        return False
    files = [file for data_set in data_sets().values() for file in data_set.files]
    return content_digest(path) in {file.content or file.sha256 for file in files}


def content_digest(path: Path) -> str | None:
    """A SHA-256 that repacking leaves unchanged, or None if the file cannot be unpacked."""
    if not is_gzip(path):
        return file_digest(path)
    try:
        with gzip.open(path) as unpacked:
            if ".tar.gz" in path.name:
                return _members_digest(unpacked.read())
            return hashlib.file_digest(unpacked, "sha256").hexdigest()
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


def fetch_file(data_set: DataSet, file: OpenFile) -> bool:
    """Download a file, which appears whole and verified or not at all. Returns whether it was needed.

    A copy that is already there is never touched.
    """
    if local_copy(data_set, file):
        return False
    target, address = data_set.folder / file.saved_as, data_set.address(file)
    inside = f"{file.zip_member} from " if file.zip_member else ""
    by_hand = f"To do it by hand, save {inside}{address} as {target}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as scratch:
            problem = _download(address, scratch) or _unzip(scratch, file.zip_member)
            if problem or not matches(scratch, file):
                problem = problem or "its checksum is not the registry's"
                raise InputError(f"Could not fetch {data_set.name}/{file.path}: {problem}. {by_hand}")
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. Set CLINGATE_DATA to a folder that you can write to."
        ) from None
    return True


def _download(address: str, scratch: Path) -> str | None:
    """Download to `scratch`. Returns what went wrong, if anything."""
    import pooch

    try:
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 16)(address, str(scratch), None)
    except OSError as error:
        # The errors of requests are OSErrors with a `response`; any other is the disk's.
        if not hasattr(error, "response"):
            raise
        if error.response is not None:
            return f"the server answered {error.response.status_code}"
        return f"the connection failed ({type(error).__name__})"
    return None


def _unzip(scratch: Path, member: str | None) -> str | None:
    """Replace a zip archive by one of its members. Returns what went wrong, if anything."""
    if member is None:
        return None
    try:
        with zipfile.ZipFile(scratch) as archive:
            names = [name for name in archive.namelist() if PurePosixPath(name).name == member]
            if not names:
                return f"the archive lacks {member}"
            content = archive.read(names[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        return "the download is not a sound zip archive"
    scratch.write_bytes(content)
    return None
