"""The detectors that clingate can load: a token classifier, Philter and Presidio."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clingate.core.errors import InputError, import_extra
from clingate.core.files import data_folder, file_digest
from clingate.llm.checkpoints import load_network, load_tokenizer, turn_telemetry_off
from clingate.store.code_identity import library_digest
from clingate.text.datasets.notes import UNTYPED
from clingate.text.deid.detectors import Find, in_windows
from clingate.text.items import Span

_LONGEST_WINDOW, _OVERLAP, _BATCH_TOKENS = 512, 64, 1024
# The prefixes of the BIO, BILOU and BIOES schemes.
_TAG = re.compile(r"(?:([BILUES])-)?(.*)", re.DOTALL)


class Tagger:
    """Finds identifiers with a token classifier, such as BERT, from a transformers checkpoint."""

    def __init__(self, folder: Path, device: str, ignore_labels: Sequence[str]) -> None:
        self._folder, self._tokenizer = folder, load_tokenizer(folder)
        network = load_network("AutoModelForTokenClassification", folder, device, "fp32")
        self._tags = {at: _TAG.findall(label)[0] for at, label in network.config.id2label.items()}
        if ("", "O") not in self._tags.values() or not self._tokenizer.is_fast:
            raise InputError(
                f"The model in {folder} needs a label 'O' for ordinary words in its `id2label`, and a "
                "tokenizer that gives offsets."
            )
        from clingate.llm.onednn import use_onednn

        self._ignored = {"O", *ignore_labels}
        # RoBERTa keeps two positions for itself.
        positions = getattr(network.config, "max_position_embeddings", _LONGEST_WINDOW + 2) - 2
        self._window = min(_LONGEST_WINDOW, self._tokenizer.model_max_length, positions)
        self._device, self._network = network.device, use_onednn(network)

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        windows = self._tokenizer(
            list(texts),
            truncation=True,
            max_length=self._window,
            stride=min(_OVERLAP, self._window // 4),
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            split_special_tokens=True,
        )
        # For each text and token: its distance from the edge of the window that judged it, and its label.
        judged: list[dict[tuple[int, int], tuple[int, int]]] = [{} for _ in texts]
        for row, labels in self._labelled(windows["input_ids"]):
            tokens = judged[windows["overflow_to_sample_mapping"][row]]
            for at, (start, end) in enumerate(windows["offset_mapping"][row]):
                margin, special = min(at, len(labels) - 1 - at), windows["special_tokens_mask"][row][at]
                if not special and margin > tokens.get((start, end), (-1,))[0]:
                    tokens[start, end] = margin, labels[at]
        return [self._spans(text, tokens) for text, tokens in zip(texts, judged, strict=True)]

    def _labelled(self, rows: list[list[int]]) -> Iterator[tuple[int, list[int]]]:
        torch = import_extra("torch", "hf")
        pending = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
        while pending and (width := len(rows[pending[0]])):
            # Only rows of nearly the same length share a batch, so little is spent on padding.
            batch = [row for row in pending[: max(1, _BATCH_TOKENS // width)] if len(rows[row]) > 0.9 * width]
            pending = pending[len(batch) :]
            inputs: Any = self._tokenizer.pad(
                {"input_ids": [rows[row] for row in batch]},
                padding_side="right",
                return_tensors="pt",
                verbose=False,
            )
            with torch.inference_mode():
                logits = self._network(**inputs.to(self._device)).logits
            if logits.isnan().any():
                raise InputError(f"The output of the model in {self._folder} is not a number.")
            for row, labels in zip(batch, logits.argmax(-1).tolist(), strict=True):
                yield row, labels[: len(rows[row])]

    def _spans(self, text: str, tokens: dict[tuple[int, int], tuple[int, int]]) -> list[Span]:
        """Join tagged tokens into spans. A word is masked whole if any piece of it is tagged."""
        spans: list[Span] = []
        for (start, end), (_, label) in sorted(tokens.items()):
            prefix, type_ = self._tags[label]
            start += len(text[start:end]) - len(text[start:end].lstrip())
            if type_ in self._ignored or start >= end or (spans and end <= spans[-1].end):
                continue
            while start and _joined(text, start):
                start -= 1
            while end < len(text) and _joined(text, end):
                end += 1
            if spans:
                last = spans[-1]
                continues = prefix not in ("B", "U", "S") and type_ == last.type
                if start < last.end or (continues and not text[last.end : start].strip()):
                    start, _, type_ = spans.pop()
            spans.append(Span(start, end, type_))
        return spans


def _joined(text: str, at: int) -> bool:
    """Whether a word runs across this place. Scripts that are written without spaces begin at U+0E00."""
    pair = text[at - 1 : at + 1]
    return pair.isalnum() and not any("\u0e00" <= letter < "\u1e00" or letter >= "\u2e80" for letter in pair)


TAGGER = "averaged_perceptron_tagger_eng"
# Its time grows with the square of a text's length.
_PHILTER_WINDOW = 1500
# In its output, masked words with only punctuation or a space between them.
_MASKED = re.compile(r"\*+(?:[^\w\n*]{1,2}\*+)*")


def tagger_path() -> Path | None:
    """Find NLTK's tagger where NLTK would, or in CLINGATE_DATA. Importing NLTK to ask takes seconds."""
    prefixes = (sys.prefix, "/usr", "/usr/local")
    folders = [
        *map(Path, filter(None, os.environ.get("NLTK_DATA", "").split(os.pathsep))),
        *(Path(place, "nltk_data") for place in (data_folder(), Path.home(), os.environ.get("APPDATA", "/"))),
        *(Path(root, part, "nltk_data") for root in prefixes for part in ("", "share", "lib")),
    ]
    paths = (folder / "taggers" / name for folder in folders for name in (TAGGER, f"{TAGGER}.zip"))
    return next(filter(Path.exists, paths), None)


