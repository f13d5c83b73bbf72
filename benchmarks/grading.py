"""Grading a HealthBench reply with its conversation computed once, beside one request for each criterion."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from benchmarks.timing import against
from clingate.llm.interface import Reply
from clingate.llm.judges import Judge, Question, ask_judge
from clingate.llm.model import LanguageModel
from clingate.store.runs import Access
from clingate.text.rubric.data import DEMO_JUDGE, load_rubrics
from clingate.text.rubric.files import Example

TOLERANCE = 1e-3
# The time depends on a reply's length, not on its sense. This is about as long as HealthBench's ideal ones.
REPLY = " ".join(
    f"Step {number}: check the symptoms and any medicines, and see a clinician soon if they get worse."
    for number in range(1, 15)
)


def _questions(example: Example) -> list[Question]:
    return [Question(example.conversation, REPLY, each.text, each.points) for each in example.criteria]


def _characters(example: Example) -> tuple[int, int]:
    """With every prompt read whole, and with the shared part read once."""
    questions = _questions(example)
    total = sum(len(each.text(as_json=False)) for each in questions)
    shared = replace(questions[0], criterion="", points=None).text(as_json=False).index("<criterion>")
    return total, total - (len(questions) - 1) * shared


def _typical(examples: Sequence[Example]) -> Example:
    """Of those with the median number of criteria, the one with the median share of shared text."""
    count = statistics.median_low(len(each.criteria) for each in examples)
    alike = [each for each in examples if len(each.criteria) == count]
    alike.sort(key=lambda each: _characters(each)[0] / _characters(each)[1])
    return alike[(len(alike) - 1) // 2]


def _timed(work: Callable[[], list[Reply]]) -> tuple[float, list[Reply]]:
    """CPU time, which other work on the machine disturbs least."""
    start = time.process_time()
    replies = work()
    return time.process_time() - start, replies


def _one_by_one(judge: Judge, model: LanguageModel, questions: Sequence[Question]) -> list[Reply]:
    """The peer has the same tuned kernels, no padding, and logits for one position only."""
    return [model.ask_live([judge.request(question)])[0] for question in questions]


def run(quick: bool = False) -> Iterator[tuple[str, str]]:
    examples = load_rubrics("healthbench").examples
    judge = Judge.model_validate({"model": DEMO_JUDGE, "device": "cpu"})
    questions = _questions(_typical(examples))[: 2 if quick else None]
    with judge.opened(Access()) as opened:
        # Neither side is timed while it loads.
        _one_by_one(judge, opened.model, [Question((), "Warm", "up")])
        theirs, expected = _timed(lambda: _one_by_one(judge, opened.model, questions))
        ours, replies = _timed(lambda: ask_judge(judge, opened, questions, lambda _: None)[1])
    gap = max(
        abs(math.exp(one.alternatives[0][1]) - math.exp(other.alternatives[0][1]))
        for one, other in zip(replies, expected, strict=True)
    )
    if gap > TOLERANCE:
        raise RuntimeError(f"The two ways of grading disagree: probabilities differ by {gap:.1e}")
    tokens = statistics.mean(reply.usage.input_tokens for reply in expected)
    what = f"A typical conversation, {len(questions)} criteria of {tokens:.0f} tokens each"
    yield what, f"{against(ours, theirs)}, in CPU time; probabilities within {gap:.1e}"
    whole, once = map(sum, zip(*map(_characters, examples), strict=True))
    yield f"Text to compute, over all {len(examples):,} conversations", f"{whole / once:.1f} times less"
