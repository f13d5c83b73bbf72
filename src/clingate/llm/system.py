"""The recipe of a language model under test: a SPEC, a function, or a back end of the user's own."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from clingate.core.errors import InputError, suggest
from clingate.core.scenario import SettingError, Settings, System, validated_settings
from clingate.llm.interface import Capabilities, Generate, Prompt, Reply, Request, Status, finished
from clingate.llm.model import LanguageModel, open_model
from clingate.llm.replies import Identity, identify
from clingate.llm.room import with_room
from clingate.llm.spec import ModelSettings, ModelSpec, parse_spec, spanned
from clingate.store.fingerprint import fingerprint
from clingate.store.runs import Access

_BACKEND_METHODS = ("capabilities", "count_tokens", "answer", "close")


class Use(BaseModel):
    """How a model is prompted and what it costs, whatever runs it. Prices are for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    chat: bool | Literal["auto"] = "auto"
    thinking_tokens: int = Field(default=0, ge=0)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)

    def as_chat(self, capabilities: Capabilities) -> bool:
        """Decide whether prompts are sent as a chat."""
        if self.chat is True and not capabilities.chat:
            raise InputError("The system has `chat: true`, and the model has no chat template.")
        return capabilities.chat if self.chat == "auto" else self.chat


class LanguageSettings(Use, ModelSettings):
    """All the settings of a model that is named by a SPEC."""

    model: str | None = None


@dataclass(frozen=True, repr=False, eq=False)
class OpenModel:
    """A model that is ready for requests, with its settings. `spec` is None for the user's own code."""

    model: LanguageModel
    use: Use
    access: Access
    spec: ModelSpec | None = None

    @property
    def in_this_process(self) -> bool:
        """Whether the model's memory is this process's."""
        return self.spec is not None and self.spec.backend == "hf"

    @property
    def device(self) -> str:
        """Where the model runs, for reports."""
        if self.spec is None:
            return "unknown"
        return "server" if self.spec.backend == "openai" else self.spec.chosen_device

    def generate(self, requests: Sequence[Generate]) -> list[Reply]:
        """Get replies, with room for a model that turns out to think, unless `thinking_tokens` sets it."""
        if self.use.thinking_tokens:
            return self.model.generate(requests)
        return [answered.reply for answered in with_room(self.model, requests)]

    def gpu_bytes(self) -> int:
        """Read the peak of GPU memory since the last call, summed over the GPUs that the model spans."""
        torch = sys.modules.get("torch")
        if torch is None or not self.device.startswith("cuda") or not torch.cuda.is_initialized():
            return 0
        devices = spanned(self.device, self.spec.tensor_parallel if self.spec else 1)
        peak = sum(int(torch.cuda.max_memory_allocated(device)) for device in devices)
        for device in devices:
            torch.cuda.reset_peak_memory_stats(device)
        return peak


def language_model(model: Any = None, *, version: str | None = None, **settings: Any) -> System:
    """Describe a language model under test, for a fixture to return.

    Parameters
    ----------
    model
        A SPEC (`hf:NAME_OR_DIR`, `vllm:NAME_OR_DIR` or `openai:NAME@BASE_URL`), or None if the scenario gives
        one as `model`. Or a function from a prompt to a reply, or a `clingate.extend.Backend`.
    version
        For your own code, which may depend on anything and so is otherwise asked afresh every time. Change
        it when the code's behaviour changes.
    **settings
        Such as `device`, `chat` and `input_price`, which a scenario can override.

    Examples
    --------
    >>> served = language_model("openai:llama@http://127.0.0.1:8000/v1", concurrency=16)
    >>> scripted = language_model(lambda prompt: "See a doctor.", version="1")
    """
    if model is None or isinstance(model, str):
        if version is not None:
            raise InputError("`version` is for your own code. Give a SPEC a `revision` instead.")
        given = _complete(LanguageSettings, {"model": model, **settings})
        return System(_open_named, given, check=_checked, identity=_weights)
    if hasattr(model, "named_parameters"):
        raise InputError("Save the model with `save_pretrained`, and name its folder as hf:DIR.")
    if isinstance(model, type) or not (callable(model) or _is_backend(model)):
        raise InputError(
            "clingate.language_model takes a SPEC, a function from a prompt to a reply, or an instance "
            f"with the methods {', '.join(_BACKEND_METHODS)}."
        )
    # Taken now, as an object may change while it answers.
    key = None if version is None else fingerprint(model, version)
    return System(
        partial(_open_own, model, key),
        _complete(Use, settings),
        check=partial(validated_settings, Use),
        stored=key is not None,
    )


