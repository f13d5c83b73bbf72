"""Reading JSON as models and people write it."""

import json
import re
from typing import Any

_FENCED = re.compile(r"```[\w-]*[ \t]*\n(.*?)```|```(?:json)?(.*?)```", re.S | re.I)


def unfenced(text: str) -> str:
    """Give what is inside a text's one code fence, or else the whole text."""
    blocks = _FENCED.findall(text)
    return "".join(blocks[0]).strip() if len(blocks) == 1 else text.strip()


def strict_json(text: str) -> Any:
    """Parse JSON, bare or in one code fence. A repeated key or a NaN raises ValueError too."""

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return record

    def refuse(constant: str) -> None:
        raise ValueError("not a number")

    body = text if text.lstrip()[:1] in "{[" else unfenced(text)
    try:
        return json.loads(body, object_pairs_hook=distinct, parse_constant=refuse)
    except RecursionError:
        raise ValueError("nested too deeply") from None
