"""The `hf:` back end beside lm-eval and llama.cpp's server: the same model, prompts, precision and threads.

`python -m benchmarks.language ROW...` runs only the rows named.
"""

import argparse
import logging
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import psutil
import torch

from benchmarks import llama_server
from benchmarks.llama_server import Settings
from benchmarks.timing import against
from clingate.core.errors import ClingateError
from clingate.llm.checkpoints import checkpoint_folder, turn_telemetry_off
from clingate.llm.interface import Generate, Reply, Request, Score
from clingate.llm.model import open_model
from clingate.llm.spec import parse_spec
from clingate.text.datasets.sources import text_source
from clingate.text.items import Item

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ITEMS, SHOTS, REPLY_TOKENS = 24, 5, 32
# lm-eval's batch size is chosen on this many requests.
TRIAL_REQUESTS = 8
BATCH_SIZES = (1, 2, 4, 8)
# llama.cpp's settings are chosen on this many questions, after one that brings the prefix.
TRIAL_QUESTIONS = 4
SETTINGS = (
    Settings(slots=1, batch=512, flash_attention=True),
    Settings(slots=1, batch=2048, flash_attention=True),
    Settings(slots=4, batch=2048, flash_attention=True),
    Settings(slots=1, batch=512, flash_attention=False),
    Settings(slots=4, batch=512, flash_attention=False),
)
TOLERANCE = 1e-3
# llama.cpp's flash attention rounds keys and values to 16 bits, whatever its cache holds.
FLASH_TOLERANCE = 2e-2


class Cost(NamedTuple):
    """The seconds that some work took."""

    processor: float
    wall: float


class PeerRun(NamedTuple):
    """A peer's texts or log-probabilities, with their cost and the settings that gave them."""

    cost: Cost
    answers: list
    described: str
    tolerance: float = TOLERANCE


def _timed(work: Callable[[], list], process: psutil.Process | None = None) -> tuple[Cost, list]:
    """Time some work by the clock, and by the processor time of `process`, or else of this one."""
    times = (process or psutil.Process()).cpu_times
    before, start = times(), time.perf_counter()
    result = work()
    after, end = times(), time.perf_counter()
    return Cost(after.user + after.system - before.user - before.system, end - start), result


def _prompt(item: Item, examples: Sequence[Item], *, lettered: bool = False) -> str:
    def asked(shown: Item) -> str:
        question = " ".join(filter(None, (shown.context, shown.question)))
        options = [
            f"{letter}. {option}" for letter, option in zip(ascii_uppercase, shown.options, strict=False)
        ]
        return "\n".join([f"Question: {question}", *(options if lettered else ()), "Answer:"])

    def answer(shown: Item) -> str:
        return ascii_uppercase[shown.right_options[0]] if lettered else shown.references[0]

    return "".join(f"{asked(shown)} {answer(shown)}\n\n" for shown in examples) + asked(item)


def _options(item: Item, examples: Sequence[Item]) -> list[Request]:
    return [Score(_prompt(item, examples), f" {option}") for option in item.options]


def _letters(item: Item, examples: Sequence[Item]) -> list[Request]:
    prompt = _prompt(item, examples, lettered=True)
    return [Score(prompt, f" {letter}") for letter in ascii_uppercase[: len(item.options)]]


def _generation(item: Item, examples: Sequence[Item]) -> list[Request]:
    return [Generate(_prompt(item, examples), REPLY_TOKENS, stop=("\n",))]


