"""The plots of a time to an event: calibration, the decision curve, and curves by risk group.

For restricted data all three are cut from one set of bins, so that together they give no small count.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import is_small, rounding_step
from clingate.core.scorecard import Exhibit, Series
from clingate.core.shareable import on_grid
from clingate.stats import survival_risks
from clingate.stats.binomial import clopper_pearson
from clingate.stats.bootstrap import Floats
from clingate.stats.survival import COMPETING, EVENT, FollowUp, cumulative_incidence
from clingate.tabular.outcomes.survival_sample import LEAST_AT_RISK, Followed

_CUTOFFS = np.arange(1, 41) / 50
_LEAST_POINTS = 2
_TIMES, _RESTRICTED_TIMES = 60, 10
_RISK_GROUPS = {
    1: ("all patients",),
    2: ("lower risk", "higher risk"),
    3: ("lowest risk", "middle", "highest risk"),
    4: ("lowest risk", "second", "third", "highest risk"),
}
_Bins = NDArray[np.intp]


def calibration_plot(sample: Followed) -> Exhibit | None:
    """Plot observed against predicted risk by the horizon in view, for the first seed."""
    follow_up, risks = sample.follow_up, sample.scores[0]
    bin_of_row = _shareable_bins(sample) if sample.restricted else follow_up.bins(risks)
    if bin_of_row is None or not (sample.reaches_horizon and follow_up.cases.any()):
        return None
    points = []
    for rows in _members(bin_of_row):
        part = follow_up.take(rows)
        rate = survival_risks.incidence_rate(part, part.incidence[1:])
        low, high = clopper_pearson(rate.value * rate.effective_rows, rate.effective_rows)
        predicted = float(np.average(risks[rows], weights=part.weight))
        predicted = float(np.median(risks[rows])) if sample.has_rare_score else predicted
        points.append((predicted, rate.value, low, min(high + part.unresolved, 1)))
    x, y, lows, highs = zip(*sorted(points), strict=True)
    merged = " Bins are merged so that none holds 1 to 10 events." if sample.restricted else ""
    merged += " Each is drawn at its median risk." if sample.has_rare_score else ""
    return Exhibit(
        name=f"calibration at {follow_up.horizon:g}",
        kind="plot",
        topic="calibration",
        title=f"Calibration at {follow_up.horizon:g}",
        caption="Patients in equal groups by predicted risk, with 95% intervals, for the first seed. "
        f"Points off the diagonal are risks that cannot be taken at face value.{merged}",
        metrics=("ece", "brier", "calibration_slope", "calibration_intercept", "observed_to_expected"),
        x_label=f"Predicted risk by {follow_up.horizon:g}",
        y_label=f"Observed risk ({_estimator(follow_up)})",
        series=(
            Series(name="perfect calibration", x=(0, 1), y=(0, 1), guide=True),
            Series(x=x, y=y, low=lows, high=highs),
        ),
    )


def decision_curve(sample: Followed) -> Exhibit | None:
    """Plot net benefit by the horizon in view over a range of cut-offs, against flagging all or none."""
    follow_up, risks, cutoffs = sample.follow_up.observed_only(), sample.scores[0], _CUTOFFS
    if not (sample.reaches_horizon and follow_up.cases.any()):
        return None
    if sample.restricted:
        if (bin_of_row := _shareable_bins(sample)) is None:
            return None
        # Cut only between the bins. At an earlier horizon, only those that its risks keep apart will do.
        lower_bins = (bin_of_row < index for index in range(1, int(bin_of_row.max()) + 1))
        edges = [(risks[below].max(), risks[~below].min()) for below in lower_bins]
        cutoffs = np.array([(top + bottom) / 2 for top, bottom in edges if top < bottom])
    benefits = [(cutoff, survival_risks.net_benefit(follow_up, risks, cutoff).value) for cutoff in cutoffs]
    if len(points := [point for point in benefits if math.isfinite(point[1])]) < _LEAST_POINTS:
        return None
    risk, (x, y) = float(follow_up.incidence[0]), zip(*points, strict=True)
    flag_all = risk - (1 - risk) * _CUTOFFS / (1 - _CUTOFFS)
    return Exhibit(
        name=f"decision curve at {follow_up.horizon:g}",
        kind="plot",
        title=f"Decision curve at {follow_up.horizon:g}",
        caption="A model helps at the cut-offs where its line is above both dashed ones. First seed.",
        metrics=("net_benefit",),
        x_label="Cut-off",
        y_label="Net benefit",
        y_min=-risk / 5,
        series=(
            Series(name="flag everyone", x=tuple(_CUTOFFS), y=tuple(flag_all), guide=True),
            Series(name="flag no one", x=(0, _CUTOFFS[-1]), y=(0, 0), guide=True),
            Series(x=x, y=y),
        ),
    )


def curves_by_risk(sample: Followed) -> Exhibit | None:
    """Plot what became of up to four groups of patients, by their risk under the first seed."""
    follow_up, ends = sample.follow_up, _ends(sample)
    bin_of_row = _shareable_bins(sample) if sample.restricted else follow_up.bins(sample.scores[0], 4)
    if bin_of_row is None or not ends[-1]:
        return None
    sizes = np.bincount(bin_of_row, follow_up.weight)
    quarter_of_bin = (4 * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(int)
    groups = _members(np.unique(quarter_of_bin, return_inverse=True)[1][bin_of_row])
    competing, series = bool((follow_up.status == COMPETING).any()), []
    for name, rows in zip(_RISK_GROUPS[len(groups)], groups, strict=True):
        part = follow_up.take(rows)
        times = _times(part, ends, restricted=sample.restricted)
        risks = cumulative_incidence(part.time, part.status, times, part.weight)
        # The curve starts before any event at time 0, which would otherwise be a step of its own.
        heights = np.append(0, risks) if competing else 1 - np.append(0, risks)
        step = rounding_step(len(rows)) if sample.restricted else 1e-4
        series.append(Series(name=name, x=(0, *times), y=tuple(on_grid(y, step) for y in heights)))
    coarse = " Points are rounded, and none is 1 to 10 events from the last." if sample.restricted else ""
    return Exhibit(
        name="curves by risk group",
        kind="plot",
        title=f"{_estimator(follow_up)} curves by risk group",
        caption="Patients in groups of about equal size by their score, for the first seed. The further "
        f"apart the curves, the better the model tells patients apart.{coarse}",
        metrics=("c_index", "uno_c_index"),
        x_label="Time",
        y_label="Share who have had the event" if competing else "Share free of the event",
        y_min=0,
        series=tuple(series),
    )


def _estimator(follow_up: FollowUp) -> str:
    return "Aalen-Johansen" if (follow_up.status == COMPETING).any() else "Kaplan-Meier"


def _members(bin_of_row: _Bins) -> list[NDArray[np.intp]]:
    return [np.flatnonzero(bin_of_row == index) for index in range(int(bin_of_row.max()) + 1)]


def _ends(sample: Followed) -> tuple[float, ...]:
    """Give the horizons, or with none a round time at which enough patients are still followed."""
    if math.isfinite(sample.horizons[-1]):
        return sample.horizons
    late = float(np.sort(sample.follow_up.time)[-LEAST_AT_RISK:][0])
    return (on_grid(late, 10 ** math.floor(math.log10(late)) / 2, math.floor) if late else 0,)


def _times(group: FollowUp, ends: tuple[float, ...], *, restricted: bool) -> Floats:
    """Choose even times for a curve, within its follow-up. Restricted ones are no small count apart."""
    grid = np.union1d(np.linspace(0, ends[-1], (_RESTRICTED_TIMES if restricted else _TIMES) + 1)[1:], ends)
    grid = grid[grid <= group.time.max()] if group.unresolved else grid
    if not restricted:
        return grid
    events = np.sort(group.time[group.status == EVENT])
    # The counts at the horizons, and of all events, may be known from elsewhere in the report.
    known, kept = [0, len(events), *np.searchsorted(events, ends, "right")], []
    for time, count in zip(grid, np.searchsorted(events, grid, "right"), strict=True):
        if time in ends or not is_small(*np.abs(count - np.array(known))):
            known.append(count)
            kept.append(time)
    return np.array(kept)


def _shareable_bins(sample: Followed) -> _Bins | None:
    """Give bins of the last horizon's scores, merged until no count is small, or None if that fails."""
    last = sample.at(sample.horizons[-1])
    bin_of_row, splits = last.follow_up.bins(last.scores[0]), list(_splits(last))
    while small := next(_small_parts(bin_of_row, splits), None):
        (index, must_go_down), top = small, int(bin_of_row.max())
        if top == 0:
            return None
        bin_of_row = bin_of_row - (bin_of_row > index - (index == top or (must_go_down and index > 0)))
    return bin_of_row


def _splits(sample: Followed) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.intp]]]:
    """Give each way in which the report counts rows: by a flag, and by the class of their outcome."""
    follow_up, ends = sample.follow_up, _ends(sample)
    period = np.where(sample.positive, np.searchsorted(ends, follow_up.time), len(ends))
    yield np.zeros(len(sample), bool), period
    for view in (sample.at(horizon).dichotomised for horizon in sample.horizons):
        # The counts at a cut-off split the bin that holds it, unless they are themselves withheld.
        if math.isfinite(view.cutoff) and not is_small(*view.confusion(view.scores[0])):
            yield view.scores[0] >= view.cutoff, view.positive.astype(np.intp)


def _small_parts(
    bin_of_row: _Bins, splits: list[tuple[NDArray[np.bool_], NDArray[np.intp]]]
) -> Iterator[tuple[int, bool]]:
    """Find the bins with a small count, and whether that is below a cut-off and so must grow downward."""
    for index, rows in enumerate(_members(bin_of_row)):
        for flagged, outcome in ((flags[rows], classes[rows]) for flags, classes in splits):
            for side in (False, True):
                if is_small(*np.bincount(outcome[flagged == side])):
                    yield index, not side and bool(flagged.any())
