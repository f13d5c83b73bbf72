"""Running cases: the `score` and `gate` fixtures, and what each test report carries."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import pytest

from clingate.core.errors import ClingateError
from clingate.core.thresholds import Thresholds
from clingate.engine.planner import ScenarioMistakeError
from clingate.engine.runner import Runner
from clingate.engine.scores import CaseResult, Score, judged, unjudged
from clingate.plugin import arguments
from clingate.plugin.collection import case_of, fixtures_of
from clingate.plugin.progress import ProgressLines
from clingate.report.views import severity
from clingate.store.containment import capture_private_output

_RESULT = pytest.StashKey[CaseResult]()
_PROPERTIES = ("value", "low", "high", "n", "verdict", "uncovered")
_SKIPS = (pytest.skip.Exception, pytest.xfail.Exception)
_PYTEST_OUTCOMES = (pytest.skip.Exception, pytest.fail.Exception)


class _BlockedError(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """The item's stashed result blocks. Its message is safe to share."""


@dataclass(frozen=True)
class Gatekeeper:
    """What the `gate` fixture gives a test."""

    thresholds: Thresholds
    rerun: str
    _results: dict[Score, CaseResult] = field(default_factory=dict, repr=False)

    def result_of(self, score: Score) -> CaseResult:
        """Apply the gates to a score, once."""
        if score not in self._results:
            self._results[score] = judged(score, self.thresholds, self.rerun)
        return self._results[score]

    def check(self, score: Score) -> None:
        """Fail the test if any cell of the score blocks."""
        result = self.result_of(score)
        if result.blocks:
            raise _BlockedError(failure_text(result), pytrace=False)


@dataclass(eq=False)
class Worker:
    """The plugin of a process that runs cases. `look_ahead` is called before each one is scored."""

    runner: Runner
    progress: ProgressLines
    look_ahead: Callable[[pytest.FixtureRequest], None] | None = None
    restricted: bool = False

    @pytest.fixture
    def score(self, request: pytest.FixtureRequest, gate: Gatekeeper) -> Score:
        """The estimates of this case: one scenario, system and metric."""
        item, case = request.node, case_of(request.node)
        if case is None:
            pytest.fail("The `score` fixture needs the test to be marked `scenarios`.", pytrace=False)
        self.progress.expect_other_output()
        try:
            if self.look_ahead is not None:
                self.look_ahead(request)
            score = self.runner.score(case, fixtures_of(request, self.runner.store, case))
        except ClingateError as error:
            usage_error = str(error) if isinstance(error, ScenarioMistakeError) else None
            result = unjudged(case, "error", str(error), gate.rerun)
            item.stash[_RESULT] = result.model_copy(update={"usage_error": usage_error})
            raise _BlockedError(failure_text(result), pytrace=False) from None
        item.stash[_RESULT] = gate.result_of(score)
        return score

    @pytest.fixture
    def gate(self, request: pytest.FixtureRequest) -> Gatekeeper:
        """Checks a score against the suite's thresholds."""
        rerun = arguments.rerun_command(request.config, request.node.nodeid)
        return Gatekeeper(self.runner.suite.rules.thresholds, rerun)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Make every case private if one is restricted, since a fixture outlives its case."""
        self.restricted = any(case.restricted for case in map(case_of, session.items) if case)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        """Keep private all that a case prints or raises, in each of its phases, if data is restricted."""
        if not self.restricted or case_of(item) is None:
            return (yield)
        store = self.runner.store
        with capture_private_output(store, "The test", restricted=True, let_through=_PYTEST_OUTCOMES):
            return (yield)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach the case's result to its report, and fail the test if the result blocks."""
        report = yield
        case = case_of(item)
        if case is None:
            return report
        if self.restricted:
            report.sections = []
        if call.excinfo is None and call.when != "call":
            return report

        error = call.excinfo and call.excinfo.value
        if error is None or isinstance(error, _BlockedError):
            result = item.stash[_RESULT]
        else:
            rerun = arguments.rerun_command(item.config, item.nodeid)
            reason = self._interruption(error, call.when)
            result = unjudged(case, "not_run" if isinstance(error, _SKIPS) else "error", reason, rerun)
        # Whatever the test did with its score, and however it is marked, a cell that blocks fails it.
        if result.blocks:
            keep_traceback = report.failed and not self.restricted and not isinstance(error, _BlockedError)
            report.outcome = "failed"
            report.longrepr = report.longrepr if keep_traceback else failure_text(result)
            vars(report).pop("wasxfail", None)
        attach(report, result)
        item.user_properties[:] = report.user_properties = _junit_properties(result, item.user_properties)
        return report

    def _interruption(self, error: BaseException, phase: str) -> str:
        if isinstance(error, ClingateError):
            return str(error)
        detail = "" if self.restricted else f": {str(error).partition(chr(10))[0]}"
        if isinstance(error, _SKIPS):
            return f"The case was selected and then skipped{detail}."
        return f"The test raised {type(error).__name__} in its {phase} phase{detail}."


def attach(report: pytest.TestReport, result: CaseResult) -> None:
    """Put a result on a report. It is JSON in serial runs too, as xdist sends only built-in types."""
    worst = min(result.cells, key=severity)
    vars(report).update(clingate_outcome=result.model_dump_json(), clingate_standing=worst.standing)


def result_on(report: object) -> CaseResult | None:
    """Return the result that was attached to a report, if any."""
    content = getattr(report, "clingate_outcome", None)
    return None if content is None else _parsed(content)


@lru_cache(maxsize=1)
def _parsed(content: str) -> CaseResult:
    """Parse a result once for all the plugins that read a report."""
    return CaseResult.model_validate_json(content)


def standing_on(report: object) -> str | None:
    """Return the standing of the worst cell on a report, without parsing its result."""
    return getattr(report, "clingate_standing", None)


def failure_text(result: CaseResult) -> str:
    """Give a line for each blocking cell, with the command that reruns it."""
    blocking = [cell for cell in result.cells if cell.blocking]
    return "\n".join(f"{cell.reason.rstrip('.')}; rerun with: {cell.rerun}" for cell in blocking)


def _junit_properties(result: CaseResult, earlier: Sequence[tuple[str, object]]) -> list[tuple[str, object]]:
    """Return a test's `earlier` JUnit properties, with the numbers and verdicts of this result."""
    properties: dict[str, object] = {}
    for cell in result.cells:
        suffix = f"[{cell.slice}]" if len(result.cells) > 1 else ""
        values = {name: getattr(cell, name) for name in _PROPERTIES}
        values |= {"blocking": str(cell.blocking).lower(), "waived": cell.waiver and "true"}
        values["expected"] = cell.expected or None
        properties |= {name + suffix: value for name, value in values.items() if value is not None}
    replaced = (*_PROPERTIES, "blocking", "waived", "expected")
    return [*(pair for pair in earlier if pair[0].partition("[")[0] not in replaced), *properties.items()]
