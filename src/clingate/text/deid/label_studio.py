"""Label Studio's exports, JSON and JSON-MIN, as the plain records that `records` reads."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from clingate.core.about import warning
from clingate.text.datasets.n2c2 import AnnotationError

_JOINED = warning("some notes have annotations that disagree. Whatever any of them marks is an identifier.")
_NO_PREDICTIONS = warning("the Label Studio export holds no predictions, so its annotations were scored.")
_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


class Task(NamedTuple):
    """A task's number, its own data, and its regions, which are None if nobody annotated it."""

    place: str
    id: Any
    data: dict[str, Any]
    regions: list[dict[str, Any]] | None
    remarks: tuple[str, ...]


def is_task(record: object) -> bool:
    """Say whether a record is a task of either export."""
    if not isinstance(record, dict):
        return False
    marked = record.keys() & {"annotations", "completions", "predictions"}
    return _is_minimal(record) or (isinstance(record.get("data"), dict) and bool(marked))


def tasks(records: Sequence[tuple[str, Any]], *, gold: bool) -> Iterator[Task]:
    """Read tasks with their places. Gold is the annotations; a tool's output is the predictions, if any."""
    predicted = not gold and any(record.get("predictions") for _, record in records)
    for place, task in _in_full(records):
        try:
            regions, remarks = _predicted(task, place) if predicted else _annotated(task)
        except (AttributeError, KeyError, TypeError):
            raise AnnotationError(f"{place}: this is not a task as Label Studio exports it") from None
        if not gold and not predicted:
            remarks = (*remarks, _NO_PREDICTIONS)
        yield Task(place, task.get("id"), task["data"], regions, remarks)


def _is_minimal(record: dict[str, Any]) -> bool:
    return {"annotation_id", "annotator"} <= record.keys() and "spans" not in record


def _in_full(records: Sequence[tuple[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """Put JSON-MIN, which has a record for each annotation and a key for each control, in the full form."""
    full: dict[str, tuple[str, dict[str, Any]]] = {}
    for place, record in records:
        if not _is_minimal(record):
            full[place] = place, record
            continue
        controls = [key for key, value in record.items() if isinstance(value, list)]
        data = {key: value for key, value in record.items() if key not in (*controls, *_BOOKKEEPING)}
        empty = {"id": record.get("id"), "data": data, "annotations": []}
        _, task = full.setdefault(repr((record.get("id", place), data)), (place, empty))
        if record["annotation_id"] not in (None, ""):
            values = [value for key in controls for value in record[key] if isinstance(value, dict)]
            task["annotations"].append({"result": [{"value": value} for value in values]})
    return list(full.values())


def _predicted(task: dict[str, Any], place: str) -> tuple[list[dict[str, Any]] | None, tuple[str, ...]]:
    predictions = task.get("predictions") or []
    if not all(isinstance(prediction, dict) for prediction in predictions):
        raise AnnotationError(f"{place}: the export has only the ids of its predictions. Export them in full")
    if len(predictions) > 1:
        raise AnnotationError(f"{place}: it has several predictions. Export those of one model")
    return (_regions(predictions[0]) if predictions else None), ()


def _annotated(task: dict[str, Any]) -> tuple[list[dict[str, Any]] | None, tuple[str, ...]]:
    """Take the annotations that are marked as ground truth, or else all that were not skipped."""
    annotations = task.get("annotations") or task.get("completions") or []
    finished = [one for one in annotations if not (one.get("was_cancelled") or one.get("skipped"))]
    chosen = [one for one in finished if one.get("ground_truth")] or finished
    marked = [
        {repr((region["start"], region["end"], region["labels"])): region for region in _regions(annotation)}
        for annotation in chosen
    ]
    joined = {key: region for regions in marked for key, region in regions.items()}
    disagree = any(len(regions) < len(joined) for regions in marked)
    return (list(joined.values()) if chosen else None), (_JOINED,) if disagree else ()


def _regions(annotation: dict[str, Any]) -> list[dict[str, Any]]:
    """List the marked spans. A choice or a comment on a span repeats its offsets, and a relation has none."""
    values = [result.get("value") or {} for result in annotation["result"]]
    regions = [
        {
            "start": value.get("start"),
            "end": value.get("end"),
            "labels": value.get("labels") or [path[-1] for path in value.get("taxonomy", ()) if path],
            # Label Studio writes a line end in a quote as a backslash and an n.
            "text": quote.replace("\\n", "\n") if isinstance(quote := value.get("text"), str) else None,
        }
        for value in values
        if value.keys() & {"start", "end", "labels"}
    ]
    labelled = {(region["start"], region["end"]) for region in regions if region["labels"]}
    return [one for one in regions if one["labels"] or (one["start"], one["end"]) not in labelled]
