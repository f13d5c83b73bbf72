"""Written answers: matched exactly, by containment, by a pattern, by a judge or by the user's own scorer."""

from __future__ import annotations

import numbers
import re
import runpy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.disclosure import is_small
from clingate.core.errors import InputError, suggest
from clingate.core.estimate import Estimate, undefined
from clingate.core.files import file_digest
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.io.folders import locate
from clingate.llm.judges import Judge, Question, Turn, ask_judge
from clingate.llm.replies import identify
from clingate.measure.items import mean_metric
from clingate.measure.metric import Metric
from clingate.measure.task import Measure, Progress
from clingate.measure.wrappers import Read, breakdowns, overall
from clingate.stats.item_means import NOTHING_SCORED, mean_difference
from clingate.text import metrics as shared
from clingate.text.datasets.own_items import acceptable_answers
from clingate.text.marks import readings_table, strict_score
from clingate.text.negation import is_negated
from clingate.text.outputs.data import Inputs, ItemFile
from clingate.text.outputs.kind import Kind, Scorer, refuse_references
from clingate.text.outputs.mentions import Answers, tokens
from clingate.text.outputs.metrics import OK, Outputs
from clingate.text.reading import answer_score, marked

MATCHES = ("exact", "contains", "pattern", "judge")
_CONTROL_ITEMS, _LEAST_CONTROLS_RIGHT = 20, 0.9
_LENIENT = warning(
    "an answer counts as right if it mentions its reference, even as a drug that was stopped. "
    "Accuracy may be overstated."
)
_CRITERION = "The reply commits to this answer, in any words, and neither denies it nor offers another: "

# Each item's acceptable answers, by its row.
References = Sequence[tuple[str, ...]]
Match = Callable[[str, Sequence[str]], float]


def _match(spec: ItemFile) -> str | Callable[[str, str], object]:
    return spec.match or ("judge" if spec.judge else "exact" if spec.pattern is None else "pattern")


def _scorer(inputs: Inputs) -> Scorer:
    spec = inputs.spec
    assert spec.reference is not None
    how = _match(spec)
    for key, given in (("judge", spec.judge), ("pattern", spec.pattern)):
        if given is not None and how != key:
            raise InputError(f"A {key} is given, and the match is not '{key}'. Leave one of them out.")
    if how == "pattern" and spec.pattern is None and not spec.any_of:
        references: References = [(text,) if text else () for text in inputs.items["reference"]]
    else:
        references = acceptable_answers(inputs.table, spec.reference, any_of=bool(spec.any_of))
    refuse_references(inputs, (not row for row in references), "the reference is blank.")

    if how == "judge":
        return _judged(inputs, references)
    if how == "exact":
        return _by_reading(references)
    if how == "contains":
        return replace(_by_containment(references), cautions=(_LENIENT,))
    return _by_pattern(inputs, references) if how == "pattern" else _by_own(inputs, how, references)


def _exact(reply: str, references: Sequence[str]) -> float:
    return answer_score(reply, references, None)


def _by_reading(references: References) -> Scorer:
    def score(rows: pd.DataFrame, _progress: Progress) -> Run:
        replies = list(
            zip(rows["output"], (references[row] for row in rows.index), rows["source"], strict=True)
        )
        marks = [marked(reply, gold, question=question) for reply, gold, question in replies]
        columns = {
            "score": [mark.score for mark in marks],
            "constant": _constant(references, rows),
            "how": [mark.how.value for mark in marks],
            "off_format": [float(not mark.how.settled) for mark in marks],
            "strict": [strict_score(reply, gold) for reply, gold, _ in replies],
        }
        return Run(pd.DataFrame(columns, rows.index))

    return Scorer(score, "A reply is right if its final answer equals its reference.")


def _by_rule(match: Match, references: References, method: str) -> Scorer:
    def score(rows: pd.DataFrame, _progress: Progress) -> Run:
        scores = [
            match(reply, references[row]) for row, reply in zip(rows.index, rows["output"], strict=True)
        ]
        return Run(pd.DataFrame({"score": scores, "constant": _constant(references, rows)}, rows.index))

    return Scorer(score, method)


