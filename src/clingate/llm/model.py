"""A language model as tasks use it: a back end behind the store of its replies."""

import datetime
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial

from clingate.llm import interface
from clingate.llm.checkpoints import resident
from clingate.llm.interface import Backend, Capabilities, Generate, Prompt, Reply, Request, Score, Status
from clingate.llm.recheck import read_again, still_given, thinking_apart
from clingate.llm.replies import Identity, KeyValueCache, identify, key_of, reply_from, request_key
from clingate.llm.spec import ModelSpec
from clingate.store.reads import SERVER, state_of
from clingate.store.recording import depend_on
from clingate.store.runs import Store

_CAPABILITIES = "capabilities"
# Asking again may change these.
_NOT_STORED = (Status.FAILED, Status.UNSUPPORTED)
_LEAST_RECHECKED, _ONE_IN = 20, 20
# Not seeded, so that each evaluation checks other replies.
_CHANCE = random.SystemRandom()


class LanguageModel:
    """A back end behind a cache, in which each reply is stored as it arrives.

    Give it all requests at once, so that they share prefixes. The back end is not touched while all are
    stored. With `fresh`, only what this evaluation stored is read. Without a `store`, nothing is kept.
    The stored replies of a model that is not pinned are used only if it still gives a sample of them.
    """

    def __init__(
        self, backend: Backend, identity: Identity, store: Store | None = None, *, fresh: bool = False
    ) -> None:
        self.identity = identity
        self._backend = backend
        self._cache = KeyValueCache(store, identity.key, fresh=fresh, own_code=identity.own_code)
        self._store, self._rechecked = store, 0
        # The tokens that its latest replies needed beyond their requests' own.
        self.recent_rooms: list[int] = []
        self._laps: list[float] | None = None
        self._backend_checked = self._gave_stored = self._gave_unchecked = False
        self.timings_dropped = 0
        if self._cache.was_stale:
            self._drop_timings()
        if not identity.pinned:
            depend_on({SERVER: state_of(SERVER)})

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

    def is_stored(self, requests: Sequence[Request]) -> list[bool]:
        """Tell which requests have a stored reply."""
        keys = [request_key(request, thinks=self.identity.thinks) for request in requests]
        stored = self._cache.get(keys)
        return [key in stored for key in keys]

    def stored_replies(
        self, requests: Sequence[Request], usable: Callable[[Reply], bool]
    ) -> list[Reply | None]:
        """Give the stored replies that are `usable` and still hold, and None for every other request."""
        keys = [request_key(request, thinks=self.identity.thinks) for request in requests]

        def read() -> dict[str, Reply]:
            records = read_again(self._cache.get(keys), dict(zip(keys, requests, strict=True)))
            replies = {key: replace(reply_from(record), stored=True) for key, record in records.items()}
            return {key: reply for key, reply in replies.items() if usable(reply)}

        if (replies := read()) and not self.identity.pinned:
            self._recheck({key: one for key, one in zip(keys, requests, strict=True) if key in replies})
            replies = read()
        self._gave_stored |= bool(replies)
        return list(map(replies.get, keys))

    def rooms_given(self, requests: Sequence[Generate]) -> list[int]:
        """Give the tokens that were last added to each request's own, so that its reply can be found."""
        keys = [key_of("room", request) for request in requests]
        rooms = self._cache.get(keys)
        return [rooms.get(key, 0) for key in keys]

    def keep_rooms(self, rooms: Sequence[tuple[Generate, int]]) -> None:
        """Store the tokens that are added to each request's own."""
        if rooms:
            self._cache.put({key_of("room", request): room for request, room in rooms})

    def ask_live(self, requests: Sequence[Request]) -> list[Reply]:
        """Ask for timing: nothing is read from the cache or stored, and no prefix outlives the call."""
        replies = {at: reply for ready in self._backend.answer(requests) for at, reply in ready.items()}
        return [replies[at] for at in range(len(requests))]

    @contextmanager
    def stopwatch(self) -> Iterator[list[float]]:
        """Collect the seconds that the back end takes over each batch, without those spent on the cache."""
        self._laps = []
        try:
            yield self._laps
        finally:
            self._laps = None

    def close(self) -> None:
        """Close the cache. The back end is left to whoever made it."""
        self._cache.close()

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        keys = [request_key(request, thinks=self.identity.thinks) for request in requests]
        if not self.identity.pinned:
            self._recheck(dict(zip(keys, requests, strict=True)))
        stored = read_again(self._cache.get(keys), dict(zip(keys, requests, strict=True)))
        if stored.keys() != set(keys) and self._check_backend():
            stored = {}
        self._gave_stored |= bool(stored)
        replies = {key: replace(reply_from(record), stored=True) for key, record in stored.items()}
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in replies}
        asked, today = list(missing), datetime.datetime.now(datetime.UTC).date().isoformat()
        for ready in self._answer(list(missing.values())) if missing else ():
            new = {asked[at]: replace(reply, date=today) for at, reply in ready.items()}
            new = {key: thinking_apart(reply, missing[key]) for key, reply in new.items()}
            lasting = {key: asdict(reply) for key, reply in new.items() if reply.status not in _NOT_STORED}
            self._cache.put(lasting)
            replies |= new
        if replies.keys() != set(keys):
            raise interface.ModelError("The back end left some requests without a reply.")
        return [replies[key] for key in keys]

    def _answer(self, requests: Sequence[Request]) -> Iterable[Mapping[int, Reply]]:
        if self._laps is None:
            return self._backend.answer(requests)
        start = time.perf_counter()
        answers = list(self._backend.answer(requests))
        self._laps.append(time.perf_counter() - start)
        return answers

    def _recheck(self, requests: Mapping[str, Request]) -> None:
        """Ask again for a sample of the replies of earlier evaluations, and drop them all if it differs."""
        recent = self._cache.get(list(requests), this_evaluation=True)
        earlier = read_again(self._cache.get([key for key in requests if key not in recent]), requests)
        if not earlier or self._check_backend():
            return
        # Rounded at random, so that many small calls are sampled at the same rate as one large call.
        share = math.floor(len(earlier) / _ONE_IN + _CHANCE.random())
        size = min(len(earlier), max(_LEAST_RECHECKED - self._rechecked, share))
        sample = _CHANCE.sample(list(earlier), size)
        self._rechecked += size
        if still_given([(requests[key], reply_from(earlier[key])) for key in sample], self.ask_live):
            self._cache.put({key: earlier[key] for key in sample})
            self._gave_unchecked |= size < len(earlier)
            return
        self._cache.clear(only_earlier=True)
        self._drop_timings()
        if self._gave_unchecked:
            raise interface.StaleRepliesError(
                "The server's replies have changed, and the stored ones were dropped: run again."
            )

    def _drop_timings(self) -> None:
        with closing(KeyValueCache(self._store, f"{self.identity.key}-timings")) as timings:
            timings.clear(only_earlier=True)
        self.timings_dropped += 1

    def _check_backend(self) -> bool:
        """Store the back end's capabilities. True if it serves a new model: old replies are then dropped."""
        if self._backend_checked:
            return False
        now, before = self._backend.capabilities(), self._cache.get([_CAPABILITIES]).get(_CAPABILITIES)
        replaced = before is not None and before["served_by"] != now.served_by
        if replaced:
            self._cache.clear()
            self._drop_timings()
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
