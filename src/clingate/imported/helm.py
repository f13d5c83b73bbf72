"""The folder of a HELM run: run_spec.json, per_instance_stats.json, stats.json and the items."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.core.vocabulary import Dimension
from clingate.imported import data
from clingate.imported.data import Benchmark, Score, item_key, number, verified
from clingate.imported.helm_directions import directions
from clingate.stats.bootstrap import Floats

_TOOL = "HELM"
_SPEC, _PER_ITEM, _STATS = "run_spec.json", "per_instance_stats.json", "stats.json"
# helm-run writes the first. helm-summarize adds the second, and published runs may have only that.
_STATE, _INSTANCES = "scenario_state.json", "instances.json"
# What HELM records about the requests, which is no score of the model.
_BOOKKEEPING = re.compile(
    r"num_.*|finish_reason_.*|training_.*|inference_.*|batch_size|prompt_truncated|max_prob|logprob"
    r"|predicted_index|platt_coef|platt_intercept"
)
_MODEL_ARGUMENTS = ("model", "model_deployment")
_TOKENS = "num_output_tokens"
_TROUBLES = {
    "finish_reason_length": "replies reached the token limit",
    "prompt_truncated": "prompts were cut",
}
_FROM_LOGPROBS = ("perplexity", "bits_per_byte", "logprob_per_byte")
_DIMENSIONS: dict[str, Dimension] = {
    "toxic": "toxicity",
    "bias": "bias",
    "(^|_)ece_|^selective_": "calibration",
}


class _Key(NamedTuple):
    metric: str
    split: str
    perturbation: str


def read_helm(path: Path) -> list[Benchmark]:
    """Read each run in a folder of HELM's output."""
    folders = [file.parent for file in data.files_in(path, _SPEC)]
    if not folders:
        raise InputError(f"{path}: No folder of a HELM run, with its {_SPEC}, is here.")
    benchmarks = []
    # HELM links `latest` to a suite's folder.
    for folder in {folder.resolve(): folder for folder in folders}.values():
        files = (_SPEC, _INSTANCES if (folder / _INSTANCES).is_file() else _STATE, _PER_ITEM, _STATS)
        if missing := [name for name in files if not (folder / name).is_file()]:
            raise InputError(f"{folder}: {missing[0]} is missing. The HELM run may not have finished.")
        with data.shaped_like(folder, "the output of a HELM run"):
            benchmarks.append(_benchmark(folder, *(data.read_json(folder / name) for name in files)))
    return benchmarks


def _benchmark(folder: Path, spec: Any, instances: Any, per_instance: Any, stats: Any) -> Benchmark:
    adapter, source = spec["adapter_spec"], str(folder / _PER_ITEM)
    trials = max(adapter.get("num_train_trials", 1), 1)
    if isinstance(instances, dict):
        instances = [state["instance"] for state in instances["request_states"]]
    items: dict[str, str] = {}
    altered: dict[str, bool] = defaultdict(bool)
    for instance in sorted(instances, key=lambda entry: bool(entry.get("perturbation"))):
        if instance.get("split") != "train":
            item = item_key(instance["id"], instance["input"], instance.get("references"))
            if instance.get("perturbation"):
                altered[_perturbation(instance)] |= item != items.get(instance["id"])
            items.setdefault(instance["id"], item)
    columns = {name: column for column, name in enumerate(items)}

    totals: dict[_Key, Floats] = defaultdict(lambda: np.zeros((2, trials, len(items))))
    seen = np.zeros((trials, len(items)), dtype=bool)
    for entry in per_instance:
        if entry["instance_id"] not in columns:
            raise InputError(
                f"{source}: It has an item that the list of items lacks. Are they of different runs?"
            )
        place = (entry["train_trial_index"], columns[entry["instance_id"]])
        for stat in entry["stats"]:
            if stat["count"] and (amount := number(stat["sum"])) is not None:
                totals[_key(stat["name"])][:, place[0], place[1]] += (amount, stat["count"])
                seen[place] |= not _BOOKKEEPING.fullmatch(stat["name"]["name"])

    # A request that a server refused is an empty reply, and is scored.
    counted = [total for key, total in totals.items() if key.metric == _TOKENS and not key.perturbation]
    notes = []
    if any(tokens.any() for tokens, _ in counted):
        for tokens, requests in counted:
            seen &= (tokens > 0) | (requests == 0)
    elif (folder / _STATE).is_file():
        # Either every request failed, or the server counts no tokens.
        for trial, name in _empty_replies(data.read_json(folder / _STATE)):
            seen[trial, columns[name]] = False
    else:
        notes.append(warning(f"HELM counted no tokens, so without {_STATE} failed requests go unnoticed."))
    scores = list(_scores(stats, totals, [name for name in altered if not altered[name]], folder))
    if unknown := sorted({score.metric for score in scores if score.perturbed and score.better == "neither"}):
        notes.append(
            warning(f"No schema says which way is better for {', '.join(unknown)}: no drop is gated.")
        )
    notes += [
        warning(f"Some {text}, and HELM scored them as they were.")
        for name, text in _TROUBLES.items()
        if any(key.metric == name and total[0].any() for key, total in totals.items())
    ]
    scenario, _, arguments = spec["name"].partition(":")
    kept = [pair for pair in arguments.split(",") if pair.partition("=")[0] not in _MODEL_ARGUMENTS]
    is_sample = len(items) >= (adapter.get("max_eval_instances") or np.inf)
    return Benchmark(
        tool=_TOOL,
        source=str(folder),
        name=" ".join([scenario, *kept]),
        model=adapter["model"],
        items=list(items.values()),
        scores=scores,
        asked=seen.size,
        failed=int((~seen).sum()),
        narrowed="HELM reached its limit on instances" if is_sample else "",
        notes=notes,
    )


