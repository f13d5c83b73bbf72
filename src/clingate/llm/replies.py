"""The store of replies: a file for each model's identity, and in it a record for each request's key."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from clingate.llm.checkpoints import MISTRAL_TOKENIZER, checkpoint_digest, checkpoint_folder
from clingate.llm.interface import (
    Generate,
    Message,
    Reply,
    Request,
    Score,
    Status,
    ToolCall,
    Usage,
    wants_direct_answer,
)
from clingate.llm.spec import ModelSpec
from clingate.llm.template import DATE, template_traits
from clingate.store.code_identity import library_digest
from clingate.store.reads import NETWORK, SERVER, merged, unchanged
from clingate.store.recording import depend_on, read_so_far
from clingate.store.runs import RunFailedError, Store

# Part of every stored reply's key, so changing it makes every user pay for their replies again. Change it
# only when a back end would send the same request differently, or read another reply from the same answer.
_REPLY_VERSION = "a71a9ff8c00fa5de0092ba074a76639ac06985b026e1eb3e857cd2f14bbd90e0"
_LIBRARIES = {"hf": ("transformers", "tokenizers", "torch"), "vllm": ("vllm", "transformers", "tokenizers")}
_FORMAT = "v1"
_KEYS_PER_QUERY = 500
_READS, _REVISION = "reads", "first revision of "
_TABLE = "CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, evaluation TEXT, record TEXT) WITHOUT ROWID"


@dataclass(frozen=True)
class Identity:
    """What tells one model's replies from another's: a `key` for runs, and `facts` for their provenance.

    It is not `pinned` if the weights may change while the key stays, as behind a server. It `thinks` if
    its chat template deals with thinking.
    """

    key: str
    facts: Mapping[str, str] = field(default_factory=dict)
    pinned: bool = True
    own_code: bool = False
    thinks: bool = False


def identify(spec: ModelSpec) -> Identity:
    """Identify a model without loading it or asking its server. A missing hub model is downloaded."""
    common = [_REPLY_VERSION, spec.backend, spec.context_length]
    if spec.backend == "openai":
        facts = {"backend": spec.backend, "address": spec.base_url, "revision": spec.revision or "not stated"}
        facts |= spec.thinking_facts
        return Identity(key_of(*common, spec.name, facts), facts, pinned=spec.revision is not None)
    folder = checkpoint_folder(spec.name, spec.revision)
    dated, thinks = template_traits(Path(folder))
    facts = {
        "backend": spec.backend,
        # Covers the tokenizer, the chat template and the configuration too, and not the place on the disk.
        "weights": checkpoint_digest(folder),
        "precision": spec.chosen_precision,
        "device": spec.chosen_device.partition(":")[0],
        **spec.thinking_facts,
        **({"date in prompts": DATE.date().isoformat()} if dated else {}),
    }
    libraries = [library_digest(name) for name in _LIBRARIES[spec.backend]]
    if Path(folder, MISTRAL_TOKENIZER).is_file() and find_spec("mistral_common"):
        libraries.append("with its template")  # Under the plain key, the model is stored as having none.
    return Identity(key_of(*common, facts, libraries), facts, thinks=thinks)


def key_of(*parts: object) -> str:
    """Hash JSON values, requests and messages into the key of a stored record."""
    return hashlib.sha256(json.dumps(parts, default=keyed_fields, sort_keys=True).encode()).hexdigest()


def request_key(request: Request, *, thinks: bool = False) -> str:
    """The key under which a request's reply is stored, for a model that `thinks` or does not."""
    if thinks and wants_direct_answer(request):  # Under the plain key, options were scored within thinking.
        return key_of("after thinking", request_key(request))
    return key_of("Score" if isinstance(request, Score) else "Generate", request)


def keyed_fields(part: object) -> dict[str, Any]:
    """What a key holds of a request, or of a part of one.

    Paid replies are stored under these names. List a new field only where it differs from its default.
    """
    match part:
        case Generate():
            return {
                "prompt": part.prompt,
                "max_tokens": part.max_tokens,
                "stop": part.stop,
                "fixed_length": part.fixed_length,
                "temperature": part.temperature,
                "seed": part.seed,
                "tools": part.tools,
                "alternatives": part.alternatives,
                "json_schema": part.json_schema,
            }
        case Score():
            return {"prompt": part.prompt, "continuation": part.continuation}
        case Message():
            return {
                "role": part.role,
                "content": part.content,
                "tool_calls": part.tool_calls,
                "tool_call_id": part.tool_call_id,
            }
        case ToolCall():
            return {"name": part.name, "arguments": part.arguments, "id": part.id}
        case Mapping():
            return dict(part)
    raise TypeError(f"A {type(part).__name__} cannot be part of a key.")


