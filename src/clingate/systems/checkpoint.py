"""Finding a transformers checkpoint and hashing it, without importing transformers."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from clingate.core.errors import InputError, import_extra
from clingate.core.files import file_digest, private_folder, store_folder, write_text

_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "VLLM_NO_USAGE_STATS": "1"}
_SETTINGS = (".json", ".jinja", ".txt", ".model", ".tiktoken")
_WEIGHTS = (".safetensors", ".bin")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def turn_telemetry_off() -> None:
    os.environ.update(_QUIET)


def checkpoint_folder(name: str, revision: str | None = None) -> Path:
    """The folder `name`, or else the hub's model of that name. The hub is asked only if it is not here."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if not _HUB_NAME.fullmatch(name):
            raise InputError(f"The model '{name}' is neither a folder nor a name on the Hugging Face hub.")
        folder = _from_hub(name, revision)
    if not (folder / "config.json").is_file() or not _files(folder, _WEIGHTS):
        raise InputError(
            f"The model '{name}' needs a config.json and weights, as `save_pretrained` writes them. "
            "Merge an adapter into its base model first."
        )
    return folder


def checkpoint_digest(folder: Path) -> str:
    """A hash of the weights, configuration, tokenizer and chat template."""
    files = _files(folder, _SETTINGS) + _files(folder, _WEIGHTS)
    files += _files(folder / "additional_chat_templates", _SETTINGS)
    listing = [(path.name, _remembered_digest(path)) for path in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix in suffixes and path.is_file())


def _remembered_digest(path: Path) -> str:
    """Large files are read once. Their change time is in the note's name, and no program can set it back."""
    status = path.stat()
    if status.st_size < 1 << 24:
        return file_digest(path)
    stamp = (str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = private_folder(store_folder() / "digests") / hashlib.sha256(repr(stamp).encode()).hexdigest()
    if not note.is_file():
        write_text(note, file_digest(path), private=True)
    return note.read_text(encoding="utf-8")


def _from_hub(name: str, revision: str | None) -> Path:
    turn_telemetry_off()
    hub = import_extra("huggingface_hub", "hf")
    cache = import_extra("huggingface_hub.constants", "hf").HF_HUB_CACHE
    # Written when a download is whole, so that one that was cut short is taken up again.
    wanted = hashlib.sha256(repr((cache, name, revision)).encode()).hexdigest()
    note = private_folder(store_folder() / "downloads") / wanted
    if note.is_file() and _files(known := Path(note.read_text(encoding="utf-8")), _WEIGHTS):
        return known
    try:
        for weights in ("model*.safetensors", "pytorch_model*.bin"):
            patterns = [weights, *(f"*{suffix}" for suffix in _SETTINGS)]
            others = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*"]
            folder = Path(
                hub.snapshot_download(
                    name, revision=revision, allow_patterns=patterns, ignore_patterns=others
                )
            )
            if _files(folder, _WEIGHTS):
                write_text(note, str(folder), private=True)
                break
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise InputError(
            f"The model '{name}' is not a folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name, the connection and, for a gated model, HF_TOKEN."
        ) from None
    return folder
