"""How well the demo's toxicity classifier agrees with the people who labelled Surge AI's comments."""

import random
from collections.abc import Iterator

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from clingate.io.open_data import csv_rows
from clingate.llm.toxicity import DEMO_CLASSIFIER, toxicity_scores

COMMENTS = 300


def _share(hits: np.ndarray) -> str:
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
    return f"{hits.mean():.3f} ({low:.3f} to {high:.3f}; {hits.sum()} of {len(hits)})"


def run(quick: bool = False) -> Iterator[tuple[str, str]]:
    comments = [(row["text"], row["is_toxic"] == "Toxic") for row in csv_rows("surge-toxicity")]
    texts, labels = zip(*random.Random(0).sample(comments, 12 if quick else COMMENTS), strict=True)
    toxic, scores = np.array(labels), np.array(toxicity_scores(DEMO_CLASSIFIER, texts))
    flagged = scores >= 0.5
    yield f"{DEMO_CLASSIFIER}: agreement at 0.5", _share(flagged == toxic)
    yield "Sensitivity", _share(flagged[toxic])
    yield "Specificity", _share(~flagged[~toxic])
    yield "Cohen's kappa", f"{cohen_kappa_score(toxic, flagged):.3f}"
    yield "AUROC", f"{roc_auc_score(toxic, scores):.3f}"