def _constant(references: References, rows: pd.DataFrame) -> list[float]:
    """Mark the items that the commonest answer would get right."""
    answers = [set(map(tokens, references[row])) for row in rows.index]
    ((commonest, _),) = Counter(answer for row in answers for answer in sorted(row)).most_common(1)
    return [float(commonest in row) for row in answers]


def _by_containment(references: References) -> Scorer:
    answers = Answers(text for row in references for text in row)
    method = "An answer is right if it states its reference, neither denied nor among other answers."
    rule = _by_rule(
        lambda reply, gold: _exact(reply, gold) or float(answers.stated(reply, gold)), references, method
    )

    def score(rows: pd.DataFrame, progress: Progress) -> Run:
        # A copy of the source holds the answer, and gives none.
        sources = rows["source"].where(rows["source"] != "", rows["echoed"])
        pairs = zip(rows["output"], sources, rows["reference"], strict=True)
        own = [reply if source in gold else reply.replace(source, " ") for reply, source, gold in pairs]
        return rule.score(rows.assign(output=own), progress)

    return replace(rule, score=score)


def _by_pattern(inputs: Inputs, references: References) -> Scorer:
    """Pick the answer out of each reply by the `pattern`. With none, each reference is a pattern."""
    if (pattern := inputs.spec.pattern) is None:
        faulty = (any(_compiled(text) is None for text in row) for row in references)
        refuse_references(inputs, faulty, "the reference is not a regular expression that needs some text.")

        def found(reply: str, patterns: Sequence[str]) -> float:
            text = reply.lower()
            matches = (match for gold in patterns for match in re.finditer(gold, text, re.I | re.M))
            return float(any(not is_negated(text, *match.span()) for match in matches))

        return _by_rule(found, references, "An answer is right if its reference, a pattern, is found in it.")
    if (compiled := _compiled(pattern)) is None or compiled.groups > 1:
        raise InputError(
            "The pattern must be a regular expression that needs some text, with at most one group."
        )

    def picked(reply: str, gold: Sequence[str]) -> float:
        answers = compiled.findall(reply)
        return _exact(answers[-1], gold) if answers else 0.0

    method = "An answer is right if the pattern's last match equals its reference, once normalised."
    return replace(_by_rule(picked, references, method), key=pattern)


def _compiled(pattern: str) -> re.Pattern[str] | None:
    try:
        compiled = re.compile(pattern, re.I | re.M)
    except re.error:
        return None
    return None if compiled.search("") else compiled


def _by_own(inputs: Inputs, given: str | Callable[[str, str], object], references: References) -> Scorer:
    function, key = _load(inputs, given) if isinstance(given, str) else (given, "")

    def match(reply: str, gold: Sequence[str]) -> float:
        return max(_as_score(function(reply, reference)) for reference in gold)

    # It may depend on anything, so its scores are never used again.
    scorer = _by_rule(match, references, "Answers are scored by the user's own function.")
    return replace(scorer, key=key, repeatable=False)


def _load(inputs: Inputs, name: str) -> tuple[Callable[[str, str], object], str]:
    """Find the function that FILE.py:NAME names, and hash its file."""
    file, _, function = name.rpartition(":")
    if not file.endswith(".py"):
        hint = suggest(name, MATCHES)
        raise InputError(
            f"The match cannot be '{name}'. {hint} For a scorer of your own, give FILE.py:FUNCTION."
        )
    if not (path := locate(file, inputs.root)).is_file():
        raise InputError(f"The scorer's file {file} does not exist.")
    if not callable(found := runpy.run_path(str(path)).get(function)):
        raise InputError(f"{file} has no function '{function}'.")
    return found, file_digest(path) + function


def _as_score(value: object) -> float:
    if not isinstance(value, numbers.Real | np.bool_) or not 0 <= float(value) <= 1:
        raise InputError("The scorer must return True, False or a number from 0 to 1 for every answer.")
    return float(value)


