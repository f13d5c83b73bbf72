"""SDV's single-table synthesizers."""

import warnings
from contextlib import nullcontext
from typing import Any

import joblib
import pandas as pd
import torch
from sdv import single_table
from sdv.metadata import Metadata

from clingate.core.errors import InputError

_TABLE = "patients"


def fit_by_name(name: str, train: pd.DataFrame, rows: int, seed: int, /, **settings: Any) -> Any:
    """Train the synthesizer of this class name, and sample rows from it."""
    device = torch.device(chosen) if (chosen := settings.pop("device", None)) else None
    if device is not None:
        if device.type != "cpu" and not getattr(torch, device.type).is_available():
            raise InputError(
                f"torch cannot use the device '{device}' on this machine. Try --eval-device cpu."
            )
        settings["enable_gpu"] = device.type != "cpu"
    # SDV cannot model a column that has no values.
    train = train.dropna(axis=1, how="all")
    # Declared, since SDV's own guess would take some columns for identifiers and invent them.
    columns = {column: {"sdtype": _type_of(values)} for column, values in train.items()}
    with warnings.catch_warnings(action="ignore"):
        # SDV advises saving the metadata to a file.
        metadata = Metadata.load_from_dict({"tables": {_TABLE: {"columns": columns}}})
        model = getattr(single_table, name)(metadata, **settings)
    with torch.cuda.device(device) if device is not None and device.type == "cuda" else nullcontext():
        return fit_and_sample(model, train, rows, seed)


def fit_and_sample(model: Any, train: pd.DataFrame, rows: int, seed: int) -> Any:
    """Train a synthesizer and sample from it. The task seeds the global generators for training."""
    (table,) = model.get_metadata().tables
    # CTGAN would otherwise start a process for each core, and send it the rows.
    with joblib.parallel_config(backend="sequential"), warnings.catch_warnings(action="ignore"):
        model.fit({table: train})
        model._set_random_state(seed)
        return model.sample(rows)[table]


def _type_of(column: pd.Series) -> str:
    return "numerical" if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2 else "categorical"
