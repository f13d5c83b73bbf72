"""JSON Lines: one object per line, keyed by column name."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clingate.core.errors import InputError
from clingate.data.tables import limits
from clingate.data.tables.places import Places
from clingate.data.tables.spelling import name_key
from clingate.data.tables.table import Table, column_names

_FORM = 'Write one object on each line, such as {"id": "a", "risk": 0.2}.'


def read_json_lines(source: str, text: bytes, expect: Sequence[str]) -> Table:
    # Numbers stay as written, so that a long id keeps every digit.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_without_repeats)
    columns: dict[str, list[str | None]] = {}
    numbers: list[int] = []
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(text), encoding="utf-8"), start=1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{source}, line {number}: this is not one JSON object with distinct keys. {_FORM}"
            )
        limits.check_shape(source, len(numbers) + 1, max(len(columns), len(record)))
        for key, value in record.items():
            cells = columns.setdefault(key, [])
            if len(cells) < len(numbers):
                cells += [None] * (len(numbers) - len(cells))
            cells.append(value if isinstance(value, str) else _as_text(value))
        numbers.append(number)
    if numbers and not _keys_are_names(columns, len(numbers), expect):
        raise InputError(f"{source}: the lines do not share keys that could be column names. {_FORM}")
    arrays = (
        pa.array(cells + [None] * (len(numbers) - len(cells)), pa.string()) for cells in columns.values()
    )
    places = Places(source, "line", np.array(numbers, dtype=np.int64))
    return Table(column_names(list(columns)), tuple(pa.chunked_array([cells]) for cells in arrays), places)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _as_text(value: object) -> str | None:
    # Python writes a missing number as NaN, the only value that differs from itself.
    return None if value is None or value != value else json.dumps(value)


def _keys_are_names(columns: dict[str, list[str | None]], rows: int, expect: Sequence[str]) -> bool:
    """False for a mapping from id to score, whose keys must not be shown as column names."""
    if set(map(name_key, expect)).intersection(map(name_key, columns)):
        return True
    return rows > 1 and any(2 * (len(cells) - cells.count(None)) > rows for cells in columns.values())