class _LmEval:
    def __init__(self) -> None:
        turn_telemetry_off()
        from lm_eval.models.huggingface import HFLM

        logging.getLogger("lm_eval").setLevel(logging.ERROR)
        self._model = HFLM(str(checkpoint_folder(MODEL)), device="cpu", dtype="float32")
        for warming in (Score("Warm", " up"), Generate("Warm up", 2)):
            self.answers([warming], 1)

    def answers(self, requests: Sequence[Request], batch_size: int) -> list:
        from lm_eval.api.instance import Instance

        self._model.batch_size_per_gpu = batch_size
        if isinstance(requests[0], Score):
            asked = [Instance("loglikelihood", {}, (each.prompt, each.continuation), 0) for each in requests]
            return [logprob for logprob, _ in self._model.loglikelihood(asked, disable_tqdm=True)]
        settings = {"until": ["\n"], "max_gen_toks": REPLY_TOKENS, "do_sample": False}
        asked = [Instance("generate_until", {}, (each.prompt, settings), 0) for each in requests]
        return self._model.generate_until(asked, disable_tqdm=True)

    def best_batch_size(self, requests: Sequence[Request]) -> int:
        # Neighbours in length, as in its own batches. Other requests would charge it for padding.
        ordered = sorted(requests, key=lambda each: len(each.prompt))
        some = ordered[max(0, len(ordered) - TRIAL_REQUESTS) // 2 :][:TRIAL_REQUESTS]
        return min(BATCH_SIZES, key=lambda size: _timed(lambda: self.answers(some, size))[0].processor)


_loaded_lm_eval = cache(_LmEval)


def _lm_eval(requests: Sequence[Request], quick: bool) -> PeerRun:
    peer = _loaded_lm_eval()
    size = 1 if quick else peer.best_batch_size(requests)
    return PeerRun(*_timed(lambda: peer.answers(requests, size)), f"lm-eval at batch size {size}")


def _llama_cpp(requests: Sequence[Request], quick: bool) -> PeerRun:
    program, threads = llama_server.find_program(), torch.get_num_threads()
    prompts = list(dict.fromkeys(request.prompt for request in requests))
    first = [request for request in requests if request.prompt == prompts[0]]
    some = [request for request in requests if request.prompt in prompts[1 : 1 + TRIAL_QUESTIONS]]

    def foreseen_seconds(settings: Settings) -> float:
        with llama_server.serving(program, model, settings, threads) as server:
            opening, _ = _timed(lambda: server.answers(first), server.process)
            rest, _ = _timed(lambda: server.answers(some), server.process)
        return opening.processor + rest.processor * (len(prompts) - 1) / TRIAL_QUESTIONS

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.gguf")
        llama_server.write_gguf(checkpoint_folder(MODEL), model)
        best = SETTINGS[0] if quick else min(SETTINGS, key=foreseen_seconds)
        # A new server, whose cache is empty.
        with llama_server.serving(program, model, best, threads) as server:
            cost, answers = _timed(lambda: server.answers(requests), server.process)
            build = f"{server.version()} ({llama_server.kernels(model)})"
    described = f"llama.cpp {build} with {best}, which computed {server.computed:,} prompt tokens"
    return PeerRun(cost, answers, described, FLASH_TOLERANCE if best.flash_attention else TOLERANCE)


class Row(NamedTuple):
    """One comparison. `requests` makes those of one question, after its examples."""

    data: str
    shots: int
    requests: Callable[[Item, Sequence[Item]], list[Request]]
    peer: Callable[[Sequence[Request], bool], PeerRun]


ROWS = {
    "five-shot-options": Row("medqa", SHOTS, _options, _lm_eval),
    "five-shot-generation": Row("medqa", SHOTS, _generation, _lm_eval),
    "zero-shot-options": Row("medqa", 0, _options, _lm_eval),
    "zero-shot-generation": Row("medqa", 0, _generation, _lm_eval),
    "short-prefix-options": Row("medmcqa", SHOTS, _options, _lm_eval),
    "llama-letters": Row("medqa", SHOTS, _letters, _llama_cpp),
    "llama-generation": Row("medqa", SHOTS, _generation, _llama_cpp),
}


def agreement(requests: Sequence[Request], replies: Sequence[Reply], peer: PeerRun) -> str:
    """Say how well the two sides agree. If they do not, their times are not of the same work: raise."""
    pairs = list(zip(replies, peer.answers, strict=True))
    if isinstance(requests[0], Score):
        gaps = [abs(reply.logprob - logprob) for reply, logprob in pairs]
        agree, said = all(gap <= peer.tolerance for gap in gaps), f"log-probabilities within {max(gaps):.1e}"
    else:
        same = sum(reply.text == text for reply, text in pairs)
        agree, said = same == len(pairs), f"{same} of {len(pairs)} texts equal"
    if not agree:
        raise RuntimeError(f"clingate disagrees with {peer.described}: {said}")
    return said


def run(quick: bool = False, names: Sequence[str] = tuple(ROWS)) -> Iterator[tuple[str, str]]:
    yield "Threads on each side", str(torch.get_num_threads())
    with open_model(parse_spec(f"hf:{MODEL}", device="cpu")) as ours:
        # Neither side is timed while it loads.
        ours.ask_live([Score("Warm", " up"), Generate("Warm up", 2)])
        for name in names:
            row = ROWS[name]
            drawn = random.Random(0).sample(text_source(row.data).load().items, SHOTS + ITEMS)
            examples, items = drawn[: row.shots], drawn[SHOTS : SHOTS + (2 if quick else ITEMS)]
            requests = [request for item in items for request in row.requests(item, examples)]
            peer = row.peer(requests, quick)
            cost, replies = _timed(partial(ours.ask_live, requests))
            figures = (
                f"processor time {against(cost.processor, peer.cost.processor)}",
                f"wall time {against(cost.wall, peer.cost.wall)}",
                agreement(requests, replies, peer),
                peer.described,
            )
            yield f"{name}, {len(items)} questions of {row.data}", "; ".join(figures)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.language")
    parser.add_argument("rows", nargs="+", choices=ROWS, metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument(
        "--quick", action="store_true", help="two questions and no trial, to check that they run"
    )
    arguments = parser.parse_args()
    try:
        for title, figures in run(arguments.quick, arguments.rows):
            print(f"{title}: {figures}", flush=True)
    except ClingateError as error:
        sys.exit(f"Not run: {error}")


if __name__ == "__main__":
    main()