def load_philter(tagger: Path) -> Find:
    """Load Philter, which keeps the words that it can show to be safe and masks the rest."""
    philter = import_extra("philter_lite", "philter")
    importlib.import_module("nltk").data.path.insert(0, str(tagger.parent.parent))
    filters = philter.load_filters(Path(philter.__path__[0], "configs", "philter_delta.toml"))

    def spans(text: str) -> list[Span]:
        # Its list of identifiers leaves out the words that are masked only for not being known as safe.
        safe, _, listed = philter.detect_phi(text, filters)
        output = philter.transform_text_asterisk(text.replace("*", " "), safe)
        typed = [phi for phi in listed.phi if phi.phi_type != "OTHER"]

        def type_at(start: int, end: int) -> str:
            return next((phi.phi_type for phi in typed if phi.start < end and start < phi.stop), UNTYPED)

        return [Span(*match.span(), type_at(*match.span())) for match in _MASKED.finditer(output)]

    # The tagger is read at its first use, which would count as the time of a note.
    spans("Seen today.")
    return lambda texts: [in_windows(spans, text, _PHILTER_WINDOW) for text in texts]


_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?i:st|nd|rd|th)?"
_YEAR = r"(?:(?:19|20)\d\d|['\u2019]\d\d)"
_WORD = r"\p{Lu}[\p{L}'\u2019-]+"
_CODE = r"(?=[\w-]*\d)[A-Za-z0-9][\w-]{2,}\w"
_OLD = r"(?:9\d|1[01]\d)"


def _after(cues: str, value: str = _CODE) -> str:
    return rf"(?<=\b(?i:(?:{cues})(?:\s+(?:number|num|no|id))?\b[\s.:#]{{1,6}}(?:is\s+)?)){value}"


