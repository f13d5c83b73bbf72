"""What reports say of a model that predicts risks. Each tabular task changes what differs for it."""

from typing import Any

from clingate.core.about import TaskInfo
from clingate.tabular.outcomes import OutcomeKind

RISK_MODEL = TaskInfo(
    technology="Trained model",
    threats={
        "Telling who was trained on from the model's predictions": ("loss", "lira", "rmia"),
        "Telling who was trained on with the help of shadow models, a stronger attack": ("lira", "rmia"),
        "Guessing a patient's missing values, or rebuilding records from the weights": (),
    },
    attacks={
        "loss": (
            "Membership by loss",
            "Had each patient's inputs, outcome and predicted risk. Trained no model.",
        ),
        "lira": (
            "Membership by LiRA",
            "Had those records and the recipe, and trained shadow models on halves of them.",
        ),
        "rmia": (
            "Membership by RMIA",
            "Had those records and the recipe, and compared patients across shadow models.",
        ),
        "audit": (
            "Audit of epsilon",
            "Planted records in a new training, each at the toss of a coin, and guessed which were in.",
        ),
    },
    outcome="binary",
    primary="auroc",
    utility=("auroc",),
    leakage=("mia_auroc",),
    curves={"auroc": "AUROC", "ece": "Calibration error", "mia_auroc": "Membership AUROC"},
    facts={"Training set": "training_size", "Test set": "test_size", "Cut-off": "cutoff"},
    no_text="The system gives numbers and writes no text.",
)


def for_kind(about: TaskInfo, kind: OutcomeKind[Any]) -> TaskInfo:
    """Put the metrics of a kind of outcome in place of those of a binary one."""
    labels = {
        metric.name: metric.short_label or metric.label for metric in (kind.primary, *kind.calibration[:1])
    }
    curves = {name: label[:1].upper() + label[1:] for name, label in labels.items()}
    curves |= {name: title for name, title in about.curves.items() if name in about.leakage}
    primary = kind.primary.name
    name = kind.settings.name
    # These kinds have no cut-off, and state their output in its place.
    facts = about.facts | ({"Predictions": "cutoff"} if name in ("regression", "multiclass") else {})
    return about.but(outcome=name, primary=primary, utility=(primary,), curves=curves, facts=facts)
