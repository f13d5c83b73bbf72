"""The privacy budget of DP-SGD at each site."""

from collections.abc import Iterator, Sequence
from typing import cast

from clingate.core.scorecard import Guarantee
from clingate.privacy.accounting import ONE_ROW, delta_for, epsilon_of, guarantee_of, noise_for
from clingate.tabular.federated.flower.server import Round
from clingate.tabular.models.model import PrivateTraining
from clingate.tabular.models.torch import batches

_ONE_PATIENT = "one patient (only each patient's first row is used, at that row's site)"
_FEDERATED = (
    "Epsilon is that of the site that spent most, over all its rounds; the noise, rate and steps are that "
    "site's. It covers all the weights that a site sends, so it holds against the server and other sites "
    "as long as each site keeps its randomness secret.",
    "The server sends no seed. So that this evaluation repeats, each site's randomness was derived from its "
    "own patients' identifiers and outcomes; someone who knew those could remove the noise.",
    "The server sees each site's weights in every round, and its exact number of training patients. "
    "Which site a patient belongs to is taken as public.",
    "A patient seen at several sites is trained on at one only, which needs identifiers that match across "
    "sites. Where they do not, that patient's budgets at those sites add up.",
)


class Budget:
    """The noise that each site needs for all the rounds. Each patient must have one row, at one site."""

    def __init__(
        self,
        training: PrivateTraining,
        rounds: int,
        patients: Sequence[int],
        outside: Sequence[str],
        *,
        by_row: bool,
    ) -> None:
        self._training, self._outside = training, (*outside, *_FEDERATED)
        # One delta for all: a small site's own would be too weak for the model that they share.
        self._delta = delta_for(training.delta, sum(patients))
        self._unit = ONE_ROW if by_row else _ONE_PATIENT
        self.noise = [self._noise(batches(count, training), rounds) for count in patients]

    def _noise(self, per_epoch: int, rounds: int) -> float:
        rate, steps = 1 / per_epoch, rounds * self._training.epochs * per_epoch
        noise = noise_for(self._training.epsilon, self._delta, rate, steps)
        # Accounted now and cached, so that it is no part of the first seed's training time.
        epsilon_of(((noise, rate, steps),), self._delta)
        return noise

    def spent(self, rounds: Sequence[Round]) -> Guarantee:
        """Account the worst site's reported steps. Sites share no patient, so their budgets do not add."""
        return max(self._by_site(rounds), key=lambda guarantee: guarantee.epsilon)

    def _by_site(self, rounds: Sequence[Round]) -> Iterator[Guarantee]:
        for site in sorted({site for turn in rounds for site in turn.reports}):
            reports = [cast(dict[str, float], turn.reports[site]) for turn in rounds if site in turn.reports]
            ((noise, rate),) = {(report["noise"], report["sample-rate"]) for report in reports}
            steps = sum(int(report["steps"]) for report in reports)
            yield guarantee_of(
                ((noise, rate, steps),),
                claimed=self._training.epsilon,
                delta=self._delta,
                clip=self._training.clip,
                unit=self._unit,
                outside=self._outside,
            )
