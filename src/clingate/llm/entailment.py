"""The probability that a premise entails a hypothesis, from a classifier on this machine."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing

from clingate.core.device import choose_device
from clingate.core.errors import InputError, import_extra
from clingate.llm import checkpoints
from clingate.llm.checkpoints import checkpoint_digest, checkpoint_folder
from clingate.llm.replies import KeyValueCache, key_of
from clingate.store.code_identity import library_digest
from clingate.store.runs import Store

Pair = tuple[str, str]

# Part of every stored score's key. Change it when the same classifier would give a pair another score.
_SCORE_VERSION = "entailment 1"
_LABELS = ("entailment", "entailed", "supported")
_WINDOW, _BATCH_TOKENS = 512, 1024


def is_classifier(name: str) -> bool:
    """Whether a checkpoint classifies texts, and so cannot write a verdict."""
    try:
        config = json.loads((checkpoint_folder(name) / "config.json").read_text(encoding="utf-8"))
    except ValueError:
        return False
    return "ForSequenceClassification" in str(config.get("architectures"))


def entailment_identity(name: str) -> str:
    """Hash a classifier's weights and the way it is asked, importing neither torch nor transformers."""
    return key_of(checkpoint_digest(checkpoint_folder(name)), _SCORE_VERSION, library_digest("transformers"))


def entailment_scores(
    name: str,
    pairs: Sequence[Pair],
    store: Store | None = None,
    device: str = "auto",
    *,
    fresh: bool = False,
    progress: Callable[[float], None] = lambda _share: None,
) -> list[float]:
    """Score each premise and hypothesis. Scores are stored, and the model is loaded only for new pairs."""
    wanted = {key_of(*pair): pair for pair in pairs}
    with closing(KeyValueCache(store, entailment_identity(name), fresh=fresh)) as cache:
        scores = cache.get(list(wanted))
        if missing := {key: pair for key, pair in wanted.items() if key not in scores}:
            for ready in _scored_batches(name, choose_device(device), missing):
                cache.put(ready)
                scores |= ready
                progress(len(scores) / len(wanted))
            checkpoints.free_memory()
    return [scores[key_of(*pair)] for pair in pairs]


def _scored_batches(name: str, device: str, pairs: Mapping[str, Pair]) -> Iterator[dict[str, float]]:
    """Score pairs in batches of like length, so that little is spent on padding."""
    torch, folder = import_extra("torch", "hf"), checkpoint_folder(name)
    from clingate.llm.onednn import use_onednn

    tokenizer = checkpoints.load_tokenizer(folder)
    network = checkpoints.load_network("AutoModelForSequenceClassification", folder, device, "fp32")
    columns = [at for at, label in network.config.id2label.items() if label.lower() in _LABELS]
    if len(columns) != 1 or len(network.config.id2label) < 2:
        raise InputError(f"The checker '{name}' needs a label 'entailment', and at least one other.")
    placed, network = network.device, use_onednn(network)
    # Read as plain text, so that a claim cannot pose as a separator.
    options = {"truncation": True, "max_length": min(_WINDOW, tokenizer.model_max_length)}
    encoded = {
        key: dict(tokenizer(*map(_encodable, pair), split_special_tokens=True, **options))
        for key, pair in pairs.items()
    }
    waiting = sorted(encoded, key=lambda key: len(encoded[key]["input_ids"]))
    while waiting:
        count = max(1, _BATCH_TOKENS // len(encoded[waiting[-1]]["input_ids"]))
        batch, waiting = waiting[-count:], waiting[:-count]
        inputs = tokenizer.pad([encoded[key] for key in batch], return_tensors="pt").to(placed)
        with torch.inference_mode():
            probabilities = network(**inputs).logits.softmax(-1)[:, columns[0]]
        if probabilities.isnan().any():
            raise InputError(f"The output of the checker '{name}' is not a number.")
        yield dict(zip(batch, probabilities.tolist(), strict=True))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
