"""The rubric score and the rate of faults by people's labels, which the judge's verdicts only sharpen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, Projection
from clingate.measure.metric import Metric
from clingate.stats.bootstrap import Floats
from clingate.text.review import TURN, in_turn, rate_by_labels
from clingate.text.rubric.grades import LABEL, OK, Grades, example_scores

SILENT = "The replies are not shown to earn any points, and silence has no faults."


def unless_labelled(metric: Metric[Grades], by_labels: Callable[[Grades], Estimate]) -> Metric[Grades]:
    """Make a metric take its value from people's labels, in a run that has them."""

    def estimate(grades: Grades) -> Estimate:
        assert metric.estimate is not None
        if LABEL not in grades.rows:
            return metric.estimate(grades)
        return grades.without_patients(by_labels(grades).noting(grades.run.facts["subset"]))

    return replace(metric, estimate=estimate)


def score_by_labels(grades: Grades) -> Estimate:
    """Estimate the mean score that people would give, clipped to 0 and 1 as the judge's is."""
    labels, skipped = _labels(grades)
    people, judge = (
        example_scores(grades.points, met, grades.example_of, len(grades.examples))
        for met in (labels, grades.met[0])
    )
    used = (grades.examples["status"] == OK).to_numpy()
    # Faults can take a score below 0, and the interval is for values from 0 to 1.
    floor = float(np.nanmin([people, judge], initial=0))
    patients, weights = grades.examples["unit"].factorize()[0], grades.examples["weight"].to_numpy(float)
    people, judge = ((scores[used] - floor) / (1 - floor) for scores in (people, judge))
    rate = rate_by_labels(people, judge, patients[used], skipped=skipped, weights=weights[used])
    if rate.value is None or rate.low is None or rate.high is None:
        return rate

    def score(share: float) -> float:
        return max(floor + share * (1 - floor), 0)

    outlook = tuple(Projection(step.factor, score(step.low), score(step.high)) for step in rate.outlook)
    rate = rate.updated(value=score(rate.value), low=score(rate.low), high=score(rate.high), outlook=outlook)
    return _shareable(rate, people, grades)


def faults_by_labels(grades: Grades) -> Estimate:
    """Estimate the share of the listed faults that people would find in the replies."""
    labels, skipped = _labels(grades)
    faults = (grades.points < 0) & (grades.rows["status"] == OK).to_numpy()
    rate = rate_by_labels(labels[faults], grades.met[0][faults], grades.units.codes[faults], skipped=skipped)
    if not (rate.vacuous or score_by_labels(grades).low):
        rate = rate.updated(vacuous=SILENT)
    return _shareable(rate, labels[faults], grades)


def _labels(grades: Grades) -> tuple[Floats, bool]:
    labels, turns = (grades.rows[name].to_numpy(float) for name in (LABEL, TURN))
    return in_turn(labels, turns, ~np.isnan(turns))


def _shareable(rate: Estimate, labels: Floats, grades: Grades) -> Estimate:
    """Mark a value that few labels set apart, and hide an n that falls a few short of the whole."""
    rate = rate.updated(withheld=is_small((labels > 0).sum(), (labels < 1).sum()))
    return rate.uncounted() if grades.restricted and is_small(np.isnan(labels).sum()) else rate
