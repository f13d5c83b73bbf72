"""Recording what code reads while it runs, with an audit hook and wrappers for what Python does not audit."""

import importlib.util
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from clingate.core.files import store_folder
from clingate.store.code_identity import is_library, user_sources
from clingate.store.fingerprint import named_reads
from clingate.store.named_paths import inputs_at
from clingate.store.reads import INCIDENTAL, LOOKING, NETWORK, UNTRACKED, Reads, merged, state_of, unrecorded
from clingate.store.runs import Store

# A file of the user's, and the qualified name of a function in it, or "" for any.
Code = tuple[str, str]

_PROGRAM = f"{UNTRACKED} another process"
_STANDARD = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_OWN = str(Path(__file__).parent.parent) + os.sep
_INSTALLED = re.compile(r"[\\/](site|dist)-packages([\\/]|$)")
_LIBRARY_CODE = re.compile(r"\.(py[cd]?|so[.\d]*|dll|dylib)$|\.(dist|egg)-info")
_MACHINE = re.compile(r"/(proc|sys|dev(?!/shm))(/|$)")
# These read source and list folders for tracebacks and imports.
_BOOKKEEPING = ("linecache", "inspect", "importlib.metadata", "importlib_metadata", "threadpoolctl")
_NATIVE = {"xgboost", "pyarrow"}
# Libraries start these to learn about the machine.
_PROBES = re.compile(
    r"(uname|lscpu|sysctl|ldconfig|nvidia-smi|fc-list|wmic|powershell|gcc|ld|objdump)(\.exe)?"
)


@dataclass(eq=False)
class Recording:
    """What has been read so far. `made` are the paths that the code itself created, which are no input."""

    frame: FrameType
    stores: tuple[str, ...]
    seen: dict[str, str]
    only_named: set[str]
    made: set[str] = field(default_factory=set)
    imported: set[object] = field(default_factory=set)

    def discount_named(self, written: str) -> None:
        """Forget a path that was only named and is now written, as it is an output such as a log."""
        for output in self.only_named & {f"file {written}", f"folder {Path(written).parent}"}:
            self.seen.pop(output, None)

    def has_made(self, path: str) -> bool:
        """Tell whether the code created a path, or a folder that holds it."""
        return path in self.made or any(str(folder) in self.made for folder in Path(path).parents)


@dataclass(eq=False)
class _Process:
    """`by_code` has what the user's functions read in this evaluation, since they may keep it in memory."""

    recordings: list[Recording] = field(default_factory=list)
    evaluation: str = ""
    by_code: defaultdict[Code, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))


_PROCESS = _Process()


@contextmanager
def recording(store: Store, code: Collection[Code] = (), named: Reads | None = None) -> Iterator[Reads]:
    """Record what any thread reads within the block, on top of what `code` has read and what is `named`."""
    if store.transient:
        yield {}
        return
    _install()
    if _PROCESS.evaluation != store.evaluation:
        _PROCESS.evaluation = store.evaluation
        _PROCESS.by_code.clear()
    stores = tuple(f"{root.absolute()}{os.sep}" for root in (store.root, store_folder()))
    earlier, named = read_by(code), named or {}
    record = Recording(sys._getframe(2), stores, merged(named, earlier), named.keys() - earlier.keys())
    _PROCESS.recordings.append(record)
    try:
        yield record.seen
    finally:
        _PROCESS.recordings.remove(record)


def read_by(code: Collection[Code]) -> dict[str, str]:
    """Gather what these functions of the user's have read in this evaluation."""
    return merged(*(_PROCESS.by_code.get(place, {}) for place in code))


def read_so_far() -> dict[str, str]:
    """Return what the computation under way has read."""
    return dict(_PROCESS.recordings[-1].seen) if _PROCESS.recordings else {}


def depend_on(reads: Reads) -> None:
    """Add to the record of the computation under way, as when it takes something from a cache."""
    for record in _PROCESS.recordings:
        record.seen.update(merged(record.seen, reads))


