"""A run packed for another machine with the user's own modules, and what a worker does with it."""

from __future__ import annotations

import io
import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from clingate.core.errors import ClingateError, import_extra
from clingate.core.files import file_digest
from clingate.core.run import run_bytes
from clingate.engine.planner import RunSpec
from clingate.measure.shards import Paused, ShardPlan, under_plan
from clingate.store.code_identity import (
    RUN_CODE,
    is_library,
    library_version,
    own_source_digest,
    user_sources,
)
from clingate.store.containment import capture_private_output
from clingate.store.fingerprint import named_files
from clingate.store.reads import Reads
from clingate.store.recording import recording
from clingate.store.runs import RunFailedError, Store

_ALWAYS = ("numpy", "pandas", "scipy", "sklearn", "torch", "transformers")


@dataclass(frozen=True, repr=False, eq=False)
class SerializedRun:
    """A pickled run, whose data no log of Dask's can show, and what a worker must match to compute it."""

    evaluation: str
    pickled: bytes
    user_code: Mapping[str, tuple[Path, bytes]]
    versions: Mapping[str, str]
    folder: Path
    files: Mapping[Path, str]
    identity: str | None

    def unpack(self) -> RunSpec:
        """Unpack the spec on a worker, unless other code or files there would falsify the run's key."""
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
        _IMPORTER.install(self.user_code, self.evaluation)
        spec: RunSpec = pickle.loads(self.pickled)
        if _identity(spec) != self.identity:
            raise RunFailedError("A worker's copy of the model differs from the one on this machine.")
        return spec


def pack(spec: RunSpec, evaluation: str) -> SerializedRun:
    """Pickle a run's spec, and note the code, the libraries and the files that it depends on."""
    modules: set[str] = set()

    class Packer(import_extra("cloudpickle", "dask").Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: object) -> Any:
            if isinstance(thing, Store):
                return _store_there, (thing.evaluation, thing.revision)
            if isinstance(thing, type) or callable(thing):
                modules.add(str(getattr(thing, "__module__", None) or "builtins").partition(".")[0])
            return super().reducer_override(thing)

    stream = io.BytesIO()
    Packer(stream).dump(spec)
    system = spec.system
    names = {"python", "clingate", *_ALWAYS, *system.libraries, *filter(is_library, modules)}
    versions = {name: version for name in sorted(names) if (version := _version(name))}
    files = named_files(system.factory, dict(system.settings))
    return SerializedRun(
        evaluation, stream.getvalue(), _user_code(), versions, Path.cwd(), files, _identity(spec)
    )


def _store_there(evaluation: str, revision: tuple[str, str] | None) -> Store:
    return Store(evaluation=evaluation, revision=revision)


def _identity(spec: RunSpec) -> str | None:
    return spec.system.identity(spec.system.settings) if spec.system.identity else None


@cache
def _version(name: str) -> str:
    if name == "python":
        return ".".join(map(str, sys.version_info[:2]))
    if name == "clingate":
        return f"with the source hash {own_source_digest(*RUN_CODE, 'engine')[:12]}"
    return library_version(name)


# Seeds, thread limits and standard output belong to the whole process.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, repr=False)
class Job:
    """One call of a run on a worker. `finished` has the pickled results of earlier `parallel_map` calls."""

    serialized: SerializedRun
    restricted: bool
    finished: tuple[tuple[bytes, ...], ...] = ()
    wanted: range = range(0)


@dataclass(frozen=True, repr=False)
class JobResult:
    """A `failure`; or a whole `run`; or the number of `shards` at which it paused, with some `results`."""

    failure: str | None = None
    run: bytes | None = None
    provisional: bool = False
    shards: int = 0
    results: bytes = b""
    seconds: float = 0.0
    reads: Reads = field(default_factory=dict)


def do_job(job: Job) -> JobResult:
    """Do a job on a worker. It raises nothing, so that no traceback with data reaches the scheduler."""
    store = Store(evaluation=job.serialized.evaluation)
    try:
        with (
            _ONE_AT_A_TIME,
            capture_private_output(store, "A worker", restricted=job.restricted),
            _IMPORTER.noting_imports(),
        ):
            return _execute(job, store)
    except ClingateError as error:
        return JobResult(failure=str(error))


def _execute(job: Job, store: Store) -> JobResult:
    start = time.perf_counter()
    # The user's modules are imported here, and the spec's code inherits what they read.
    with recording(store):
        spec = job.serialized.unpack()
    finished = tuple([result for part in call for result in pickle.loads(part)] for call in job.finished)
    try:
        with recording(store, spec.code) as reads, under_plan(ShardPlan(finished, job.wanted)):
            run = spec.execute(store, lambda _step: None)
    except Paused as pause:
        results = pickle.dumps(pause.results)
        return JobResult(
            shards=pause.shards, results=results, seconds=time.perf_counter() - start, reads=reads
        )
    return JobResult(run=run_bytes(run), provisional=run.provisional, seconds=time.perf_counter() - start)


def _user_code() -> dict[str, tuple[Path, bytes]]:
    """Gather the file and content of the user's loaded modules, and of all that they may import."""
    modules = dict(sys.modules)
    loaded = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in modules.items()}
    tops = {name.partition(".")[0] for name, file in loaded.items() if file and not name.startswith("__")}
    user_tops = {top for top in tops if not is_library(top)}
    files = {
        name: Path(str(file))
        for name, file in loaded.items()
        if name.partition(".")[0] in user_tops and str(file).endswith(".py") and not _is_installed(str(file))
    }
    files = {name: path for module in files for name, path in user_sources(module).items()} | files
    return {name: (path, path.read_bytes()) for name, path in files.items() if path.is_file()}


def _is_installed(file: str) -> bool:
    """Tell a library's file by its path, since its module may have a name that no search would find."""
    in_packages = bool({"site-packages", "dist-packages"} & set(Path(file).parts))
    return in_packages or file.startswith(sys.base_prefix + "/lib")


@dataclass(eq=False)
class _Importer:
    """Imports the user's modules from the sources that were sent with a run."""

    evaluation: str = ""
    sources: dict[str, tuple[Path, bytes]] = field(default_factory=dict)
    from_disk: set[str] = field(default_factory=set)

    def install(self, sources: Mapping[str, tuple[Path, bytes]], evaluation: str) -> None:
        """Import these modules before any older copies on the worker's disk or in its memory."""
        if self.evaluation != evaluation:
            for name in (*self.sources, *self.from_disk):
                sys.modules.pop(name, None)
            self.evaluation, self.sources, self.from_disk = evaluation, {}, set()
        for name in sources.keys() - self.sources.keys():
            sys.modules.pop(name, None)
            self.sources[name] = sources[name]
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    @contextmanager
    def noting_imports(self) -> Iterator[None]:
        """Note the user's modules that a job finds by itself, which the next evaluation must load anew."""
        before = set(sys.modules)
        try:
            yield
        finally:
            for name in sys.modules.keys() - before:
                file = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
                if file.endswith(".py") and not _is_installed(file) and not is_library(name):
                    self.from_disk.add(name)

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