def open_system(system: System, access: Access) -> AbstractContextManager[OpenModel]:
    """Open the model of a recipe that `language_model` made."""
    # A recipe for retrieval has these settings too, and others of its own.
    if not Use.model_fields.keys() <= system.settings.keys() <= LanguageSettings.model_fields.keys():
        raise InputError("This scenario needs a fixture that returns clingate.language_model(...).")
    opened: AbstractContextManager[OpenModel] = system.factory(access, **system.settings)
    return opened


def _complete(form: type[BaseModel], settings: Settings) -> Settings:
    for name in settings.keys() - form.model_fields.keys():
        raise SettingError(name, f"This model has no such setting. {suggest(name, form.model_fields)}")
    return validated_settings(form, settings)


def _is_backend(model: object) -> bool:
    return all(callable(getattr(model, name, None)) for name in _BACKEND_METHODS)


def _spec(settings: Settings) -> ModelSpec:
    model_settings = {name: settings[name] for name in ModelSettings.model_fields}
    return parse_spec(settings["model"] or "", **model_settings)


def _checked(settings: Settings) -> Settings:
    checked = validated_settings(LanguageSettings, settings)
    try:
        spec = _spec(checked)
    except InputError as error:
        raise SettingError("model", str(error)) from None
    if spec.thinking_facts and checked["chat"] is False:
        raise SettingError("chat", "`thinking` and `reasoning_effort` apply only to a chat.")
    return checked


def _weights(settings: Settings) -> str:
    return identify(_spec(settings)).key


@contextmanager
def _open_named(access: Access, /, **settings: Any) -> Iterator[OpenModel]:
    spec, use = _spec(settings), Use(**{name: settings[name] for name in Use.model_fields})
    if not spec.on_this_machine:
        access.require_permission(spec.base_url)
    with open_model(spec, access.store, fresh=access.fresh) as model:
        yield OpenModel(model, use, access, spec)


@contextmanager
def _open_own(
    implementation: Any, key: str | None, access: Access, /, **settings: Any
) -> Iterator[OpenModel]:
    backend = implementation if _is_backend(implementation) else FunctionBackend(implementation)
    access = access if key else Access(restricted=access.restricted)
    with (
        closing(backend),
        closing(
            LanguageModel(backend, Identity(key or "", own_code=True), access.store, fresh=access.fresh)
        ) as model,
    ):
        yield OpenModel(model, Use(**settings), access)


@dataclass(frozen=True, repr=False)
class FunctionBackend:
    """A function from a prompt to a reply, or to None for a failed request. An exception ends the run."""

    function: Callable[[str], object]

    def capabilities(self) -> Capabilities:
        """Say that a function only writes text."""
        return Capabilities(score=False, reply_logprobs=False, exact_token_counts=False)

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Count bytes, which are never fewer than tokens."""
        return [len(_text(prompt).encode()) for prompt in prompts]

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Call the function on one request at a time."""
        for at, request in enumerate(requests):
            yield {at: self._reply(request) if isinstance(request, Generate) else Reply(Status.UNSUPPORTED)}

    def close(self) -> None:
        """Do nothing, as a function holds nothing open."""

    def _reply(self, request: Generate) -> Reply:
        text = self.function(_text(request.prompt))
        if text is None:
            return Reply(Status.FAILED, detail="The function returned None.")
        if not isinstance(text, str):
            raise InputError(f"The model's function returned a {type(text).__name__}. It must return text.")
        # The reply is already whole, and a paragraph that opens with "Note:" may be part of it.
        stop = tuple(string for string in request.stop if not string.startswith("\n\n"))
        return finished(Reply(Status.OK, text.lstrip()), replace(request, stop=stop), at_limit=False)


def _text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n\n".join(message.content for message in prompt)
