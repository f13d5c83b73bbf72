"""The `openai:` back end: any server with OpenAI's interface."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cached_property
from typing import Any

from clingate.llm import interface
from clingate.llm.interface import Generate, ModelError, NoReplyError, Prompt, Reply, Request, Score, Status
from clingate.llm.openai.answers import Answer, Echo, generated
from clingate.llm.openai.client import Failure, Transport
from clingate.llm.openai.probe import COMPLETIONS, PROBE_TOKENS, Dialect, Endpoint, Probe, echo_body
from clingate.llm.openai.truncation import LEAST_CONTEXT, TruncationCheck
from clingate.llm.spec import ModelSpec
from clingate.llm.thinking import ANY_FAMILY
from clingate.llm.tokens import common_length

_FAILURES_BEFORE_DOUBT = 32
# The codes with which a server may refuse a request's options.
_REFUSALS = (400, 403, 422)
_LIKELY_TOKEN = re.compile(r" ?[a-z]{1,4}| ?[A-Z][a-z]{0,3}|.", re.S)
_TOKENS_PER_MESSAGE, _TOKENS_PER_CHAT = 8, 32


class Server:
    """A Backend that asks a server with OpenAI's interface."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._truncation = spec, TruncationCheck(spec.base_url, self._tokens_read)
        self._sound_options: set[str] = set()

    @cached_property
    def _transport(self) -> Transport:
        return Transport(self._spec)

    @cached_property
    def _dialect(self) -> Dialect:
        return Probe(self._transport, self._spec).dialect()

    def capabilities(self) -> interface.Capabilities:
        """Say what the server can do, probing it on the first call."""
        return self._dialect.capabilities

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Estimate each prompt's tokens, erring high."""
        return [_estimated_tokens(prompt) for prompt in prompts]

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
        """Yield replies by position as they arrive, with `concurrency` requests in flight."""
        self.capabilities()
        # In this order a server can reuse the prefixes that it has cached.
        waiting = iter(sorted(range(len(requests)), key=lambda at: _text(requests[at].prompt)))
        running: dict[Future[Reply], int] = {}
        pool, failures = ThreadPoolExecutor(self._spec.concurrency), 0
        try:
            while True:
                for at in itertools.islice(waiting, self._spec.concurrency - len(running)):
                    running[pool.submit(self._reply, requests[at])] = at
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                ready = {running.pop(future): future.result() for future in done if not future.exception()}
                yield ready
                for future in done:
                    future.result()
                all_failed = all(reply.status is Status.FAILED for reply in ready.values())
                failures = failures + len(ready) if all_failed else 0
                if failures >= _FAILURES_BEFORE_DOUBT:
                    self._check_alive()
                    failures = 0
        finally:
            if running:
                self.close()
            pool.shutdown(wait=False)

    def close(self) -> None:
        """Stop the requests in flight, and close the connections."""
        if transport := vars(self).pop("_transport", None):
            transport.close()

    def _check_alive(self) -> None:
        """Raise if the server is gone, since each remaining request would wait out its retries."""
        if not self._still_answers():
            raise ModelError(
                f"The server at {self._spec.base_url} now fails every request. Replies so far are kept."
            )

    def _still_answers(self) -> bool:
        endpoint = self._dialect.chat or self._dialect.completions
        return endpoint is None or Probe(self._transport, self._spec).still_answers(endpoint)

    def _post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any] | Failure:
        """Send a request. A gateway's firewall answers 403 to some texts, which says nothing of the key."""
        outcome = self._transport.post(path, body)
        forbidden = isinstance(outcome, Failure) and (outcome.code, outcome.status) == (403, Status.FAILED)
        if forbidden and not self._still_answers():
            raise self._transport.key_refused(403)
        return outcome

    def _reply(self, request: Request) -> Reply:
        try:
            return self._score(request) if isinstance(request, Score) else self._generate(request)
        except NoReplyError as error:
            return error.reply

    def _generate(self, request: Generate) -> Reply:
        endpoint = self._endpoint_for(request)
        self._check_room(request.prompt, request.max_tokens)
        outcome = self._post(endpoint.path, endpoint.body(self._spec, request))
        if isinstance(outcome, Failure) and outcome.code in _REFUSALS and outcome.status is Status.FAILED:
            self._check_options(endpoint, request)
        answer = _answer_in(outcome)
        if not self._dialect.states_context:
            self._truncation.require_whole(request.prompt, _estimated_tokens(request.prompt), answer.counts)
        # A cut shows in the count alone if it is large, since no word takes less than a token.
        if LEAST_CONTEXT <= (answer.counts.input_tokens or 0) < len(_text(request.prompt).split()):
            raise NoReplyError(Status.TOO_LONG, "The server read only a part of the prompt.")
        # A schema leaves no place for the mark that closes thinking.
        return generated(answer, request, endpoint.thinking if request.json_schema is None else ANY_FAMILY)

    def _endpoint_for(self, request: Generate) -> Endpoint:
        as_text = isinstance(request.prompt, str) and not request.tools
        endpoint = (as_text and self._dialect.completions) or self._dialect.chat
        if endpoint is None:
            raise NoReplyError(Status.UNSUPPORTED, "The server takes no chats.")
        return endpoint

    def _check_options(self, endpoint: Endpoint, request: Generate) -> None:
        """Find out, once for each set of options, whether those are why a request was refused."""
        options = repr(endpoint.body(self._spec, replace(request, prompt="", seed=0)))
        if options not in self._sound_options:
            Probe(self._transport, self._spec).require_options(endpoint, request)
            self._sound_options.add(options)

    def _tokens_read(self, prompt: Prompt) -> int | None:
        """Have the server count a prompt's tokens. None if it refuses the prompt, or gives no count."""
        if not isinstance(prompt, str) and self._dialect.chat is None:
            prompt = _text(prompt)
        request = Generate(prompt, PROBE_TOKENS)
        endpoint = self._endpoint_for(request)
        outcome = self._post(endpoint.path, endpoint.body(self._spec, request))
        if isinstance(outcome, Failure) and not outcome.transient:
            return None
        return _answer_in(outcome).counts.input_tokens

    def _score(self, request: Score) -> Reply:
        if not isinstance(request.prompt, str) or not self._dialect.capabilities.score:
            raise NoReplyError(Status.UNSUPPORTED, "The server gives no log-probabilities of such a prompt.")
        prompt, continuation = interface.split_spaces(request.prompt, request.continuation)
        self._check_room(prompt + continuation, 1)
        echo, served_by = self._echo(prompt + continuation)
        start = echo.start_of(continuation)
        if start is None:
            start = common_length(self._echo(prompt)[0].tokens, echo.tokens) if prompt else 1
        if (logprob := echo.logprob_from(start)) is None:
            raise NoReplyError(
                Status.FAILED, "The server gave no log-probability for a token that is scored."
            )
        usage = interface.Usage(start, len(echo.tokens) - start)
        return Reply(Status.OK, logprob=logprob, usage=usage, served_by=served_by)

    def _echo(self, text: str) -> tuple[Echo, str]:
        max_tokens = self._dialect.echo_tokens or 0
        answer = _answer_in(self._post(COMPLETIONS, echo_body(self._spec.name, text, max_tokens)))
        if (echo := Echo.of(answer, text, max_tokens)) is None:
            raise NoReplyError(Status.FAILED, "The server's log-probabilities do not cover the prompt.")
        return echo, answer.served_by

    def _check_room(self, prompt: Prompt, output: int) -> None:
        length = self._dialect.capabilities.context_length
        if length and _estimated_tokens(prompt) + output > length:
            raise NoReplyError(
                Status.TOO_LONG, f"By estimate, it does not fit the context of {length} tokens."
            )


def _answer_in(outcome: Mapping[str, Any] | Failure) -> Answer:
    if isinstance(outcome, Failure):
        raise NoReplyError(outcome.status, outcome.detail)
    if (answer := Answer.read(outcome)) is None:
        raise NoReplyError(Status.FAILED, "The server's answer is not in OpenAI's form.")
    return answer


def _text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(message.content for message in prompt)


def _estimated_tokens(prompt: Prompt) -> int:
    """A token for up to four letters, and for each other byte. Text may be sent as a chat of one message."""
    spelt = _text(prompt).encode(errors="replace").decode("latin-1")
    messages = 1 if isinstance(prompt, str) else len(prompt)
    return len(_LIKELY_TOKEN.findall(spelt)) + _TOKENS_PER_MESSAGE * messages + _TOKENS_PER_CHAT
