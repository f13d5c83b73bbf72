"""The registry of open data sets, read from registry.yaml."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Annotated

import yaml
from pydantic import BaseModel, ConfigDict, StringConstraints

from clingate.core.errors import InputError, suggest
from clingate.core.files import data_folder

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class OpenFile(BaseModel):
    """One file. registry.yaml explains the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str
    sha256: Digest
    content: Digest | None = None
    url: str | None = None
    zip_member: str | None = None
    parquet: bool = False
    optional: bool = False

    @property
    def saved_as(self) -> str:
        """The path of a download."""
        return str(PurePosixPath(self.path).with_suffix(".parquet")) if self.parquet else self.path


class DataSet(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    title: str
    licence: str
    credit: str
    url: str
    files: tuple[OpenFile, ...]

    @property
    def folder(self) -> Path:
        return data_folder() / self.name

    def address(self, file: OpenFile) -> str:
        return file.url or self.url + file.path


@cache
def data_sets() -> Mapping[str, DataSet]:
    # Every evaluation reads this, and the C parser is ten times as fast.
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    listed = yaml.load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"), loader)
    return {name: DataSet(name=name, **entry) for name, entry in listed.items()}


def data_set_named(name: str) -> DataSet:
    if name not in data_sets():
        raise InputError(f"There is no open data set '{name}'. {suggest(name, data_sets())}")
    return data_sets()[name]
