"""clingate: release gates for clinical and privacy-preserving models.

This is the whole public API. pytest imports this module in every project of an environment, so each
name is loaded when first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clingate.api import check_deid as check_deid
    from clingate.api import check_outputs as check_outputs
    from clingate.api import check_predictions as check_predictions
    from clingate.api import check_synthetic as check_synthetic
    from clingate.api import check_table as check_table
    from clingate.api import evaluate as evaluate
    from clingate.core.device import choose_device as choose_device
    from clingate.core.errors import InputError as InputError
    from clingate.core.scenario import System as System
    from clingate.core.scorecard import Scorecard as Scorecard
    from clingate.engine.upgrade import read_scorecard as read_scorecard
    from clingate.llm.system import language_model as language_model
    from clingate.report.output import write_reports as write_reports
    from clingate.report.terminal import score_matrix as score_matrix
    from clingate.report.tracking import log_to_mlflow as log_to_mlflow
    from clingate.tabular.federated.system import federated as federated
    from clingate.tabular.models.model import with_shuffled_labels as with_shuffled_labels
    from clingate.tabular.models.network import network as network
    from clingate.tabular.models.network import without_noise as without_noise
    from clingate.tabular.models.prediction_file import predictions as predictions
    from clingate.tabular.models.sklearn import classifier as classifier
    from clingate.tabular.outcomes.binary_metrics import risk_metric as risk_metric
    from clingate.tabular.synthetic.system import synthesizer as synthesizer
    from clingate.text.deid.system import deidentifier as deidentifier
    from clingate.text.memorisation.system import fine_tuning as fine_tuning
    from clingate.text.outputs.system import application as application
    from clingate.text.outputs.system import outputs as outputs
    from clingate.text.rag.system import rag as rag

_MODULES = {
    "InputError": "core.errors",
    "Scorecard": "core.scorecard",
    "System": "core.scenario",
    "application": "text.outputs.system",
    "check_deid": "api",
    "check_outputs": "api",
    "check_predictions": "api",
    "check_synthetic": "api",
    "check_table": "api",
    "choose_device": "core.device",
    "classifier": "tabular.models.sklearn",
    "deidentifier": "text.deid.system",
    "evaluate": "api",
    "federated": "tabular.federated.system",
    "fine_tuning": "text.memorisation.system",
    "language_model": "llm.system",
    "log_to_mlflow": "report.tracking",
    "network": "tabular.models.network",
    "outputs": "text.outputs.system",
    "predictions": "tabular.models.prediction_file",
    "rag": "text.rag.system",
    "read_scorecard": "engine.upgrade",
    "risk_metric": "tabular.outcomes.binary_metrics",
    "score_matrix": "report.terminal",
    "synthesizer": "tabular.synthetic.system",
    "with_shuffled_labels": "tabular.models.model",
    "without_noise": "tabular.models.network",
    "write_reports": "report.output",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'clingate' has no attribute '{name}'")
        return getattr(importlib.import_module(f"clingate.{_MODULES[name]}"), name)
