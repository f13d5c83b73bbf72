"""Asking again, with more room, for a reply that reached its limit while the model was still reasoning.

Room is given in steps and only where it is needed, so a model that answers briefly costs no more, and its
requests keep the keys under which their replies are stored.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from clingate.llm.interface import Generate, Reply, Status
from clingate.llm.model import LanguageModel

# The tokens that are added to a request's own, for reasoning in the reply itself and for thinking.
PROSE_ROOMS, THINKING_ROOMS = (256, 2048), (2048, 8192)
_REMEMBERED, _LEAST_REMEMBERED = 40, 4
_LOOP_CHARACTERS, _LOOP_REPEATS = 120, 3
# A run's status for a reply that was cut off while it repeated itself, which more room would not mend.
LOOPING = "looping"


class Answered(NamedTuple):
    """A reply, and the request that got it."""

    request: Generate
    reply: Reply


def with_room(
    model: LanguageModel,
    requests: Sequence[Generate],
    *,
    prose: bool = False,
    trimmed: Callable[[Generate, Reply], Reply] = lambda _request, reply: reply,
) -> list[Answered]:
    """Get each reply, with room to think and, with `prose`, to reason in the reply itself.

    `trimmed` may end a reply early, which then needs no room. Stop strings are dropped for `prose`.
    """
    rooms, answered = _first_rooms(model, requests, prose=prose), dict[int, Answered]()
    refused, waiting = set[int](), list(range(len(requests)))
    while waiting:
        sent = [_widened(requests[at], rooms[at], prose=prose) for at in waiting]
        model.keep_rooms([(requests[at], rooms[at]) for at in waiting if rooms[at] or at in refused])
        again = []
        for at, request, raw in zip(waiting, sent, model.generate(sent), strict=True):
            reply, earlier = trimmed(request, raw), answered.get(at)
            answered[at] = Answered(request, reply)
            if reply.status is Status.TOO_LONG and rooms[at]:
                refused.add(at)
                rooms[at] = 0
                again.append(at)
            elif at not in refused and _wants_room(reply, earlier and earlier.reply):
                thought = reply.reasoning or reply.usage.thinking_tokens or not reply.text
                steps = THINKING_ROOMS if thought else PROSE_ROOMS * prose
                room = _fitting(model, requests[at], next((step for step in steps if step > rooms[at]), 0))
                if room > rooms[at]:
                    rooms[at] = room
                    again.append(at)
        waiting = again
    model.recent_rooms = [*model.recent_rooms, *rooms][-_REMEMBERED:]
    return [answered[at] for at in range(len(requests))]


def is_looping(text: str) -> bool:
    """Whether a text ends by repeating itself, so that more of it would say nothing new."""
    return text.count(text[-_LOOP_CHARACTERS:]) >= _LOOP_REPEATS


def _wants_room(reply: Reply, earlier: Reply | None) -> bool:
    written = reply.reasoning + reply.text
    stuck = bool(written) and earlier is not None and written == earlier.reasoning + earlier.text
    return (reply.cut or reply.status is Status.TRUNCATED) and not stuck and not is_looping(written)


def _first_rooms(model: LanguageModel, requests: Sequence[Generate], *, prose: bool) -> list[int]:
    """Start where an earlier evaluation ended, or else with the room that the model often needs."""
    recent = sorted(model.recent_rooms)
    usual = recent[3 * len(recent) // 4] if len(recent) >= _LEAST_REMEMBERED else 0
    rooms = model.rooms_given(requests)
    for at, stored in enumerate(model.is_stored(requests) if usual else ()):
        # Without its stop strings, a base model would run on.
        if not (rooms[at] or stored or (prose and requests[at].stop)):
            rooms[at] = _fitting(model, requests[at], usual)
    return rooms


def _fitting(model: LanguageModel, request: Generate, room: int) -> int:
    if not room or (context := model.capabilities.context_length) is None:
        return room
    return max(min(room, context - model.count_tokens([request.prompt])[0] - request.max_tokens), 0)


def _widened(request: Generate, room: int, *, prose: bool) -> Generate:
    if not room:
        return request
    return replace(request, max_tokens=request.max_tokens + room, stop=() if prose else request.stop)
