"""A differential-privacy guarantee, with everything that epsilon depends on."""

from clingate.core.record import Record


class Guarantee(Record):
    """`epsilon` is what the accountant found; `claimed` is the budget that was asked for."""

    epsilon: float
    claimed: float
    delta: float
    accountant: str
    unit: str
    noise_multiplier: float
    clip: float
    sample_rate: float
    steps: int
    outside: tuple[str, ...] = ()
