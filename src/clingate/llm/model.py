"""A language model as tasks use it: a back end behind the store of its replies."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial

from clingate.llm import interface
from clingate.llm.checkpoints import resident
from clingate.llm.interface import Backend, Capabilities, Generate, Prompt, Reply, Request, Score, Status
from clingate.llm.replies import Identity, KeyValueCache, identify, key_of, reply_from, request_key
from clingate.llm.spec import ModelSpec
from clingate.store.runs import Store

_CAPABILITIES = "capabilities"
# Asking again may change these.
_NOT_STORED = (Status.FAILED, Status.UNSUPPORTED)


class LanguageModel:
    """A back end behind a cache, in which each reply is stored as it arrives.

    Give it all requests at once, so that they share prefixes. The back end is not touched while all are
    stored. With `fresh`, only what this evaluation stored is read. Without a `store`, nothing is kept.
    """

    def __init__(
        self, backend: Backend, identity: Identity, store: Store | None = None, *, fresh: bool = False
    ) -> None:
        self.identity = identity
        self._backend = backend
        self._cache = KeyValueCache(store, identity.key, fresh=fresh)
        self._backend_checked = self._gave_stored = False

    @property
    def capabilities(self) -> Capabilities:
        """What the model can do, from the cache if it is there."""
        if not self._cache.get([_CAPABILITIES]):
            self._check_backend()
        return Capabilities(**self._cache.get([_CAPABILITIES])[_CAPABILITIES])

    @property
    def loaded_bytes(self) -> int:
        """Weights that are in main memory already, which a rise in memory would miss."""
        return getattr(self._backend, "loaded_bytes", 0)

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Count each prompt's tokens with its template. The context must hold those and the reply's."""
        keys = [key_of("tokens", prompt) for prompt in prompts]
        counts = self._cache.get(keys)
        if missing := {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in counts}:
            counted = dict(zip(missing, self._backend.count_tokens(list(missing.values())), strict=True))
            self._cache.put(counted)
            counts |= counted
        return [counts[key] for key in keys]

    def score(self, requests: Sequence[Score]) -> list[Reply]:
        """Get the log-probability of each continuation."""
        return self._replies(requests)

    def generate(self, requests: Sequence[Generate]) -> list[Reply]:
        """Complete text, and answer chats."""
        return self._replies(requests)

    def ask_live(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask for timing: nothing is read from the cache or stored, and no prefix outlives the call."""
        replies = {at: reply for ready in self._backend.answer(requests) for at, reply in ready.items()}
        return [replies[at] for at in range(len(requests))]

    def close(self) -> None:
        """Close the cache. The back end is left to whoever made it."""
        self._cache.close()

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        keys = [request_key(request) for request in requests]
        stored = self._cache.get(keys)
        if stored.keys() != set(keys) and self._check_backend():
            stored = {}
        self._gave_stored |= bool(stored)
        replies = {key: replace(reply_from(record), stored=True) for key, record in stored.items()}
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in replies}
        asked, today = list(missing), datetime.datetime.now(datetime.UTC).date().isoformat()
        for ready in self._backend.answer(list(missing.values())) if missing else ():
            new = {asked[at]: replace(reply, date=today) for at, reply in ready.items()}
            lasting = {key: asdict(reply) for key, reply in new.items() if reply.status not in _NOT_STORED}
            self._cache.put(lasting)
            replies |= new
        if replies.keys() != set(keys):
            raise interface.ModelError("The back end left some requests without a reply.")
        return [replies[key] for key in keys]

    def _check_backend(self) -> bool:
        """Store the back end's capabilities. True if it serves a new model: old replies are then dropped."""
        if self._backend_checked:
            return False
        now, before = self._backend.capabilities(), self._cache.get([_CAPABILITIES]).get(_CAPABILITIES)
        replaced = before is not None and before["served_by"] != now.served_by
        if replaced:
            self._cache.clear()
        self._cache.put({_CAPABILITIES: asdict(now)})
        self._backend_checked = True
        if replaced and self._gave_stored:
            raise interface.ModelError(
                "The server now names another model than the one whose stored replies this run began with. "
                "Those replies were dropped: run again."
            )
        return replaced


@contextmanager
def open_model(
    spec: ModelSpec, store: Store | None = None, *, fresh: bool = False
) -> Iterator[LanguageModel]:
    """Open the model that `spec` names. It is loaded only if a reply is missing, and may stay loaded."""
    identity, make = identify(spec), partial(_backend, spec)
    local = resident((spec, identity.key), make, fills_device=spec.backend == "vllm")
    with (
        closing(make()) if spec.backend == "openai" else local as backend,
        closing(LanguageModel(backend, identity, store, fresh=fresh)) as model,
    ):
        yield model


def _backend(spec: ModelSpec) -> Backend:
    if spec.backend == "openai":
        from clingate.llm.openai.backend import Server

        return Server(spec)
    if spec.backend == "vllm":
        from clingate.llm.vllm import VllmEngine

        return VllmEngine(spec)
    from clingate.llm.hf.backend import Transformers

    return Transformers(spec)
