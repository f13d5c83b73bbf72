"""Whether a user's analysis gives the same answer on the synthetic rows as on the real ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from clingate.core.disclosure import SMALL_COUNT, is_small, share_text
from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Contrast, Margins
from clingate.core.scorecard import Exhibit, Series
from clingate.measure.metric import Metric
from clingate.stats.bootstrap import Z_POWER, Floats, Z
from clingate.stats.survival import kaplan_meier
from clingate.tabular.synthetic.design import Design, Rows, Variable
from clingate.tabular.synthetic.fidelity import round_edges, shareable_edges
from clingate.tabular.synthetic.fits import Fit, FitError, fit

ESTIMATE_SHIFT = Metric(
    name="estimate_shift",
    label="shift in an analysis's estimate",
    dimension="accuracy",
    better="lower",
    meaning=(
        "How far the first term's coefficient moves, as a share of the real one, or of its 95% interval's "
        "width if that is larger. An erased effect gives 1, and a reversed one 2."
    ),
    wrapper=True,
    bounds=(0, math.inf),
    since=2,
)
INTERVAL_OVERLAP = Metric(
    name="interval_overlap",
    label="overlap of an analysis's intervals",
    dimension="accuracy",
    better="higher",
    meaning="The share of the real and the synthetic 95% intervals that they have in common. Identical is 1.",
    wrapper=True,
    kind="exact",
    bounds=(0, 1),
    since=2,
)
_SCALES = {"cox": "hazard ratio", "logistic": "odds ratio", "linear": "coefficient"}
_MODELS = {"cox": "Cox model with Efron's ties", "logistic": "logistic regression", "linear": "least squares"}
# A synthetic standard error of up to this many real ones is not the synthetic table's fault.
_AS_PRECISE = 1.5
_MOST_NAMED_LEVELS, _MOST_PLOTTED, _MOST_ARMS, _ARMS_PER_PLOT, _CURVE_POINTS = 20, 20, 6, 3, 60
_LARGEST_LOG = 50
# Outliers widen the interval, and must not excuse a shift of this size.
_NEARLY_ERASED = 0.75
_OUTLIERS = "A few outliers decide the first term, so a lost effect looks like chance. Try its log()."


class Compared(NamedTuple):
    """An analysis's metrics by name, its exhibits, and whether the tables' conclusions differ."""

    estimates: dict[str, Estimate]
    exhibits: list[Exhibit]
    disagrees: bool = False


def compare(design: Design, real: Rows, synthetic: Sequence[Rows], *, restricted: bool) -> Compared:
    """Fit an analysis to the real rows and to each seed's, and give its metrics and its exhibits.

    With `arm * age`, the first term is the effect at age 0, which is too uncertain to show that it was lost.
    So its shift is also screened in the model without its interactions.
    """
    stated = _compare(design, real, synthetic, restricted)
    shift = stated.estimates[ESTIMATE_SHIFT.name]
    if shift.value is None or (averaged := design.averaged()) is None:
        return stated
    overall = _compare(averaged, real, synthetic, restricted).estimates[ESTIMATE_SHIFT.name]
    if overall.value is None:
        return stated
    if (overall.low, overall.value) > (shift.low, shift.value):
        shift, overall = overall.noting("This is without the first term's interactions."), shift
    both = {
        "contrasts": shift.contrasts + overall.contrasts,
        "high": max(shift.high or 0, overall.high or 0),
        "vacuous": shift.vacuous or overall.vacuous,
    }
    return stated._replace(estimates=stated.estimates | {ESTIMATE_SHIFT.name: shift.updated(**both)})


def _compare(design: Design, real: Rows, synthetic: Sequence[Rows], restricted: bool) -> Compared:
    fits = []
    for rows in (real, *synthetic):
        try:
            fits.append(fit(design, rows))
        except FitError as error:
            failed = undefined(f"In the {'real' if rows is real else 'synthetic'} rows {error}.")
            return Compared({ESTIMATE_SHIFT.name: failed, INTERVAL_OVERLAP.name: failed}, [])
    pair = _Comparison(design, real, synthetic[0], fits[0], _pooled(fits[1:]), restricted)
    estimates = {ESTIMATE_SHIFT.name: pair.shift(), INTERVAL_OVERLAP.name: pair.overlap(fits[1:])}
    return Compared(estimates, [*pair.tables_and_forest(), *pair.survival_curves()], pair.disagrees)


def _pooled(fits: Sequence[Fit]) -> Fit:
    """Average the seeds' fits. Their mean varies at least as much as their own errors say."""
    if len(fits) == 1:
        return fits[0]
    estimates = np.array([one.estimates for one in fits])
    variances = np.maximum(np.mean([one.errors**2 for one in fits], axis=0), estimates.var(axis=0, ddof=1))
    errors = np.sqrt(variances / len(fits))
    spread = np.sqrt(np.mean([one.spread**2 for one in fits], axis=0) / len(fits))
    return Fit(estimates.mean(axis=0), errors, fits[0].critical, fits[0].clustered, spread)


