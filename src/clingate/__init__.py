"""clingate: release gates for clinical and privacy-preserving models.

This is the whole public API. pytest imports this module in every project of an environment, so each
name is loaded when first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clingate.api import check_deid, check_predictions, check_synthetic, evaluate
    from clingate.core.errors import InputError
    from clingate.core.scorecard import Scorecard, read_scorecard
    from clingate.core.system import System
    from clingate.metrics.custom import risk_metric
    from clingate.report.output import write_reports
    from clingate.report.terminal import score_matrix
    from clingate.report.tracking import log_to_mlflow
    from clingate.systems.controls import with_shuffled_labels
    from clingate.systems.deid.recipe import deidentifier
    from clingate.systems.device import choose_device
    from clingate.systems.federated import federated
    from clingate.systems.finetune.recipe import fine_tuning
    from clingate.systems.language_recipe import language_model
    from clingate.systems.network import network, without_noise
    from clingate.systems.prediction_file import predictions
    from clingate.systems.rag.recipe import rag
    from clingate.systems.sklearn import classifier
    from clingate.systems.synthesizer import synthesizer

__all__ = [
    "InputError",
    "Scorecard",
    "System",
    "check_deid",
    "check_predictions",
    "check_synthetic",
    "choose_device",
    "classifier",
    "deidentifier",
    "evaluate",
    "federated",
    "fine_tuning",
    "language_model",
    "log_to_mlflow",
    "network",
    "predictions",
    "rag",
    "read_scorecard",
    "risk_metric",
    "score_matrix",
    "synthesizer",
    "with_shuffled_labels",
    "without_noise",
    "write_reports",
]

_HOMES = {
    "InputError": "core.errors",
    "Scorecard": "core.scorecard",
    "System": "core.system",
    "check_deid": "api",
    "check_predictions": "api",
    "check_synthetic": "api",
    "choose_device": "systems.device",
    "classifier": "systems.sklearn",
    "deidentifier": "systems.deid.recipe",
    "evaluate": "api",
    "federated": "systems.federated",
    "fine_tuning": "systems.finetune.recipe",
    "language_model": "systems.language_recipe",
    "log_to_mlflow": "report.tracking",
    "network": "systems.network",
    "predictions": "systems.prediction_file",
    "rag": "systems.rag.recipe",
    "read_scorecard": "core.scorecard",
    "risk_metric": "metrics.custom",
    "score_matrix": "report.terminal",
    "synthesizer": "systems.synthesizer",
    "with_shuffled_labels": "systems.controls",
    "without_noise": "systems.network",
    "write_reports": "report.output",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'clingate' has no attribute '{name}'")
        return getattr(importlib.import_module(f"clingate.{_HOMES[name]}"), name)
