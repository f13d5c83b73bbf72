"""Naming a language model, and leasing the device or server that its work lands on."""

import hashlib
import ipaddress
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, field_validator

from clingate.core.device import checked_device, choose_device, lacks_bf16, visible_gpus
from clingate.core.errors import InputError, suggest
from clingate.core.scenario import SettingError, Settings, validated_settings
from clingate.llm.checkpoints import Residence
from clingate.store.runs import Store

_FORMS = "hf:NAME_OR_DIR, vllm:NAME_OR_DIR or openai:NAME@BASE_URL"
DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"
_API_VERSION = r"\d{4}-\d\d-\d\d(?:-preview)?|v\d|preview|latest"
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_Variable = Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")]
_Header = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class ModelSettings(BaseModel):
    """What a suite may say of a model besides its SPEC. Each back end reads those that apply to it."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    # A branch or commit on the hub. For a server, any label: change it when the weights change.
    revision: str | None = None
    context_length: int | None = Field(default=None, ge=2)
    # None leaves each as the model has it.
    thinking: bool | None = None
    reasoning_effort: str | None = Field(default=None, pattern=r"^[a-z]{1,12}$")
    batch_tokens: int | None = Field(default=None, ge=1)
    tensor_parallel: int = Field(default=1, ge=1)
    gpu_memory: float = Field(default=0.9, gt=0, le=1)
    concurrency: int = Field(default=8, ge=1, le=512)
    retries: int = Field(default=4, ge=0, le=20)
    timeout: float = Field(default=300, gt=0)
    key_variable: _Variable = DEFAULT_KEY_VARIABLE
    # Each header, and the environment variable that holds its value: settings are written to reports.
    header_variables: dict[_Header, _Variable] = Field(default_factory=dict)
    ca_file: str | None = None

    @field_validator("ca_file", mode="before")
    @classmethod
    def _a_path_will_do(cls, given: object) -> object:
        return str(given) if isinstance(given, Path) else given


class ModelSpec(ModelSettings):
    """A SPEC that has been read, with its settings."""

    backend: Literal["hf", "vllm", "openai"]
    name: str
    base_url: str = ""
    api_version: str = ""

    @property
    def is_azure(self) -> bool:
        """Whether the address is Azure's, or has its form, as that of a gateway in front of it does."""
        parts = urlsplit(self.base_url)
        in_its_form = bool(self.api_version) or "/openai/deployments/" in parts.path
        return in_its_form or (parts.hostname or "").endswith(_AZURE_HOSTS)

    @property
    def on_this_machine(self) -> bool:
        """Whether prompts stay here. Decided from the address as written: no name is looked up."""
        if self.backend != "openai":
            return True
        host = urlsplit(self.base_url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def thinking_facts(self) -> dict[str, str]:
        """The settings of thinking that were given, which are part of the model's identity."""
        switch = {True: "on", False: "off", None: None}[self.thinking]
        facts = {"thinking": switch, "reasoning effort": self.reasoning_effort}
        return {name: value for name, value in facts.items() if value}

    @property
    def chosen_device(self) -> str:
        """The device, with "auto" resolved."""
        return choose_device(self.device)

    @property
    def chosen_precision(self) -> str:
        """The precision, with "auto" resolved for the device."""
        if self.precision != "auto":
            return self.precision
        if self.chosen_device == "cpu":
            return "fp32"
        # torch emulates bf16 on an older GPU, and vLLM refuses it.
        return "fp16" if self.backend == "vllm" and lacks_bf16() else "bf16"


def parse_spec(text: str, **settings: Any) -> ModelSpec:
    """Read a SPEC and any of the ModelSettings, touching neither the disk nor the network.

    No message quotes the SPEC, as an address may hold a password.
    """
    backend, _, name = text.strip().partition(":")
    if backend not in ("hf", "vllm", "openai") or not name.strip():
        raise InputError(f"A model is named as {_FORMS}.")
    named = _served(name) if backend == "openai" else {"name": name.strip()}
    for setting in settings.keys() - ModelSettings.model_fields.keys():
        hint = suggest(setting, ModelSettings.model_fields)
        raise SettingError(setting, f"A model has no such setting. {hint}")
    checked = validated_settings(ModelSettings, settings)
    checked_device(checked["device"])
    return ModelSpec.model_validate({**checked, "backend": backend, **named})


def _served(text: str) -> dict[str, str]:
    """Read the name, the address and Azure's version of the API."""
    # A model's name may itself hold an @.
    name, separator, rest = text.partition("@http")
    address = f"http{rest}"
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not (name and separator and usable) or not address.isprintable() or {" ", "\\"} & set(address):
        raise InputError(
            "A served model is named as openai:NAME@BASE_URL, such as openai:llama@http://127.0.0.1:8000/v1."
        )
    version = re.fullmatch(f"api-version=({_API_VERSION})", parts.query)
    if "@" in parts.netloc or (parts.query and not version) or parts.fragment:
        raise InputError(
            "A server's address may hold no password, and no query but Azure's ?api-version=2024-10-21 or "
            "the like, as it is written to reports. Put the key in OPENAI_API_KEY."
        )
    # Azure's portal shows the address with the endpoint.
    base_url = address.partition("?")[0].rstrip("/").removesuffix("/chat/completions")
    return {"name": name, "base_url": base_url, "api_version": version[1] if version else ""}


def models_named(values: Iterable[object]) -> Iterator[ModelSpec]:
    """Read those of the values that are a SPEC."""
    for value in values:
        if isinstance(value, str):
            with suppress(InputError):
                yield parse_spec(value)


def device_of(settings: Settings) -> str:
    """The device that a system's settings ask for, or "cpu" if they name none that can be used."""
    device = settings.get("device")
    with suppress(InputError):
        return choose_device(device) if isinstance(device, str) else "cpu"
    return "cpu"


def spanned(device: str, gpus: int) -> list[str]:
    """List the devices of a model that may span as many as `gpus` of the visible GPUs."""
    count = min(gpus, len(visible_gpus())) if device == "cuda" and gpus != 1 else 1
    return [f"cuda:{number}" for number in range(count)] if count > 1 else [device]


@dataclass(eq=False)
class DeviceLease:
    """One process's hold on a GPU or server, and on the model that it has loaded.

    Having it alone, a run has room and is timed fairly. The hold lasts as long as the model stays loaded.
    """

    store: Store
    _residence: Residence = field(default_factory=Residence)
    _held: ExitStack = field(default_factory=ExitStack)
    _held_for: object = None

    @contextmanager
    def used_by(self, settings: Settings) -> Iterator[None]:
        """Hold the devices and servers that a system's settings name, while it runs."""
        names, models = _shared_resources(settings), list(models_named(settings.values()))
        wanted = (names, models)
        try:
            if wanted != self._held_for:
                self.release()
                for name in names:
                    path = self.store.folder("devices") / f"{hashlib.sha256(name.encode()).hexdigest()}.lock"
                    self._held.enter_context(FileLock(path, mode=0o600))
                self._held_for = wanted
            with self._residence.offered():
                yield
        finally:
            # With no model named, the next run could be of anything. With two, as for retrieval by
            # embeddings, the other is loaded first and needs the room.
            if self._residence.idle is None or len(models) != 1:
                self.release()

    def release(self) -> None:
        """Free the model and the locks. Do so before waiting for a process, which may be waiting for them."""
        self._held_for = None
        with self._held:
            self._residence.free()


def _shared_resources(settings: Settings) -> list[str]:
    """Name the GPUs and the servers in use, sorted so that two processes take their locks in one order."""
    names = {spec.base_url for spec in models_named(settings.values()) if spec.base_url}
    for device in spanned(device_of(settings), settings.get("tensor_parallel", 1)):
        kind, _, number = device.partition(":")
        if kind != "cpu":
            gpus = dict(enumerate(visible_gpus() if kind == "cuda" else ()))
            names.add(f"{platform.node()} {kind} {gpus.get(int(number or 0))}")
    return sorted(names)
