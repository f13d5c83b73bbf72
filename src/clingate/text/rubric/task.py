"""The `rubric` task: replies to conversations, graded by language models against each one's criteria."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from clingate.core.about import TaskInfo, warning
from clingate.core.advice import advice_in, advised
from clingate.core.disclosure import count_text
from clingate.core.run import Run
from clingate.llm.judges import Judge, Question
from clingate.llm.replies import identify
from clingate.measure.pairing import REMOVED, Overlap, overlap_of
from clingate.measure.task import Context, Dataset, Task
from clingate.text.items import sampled
from clingate.text.rubric.data import RubricScenario, Settings, load_labels, load_rubrics, source_of
from clingate.text.rubric.files import Example, Labelled, Rubrics, content_digest, with_kinds
from clingate.text.rubric.grades import REPLIES
from clingate.text.rubric.metrics import COVERAGE, METRICS, measures
from clingate.text.rubric.review import review_replies
from clingate.text.rubric.run import Grading, run_grading

_UNVALIDATED = warning("the scores are from an unvalidated judge, and not comparable with published ones.")
_NO_LABELS = advised(
    "The judge is unvalidated: the scenario has no labels from people.", "Give them as `judge_labels`."
)
_NOT_FETCHED = advised(
    "The judge is unvalidated: its labels are not here.", "Run `clingate data fetch healthbench`."
)


def _prepare(scenario: RubricScenario, context: Context) -> Dataset[Grading]:
    # Before any reply is paid for.
    for judge in scenario.judge:
        judge.require_permission(context.access)
    data, settings = scenario.data[context.profile], scenario.settings(context.profile)
    restricted = scenario.sensitivity(context.profile) == "restricted"
    source = source_of(data, load_rubrics)
    rubrics = source.load(context.root)
    examples = sampled(rubrics.examples, _least(settings.items, context.limit), scenario.seed)
    labelled, labels_title, unvalidated = _labels(settings, context, scenario.seed)
    weights, exact = zip(*map(_identities, scenario.judge), strict=True)
    subset = _subset(rubrics, len(examples), restricted)
    facts = {
        "jury": content_digest(sorted(weights)),
        "labels": labels_title,
        "unvalidated": unvalidated,
        "subset": subset and f"Of {subset}.",
    }
    quoted, digest = rubrics.quotable and not restricted, content_digest(examples)
    asked = vars(replace(settings, judge_labels=None))
    shaping = [asked, list(map(vars, labelled)), exact, facts, quoted, restricted]
    grading = Grading(
        tuple(examples), labelled, scenario.judge, settings, scenario.seed, quoted, facts, context.access
    )
    checked = f"{count_text(len(labelled), restricted=restricted)} labelled criteria of {labels_title}"
    warnings: list[str] = [warning(f"this evaluation used only {subset}.")] if subset else []
    if unvalidated:
        warnings.append(advised(_UNVALIDATED, " ".join(advice_in([unvalidated]))))
    return Dataset(
        content=grading,
        title=source.title + (", a subset" if rubrics.published else ""),
        credit=source.credit,
        digest=digest,
        pairing=partial(_overlap, examples),
        key=content_digest(shaping),
        facts=(
            ("Test items", count_text(len(examples), restricted=restricted)),
            ("Replies to each", str(settings.samples)),
            ("Judge", ", ".join(judge.name for judge in scenario.judge)),
            ("Judge checked on", checked if labelled else "nothing"),
        ),
        notes=(*rubrics.notes, *warnings),
    )


def _least(*limits: int | None) -> int | None:
    return min(filter(None, limits), default=None)


def _labels(settings: Settings, context: Context, seed: int) -> tuple[tuple[Labelled, ...], str, str]:
    """The sample of labelled replies and its title; or, where there are none, why."""
    if settings.judge_labels is None:
        return (), "", _NO_LABELS
    source = source_of(settings.judge_labels, load_labels)
    if (whole := source.load(context.root)) is None:
        return (), "", _NOT_FETCHED
    title = f"{source.title}, by {source.credit}" if source.credit else source.title
    return tuple(sampled(with_kinds(whole), _least(settings.judge_items, context.limit), seed)), title, ""


def _overlap(examples: Sequence[Example], old: Run, digest: str) -> Overlap | str:
    """Pair the baseline's examples. A run may keep no text, so the digest shows that none changed."""

    def tested(table: pd.DataFrame) -> pd.Series:
        return table["part"] == REPLIES

    by_id, before = {example.id: example for example in examples}, old.table["id"][tested(old.table)].unique()
    if not by_id.keys() >= set(before):
        return REMOVED
    if content_digest([by_id[name] for name in before]) != digest:
        return "some of its conversations or rubrics have changed"
    return overlap_of(pd.Index(list(by_id), name="id"), pd.Index(before), tested)


def _identities(judge: Judge) -> tuple[str, str]:
    """Hash what must match a baseline's judge, and all that can change a verdict, such as libraries."""
    identity, spec = identify(judge.spec()), judge.spec()
    wording = Question((), "", "").text(as_json=not judge.by_probabilities)
    lasting = [identity.facts.get("weights") or (spec.name, spec.revision), wording]
    lasting += spec.thinking_facts.items()
    return content_digest(lasting), content_digest([identity.key, wording, judge.max_tokens, judge.name])


def _subset(rubrics: Rubrics, used: int, restricted: bool) -> str:
    available = len(rubrics.examples)
    if restricted:
        return "a sample of the items" if used < available or rubrics.published else ""
    sample = f"a sample of {used:,} of the {available:,} items"
    if rubrics.published is None:
        return sample if used < available else ""
    file = f"an unverified subset, with {available:,} of the {rubrics.published:,} published items"
    return f"{sample} in {file}" if used < available else file


RUBRIC = Task(
    name="rubric",
    scenario=RubricScenario,
    metrics=METRICS,
    sensitivity=RubricScenario.sensitivity,
    source=RubricScenario.source,
    measures=measures,
    prepare=_prepare,
    run=run_grading,
    review=review_replies,
    takes_language_model=True,
    takes_judge=True,
    coverage=tuple(metric.name for metric in COVERAGE),
    about=TaskInfo(language_model=True, facts={"Judge": "judge"}),
)
