"""JSON: whether it is valid, and which of its fields are right."""

from __future__ import annotations

import ast
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import unavailable
from clingate.core.run import Run
from clingate.io.folders import locate
from clingate.io.table import tidy
from clingate.measure.items import mean_metric
from clingate.measure.metric import Metric
from clingate.measure.sample import masked
from clingate.measure.task import Evidence, Finding, Measure, Progress
from clingate.measure.wrappers import Read, breakdowns, overall
from clingate.stats.item_means import mean_score
from clingate.text.outputs.data import Inputs, ItemFile
from clingate.text.outputs.kind import Kind, Scorer, refuse_references
from clingate.text.outputs.metrics import Outputs, read_outputs
from clingate.text.outputs.structures import strict_json

_WHOLE = "(whole)"
_MOST_FIELDS = 200
# Outputs must avoid this share of the errors of one fixed record.
_LEAST_GAIN = 0.1
_LIKE_A_CONSTANT = (
    "The outputs are hardly better than one fixed record with each field's commonest value, so this shows "
    "nothing."
)
_ALL_ALIKE = "Every output is the same, and there is neither a schema nor a reference to hold it against."
# A field's keys, from the outermost.
FieldPath = tuple[str, ...]
Fields = dict[FieldPath, Hashable]


def fields_of(value: Any, path: FieldPath = ()) -> Fields:
    """Give each field's value in a form to compare. An object inside another is opened; a list is not."""
    if not isinstance(value, dict) or (path and not value):
        return {path: _comparable(value)}
    return {at: leaf for key, inner in value.items() for at, leaf in fields_of(inner, (*path, key)).items()}


