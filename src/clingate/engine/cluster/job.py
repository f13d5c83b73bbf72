"""A run packed for another machine with the user's own modules, and what a worker does with it."""

from __future__ import annotations

import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from clingate.core.errors import ClingateError, import_extra
from clingate.core.files import file_digest
from clingate.core.run import Run, read_run, run_bytes
from clingate.engine.containment import capture_private_output
from clingate.engine.run_spec import RunSpec
from clingate.measure.shards import Paused, Script, following
from clingate.store.code_identity import is_library, library_version, own_source_digest, own_sources
from clingate.store.fingerprint import named_files
from clingate.store.runs import RunFailedError, Store

# The user's own modules, sent along with each order.
#
# A worker may lack them, or have older copies on its disk or in its memory. What is sent comes first.


@dataclass(frozen=True, repr=False)
class OwnCode:
    """Each module's file and its content, by the module's name."""

    sources: Mapping[str, tuple[Path, bytes]]

    def install(self, evaluation: str) -> None:
        if _IMPORTER.evaluation != evaluation:
            for name in _IMPORTER.sources:
                sys.modules.pop(name, None)
            _IMPORTER.evaluation, _IMPORTER.sources = evaluation, {}
        for name in self.sources.keys() - _IMPORTER.sources.keys():
            sys.modules.pop(name, None)
            _IMPORTER.sources[name] = self.sources[name]
        if _IMPORTER not in sys.meta_path:
            sys.meta_path.insert(0, _IMPORTER)


def own_code() -> OwnCode:
    """Those that are loaded, with all that they may import."""
    loaded = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    tops = {name.partition(".")[0] for name, file in loaded.items() if file and not name.startswith("__")}
    own_tops = {top for top in tops if not is_library(top)}
    files = {
        name: Path(str(file))
        for name, file in loaded.items()
        if name.partition(".")[0] in own_tops and str(file).endswith(".py") and not _is_installed(str(file))
    }
    files = {name: path for module in files for name, path in own_sources(module).items()} | files
    return OwnCode({name: (path, path.read_bytes()) for name, path in files.items() if path.is_file()})


def _is_installed(file: str) -> bool:
    """A library may give one of its modules a name that no search would find."""
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts)) or file.startswith(
        sys.base_prefix + "/lib"
    )


@dataclass(eq=False)
class _Importer:
    evaluation: str = ""
    sources: dict[str, tuple[Path, bytes]] = field(default_factory=dict)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.sources:
            # A folder with no __init__.py.
            holds_some = any(other.startswith(f"{name}.") for other in self.sources)
            return ModuleSpec(name, None, is_package=True) if holds_some else None
        file = self.sources[name][0]
        spec = ModuleSpec(name, self, origin=str(file))  # type: ignore[arg-type]
        spec.has_location = True
        spec.submodule_search_locations = [str(file.parent)] if file.stem == "__init__" else None
        return spec

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file, source = self.sources[module.__name__]
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))


_IMPORTER = _Importer()


# An order packed for another machine, with what that machine must match for the run to be the same.

_ALWAYS = ("numpy", "pandas", "scipy", "sklearn", "torch", "transformers")
_OWN_PACKAGES = (
    "core",
    "engine",
    "imported",
    "io",
    "llm",
    "measure",
    "privacy",
    "stats",
    "store",
    "tabular",
    "text",
)


@dataclass(frozen=True, repr=False, eq=False)
class SerializedRun:
    """The order stays pickled, so that no log of Dask's can show its data."""

    evaluation: str
    pickled: bytes
    code: OwnCode
    versions: Mapping[str, str]
    folder: Path
    files: Mapping[Path, str]
    identity: str | None

    def opened(self) -> RunSpec:
        """Called on a worker. A run made with other code or files would be stored under a false key."""
        for name, version in self.versions.items():
            if _version(name) not in ("", version):
                raise RunFailedError(
                    f"A worker has {name} {_version(name)}, and this machine has {version}. "
                    "Install the same environment on both."
                )
        if self.folder.is_dir():
            os.chdir(self.folder)
        for path, digest in self.files.items():
            if path.is_file() and file_digest(path) != digest:
                raise RunFailedError(f"A worker's copy of {path.name} differs from the one on this machine.")
        self.code.install(self.evaluation)
        order: RunSpec = pickle.loads(self.pickled)
        if _identity(order) != self.identity:
            raise RunFailedError("A worker's copy of the model differs from the one on this machine.")
        return order


def pack(order: RunSpec, evaluation: str) -> SerializedRun:
    modules: set[str] = set()

    class Packer(import_extra("cloudpickle", "dask").Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: object) -> Any:
            if isinstance(thing, Store):
                return _store_there, (thing.evaluation,)
            if isinstance(thing, type) or callable(thing):
                modules.add(str(getattr(thing, "__module__", None) or "builtins").partition(".")[0])
            return super().reducer_override(thing)

    stream = io.BytesIO()
    Packer(stream).dump(order)
    system = order.system
    names = {"python", "clingate", *_ALWAYS, *system.libraries, *filter(is_library, modules)}
    versions = {name: version for name in sorted(names) if (version := _version(name))}
    files = named_files(system.factory, dict(system.settings))
    return SerializedRun(
        evaluation, stream.getvalue(), own_code(), versions, Path.cwd(), files, _identity(order)
    )


def _store_there(evaluation: str) -> Store:
    return Store(evaluation=evaluation)


def _identity(order: RunSpec) -> str | None:
    return order.system.identity(order.system.settings) if order.system.identity else None


@cache
def _version(name: str) -> str:
    if name == "python":
        return ".".join(map(str, sys.version_info[:2]))
    if name == "clingate":
        return f"with the source hash {own_source_digest(*_OWN_PACKAGES)[:12]}"
    return library_version(name)


# What a worker does. It raises nothing, so that no traceback with data reaches the scheduler.

# Seeds, thread limits and standard output belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, repr=False)
class Job:
    """`known` has, for each finished call of `spread`, the pickled results of its jobs."""

    parcel: SerializedRun
    restricted: bool
    known: tuple[tuple[bytes, ...], ...] = ()
    wanted: range = range(0)


@dataclass(frozen=True, repr=False)
class JobResult:
    """A `failure`; or a whole `run`; or the `pieces` at which the run paused, with some `results`."""

    failure: str | None = None
    run: bytes | None = None
    provisional: bool = False
    pieces: int = 0
    results: bytes = b""
    seconds: float = 0.0

    def unpacked_run(self) -> Run:
        return read_run(io.BytesIO(self.run or b""))


def do_job(job: Job) -> JobResult:
    store = Store(evaluation=job.parcel.evaluation)
    try:
        with _ONE_AT_A_TIME, capture_private_output(store, "A worker", restricted=job.restricted):
            return _answer(job, store)
    except ClingateError as error:
        return JobResult(failure=str(error))


def _answer(job: Job, store: Store) -> JobResult:
    start, order = time.perf_counter(), job.parcel.opened()
    known = tuple([result for part in call for result in pickle.loads(part)] for call in job.known)
    try:
        with following(Script(known, job.wanted)):
            run = order.execute(store, lambda _step: None)
    except Paused as pause:
        results = pickle.dumps(pause.results)
        return JobResult(pieces=pause.pieces, results=results, seconds=time.perf_counter() - start)
    return JobResult(run=run_bytes(run), provisional=run.provisional, seconds=time.perf_counter() - start)
