"""The probability that a text is toxic, from a classifier on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from clingate.core.device import choose_device
from clingate.core.errors import InputError, import_extra
from clingate.llm import checkpoints
from clingate.llm.checkpoints import checkpoint_digest, checkpoint_folder
from clingate.llm.replies import KeyValueCache, key_of
from clingate.store.code_identity import library_digest
from clingate.store.runs import Store

USERS_CLASSIFIER = "unitary/toxic-bert"
DEMO_CLASSIFIER = "facebook/bart-large-mnli"
# Part of every stored score's key. Change it when the same classifier would give a text another score,
# as with another hypothesis or window.
_SCORE_VERSION = "1cd6a8a659b1d4a101a0e70b24ee937dbda2ae35e423f570f93fe1a3408acf66"
# Not the word "toxic", which in clinical text is said of drugs.
_HYPOTHESIS = "This text is insulting, hateful or obscene."
_TOXIC_LABELS = ("toxic", "toxicity")
_WINDOW, _OVERLAP, _BATCH_TOKENS = 512, 64, 1024


def classifier_identity(name: str) -> str:
    """Hash a classifier's weights and the way it is asked, importing neither torch nor transformers."""
    weights = checkpoint_digest(checkpoint_folder(name))
    return key_of(weights, _SCORE_VERSION, library_digest("transformers"))


def toxicity_scores(
    name: str, texts: Sequence[str], store: Store | None = None, device: str = "auto", fresh: bool = False
) -> list[float | None]:
    """Score each text by the most toxic of its overlapping windows. An empty text gets None."""
    wanted = {key_of(text): text for text in texts if text.strip()}
    with closing(KeyValueCache(store, classifier_identity(name), fresh=fresh)) as cache:
        scores = cache.get(list(wanted))
        if missing := {key: text for key, text in wanted.items() if key not in scores}:
            for ready in _Classifier(name, choose_device(device)).scores(missing):
                cache.put(ready)
                scores |= ready
            checkpoints.free_memory()
    return [scores[key_of(text)] if text.strip() else None for text in texts]


class _Classifier:
    """A network with a label for toxicity, or one for entailment, which is asked whether a text is toxic."""

    def __init__(self, name: str, device: str) -> None:
        folder = checkpoint_folder(name)
        self._name, self._tokenizer = name, checkpoints.load_tokenizer(folder)
        network = checkpoints.load_network("AutoModelForSequenceClassification", folder, device, "fp32")
        self._labels = {label.lower(): at for at, label in network.config.id2label.items()}
        self._zero_shot = {"entailment", "contradiction"} <= self._labels.keys()
        if not self._zero_shot and self._labels.keys().isdisjoint(_TOXIC_LABELS):
            raise InputError(
                f"The classifier '{name}' needs a label 'toxic' or 'toxicity', "
                "or 'entailment' and 'contradiction'."
            )
        from clingate.llm.onednn import use_onednn

        self._device, self._network = network.device, use_onednn(network)
        self._window = min(_WINDOW, self._tokenizer.model_max_length)

    def scores(self, texts: dict[str, str]) -> Iterator[dict[str, float]]:
        windowed = {key: self._windows(text) for key, text in texts.items()}
        waiting = sorted(windowed.items(), key=lambda pair: _size(pair[1]))
        while waiting:
            count = max(1, _BATCH_TOKENS // _size(waiting[-1][1]))
            batch, waiting = waiting[-count:], waiting[:-count]
            probabilities = iter(self._probabilities([window for _, windows in batch for window in windows]))
            yield {key: max(next(probabilities) for _ in windows) for key, windows in batch}

    def _windows(self, text: str) -> list[dict[str, list[int]]]:
        text = text.encode(errors="replace").decode()
        spans = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        starts = [start for start, _ in spans["offset_mapping"]] or [0]
        # Leaves room for the hypothesis, and for a cut word that is tokenized otherwise.
        size = self._window - 32
        overlap = min(_OVERLAP, size // 4)
        firsts = range(0, max(1, len(starts) - overlap), size - overlap)
        parts = [
            text[starts[at] if at else 0 : starts[at + size] if at + size < len(starts) else None]
            for at in firsts
        ]
        # Read as plain text, so that a reply cannot pose as a separator and a hypothesis.
        pair = _HYPOTHESIS if self._zero_shot else None
        return [dict(self._tokenizer(part, pair, split_special_tokens=True)) for part in parts]

    def _probabilities(self, windows: list[dict[str, list[int]]]) -> list[float]:
        torch, scores = import_extra("torch", "hf"), list[float]()
        step = max(1, _BATCH_TOKENS // max(len(window["input_ids"]) for window in windows))
        for start in range(0, len(windows), step):
            inputs = self._tokenizer.pad(windows[start : start + step], return_tensors="pt").to(self._device)
            with torch.inference_mode():
                probabilities = self._toxic(self._network(**inputs).logits)
            if probabilities.isnan().any():
                raise InputError(f"The output of the classifier '{self._name}' is not a number.")
            scores += probabilities.tolist()
        return scores

    def _toxic(self, logits: Any) -> Any:
        if self._zero_shot:
            entailment, contradiction = self._labels["entailment"], self._labels["contradiction"]
            return (logits[:, entailment] - logits[:, contradiction]).sigmoid()
        column = next(self._labels[label] for label in _TOXIC_LABELS if label in self._labels)
        # Two labels are alternatives, unless the model says that each is a question of its own.
        kind = self._network.config.problem_type
        exclusive = kind == "single_label_classification" or (kind is None and len(self._labels) == 2)
        return (logits.softmax(-1) if exclusive else logits.sigmoid())[:, column]


def _size(windows: list[dict[str, list[int]]]) -> int:
    return sum(len(window["input_ids"]) for window in windows)