def _comparable(value: Any) -> Hashable:
    """Drop the order of keys and of lists, and the case and spacing of text. True is not 1, and 5 is 5.0."""
    if isinstance(value, dict):
        return "object", frozenset((key, _comparable(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return "list", frozenset(Counter(map(_comparable, value)).items())
    if isinstance(value, str):
        return tidy(value).casefold()
    return ("boolean", value) if isinstance(value, bool) else value


def _structure(text: str) -> Any:
    """Parse an object or a list, or give None."""
    with suppress(ValueError):
        if isinstance(value := strict_json(text), dict | list):
            return value
    return None


def _reference(text: str) -> Any:
    """Parse a reference, which pandas may have saved as Python prints it."""
    if (value := _structure(text)) is None:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _structure(json.dumps(ast.literal_eval(text)))
    return value


def _marks(given: Fields | None, gold: Fields) -> tuple[float, dict[str, bool]]:
    """Give the share right of the fields that either side has, and whether each of the reference's is."""
    is_json, given = given is not None, given or {}
    # A null and a field that is left out say the same, and two nulls earn nothing.
    right = {at: is_json and given.get(at) == value for at, value in gold.items()}
    right = {at: mark for at, mark in right.items() if at in given or not mark}
    extra = sum(value is not None for at, value in given.items() if at not in gold)
    filled = [mark for at, mark in right.items() if gold[at] is not None or not mark]
    share = sum(filled) / (len(filled) + extra) if filled or extra else float(is_json)
    return share, {".".join(at) or _WHOLE: mark for at, mark in right.items()}


def _constant_score(golds: Sequence[Fields]) -> float:
    """Score the record that has each field's commonest value, where that is commoner than its absence."""
    values: dict[FieldPath, Counter[Hashable]] = defaultdict(Counter)
    for gold in golds:
        for at, value in gold.items():
            values[at][value] += 1
    for counts in values.values():
        counts[None] += len(golds) - counts.total()
    commonest = ((at, counts.most_common(1)[0][0]) for at, counts in values.items())
    record = {at: value for at, value in commonest if value is not None}
    return float(np.mean([_marks(record, gold)[0] for gold in golds]))


def _read_schema(schema: str | dict[str, Any], root: Path) -> Any:
    if isinstance(schema, dict):
        return schema
    try:
        return json.loads(locate(schema, root).read_bytes())
    except OSError as error:
        raise InputError(f"{schema} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{schema} is not JSON: {error}.") from None


def _validator(schema: Any) -> Callable[[Any], bool]:
    import jsonschema
    import referencing.exceptions

    if not isinstance(schema, dict):
        raise InputError("A JSON Schema must be an object.")
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        draft.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise InputError(f"The JSON Schema is not valid at {error.json_path}: {error.message}.") from None
    if not schema.keys() & draft.VALIDATORS.keys():
        raise InputError(
            "The JSON Schema has no rule, such as `type` or `required`, so anything would fit it."
        )
    # The empty registry keeps a `$ref` from being fetched.
    validator = draft(schema, registry=referencing.Registry(), format_checker=draft.FORMAT_CHECKER)

    def fits(value: Any) -> bool:
        try:
            return bool(validator.is_valid(value))
        except referencing.exceptions.Unresolvable:
            raise InputError("The JSON Schema has a `$ref` that is not in it. None is fetched.") from None

    return fits


def _scorer(inputs: Inputs) -> Scorer:
    spec = inputs.spec
    schema = None if spec.json_schema is None else _read_schema(spec.json_schema, inputs.root)
    fits = None if spec.json_schema is None else _validator(schema)
    references = inputs.items["reference"].map(_reference)
    if spec.reference is not None:
        refuse_references(inputs, references.isna(), "the reference is not a JSON object or list.")

    def score(rows: pd.DataFrame, _progress: Progress) -> Run:
        outputs = list(map(_structure, rows["output"]))
        valid = [float(output is not None and (fits is None or fits(output))) for output in outputs]
        table = pd.DataFrame({"valid": valid, "score": valid}, rows.index)
        if spec.reference is None:
            alike = fits is None and len(set(map(_comparable, outputs))) == 1
            return Run(table, {"doubt": _ALL_ALIKE if alike else ""})
        given = [None if output is None else fields_of(output) for output in outputs]
        golds = list(map(fields_of, references[rows.index]))
        shares, marks = zip(*map(_marks, given, golds), strict=True)
        errors, of_constant = 1 - np.mean(shares), 1 - _constant_score(golds)
        doubt = _LIKE_A_CONSTANT if of_constant and errors > (1 - _LEAST_GAIN) * of_constant else ""
        return Run(table.assign(score=shares, marks=list(map(json.dumps, marks))), {"doubt": doubt})

    rule = "one JSON object or list" + (" that fits the schema" if fits else "; no schema was given")
    return Scorer(score, f"A valid output is {rule}.", json.dumps(schema, sort_keys=True))


SCHEMA_VALID_RATE: Metric[Outputs] = mean_metric(
    Metric(
        name="schema_valid_rate",
        label="share of valid JSON",
        dimension="accuracy",
        better="higher",
        meaning="The share of outputs that are a JSON object or list, and fit the schema if there is one.",
        since=2,
    ),
    lambda outputs: Outputs.values(outputs, "valid"),
)
FIELD_ACCURACY = mean_metric(
    Metric(
        name="field_accuracy",
        label="accuracy of fields",
        dimension="accuracy",
        better="higher",
        meaning="The share of an output's fields that are right, with missing and extra ones as wrong.",
        claim="accurate",
        since=2,
    ),
    Outputs.values,
)


def _by_field(evidence: Evidence) -> Finding:
    """Measure each field that the references of enough patients have. A rare key could be an identifier."""
    outputs = read_outputs(evidence)
    by_field: dict[str, dict[int, bool]] = {}
    for row in np.flatnonzero(outputs.scored).tolist():
        for name, mark in json.loads(outputs.run.table["marks"].iat[row]).items():
            by_field.setdefault(name, {})[row] = mark
    estimates, hidden = {}, False
    for name in sorted(sorted(by_field, key=lambda name: -len(by_field[name]))[:_MOST_FIELDS]):
        marks = np.full(len(outputs), np.nan)
        marks[list(by_field[name])] = list(by_field[name].values())
        if outputs.units.count(~np.isnan(marks)) > SMALL_COUNT:
            estimates[f"field={name}"] = estimate = masked(mean_score(marks[None], outputs.units), outputs)
            hidden |= estimate.withheld or is_small(int(outputs.scored.sum()) - len(by_field[name]))
    if outputs.restricted and hidden:
        # The whole and the other fields would give a hidden one.
        estimates = {name: part.updated(withheld=True).uncounted() for name, part in estimates.items()}
    return estimates or unavailable(f"No field is in the references of more than {SMALL_COUNT} patients.")


def _measures(spec: ItemFile, read: Read[Outputs], groups: Sequence[str]) -> Iterator[Measure]:
    if spec.reference is not None:
        yield overall(FIELD_ACCURACY, read)
        yield Measure(metric=FIELD_ACCURACY, compute=_by_field, by="field", has_change=False)
    # Where it is the only score, it answers for the scorer's doubt.
    yield overall(replace(SCHEMA_VALID_RATE, claim="" if spec.reference else "valid"), read)
    yield from breakdowns(
        SCHEMA_VALID_RATE if spec.reference is None else FIELD_ACCURACY, read, groups=groups
    )


JSON = Kind(
    title="JSON",
    metrics=(FIELD_ACCURACY, SCHEMA_VALID_RATE),
    scorer=_scorer,
    measures=_measures,
    takes=("json_schema",),
    structured=True,
)
