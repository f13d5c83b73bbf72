"""What reports say of a model that predicts risks. Each tabular task changes what differs for it."""

from clingate.core.about import TaskInfo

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
    primary="auroc",
    utility=("auroc",),
    leakage=("mia_auroc",),
    curves={"auroc": "AUROC", "ece": "Calibration error", "mia_auroc": "Membership AUROC"},
    facts={"Training set": "training_size", "Test set": "test_size", "Cut-off": "cutoff"},
    no_text="The system gives numbers and writes no text.",
)
