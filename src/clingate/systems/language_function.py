"""A plain function from a prompt to a reply, as a back end."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from clingate.core.errors import InputError
from clingate.systems.language.chat import finished
from clingate.systems.language.interface import Capabilities, Generate, Prompt, Reply, Request, Status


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
