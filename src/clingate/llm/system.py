"""The recipe of a language model under test: a SPEC, a function, or a back end of the user's own."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from clingate.core.errors import InputError, suggest
from clingate.core.scenario import SettingError, Settings, System, validated_settings
from clingate.llm.interface import Capabilities, Generate, Prompt, Reply, Request, Status, finished
from clingate.llm.spec import ModelSettings, ModelSpec, parse_spec
from clingate.store.fingerprint import fingerprint
from clingate.store.runs import Access

if TYPE_CHECKING:
    from clingate.llm.model import LanguageModel

# A plain function from a prompt to a reply, as a back end.


@dataclass(frozen=True, repr=False)
class FunctionBackend:
    """The function returns None for a request that failed. An exception ends the run."""

    function: Callable[[str], object]

    def capabilities(self) -> Capabilities:
        return Capabilities(score=False, reply_logprobs=False, exact_token_counts=False)

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return [len(_text(prompt).encode()) for prompt in prompts]

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        for at, request in enumerate(requests):
            yield {at: self._reply(request) if isinstance(request, Generate) else Reply(Status.UNSUPPORTED)}

    def close(self) -> None:
        pass

    def _reply(self, request: Generate) -> Reply:
        text = self.function(_text(request.prompt))
        if text is None:
            return Reply(Status.FAILED, detail="The function returned None.")
        if not isinstance(text, str):
            raise InputError(f"The model's function returned a {type(text).__name__}. It must return text.")
        return finished(Reply(Status.OK, text.lstrip()), request, at_limit=False)


def _text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n\n".join(message.content for message in prompt)


_BACKEND_METHODS = ("capabilities", "count_tokens", "answer", "close")


class Use(BaseModel):
    """How a model is prompted and what it costs, whatever runs it. Prices are for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    chat: bool | Literal["auto"] = "auto"
    thinking_tokens: int = Field(default=0, ge=0)
    input_price: float | None = Field(default=None, ge=0)
    output_price: float | None = Field(default=None, ge=0)

    def as_chat(self, can: Capabilities) -> bool:
        if self.chat is True and not can.chat:
            raise InputError("The system has `chat: true`, and the model has no chat template.")
        return can.chat if self.chat == "auto" else self.chat


class LanguageSettings(Use, ModelSettings):
    model: str | None = None


@dataclass(frozen=True, repr=False, eq=False)
class OpenModel:
    """What the recipe's factory yields. `spec` is None for the user's own code."""

    model: LanguageModel
    use: Use
    access: Access
    spec: ModelSpec | None = None

    @property
    def in_this_process(self) -> bool:
        return self.spec is not None and self.spec.backend == "hf"

    @property
    def device(self) -> str:
        if self.spec is None:
            return "unknown"
        return "server" if self.spec.backend == "openai" else self.spec.chosen_device

    def gpu_bytes(self) -> int:
        """The peak since this was last asked."""
        torch = sys.modules.get("torch")
        if torch is None or not self.device.startswith("cuda") or not torch.cuda.is_initialized():
            return 0
        peak = int(torch.cuda.max_memory_allocated(self.device))
        torch.cuda.reset_peak_memory_stats(self.device)
        return peak


def language_model(model: Any = None, *, version: str | None = None, **settings: Any) -> System:
    """A language model under test. A scenario can override any of `settings`.

    `model` is a SPEC (`hf:NAME_OR_DIR`, `vllm:NAME_OR_DIR` or `openai:NAME@BASE_URL`), or None if the
    scenario gives one as `model`. It can also be a function from a prompt to a reply, or an object with
    the methods of `clingate.extend.Backend`. Your own code may depend on anything, so it is asked afresh
    every time unless you give it a `version` and change that when its behaviour changes.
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
    return parse_spec(
        settings["model"] or "", **{name: settings[name] for name in ModelSettings.model_fields}
    )


def _checked(settings: Settings) -> Settings:
    checked = validated_settings(LanguageSettings, settings)
    try:
        _spec(checked)
    except InputError as error:
        raise SettingError("model", str(error)) from None
    return checked


def _weights(settings: Settings) -> str:
    from clingate.llm.replies import identify

    return identify(_spec(settings)).key


@contextmanager
def _open_named(access: Access, /, **settings: Any) -> Iterator[OpenModel]:
    from clingate.llm.model import open_model

    spec, use = _spec(settings), Use(**{name: settings[name] for name in Use.model_fields})
    if not spec.on_this_machine:
        access.require_permission(spec.base_url)
    with open_model(spec, access.store, fresh=access.fresh) as model:
        yield OpenModel(model, use, access, spec)


@contextmanager
def _open_own(own: Any, key: str | None, access: Access, /, **settings: Any) -> Iterator[OpenModel]:
    from clingate.llm.model import LanguageModel
    from clingate.llm.replies import Identity

    backend = own if _is_backend(own) else FunctionBackend(own)
    access = access if key else Access(restricted=access.restricted)
    identity = Identity(key or "")
    with (
        closing(backend),
        closing(LanguageModel(backend, identity, access.store, fresh=access.fresh)) as model,
    ):
        yield OpenModel(model, Use(**settings), access)
