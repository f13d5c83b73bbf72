"""The folds of a cross-site scenario, and how the sites' inputs differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import undefined
from clingate.core.shareable import suppressed
from clingate.io.selection import ROW_NUMBER
from clingate.measure.levels import GROUP_SIZE
from clingate.stats.binomial import share
from clingate.tabular.cohort import Cohort, Feature, limited
from clingate.tabular.datasets.icu.sources import HOSPITAL_DEATH, ICU_DEATH
from clingate.tabular.overlap import ids_agree, repeats_rows
from clingate.tabular.perturb import measurement_of

# The name of the fold that trains on all of the training site, and of a fold's own held-out patients.
INTERNAL = ""
_SHOWN = 5
_CENTRAL = (0.005, 0.995)

_Mask = NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False)
class Fold:
    """One training, with its `tests`: the held-out patients under INTERNAL, then each other site's."""

    name: str
    train: Cohort
    tests: Mapping[str, Cohort]


def on_shared_features(
    internal: Cohort, others: Mapping[str, Cohort]
) -> tuple[Cohort, dict[str, Cohort], list[str]]:
    """Keep only the features that all cohorts have, and name those dropped from `internal`."""
    for name, other in others.items():
        if other.outcome.casefold() != internal.outcome.casefold():
            remedy = "If they are the same, give each table of your own that `outcome`."
            if {internal.outcome, other.outcome} == {HOSPITAL_DEATH.words, ICU_DEATH.words}:
                remedy = "HiRID has only ICU death: add `:icu_death` to the other sources."
            raise InputError(
                f"The training site's outcome is '{internal.outcome}', and that of {name} is "
                f"'{other.outcome}'. Different outcomes cannot be compared. {remedy}"
            )
    kinds = [{(f.name, f.kind == "category") for f in other.features} for other in others.values()]
    shared = tuple(
        f for f in internal.features if all((f.name, f.kind == "category") in of_site for of_site in kinds)
    )
    if not shared:
        raise InputError("The sites have no feature in common.")

    def narrowed(cohort: Cohort) -> Cohort:
        return replace(cohort, features=shared, inputs=cohort.inputs[[feature.name for feature in shared]])

    dropped = [feature.name for feature in internal.features if feature not in shared]
    return narrowed(internal), {name: narrowed(other) for name, other in others.items()}, dropped


def shared_patients(internal: Cohort, name: str, other: Cohort, *, same_file: bool) -> Iterator[str]:
    """Refuse a site that holds training patients. Two databases may reuse an id, which gets a warning."""
    shared = other.rows["patient"][other.rows["patient"].isin(internal.rows["patient"])]
    ours, theirs = internal.records(), other.records()
    by_id = not shared.empty and (
        same_file
        or _records(other)[shared.index].isin(_records(internal)).mean() > 0.5
        or ids_agree(ours, theirs, [ours.columns[-1]])
    )
    if by_id or repeats_rows(ours, theirs):
        raise InputError(
            f"The site {name} has patients of the training site, which would flatter its scores. "
            "Leave them out of one side, or use `leave_out_sites`."
        )
    if not shared.empty and not shared.iloc[0].startswith(ROW_NUMBER):
        yield warning(
            f"some patient ids of {name} also occur at the training site. If they are the same "
            "patients, its scores are flattered."
        )


def _records(cohort: Cohort) -> pd.Series:
    return pd.util.hash_pandas_object(cohort.inputs.assign(**{"\0": cohort.rows["patient"]}), index=False)


def reveals_small_count(internal: Cohort, sites: list[str], in_test: _Mask) -> bool:
    """Whether these sites' counts, with those of the two sides of the split, would give one of 1 to 10."""
    if not sites:
        return False
    rows = internal.rows
    listed = rows[rows["site"].isin(sites)]
    patients = rows["patient"].nunique() - int(listed.groupby("site")["patient"].nunique().sum())
    parts = [rows.drop(index=listed.index), rows[in_test], rows[~in_test]]
    parts += [rows[rows["site"] == site] for site in sites]
    return is_small(patients) or any(is_small(len(part), *internal.kind.counts(part)) for part in parts)


def patients_elsewhere(internal: Cohort, sites: list[str]) -> int:
    """Count the patients with a row at none of these sites, if any sites are named."""
    return int(internal.rows["patient"][~internal.rows["site"].isin(sites)].nunique()) if sites else 0


def folds(
    internal: Cohort,
    others: Mapping[str, Cohort],
    left_out: list[str],
    in_test: _Mask,
    seed: int,
    limit: int | None,
) -> Iterator[Fold]:
    """Plan the trainings: one on the whole training site, then one without each site in `left_out`."""

    def fold(name: str, usable: np.ndarray, external: Mapping[str, Cohort]) -> Fold:
        tests = {INTERNAL: internal.take(usable & in_test), **external}
        if not len(tests[INTERNAL]):
            raise InputError("The split leaves no test rows at the training site.")
        return Fold(
            name,
            internal.take(usable & ~in_test),
            {site: limited(test, limit, seed) for site, test in tests.items()},
        )

    yield fold(INTERNAL, np.ones(len(internal), dtype=bool), others)
    for site in left_out:
        there = np.asarray(internal.rows["site"].isin([site]))
        # A patient who was also seen at the site must not be trained on.
        elsewhere = ~np.asarray(internal.rows["patient"].isin(internal.rows["patient"][there]))
        yield fold(site, elsewhere, {site: internal.take(there)})


