"""The risks that follow from the sizes of a table's classes, and what reports say of them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from clingate.core.about import Requirement, TaskInfo
from clingate.core.disclosure import SMALL_COUNT, count_text, is_small
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Exhibit
from clingate.core.shareable import on_grid
from clingate.core.vocabulary import Better
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Measure

_COUNTED = "counted over the whole table"
# The least size in each band of classes. A risk of 0.09 or less takes a class of 12.
_BANDS = (1, 2, 3, 6, 12, 20, 100)
_LEAST_UNKNOWN_CLASSES = 5


def _metric(name: str, label: str, meaning: str, better: Better = "lower") -> Metric:
    bounds = (0, 1) if better == "lower" else (1, np.inf)
    return Metric(
        name=name,
        label=label,
        meaning=meaning,
        better=better,
        bounds=bounds,
        dimension="privacy",
        kind="exact",
        since=2,
    )


REIDENTIFICATION_RISK = _metric(
    "reidentification_risk",
    "largest risk of re-identification",
    "The chance of picking out the most exposed patient: 1 over the size of the smallest class.",
)
MEAN_RISK = _metric(
    "mean_reidentification_risk",
    "mean risk of re-identification",
    "The chance of picking out a patient who is chosen at random: the classes over the patients.",
)
UNIQUE_SHARE = _metric(
    "unique_share", "share of unique patients", "The share of patients whose quasi-identifiers nobody shares."
)
SECRET_DIVERSITY = _metric(
    "secret_diversity",
    "diversity of the secret",
    "The fewest different values of the secret in any class, which is the l of l-diversity.",
    "higher",
)
DISCLOSED_SECRET_SHARE = _metric(
    "disclosed_secret_share",
    "share of patients whose secret is disclosed",
    "The share of patients whose whole class has one value of the secret, unless most patients have it.",
)
METRICS = (REIDENTIFICATION_RISK, MEAN_RISK, UNIQUE_SHARE, SECRET_DIVERSITY, DISCLOSED_SECRET_SHARE)
ABOUT = TaskInfo(
    technology="De-identified table",
    promise="The risks hold only for an attacker who knows no more than the named quasi-identifiers.",
    threats={
        "Matching patients on columns that were not named as quasi-identifiers": (),
        "Comparing this table with another release of the same patients": (),
        "Reading names or other identifiers in free text": (),
    },
    facts={"Released": "test_size"},
    no_text="A table writes no text.",
    not_applicable=dict.fromkeys(
        ("accuracy", "calibration", "robustness", "fairness", "efficiency"),
        "The table holds real values, and predicts nothing.",
    ),
    releases="table",
    checklist=(
        Requirement(asks="Patients counted in classes of equal quasi-identifiers", metrics=(MEAN_RISK.name,)),
        Requirement(
            asks="Classes checked for giving away a secret",
            metrics=(SECRET_DIVERSITY.name,),
            advice="Name the most sensitive column as the secret.",
        ),
    ),
)


def measures(*, secret: bool) -> Iterator[Measure]:
    """Measure the risks of a table, and what it gives away of a `secret` if one is named."""
    yield Measure(metric=REIDENTIFICATION_RISK, compute=_largest_risk, exhibits=_exhibits)
    yield Measure(metric=MEAN_RISK, compute=_mean_risk)
    yield Measure(metric=UNIQUE_SHARE, compute=partial(_share, lambda classes: classes["patients"] == 1))
    if secret:
        yield Measure(metric=SECRET_DIVERSITY, compute=_diversity)
        yield Measure(
            metric=DISCLOSED_SECRET_SHARE, compute=partial(_share, lambda table: table["discloses"])
        )


def _counted(value: float, evidence: Evidence, *describes: int) -> Estimate:
    """Make an exact value, which is withheld from restricted data if it `describes` only a few patients."""
    patients = int(evidence.run.table["patients"].sum())
    withheld = evidence.restricted and is_small(patients, *describes)
    return Estimate(value=value, method=_COUNTED, n=patients, patients=patients, withheld=withheld)


def _largest_risk(evidence: Evidence) -> Estimate:
    sizes = evidence.run.table["patients"]
    least = int(sizes.min())
    risk = _counted(1 / least, evidence, int(sizes[sizes == least].sum()))
    size = f"1 to {SMALL_COUNT}" if risk.withheld else f"{least:,}"
    return risk.noting(f"The size of the smallest class, the k of k-anonymity, is {size}.")


def _mean_risk(evidence: Evidence) -> Estimate:
    sizes = evidence.run.table["patients"]
    risk = _counted(len(sizes) / sizes.sum(), evidence)
    return risk.blurred(sizes.sum()) if evidence.restricted and _classes_give_a_band(sizes) else risk


def _classes_give_a_band(sizes: pd.Series) -> bool:
    """Whether the number of classes, less those that the other bands must have, is that of a small band."""
    counts, least = np.array(_patients_by_band(sizes)), np.array(_BANDS)
    most = np.append(least[1:] - 1, sizes.sum())
    unknown = (counts // least - np.ceil(counts / most))[counts > SMALL_COUNT].sum()
    return is_small(*counts) and unknown < _LEAST_UNKNOWN_CLASSES


def _share(chosen: Callable[[pd.DataFrame], pd.Series], evidence: Evidence) -> Estimate:
    sizes = evidence.run.table["patients"]
    count = int(sizes[chosen(evidence.run.table)].sum())
    return _counted(count / sizes.sum(), evidence, count, sizes.sum() - count)


def _diversity(evidence: Evidence) -> Estimate:
    return _counted(evidence.run.table["secrets"].min(), evidence)


def _exhibits(evidence: Evidence) -> Iterator[Exhibit]:
    sizes, restricted = evidence.run.table["patients"], evidence.restricted
    yield Exhibit(
        name="class sizes",
        kind="table",
        title="Patients by the size of their class",
        caption="A class is the patients who have the same quasi-identifiers."
        + (f" A row of 1 to {SMALL_COUNT} patients is joined to its neighbour." if restricted else ""),
        metrics=(REIDENTIFICATION_RISK.name,),
        columns=("size of class", "patients"),
        rows=tuple((band, count_text(n, restricted=restricted)) for band, n in _bands(sizes, restricted)),
    )
    without = sorted(evidence.run.facts["without"].items(), key=lambda item: item[1])
    risks, mean = {name: classes / sizes.sum() for name, classes in without}, _mean_risk(evidence)
    if mean.step:
        # A column that adds nothing leaves the mean risk as it is.
        risks = {name: on_grid(risk, mean.step) for name, risk in risks.items()}
    if len(without) > 1 and not mean.withheld:
        yield Exhibit(
            name="quasi-identifiers",
            kind="table",
            title="What each quasi-identifier adds",
            caption="The mean risk if one column were left out. Coarsening the first gains the most.",
            metrics=(MEAN_RISK.name,),
            columns=("left out", "mean risk"),
            rows=tuple((name, f"{risk:.2g}") for name, risk in risks.items()),
        )


def _patients_by_band(sizes: pd.Series) -> list[int]:
    return list(map(int, np.bincount(np.searchsorted(_BANDS, sizes, "right") - 1, sizes, len(_BANDS))))


def _bands(sizes: pd.Series, restricted: bool) -> Iterator[tuple[str, int]]:
    """Count the patients in each band of class sizes, joining bands until no count must be hidden."""
    starts, counts = list(_BANDS), _patients_by_band(sizes)
    while restricted and len(counts) > 1 and is_small(*counts):
        first = min(next(at for at, count in enumerate(counts) if is_small(count)), len(counts) - 2)
        counts[first] += counts.pop(first + 1)
        del starts[first + 1]
    for start, end, count in zip(starts, [*starts[1:], None], counts, strict=True):
        yield (
            f"{start} or more" if end is None else f"{start} to {end - 1}" if end > start + 1 else str(start),
            count,
        )
