"""The `hf:` back end beside lm-eval on MedQA: the same model, prompts, precision and threads."""

import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence

from benchmarks.timing import against
from clingate.llm.checkpoints import checkpoint_folder, turn_telemetry_off
from clingate.llm.interface import Generate, Request, Score
from clingate.llm.model import LanguageModel, open_model
from clingate.llm.spec import parse_spec
from clingate.text.datasets.sources import text_source
from clingate.text.items import Item

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ITEMS, SHOTS, REPLY_TOKENS = 24, 5, 32
# lm-eval's batch size is chosen on this many requests.
TRIAL_REQUESTS = 8
BATCH_SIZES = (1, 2, 4, 8)
TOLERANCE = 1e-3


def _prompt(item: Item, examples: Sequence[Item]) -> str:
    def asked(each: Item) -> str:
        return f"Question: {' '.join(filter(None, (each.context, each.question)))}\nAnswer:"

    return "".join(f"{asked(each)} {each.references[0]}\n\n" for each in examples) + asked(item)


def _timed(work: Callable[[], list]) -> tuple[float, list]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


class _Peer:
    def __init__(self) -> None:
        turn_telemetry_off()
        from lm_eval.models.huggingface import HFLM

        logging.getLogger("lm_eval").setLevel(logging.ERROR)
        self._model = HFLM(str(checkpoint_folder(MODEL)), device="cpu", dtype="float32")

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
        seconds = {size: _timed(lambda size=size: self.answers(some, size))[0] for size in BATCH_SIZES}
        return min(seconds, key=seconds.__getitem__)


def _compare(ours: LanguageModel, peer: _Peer, requests: Sequence[Request], quick: bool) -> str:
    size = 1 if quick else peer.best_batch_size(requests)
    theirs, expected = _timed(lambda: peer.answers(requests, size))
    seconds, replies = _timed(lambda: ours.ask_live(requests))
    pairs = list(zip(replies, expected, strict=True))
    if isinstance(requests[0], Score):
        gap = max(abs(reply.logprob - logprob) for reply, logprob in pairs)
        agree, agreement = gap <= TOLERANCE, f"log-likelihoods within {gap:.1e}"
    else:
        same = sum(reply.text == text for reply, text in pairs)
        agree, agreement = same == len(pairs), f"{same} of {len(pairs)} texts equal"
    if not agree:
        raise RuntimeError(f"clingate and lm-eval disagree: {agreement}")
    return f"{against(seconds, theirs)} (lm-eval at batch size {size}); {agreement}"


def run(quick: bool = False) -> Iterator[tuple[str, str]]:
    drawn = random.Random(0).sample(text_source("medqa").load().items, SHOTS + ITEMS)
    examples, items = drawn[:SHOTS], drawn[SHOTS : SHOTS + (2 if quick else ITEMS)]
    peer = _Peer()
    with open_model(parse_spec(f"hf:{MODEL}", device="cpu")) as ours:
        # Neither side is timed while it loads.
        for warming in ([Score("Warm", " up")], [Generate("Warm up", 2)]):
            ours.ask_live(warming)
            peer.answers(warming, 1)
        for name, shown in (("Five-shot", examples), ("Zero-shot", [])):
            prompts = [(_prompt(item, shown), item.options) for item in items]
            scores = [Score(prompt, f" {option}") for prompt, options in prompts for option in options]
            yield f"{name} option scoring, {len(items)} questions", _compare(ours, peer, scores, quick)
            writing = [Generate(prompt, REPLY_TOKENS, stop=("\n",)) for prompt, _ in prompts]
            yield f"{name} generation, {len(items)} questions", _compare(ours, peer, writing, quick)
