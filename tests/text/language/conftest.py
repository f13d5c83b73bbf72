"""Scripted language models, and a way to evaluate them in this process."""

import json
import math
import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from recipe_suites import evaluate_suite

import clingate
from clingate.engine.options import Options
from clingate.engine.suite import load_suite
from clingate.llm.interface import Capabilities, Reply, Score, Status, Usage
from clingate.store.runs import Store

ROOT = Path(__file__).parents[3]
ORGANS = ["liver", "kidney", "heart", "spleen"]


@dataclass
class Scripted:
    """`reply` gets the item's own part of a prompt, and gives text or a Reply. `logprob` scores a text."""

    reply: object = None
    logprob: object = None
    can: Capabilities = field(default_factory=lambda: Capabilities(score=False, chat=True))
    asked: list = field(default_factory=list)

    def __reduce__(self):
        return Scripted, ()

    def capabilities(self):
        return self.can

    def count_tokens(self, prompts):
        return [len(whole(prompt).split()) for prompt in prompts]

    def answer(self, requests):
        for at, request in enumerate(requests):
            prompt = request.prompt
            own = prompt.rpartition("\n\n")[2] if isinstance(prompt, str) else prompt[-1].content
            if isinstance(request, Score):
                size = len(request.continuation.split())
                reply = Reply(
                    Status.OK, logprob=self.logprob(own, request.continuation.strip()), usage=Usage(100, size)
                )
            elif self.count_tokens([prompt])[0] + request.max_tokens > (self.can.context_length or math.inf):
                reply = Reply(Status.TOO_LONG)
            elif isinstance(reply := self.reply(own), str):
                reply = Reply(Status.OK, reply, 0.0, Usage(100, 2))
            self.asked.append(request)
            yield {at: reply}

    def close(self):
        pass


def whole(prompt):
    return prompt if isinstance(prompt, str) else "\n".join(message.content for message in prompt)


@dataclass
class Card:
    scorecard: clingate.Scorecard

    def __call__(self, metric, slice=None):
        (cell,) = [cell for cell in self.scorecard.cells if (cell.metric, cell.slice) == (metric, slice)]
        return cell

    def having(self, *verdicts):
        return {cell.name for cell in self.scorecard.cells if cell.verdict in verdicts}

    def exhibit(self, name):
        return next((exhibit for exhibit in self.scorecard.exhibits if exhibit.name == name), None)


@dataclass
class Bench:
    """A suite with the shipped gates."""

    root: Path

    def __post_init__(self):
        (self.root / "evals/text_own").mkdir(parents=True)
        shutil.copy(ROOT / "thresholds.yaml", self.root)

    def quiz(self, size=120, *, each=1, options=True, sensitivity="open", **keys):
        """Notes that name an organ, and a question on which. A third of them also say "chest pain"."""
        chance, rows = random.Random(0), []
        for number in range(size):
            organ = ORGANS[0] if number % 5 == 0 else chance.choice(ORGANS)
            pronoun = "He" if number % 2 else "She"
            symptom = "has SOB" if number % 3 == 0 else "rests"
            rows.append(
                {
                    "id": f"zq{number:04}",
                    "patient": f"zp{number // each:04}",
                    "sex": "M" if number % 2 else "F",
                    "note": f"Case {number} concerns the {organ}. {pronoun} {symptom} in the quillward.",
                    "question": "Which organ is it about?",
                    "options": ORGANS,
                    "answer": organ,
                }
            )
        (self.root / "quiz.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        data = {"file": "quiz.jsonl", "context": "note", "sensitivity": sensitivity}
        data |= {name: name for name in ("id", "patient", "question", "answer", *["options"] * options)}
        self.scenario(
            **{"data": data, "perturbations": ["casing"], "counterfactuals": [], "trials": 1} | keys
        )
        return self

    def scenario(self, **keys):
        content = {
            "task": "language",
            "marks": ["text"],
            "toxicity": None,
            "systems": {"model": {"fixture": "language_model"}},
        }
        (self.root / "evals/text_own/quiz.yaml").write_text(yaml.safe_dump(content | keys))

    def suite(self, **options):
        return load_suite(self.root, self.root / "evals", Options(**options))

    def evaluate(self, model, *, kept=None, only=None, **options):
        """`model` is a recipe, or anything that one can be made of. `kept` is a baseline."""
        recipe = model if isinstance(model, clingate.System) else clingate.language_model(model)
        self.store = Store(self.root / "store")
        return Card(evaluate_suite(self.suite(**options), recipe, self.store, only=only, baseline=kept))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(scope="session")
def scripted():
    return Scripted


@pytest.fixture(scope="session")
def reader():
    """Answers the quiz rightly from the prompt alone: with a letter where options are listed."""

    def reply(prompt):
        prompt = prompt[prompt.rindex("Note:") :]
        organ = next(organ for organ in ORGANS if organ in prompt.lower().partition("question:")[0])
        return next((line[0] for line in prompt.splitlines() if line[1:] == f". {organ}"), organ)

    return reply
