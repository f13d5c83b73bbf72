"""The `openai:` back end."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any

from clingate.systems.language.chat import split_spaces
from clingate.systems.language.interface import (
    Capabilities,
    Generate,
    ModelError,
    Prompt,
    Reply,
    Request,
    Score,
    Status,
    Usage,
)
from clingate.systems.language.openai.answers import Answer, Echo, generated
from clingate.systems.language.openai.probe import COMPLETIONS, Dialect, Probe, echo_body
from clingate.systems.language.openai.transport import Failure, Transport
from clingate.systems.language.spec import ModelSpec
from clingate.systems.language.tokens import common_length

_FAILURES_BEFORE_DOUBT = 32
_LIKELY_TOKEN = re.compile(r" ?[a-z]{1,4}| ?[A-Z][a-z]{0,3}|.", re.S)
_TOKENS_PER_MESSAGE, _TOKENS_PER_CHAT = 8, 32
_LEAST_CONTEXT = 256


class _NoReplyError(Exception):
    def __init__(self, status: Status, detail: str) -> None:
        self.reply = Reply(status, detail=detail)


class Server:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec

    @cached_property
    def _transport(self) -> Transport:
        return Transport(self._spec)

    @cached_property
    def _dialect(self) -> Dialect:
        return Probe(self._transport, self._spec).dialect()

    def capabilities(self) -> Capabilities:
        return self._dialect.capabilities

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return [_estimated_tokens(prompt) for prompt in prompts]

    def answer(self, requests: Sequence[Request]) -> Iterator[Mapping[int, Reply]]:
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
                ready = {running.pop(each): each.result() for each in done if not each.exception()}
                yield ready
                for each in done:
                    each.result()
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
        if transport := vars(self).pop("_transport", None):
            transport.close()

    def _check_alive(self) -> None:
        """Otherwise each remaining request would wait out its retries on a server that is gone."""
        endpoint = self._dialect.chat or self._dialect.completions
        if endpoint and not Probe(self._transport, self._spec).still_answers(endpoint):
            raise ModelError(
                f"The server at {self._spec.base_url} now fails every request. Replies so far are kept."
            )

    def _reply(self, request: Request) -> Reply:
        try:
            return self._score(request) if isinstance(request, Score) else self._generate(request)
        except _NoReplyError as error:
            return error.reply

    def _generate(self, request: Generate) -> Reply:
        as_text = isinstance(request.prompt, str) and not request.tools
        endpoint = (as_text and self._dialect.completions) or self._dialect.chat
        if endpoint is None:
            raise _NoReplyError(Status.UNSUPPORTED, "The server takes no chats.")
        self._check_room(request.prompt, request.max_tokens)
        answer = self._post(endpoint.path, endpoint.body(self._spec.name, request))
        # Some servers cut a prompt to their context and say nothing. No word takes less than a token.
        if _LEAST_CONTEXT <= (answer.counts.input_tokens or 0) < len(_text(request.prompt).split()):
            raise _NoReplyError(Status.TOO_LONG, "The server read only a part of the prompt.")
        return generated(answer, request)

    def _score(self, request: Score) -> Reply:
        if not isinstance(request.prompt, str) or not self._dialect.capabilities.score:
            raise _NoReplyError(Status.UNSUPPORTED, "The server gives no log-probabilities of such a prompt.")
        prompt, continuation = split_spaces(request.prompt, request.continuation)
        self._check_room(prompt + continuation, 1)
        echo, served_by = self._echo(prompt + continuation)
        start = echo.start_of(continuation)
        if start is None:
            start = common_length(self._echo(prompt)[0].tokens, echo.tokens) if prompt else 1
        if (logprob := echo.logprob_from(start)) is None:
            raise _NoReplyError(
                Status.FAILED, "The server gave no log-probability for a token that is scored."
            )
        return Reply(
            Status.OK, logprob=logprob, usage=Usage(start, len(echo.tokens) - start), served_by=served_by
        )

    def _echo(self, text: str) -> tuple[Echo, str]:
        max_tokens = self._dialect.echo_tokens or 0
        answer = self._post(COMPLETIONS, echo_body(self._spec.name, text, max_tokens))
        if (echo := Echo.of(answer, text, max_tokens)) is None:
            raise _NoReplyError(Status.FAILED, "The server's log-probabilities do not cover the prompt.")
        return echo, answer.served_by

    def _check_room(self, prompt: Prompt, output: int) -> None:
        length = self._dialect.capabilities.context_length
        if length and _estimated_tokens(prompt) + output > length:
            raise _NoReplyError(
                Status.TOO_LONG, f"By estimate, it does not fit the context of {length} tokens."
            )

    def _post(self, path: str, body: Mapping[str, Any]) -> Answer:
        outcome = self._transport.post(path, body)
        if isinstance(outcome, Failure):
            raise _NoReplyError(outcome.status, outcome.detail)
        if (answer := Answer.read(outcome)) is None:
            raise _NoReplyError(Status.FAILED, "The server's answer is not in OpenAI's form.")
        return answer


def _text(prompt: Prompt) -> str:
    return prompt if isinstance(prompt, str) else "\n".join(message.content for message in prompt)


def _estimated_tokens(prompt: Prompt) -> int:
    """A token for up to four letters, and for each other byte. Text may be sent as a chat of one message."""
    spelt = _text(prompt).encode(errors="replace").decode("latin-1")
    messages = 1 if isinstance(prompt, str) else len(prompt)
    return len(_LIKELY_TOKEN.findall(spelt)) + _TOKENS_PER_MESSAGE * messages + _TOKENS_PER_CHAT
