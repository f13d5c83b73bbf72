"""Running cases: the `score` and `gate` fixtures, and what each test report carries."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import pytest

from clingate.core.errors import ClingateError
from clingate.core.thresholds import Thresholds
from clingate.engine.containment import capture_private_output
from clingate.engine.planner import ScenarioMistakeError
from clingate.engine.runner import Runner
from clingate.engine.scores import CaseResult, Score, judged, unjudged
from clingate.plugin import arguments
from clingate.plugin.collection import case_of, fixtures_of
from clingate.plugin.progress import ProgressLines
from clingate.plugin.transport import attach, failure_text, junit_properties

_OUTCOME = pytest.StashKey[CaseResult]()
_PYTEST_OUTCOMES = (pytest.skip.Exception, pytest.fail.Exception)


class _BlockedError(pytest.fail.Exception):  # type: ignore[name-defined,misc]
    """The item's stashed outcome blocks. Its message is safe to share."""


@dataclass(frozen=True)
class Gatekeeper:
    """What the `gate` fixture gives a test."""

    thresholds: Thresholds
    rerun: str

    def check(self, score: Score) -> None:
        """Fail the test if any cell of the score blocks."""
        outcome = judged(score, self.thresholds, self.rerun)
        if outcome.blocks:
            raise _BlockedError(failure_text(outcome), pytrace=False)


@dataclass(eq=False)
class Worker:
    """`look_ahead` is called before each case is scored."""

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
        self.progress.pytest_may_write()
        try:
            if self.look_ahead is not None:
                self.look_ahead(request)
            score = self.runner.score(case, fixtures_of(request, self.runner.store, case))
        except ClingateError as error:
            mistake = str(error) if isinstance(error, ScenarioMistakeError) else None
            outcome = unjudged(case, "error", str(error), gate.rerun).model_copy(
                update={"usage_error": mistake}
            )
            item.stash[_OUTCOME] = outcome
            raise _BlockedError(failure_text(outcome), pytrace=False) from None
        item.stash[_OUTCOME] = judged(score, gate.thresholds, gate.rerun)
        return score

    @pytest.fixture
    def gate(self, request: pytest.FixtureRequest) -> Gatekeeper:
        """Checks a score against the suite's thresholds."""
        rerun = arguments.rerun_command(request.config, request.node.nodeid)
        return Gatekeeper(self.runner.suite.rules.thresholds, rerun)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # A fixture outlives its case, so one restricted case makes them all private.
        self.restricted = any(case.restricted for case in map(case_of, session.items) if case)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        with self._privately(item):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        with self._privately(item):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        with self._privately(item):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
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
            outcome = item.stash[_OUTCOME]
        else:
            rerun = arguments.rerun_command(item.config, item.nodeid)
            verdict = (
                "not_run" if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception) else "error"
            )
            outcome = unjudged(case, verdict, self._interruption(error, call.when), rerun)  # type: ignore[arg-type]
        # Whatever the test did with its score, and however it is marked, a cell that blocks fails it.
        if outcome.blocks:
            keep_traceback = report.failed and not self.restricted and not isinstance(error, _BlockedError)
            report.outcome = "failed"
            report.longrepr = report.longrepr if keep_traceback else failure_text(outcome)
            vars(report).pop("wasxfail", None)
        attach(report, outcome)
        item.user_properties[:] = report.user_properties = junit_properties(outcome, item.user_properties)
        return report

    def _privately(self, item: pytest.Item) -> AbstractContextManager[None]:
        if not self.restricted or case_of(item) is None:
            return nullcontext()
        return capture_private_output(
            self.runner.store, "The test", restricted=True, let_through=_PYTEST_OUTCOMES
        )

    def _interruption(self, error: BaseException, phase: str) -> str:
        if isinstance(error, ClingateError):
            return str(error)
        detail = "" if self.restricted else f": {str(error).partition(chr(10))[0]}"
        if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            return f"The case was selected and then skipped{detail}."
        return f"The test raised {type(error).__name__} in its {phase} phase{detail}."
