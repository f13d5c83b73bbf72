"""Changing a scenario from the command line: --eval-set, --eval-model and --eval-judge."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clingate.core.errors import InputError, option, suggest
from clingate.core.scenario import SystemEntry
from clingate.core.yaml_file import YamlFile, parse_yaml

if TYPE_CHECKING:
    from clingate.llm.spec import ModelSpec

# The keys under `data` that can be set though they are not written. --eval-predictions sets this one.
_PREDICTIONS = "data.predictions"
_OF_TASK = {"predictions": (_PREDICTIONS,)}


def apply_override(override: str, documents: Sequence[tuple[YamlFile, Iterable[str]]]) -> list[YamlFile]:
    """Set KEY=VALUE in each document that has the key, and list those. Each comes with its unwritten keys."""
    key, equals, text = override.partition("=")
    key, place = key.strip(), option("--eval-set", override)
    if not equals or not text.strip():
        raise InputError(f"{place}: Write KEY=VALUE, as in systems.dp.epsilon=8.")
    *parents, last = key.split(".")
    known, applied = set(), []
    for document, unwritten in documents:
        keys = {*unwritten, *_keys(document.content, ()), *_OF_TASK.get(document.content["task"], ())}
        known |= keys
        if key not in keys:
            continue
        mapping = document.content
        for parent in parents:
            mapping = mapping[parent]
        mapping[last] = parse_yaml(text, place).content
        applied.append(document)
        path = (*parents, last)
        document.places = {at: line for at, line in document.places.items() if at[: len(path)] != path}
        document.places[path] = place
    if key == _PREDICTIONS:
        _refuse_other_than_one_table(applied)
    if not applied:
        raise InputError(f"{place}: No selected scenario has the key '{key}'. {suggest(key, known)}")
    return applied


def _refuse_other_than_one_table(documents: Sequence[YamlFile]) -> None:
    """Keep one cohort's predictions from being judged under another's name, as at an external site."""
    flag = option("--eval-predictions")
    if not documents:
        raise InputError(f"{flag}: No selected scenario has `task: predictions`.")
    tables = {repr([document.content["data"].get(key) for key in ("file", "join")]) for document in documents}
    if len(tables) > 1:
        raise InputError(
            f"{flag} replaces one table, and these scenarios have different ones: "
            f"{', '.join(document.name for document in documents)}. Choose with {option('--eval-scenario')}, "
            "or change `file` in each."
        )


def _keys(content: Any, path: tuple[str, ...]) -> Iterator[str]:
    """The keys that are written, and those that a system has by default."""
    if not isinstance(content, dict):
        return
    is_system = len(path) == 2 and path[0] == "systems"
    for name in [*content, *(SystemEntry.model_fields if is_system else ())]:
        yield ".".join((*path, name))
        yield from _keys(content.get(name), (*path, name))


_FIXTURE = "language_model"
_RETRIEVAL = "rag"


def override_models(texts: Sequence[str], documents: Sequence[YamlFile]) -> list[str]:
    """Put SPECs in place of the scenarios' models, and return the keys that --eval-set may then set."""
    from clingate.llm.system import LanguageSettings

    specs = _by_system_name(_parsed(texts, "--eval-model"))
    if not documents:
        raise InputError(f"{option('--eval-model')}: No selected scenario evaluates a language model.")
    for document in documents:
        override = _replace_every_model if document.content["task"] == _RETRIEVAL else _replace_candidates
        override(document, specs)
    settings = [setting for setting in LanguageSettings.model_fields if setting != "model"]
    return [f"systems.{name}.{setting}" for name in specs for setting in settings]


def _is_candidate(entry: Mapping[str, Any]) -> bool:
    return "sweep" not in entry and entry.get("role", "candidate") == "candidate"


def _replace_candidates(document: YamlFile, specs: Mapping[str, str]) -> None:
    given = {name: {"fixture": _FIXTURE, "model": spec} for name, spec in specs.items()}
    systems = document.content["systems"]
    others = {key: entry for key, entry in systems.items() if key not in given and not _is_candidate(entry)}
    document.content["systems"] = given | others
    document.places |= {("systems", name): option("--eval-model") for name in given}


def _replace_every_model(document: YamlFile, specs: Mapping[str, str]) -> None:
    """Give the model to every system of a RAG scenario, as a control says nothing of any other."""
    from clingate.llm.system import LanguageSettings

    systems, flag = document.content["systems"], option("--eval-model")
    candidates = [key for key, entry in systems.items() if _is_candidate(entry)]
    if not candidates:
        raise document.error(f"{flag} needs a candidate whose model it can replace.", "systems")
    others, replaced = [key for key in systems if key not in candidates], dict[str, Any]()
    for name, spec in specs.items():
        renamed = systems if len(specs) > 1 else candidates
        names = {key: f"{name}-{key}" for key in renamed} | {candidates[0]: name}
        if taken := sorted(set(names.values()) & {*others, *replaced}):
            raise document.error(f"{flag} needs this name for another system.", "systems", taken[0])
        for key in [*candidates, *others]:
            entry = {k: value for k, value in systems[key].items() if k not in LanguageSettings.model_fields}
            if entry.get("compare_to") in names:
                entry["compare_to"] = names[entry["compare_to"]]
            replaced[names.get(key, key)] = entry | {"model": spec}
        document.places |= {("systems", new): flag for new in names.values()}
    document.content["systems"] = replaced


def override_judges(texts: Sequence[str], documents: Sequence[YamlFile]) -> None:
    """Put the given SPECs in place of the scenarios' judges."""
    _parsed(texts, "--eval-judge")
    if not documents:
        raise InputError(f"{option('--eval-judge')}: No selected scenario has a judge.")
    for document in documents:
        document.content["judge"] = list(texts)
        document.places[("judge",)] = option("--eval-judge")


def _parsed(texts: Sequence[str], flag: str) -> dict[str, ModelSpec]:
    """Read each SPEC, and name the option in any error."""
    from clingate.llm.spec import parse_spec

    try:
        return {text: parse_spec(text) for text in texts}
    except InputError as error:
        raise InputError(f"{option(flag)}: {error}") from None


def _by_system_name(specs: Mapping[str, ModelSpec]) -> dict[str, str]:
    """Name each SPEC's system. Namesakes are told apart by a hash, which does not depend on their order."""
    names = {text: _system_name(spec) for text, spec in specs.items()}
    shared = {name for name, count in Counter(names.values()).items() if count > 1}
    return {
        f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}" if name in shared else name: text
        for text, name in names.items()
    }


def _system_name(spec: ModelSpec) -> str:
    """Start the name with the back end, as no shipped system does, so that no shipped waiver reaches it."""
    last = Path(spec.name).name or Path(spec.name).resolve().name
    return f"{spec.backend}-{re.sub(r'[^A-Za-z0-9_-]+', '_', last)}"
