"""What a RAG system retrieved, in the shapes that the common libraries give it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clingate.io.table import MISSING_WORDS, name_key
from clingate.text.outputs.data import ItemFile
from clingate.text.outputs.structures import structure_in

# The names of a column, or of a key of what an application returns, for each key of `ItemFile`.
USUAL_NAMES = {
    "contexts": (
        *("contexts", "retrieved_contexts", "retrieval_context", "source_documents", "source_nodes"),
        *("documents", "docs", "passages", "chunks"),
    ),
    "context_ids": ("context_ids", "retrieved_context_ids", "retrieved_ids"),
    "citations": ("citations",),
}
_TEXT_KEYS = ("page_content", "text", "content", "passage", "chunk", "snippet")
_ID_KEY = re.compile(r"(?:.*_)?(?:id|ID)_?|.*[a-z]Id|docid|pmid|source|title|url|file(?:_?name|_path)?")
_LIKE_AN_ID = re.compile(r"[!-~]{1,200}")


class UnreadableError(ValueError):
    """Says, without quoting it, why part of a system's output cannot be read."""


@dataclass(frozen=True, repr=False)
class Context:
    """A retrieved passage. `ids` has whatever may name it, by the key under which it came."""

    text: str = ""
    ids: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Retrieval:
    """What came with one answer. None marks a part that the system did not give at all.

    Contexts that came as one text are not `listed`, so a citation's number cannot be traced to one.
    """

    contexts: tuple[Context, ...] | None = None
    citations: tuple[str, ...] | None = None
    listed: bool = True


def named_parts(names: Sequence[str], spec: ItemFile, *, returned: bool) -> dict[str, str]:
    """Find the contexts, their ids and the citations among a file's columns or a `returned` object's keys."""
    by_key, parts = {name_key(name): name for name in names}, dict[str, str]()
    for role, usual in USUAL_NAMES.items():
        wanted = usual if getattr(spec, role) is None else (getattr(spec, role),)
        found = [by_key[key] for key in map(name_key, wanted) if key in by_key]
        if not found and returned and wanted == USUAL_NAMES["contexts"]:
            found = [name for name in ("context", "sources") if name in names][:1]
        if len(found) > 1:
            raise UnreadableError(
                f"both '{found[0]}' and '{found[1]}' could be the {role}: name one as `{role}`"
            )
        if found:
            parts[role] = found[0]
    return parts


def retrieval_of(returned: object, spec: ItemFile) -> Retrieval:
    """Read what a system gave beside its answer."""
    if isinstance(returned, list):
        raise UnreadableError("the application returned a list, not an object with `answer` and `contexts`")
    if not isinstance(returned, dict):
        return Retrieval()
    parts = {role: returned[name] for role, name in named_parts(list(returned), spec, returned=True).items()}
    given = parsed(parts.get("contexts"))
    contexts = contexts_in(given, id_key=spec.context_ids) if "contexts" in parts else None
    if "context_ids" in parts:
        ids = [Context(ids={"context_ids": name}) for name in ids_in(parts["context_ids"])]
        if contexts and len(contexts) == len(ids):
            ids = [replace(named, text=context.text) for named, context in zip(ids, contexts, strict=True)]
        elif contexts:
            # One id for each document and several passages of it, or all passages in one text.
            return Retrieval(
                (*ids, *(Context(one.text) for one in contexts)), _citations(parts), listed=False
            )
        contexts = tuple(ids)
    return Retrieval(contexts, _citations(parts), listed=not isinstance(given, str))


def _citations(parts: Mapping[str, Any]) -> tuple[str, ...] | None:
    return ids_in(parts["citations"]) if "citations" in parts else None


def parsed(value: Any) -> Any:
    """Give the list or object that a text holds, None for a blank, and anything else as it is."""
    if not isinstance(value, str):
        return value if value == value else None
    try:
        return None if value.strip().casefold() in MISSING_WORDS else structure_in(value.strip())
    except ValueError:
        raise UnreadableError("a list is damaged or cut short, as by a spreadsheet's longest cell") from None


