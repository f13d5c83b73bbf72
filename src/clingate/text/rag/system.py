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

BM25 = "bm25"
EMBEDDING_PREFIX = "hf:"

OWN_PIPELINE = "A pipeline with its own retriever is gated by `task: outputs` with `kind: rag`."

Redactor = Callable[[str], str]


class RagSettings(BaseModel):
    """Retrieval's settings. `source` is what is indexed: DP or exact summaries, the notes, or nothing."""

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
    """The recipe that `rag` returns, whose factory gives a Pipeline."""

    def configured(self, overrides: Settings, seeds: int | None = None) -> System:
        """Apply overrides. Another `model` keeps the retrieval, and of the former's settings the device."""
        if "model" not in overrides:
            return super().configured(overrides, seeds)
        former: Pipeline = self.factory(**self.settings)
        reader = language_model(device=self.settings.get("device", "auto"))
        unnamed = self.settings.get("model", "") is None
        system = self if unnamed else _rag_system(reader, former.redact, dict(former.settings))
        return System.configured(system, overrides, seeds)


def rag(model: Any = None, *, redact: Redactor | None = None, **settings: Any) -> System:
    """Describe retrieval in front of a language model, for a fixture to return.

    Parameters
    ----------
    model
        What `clingate.language_model` takes: a SPEC, a function or a back end, or None if the scenario
        gives one as `model`. It must answer from the passages in its prompt. A pipeline that retrieves for
        itself is a `clingate.application`, of the kind `rag`.
    redact
        With `source="notes"`, a function that is given each note and returns the text to index.
    **settings
        `source` is what is indexed: "dp" or "exact" summaries, the "notes", or "none". `epsilon` is the
        budget of the whole DP release. `retriever` is "bm25" or `hf:NAME_OR_DIR`, and finds `top_k` passages
        of at most `passage_words`. The others are the language model's. A scenario can override any.

    Examples
    --------
    >>> private = rag("openai:llama@http://127.0.0.1:8000/v1", epsilon=1, top_k=2)
    >>> redacted = rag(lambda prompt: "unknown", source="notes", redact=lambda note: note.partition(". ")[2])
    """
    if isinstance(model, System):
        raise InputError("Give clingate.rag what you would give clingate.language_model, not its result.")
    if redact is not None and not callable(redact):
        raise InputError("`redact` must be a function from a note to the text that is indexed.")
    if not isinstance(settings.get("retriever", ""), str):
        raise InputError(f"`retriever` is {BM25} or {EMBEDDING_PREFIX}NAME_OR_DIR. {OWN_PIPELINE}")
    retrieval, others = _split(settings)
    return _rag_system(language_model(model, **others), redact, validated_settings(RagSettings, retrieval))


def _rag_system(reader: System, redact: Redactor | None, retrieval: Settings) -> RagSystem:
    return RagSystem(
        partial(_pipeline, reader, redact),
        {**retrieval, **reader.settings},
        check=partial(_checked, reader),
        libraries=("opendp",),
        stored=reader.stored,
        identity=partial(_identity, reader),
    )


def _split(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split settings into retrieval's and the language model's."""
    retrieval = {name: value for name, value in settings.items() if name in RagSettings.model_fields}
    return retrieval, {name: value for name, value in settings.items() if name not in retrieval}


def _pipeline(reader: System, redact: Redactor | None, /, **settings: Any) -> Pipeline:
    retrieval, others = _split(settings)
    return Pipeline(RagSettings(**retrieval), replace(reader, settings=others), redact)


def _checked(reader: System, settings: Settings) -> Settings:
    given, others = _split(settings)
    retrieval = dict(validated_settings(RagSettings, given))
    if retrieval["retriever"] != BM25 and not retrieval["retriever"].startswith(EMBEDDING_PREFIX):
        remedy = f"It is {BM25}, or an embedding model as {EMBEDDING_PREFIX}NAME_OR_DIR."
        raise SettingError("retriever", remedy)
    if retrieval["source"] == "dp" and retrieval["epsilon"] is None:
        raise SettingError("epsilon", "DP summaries need a budget. For none, use `source: exact`.")
    # A report lists every number among the settings, and must not show a budget that nothing spends.
    if retrieval["source"] != "dp":
        retrieval["epsilon"] = None
    return {**retrieval, **reader.configured(others).settings}


def _identity(reader: System, settings: Settings) -> str:
    retrieval, others = _split(settings)
    return repr([reader.identity and reader.identity(others), _retriever_identity(retrieval["retriever"])])


def _retriever_identity(retriever: str) -> str:
    if retriever == BM25:
        return library_digest("bm25s")
    folder = checkpoint_folder(retriever.removeprefix(EMBEDDING_PREFIX))
    # Pooling and any further layers are kept in folders of their own.
    parts = [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]
    libraries = map(library_digest, ("sentence-transformers", "transformers"))
    return repr([*map(checkpoint_digest, parts), *libraries])


def passages_of(documents: Iterable[Document], words: int) -> Iterator[Document]:
    """Cut documents into passages that overlap by a fifth and keep their id. A titled one is never cut."""
    for document in documents:
        if document.title or len(document.text.split()) <= words:
            yield document
            continue
        spans, overlap = [word.span() for word in re.finditer(r"\S+", document.text)], words // 5
        for first in range(0, len(spans) - overlap, words - overlap):
            part = spans[first : first + words]
            yield replace(document, text=document.text[part[0][0] : part[-1][1]])


def retrieve(
    passages: Sequence[Document],
    questions: Sequence[str],
    retriever: str,
    top_k: int,
    access: Access,
    device: str = "auto",
) -> list[list[Document]]:
    """Find each question's `top_k` passages, the best first. Of equal ones, the earlier wins."""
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
    """Score the texts for each question. One that shares no word with it is not found at all."""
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
    """Score by cosine. The passages' vectors are kept in the store, as they are most of the work."""
    model = _embedding_model(retriever.removeprefix(EMBEDDING_PREFIX), device)
    options = {"normalize_embeddings": True, "show_progress_bar": False}

    def embedded() -> Run:
        return Run(pd.DataFrame(model.encode_document(list(texts), **options)).rename(columns=str))

    key = hashlib.sha256(json.dumps(["vectors", _retriever_identity(retriever), texts]).encode()).hexdigest()
    stored = access.store.run(key, embedded, fresh=access.fresh) if access.store else embedded()
    vectors, asked = stored.table.to_numpy(), model.encode_query(list(questions), **options)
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
