"""YAML as people write it, read with the line of every key so that mistakes can be pointed at."""

import codecs
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from clingate.core.errors import InputError
from clingate.core.record import KeyPath, first_mistake

_MAX_BYTES = 1_000_000
_MAX_DEPTH = 30
_MAX_VALUES = 100_000
_MAX_CHARACTERS = 5_000_000

_Model = TypeVar("_Model", bound=BaseModel)
_MERGE = "<<"
# YAML 1.2's plain values. In 1.1, `no` is false, `010` is 8 and `1e-5` is text.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,17})", re.ASCII)
_DECIMAL = re.compile(r"[-+]?((0|[1-9]\d*)\.\d*|\.\d+|(0|[1-9]\d*)(?=[eE]))([eE][-+]?\d+)?", re.ASCII)
_CURLY_QUOTES = tuple("\u201c\u201d\u201e\u2018\u2019\u00ab")


@dataclass
class YamlFile:
    """The content of a file as plain values, and the place that each came from."""

    name: str
    content: Any = None
    places: dict[KeyPath, str] = field(default_factory=dict)

    def place(self, *path: str | int) -> str:
        """The file and line of a key, or of the nearest one above it that is written."""
        return self.places.get(self._written_part(path), self.name)

    def error(self, message: str, *path: str | int) -> InputError:
        """An error that gives a key's file, line and name."""
        keys = ".".join(part for part in self._written_part(path) if isinstance(part, str))
        return InputError(": ".join(filter(None, [self.place(*path), keys, message])))

    def validated(self, model: type[_Model]) -> _Model:
        """The content as a record, or an error at the first mistake."""
        try:
            return model.model_validate(self.content)
        except ValidationError as error:
            path, message = first_mistake(error)
            raise self.error(message, *path) from None

    def _written_part(self, path: KeyPath) -> KeyPath:
        """`path` without the steps that are not in the file, such as the names of union members."""
        written: KeyPath = ()
        for part in path:
            if (*written, part) in self.places:
                written = (*written, part)
        return written


def read_shipped_yaml(path: Path) -> YamlFile:
    """Read one of clingate's own files with libyaml, which is ten times faster but explains no mistake."""
    return _document(yaml.compose(path.read_bytes(), yaml.CBaseLoader), str(path))


def read_yaml(path: Path, name: str | None = None) -> YamlFile:
    """Read a file, which messages call `name`."""
    name = name or str(path)
    try:
        with path.open("rb") as stream:
            raw = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: The file cannot be read: {error.strerror}.") from None
    if len(raw) > _MAX_BYTES:
        raise InputError(f"{name}: A YAML file may have at most {_MAX_BYTES:,} bytes.")
    return parse_yaml(_decoded(raw), name)


def parse_yaml(text: str, name: str) -> YamlFile:
    """Parse text by YAML 1.2's rules for plain values, with no tags and within limits on size."""
    # Word processors and web pages put these in, and they cannot be seen.
    text = text.replace("\u00a0", " ").replace("\u200b", "").replace("\ufeff", "").rstrip("\x1a")
    text = re.sub(r"(?m)(?<![ \t])[ \t]+(?=\r?$)", "", text) if "\t" in text else text
    try:
        root = _Composer(text, name).get_single_node()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = "Indent with spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
        if "alias" in f"{error.context} {error.problem}":
            problem = "Put quotes around a value that starts with *"
        raise InputError(
            f"{name}:{mark.line + 1 if mark else 1}: This is not valid YAML: {problem}."
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        # The last two are PyYAML's answer to an escape that is no character.
        raise InputError(f"{name}: This is not a text file of YAML.") from None
    return _document(root, name)


def _document(root: yaml.Node | None, name: str) -> YamlFile:
    document = YamlFile(name)
    if root is not None:
        document.places[()] = f"{name}:{root.start_mark.line + 1}"
        document.content = _Builder(document).build(root, (), 0)
    return document


def _decoded(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", errors="replace")
    try:
        return raw.decode("utf-8")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


class _Composer(yaml.BaseLoader):
    """Refuses tags and deep nesting as it parses."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text)
        self._file, self._depth = name, 0

    def get_event(self) -> yaml.Event:
        event: yaml.Event = super().get_event()  # type: ignore[no-untyped-call]
        self._depth += isinstance(event, yaml.CollectionStartEvent)
        self._depth -= isinstance(event, yaml.CollectionEndEvent)
        place = f"{self._file}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if self._depth > _MAX_DEPTH:
            raise InputError(f"{place}: Nesting is limited to {_MAX_DEPTH} levels.")
        # `slice: !race` would be a tag on an empty value, and so no slice at all.
        if (getattr(event, "tag", None) or "").startswith("!"):
            raise InputError(f"{place}: Put quotes around a value that starts with !.")
        return event


@dataclass
class _Builder:
    document: YamlFile
    built: int = 0
    characters: int = 0

    def build(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self._count(node, depth)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*path, index), depth) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if node.style is None and node.value.startswith(_CURLY_QUOTES):
            raise self._error(node, 'Use straight quotes ("), not curly ones.')
        return _text(node) if node.style else _plain(node.value)

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.built += 1
        if isinstance(node, yaml.MappingNode):
            self.characters += sum(len(key.value) + 1 for key, _ in node.value)
        else:
            self.characters += len(node.value)
        if depth > _MAX_DEPTH or self.built > _MAX_VALUES or self.characters > _MAX_CHARACTERS:
            limits = f"{_MAX_VALUES:,} values, {_MAX_CHARACTERS:,} characters and {_MAX_DEPTH} levels"
            raise self._error(node, f"With its aliases written out, a file is limited to {limits}.")

    def _mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        content: dict[str, Any] = {}
        # Whatever is built later wins: the first of the merged mappings, and then the mapping's own keys.
        for parent in reversed(self._merged(node)):
            content |= self.build(parent, path, depth + 1)
        written = set[str]()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "A key must be a plain name.")
            if (name := _text(key)) in written:
                raise self._error(key, f"The key '{name}' is given twice.")
            if name != _MERGE:
                written.add(name)
                content[name] = self._child(key, value, (*path, name), depth)
        return content

    def _merged(self, node: yaml.MappingNode) -> list[yaml.Node]:
        parents: list[yaml.Node] = []
        for key, value in node.value:
            if key.value == _MERGE:
                self._count(value, 0)
                listed = value.value if isinstance(value, yaml.SequenceNode) else [value]
                if not all(isinstance(parent, yaml.MappingNode) for parent in listed):
                    raise self._error(key, "Only keys and values can be merged with <<.")
                parents += listed
        return parents

    def _child(self, marker: yaml.Node, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self.document.places[path] = f"{self.document.name}:{marker.start_mark.line + 1}"
        return self.build(node, path, depth + 1)

    def _error(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.document.name}:{node.start_mark.line + 1}: {message}")


def _text(node: yaml.ScalarNode) -> str:
    """A scalar's text, with an emoji that JSON wrote as two escapes joined, as PyYAML leaves it in halves."""
    text: str = node.value
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _plain(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = text.replace("\u2212", "-")
    if _INTEGER.fullmatch(number):
        return int(number)
    return float(number) if _DECIMAL.fullmatch(number) else text