@dataclass(frozen=True)
class _Caller:
    """The user's functions on the stack. A read is `direct` if no library stands between them and it."""

    code: list[Code]
    direct: bool
    modules: list[str]

    def note(self, read: str) -> None:
        for record in _PROCESS.recordings:
            record.only_named.discard(read)
            if read not in record.seen:
                record.seen[read] = state_of(read)
            for file, function in self.code:
                for place in ((file, function), (file, "")):
                    _PROCESS.by_code[place].setdefault(read, record.seen[read])


@cache
def _owner(file: str) -> str:
    if _INSTALLED.search(file) or file.startswith(_OWN):
        return "library"
    return "python" if file.startswith((*_STANDARD, "<")) else "user"


def _caller() -> _Caller | None:
    """Walk the stack. It is None if a library is being imported, or Python is looking at source."""
    code: list[Code] = []
    modules: list[str] = []
    direct, outermost = True, _PROCESS.recordings[0].frame
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame is not outermost:
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if _owner(file) == "user":
            code.append((file, frame.f_code.co_qualname))
        elif not code and module != __name__:
            importing = frame.f_code.co_name == "<module>" and file != "<string>"
            if importing or module.startswith(_BOOKKEEPING):
                return None
            # pytest's importer rewrites asserts on the user's behalf.
            direct &= _owner(file) == "python" or module.startswith("_pytest.assertion")
            modules.append(module)
        frame = frame.f_back
    return _Caller(code, direct and bool(code), modules)


def _absolute(path: Any) -> str | None:
    named = isinstance(path, str | bytes | os.PathLike)
    return str(Path(os.fsdecode(path)).absolute()) if named else None


def _read_path(kind: str, given: Any) -> None:
    path, record = _absolute(given), _PROCESS.recordings[-1]
    if path is None or _MACHINE.match(path):
        return
    if _owner(path) != "user" and (kind != "file" or _LIBRARY_CODE.search(path)):
        return
    if (caller := _caller()) is None or record.has_made(path):
        return
    importing = any("importlib._bootstrap" in name or "_pytest" in name for name in caller.modules)
    if kind != "file" and importing:
        return
    if (kind == "exists" and not caller.direct) or (
        not caller.code and f"{path}{os.sep}".startswith(record.stores)
    ):
        return
    if (place := Path(path)).parent.name == "__pycache__":
        path = str(place.parent.with_name(f"{place.name.partition('.')[0]}.py"))
    caller.note(f"{kind} {path}")
    if caller.code:
        # A copy of the project in another folder would read its own files.
        caller.note("cwd")


def _opened(given: Any, _mode: object, flags: int) -> None:
    if (path := _absolute(given)) is None:
        # Spawning a pool's worker raises no event but this, for the pipe to it.
        if (caller := _caller()) and caller.code and any(".popen_" in name for name in caller.modules):
            caller.note(_PROGRAM)
    elif flags & (os.O_TRUNC | os.O_WRONLY):
        for record in _PROCESS.recordings:
            if flags & os.O_TRUNC:
                record.made.add(path)
            record.discount_named(path)
        _creating(path)
    elif not (flags & os.O_CREAT and _creating(path)):
        _read_path("file", path)


def _creating(given: Any, *_: object) -> bool:
    if (path := _absolute(given)) is None or os.path.lexists(path):
        return False
    for record in _PROCESS.recordings:
        record.made.add(path)
    return True


def _renamed(source: Any, target: Any, *_: object) -> None:
    for record in _PROCESS.recordings:
        record.discount_named(_absolute(source) or "")
        record.discount_named(_absolute(target) or "")
        if record.has_made(_absolute(source) or ""):
            record.made.add(_absolute(target) or "")


def _connected(database: Any) -> None:
    name = os.fsdecode(database)
    name = unquote(urlsplit(name).path) if name.startswith("file:") else name
    for suffix in ("", "-wal") if name not in ("", ":memory:") else ():
        _read_path("file", name + suffix)


