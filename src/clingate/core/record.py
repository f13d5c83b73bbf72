"""Base classes for the records that clingate writes, and for those that users write."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from clingate.core.errors import suggest

KeyPath = tuple[str | int, ...]
# The version of a YAML file's format. Some editors put quotes around numbers.
Version1 = Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]
Version1Or2 = Annotated[Literal[1, 2], BeforeValidator(lambda value: {"1": 1, "2": 2}.get(str(value), value))]
# One glob, or a list of them.
Globs = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]

# YAML reads yes, no, true and false as booleans.
Text = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


class Record(BaseModel):
    """A record that clingate writes. Unknown keys are passed over, since a later release may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, populate_by_name=True)


class ConfigModel(BaseModel):
    """A record that a person writes. An unknown key is a mistake."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        for key, value in fields.items():
            known = cls.model_fields.get(key)
            if known is None and value is None and str(key).isdigit():
                raise config_error("Write decimals with a point, not a comma.", key)
            if known is None and cls.model_config.get("extra") == "forbid":
                raise config_error(f"Unknown key '{key}'. {suggest(str(key), cls.model_fields)}", key)
            if known and isinstance(value, bool) and re.search("float|int", str(known.annotation)):
                raise config_error("A number is needed, not true or false.", key)
        return fields


def config_error(message: str, *path: str | int) -> PydanticCustomError:
    """Make the error that a validator raises. `path` leads from its record to the faulty key."""
    return PydanticCustomError("mistake", "{message}", {"message": message, "path": path})


def first_mistake(error: ValidationError) -> tuple[KeyPath, str]:
    """Where the first fault is, and what to tell the user about it."""
    fault = error.errors()[0]
    path, context = tuple(part for part in fault["loc"] if part != "[key]"), fault.get("ctx", {})
    if fault["type"] == "mistake":
        return (*path, *context["path"]), context["message"]
    if fault["type"] == "missing":
        return path[:-1], f"The key '{path[-1]}' is missing."
    if fault["type"] == "literal_error" and (valid := re.findall("'([^']*)'", context["expected"])):
        return path, f"Unknown value '{fault['input']}'. {suggest(str(fault['input']), valid)}"
    if fault["type"] in ("model_type", "dict_type"):
        return path, "Keys and values are needed here, as in {key: value}."
    if fault["type"] in ("tuple_type", "list_type"):
        return path, "A list is needed here, as in [first, second]."
    return path, fault["msg"].removeprefix("Value error, ").replace("Input should", "It should") + "."


def name_or(declaration: type[ConfigModel], names: Collection[str], example: str) -> PlainValidator:
    """Validate a scenario's data: one of clingate's sources by name, or a file that the user describes."""

    def validated(value: Any) -> Any:
        if isinstance(value, str):
            if value not in names:
                remedy = f"For a file of your own, write {example}."
                raise config_error(f"Unknown data '{value}'. {suggest(value, names)} {remedy}")
            return value
        try:
            return declaration.model_validate(value)
        except ValidationError as error:
            path, message = first_mistake(error)
            raise config_error(message, *path) from None

    return PlainValidator(validated)
