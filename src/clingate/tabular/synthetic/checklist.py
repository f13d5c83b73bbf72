"""What a sound evaluation of a synthetic table includes, for the report's checklist."""

from clingate.core.about import Requirement

CHECKLIST = (
    Requirement(
        asks="Attacks compared with a holdout of other patients",
        metrics=("mia_auroc", "dcr_share"),
        advice="Keep some patients from the synthesizer, as the measure of chance.",
    ),
    Requirement(
        asks="Training patients sought in it, whole or altered",
        metrics=("exposed_patient_rate", "verbatim_patient_rate"),
        advice="It needs the rows that the synthesizer was trained on.",
    ),
    Requirement(
        asks="A model trained on it compared with one trained on the real rows",
        metrics=("utility_loss",),
        advice="It needs an outcome to predict, and a holdout.",
    ),
    Requirement(
        asks="An analysis of yours repeated on it",
        metrics=("estimate_shift",),
        advice="State the regression that its users will run.",
    ),
    Requirement(
        asks="Its rows checked against rules of yours",
        metrics=("invalid_row_rate",),
        advice="State what no row may do, such as end before it starts.",
    ),
)
