"""Whether stored replies still hold: that they were read rightly, and that a server still gives them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from clingate.llm.interface import Generate, ModelError, Reply, Request, Status, finished
from clingate.llm.replies import reply_from
from clingate.llm.thinking import ANY_FAMILY

# It is the same for every model, and only replies from before the check for truncation were stored with it.
OLLAMA_FINGERPRINT = "fp_ollama"
_OLLAMA_LEAST_CONTEXT = 2048
_WRITTEN = (Status.OK, Status.TRUNCATED, Status.MALFORMED)
_TRIES = 4
# Batching on a GPU moves log-probabilities a little, and now and then a word.
_LOGPROB_TOLERANCE = 0.05
_MOST_UNSTEADY = 0.25


def read_again(records: Mapping[str, Any], requests: Mapping[str, Request]) -> dict[str, Any]:
    """Set apart any thinking that stored replies hold as text. Leave out those that must be asked again."""
    read = {key: _read_again(record, requests[key]) for key, record in records.items()}
    return {key: record for key, record in read.items() if record is not None}


def _read_again(record: Mapping[str, Any], request: Request) -> Mapping[str, Any] | None:
    if not isinstance(request, Generate) or record["status"] == Status.REFUSED:
        return record
    if record["served_by"].endswith(OLLAMA_FINGERPRINT):
        texts = (
            [request.prompt] if isinstance(request.prompt, str) else [turn.content for turn in request.prompt]
        )
        if sum(map(len, texts)) > _OLLAMA_LEAST_CONTEXT:
            return None
    answer = ANY_FAMILY.split(record["text"]).answer
    if answer == record["text"]:
        return record
    stopped_thinking = request.stop and not record["cut"] and not answer.strip()
    return (
        None
        if stopped_thinking or request.alternatives
        else asdict(thinking_apart(reply_from(record), request))
    )


def thinking_apart(reply: Reply, request: Request) -> Reply:
    """Set apart any thinking that a reply's text still holds, as that of a user's own back end may."""
    as_it_is = reply.status not in _WRITTEN or ANY_FAMILY.split(reply.text).answer == reply.text
    if as_it_is or not isinstance(request, Generate):
        return reply
    at_limit = reply.cut or reply.status is Status.TRUNCATED
    return finished(replace(reply, status=Status.OK, detail=""), request, at_limit=at_limit)


def still_given(
    stored: Sequence[tuple[Request, Reply]], ask: Callable[[Sequence[Request]], Sequence[Reply]]
) -> bool:
    """Ask again. Each reply must come back within a few tries, and most of them at the first.

    So a little noise passes, while a server too noisy to show that it is unchanged counts as changed.
    """
    pending, differed = dict(enumerate(stored)), set[int]()
    for _ in range(_TRIES):
        if not pending:
            break
        for at, reply in zip(list(pending), ask([request for request, _ in pending.values()]), strict=True):
            if _alike(pending[at][1], reply):
                del pending[at]
            elif reply.status is not Status.FAILED:
                differed.add(at)
        if len(differed) > math.ceil(_MOST_UNSTEADY * len(stored)):
            return False
    if differed & pending.keys():
        return False
    if 2 * len(pending) > len(stored):
        raise ModelError(
            "The server fails requests that it once answered, so its stored replies cannot be checked. "
            "Set `revision` to use them unchecked."
        )
    return True


def _alike(old: Reply, new: Reply) -> bool:
    def words(reply: Reply) -> object:
        calls = [(call.name, call.arguments) for call in reply.tool_calls]
        return reply.status, reply.text, reply.reasoning, calls

    logprobs = [(old.logprob, new.logprob)]
    logprobs += [(a[1], b[1]) for a, b in zip(old.alternatives[:1], new.alternatives[:1], strict=False)]
    return words(old) == words(new) and all(
        math.isclose(a, b, rel_tol=_LOGPROB_TOLERANCE / 5, abs_tol=_LOGPROB_TOLERANCE)
        for a, b in logprobs
        if a is not None and b is not None
    )
