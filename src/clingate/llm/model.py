"""A language model as tasks use it: a back end behind the store of its replies."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial

from clingate.llm.checkpoints import resident
from clingate.llm.interface import (
    Backend,
    Capabilities,
    Generate,
    ModelError,
    Prompt,
    Reply,
    Request,
    Score,
    Status,
)
from clingate.llm.replies import Identity, KeyValueCache, identify, key_of, reply_from, request_key
from clingate.llm.spec import ModelSpec
from clingate.store.runs import Store

_CAPABILITIES = "capabilities"
# Asking again may change these.
_NOT_KEPT = (Status.FAILED, Status.UNSUPPORTED)


class LanguageModel:
    """Give it all requests at once: it shares their prefixes, and stores each reply as it arrives.

    The back end is not touched while everything asked for is stored. With `fresh`, only what this
    evaluation stored is read. Without a `store`, nothing outlives the object.
    """

    def __init__(
        self, backend: Backend, identity: Identity, store: Store | None = None, *, fresh: bool = False
    ) -> None:
        self.identity = identity
        self._backend = backend
        self._shelf = KeyValueCache(store, identity.key, fresh=fresh)
        self._seen_live = self._gave_stored = False

    @property
    def capabilities(self) -> Capabilities:
        if not self._shelf.get([_CAPABILITIES]):
            self._meet_backend()
        return Capabilities(**self._shelf.get([_CAPABILITIES])[_CAPABILITIES])

    @property
    def loaded_bytes(self) -> int:
        """Weights that are in main memory already, which a rise in memory would miss."""
        return getattr(self._backend, "loaded_bytes", 0)

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Each prompt's length with its template. It fits if this and the reply's are within the context."""
        keys = [key_of("tokens", prompt) for prompt in prompts]
        counts = self._shelf.get(keys)
        if missing := {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in counts}:
            counted = dict(zip(missing, self._backend.count_tokens(list(missing.values())), strict=True))
            self._shelf.put(counted)
            counts |= counted
        return [counts[key] for key in keys]

    def score(self, requests: Sequence[Score]) -> list[Reply]:
        return self._replies(requests)

    def generate(self, requests: Sequence[Generate]) -> list[Reply]:
        """Completes text, and answers chats."""
        return self._replies(requests)

    def ask_live(self, requests: Sequence[Request]) -> list[Reply]:
        """For timing: neither reads nor writes the store, and keeps no prefix from one call to the next."""
        replies = {at: reply for ready in self._backend.answer(requests) for at, reply in ready.items()}
        return [replies[at] for at in range(len(requests))]

    def close(self) -> None:
        """The back end is left to whoever made it."""
        self._shelf.close()

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        keys = [request_key(request) for request in requests]
        stored = self._shelf.get(keys)
        if stored.keys() != set(keys) and self._meet_backend():
            stored = {}
        self._gave_stored |= bool(stored)
        replies = {key: replace(reply_from(record), stored=True) for key, record in stored.items()}
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in replies}
        asked, today = list(missing), datetime.datetime.now(datetime.UTC).date().isoformat()
        for ready in self._backend.answer(list(missing.values())) if missing else ():
            new = {asked[at]: replace(reply, date=today) for at, reply in ready.items()}
            self._shelf.put(
                {key: asdict(reply) for key, reply in new.items() if reply.status not in _NOT_KEPT}
            )
            replies |= new
        if replies.keys() != set(keys):
            raise ModelError("The back end left some requests without a reply.")
        return [replies[key] for key in keys]

    def _meet_backend(self) -> bool:
        """Notes what the back end can do. True if it now serves another model, whose replies are dropped."""
        if self._seen_live:
            return False
        now, before = self._backend.capabilities(), self._shelf.get([_CAPABILITIES]).get(_CAPABILITIES)
        replaced = before is not None and before["served_by"] != now.served_by
        if replaced:
            self._shelf.clear()
        self._shelf.put({_CAPABILITIES: asdict(now)})
        self._seen_live = True
        if replaced and self._gave_stored:
            raise ModelError(
                "The server now names another model than the one whose stored replies this run began with. "
                "Those replies were dropped: run again."
            )
        return replaced


@contextmanager
def open_model(
    spec: ModelSpec, store: Store | None = None, *, fresh: bool = False
) -> Iterator[LanguageModel]:
    """The model that `spec` names. It is loaded only if a reply is missing, and may stay loaded."""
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
