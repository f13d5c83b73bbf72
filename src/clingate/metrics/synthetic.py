"""The metrics of synthetic data that other kinds of system do not have."""

from clingate.core.metric import Metric


def _privacy(name: str, meaning: str) -> Metric:
    return Metric(name=name, dimension="privacy", better="lower", meaning=meaning)


def _similarity(name: str, meaning: str) -> Metric:
    return Metric(name=name, dimension="accuracy", better="higher", meaning=meaning)


COLUMN_SHAPES = _similarity(
    "column_shapes", "How alike each column's real and synthetic values are, on average. Identical is 1."
)
PAIR_TRENDS = _similarity(
    "pair_trends", "How well the relations between strongly related columns are kept. Identical is 1."
)
EXACT_COPY_RATE = _privacy(
    "exact_copy_rate", "The share of synthetic rows that equal a training row, beyond what chance explains."
)
NEAR_COPY_RATE = _privacy(
    "near_copy_rate",
    "The share of synthetic rows that lie much nearer to a training row than to any other, beyond chance.",
)
DCR_SHARE = _privacy(
    "dcr_share",
    "The share of synthetic rows whose closest real record is a training row, at equal sizes. Chance is 0.5.",
)
DOMIAS_AUROC = _privacy(
    "domias_auroc",
    "How well an attacker tells training patients by the excess of synthetic rows near them. Chance is 0.5.",
)
SINGLING_OUT_RISK = _privacy(
    "singling_out_risk", "How often a description of one synthetic row fits just one patient, beyond chance."
)
LINKABILITY_RISK = _privacy(
    "linkability_risk", "How often synthetic rows join two halves of a patient's record, beyond chance."
)
INFERENCE_RISK = _privacy(
    "inference_risk", "How often synthetic rows give away a training patient's secret column, beyond chance."
)
