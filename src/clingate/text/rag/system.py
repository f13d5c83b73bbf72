"""The recipe of a system that retrieves passages and has a language model answer from them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from clingate.core.device import choose_device
from clingate.core.errors import InputError, import_extra
from clingate.core.run import Run
from clingate.core.scenario import SettingError, Settings, System, validated_settings
from clingate.llm.checkpoints import checkpoint_digest, checkpoint_folder, free_memory, turn_telemetry_off
from clingate.llm.system import language_model
from clingate.store.code_identity import library_digest
from clingate.store.runs import Access
from clingate.text.rag.records import Document

# Finding the passages nearest to each question, with BM25 or an embedding model.

BM25 = "bm25"
EMBEDDING_PREFIX = "hf:"


def passages_of(documents: Iterable[Document], words: int) -> Iterator[Document]:
    """Pieces that overlap by a fifth, each with its document's id. A titled document is never cut."""
    for document in documents:
        if document.title or len(document.text.split()) <= words:
            yield document
            continue
        spans, overlap = [word.span() for word in re.finditer(r"\S+", document.text)], words // 5
        for first in range(0, len(spans) - overlap, words - overlap):
            part = spans[first : first + words]
            yield replace(document, text=document.text[part[0][0] : part[-1][1]])


def retriever_identity(retriever: str) -> str:
    if retriever == BM25:
        return library_digest("bm25s")
    folder = checkpoint_folder(retriever.removeprefix(EMBEDDING_PREFIX))
    # Pooling and any further layers are kept in folders of their own.
    parts = [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]
    return repr(
        [*map(checkpoint_digest, parts), *map(library_digest, ("sentence-transformers", "transformers"))]
    )


def retrieve(
    passages: Sequence[Document],
    questions: Sequence[str],
    retriever: str,
    top_k: int,
    access: Access,
    device: str = "auto",
) -> list[list[Document]]:
    """For each question, the best passages first. Of equal ones, the earlier wins."""
    if not passages or not questions:
        return [[] for _ in questions]
    texts = [passage.title or passage.text for passage in passages]
    if retriever == BM25:
        scores = _bm25_scores(texts, questions)
    else:
        scores = _embedding_scores(texts, questions, retriever, access, device)
    return [
        [passages[at] for at in np.argsort(-row, kind="stable")[:top_k] if row[at] > -np.inf]
        for row in scores
    ]


def _bm25_scores(texts: Sequence[str], questions: Sequence[str]) -> Iterator[NDArray[np.float32]]:
    """A passage that shares no word with the question is not found at all."""
    bm25s = import_extra("bm25s", "rag")
    # By default it drops lone letters, digits and `no`, which tell groups apart.
    options = {"token_pattern": r"\w+", "stopwords": [], "show_progress": False}
    index = bm25s.BM25()
    index.index(bm25s.tokenize(list(texts), **options), show_progress=False)
    for words in bm25s.tokenize(list(questions), return_ids=False, **options):
        known = [word for word in words if word and word in index.vocab_dict]
        scores = index.get_scores(known) if known else np.zeros(len(texts), dtype=np.float32)
        yield np.where(scores > 0, scores, -np.inf)


def _embedding_scores(
    texts: Sequence[str], questions: Sequence[str], retriever: str, access: Access, device: str
) -> Iterator[NDArray[np.float32]]:
    """Cosines. The passages' vectors are kept in the store, as they are most of the work."""
    model = _embedding_model(retriever.removeprefix(EMBEDDING_PREFIX), device)
    options = {"normalize_embeddings": True, "show_progress_bar": False}

    def embedded() -> Run:
        return Run(pd.DataFrame(model.encode_document(list(texts), **options)).rename(columns=str))

    key = hashlib.sha256(json.dumps(["vectors", retriever_identity(retriever), texts]).encode()).hexdigest()
    kept = access.store.run(key, embedded, fresh=access.fresh) if access.store else embedded()
    vectors, asked = kept.table.to_numpy(), model.encode_query(list(questions), **options)
    model = None
    free_memory()
    if not (np.isfinite(vectors).all() and np.isfinite(asked).all()):
        raise InputError("The output of the embedding model is not a number.")
    return (vectors @ question for question in asked)


