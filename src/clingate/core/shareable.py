"""What may be shown of an estimate, and of the plots beside it, when the data is restricted."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from clingate.core.disclosure import is_small, is_small_share
from clingate.core.estimate import Estimate, Limits
from clingate.core.scorecard import Exhibit, Series

# A shared bin holds over 20 items, so at this step every size of bin has a rate that fits.
_PLOT_STEP = 0.05


def suppressed(estimate: Estimate, *, of_patients: bool) -> Estimate:
    """Hide small counts, and any value that is one. A time or a size is not `of_patients`."""
    n, events, value = estimate.n or 0, estimate.events, estimate.value
    few_events = events is not None and is_small(events, n - events)
    telling = value is not None and (few_events or (of_patients and is_small_share(value, n)))
    if estimate.withheld or telling or is_small(n, estimate.patients or 0):
        return estimate.uncounted().updated(withheld=value is not None)
    return estimate.updated(events=None) if few_events else estimate


def rounded(estimate: Estimate, limits: Limits | None = None) -> Estimate:
    """Round to the estimate's step, the interval outward, with no number crossing a limit by mistake."""
    step = estimate.step
    if not step:
        return estimate
    if estimate.withheld or estimate.value is None:
        return estimate.updated(step=0)
    edges = [edge for _, edge in limits or () if edge is not None]

    def near(number: float | None, whole: Callable[[float], int] = round) -> float | None:
        return None if number is None else on_grid(number, step, whole)

    value = on_grid(estimate.value, step)
    low, high = near(estimate.low, math.floor), near(estimate.high, math.ceil)
    for edge in edges:
        # The verdict has already said on which side each of them is.
        if (estimate.value - edge) * (value - edge) <= 0:
            away = on_grid(estimate.value, step, math.floor if estimate.value < edge else math.ceil)
            value = away if limits is not None and limits.excess(estimate.value) > 1e-9 else edge
        if low is not None and estimate.low is not None and low < edge <= estimate.low:
            low = edge
        if high is not None and estimate.high is not None and estimate.high <= edge < high:
            high = edge
    if low is not None and high is not None:
        low, high = min(low, value), max(high, value)
    return estimate.updated(
        value=value, low=low, high=high, before=near(estimate.before), after=near(estimate.after)
    ).noting(f"Rounded to steps of {step:g}, so that no small count can be worked out.")


def with_complements(slices: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Blur the parts of one whole, if the whole less the others would give a withheld part."""
    trusted = (part for part in slices.values() if not part.untrusted)
    hidden = [part for part in trusted if suppressed(part, of_patients=True).withheld]
    items = sum(part.n or 0 for part in hidden)
    hits = round(sum((part.value or 0) * (part.n or 0) for part in hidden), 6)
    if not all(part.complemented for part in hidden) and (
        len(hidden) == 1 or is_small(items, hits, items - hits)
    ):
        return {name: part.uncounted() for name, part in slices.items()}
    return dict(slices)


def without_counts(exhibit: Exhibit) -> Exhibit:
    """Round a plot and drop its intervals, which give the bins' sizes and so a hidden total."""
    if not any(series.low for series in exhibit.series):
        return exhibit
    series = tuple(
        line
        if line.guide
        else Series(name=line.name, x=_all_on_grid(line.x, 0.01), y=_all_on_grid(line.y, _PLOT_STEP))
        for line in exhibit.series
    )
    caption = exhibit.caption.replace(", with 95% intervals", "")
    note = f"Rounded to steps of {_PLOT_STEP:g}, with no intervals, as those would give hidden counts away."
    return exhibit.model_copy(update={"series": series, "caption": f"{caption} {note}".strip()})


def on_grid(number: float, step: float, whole: Callable[[float], int] = round) -> float:
    """Round a number to a multiple of `step`, in the direction that `whole` takes."""
    return round(whole(round(number / step, 9)) * step, 9)


def _all_on_grid(numbers: tuple[float, ...], step: float) -> tuple[float, ...]:
    return tuple(on_grid(number, step) for number in numbers)
