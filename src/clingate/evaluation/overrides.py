"""--eval-set: changing a value of a scenario file from the command line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from clingate.core.errors import InputError, suggest
from clingate.core.scenario import SystemEntry
from clingate.core.yaml_file import YamlFile, parse_yaml


def apply_override(override: str, documents: Sequence[tuple[YamlFile, Iterable[str]]]) -> None:
    """Set KEY=VALUE in each document that has the key. Each comes with the keys that it has unwritten."""
    key, equals, text = override.partition("=")
    key, place = key.strip(), f"--eval-set {override}"
    if not equals or not text.strip():
        raise InputError(f"{place}: Write KEY=VALUE, as in systems.dp.epsilon=8.")
    *parents, last = key.split(".")
    known, applied = set(), False
    for document, unwritten in documents:
        keys = {*unwritten, *_keys(document.content, ())}
        known |= keys
        if key not in keys:
            continue
        holder = document.content
        for parent in parents:
            holder = holder[parent]
        holder[last], applied = parse_yaml(text, place).content, True
        path = (*parents, last)
        document.places = {at: line for at, line in document.places.items() if at[: len(path)] != path}
        document.places[path] = place
    if not applied:
        raise InputError(f"{place}: No selected scenario has the key '{key}'. {suggest(key, known)}")


def _keys(content: Any, path: tuple[str, ...]) -> Iterator[str]:
    """The keys that are written, and those that a system has by default."""
    if not isinstance(content, dict):
        return
    is_system = len(path) == 2 and path[0] == "systems"
    for name in [*content, *(SystemEntry.model_fields if is_system else ())]:
        yield ".".join((*path, name))
        yield from _keys(content.get(name), (*path, name))