def _empty_replies(scenario_state: Any) -> Iterator[tuple[int, str]]:
    """The trial and the id of each original item whose reply has no text."""
    for state in scenario_state["request_states"]:
        replies = (state.get("result") or {}).get("completions") or ()
        if not state["instance"].get("perturbation") and not any(reply["text"] for reply in replies):
            yield state["train_trial_index"], state["instance"]["id"]


def _key(name: Mapping[str, Any]) -> _Key:
    split = "/".join(filter(None, (name.get("split"), name.get("sub_split"))))
    return _Key(name["name"], split, _perturbation(name))


def _perturbation(owner: Mapping[str, Any]) -> str:
    """Name a perturbation with its settings, such as the rate of typos, which tell two of a kind apart."""
    settings = dict(owner.get("perturbation") or {})
    words = [settings.pop("name", "")]
    words += [
        f"{key}={value}"
        for key, value in sorted(settings.items())
        if key not in ("robustness", "fairness", "computed_on") and not key.endswith("_path")
    ]
    return ",".join(words)


def _scores(
    stats: Any, totals: Mapping[_Key, Floats], unaltered: Collection[str], folder: Path
) -> Iterator[Score]:
    """Yield a run's scores, without HELM's `worst` and `original` figures, which are derived from them."""
    figures = [
        (_key(stat["name"]), stat["name"].get("perturbation") or {}, number(stat.get("mean")))
        for stat in stats
        if stat["count"]
        and (stat["name"].get("perturbation") or {}).get("computed_on") in (None, "perturbed")
    ]
    figures = [figure for figure in figures if not _BOOKKEEPING.fullmatch(figure[0].metric)]
    reported, source = {key for key, _, _ in figures}, str(folder / _PER_ITEM)
    better = directions(folder, {key.metric for key in reported})
    if any(key not in reported and not _BOOKKEEPING.fullmatch(key.metric) for key in totals):
        raise InputError(f"{source}: It has a score that {_STATS} lacks. Are they of different runs?")
    splits = sorted({key.split for key in reported} - {""})
    main = "test" if "test" in splits or len(splits) != 1 else splits[0]
    names = Counter(name.partition(",")[0] for name in {key.perturbation for key in reported})
    has_logprobs = any(key.metric == "logprob" and total[0].any() for key, total in totals.items())

    for key, perturbation, mean in sorted(figures, key=lambda row: (row[0].split != main, bool(row[1]))):
        if key.metric in _FROM_LOGPROBS and not has_logprobs:
            continue
        dimensions = (_DIMENSIONS[pattern] for pattern in _DIMENSIONS if re.search(pattern, key.metric))
        name = key.perturbation.partition(",")[0]
        place = ("" if key.split == main else key.split, name if names[name] == 1 else key.perturbation)
        slice_ = " ".join(filter(None, place))
        score = Score(
            key.metric,
            slice_ or None,
            mean,
            better=better[key.metric],
            dimension=next(dimensions, "accuracy"),
        )
        if perturbation:
            kind: Dimension = "fairness" if perturbation.get("fairness") else "robustness"
            score = replace(score, perturbed=kind, unaltered=key.perturbation in unaltered)
        if key in totals and mean is not None:
            sums, counts = totals[key]
            values = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
            weights = counts if (counts > 1).any() else None
            score = verified(replace(score, values=values, weights=weights), source, _TOOL)
        yield score