def for_breakdowns(
    planned: Sequence[Fold], uncounted: list[str], *, restricted: bool
) -> list[tuple[int, str]]:
    """Choose the test sets that are pooled to measure groups and perturbations: those of the other sites.

    The pool's totals would give back a site's withheld counts, so such a site stays out. The training site's
    held-out patients stand in for sites within it, or if no other is left.
    """

    def is_shown(site: str, test: Cohort) -> bool:
        counts = (len(test), test.rows["patient"].nunique(), *test.kind.counts(test.rows))
        return site not in uncounted and not (restricted and is_small(*counts))

    chosen = [
        (index, site)
        for index, fold in enumerate(planned)
        for site, test in fold.tests.items()
        if site != INTERNAL and is_shown(site, test)
    ]
    return chosen if chosen and not uncounted else [(0, INTERNAL), *chosen]


def groups_of(cohort: Cohort, names: Sequence[str]) -> pd.DataFrame:
    """Give those of these group columns that a site has."""
    return cohort.groups[[name for name in dict.fromkeys(names) if name in cohort.groups]]


def large_sites(internal: Cohort) -> tuple[list[str], int]:
    """The sites within a cohort that can be left out in turn, and the number too small for that."""
    if "site" not in internal.rows:
        raise InputError("`leave_out_sites` needs training data with a site column.")
    patients = pd.Series(internal.rows.groupby("site")["patient"].nunique())
    large = sorted(map(str, patients.index[patients > GROUP_SIZE]))
    if len(large) < 2:
        raise InputError(f"`leave_out_sites` needs two sites with more than {GROUP_SIZE} patients.")
    return large, len(patients) - len(large)


def most_shifted(site: str, train: Cohort, other: Cohort, *, restricted: bool) -> list[list[str]]:
    """Tabulate the inputs that differ most at a site. Each measurement lists only its most shifted."""
    largest: dict[str, tuple[float, list[str]]] = {}
    for feature in train.features:
        if feature.kind == "category":
            continue
        ours, theirs = train.inputs[feature.name], other.inputs[feature.name]
        comparable = min(ours.count(), theirs.count()) > SMALL_COUNT
        shift = _standardised(ours.dropna(), theirs.dropna()) if comparable else 0.0
        size = max(abs(shift), abs(_standardised(ours.isna().astype(float), theirs.isna().astype(float))))
        row = [site, feature.name, f"{shift:+.2f}" if comparable else "too few values"]
        row += [_missing(column, restricted) for column in (ours, theirs)]
        largest[measurement_of(feature)] = max(largest.get(measurement_of(feature), (-1.0, [])), (size, row))
    return [row for _, row in sorted(largest.values(), reverse=True)[:_SHOWN]]


def _standardised(first: pd.Series, second: pd.Series) -> float:
    difference = float(second.mean() - first.mean())
    spread = float(np.sqrt((np.var(first) + np.var(second)) / 2))
    if spread:
        return difference / spread
    return float(np.copysign(np.inf, difference)) if difference else 0.0


def _missing(column: pd.Series, restricted: bool) -> str:
    missing = int(column.isna().sum())
    if restricted and is_small(missing, len(column) - missing):
        return "few" if 2 * missing < len(column) else "nearly all"
    return f"{missing / len(column):.0%}"


def out_of_range(train: Cohort, other: Cohort, *, restricted: bool) -> dict[str, Any]:
    """Estimate, as JSON values, the highest share of unusual values in any measurement at `other`.

    It finds other units or codes. A model's AUROC often survives such a fault, so it has a gate of its own.
    """
    patients = other.rows["patient"].to_numpy()
    shares = [
        share(unusual[recorded], patients[recorded]).noting(f"The highest share is for {name}.")
        for name, recorded, unusual in (*_outside_range(train, other), *_unseen_codes(train, other))
        if recorded.sum() > GROUP_SIZE
    ]
    none = undefined(f"No measurement is recorded in more than {GROUP_SIZE} rows.")
    highest = max(shares, key=lambda estimate: estimate.value or 0, default=none)
    if restricted and highest.n and is_small(len(other) - highest.n):
        # The site's size less its n is the few rows that lack the measurement.
        highest = suppressed(highest, of_patients=True).uncounted()
    return highest.model_dump(mode="json")


def _is_coded(train: Cohort, feature: Feature) -> bool:
    return feature.kind == "category" or train.inputs[feature.name].nunique() <= SMALL_COUNT


def _outside_range(train: Cohort, other: Cohort) -> Iterator[tuple[str, _Mask, _Mask]]:
    """Rows whose values the reader dropped as implausible, or lie outside the central 99% of training."""
    measured: dict[str, list[str]] = {}
    for feature in train.features:
        if not _is_coded(train, feature):
            measured.setdefault(measurement_of(feature), []).append(feature.name)
    for name, columns in measured.items():
        low, high = train.inputs[columns].quantile(list(_CENTRAL)).to_numpy()
        values = other.inputs[columns].to_numpy(dtype=float)
        dropped = np.zeros(len(other), dtype=bool)
        if other.implausible is not None and name in other.implausible:
            dropped = other.implausible[name].to_numpy(dtype=bool)
        recorded = dropped | ~np.isnan(values).all(axis=1)
        yield name, recorded, dropped | ~((values >= low) & (values <= high)).any(axis=1)


def _unseen_codes(train: Cohort, other: Cohort) -> Iterator[tuple[str, _Mask, _Mask]]:
    for feature in train.features:
        seen, values = train.inputs[feature.name].dropna(), other.inputs[feature.name]
        # A lab with a handful of values in training is rarely measured there, and not coded.
        if _is_coded(train, feature) and len(seen) > GROUP_SIZE:
            yield feature.name, values.notna().to_numpy(), ~values.isin(seen).to_numpy()
