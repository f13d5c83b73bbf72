"""Opacus's search for a noise multiplier, with the same result for a fraction of its work."""

import bisect
import math
from functools import cache
from typing import Any

from opacus.accountants import PRVAccountant, RDPAccountant, register_accountant
from opacus.accountants.analysis.prv import Domain

ACCOUNTANT = "clingate's search"
_ORDERS = RDPAccountant.DEFAULT_ALPHAS
# Opacus widens its grid by this much.
_MARGIN = 3


class _SearchAccountant(PRVAccountant):  # type: ignore[misc]
    """The PRV accountant for one run of steps. It only chooses the noise: Opacus's own states the epsilon."""

    def _get_domain(self, *, eps_error: float, delta_error: float, **_: Any) -> Domain:
        """Size the grid by remark 5.6 of Gopi et al. (2021), as Opacus does."""
        ((noise, rate, steps),) = self.history
        of_all = _renyi_epsilon(noise, rate, steps, delta_error / 4)
        of_one = _renyi_epsilon(noise, rate, 1, delta_error / (8 * steps))
        reach = max(of_all, of_one, eps_error) + _MARGIN
        mesh = eps_error / math.sqrt(steps * math.log(12 / delta_error) / 2)
        return Domain.create_aligned(-reach, reach, mesh)


def _renyi_epsilon(noise: float, sample_rate: float, steps: int, delta: float) -> float:
    """Give the least bound of any Renyi order. The bounds fall and then rise, so few need computing."""
    accountant = RDPAccountant()
    accountant.history = [(noise, sample_rate, steps)]

    @cache
    def bound(index: int) -> float:
        return float(accountant.get_epsilon(delta, alphas=[_ORDERS[index]]))

    return bound(bisect.bisect(range(len(_ORDERS) - 1), False, key=lambda at: bound(at + 1) >= bound(at)))


register_accountant(ACCOUNTANT, _SearchAccountant, force=True)