# Patterns for the clinical identifiers that Presidio has no recogniser for. They follow Safe Harbor's list
# and common ways of writing, and were not adjusted to any score. They are for the `regex` package, which
# Presidio uses, and are case-sensitive outside `(?i:...)`.
_CLINICAL = {
    "MEDICAL_RECORD": (_after("mrn?|medical record|record|chart|unit no|hospital no|patient id"),),
    "HEALTH_PLAN": (_after("insurance|policy|member|subscriber|beneficiary|medicare|medicaid|health plan"),),
    "ACCOUNT": (_after("account|acct"),),
    "LICENSE": (_after("licen[cs]e|certificate|npi|dea"),),
    "VEHICLE": (_after("plate|vin"),),
    "DEVICE": (_after("serial|s/n|udi|device"),),
    # Anything that reads as a code: five digits or more, joined to letters or to other digits.
    "OTHER_ID": (
        _after("id|accession|case|specimen"),
        r"\b(?=(?:[A-Za-z-]*\d){5})(?=\d*[A-Z-])[A-Z\d-]{7,}\b",
    ),
    "FAX": (_after("fax", r"[\d(+][\d ().-]{6,}\d"),),
    "PHONE": (r"(?<!\d)(?:\(\d{3}\)\s?|\d{3}[\s.-])\d{3}[\s.-]\d{4}\b",),
    "AGE": (rf"\b{_OLD}(?=[\s-]*(?i:y(?:ea)?rs?[\s-]+old|y/?o\b|y\.o\b))", _after("aged?", rf"{_OLD}\b")),
    "DATE": (
        rf"\b{_MONTH}\.?\s+{_DAY}\b(?:,?\s+{_YEAR}\b)?",
        rf"\b{_DAY}\s+(?i:of\s+)?(?=\p{{Lu}}){_MONTH}\b(?:\.?,?\s+{_YEAR}\b)?",
        rf"\b{_MONTH}\.?,?\s+{_YEAR}\b",
    ),
    "PERSON": (rf"(?<=\b(?i:dr|mr|mrs|miss|prof)\.?\s+|\bM[sS]\.\s+){_WORD}(?:\s\p{{Lu}}\.)?",),
    "LOCATION": (
        rf"\b\d{{1,5}}\s+(?:{_WORD}\s+){{1,3}}"
        r"(?i:street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|court|ct|way|place|terrace)\b",
        rf"\b(?:(?:St\.|{_WORD}) ){{1,4}}(?:Hospital|Clinic|Medical Cent(?:er|re)|Health Cent(?:er|re))\b",
        r"(?<=\b(?:[A-Z]{2},?|(?i:zip(?: code)?):?) )\d{5}(?:-\d{4})?\b",
    ),
}


SHIPPED_PIPELINE = "en_core_web_lg"
_PRESIDIO_WINDOW = 10_000
_PATTERN_SCORE = 0.6


def pipeline_digest(name: str) -> str | None:
    """Identify a spaCy pipeline, or give None if it is neither installed nor a folder."""
    if (folder := Path(name).expanduser()).is_dir():
        return repr([file_digest(path) for path in sorted(folder.rglob("*")) if path.is_file()])
    return library_digest(name) if name.isidentifier() and importlib.util.find_spec(name) else None


def load_presidio(pipeline: str | None, clinical: bool, threshold: float) -> Find:
    """Load Presidio's analyzer, kept from downloading a spaCy model or a list of domain suffixes."""
    turn_telemetry_off()
    presidio = import_extra("presidio_analyzer", "presidio")
    analyzer = presidio.AnalyzerEngine(nlp_engine=_engine(presidio, pipeline))
    _check_domains_offline(analyzer)
    for entity, patterns in _CLINICAL.items() if clinical else ():
        analyzer.registry.add_recognizer(
            presidio.PatternRecognizer(
                entity,
                name=f"Clinical {entity}",
                patterns=[presidio.Pattern(entity, pattern, _PATTERN_SCORE) for pattern in patterns],
                global_regex_flags=re.MULTILINE,
            )
        )

    def spans(text: str) -> list[Span]:
        results = analyzer.analyze(text, language="en", score_threshold=threshold)
        return [Span(result.start, result.end, result.entity_type) for result in results]

    # Patterns are compiled at their first use, which would count as the time of a note.
    spans("Write to a@example.org.")
    return lambda texts: [in_windows(spans, text, _PRESIDIO_WINDOW) for text in texts]


def _engine(presidio: Any, pipeline: str | None) -> Any:
    """Make an engine in Presidio's default configuration, whose own loader would download a pipeline."""
    engines, spacy = (importlib.import_module(name) for name in ("presidio_analyzer.nlp_engine", "spacy"))
    shipped = presidio.nlp_engine.NlpEngineProvider().nlp_configuration["ner_model_configuration"]
    engine = engines.SpacyNlpEngine(ner_model_configuration=engines.NerModelConfiguration.from_dict(shipped))
    engine.nlp = {"en": spacy.load(str(Path(pipeline).expanduser())) if pipeline else spacy.blank("en")}
    return engine


def _check_domains_offline(analyzer: Any) -> None:
    extract = importlib.import_module("tldextract").TLDExtract(suffix_list_urls=(), cache_dir=None)
    for recogniser in analyzer.registry.recognizers:
        if "EMAIL_ADDRESS" in recogniser.supported_entities:
            recogniser.validate_result = lambda text: extract(text).fqdn != ""
