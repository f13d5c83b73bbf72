"""The `vllm:` back end: vLLM's offline engine, given token ids."""

import math
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from filelock import FileLock

from clingate.core.device import VISIBLE_GPUS
from clingate.core.errors import InputError, import_extra
from clingate.core.files import private_folder, store_folder
from clingate.llm.checkpoints import DTYPES, described, free_memory, turn_telemetry_off
from clingate.llm.interface import MOST_ALTERNATIVES, Generate, ModelError, Reply, Request, Score, Status
from clingate.llm.replies import key_of
from clingate.llm.spec import ModelSpec
from clingate.llm.tokens import Draft, Encoded, LocalBackend, sampling_seed, scored

_ENVIRONMENT = {
    # Without a host address, vLLM finds its own by opening a socket toward a public one.
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    # Choosing the device has started CUDA's driver, which a forked worker could then not use.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}
# As `max_model_len`: the model's whole context, or as much of it as the cache holds.
_AS_MUCH_AS_FITS = -1
# Replies are stored after each call, so a killed run loses at most this many.
_REQUESTS_PER_CALL = 512
_NEVER = -100.0
_ABNORMAL = Reply(Status.FAILED, detail="The engine did not finish the request normally.")


class VllmEngine(LocalBackend):
    """A Backend that runs a checkpoint in vLLM."""

    def __init__(self, spec: ModelSpec) -> None:
        if spec.device not in ("auto", "cpu", "cuda", "cuda:0"):
            raise InputError(
                f"vLLM cannot be given the device {spec.device}. Set CUDA_VISIBLE_DEVICES instead."
            )
        super().__init__(spec)
        self._held = ExitStack()

    @cached_property
    def _vllm(self) -> Any:
        turn_telemetry_off()
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        return import_extra("vllm", "vllm")

    @cached_property
    def _engine(self) -> Any:
        # An engine claims most of the GPU's memory, so others on that GPU wait their turn.
        name = f"vllm-{key_of(platform.node(), os.environ.get(VISIBLE_GPUS))}.lock"
        lock = FileLock(private_folder(store_folder() / "devices") / name, mode=0o600, is_singleton=True)
        self._held.enter_context(lock)
        vllm = self._vllm
        try:
            return self._started(vllm)
        except (ValueError, RuntimeError, OSError) as error:  # It has seen no prompt, so its message is safe.
            raise ModelError(f"vLLM does not start. {described(error)}") from None

    def _started(self, vllm: Any) -> Any:
        return vllm.LLM(
            model=str(self._folder),
            dtype=DTYPES[self._spec.chosen_precision],
            tensor_parallel_size=self._spec.tensor_parallel,
            gpu_memory_utilization=self._spec.gpu_memory,
            max_model_len=self._vocabulary.context_length if self._spec.context_length else _AS_MUCH_AS_FITS,
            enforce_eager=self._spec.chosen_device == "cpu",
            seed=0,
            # The checkpoint's own settings would change the sampling.
            generation_config="vllm",
            max_logprobs=MOST_ALTERNATIVES,
            logprobs_mode="raw_logprobs",
        )

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Yield replies by position, one call of the engine at a time."""
        # One over-long prompt would make the engine raise for its whole call. A Score generates a token.
        usable, rejected = self._vocabulary.encode_all(requests, after_score=1)
        yield rejected
        if not usable:
            return
        # Timing relies on no prefix outliving a call. A Score reads none from the cache.
        self._engine.reset_prefix_cache()
        room = self._engine.model_config.max_model_len
        # A failure, which is not stored: another GPU may have the room.
        no_room = Reply(
            Status.FAILED,
            detail=f"The engine has room for {room} tokens. Raise `gpu_memory` or `tensor_parallel`.",
        )
        order = [at for at, encoded in usable.items() if _length(requests[at], encoded) <= room]
        yield dict.fromkeys(usable.keys() - set(order), no_room)
        for start in range(0, len(order), _REQUESTS_PER_CALL):
            batch = order[start : start + _REQUESTS_PER_CALL]
            outputs = self._engine.generate(
                [{"prompt_token_ids": [*usable[at].prompt, *usable[at].continuation]} for at in batch],
                [self._sampling(requests[at], usable[at]) for at in batch],
                use_tqdm=False,
            )
            yield {
                at: self._reply(requests[at], usable[at], output)
                for at, output in zip(batch, outputs, strict=True)
            }

    def close(self) -> None:
        """Shut the engine down, and let others have the GPU."""
        with self._held:
            if engine := vars(self).pop("_engine", None):
                with suppress(AttributeError):  # Not part of vLLM's public interface.
                    engine.llm_engine.engine_core.shutdown()
                del engine
                free_memory()

    def _sampling(self, request: Request, encoded: Encoded) -> Any:
        if isinstance(request, Score):
            return self._vllm.SamplingParams(max_tokens=1, temperature=0, prompt_logprobs=0, detokenize=False)
        # The engine would also stop within a model's thinking.
        thinks = self._vocabulary.may_think and not isinstance(request.prompt, str)
        schema, constraint = request.json_schema, self._vllm.sampling_params.StructuredOutputsParams
        return self._vllm.SamplingParams(
            max_tokens=request.max_tokens,
            temperature=request.temperature,
            seed=sampling_seed(request, encoded.prompt),
            stop=[] if thinks else list(request.stop),
            stop_token_ids=sorted(self._vocabulary.end_ids),
            logit_bias=None if encoded.barred is None else {encoded.barred: _NEVER},
            skip_special_tokens=False,
            logprobs=request.alternatives,
            structured_outputs=None if schema is None else constraint(json=dict(schema)),
        )

    def _reply(self, request: Request, encoded: Encoded, output: Any) -> Reply:
        if output.outputs[0].finish_reason not in ("stop", "length"):
            return _ABNORMAL
        if isinstance(request, Generate):
            return self._generated(request, encoded, output.outputs[0])
        # Each entry is keyed by token id, and the first is None.
        entries = list(output.prompt_logprobs or ())[len(encoded.prompt) :]
        pairs = list(zip(encoded.continuation, entries, strict=False))
        is_whole = len(entries) == len(encoded.continuation)
        if not is_whole or any(token not in (entry or ()) for token, entry in pairs):
            return _ABNORMAL
        return scored(encoded, math.fsum(entry[token].logprob for token, entry in pairs))

    def _generated(self, request: Generate, encoded: Encoded, completion: Any) -> Reply:
        draft = Draft(request, encoded, self._vocabulary)
        for token, entry in zip(completion.token_ids, completion.logprobs, strict=True):
            if draft.alternatives_wanted:
                draft.offer((other, value.logprob) for other, value in entry.items())
            draft.add(token, entry[token].logprob)
            if draft.done:
                break
        return draft.reply()


def _length(request: Request, encoded: Encoded) -> int:
    written = request.max_tokens if isinstance(request, Generate) else 1
    return len(encoded.prompt) + len(encoded.continuation) + written