def contexts_in(value: Any, *, id_key: str | None = None) -> tuple[Context, ...]:
    """Read a list of texts or documents, one of them, or an object of texts by their ids."""
    value = parsed(value)
    if isinstance(value, dict) and value and not _is_document(value):
        if not all(isinstance(text, str) and " " in text for text in value.values()):
            raise UnreadableError("the contexts are an object with no `text` or `page_content`")
        value = [{"id": name, "text": text} for name, text in value.items()]
    entries = value if isinstance(value, list) else [] if value in (None, {}) else [value]
    # A store that takes several queries at once gives a list for each.
    if len(entries) == 1 and isinstance(entries[0], list) and not _is_scored(entries[0]):
        entries = entries[0]
    return tuple(_context(entry, id_key) for entry in entries)


def _is_document(value: Mapping[str, Any]) -> bool:
    return any(
        key in _TEXT_KEYS or key in ("node", "metadata") or _ID_KEY.fullmatch(key) for key in map(str, value)
    )


def _is_scored(entry: Sequence[Any]) -> bool:
    """Whether a list is a document and its score."""
    return len(entry) == 2 and bool(re.fullmatch(r"None|-?\d*\.\d+(?:e-?\d+)?", str(entry[1])))


def _context(entry: Any, id_key: str | None) -> Context:
    if isinstance(entry, list) and _is_scored(entry):
        entry = entry[0]
    if isinstance(entry, str | int) or entry is None:
        return Context("" if entry is None else str(entry).strip())
    if not isinstance(entry, dict):
        raise UnreadableError("a context is neither a text nor a document")
    # LlamaIndex wraps a document in `node`, and LangChain's `dumps` in `kwargs`.
    entry = next((entry[key] for key in ("node", "kwargs") if isinstance(entry.get(key), dict)), entry)
    text = next((entry[key] for key in _TEXT_KEYS if isinstance(entry.get(key), str)), None)
    about: dict[str, Any] = next(
        (entry[key] for key in ("metadata", "meta") if isinstance(entry.get(key), dict)), {}
    )
    ids = {
        f"{place}{key}": _id(name)
        for place, fields in (("", entry), ("metadata.", about))
        for key, name in fields.items()
        if isinstance(name, str | int | float)
        and (id_key in (key, f"{place}{key}") if id_key else _ID_KEY.fullmatch(str(key)))
    }
    if text is None and not ids:
        raise UnreadableError("a context has neither an id nor a `text`, `content` or `page_content`")
    return Context((text or "").strip(), ids)


def ids_in(value: Any) -> tuple[str, ...]:
    """Read a list of ids or of documents, or a text of ids parted by semicolons, bars, lines or commas."""
    value = parsed(value)
    if isinstance(value, str):
        inner = value[1:-1] if value[:1] + value[-1:] == "[]" else value
        numpy = inner != value and re.fullmatch(r"[\d\s]+", inner)
        value = re.split(r"\s+" if numpy else r"[;|\n]" if re.search(r"[;|\n]", inner) else ",", inner)
    if isinstance(value, dict) and not _is_document(value):
        # Graded judgements, as in TREC's files: 0 is not relevant.
        if not all(re.fullmatch(r"\d+(?:\.\d+)?|True|False", str(grade)) for grade in value.values()):
            raise UnreadableError("the ids are an object, and not a list")
        value = [name for name, grade in value.items() if not re.fullmatch(r"[0.]+|False", str(grade))]
    names = []
    for entry in value if isinstance(value, list) else [] if value is None else [value]:
        if isinstance(entry, list) or (isinstance(entry, dict) and not (ids := _context(entry, None).ids)):
            raise UnreadableError("an entry of the list of ids is no id")
        names.append(next(iter(ids.values())) if isinstance(entry, dict) else _id(entry))
    return tuple(filter(None, names))


def _id(name: object) -> str:
    """Write an id as text. A column with blanks turns 7 into 7.0."""
    return "" if name is None else re.sub(r"^(\d+)\.0$", r"\1", " ".join(str(name).split()))


def are_ids(contexts: Sequence[Context]) -> bool:
    """Whether these texts have no spaces, and so name passages and do not quote them."""
    return bool(contexts) and all(not one.ids and _LIKE_AN_ID.fullmatch(one.text) for one in contexts)
