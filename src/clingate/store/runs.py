"""The private folder in which each run is computed once and kept, and the terms of access to it."""

import datetime
import io
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from clingate.core.errors import ClingateError, InputError
from clingate.core.files import mark_used, private_folder, replacing, store_folder, write_text
from clingate.core.run import DamagedRunError, Origin, Run, read_run, run_bytes
from clingate.core.vocabulary import REMOTE_KEY
from clingate.store.reads import unchanged

DIED = "The process that was computing this run died. It may have run out of memory."
_PRUNING = "pruning.lock"


class RunFailedError(ClingateError):
    """A system or its data failed. The message is safe to share."""


@dataclass(frozen=True)
class Store:
    """The store as one evaluation sees it. Its workers share `evaluation`, and so a scratch folder.

    A `transient` one keeps no run, and is not written to unless there is a warning or a failure to log.
    `revision` is the id and the revision of the scenario that it serves, if it serves only one.
    """

    root: Path = field(default_factory=store_folder)
    evaluation: str = field(default_factory=lambda: uuid.uuid4().hex)
    transient: bool = False
    revision: tuple[str, str] | None = None

    def folder(self, *names: str) -> Path:
        """Return a folder of the store, made private if it is new."""
        return private_folder(self.root.joinpath(*names))

    @property
    def scratch(self) -> Path:
        """The folder of what serves only this evaluation."""
        return self.folder("scratch", self.evaluation)

    def clear_scratch(self) -> None:
        """Remove this evaluation's scratch folder."""
        shutil.rmtree(self.root / "scratch" / self.evaluation, ignore_errors=True)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the store from being pruned during an evaluation, and then clear its scratch folder."""
        mark = self.folder("active") / f"{self.evaluation}.lock"
        with ExitStack() as stack:
            stack.callback(mark.unlink, missing_ok=True)
            with FileLock(self.root / _PRUNING, mode=0o600):
                stack.enter_context(FileLock(mark, mode=0o600))
            stack.callback(self.clear_scratch)
            yield

    @contextmanager
    def unused(self) -> Iterator[None]:
        """Keep any evaluation from starting within the block. It is an error if one is running."""
        marks = self.folder("active")
        with FileLock(self.root / _PRUNING, mode=0o600):
            for mark in marks.glob("*.lock"):
                try:
                    with FileLock(mark, mode=0o600, timeout=0):
                        pass
                except Timeout:
                    raise InputError(
                        "An evaluation is using the store. Try again when it has ended."
                    ) from None
                mark.unlink(missing_ok=True)
            yield

    def has(self, key: str, *, fresh: bool = False) -> bool:
        """Tell whether a run is stored. With `fresh`, only one of this evaluation counts."""
        return self._usable(key, fresh) is not None

    def run(
        self,
        key: str,
        compute: Callable[[], Run],
        *,
        fresh: bool = False,
        keep: bool = True,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> Run:
        """Return the run under `key`, computing it if no other process has done so.

        A failure is remembered until the evaluation ends, so twenty cases do not repeat it.
        """
        if self.transient:
            return compute()
        try:
            path = (self.folder("runs") if keep else self.scratch) / f"{key}.zip"
            lock = FileLock(path.with_suffix(".lock"), mode=0o600)
            try:
                held = lock.acquire(timeout=0)
            except Timeout:
                before_waiting()
                held = lock.acquire()
            with held:
                return self._usable(key, fresh) or self._computed(path, compute)
        except OSError as error:
            raise RunFailedError(f"The run cannot be written to the store: {error.strerror}.") from None

    def find(self, key: str) -> Run | None:
        """Return a stored run, or one in this evaluation's scratch folder. A damaged one counts as absent."""
        stored = self._with_reads(key)
        # Its record has local paths, and a baseline may be shared.
        return stored and replace(stored, reads={})

    def _with_reads(self, key: str) -> Run | None:
        return self._read(self.scratch / f"{key}.zip") or self._read(self.folder("runs") / f"{key}.zip")

    def _usable(self, key: str, fresh: bool) -> Run | None:
        stored = self._with_reads(key)
        if stored is None or stored.origin.evaluation == self.evaluation:
            return stored
        return stored if not fresh and unchanged(stored.reads) else None

    def _computed(self, path: Path, compute: Callable[[], Run]) -> Run:
        failure = self.scratch / f"{path.stem}.failed"
        if failure.exists():
            raise RunFailedError(failure.read_text(encoding="utf-8"))
        # Written first: a process that is killed cannot say so afterwards.
        write_text(failure, DIED, private=True)
        try:
            run = compute()
            if run.provisional:
                path.unlink(missing_ok=True)
            run = self._write(self.scratch / path.name if run.provisional else path, path.stem, run)
        except ClingateError as error:
            with suppress(OSError):
                write_text(failure, str(error), private=True)
            raise
        failure.unlink()
        return run

    def _write(self, path: Path, key: str, run: Run) -> Run:
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        origin = Origin(key=key, evaluation=self.evaluation, computed=now)
        try:
            content = run_bytes(replace(run, origin=origin))
        except (TypeError, ValueError) as error:
            needs = "Its table must fit Parquet, and its facts must be finite JSON values"
            raise RunFailedError(f"The run cannot be stored ({type(error).__name__}). {needs}.") from None
        with replacing(path, private=True) as scratch:
            scratch.write_bytes(content)
        # Read back, so that a fresh run and a stored one give the very same numbers.
        return read_run(io.BytesIO(content))

    @staticmethod
    def _read(path: Path) -> Run | None:
        try:
            with path.open("rb") as stream:
                run = read_run(stream)
        except (FileNotFoundError, DamagedRunError):
            return None
        mark_used(path)
        return run


@dataclass(frozen=True)
class Access:
    """The terms on which a task may open a model.

    Replies are kept in `store`; with `fresh`, older ones are ignored. `restricted` data may leave this
    machine only for the base URLs that are `permitted`.
    """

    store: Store | None = None
    fresh: bool = False
    restricted: bool = True
    permitted: tuple[str, ...] = ()

    def require_permission(self, address: str) -> None:
        """Refuse a server that may not be sent the data. Call it before any contact with a remote one."""
        if self.restricted and address.rstrip("/") not in (url.rstrip("/") for url in self.permitted):
            raise InputError(
                f"The data is restricted, and {address} is not on this machine, so nothing was sent. If the "
                f'data\'s agreement allows it, add {REMOTE_KEY} = ["{address}"] to the pytest settings in '
                "pyproject.toml."
            )
