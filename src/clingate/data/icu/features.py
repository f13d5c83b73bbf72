"""Turn summaries of measurements into feature columns, and notice values in the wrong unit."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.core.disclosure import SMALL_COUNT
from clingate.data.icu.concepts import Concept, concepts
from clingate.data.icu.measurements import STEPS_PER_UNIT, Measured

# In the public demos, values out of range are under 1% of any concept's values.
_TOO_MANY_IMPLAUSIBLE = 0.10
_TOO_MANY_UNUSUAL = 0.50
_TOO_FEW_COVERED = 0.50


def feature_columns(measured: Measured, stay_ids: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Each stay's minima, maxima and means; whether most of a concept's values were dropped; and warnings."""
    warnings = []
    for table, summary in measured.summaries.items():
        covered = stay_ids.isin(summary.loc[summary["seen"] > 0, "stay_id"])
        if covered.mean() < _TOO_FEW_COVERED:
            warnings.append(
                f"Warning: the table {table} has no first-day value for most stays. It may be incomplete."
            )
    summaries = pd.concat(measured.summaries.values())
    columns, implausible = {}, {}
    for concept in concepts().values():
        by_stay = summaries[summaries["concept"] == concept.name].groupby("stay_id")
        sums = by_stay[["total", "kept", "seen"]].sum().reindex(stay_ids)
        low, high = (extreme.reindex(stay_ids) for extreme in (by_stay["low"].min(), by_stay["high"].max()))
        mean = sums["total"] / sums["kept"].where(sums["kept"] > 0)
        for name, steps in zip(concept.columns, (low, high, mean), strict=True):
            columns[name] = steps.to_numpy(dtype=float, na_value=np.nan) / STEPS_PER_UNIT
        if concept.name in measured.supplied:
            implausible[concept.name] = (sums["seen"] > 2 * sums["kept"]).to_numpy(dtype=bool, na_value=False)
        if warning := _unit_warning(concept, sums["seen"].sum(), sums["kept"].sum(), mean / STEPS_PER_UNIT):
            warnings.append(warning)
    return pd.DataFrame(columns), pd.DataFrame(implausible), warnings


def _unit_warning(concept: Concept, seen: float, kept: float, stay_means: pd.Series) -> str | None:
    """A warning that gives no count, so it can be shown for restricted data."""
    advice = f"Check that the source has {concept.name} in the unit that it was published in."
    dropped = seen - kept
    if dropped > SMALL_COUNT and dropped > _TOO_MANY_IMPLAUSIBLE * seen:
        low, high = concept.plausible
        return (
            f"Warning: about {round(dropped / seen, 1):.0%} of {concept.name} values are outside the "
            f"plausible range ({low:g} to {high:g} {concept.unit}) and were dropped. {advice}"
        )
    low, high = concept.usual
    unusual = int(((stay_means < low) | (stay_means > high)).sum())
    if unusual > SMALL_COUNT and unusual > _TOO_MANY_UNUSUAL * stay_means.count():
        return (
            f"Warning: in most stays {concept.name} is outside the usual range "
            f"({low:g} to {high:g} {concept.unit}). {advice}"
        )
    return None
