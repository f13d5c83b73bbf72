"""The pages of the keys of scenario files and of thresholds.yaml, and of the shipped gates."""

import re
from itertools import groupby
from typing import Annotated, Literal, get_args, get_origin

import yaml
from manual import ROOT
from pydantic import BaseModel

from clingate.core.scenario import Expectation, Scenario, SystemEntry, Taxonomy
from clingate.core.thresholds import Gate, Rule, Thresholds, Waiver
from clingate.core.vocabulary import Profile
from clingate.engine.registry import load_registry
from reference_pages.markdown import code, described, docstring, one_line, table

# The heading for each mapping that stands under a task's key. It follows the first task that takes it.
_HEADINGS = {
    "tabular.datasets.own_cohort.OwnTable": "A cohort's table",
    "tabular.datasets.own_cohort.OwnJoin": "A joined table",
    "tabular.prediction.file_task.ScoredTable": "A table of predictions",
    "tabular.cross_site.task.Sites": "Sites",
    "tabular.reidentification.task.RealTable": "A table to release",
    "text.datasets.own_items.OwnItems": "A file of questions",
    "text.claims.checkers.Checker": "A checker",
    "llm.judges.Judge": "A judge",
    "text.outputs.data.ItemFile": "A table of items",
    "text.deid.data.OwnNotes": "Annotated notes",
    "text.memorisation.corpus.OwnNotes": "Training notes",
    "text.rag.sources.OwnDocuments": "Documents",
    "text.rag.records.SummaryPlan": "Summaries",
    "text.rag.records.Tolerance": "Tolerances",
    "text.rag.sources.OwnQuestions": "Questions on documents",
    "text.encounters.data.OwnCases": "A folder of cases",
    "text.rubric.data.OwnFile": "A file of rubrics or labels",
    "core.scenario.Taxonomy": "Taxonomy",
    "core.scenario.SystemEntry": "Systems",
    "core.scenario.Expectation": "An expected block",
    "core.thresholds.Gate": "Gates",
    "core.thresholds.Waiver": "Waivers",
}


def scenario_page():
    registry = load_registry()
    tasks = {name: registry.task(name) for name in registry.scenario_tasks}
    yield "# Scenario keys"
    yield (
        "A scenario is one YAML file under `evals/`. It has [the keys of every scenario](#every-scenario), "
        f"and those of its task: {', '.join(f'[`{name}`](#{name})' for name in tasks)}. "
        "[Scenarios](../topics/scenarios.md) explains how they work together."
    )
    yield (
        'A key that may be given "by profile" takes one value, or a value for each profile, as in '
        "`{demo: 8, open: 64}`. The profiles are `demo`, `open` and `credentialed`."
    )
    yield "## Every scenario"
    yield _keys(Scenario)
    shown = {Scenario}
    for model, level in ((Taxonomy, "###"), (SystemEntry, "##"), (Expectation, "###")):
        yield from _section(model, level, shown)
    for name, task in tasks.items():
        yield f"## {name}"
        yield docstring(task.scenario).text
        yield _keys(task.scenario, without=set(Scenario.model_fields) - {"data"})
        yield from _nested(task.scenario, shown)


def _section(model, level, shown):
    shown.add(model)
    yield f"{level} {_heading(model)}"
    yield docstring(model).text
    yield _keys(model)


def _nested(model, shown):
    for field in model.model_fields.values():
        for inner in _models(field, model):
            if inner not in shown:
                yield from _section(inner, "###", shown)
                yield from _nested(inner, shown)


def _heading(model):
    return _HEADINGS[f"{model.__module__.removeprefix('clingate.')}.{model.__name__}"]


def _parts(annotation):
    """A type, and all that it is made of."""
    yield annotation
    inner = get_args(annotation)
    if get_origin(annotation) is Annotated or get_origin(annotation) is dict:
        inner = inner[:1] if get_origin(annotation) is Annotated else inner[1:]
    for part in inner:
        yield from _parts(part)


def _models(field, owner):
    """The mappings that a key may hold, but for one whose keys are its owner's own."""
    models = [
        part for part in _parts(field.annotation) if get_origin(part) is None and isinstance(part, type)
    ]
    return [model for model in models if issubclass(model, BaseModel) and not issubclass(owner, model)]