def _started(program: object = "", *_: object) -> None:
    if (caller := _caller()) is None or "platform" in caller.modules:
        return
    # A fork names no program, and runs the user's code only if that is under way.
    if caller.direct or (not _PROBES.fullmatch(Path(str(program)).name) if program else caller.code):
        caller.note(_PROGRAM)


def _dialled(*_: object) -> None:
    if (caller := _caller()) and caller.code:
        caller.note(NETWORK)


def _variable_read(_environment: object, name: str | bytes | None = None) -> None:
    if (caller := _caller()) is None or not caller.code:
        return
    if name is None:
        caller.note("variables")
    elif not INCIDENTAL.fullmatch(name := os.fsdecode(name)) or (
        caller.direct and name.startswith("CLINGATE_")
    ):
        caller.note(f"variable {name}")
        if caller.direct and os.path.isfile(value := os.environ.get(name, "")):  # noqa: PTH113
            _may_be_read(value)


def _expanded(given: Any) -> None:
    """XGBoost and Arrow expand `~` in a path just before their native code opens it."""
    if (
        (caller := _caller())
        and caller.code
        and {name.partition(".")[0] for name in caller.modules} & _NATIVE
    ):
        _may_be_read(os.path.expanduser(given))  # noqa: PTH111


def _may_be_read(given: Any) -> None:
    """Note a file or a folder that is handed to code which the hook may not see."""
    record = _PROCESS.recordings[-1]
    for path in inputs_at(Path(os.fsdecode(given)), Path(record.stores[0])):
        _read_path("folder" if path.is_dir() else "file", path)


def _imported_by_name(name: str, package: str | None = None, level: int = 0) -> None:
    """Note a module's files, since one that is loaded already is not opened again."""
    if (caller := _caller()) is None or not caller.code:
        return
    name = importlib.util.resolve_name("." * level + name, package)
    if is_library(name):
        if caller.direct:
            caller.note(f"library {name.partition('.')[0]}")
        return
    # A function may import for each row.
    if (asked := (name, *caller.code)) in (imported := _PROCESS.recordings[-1].imported):
        return
    imported.add(asked)
    for source in user_sources(name).values():
        _read_path("file", source)
        depend_on(earlier := read_by([(str(source), "")]))
        for read in earlier:
            caller.note(read)
    for read in named_reads(store=Path(_PROCESS.recordings[-1].stores[0]), modules=[name]):
        caller.note(read)


_EVENTS: dict[str, Callable[..., object]] = {
    "open": _opened,
    "os.mkdir": _creating,
    "os.rename": _renamed,
    "sqlite3.connect": _connected,
    "socket.connect": _dialled,
    "ctypes.dlopen": lambda name: _read_path("file", name if os.sep in str(name) else None),
    "import": lambda _module, extension, *_: _read_path("file", extension),
    **dict.fromkeys(("os.listdir", "os.scandir"), lambda path: _read_path("folder", path or ".")),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"), _started),
}


def _tell(listener: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    if _PROCESS.recordings and not LOOKING.now:
        with unrecorded():
            try:
                listener(*arguments)
            except Exception:  # It must not fail the code that reads, and must not pass for no read.
                depend_on({(read := f"{UNTRACKED} a read that could not be recorded"): state_of(read)})


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _tell(_EVENTS[event], arguments)


def _watch(owner: Any, name: str, listener: Callable[..., object]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def watched(*arguments: Any, **options: Any) -> Any:
        if _PROCESS.recordings and arguments:
            _tell(listener, arguments)
        return original(*arguments, **options)

    setattr(owner, name, watched)
    # shutil looks functions up in these.
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in able:
            able.add(watched)


@cache
def _install() -> None:
    sys.addaudithook(_hook)
    _watch(type(os.environ), "__getitem__", _variable_read)
    _watch(type(os.environ), "__iter__", _variable_read)
    _watch(os, "stat", lambda path: _read_path("exists", path))
    _watch(os.path, "expanduser", _expanded)
    # Every call of import_module goes through this, however the caller came by the function.
    _watch(sys.modules["importlib._bootstrap"], "_gcd_import", _imported_by_name)
