"""Reading JSON as models and people write it, and lists as Python prints them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_FENCED = re.compile(r"```[\w-]*[ \t]*\n(.*?)```|```(?:json)?(.*?)```", re.S | re.I)
_OPENS_A_STRUCTURE = re.compile(
    r"""\[\s*(?:["'{(\[]|[\w.]+\()|\{\s*["']|\(["'].*["'],?\)$|(?:Document|array)\("""
)
_PRINTED_PART = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+|\S""", re.S)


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


def structure_in(cell: str) -> Any:
    """Parse a cell that holds a list or an object, as JSON or as Python prints it. Give any other as it is.

    Numbers come as text, and a printed object such as `Document(page_content='...')` as a dict. A structure
    that is damaged or cut short raises ValueError.
    """
    if cell[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str, parse_int=str)
    if not _OPENS_A_STRUCTURE.match(cell):
        return cell
    code, last = list[str](), "["
    for part in _PRINTED_PART.findall(cell):
        # NumPy leaves out the commas.
        apart = last[-1] not in "[({,:=" and part[0] not in "])},:=("
        code.append(f", {part}" if apart else part)
        last = part
    try:
        return _value(ast.parse("".join(code), mode="eval").body)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("damaged") from None


def _value(node: ast.expr | None) -> Any:
    """Give the value of a printed expression, of which nothing is run."""
    match node:
        case ast.Constant(value) if value is not Ellipsis:
            return value if value is None or isinstance(value, str | bool) else str(value)
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
            return list(map(_value, parts))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(args=[first, *_]):
            return _value(first)
        case ast.Call(keywords=keywords):
            return {keyword.arg: _value(keyword.value) for keyword in keywords}
        case ast.Name() | ast.Attribute() | ast.UnaryOp():
            return None
    raise ValueError("not a value")
