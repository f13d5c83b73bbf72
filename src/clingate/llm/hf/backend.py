"""The `hf:` back end: loading a network, and fitting its batches into memory."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from clingate.core.errors import import_extra
from clingate.llm.checkpoints import free_memory, language_model_class, load_network
from clingate.llm.interface import Generate, Reply, Request, Status
from clingate.llm.spec import ModelSpec
from clingate.llm.tokens import Draft, Encoded, LocalBackend

if TYPE_CHECKING:
    from clingate.llm.hf.decoding import FastPath, PlainPath

_CPU_BUDGET, _GPU_BUDGET, _LEAST_BUDGET = 1024, 4096, 16
_NO_MEMORY = Reply(Status.FAILED, detail="There is not enough memory for this request, even alone.")


class Transformers(LocalBackend):
    """A Backend that runs a checkpoint with transformers, in this process."""

    def __init__(self, spec: ModelSpec, *, share_prefixes: bool = True) -> None:
        super().__init__(spec)
        self._share_prefixes = share_prefixes
        self._budget = spec.batch_tokens or (_CPU_BUDGET if spec.chosen_device == "cpu" else _GPU_BUDGET)
        self.loaded_bytes = 0

    @cached_property
    def path(self) -> FastPath | PlainPath:
        """The network, loaded on first use, behind the fastest path that suits it."""
        spec, kind = self._spec, language_model_class(self._vocabulary.config)
        network = load_network(
            kind, self._folder, spec.chosen_device, spec.chosen_precision, spec.tensor_parallel
        )
        self.loaded_bytes = network.get_memory_footprint() if self._spec.chosen_device == "cpu" else 0
        from clingate.llm.hf.decoding import FastPath, PlainPath, can_share_prefixes
        from clingate.llm.onednn import use_onednn

        if self._share_prefixes and can_share_prefixes(network.config):
            return FastPath(use_onednn(network))
        return PlainPath(network)

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Yield replies by position, halving the tokens of a batch whenever memory runs out."""
        waiting, rejected = self._vocabulary.encode_all(requests)
        yield rejected
        budget = self._budget
        while waiting and not (yield from self._attempt(requests, waiting, budget)):
            if budget <= _LEAST_BUDGET:
                # The longest cannot be run at all, which is no reason to starve the others.
                longest = max(waiting, key=lambda at: len(waiting[at].prompt + waiting[at].continuation))
                del waiting[longest]
                yield {longest: _NO_MEMORY}
            budget = max(budget // 2, _LEAST_BUDGET)
        if budget > _LEAST_BUDGET:
            self._budget = budget

    def close(self) -> None:
        """Free the network."""
        self.loaded_bytes = 0
        if vars(self).pop("path", None):
            free_memory()

    def _attempt(
        self, requests: Sequence[Request], waiting: dict[int, Encoded], budget: int
    ) -> Generator[Mapping[int, Reply], None, bool]:
        """Yield replies, and take their requests out of `waiting`. Returns False if memory ran out."""
        drafts = {
            at: Draft(request, encoded, self._vocabulary)
            for at, encoded in waiting.items()
            if isinstance(request := requests[at], Generate)
        }
        scores = {at: encoded for at, encoded in waiting.items() if at not in drafts}
        path, torch = self.path, import_extra("torch", "hf")

        @torch.inference_mode()  # type: ignore[untyped-decorator]
        def work() -> Iterator[dict[int, Reply]]:
            yield from path.score(scores, budget) if scores else ()
            yield from path.generate(drafts, budget) if drafts else ()

        try:
            for ready in filter(None, work()):
                for at in ready:
                    del waiting[at]
                yield ready
            return True
        except (MemoryError, RuntimeError) as error:
            if not _is_lack_of_memory(error):
                raise
        free_memory()
        return False


def _is_lack_of_memory(error: Exception) -> bool:
    """Tell a lack of memory by its message, since only CUDA has an exception for it."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "invalid buffer size")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)