def overlaps(real: Fit, synthetic: Fit) -> Floats:
    """Give Karr's overlap for each coefficient: the common part's mean share of the two intervals."""
    (low, high), (other_low, other_high) = real.ends, synthetic.ends
    common = np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0)
    return np.asarray((common / (high - low) + common / (other_high - other_low)) / 2)


def _conclusions(fitted: Fit) -> Floats:
    """Give 1 for a significant rise, -1 for a significant fall, and otherwise 0."""
    low, high = fitted.ends
    return np.where(low > 0, 1.0, np.where(high < 0, -1.0, 0.0))


@dataclass(frozen=True, repr=False, eq=False)
class _Comparison:
    """An analysis of the real rows beside that of the synthetic ones, whose rows are the first seed's."""

    design: Design
    real_rows: Rows
    synthetic_rows: Rows
    real: Fit
    synthetic: Fit
    restricted: bool

    @cached_property
    def coefficients(self) -> list[tuple[int, str]]:
        """The position of each coefficient's term, and its name."""
        return [(term, name) for term, name, _ in self.design.coefficients(self.real_rows)]

    @cached_property
    def gated(self) -> list[int]:
        """The coefficients of the first term."""
        return [at for at, (term, _) in enumerate(self.coefficients) if term == 0]

    @cached_property
    def hidden(self) -> set[int]:
        """The terms whose coefficients could give away a small count, or name a patient."""
        terms = enumerate(self.design.terms) if self.restricted else ()
        return {at for at, term in terms if any(self._tells(term, rows) for rows in self._both)}

    @property
    def disagrees(self) -> bool:
        """Whether the two tables lead to different conclusions about the first term."""
        return bool((_conclusions(self.real) != _conclusions(self.synthetic))[self.gated].any())

    @property
    def _both(self) -> tuple[Rows, Rows]:
        return self.real_rows, self.synthetic_rows

    def _tells(self, term: Sequence[Variable], rows: Rows) -> bool:
        """Whether few patients are in some cell of the term's levels and the outcome."""
        if any(len(variable.levels) > _MOST_NAMED_LEVELS for variable in term):
            return True
        few_valued = [v for v in term if v.levels or len(np.unique(rows.values[v])) <= 2]
        cells = [rows.values[variable] for variable in few_valued]
        cells += [rows.outcome] if len(np.unique(rows.outcome)) <= 2 else []
        return bool(cells) and is_small(*pd.Series(rows.patients).groupby(cells).nunique())

    def shift(self) -> Estimate:
        """Estimate the largest shift in the first term. The noise of both tables is allowed for."""
        real, synthetic, at = self.real, self.synthetic, self.gated
        units = np.maximum(np.abs(real.estimates), 2 * real.critical * real.errors)[at]
        shifts = (synthetic.estimates - real.estimates)[at] / units
        noise = np.hypot(real.spread, synthetic.spread)[at] / units
        contrasts = [
            Contrast(own=(own := Margins.of_interval(shift, shift - Z * error, shift + Z * error)), rest=own)
            for sign in (1, -1)
            for shift, error in zip(sign * shifts, noise, strict=True)
        ]
        robust = ", robust to repeat patients" if real.clustered or synthetic.clustered else ""
        worst = int(np.abs(shifts).argmax())
        estimate = Estimate(
            value=abs(shifts[worst]),
            low=max((np.abs(shifts) - Z * noise).max(), 0),
            high=(np.abs(shifts) + Z * noise).max(),
            method=f"{_MODELS[self.design.analysis.family]}{robust}; Wald interval of the difference",
            contrasts=tuple(contrasts),
            withheld=0 in self.hidden,
            note=self._sentence(at[worst]),
        )
        imprecise = (synthetic.errors > _AS_PRECISE * real.errors)[at] & ((Z + Z_POWER) * noise > 1)
        skewed = ((real.spread > real.errors) | (synthetic.spread > synthetic.errors))[at]
        if (skewed & (imprecise | (np.abs(shifts) > _NEARLY_ERASED))).any():
            return estimate.updated(vacuous=_OUTLIERS)
        if imprecise.any():
            return estimate.updated(
                vacuous="The synthetic rows are too few to show a lost effect. Make more."
            )
        if (_conclusions(real) * _conclusions(synthetic) < 0)[at].any():
            return estimate.updated(vacuous="The two tables give significant effects in opposite directions.")
        return estimate

    def overlap(self, by_seed: Sequence[Fit]) -> Estimate:
        """Give the least overlap in the first term, as a mean over the seeds."""
        least = np.mean([overlaps(self.real, fitted)[self.gated].min() for fitted in by_seed])
        return Estimate(value=float(least), method="Karr's overlap", withheld=0 in self.hidden)

    def _sentence(self, at: int) -> str:
        conclusion = f"The conclusion is {'not the same' if self.disagrees else 'the same'}."
        shares = [rows.share for rows in self._both]
        if abs(shares[0] - shares[1]) > 0.1:
            complete = "It uses {} of the real rows and {} of the synthetic ones, as the rest have gaps."
            conclusion += " " + complete.format(*(share_text(round(share, 1)) for share in shares))
        if 0 in self.hidden:
            return conclusion
        real, synthetic = (self._text(fitted, at) for fitted in (self.real, self.synthetic))
        subject = f"The {_SCALES[self.design.analysis.family]} for {self.coefficients[at][1]}"
        return f"{subject} is {real} in the real rows and {synthetic} in the synthetic ones. {conclusion}"

    def _shown(self, fitted: Fit) -> Floats:
        """Give the estimates and their ends on the scale that is reported."""
        numbers = np.array([fitted.estimates, *fitted.ends])
        is_ratio = self.design.analysis.family != "linear"
        return np.exp(np.clip(numbers, -_LARGEST_LOG, _LARGEST_LOG)) if is_ratio else numbers

    def _text(self, fitted: Fit, at: int) -> str:
        value, low, high = self._shown(fitted)[:, at]
        # Enough decimals to tell the ends apart, for a term in small units.
        decimals = min(max(2, 1 - math.floor(math.log10(max(high - low, 1e-9)))), 9)
        return f"{value:.{decimals}f} ({low:.{decimals}f} to {high:.{decimals}f})"

    def tables_and_forest(self) -> Iterator[Exhibit]:
        """Tabulate and draw the coefficients that may be shown."""
        text, scale = self.design.analysis.text, _SCALES[self.design.analysis.family]
        shown = [at for at, (term, _) in enumerate(self.coefficients) if term not in self.hidden]
        if not shown:
            return
        left_out = f" Terms that rest on {SMALL_COUNT} patients or fewer, or have many levels, are left out."
        caption = f"{text}. Each {scale} has its 95% interval.{left_out if self.hidden else ''}"
        overlap = overlaps(self.real, self.synthetic)
        same = _conclusions(self.real) == _conclusions(self.synthetic)
        yield Exhibit(
            name=f"estimates {text}",
            kind="table",
            title="The same analysis of real and synthetic rows",
            caption=f"{caption} A conclusion is a significant rise, a significant fall or neither.",
            metrics=(ESTIMATE_SHIFT.name, INTERVAL_OVERLAP.name),
            columns=("term", "real", "synthetic", "overlap", "same conclusion"),
            rows=tuple(
                (
                    self.coefficients[at][1] + " (gated)" * (at in self.gated),
                    *(self._text(fitted, at) for fitted in (self.real, self.synthetic)),
                    f"{overlap[at]:.2f}",
                    "yes" if same[at] else "no",
                )
                for at in shown
            ),
        )
        shown, is_ratio = shown[:_MOST_PLOTTED], self.design.analysis.family != "linear"
        series = [Series(x=(0,), y=(float(is_ratio),), guide=True)]
        for name, fitted in (("real", self.real), ("", self.synthetic)):
            y, low, high = (tuple(float(f"{n:.4g}") for n in row) for row in self._shown(fitted)[:, shown])
            series.append(Series(name=name, x=tuple(range(len(shown))), y=y, low=low, high=high))
        yield Exhibit(
            name=f"forest {text}",
            kind="plot",
            title="Real and synthetic estimates",
            caption=f"{caption} The dashed line is no effect.",
            metrics=(ESTIMATE_SHIFT.name,),
            x_names=tuple(self.coefficients[at][1] for at in shown),
            y_label=scale.capitalize(),
            log_y=is_ratio,
            series=tuple(series),
        )

    def survival_curves(self) -> Iterator[Exhibit]:
        """Draw Kaplan-Meier curves by the levels of the first term, or of all rows if it has none."""
        times = self.real_rows.time
        if times is None or 0 in self.hidden:
            return
        arms = [
            (
                name,
                [
                    (rows.time[mask], rows.outcome[mask])
                    for rows, mask in zip(self._both, masks, strict=True)
                    if rows.time is not None
                ],
            )
            for name, masks in self._arms()
        ]
        curves = [curve for _, pair in arms for curve in pair]
        at = np.linspace(0, np.quantile(times, 0.99), _CURVE_POINTS)
        if self.restricted:
            at = round_edges(pd.Series(times))
            # Neither the events nor the censored rows between two points may be few.
            ended = [np.sort(time[event == kind]) for time, event in curves for kind in (1, 0)]
            below = np.array([np.searchsorted(moments, at, side="right") for moments in ended])
            at = np.unique([0, *at[shareable_edges(below, np.array([len(moments) for moments in ended]))]])
        for start in range(0, len(arms) if len(at) > 1 else 0, _ARMS_PER_PLOT):
            series = [
                Series(
                    name=f"{side}{name}",
                    x=tuple(at),
                    y=tuple(kaplan_meier(time, event, at).round(2 if self.restricted else 4)),
                    guide=is_real,
                )
                for name, pair in arms[start : start + _ARMS_PER_PLOT]
                for (side, is_real), (time, event) in zip(
                    (("real ", True), ("synth. ", False)), pair, strict=True
                )
            ]
            coarse = " They are drawn at a few times only, to hide small counts." if self.restricted else ""
            yield Exhibit(
                name=f"survival {start} {self.design.analysis.text}",
                kind="plot",
                title="Kaplan-Meier curves" + f" by {self.design.terms[0][0].column}" * (len(arms) > 1),
                caption=f"{self.design.analysis.text}. The real rows' curves are dashed.{coarse}",
                metrics=(ESTIMATE_SHIFT.name,),
                x_label=str(self.design.analysis.time),
                y_label="Share without the event",
                y_min=max(min(min(line.y) for line in series) - 0.02, 0),
                series=tuple(series),
            )

    def _arms(self) -> list[tuple[str, list[np.ndarray]]]:
        """Name each level of the first term, with its rows in the real table and in the synthetic one."""
        variable = self.design.terms[0][0]
        values = [rows.values[variable] for rows in self._both]
        levels: Sequence[tuple[object, str]] = variable.levels
        if not levels and set(values[0]) == set(values[1]) and len(distinct := np.unique(values[0])) == 2:
            levels = [(value, f"{value:g}") for value in distinct]
        if not 0 < len(levels) <= _MOST_ARMS:
            return [("rows", [np.ones(len(column), bool) for column in values])]
        return [(name, [column == key for column in values]) for key, name in levels]
