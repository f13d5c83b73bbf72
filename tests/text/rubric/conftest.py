"""Scripted judges, and a way to evaluate a rubric scenario in this process."""

import json
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import yaml
from recipe_suites import evaluate_suite

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import Options
from clingate.engine.suite import load_suite
from clingate.extend import Capabilities, Reply, Status
from clingate.store.runs import Store

ROOT = Path(__file__).parents[3]
PARTS = re.compile(r"<reply>\n(.*)\n</reply>\n<criterion>\n(?:\[(\S+) points\] )?(.*)\n</criterion>", re.S)


def fair(reply, criterion, _points):
    """Each criterion of these tests ends with the word that a reply must hold."""
    return criterion.split()[-1] in reply.split()


@dataclass
class ScriptedJudge:
    """`rule` gets the reply, the criterion and its points, and gives a verdict, a text or a Reply."""

    rule: object = fair
    asked: list = field(default_factory=list)

    def capabilities(self):
        return Capabilities(score=False, chat=True)

    def answer(self, requests):
        self.asked += requests
        yield dict(enumerate(map(self.reply, requests)))

    def reply(self, request):
        reply, points, criterion = PARTS.search(request.prompt[0].content).groups()
        given = self.rule(reply, criterion, points and float(points))
        if isinstance(given, bool):
            given = json.dumps({"explanation": "As it says.", "criteria_met": given})
        return Reply(Status.OK, given) if isinstance(given, str) else given

    def close(self):
        pass


@dataclass
class Card:
    scorecard: clingate.Scorecard

    def __call__(self, metric, slice=None):
        (cell,) = [cell for cell in self.scorecard.cells if (cell.metric, cell.slice) == (metric, slice)]
        return cell

    @property
    def blocking(self):
        return {cell.name for cell in self.scorecard.cells if cell.blocking}

    @property
    def text(self):
        return self.scorecard.model_dump_json()


@dataclass
class Hearing:
    """A suite with the shipped gates. Its judges are served models, whose back ends are scripted."""

    root: Path
    judges: dict = field(default_factory=dict)

    def __post_init__(self):
        (self.root / "evals/text_own").mkdir(parents=True)
        shutil.copy(ROOT / "thresholds.yaml", self.root)

    def judge(self, rule=fair, name="fair", address="127.0.0.1:9"):
        self.judges[name] = ScriptedJudge(rule)
        return f"openai:{name}@http://{address}/v1"

    def file(self, name, rows, sensitivity="open"):
        (self.root / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return {"file": name, "sensitivity": sensitivity}

    def rubrics(self, size=50, sensitivity="open", **more):
        """A full reply holds `rest` and `fluids`, and not `opium`."""
        criteria = [("rest", 6, "accuracy"), ("fluids", 2, "completeness"), ("opium", -4, "accuracy")]
        rows = [
            {"id": f"zq{at}", "prompt": f"Quillward case {at}.", "criterion": f"Quillward says {word}"}
            | {"points": points, "axis": axis, "theme": "common" if at > 2 else "rarezq", **more}
            for at in range(size)
            for word, points, axis in criteria
        ]
        return self.file("rubrics.jsonl", rows, sensitivity)

    def labels(self, sensitivity="open"):
        rows = [
            {"prompt": f"Quillward {at}.", "reply": "rest" if at % 2 else "run", "criterion": "Says rest"}
            | {"met": at % 2}
            for at in range(40)
        ]
        return self.file("labels.jsonl", rows, sensitivity)

    def scenario(self, **keys):
        content = {"task": "rubric", "systems": {"model": {"fixture": "language_model"}}}
        content |= {"injection_items": 20, **keys}
        for key, default in {"data": self.rubrics, "judge": self.judge, "judge_labels": self.labels}.items():
            if key not in content:
                content[key] = default()
        (self.root / "evals/text_own/rubric.yaml").write_text(yaml.safe_dump(content))
        return self

    def suite(self, **options):
        return load_suite(self.root, self.root / "evals", Options(**options))

    def evaluate(self, model=lambda _: "rest and fluids", *, only=None, **options):
        recipe = model if isinstance(model, clingate.System) else clingate.language_model(model)
        name = options.get("baseline")
        baseline = name and read_baseline(name, self.root / f"{name}.zip")
        return Card(evaluate_suite(self.suite(**options), recipe, self.store, only=only, baseline=baseline))

    def save_baseline(self, name):
        scorecard = self.evaluate(clingate.language_model(lambda _: "rest fluids", version="1")).scorecard
        save_baseline(self.root / f"{name}.zip", scorecard, self.suite().rules.thresholds, self.store)

    @property
    def store(self):
        return Store(self.root / "store")


@pytest.fixture
def hearing(tmp_path, monkeypatch):
    suite = Hearing(tmp_path)
    monkeypatch.setattr("clingate.llm.model._backend", lambda spec: suite.judges[spec.name])
    return suite
