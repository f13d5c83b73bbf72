"""The Sample of a model's predictions for a time to an event."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.measure.predictions import Predictions
from clingate.measure.sample import Counts
from clingate.stats.bootstrap import REPLICATES, Bootstrap, Floats
from clingate.stats.survival import CENSORED, EVENT, FollowUp

LEAST_AT_RISK = 20
# Fewer at risk will do if nearly everyone's outcome is known: few were lost, and fewer are unresolved.
_FEW_LOST, _FEW_UNRESOLVED = 0.1, 0.01
# Follow-up ends at a horizon by design if this share of those who reach it are censored there.
_CLOSED_AT_HORIZON = 0.1
# Slices are kept, so that their metrics share censoring curves, up to this many rows: about 70 MB.
_MOST_ROWS_KEPT = 60_000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Followed(Predictions):
    """Predictions for patients who were followed up, seen at one of their `horizons`: at first, the last.

    `positive` marks the rows with the event at any time. `predicted` is (seeds, rows, horizons), and
    `scores`, `cutoff` and `follow_up` are those of the horizon in view. With no horizon it is infinite.
    """

    follow_up: FollowUp
    horizons: tuple[float, ...]
    cutoffs: tuple[float, ...]
    predicted: Floats

    @classmethod
    def of_rows(
        cls,
        rows: pd.DataFrame,
        predicted: Floats,
        horizons: tuple[float, ...] = (),
        cutoffs: tuple[float, ...] = (),
        *,
        restricted: bool = False,
        replicates: int = REPLICATES,
        **fields: Any,
    ) -> Followed:
        """Make a sample of rows with `label` and `time`, and perhaps `patient` and `weight`."""
        status, horizons = rows["label"].to_numpy(np.int8), horizons or (np.inf,)
        patients = pd.factorize(rows["patient"])[0] if "patient" in rows else np.arange(len(rows))
        weight = rows["weight"].to_numpy(float) if "weight" in rows else np.ones(len(rows))
        time = _through_horizons(rows["time"].to_numpy(float), status, horizons)
        bootstrap = Bootstrap.of(patients, replicates=replicates, strata=status == EVENT)
        predicted, cutoffs = _by_horizon(predicted, len(horizons)), cutoffs or (np.inf,) * len(horizons)
        return cls(
            *(status == EVENT, predicted[..., -1], patients, cutoffs[-1], restricted, bootstrap),
            follow_up=FollowUp(time, status, weight / weight.mean(), bootstrap, horizons[-1]),
            horizons=horizons,
            cutoffs=cutoffs,
            predicted=predicted,
            **fields,
        )

    def at(self, horizon: float) -> Followed:
        """See the same rows at another of the horizons."""
        index = self.horizons.index(horizon)

        def seen() -> Followed:
            follow_up, scores = replace(self.follow_up, horizon=horizon), self.predicted[..., index]
            return replace(self, follow_up=follow_up, scores=scores, cutoff=self.cutoffs[index])

        return self if horizon == self.follow_up.horizon else self.remembered(("horizon", horizon), seen)

    def take(self, rows: NDArray[np.intp]) -> Followed:
        """Keep only these rows, on the same resamples, with censoring weights of their own."""
        slices: dict[bytes, Followed] = self.remembered("slices", dict)
        if (part := slices.get(key := rows.tobytes())) is None:
            part = self._sliced(rows)
            if sum(map(len, slices.values())) + len(part) <= _MOST_ROWS_KEPT:
                slices[key] = part
        return part

    def _sliced(self, rows: NDArray[np.intp]) -> Followed:
        follow_up = self.follow_up.take(rows)
        kept = (self.positive[rows], self.scores[:, rows], self.patients[rows])
        return Followed(
            *(*kept, self.cutoff, self.restricted, follow_up.bootstrap),
            follow_up=follow_up,
            horizons=self.horizons,
            cutoffs=self.cutoffs,
            predicted=self.predicted[:, rows],
        )

    def rescored(self, scores: Floats) -> Followed:
        """Give the same rows other predictions, for every horizon."""
        predicted = _by_horizon(scores, len(self.horizons))
        in_view = predicted[..., self.horizons.index(self.follow_up.horizon)]
        return replace(self, predicted=predicted, scores=in_view, perturb=None)

    def paired_with(self, other: Predictions) -> Followed:
        """Put another run's predictions on these rows, resamples and cut-offs."""
        if not isinstance(other, Followed) or other.horizons != self.horizons:
            raise InputError("The two runs predict for different horizons, so they cannot be paired.")
        ours, theirs = (np.stack([side.follow_up.status, side.follow_up.time]) for side in (self, other))
        same_ids = self.ids is None or other.ids is None or np.array_equal(self.ids, other.ids)
        if not (same_ids and np.array_equal(ours, theirs)):
            raise InputError("The two runs are of different patients or outcomes, so they cannot be paired.")
        return self.rescored(other.predicted)

    def counts(self, estimate: Estimate) -> Counts:
        """Give the outcomes at each score, where scores are few: at any time, and by the horizon."""
        ever, by_horizon = super().counts(estimate), self.dichotomised.counts(estimate)
        cases = int(self.follow_up.cases.sum())
        # A value from few events by the horizon tells their number, whatever its metric.
        few = Counts(from_value=(cases, len(self) - cases) if estimate.untrusted else ())
        return Counts(*(list(chain(*parts)) for parts in zip(ever, by_horizon, few, strict=True)))

    def kinds_of_row(self) -> list[NDArray[np.intp]]:
        """Number each row by its score and outcome, where scores are few: at any time, and by the horizon."""
        return [*super().kinds_of_row(), *self.dichotomised.kinds_of_row()]

    @cached_property
    def dichotomised(self) -> Predictions:
        """The same rows, with the event by the horizon as a yes-or-no outcome. It serves only for counts."""
        cases = self.follow_up.cases
        return Predictions(cases, self.scores, self.patients, self.cutoff, self.restricted, self.bootstrap)

    def outcome_counts(self) -> Iterator[int]:
        """Give the counts that the observed risk by the horizon restates, alone or beside other cells."""
        follow_up = self.follow_up
        cases = int(follow_up.cases.sum())
        yield from (cases, len(self) - cases)
        if follow_up.lost.sum() <= SMALL_COUNT:
            # The risk is then a plain share, and another horizon's, or all the events, can be subtracted.
            times = follow_up.time[self.positive]
            yield from (abs(int((times <= other).sum()) - cases) for other in (*self.horizons, np.inf))

    def patients_among(self, rows: NDArray[np.bool_]) -> int:
        """Count the patients who have any of these rows."""
        return len(pd.unique(self.patients[rows]))

    @cached_property
    def reaches_horizon(self) -> bool:
        """Whether enough patients are followed to the horizon for anything to be said of it."""
        follow_up = self.follow_up
        if self.patients_among(follow_up.at_risk) >= LEAST_AT_RISK:
            return True
        lost = follow_up.weight @ follow_up.lost
        return bool(lost <= _FEW_LOST * follow_up.weight.sum() and follow_up.unresolved <= _FEW_UNRESOLVED)


def _by_horizon(predicted: Floats, horizons: int) -> Floats:
    """Give predictions an axis of horizons. One score that only ranks serves for them all."""
    predicted = np.asarray(predicted, float)
    return np.broadcast_to(np.atleast_3d(predicted), (*predicted.shape[:2], horizons))


def _through_horizons(time: Floats, status: NDArray[np.int8], horizons: tuple[float, ...]) -> Floats:
    """Count those censored just at a horizon as followed through it, where follow-up ends there by design."""
    for horizon in horizons:
        closed = (time == horizon) & (status == CENSORED)
        if closed.sum() > _CLOSED_AT_HORIZON * (closed | (time > horizon)).sum():
            time = np.where(closed, np.nextafter(horizon, np.inf), time)
    return time
