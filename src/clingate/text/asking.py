"""Getting a whole reply to each request: with room to reason, and without a next item that it runs on to."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from clingate.llm.interface import Generate, Reply, Request, Score, Status
from clingate.llm.room import Answered, with_room
from clingate.llm.system import OpenModel
from clingate.llm.thinking import ANY_FAMILY
from clingate.text.prompts import WITH_OPTIONS, Prompter

_MOST_BARE_WORDS = 6
_LETTER = re.compile(r"\W*[A-Z]\W*")
# Markup, the entry of a list, and the words of a sentence or of a heading.
_NOT_BARE = re.compile(
    r"[*#`\n]|:(?!\d)|[!?,]$|^\(?(?:[a-z]|\d{1,2})[.)] |^[-•] "
    r"|\b(?:is|are|was|has|let|i'?ll|we|sure|okay|step|first|to \w+ate|calculation|solution|analysis)\b"
    r"|^(?:certainly|absolutely|of course|alright|reasoning|thinking|explanation|answer|response)\b",
    re.IGNORECASE,
)


def ask(
    opened: OpenModel, requests: Sequence[Request], replies: dict[Request, Reply], prompter: Prompter | None
) -> list[Request]:
    """Add to `replies` those that it lacks, so that even a request that fails is sent only once.

    With no `prompter`, a reply is kept as it came. It returns the requests that got the new replies, which
    may have had more room.
    """
    missing = [request for request in dict.fromkeys(requests) if request not in replies]
    scores = [request for request in missing if isinstance(request, Score)]
    replies.update(zip(scores, opened.model.score(scores), strict=True))
    generations = [request for request in missing if isinstance(request, Generate)]
    if prompter is None:
        replies.update(zip(generations, opened.generate(generations), strict=True))
        return missing
    kept = _stored_by_line(opened, generations, prompter)
    asked, trimmed = [request for request in generations if request not in kept], partial(own_part, prompter)
    if prompter.thinking_tokens:
        answered = list(map(Answered, asked, map(trimmed, asked, opened.model.generate(asked))))
    else:
        answered = with_room(opened.model, asked, prose=prompter.may_reason, trimmed=trimmed)
    replies.update(kept | {request: last.reply for request, last in zip(asked, answered, strict=True)})
    return [*scores, *kept, *(last.request for last in answered)]


def is_bare(text: str) -> bool:
    """Whether a text is an answer and nothing else, as an example shows one: a letter, a value or a list."""
    short = all(len(entry.split()) <= _MOST_BARE_WORDS for entry in text.split(";"))
    worded = bool(re.search(r"\w", text)) and not ANY_FAMILY.split(text).unfinished
    return short and worded and not _NOT_BARE.search(text.strip())


def _stored_by_line(
    opened: OpenModel, requests: Sequence[Generate], prompter: Prompter
) -> dict[Request, Reply]:
    """Find stored replies to the same prompts with a stop at a line break, and keep the bare answers.

    Nothing records whether such a reply met its stop. Any other may have, and is asked for again.
    """
    model = opened.model
    if not prompter.line_stop:
        return {}
    earlier = [replace(request, stop=(prompter.line_stop,)) for request in requests]
    found = [
        pair for *pair, stored in zip(requests, earlier, model.is_stored(earlier), strict=True) if stored
    ]
    newer = model.is_stored([request for request, _ in found])
    found = [pair for pair, stored in zip(found, newer, strict=True) if not stored]
    replies = model.stored_replies([old for _, old in found], partial(_is_whole, prompter))
    return {request: reply for (request, _), reply in zip(found, replies, strict=True) if reply}


def _is_whole(prompter: Prompter, reply: Reply) -> bool:
    if not reply.ok or reply.cut:
        return reply.status is Status.REFUSED
    return bool(_LETTER.fullmatch(reply.text)) if prompter.kind in WITH_OPTIONS else is_bare(reply.text)


def own_part(prompter: Prompter, request: Request, reply: Reply) -> Reply:
    """End a reply where it starts another item, as a model that only continues its examples does."""
    if reply.status not in (Status.OK, Status.TRUNCATED):
        return reply
    context, cue = re.escape(prompter.wording.context), re.escape(prompter.wording.answer)
    prompt = request.prompt if isinstance(request.prompt, str) else request.prompt[-1].content
    item = prompt.rpartition(f"\n{prompter.wording.answer}: ")[2]
    text = reply.text.strip()
    for label in re.finditer(rf"\n(?:{context}|Question):.*", text):
        head, rest = text[: label.start()], text[label.start() :]
        # A chat template may put a role's name between the turns.
        answer = re.sub(r"(?i)\n\W*(?:im_start\W*)?(?:user|human)\W*$", "", head).strip()
        has_question = "\nQuestion:" in item and not rest.startswith("\nQuestion:")
        goes_on = re.search(rf"[^\n]\n{'Question' if has_question else cue}:", rest)
        # A reply may quote its own item, or add a remark that opens with "Note:".
        is_new = head.endswith("\n") and label[0].strip() not in item
        if (is_bare(answer) and (goes_on or reply.cut)) or (goes_on and is_new):
            return replace(reply, status=Status.OK, text=answer, cut=False, detail="", logprob=None)
    return reply
