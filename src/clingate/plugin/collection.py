"""Turning planned cases into pytest items, and finding the fixture that a scenario names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import pytest

from clingate.core.errors import suggest
from clingate.core.files import write_text
from clingate.core.record import Record
from clingate.core.scenario import SystemPlan
from clingate.engine.plan import Case
from clingate.engine.planner import Fixture, Fixtures, ScenarioMistakeError
from clingate.engine.suite import Suite, SuiteScenario
from clingate.plugin import arguments
from clingate.store.containment import capture_private_output
from clingate.store.runs import Store

_SELECTED_FILE = "selected.json"


class Selected(Record):
    """The selected cases. Under xdist the controller collects nothing, and reads this from a file."""

    case_of_node: dict[str, str] = {}
    uncollected: tuple[str, ...] = ()
    usage_error: str | None = None

    @classmethod
    def read(cls, store: Store) -> Selected:
        """Read what the collector wrote, or an empty selection if it wrote nothing."""
        path = store.scratch / _SELECTED_FILE
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()


def unusable_store(store: Store, error: OSError) -> str:
    """Word the error for a store that cannot be written."""
    return f"The store {store.root} cannot be used: {error.strerror}. Set CLINGATE_STORE."


def case_of(item: pytest.Item) -> Case | None:
    """Return the case behind a pytest item, if it has one."""
    case = item.callspec.params.get("score") if hasattr(item, "callspec") else None
    return case if isinstance(case, Case) else None


@dataclass(eq=False)
class Collector:
    """Makes a pytest item of each case. `refusal` says why the selected ones may not run, if so."""

    suite: Suite
    folder: Path
    cases: Sequence[Case]
    store: Store
    refusal: Callable[[Iterable[Case]], str | None]
    _claimed: set[str] = field(default_factory=set)
    _collected: set[str] = field(default_factory=set)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Parametrize a test that is marked `scenarios` with their cases.

        With `unclaimed=True` it takes only those that no other test does.
        """
        marks = list(metafunc.definition.iter_markers("scenarios"))
        if not marks:
            return
        if "score" not in metafunc.fixturenames:
            pytest.fail("A test marked `scenarios` must take the `score` fixture.", pytrace=False)
        globs = [glob for mark in marks for glob in mark.args or ["*"]]
        scenarios = {
            scenario.id: scenario
            for scenario in self.suite.selected
            if any(fnmatchcase(scenario.id, glob) for glob in globs)
        }
        if any(mark.kwargs.get("unclaimed") for mark in marks):
            scenarios = {name: scenario for name, scenario in scenarios.items() if name not in self._claimed}
        else:
            self._claimed |= set(scenarios)
        self._collected |= set(scenarios)
        parameters = [
            pytest.param(case, id=case.id, marks=_marks(case, scenarios[case.scenario], metafunc.config))
            for case in self.cases
            if case.scenario in scenarios
        ]
        metafunc.parametrize("score", parameters, indirect=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Drop the tests without a case, which pytest would show as skipped, and order by model."""

        def stays(item: pytest.Item) -> bool:
            mark, case = item.get_closest_marker("scenarios"), case_of(item)
            if mark is None or case is None:
                return mark is None
            # A test that was collected later may have claimed it.
            return not (mark.kwargs.get("unclaimed") and case.scenario in self._claimed)

        items[:] = filter(stays, items)
        if len(models := self.suite.options.models) > 1:
            items.sort(key=partial(_model_position, models))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Record the selection for the controller, and stop at a usage error."""
        config = session.config
        cases = {item: case for item in session.items if (case := case_of(item))}
        paths = arguments.paths(config, config.args)
        whole = any(self.folder.resolve().is_relative_to(path) for path in paths)
        looked_everywhere = whole and not config.getoption("lf", False)
        scenarios = {scenario.id: scenario for scenario in self.suite.scenarios}
        missing = (
            _missing_fixture(item, scenarios[case.scenario], case.system) for item, case in cases.items()
        )
        selected = Selected(
            case_of_node={item.nodeid: case.id for item, case in cases.items()},
            uncollected=tuple(
                scenario.id
                for scenario in self.suite.selected
                if looked_everywhere and scenario.id not in self._collected
            ),
            usage_error=next(filter(None, missing), None) or self.refusal(cases.values()),
        )
        try:
            write_text(self.store.scratch / _SELECTED_FILE, selected.model_dump_json(), private=True)
        except OSError as error:
            raise pytest.UsageError(unusable_store(self.store, error)) from None
        if selected.usage_error and hasattr(config, "workerinput"):
            session.items.clear()
        elif selected.usage_error:
            raise pytest.UsageError(selected.usage_error)


def _model_position(models: Sequence[str], item: pytest.Item) -> int:
    """Sort key that keeps a given model's cases together, so that it is loaded once."""
    case = case_of(item)
    model = case.system.settings.get("model") if case else None
    return models.index(model) if model in models else -1


def _marks(case: Case, scenario: SuiteScenario, config: pytest.Config) -> list[pytest.MarkDecorator]:
    marks = [getattr(pytest.mark, name) for name in (*scenario.spec.marks, case.dimension)]
    if config.pluginmanager.hasplugin("xdist"):
        # One worker gets all of a run's cases; the store's lock covers the runs that several need.
        marks.append(pytest.mark.xdist_group(f"{case.scenario.replace('/', '.')}-{case.system.name}"))
    return marks


# The functions below are the one use of pytest's private fixture manager.


def fixtures_of(request: pytest.FixtureRequest, store: Store, case: Case) -> Fixtures:
    """Return a function that gets any system's fixture through the running test."""

    def fixture_of(scenario: SuiteScenario, system: SystemPlan) -> Fixture:
        if usage_error := _missing_fixture(request.node, scenario, system):
            raise ScenarioMistakeError(usage_error)
        name = system.entry.fixture
        what, skips = f"The fixture {name}", (pytest.skip.Exception,)
        with capture_private_output(store, what, restricted=case.restricted, let_through=skips):
            return Fixture(request.getfixturevalue(name), tuple(fixture_functions(request.node, name)))

    return fixture_of


def _missing_fixture(item: pytest.Item, scenario: SuiteScenario, system: SystemPlan) -> str | None:
    """Word the error for a system whose fixture does not exist, if it does not."""
    manager, name = item.session._fixturemanager, system.entry.fixture
    if manager.getfixturedefs(name, item):
        return None
    names = {known for plugin in item.config.pluginmanager.get_plugins() for known in dir(plugin)}
    defined_by_user = [
        definition.argname
        for known in sorted(names)
        for definition in manager.getfixturedefs(known, item) or ()
        if not definition.func.__module__.startswith(("_pytest", "pytest_", "xdist", "clingate."))
    ]
    message = f"Unknown fixture '{name}'. {suggest(name, defined_by_user)}"
    return str(scenario.document.error(message, "systems", system.key, "fixture"))


def fixture_functions(item: pytest.Item, name: str) -> Iterator[object]:
    """Yield the function of a fixture, and those of all the fixtures that it asks for."""
    names = [name]
    for fixture in names:
        for definition in item.session._fixturemanager.getfixturedefs(fixture, item) or ():
            yield getattr(definition.func, "__func__", definition.func)
            names += [needed for needed in definition.argnames if needed not in names]