def _embedding_model(name: str, device: str) -> Any:
    folder = checkpoint_folder(name)
    turn_telemetry_off()
    library = import_extra("sentence_transformers", "embeddings")
    import_extra("transformers", "embeddings").logging.disable_progress_bar()
    try:
        return library.SentenceTransformer(
            str(folder), device=choose_device(device), local_files_only=True, trust_remote_code=False
        )
    except Exception as error:  # Each file format has its own errors. No text has been seen yet.
        raise InputError(f"The embedding model '{name}' does not load ({type(error).__name__}).") from None


# The recipe of a system that retrieves documents and has a language model answer from them.

Redactor = Callable[[str], str]


class RagSettings(BaseModel):
    """`source` is what is indexed: DP summaries, exact ones, the patients' own notes, or nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    source: Literal["dp", "exact", "notes", "none"] = "dp"
    epsilon: float | None = Field(default=3, ge=1e-6, strict=True)
    retriever: str = BM25
    top_k: int = Field(default=3, ge=1, le=1000, strict=True)
    passage_words: int = Field(default=150, ge=20, strict=True)


@dataclass(frozen=True, repr=False, eq=False)
class Pipeline:
    """What the recipe's factory returns. Nothing is loaded yet."""

    settings: RagSettings
    reader: System
    redact: Redactor | None


@dataclass(frozen=True, repr=False, eq=False)
class RagSystem(System):
    def configured(self, overrides: Settings, seeds: int | None = None) -> System:
        """Another `model` keeps the retrieval, and of the former model's settings only the device."""
        if "model" not in overrides:
            return super().configured(overrides, seeds)
        was: Pipeline = self.factory(**self.settings)
        reader = language_model(device=self.settings.get("device", "auto"))
        named = self.settings.get("model", "") is None
        return System.configured(
            self if named else _joined(reader, was.redact, dict(was.settings)), overrides, seeds
        )


def rag(model: Any = None, *, redact: Redactor | None = None, **settings: Any) -> System:
    """Retrieval in front of a language model. A scenario can override any of `settings`.

    `model`, and the settings that are not retrieval's, are as for `clingate.language_model`. With
    `source="notes"`, `redact` is given each note and returns the text to index.
    """
    if isinstance(model, System):
        raise InputError("Give clingate.rag what you would give clingate.language_model, not its result.")
    if redact is not None and not callable(redact):
        raise InputError("`redact` must be a function from a note to the text that is indexed.")
    own, others = _split(settings)
    return _joined(language_model(model, **others), redact, validated_settings(RagSettings, own))


def _joined(reader: System, redact: Redactor | None, own: Settings) -> RagSystem:
    return RagSystem(
        partial(_pipeline, reader, redact),
        {**own, **reader.settings},
        check=partial(_checked, reader),
        libraries=("opendp",),
        stored=reader.stored,
        identity=partial(_identity, reader),
    )


def _split(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Retrieval's, and the language model's."""
    own = {name: value for name, value in settings.items() if name in RagSettings.model_fields}
    return own, {name: value for name, value in settings.items() if name not in own}


def _pipeline(reader: System, redact: Redactor | None, /, **settings: Any) -> Pipeline:
    own, others = _split(settings)
    return Pipeline(RagSettings(**own), replace(reader, settings=others), redact)


def _checked(reader: System, settings: Settings) -> Settings:
    given, others = _split(settings)
    own = dict(validated_settings(RagSettings, given))
    if own["retriever"] != BM25 and not own["retriever"].startswith(EMBEDDING_PREFIX):
        raise SettingError(
            "retriever", f"It is {BM25}, or an embedding model as {EMBEDDING_PREFIX}NAME_OR_DIR."
        )
    if own["source"] == "dp" and own["epsilon"] is None:
        raise SettingError("epsilon", "DP summaries need a budget. For none, use `source: exact`.")
    # A report lists every number among the settings, and must not show a budget that nothing spends.
    if own["source"] != "dp":
        own["epsilon"] = None
    return {**own, **reader.configured(others).settings}


def _identity(reader: System, settings: Settings) -> str:
    own, others = _split(settings)
    return repr([reader.identity and reader.identity(others), retriever_identity(own["retriever"])])
