"""--eval-cluster: the first case sends out the runs of all, and the cases are then gated as usual."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import pytest

from clingate.engine.cluster.client import Cluster
from clingate.engine.cluster.dispatch import Dispatcher
from clingate.engine.plan import Case
from clingate.engine.runner import Runner
from clingate.plugin.arguments import CLUSTERS_KEY
from clingate.plugin.collection import case_of, fixture_functions, fixtures_of


def refusal_to_send(cases: Iterable[Case], address: str, permitted: Iterable[str]) -> str | None:
    """Even a scheduler on this machine needs permission, as its workers may be anywhere."""
    restricted = next((case for case in cases if case.restricted), None)
    if restricted is None or address in permitted:
        return None
    return (
        f"The data of {restricted.scenario} is restricted, so nothing was sent to the cluster. If the data's "
        f'agreement allows it, add {CLUSTERS_KEY} = ["{address}"] to the pytest settings in pyproject.toml.'
    )


@dataclass(eq=False)
class LookAhead:
    runner: Runner
    cluster: Cluster
    _sent: set[str] = field(default_factory=set)

    def __call__(self, request: pytest.FixtureRequest) -> None:
        if request.node.nodeid in self._sent:
            return
        items = [item for item in request.session.items if self._can_plan(item, request.node)]
        self._sent |= {item.nodeid for item in items}
        cases = [case for case in map(case_of, items) if case]
        strictest = max(cases, key=lambda case: case.restricted)
        fixtures = fixtures_of(request, self.runner.store, strictest)
        Dispatcher(self.runner, fixtures, self.cluster, passed_over=(pytest.skip.Exception,)).compute(cases)

    def _can_plan(self, item: pytest.Item, running: pytest.Item) -> bool:
        """A fixture is got through the running test, so it must be the one that the item would get."""
        case = case_of(item)
        if case is None or item.nodeid in self._sent:
            return False
        if item.parent is running.parent:
            return True
        names = {entry.fixture for entry in self.runner.planner.scenario(case).spec.systems.values()}
        return all([*fixture_functions(item, name)] == [*fixture_functions(running, name)] for name in names)