def reply_from(record: Mapping[str, Any]) -> Reply:
    """Rebuild a reply from its stored record."""
    typed = {
        "status": Status(record["status"]),
        "alternatives": tuple(map(tuple, record["alternatives"])),
        "usage": Usage(**record["usage"]),
        "tool_calls": tuple(ToolCall(**call) for call in record["tool_calls"]),
    }
    return Reply(**{**record, **typed})


class KeyValueCache:
    """JSON records in SQLite: a write is whole or absent after a kill, and workers may share the file.

    The records of the user's `own_code` are dropped once something that it read has changed.
    """

    def __init__(
        self, store: Store | None, name: str, *, fresh: bool = False, own_code: bool = False
    ) -> None:
        self._evaluation = store.evaluation if store else ""
        self._fresh = fresh
        self._path = store.folder("replies", _FORMAT) / f"{name}.sqlite" if store else None
        with self._explained():
            self._database = self._open()
            self._prefix = self._prefix_for(*store.revision) if store and store.revision else ""
        self._own_code, self._reads_kept = own_code and store is not None, dict[str, str]()
        self.was_stale = self._own_code and self._drop_if_stale()

    def get(self, keys: Sequence[str], *, this_evaluation: bool = False) -> dict[str, Any]:
        """Read the records of those keys that have one, or only those that `this_evaluation` wrote."""
        records, fresh = {}, self._fresh or this_evaluation
        for key, evaluation, record in self._rows([self._prefix + key for key in keys]):
            if not fresh or evaluation == self._evaluation:
                records[key.removeprefix(self._prefix)] = json.loads(record)
        return records

    def put(self, records: Mapping[str, Any]) -> None:
        """Write records, replacing any with the same keys."""
        rows = [(self._prefix + key, self._evaluation, json.dumps(record)) for key, record in records.items()]
        with self._explained(), self._database:
            if self._own_code and (reads := read_so_far()) != self._reads_kept:
                # Another worker may be adding to the record too.
                self._database.execute("BEGIN IMMEDIATE")
                self._reads_kept, known = reads, [json.loads(row[2]) for row in self._rows([_READS])]
                # What is behind a connection is what `version` vouches for.
                lasting = {
                    read: state
                    for read, state in merged(*known, reads).items()
                    if read not in (NETWORK, SERVER)
                }
                rows.append((_READS, self._evaluation, json.dumps(lasting)))
            self._database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)

    def clear(self, *, only_earlier: bool = False) -> None:
        """Delete every record, or those of earlier evaluations."""
        query = "DELETE FROM kept WHERE key NOT LIKE ? AND evaluation IS NOT ?"
        with self._explained(), self._database:
            self._database.execute(query, (f"{_REVISION}%", self._evaluation if only_earlier else None))

    def close(self) -> None:
        """Close the file."""
        self._database.close()

    def _rows(self, keys: Sequence[str]) -> Iterator[tuple[str, str, str]]:
        with self._explained():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                batch = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT * FROM kept WHERE key IN ({','.join('?' * len(batch))})"
                yield from self._database.execute(query, batch).fetchall()

    def _prefix_for(self, scenario: str, revision: str) -> str:
        """Give a scenario keys of its own once its revision is not the first that used this file."""
        key = _REVISION + scenario
        with self._database:
            self._database.execute(
                "INSERT OR IGNORE INTO kept VALUES (?, '', ?)", (key, json.dumps(revision))
            )
        ((_, _, first),) = self._rows([key])
        return "" if json.loads(first) == revision else f"{key_of(scenario, revision)} "

    def _drop_if_stale(self) -> bool:
        """Drop the records if what was read for them has changed. If not, the run under way depends on it."""
        for _, evaluation, record in self._rows([_READS]):
            if evaluation != self._evaluation and not unchanged(json.loads(record)):
                self.clear(only_earlier=True)
                return True
            depend_on(json.loads(record))
        return False

    def _open(self) -> sqlite3.Connection:
        if self._path is None:
            return _connect(":memory:")
        with FileLock(self._path.with_suffix(".lock"), mode=0o600):
            self._path.touch(mode=0o600)  # Also marks it as used, for pruning.
            return _connect(str(self._path))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            remedy = "If the disk is not full, delete that file"
            raise RunFailedError(f"The replies in {self._path} cannot be used ({error}). {remedy}.") from None


def _connect(path: str) -> sqlite3.Connection:
    # The default journal, since a write-ahead log does not work on a network file system.
    database = sqlite3.connect(path, timeout=120)
    database.execute(_TABLE)
    return database
