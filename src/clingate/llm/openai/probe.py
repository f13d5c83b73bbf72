"""Finding out what a server really does, by sending it invented text. HTTP 200 alone proves nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from clingate.llm import interface
from clingate.llm.interface import MOST_ALTERNATIVES, Generate, Message, ModelError, Prompt, Status
from clingate.llm.openai.answers import Answer, Echo, generated
from clingate.llm.openai.client import Failure, Transport
from clingate.llm.spec import ModelSpec
from clingate.llm.template import thinking_switches, with_medgemma_switch
from clingate.llm.thinking import ANY_FAMILY, Thinking

CHAT, COMPLETIONS = "chat/completions", "completions"
_COUNTING = tuple(
    f"Count on in words: one, two, {word}," for word in ("three", "four", "five", "six", "ten", "nine")
)
_QUESTION = "What is two and three? Reply with one word."
# One for each try, in case a server always fails on some text, and one that has a short answer.
PROBES = (*_COUNTING, _QUESTION)
PROBE_TOKENS, _THINKING_TOKENS = 16, 2048
_OPTIONS = frozenset({"temperature", "seed", "stop", "logprobs"})
_MOST_STOPS, _FEW_ALTERNATIVES = 4, 5
_LENGTH_KEYS = ("max_model_len", "context_length", "context_window", "n_ctx")
# vLLM takes from the checkpoint each of these that a request leaves out.
_NO_PENALTY = {"repetition_penalty": 1}
_PLAIN_SAMPLING = {"top_p": 1, "top_k": -1, "min_p": 0, **_NO_PENALTY}
# Some families' marks of thinking are special tokens.
_WITH_MARKS = {"skip_special_tokens": False}
_OUT_OF_TOKENS = Answer.model_validate({"choices": [{"finish_reason": "length"}]})


@dataclass(frozen=True)
class Endpoint:
    """How one of a server's two endpoints wants to be asked. `fixed` goes with every request."""

    path: str
    limit_name: str = "max_tokens"
    options: frozenset[str] = _OPTIONS
    fixed: Mapping[str, Any] = field(default_factory=dict)
    most_alternatives: int = _FEW_ALTERNATIVES
    gives_logprobs: bool = False
    thinks: bool = False
    thinking: Thinking = ANY_FAMILY

    def body(self, spec: ModelSpec, request: Generate) -> dict[str, Any]:
        """Write a request as this endpoint takes it."""
        chat, alternatives = self.path == CHAT, min(request.alternatives, self.most_alternatives)
        wanted: dict[str, Any] = {"temperature": request.temperature, "seed": request.seed}
        # With 0, some servers leave the log-probabilities out.
        wanted["logprobs"] = chat or max(alternatives, 1)
        # Every stop string is also applied to the reply here. On the server, it would cut thinking short.
        if request.stop and not self.thinks:
            wanted["stop"] = list(request.stop[:_MOST_STOPS])
        body = {name: value for name, value in wanted.items() if name in self.options}
        if chat and alternatives and "logprobs" in body:
            body["top_logprobs"] = alternatives
        if request.tools:
            body["tools"] = list(map(dict, request.tools))
        if request.json_schema is not None:
            schema = {"name": "reply", "schema": dict(request.json_schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        prompt = {"messages": _chat_records(spec, request.prompt)} if chat else {"prompt": request.prompt}
        return {"model": spec.name, self.limit_name: request.max_tokens, **prompt, **body, **self.fixed}

    def sending(self, fields: Mapping[str, Any]) -> "Endpoint":
        """The same, with more fields in every request."""
        return replace(self, fixed={**self.fixed, **fields})


@dataclass(frozen=True)
class Dialect:
    """What a server can do, and how to ask it. It scores text with `echo_tokens` as `max_tokens`."""

    capabilities: interface.Capabilities
    chat: Endpoint | None
    completions: Endpoint | None
    echo_tokens: int | None
    states_context: bool


def echo_body(model: str, text: str, max_tokens: int) -> dict[str, Any]:
    """Write the request for the log-probabilities of a text."""
    return {
        "model": model,
        "prompt": text,
        "echo": True,
        "logprobs": 1,
        "max_tokens": max_tokens,
        "temperature": 0,
    }


def _chat_records(spec: ModelSpec, prompt: Prompt) -> list[dict[str, Any]]:
    messages = (Message("user", prompt),) if isinstance(prompt, str) else prompt
    told = spec.thinking and "medgemma" in spec.name.lower()
    return interface.message_records(with_medgemma_switch(messages) if told else messages)


class Probe:
    """Asks a server about itself. It sends no data, so the server's messages may be shown."""

    def __init__(self, transport: Transport, spec: ModelSpec) -> None:
        self._transport, self._spec = transport, spec
        self._served_as, self._cut = "", False
        self._last = Failure("The server's answer is not in OpenAI's form.")
        self._refusals: list[Failure] = []

    def dialect(self) -> Dialect:
        """Find out what the server does. Raises if it does nothing, or not what the settings ask for."""
        chat = self._endpoint(CHAT)
        chat = chat and self._watched(chat)
        completions = self._endpoint(COMPLETIONS)
        endpoints = [endpoint for endpoint in (chat, completions) if endpoint]
        if not endpoints:
            raise ModelError(self._diagnosis())
        self._require_thinking_as_set(chat)
        echo_tokens = next((count for count in (0, 1) if completions and self._echoes(count)), None)
        listing = self._listing()
        stated = [size for size in map(listing.get, _LENGTH_KEYS) if isinstance(size, int) and size > 1]
        names = filter(None, (self._served_as, str(listing.get("root") or "")))
        capabilities = interface.Capabilities(
            score=echo_tokens is not None,
            complete=completions is not None,
            chat=chat is not None,
            reply_logprobs=all(endpoint.gives_logprobs for endpoint in endpoints),
            takes_temperature=all("temperature" in endpoint.options for endpoint in endpoints),
            context_length=min(filter(None, [self._spec.context_length, *stated]), default=None),
            exact_token_counts=False,
            served_by=" ".join(dict.fromkeys(names)),
        )
        return Dialect(capabilities, chat, completions, echo_tokens, states_context=bool(stated))

    def still_answers(self, endpoint: Endpoint) -> bool:
        """Whether the server is alive. Its message is left out, as it may be of the prompt that broke it."""
        bodies = (endpoint.body(self._spec, Generate(text, PROBE_TOKENS)) for text in _COUNTING)
        outcome = self._transport.first_answer(endpoint.path, bodies)
        return (
            outcome.status is Status.TRUNCATED if isinstance(outcome, Failure) else bool(Answer.read(outcome))
        )

    def require_options(self, endpoint: Endpoint, request: Generate) -> None:
        """Raise if a request is refused with invented text too, since its options are then at fault."""
        invented: Prompt = _QUESTION
        if not isinstance(request.prompt, str) and any(turn.role == "system" for turn in request.prompt):
            invented = (Message("system", _QUESTION), Message("user", _QUESTION))
        body = endpoint.body(self._spec, replace(request, prompt=invented))
        outcome = self._transport.first_answer(endpoint.path, [body])
        if isinstance(outcome, Failure) and outcome.status is Status.FAILED and not outcome.transient:
            server = f"The server at {self._spec.base_url}"
            raise ModelError(f"{server} refuses this kind of request, whatever its text. {outcome.quoted}")

    def _endpoint(self, path: str) -> Endpoint | None:
        switched = path == CHAT and bool(self._spec.thinking_facts)
        endpoint = (not switched and self._try(Endpoint(path))) or self._option_by_option(path)
        if endpoint is None:
            return None
        if "temperature" in endpoint.options:
            sampling = _PLAIN_SAMPLING | _WITH_MARKS if path == CHAT else _PLAIN_SAMPLING
            # A gateway may refuse some of them. Only the penalty changes a greedy reply.
            plain = self._try(endpoint.sending(sampling)) or self._try(endpoint.sending(_NO_PENALTY))
            endpoint = plain or endpoint
        if path == CHAT:
            endpoint = self._try(endpoint.sending({"store": False})) or endpoint
            if endpoint.gives_logprobs:
                tried = (
                    replace(endpoint, most_alternatives=most)
                    for most in (MOST_ALTERNATIVES, _FEW_ALTERNATIVES)
                )
                taken = (other for other in tried if self._try(other, other.most_alternatives))
                endpoint = next(taken, replace(endpoint, most_alternatives=0))
        return endpoint

    def _option_by_option(self, path: str) -> Endpoint | None:
        for limit_name in ("max_tokens", "max_completion_tokens") if path == CHAT else ("max_tokens",):
            if endpoint := self._try(Endpoint(path, limit_name, frozenset())):
                # First, as OpenAI's models take a temperature only while they do not think.
                endpoint = self._switched(endpoint) if path == CHAT else endpoint
                for option in sorted(_OPTIONS):
                    endpoint = self._try(replace(endpoint, options=endpoint.options | {option})) or endpoint
                return endpoint
            self._refusals.append(self._last)
        return None

    def _switched(self, endpoint: Endpoint) -> Endpoint:
        """Add each switch for thinking that the server takes. Some take one, and ignore it."""
        thinking, effort = self._spec.thinking, self._spec.reasoning_effort
        if thinking is not None:
            switches = {"chat_template_kwargs": thinking_switches(thinking)}
            endpoint = self._try(replace(endpoint, thinks=False).sending(switches)) or endpoint
        if effort is None and thinking is None:
            return endpoint
        level = {"reasoning_effort": effort or ("medium" if thinking else "none")}
        taken = self._try(replace(endpoint, thinks=False).sending(level))
        if effort is not None and taken is None:
            raise ModelError(
                f"'{self._spec.name}' does not take `reasoning_effort: {effort}`. {self._last.quoted}"
            )
        return taken or endpoint

    def _watched(self, chat: Endpoint) -> Endpoint:
        """Let a long reply finish. Thinking that the template opened has no mark until its end."""
        if not self._cut or (chat.thinks and self._served_as):
            return chat
        context = self._spec.context_length or self._listing().get("max_model_len")
        room = min(_THINKING_TOKENS, context // 2) if isinstance(context, int) else _THINKING_TOKENS
        outcome = self._transport.first_answer(CHAT, [chat.body(self._spec, Generate(_QUESTION, room))])
        if isinstance(outcome, Failure) or (answer := Answer.read(outcome)) is None:
            return chat
        self._served_as = self._served_as or answer.model or ""
        opened = ANY_FAMILY.closes_unopened(answer.text)
        return replace(chat, thinks=chat.thinks or answer.shows_thinking, thinking=Thinking(opened))

    def _require_thinking_as_set(self, chat: Endpoint | None) -> None:
        name, thinking = self._spec.name, self._spec.thinking
        if chat is None and self._spec.thinking_facts:
            raise ModelError(f"The server takes no chats for '{name}', so its thinking cannot be set.")
        if chat and thinking is False and chat.thinks:
            raise ModelError(
                f"'{name}' still thinks with `thinking: false`. Try a low `reasoning_effort` instead."
            )
        if (
            chat
            and thinking
            and not (chat.thinks or chat.fixed.keys() & {"chat_template_kwargs", "reasoning_effort"})
        ):
            raise ModelError(
                f"The system has `thinking: true`, and the server has no way to make '{name}' think."
            )

    def _try(self, endpoint: Endpoint, alternatives: int = 0) -> Endpoint | None:
        request = Generate("", PROBE_TOKENS, stop=("@@",), fixed_length=True, alternatives=alternatives)
        asked = replace(endpoint, thinks=False)
        answer = self._ask(endpoint.path, lambda text: asked.body(self._spec, replace(request, prompt=text)))
        if answer is None or (endpoint.path == COMPLETIONS and answer.choices[0].text is None):
            return None
        self._served_as = self._served_as or answer.model or ""
        self._cut = answer.choices[0].finish_reason == "length"
        reply = generated(answer, request)
        measured = reply.logprob is not None or (reply.ok and not reply.text and bool(answer.tokens))
        return replace(endpoint, gives_logprobs=measured, thinks=endpoint.thinks or answer.shows_thinking)

    def _echoes(self, max_tokens: int) -> bool:
        answer = self._ask(COMPLETIONS, lambda text: echo_body(self._spec.name, text, max_tokens))
        echoes = [Echo.of(answer, text, max_tokens) for text in _COUNTING] if answer else []
        return any(echo and echo.logprob_from(1) is not None for echo in echoes)

    def _ask(self, path: str, body: Callable[[str], Mapping[str, Any]]) -> Answer | None:
        outcome = self._transport.first_answer(path, map(body, _COUNTING))
        if not isinstance(outcome, Failure):
            self._last = Failure("The server's answer is not in OpenAI's form.")
            return Answer.read(outcome)
        if outcome.status is Status.TRUNCATED:  # It took the options, and spent the tokens on thinking.
            return _OUT_OF_TOKENS
        # Some servers refuse an option with 500. Any other transient fault says nothing of what they can do.
        if outcome.transient and outcome.code not in (200, 500):
            raise ModelError(f"The model at {self._spec.base_url} cannot be reached. {outcome.quoted}")
        self._last = outcome
        return None

    def _diagnosis(self) -> str:
        server, name = f"The server at {self._spec.base_url}", self._spec.name
        causes = " ".join(dict.fromkeys(failure.quoted for failure in self._refusals))
        if any(failure.code == 403 for failure in self._refusals):
            return f"{server} refuses access to '{name}'. {causes} {self._transport.key_advice}"
        advice = (
            "the deployment's name and the api-version"
            if self._spec.is_azure
            else "the name, and whether the address should end in /v1"
        )
        return f"{server} takes neither chats nor completions for '{name}'. {causes} Check {advice}."

    def _listing(self) -> dict[str, Any]:
        outcome = self._transport.first_answer("models", [None] * 3)
        models = None if isinstance(outcome, Failure) else outcome.get("data")
        for model in models if isinstance(models, list) else ():
            if isinstance(model, dict) and model.get("id") in (self._spec.name, self._served_as):
                return (model["meta"] if isinstance(model.get("meta"), dict) else {}) | model
        return {}
