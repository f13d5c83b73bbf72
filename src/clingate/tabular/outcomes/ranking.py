"""What is said of the metrics that scores cannot support if they only rank the patients."""

from collections.abc import Collection, Iterable, Iterator

from clingate.core.about import warning
from clingate.core.estimate import unavailable
from clingate.measure.metric import Metric
from clingate.measure.task import Measure
from clingate.tabular.outcomes.settings import OutcomeSettings

ONLY_RANK = "the scores are not risks, so calibration and net benefit are not measured"
_UNCALIBRATED = warning(
    "the scores were judged as a ranking. Their calibration was not tested, so nothing here shows that they "
    "can be read as risks."
)
_NOT_MEASURED = unavailable("The scores only rank the patients, and cannot support this metric.")


def cautions(settings: OutcomeSettings) -> tuple[str, ...]:
    """Warn, beside the verdict, of what a ranking leaves untested."""
    return (_UNCALIBRATED,) if settings.ranking else ()


def left_out(of_risks: Iterable[Metric], measured: Collection[Metric]) -> Iterator[Measure]:
    """Give each metric that was not measured a cell with no value, so that no gate on it passes unseen."""
    for metric in of_risks:
        if metric not in measured:
            yield Measure(metric=metric, compute=lambda _evidence: _NOT_MEASURED, has_change=False)
