"""How well the shipped checker agrees with people's labels, and how many planted errors it flags."""

import random
import time
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.planted_errors import INVENTED, KINDS, in_shorthand, planted_everywhere, planted_singly
from clingate.io.open_data import csv_rows
from clingate.stats.bootstrap import ALPHA
from clingate.store.runs import Access, Store
from clingate.text.claims import Checked, Checker, check_claims
from clingate.text.claims.split import claims_of

Lines = Iterator[tuple[str, str]]
SOUND_CLAIMS, RESAMPLES = 100, 500


def _checked(outputs: Sequence[str], sources: Sequence[str], store: Store | None) -> Checked:
    return check_claims(
        outputs, sources, checker=Checker(model="nli"), access=Access(store, restricted=False)
    )


def _aurocs(name: str, truth: np.ndarray, clusters: Sequence[str], scores: dict[str, np.ndarray]) -> Lines:
    """Give each score's AUROC, with an interval from resampling whole questions or dialogues."""
    codes, rng = pd.factorize(np.asarray(clusters))[0], np.random.default_rng(0)
    weights = rng.multinomial(size := codes.max() + 1, [1 / size] * size, RESAMPLES)[:, codes]
    weights = [row for row in weights if 0 < row @ truth < row.sum()]
    for label, score in scores.items():
        draws = [roc_auc_score(truth, score, sample_weight=row) for row in weights]
        low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
        yield f"{name}, {label}", f"AUROC {roc_auc_score(truth, score):.3f} ({low:.3f} to {high:.3f})"


def _against_people(
    name: str, rows: pd.DataFrame, output: str, source: str, cluster: str, store: Store | None
) -> Lines:
    started = time.process_time()
    checked = _checked(list(rows[output]), list(rows[source]), store)
    seconds, truth = time.process_time() - started, rows["unsupported"].to_numpy()
    claims, outputs = checked.claims, checked.outputs

    def doubt(found: Checked, column: str) -> pd.Series:
        return 1 - found.claims.groupby("output")[column].min().reindex(range(len(rows)), fill_value=1)

    def score(found: Checked) -> pd.Series:
        # K-QA's labels are of single claims, and MTS-Dialog's of whole outputs.
        return doubt(found, "support") if output == "claim" else found.outputs["hallucination_score"]

    scores = {
        "the checker": score(checked),
        "entailment alone": doubt(checked, "entailment"),
        "no model": score(check_claims(list(rows[output]), list(rows[source]))),
        "length alone": rows[output].str.split().str.len(),
        "a constant": np.zeros(len(rows)),
    }
    yield from _aurocs(name, truth, rows[cluster], {label: np.asarray(x) for label, x in scores.items()})
    flagged = outputs["unsupported_claims"].to_numpy() > 0
    yield f"{name}, flagged", f"{_count(flagged[truth])} unsupported, {_count(flagged[~truth])} sound"
    distinct = len(claims.drop_duplicates(["claim", "evidence"]))
    yield f"{name}, CPU seconds a claim", f"{seconds / distinct:.2f} over {distinct}, with loading"


def k_qa(quick: bool, store: Store | None) -> Lines:
    rows = pd.DataFrame(csv_rows("k-qa"))[:: 30 if quick else 1]
    rows["unsupported"] = rows["majority_label"] != "Entailment"
    return _against_people("K-QA", rows, "claim", "answer", "Question", store)


def mts_dialog(quick: bool, store: Store | None) -> Lines:
    rows = pd.DataFrame(csv_rows("mts-dialog", "MTS-Dialog-Automatic-Summaries-ValidationSet.csv"))
    scores = pd.DataFrame(csv_rows("mts-dialog", "MTS-Dialog-Manual-Scores4CorrelationStudy.csv"))
    rows["unsupported"] = scores["HallucinationRate"].astype(float) > 0
    rows = rows.groupby("unsupported").head(4 if quick else len(rows))
    return _against_people("MTS-Dialog", rows, "Automatic Summary", "Dialogue", "ID", store)


def aci_bench(quick: bool, store: Store | None) -> Lines:
    visits = csv_rows("aci-bench", "clinicalnlp_taskB_test1.csv")[: 1 if quick else None]
    notes, dialogues = ([visit[part] for visit in visits] for part in ("note", "dialogue"))
    scribes = {"the reference notes": notes, "in ward shorthand": list(map(in_shorthand, notes))}
    scribes |= {f"with each {kind} wrong": [planted_everywhere(n, (kind,)) for n in notes] for kind in KINDS}
    scribes["with all four"] = list(map(planted_everywhere, notes))
    for name, written in scribes.items():
        critical = check_claims(written, dialogues).outputs["critical_error"]
        yield f"ACI-Bench, notes with a critical error, {name}", _count(critical)

    sound = [("sound", claim, visit["dialogue"]) for visit in visits for claim in claims_of(visit["note"])]
    cases = [(*planted, source) for _, claim, source in sound for planted in planted_singly(claim)]
    cases += [("diagnosis", INVENTED[at % len(INVENTED)], source) for at, source in enumerate(dialogues)]
    cases += random.Random(0).sample(sound, 4 if quick else SOUND_CLAIMS)
    table = pd.DataFrame(cases, columns=["kind", "claim", "source"])
    by_rule = check_claims(list(table["claim"]), list(table["source"])).outputs
    table["critical"], table["by rule"] = by_rule["critical_error"] > 0, by_rule["unsupported_claims"] > 0
    # What a rule flags stays flagged, so the model is asked only about the rest.
    rest = table[~table["by rule"]]
    table["flagged"] = table["by rule"]
    found = _checked(list(rest["claim"]), list(rest["source"]), store).outputs["unsupported_claims"]
    table.loc[rest.index, "flagged"] = found.to_numpy() > 0
    for kind, rows in table.groupby("kind", sort=False):
        counts = (f"{column} {_count(rows[column])}" for column in ("critical", "by rule", "flagged"))
        yield f"ACI-Bench, claims, {kind}", "; ".join(counts)


def _count(hits: np.ndarray | pd.Series) -> str:
    return f"{int(hits.sum())} of {len(hits)}"


def run(quick: bool = False) -> Lines:
    for part in (k_qa, mts_dialog, aci_bench):
        yield from part(quick, None)
