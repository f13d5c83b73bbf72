"""What tells one model's replies from another's, found without loading it or asking its server."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from clingate.core.code_identity import library_digest
from clingate.systems.checkpoint import checkpoint_digest, checkpoint_folder
from clingate.systems.language.spec import ModelSpec
from clingate.systems.language.stored import key_of

# Part of every stored reply's key, so changing it makes every user pay for their replies again. Change it
# only when a back end would send the same request differently, or read another reply from the same answer.
_REPLY_VERSION = "a71a9ff8c00fa5de0092ba074a76639ac06985b026e1eb3e857cd2f14bbd90e0"
_LIBRARIES = {"hf": ("transformers", "tokenizers", "torch"), "vllm": ("vllm", "transformers", "tokenizers")}


@dataclass(frozen=True)
class Identity:
    """`key` belongs in the key of any run that uses the model, and `facts` in its provenance.

    It is not `pinned` if the weights may change while the key stays, as behind a server.
    """

    key: str
    facts: Mapping[str, str] = field(default_factory=dict)
    pinned: bool = True


def identify(spec: ModelSpec) -> Identity:
    """Downloads a hub model that is not yet on this machine. Its place on the disk plays no part."""
    common = [_REPLY_VERSION, spec.backend, spec.context_length]
    if spec.backend == "openai":
        facts = {"backend": spec.backend, "address": spec.base_url, "revision": spec.revision or "not stated"}
        return Identity(key_of(*common, spec.name, facts), facts, pinned=spec.revision is not None)
    facts = {
        "backend": spec.backend,
        # Covers the tokenizer, the chat template and the configuration too.
        "weights": checkpoint_digest(checkpoint_folder(spec.name, spec.revision)),
        "precision": spec.chosen_precision,
        "device": spec.chosen_device.partition(":")[0],
    }
    return Identity(
        key_of(*common, facts, [library_digest(name) for name in _LIBRARIES[spec.backend]]), facts
    )