def _keys(model, without=()):
    model.model_rebuild()
    meanings = {}
    for parent in reversed(model.__mro__):
        if parent.__module__.startswith("clingate."):
            entries = docstring(parent).parameters.items()
            meanings |= {", ".join(names): meaning for names, meaning in entries}
    assert set(meanings) <= set(model.model_fields), (
        f"Each entry of {model.__name__} must name one of its keys."
    )
    rows = []
    for name in sorted(model.model_fields, key=lambda name: not model.model_fields[name].is_required()):
        field, meaning = model.model_fields[name], described(f"{model.__name__}.{name}", meanings.get(name))
        if name not in without:
            rows.append((code(name), _default(field), " ".join([meaning, *_remarks(field, model, meaning)])))
    return table(("Key", "Default", "Meaning"), rows)


def _default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or isinstance(value, BaseModel) or value in ("", (), {}):
        return ""
    written = yaml.safe_dump(value, default_flow_style=True, width=1000).removesuffix("...\n")
    return code(written.strip())


def _remarks(field, owner, meaning):
    """What a key's type says: its choices, the sections on its own keys, and whether it goes by profile."""
    literals = [part for part in _parts(field.annotation) if get_origin(part) is Literal]
    choices = [choice for part in literals for choice in get_args(part) if choice and isinstance(choice, str)]
    if any(choice not in meaning for choice in choices) and ", ".join(choices) not in _default(field):
        yield f"The choices are {code(*choices)}."
    if headings := [_heading(model) for model in _models(field, owner)]:
        links = (f"[{text}](#{re.sub(r'[^a-z ]', '', text.lower()).replace(' ', '-')})" for text in headings)
        yield f"See {' or '.join(links)}."
    if get_origin(field.annotation) is dict and get_args(field.annotation)[0] == Profile:
        yield "It may be given by profile."


def thresholds_page():
    yield "# Thresholds and the shipped gates"
    yield (
        "`thresholds.yaml` holds the gates and the waivers. This page lists its keys and "
        "[the gates that clingate ships](#the-shipped-gates). [How decisions are made](../decisions.md) "
        "explains them, and [Thresholds](../topics/thresholds.md) shows how to write a file of your own."
    )
    yield "## Keys"
    yield _keys(Thresholds)
    yield "## Gates"
    yield "A gate has these keys, and those that [choose its cells](#choosing-cells)."
    yield _keys(Gate, without=Rule.model_fields)
    yield "## Waivers"
    yield "A waiver has these keys, and those that [choose its cells](#choosing-cells)."
    yield _keys(Waiver, without=Rule.model_fields)
    yield "## Choosing cells"
    yield "A cell is one value in the score matrix. A gate or a waiver covers those that match all its keys."
    yield _keys(Rule)
    yield from _shipped_gates()


def _shipped_gates():
    """The gates under the comments of their file, where a blank line starts a section."""
    text = (ROOT / "thresholds.yaml").read_text()
    thresholds = Thresholds.model_validate(yaml.safe_load(text))
    assert not thresholds.waivers
    assert all(gate.optional for gate in thresholds.gates)
    yield "## The shipped gates"
    yield (
        "The last gate that matches a cell decides it. Every shipped gate is `optional`, since no suite has "
        "every task, and there is no waiver. A limit whose basis is `project` is clingate's own choice. "
        f"The shipped `risk_factors` are the usual names for age: {code(*thresholds.risk_factors)}."
    )
    gates = iter(thresholds.gates)
    for section in text.partition("\ngates:\n")[2].split("\n\n"):
        heading, rest = re.fullmatch(r" *# (.*?)\.(.*)", section, re.S).groups()
        yield f"### {heading}"
        for are_gates, lines in groupby(rest.splitlines(), lambda line: line.startswith("  - ")):
            if are_gates:
                yield table(
                    ("Metric", "Where", "Limit", "Decided by", "Basis", "Why"),
                    [_row(next(gates)) for _ in lines],
                )
            else:
                yield one_line(" ".join(line.strip().removeprefix("#") for line in lines))
    assert next(gates, None) is None


def _row(gate):
    scope = gate.model_dump(include=set(Rule.model_fields) - {"metric"}, exclude_defaults=True)
    where = (f"{key} {code(*[globs] if isinstance(globs, str) else globs)}" for key, globs in scope.items())
    where = (text.replace("task `!", "any task but `") for text in where)
    low, high = (f"{edge:g}" if isinstance(edge, float) else edge for edge in (gate.min, gate.max))
    limit = f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
    decided = gate.decide + ", or screen in a small sample" * (gate.small_sample == "screen")
    decided += ", with a warning if undecided" * (gate.undecided == "warn")
    return code(gate.metric), "; ".join(where), limit, decided, gate.basis, described(gate.metric, gate.why)