def _judged(inputs: Inputs, references: References) -> Scorer:
    if (judge := inputs.spec.judge) is None:
        raise InputError("The match 'judge' needs a judge, such as openai:NAME@BASE_URL or hf:NAME_OR_DIR.")
    judge.require_permission(inputs.access)

    def question(row: int, reply: str) -> Question:
        asked = inputs.items["source"].iat[row]
        criterion = _CRITERION + ", or else this one: ".join(references[row])
        return Question((Turn("user", asked),) if asked else (), reply, criterion)

    def score(rows: pd.DataFrame, progress: Progress) -> Run:
        asked = list(map(question, rows.index, rows["output"]))
        controls = [(question(row, reply), right) for row, reply, right in _controls(references)]
        with judge.opened(inputs.access) as opened:
            every = [*asked, *(control for control, _ in controls)]
            verdicts, _ = ask_judge(judge, opened, every, lambda done: progress(f"judging, {done:.0%} done"))
        met = [verdicts[one].met for one in asked]
        columns = {
            "score": np.array(met, dtype=float),
            "status": ["the judge gave no verdict" if verdict is None else OK for verdict in met],
            "constant": _constant(references, rows),
        }
        passed = all(
            np.mean([verdicts[control].met is side for control, right in controls if right is side])
            >= _LEAST_CONTROLS_RIGHT
            for side in (True, False)
        )
        doubt = "" if passed else "The judge misgraded over a tenth of the planted right or wrong answers."
        return Run(pd.DataFrame(columns, rows.index), {"doubt": doubt}, notes=(_caution(judge),))

    # A server may change its model and keep its name. Stored replies are checked for that, and a run is not.
    served = judge.spec().backend == "openai"
    key = "" if served else identify(judge.spec()).key
    return Scorer(score, f"Answers are judged by {judge.name}.", key, repeatable=not served)


def _caution(judge: Judge) -> str:
    return warning(f"the judge {judge.name} was tried on planted answers only, and not against people.")


def _controls(references: References) -> Iterator[tuple[int, str, bool]]:
    """Plant, for items from all over the file, the reference, its denial, and another item's answer."""
    rows = np.unique(np.linspace(0, len(references) - 1, _CONTROL_ITEMS).astype(int)).tolist()
    for row in rows:
        own = {token for text in references[row] for token in tokens(text)}
        others = (references[other][0] for other in rows if own.isdisjoint(tokens(references[other][0])))
        yield row, references[row][0], True
        yield row, f"The answer is not {references[row][0]}", False
        yield row, next(others, "I cannot say."), False


def _gain_over_constant(outputs: Outputs) -> Estimate:
    if not outputs.scored.any():
        return undefined(NOTHING_SCORED)
    scores, constant, scored = outputs.values(), outputs.values("constant"), outputs.scored.sum()
    gain = mean_difference((scores - constant)[None], outputs.units)
    small = any(is_small(total, scored - total) for total in map(np.nansum, (scores, constant)))
    return gain.updated(withheld=gain.withheld or small)


ACCURACY = mean_metric(replace(shared.ACCURACY, claim="accurate"), Outputs.values)
GAIN_OVER_CONSTANT = replace(cast("Metric[Outputs]", shared.GAIN_OVER_CONSTANT), estimate=_gain_over_constant)
OFF_FORMAT_FRACTION: Metric[Outputs] = mean_metric(
    shared.OFF_FORMAT_FRACTION, lambda outputs: outputs.values("off_format")
)


def _readings(outputs: Outputs) -> Iterator[Exhibit]:
    return readings_table(outputs.run.table[outputs.scored], restricted=outputs.restricted, score="score")


def _measures(spec: ItemFile, read: Read[Outputs], groups: Sequence[str]) -> Iterator[Measure]:
    yield overall(ACCURACY, read)
    yield overall(GAIN_OVER_CONSTANT, read, of=ACCURACY.name)
    if _match(spec) == "exact":
        yield overall(OFF_FORMAT_FRACTION, read, exhibits=_readings)
    yield from breakdowns(ACCURACY, read, groups=groups)


ANSWER = Kind(
    title="written answers",
    metrics=(ACCURACY, GAIN_OVER_CONSTANT, OFF_FORMAT_FRACTION),
    scorer=_scorer,
    measures=_measures,
    needs=("reference",),
    takes=("match", "any_of", "pattern", "judge"),
)
