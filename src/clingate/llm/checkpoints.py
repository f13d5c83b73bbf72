"""Finding, hashing and loading transformers checkpoints, and keeping one loaded from run to run."""

import gc
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from clingate.core.errors import InputError, import_extra
from clingate.core.files import private_folder, store_folder, write_text
from clingate.llm.interface import Backend
from clingate.store.reads import remembered_digest

DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}
MISTRAL_TOKENIZER = "tekken.json"
_LONGEST_CAUSE = 300
_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "VLLM_NO_USAGE_STATS": "1"}
_SETTINGS = (".json", ".jinja", ".txt", ".model", ".tiktoken")
_WEIGHTS = (".safetensors", ".bin")
_OTHER_FORMATS = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*"]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def turn_telemetry_off() -> None:
    """Tell Hugging Face's libraries and vLLM to send no usage statistics, and to fetch no code."""
    os.environ.update(_QUIET)
    # On a GPU, transformers would download compiled kernels from the hub, and run them on the prompts.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")


def checkpoint_folder(name: str, revision: str | None = None) -> Path:
    """Find the folder `name`, or else the hub's model of that name, which is downloaded if it is not here."""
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
    """Hash the weights, configuration, tokenizer and chat template, without importing transformers."""
    files = _files(folder, _SETTINGS) + _files(folder, _WEIGHTS)
    files += _files(folder / "additional_chat_templates", _SETTINGS)
    listing = [(path.name, remembered_digest(path)) for path in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix in suffixes and path.is_file())


def _from_hub(name: str, revision: str | None) -> Path:
    turn_telemetry_off()
    hub = import_extra("huggingface_hub", "hf")
    cache = import_extra("huggingface_hub.constants", "hf").HF_HUB_CACHE
    # Written when a download is whole, so that one that was cut short is taken up again.
    wanted = hashlib.sha256(repr((cache, name, revision)).encode()).hexdigest()
    note = private_folder(store_folder() / "downloads") / wanted
    if note.is_file() and _files(known := Path(note.read_text(encoding="utf-8")), _WEIGHTS):
        return known
    download = partial(hub.snapshot_download, name, revision=revision)
    try:
        for weights in ("model*.safetensors", "pytorch_model*.bin"):
            patterns = [weights, *(f"*{suffix}" for suffix in _SETTINGS)]
            folder = Path(download(allow_patterns=patterns, ignore_patterns=_OTHER_FORMATS))
            if _files(folder, _WEIGHTS):
                write_text(note, str(folder), private=True)
                break
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise InputError(
            f"The model '{name}' is not a folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name, the connection and, for a gated model, HF_TOKEN."
        ) from None
    return folder


def load_pretrained(kind: str, folder: Path, **options: Any) -> Any:
    """Load a checkpoint with the transformers class `kind`. Code that comes with it is never run."""
    turn_telemetry_off()
    transformers = import_extra("transformers", "hf")
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, **options
        )
    except Exception as error:  # Each file format has its own errors. No prompt has been seen yet.
        raise InputError(f"The model in {folder} does not load. {described(error)}") from None


def described(error: Exception) -> str:
    """Give an error's kind and the start of its message. Only for one that cannot have met any data."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:_LONGEST_CAUSE]}"


def load_tokenizer(folder: Path) -> Any:
    """Load a checkpoint's tokenizer, which must have a vocabulary."""
    # With mistral_common installed, as vLLM brings it, Mistral's would have no chat template.
    options = {"mistral_format": False} if (folder / MISTRAL_TOKENIZER).is_file() else {}
    tokenizer = load_pretrained("AutoTokenizer", folder, **options)
    # Without its files, transformers makes an empty one.
    if not set(tokenizer.encode("a", add_special_tokens=False)) - {tokenizer.unk_token_id}:
        raise InputError(f"The model in {folder} has no tokenizer. Save it there with `save_pretrained`.")
    return tokenizer


def language_model_class(config: Any) -> str:
    """Name the transformers class that writes text with a checkpoint of this configuration."""
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    transformers = import_extra("transformers", "hf")
    # Some models that also read images, such as Mistral 3, are not listed as causal.
    causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if not causal and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return "AutoModelForImageTextToText"
    return "AutoModelForCausalLM"


def load_network(kind: str, folder: Path, device: str, precision: str, gpus: int = 1) -> Any:
    """Load a checkpoint's network for inference, which must have all its weights.

    On the device `cuda`, its layers are divided among as many as `gpus` of the visible GPUs.
    """
    torch = import_extra("torch", "hf")
    make_room()
    placement: dict[str, Any] = {"device_map": device}
    if device == "cuda" and (count := min(gpus, torch.cuda.device_count())) > 1:
        free = {number: torch.cuda.mem_get_info(number)[0] for number in range(count)}
        placement = {"device_map": "balanced", "max_memory": free}
    network, report = load_pretrained(
        kind, folder, dtype=DTYPES[precision], output_loading_info=True, **placement
    )
    # transformers would read the rest from the disk in every pass.
    if "disk" in getattr(network, "hf_device_map", {}).values():
        raise InputError(f"The model in {folder} does not fit on {count} GPUs in {precision}.")
    # transformers would fill them with random numbers, and only warn.
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"The model in {folder} lacks weights that {type(network).__name__} needs: {missing[0]}."
        )
    return network.eval()


def free_memory() -> None:
    """Give the memory of dropped models back to the device."""
    torch = import_extra("torch", "hf")
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()


@dataclass(eq=False)
class Residence:
    """The model that was used last, while it is idle. One that `fills_device` leaves room for no other."""

    key: object = None
    idle: Backend | None = None
    fills_device: bool = False

    def free(self) -> None:
        """Close the idle model."""
        idle, self.idle = self.idle, None
        if idle is not None:
            idle.close()

    @contextmanager
    def offered(self) -> Iterator[None]:
        """Let `resident` keep its model here, within the block."""
        token = _OFFERED.set(self)
        try:
            yield
        finally:
            _OFFERED.reset(token)


_OFFERED: ContextVar[Residence | None] = ContextVar("residence", default=None)


@contextmanager
def resident(key: object, make: Callable[[], Backend], *, fills_device: bool = False) -> Iterator[Backend]:
    """Lend the idle model if it has this key, or else a new one in its place. A failure closes it."""
    offered = _OFFERED.get()
    residence = offered or Residence()
    if residence.key != key:
        residence.free()
    model = make() if residence.idle is None else residence.idle
    residence.idle = None
    try:
        yield model
    except BaseException:
        model.close()
        raise
    residence.free()
    residence.key, residence.idle, residence.fills_device = key, model, fills_device
    if offered is None:
        residence.free()


def make_room() -> None:
    """Free the idle model if it leaves no room for a small one beside it."""
    if (residence := _OFFERED.get()) is not None and residence.fills_device:
        residence.free()
