"""Looking at all the runs that some cases need, before any case is scored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from clingate.engine.plan import Case
from clingate.engine.planner import Fixtures
from clingate.engine.run_spec import RunSpec
from clingate.engine.runner import Runner

State = Literal["stored", "to compute", "to compute, if it applies"]


@dataclass(frozen=True, repr=False)
class Need:
    order: RunSpec
    state: State


def needs(runner: Runner, case: Case, fixtures: Fixtures) -> Iterator[Need]:
    """The runs of a case and its controls. Whether a further run applies shows only in the system's own."""
    for each in (case, *runner.controls_of(case)):
        orders, further = runner.planner.orders(each, fixtures), each.measure.further
        yield from (_need(runner, order) for order in orders)
        if further is None:
            continue
        more = _need(runner, runner.planner.further_order(each, fixtures))
        if not runner.is_stored(orders[0]):
            yield more if more.state == "stored" else Need(more.order, "to compute, if it applies")
        elif further.applies(runner.run(orders[0])):
            yield more


def _need(runner: Runner, order: RunSpec) -> Need:
    return Need(order, "stored" if runner.is_stored(order) else "to compute")
