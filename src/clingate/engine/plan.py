"""The cases of a suite: one for each scenario, system and metric. Planning reads no data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from clingate.core.errors import suggest
from clingate.core.gating import Subject
from clingate.core.scenario import SystemPlan
from clingate.core.thresholds import WHOLE, Address, Gate, Thresholds
from clingate.core.vocabulary import (
    CHANGE_SUFFIX,
    NO_OUTCOME,
    OWN_DATA,
    Dimension,
    Profile,
    Sensitivity,
    group_names,
)
from clingate.engine.options import shipped_thresholds
from clingate.engine.registry import has_change
from clingate.engine.suite import Suite, SuiteScenario
from clingate.io.table import name_key
from clingate.measure.levels import SITE
from clingate.measure.metric import Metric, bounds_of_difference, change_in
from clingate.measure.task import Context, Measure


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    """One measure of one system in a scenario, or with `is_change` its change from a baseline.

    `coverage` has the metrics of its task that say how much was scored, and that it rests on. `screens`
    counts the cases of its system that are screened, and `expected` is why that system is expected to be
    blocked. `version` is that of the thresholds.
    """

    scenario: str
    profile: str
    sensitivity: Sensitivity
    system: SystemPlan
    measure: Measure
    data: str = OWN_DATA
    is_change: bool = False
    id: str = ""
    coverage: tuple[str, ...] = ()
    task: str = ""
    version: int = 1
    risk_factors: tuple[str, ...] = ()
    screens: int = 1
    expected: str = ""
    outcome: str = NO_OUTCOME

    def __repr__(self) -> str:
        return f"<case {self.id}>"

    @property
    def metric(self) -> Metric:
        """The measure's metric, or that of its change."""
        return change_in(self.measure.metric) if self.is_change else self.measure.metric

    @property
    def dimension(self) -> Dimension:
        """The column of the score matrix in which the case counts."""
        return self.measure.dimension or self.measure.metric.dimension

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that its cells can have."""
        bounds = self.measure.bounds or self.measure.metric.bounds
        return bounds_of_difference(bounds) if self.is_change else bounds

    @property
    def restricted(self) -> bool:
        """Whether the case's data is restricted."""
        return self.sensitivity == "restricted"

    @property
    def catches(self) -> bool:
        """Whether this is the case whose gate must fail a control."""
        return self.system.entry.caught_by == self.metric.name and (
            self.metric.wrapper or not self.measure.by
        )

    def subject(self, slice_: str | None = None) -> Subject:
        """The case's cell for one slice; with none, the cell that stands for the whole case."""
        metric, measure = self.metric, self.measure
        slice_ = slice_ or measure.slice or measure.by
        place = (self.profile, self.scenario, self.system.name, metric.name, measure.of, slice_)
        column = measure.column or measure.by
        # From version 2, a gate on a metric covers its value for the whole cohort in every task.
        is_plain = self.version > 1 and slice_ is None and measure.of is None
        address = Address(
            *place,
            wrapper=metric.wrapper,
            data=self.data,
            explicit=measure.gating != "implicit" and not is_plain,
            task=self.task,
            outcome=self.outcome,
            version=self.version,
            since=measure.since,
            column=column,
            error_rates=measure.error_rates,
            whole=measure.whole,
            risk_factor=column in self.risk_factors,
        )
        role = self.system.entry.role
        return Subject(
            address, self.dimension, role, self.catches, self.restricted, self.screens, self.bounds
        )


def context_of(suite: Suite, profile: Profile | None = None) -> Context:
    """Describe an evaluation to its tasks, in the chosen profile unless another is given."""
    options, metrics = suite.options, suite.registry.own_metrics
    context = Context(profile or options.profile, suite.root, options.limit, metrics)
    return replace(context, reviewed=options.reviewed, version=suite.rules.thresholds.version)


def plan(suite: Suite) -> list[Case]:
    """Every case of the chosen profile, whether or not it is selected."""
    changes = suite.options.baseline is not None
    cases = (_scenario_cases(suite, scenario, suite.options.profile) for scenario in suite.in_profile)
    planned = _with_ids(
        case for planned in cases for case in (_with_changes(planned) if changes else planned)
    )
    # Version 1 has no screens of its own, and is told what the shipped ones find.
    own = suite.rules.thresholds
    return _with_screens(planned, own if own.version > 1 else shipped_thresholds()[0])


def every_case(suite: Suite) -> list[Case]:
    """The cases of all profiles, with those that a baseline would add."""
    return [
        case
        for scenario in suite.scenarios
        for profile in scenario.spec.data
        for case in _with_changes(_scenario_cases(suite, scenario, profile))
    ]


def controls_of(case: Case, cases: Iterable[Case]) -> list[Case]:
    """The cases that show whether the attack behind this one can find a leak."""
    if case.measure.attack is None or case.system.entry.role == "control":
        return []
    same = (case.scenario, case.measure.attack)
    controls = [other for other in cases if other.catches and (other.scenario, other.measure.attack) == same]
    # Of several given models, each has controls of its own.
    model = case.system.settings.get("model")
    of_model = [other for other in controls if other.system.settings.get("model") in (model, None)]
    return (
        of_model
        if model and any(other.system.settings.get("model") == model for other in of_model)
        else controls
    )


def prerequisites_of(case: Case, cases: Iterable[Case]) -> list[Case]:
    """Find the cases of the same system that show whether this one's value can be believed.

    The coverage of a further run counts only for the cases that read that run. A change also gets the change
    in coverage, which holds the baseline's.
    """
    measure = case.measure

    def is_coverage(other: Case) -> bool:
        of_its_runs = other.measure.further in (None, measure.further) and other.is_change <= case.is_change
        return of_its_runs and other.measure.metric.name in case.coverage

    return [
        other
        for other in (cases if measure.rests_on or case.coverage else ())
        if (other.scenario, other.system) == (case.scenario, case.system)
        and (other.metric.name in measure.rests_on or is_coverage(other))
    ]


def _with_changes(cases: Iterable[Case]) -> Iterator[Case]:
    for case in cases:
        yield case
        measure = case.measure
        if case.system.entry.role == "candidate" and measure.has_change and has_change(measure.metric):
            yield replace(case, is_change=True)


def _with_screens(cases: list[Case], thresholds: Thresholds) -> list[Case]:
    """Count each system's screened cases. It needs no data, so selecting fewer cases changes no verdict."""
    screens = [gate for gate in thresholds.gates if "screen" in (gate.decide, gate.small_sample)]

    def is_screened(case: Case) -> bool:
        case = replace(case, version=thresholds.version)
        return any(
            _covers_some(gate, case) and not thresholds.passes_over(gate, case.subject().address)
            for gate in screens
            if gate.metric == case.measure.metric.name + CHANGE_SUFFIX * case.is_change
        )

    counts = Counter((case.scenario, case.system.name) for case in cases if is_screened(case))
    return [replace(case, screens=counts[case.scenario, case.system.name] or 1) for case in cases]


def _with_ids(cases: Iterable[Case]) -> list[Case]:
    """Give each case an id, of only the characters that pytest's -k and xdist leave alone."""
    seen: Counter[str] = Counter()
    result = []
    for case in cases:
        measure = case.measure
        of = f"of-{measure.of}" if measure.of and measure.gating != "implicit" else None
        parts = [case.scenario.replace("/", "."), case.system.name, case.metric.name, of, measure.slice]
        name = "-".join(filter(None, [*parts, measure.by and f"by-{measure.by}"]))
        name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
        seen[name] += 1
        result.append(replace(case, id=name if seen[name] == 1 else f"{name}.{seen[name]}"))
    return result


def _scenario_cases(suite: Suite, scenario: SuiteScenario, profile: Profile) -> list[Case]:
    if (scenario, profile) not in suite.planned:
        suite.planned[scenario, profile] = list(_new_cases(suite, scenario, profile))
    return suite.planned[scenario, profile]


def _new_cases(suite: Suite, scenario: SuiteScenario, profile: Profile) -> Iterator[Case]:
    context, thresholds = context_of(suite, profile), suite.rules.thresholds
    sensitivity = scenario.task.sensitivity(scenario.spec, context.profile)
    gated = {gate.metric.removesuffix(CHANGE_SUFFIX) for gate in thresholds.gates}
    source = scenario.task.source(scenario.spec, context.profile)
    outcome = scenario.task.info(scenario.spec, context.profile).outcome
    for system in scenario.spec.system_plans():
        listed_measures = scenario.task.measures(scenario.spec, system, context)
        measures = _distinct((m for m in listed_measures if not suite.registry.gives_way(m.metric)), system)
        risk_factors = tuple(_risk_factors(scenario, measures, profile))
        terms = system.entry.expect
        applies = terms and terms.covers(profile, source) and scenario.is_as_written(system.key)
        expected = terms.why if terms and applies and not suite.options.strict else ""
        names, entry = {measure.metric.name for measure in measures}, system.entry
        asked = [*(("metrics", name) for name in entry.metrics or ()), ("caught_by", entry.caught_by)]
        for key, name in asked:
            if name is not None and name not in names:
                message = f"The system has no metric '{name}'. {suggest(name, names)}"
                raise scenario.document.error(message, "systems", system.key, key)
        shares = {measure.metric.name for measure in measures if measure.metric.better == "higher"}
        if lacking := [name for name in scenario.task.coverage if name not in shares]:
            need = "a measure of the share of items that were scored, for which higher is better"
            raise scenario.document.error(
                f"The task's `coverage` names '{lacking[0]}'. It must be {need}.", "task"
            )
        for measure in measures:
            on_request = measure.gating in ("on request", "by name")
            if on_request and measure.metric.name not in gated:
                continue
            coverage = () if measure.metric.name in scenario.task.coverage else scenario.task.coverage
            case = Case(
                *(scenario.id, context.profile, sensitivity, system, measure, source),
                coverage=coverage,
                task=scenario.task.name,
                outcome=outcome,
                version=thresholds.version,
                risk_factors=risk_factors,
                expected=expected,
            )
            if on_request and not is_requested(case, thresholds):
                continue
            listed = measure.metric.name in (entry.metrics or ()) and (
                measure.metric.wrapper or not measure.by
            )
            by_default = entry.metrics is None and (entry.role == "candidate" or measure.further is None)
            if by_default or listed or case.catches:
                yield case


def _risk_factors(scenario: SuiteScenario, measures: Iterable[Measure], profile: Profile) -> Iterator[str]:
    """Give the columns that `risk_factors` names, in any spelling that finds a table's column."""
    spec, columns = scenario.spec, {SITE, *(measure.column for measure in measures if measure.column)}
    sites = {other: name_key(spec.site_column(other) or SITE) for other in spec.data}
    for index, name in enumerate(spec.risk_factors):
        named = [column for column in columns if name_key(name) in map(name_key, group_names(column))]
        yield from named
        if name_key(name) == sites[profile]:
            yield SITE
        if not named and name_key(name) not in sites.values():
            message = f"'{name}' is not a group column, nor the site. {suggest(name, columns)}"
            raise scenario.document.error(message, "risk_factors", index)


def _distinct(measures: Iterable[Measure], system: SystemPlan) -> list[Measure]:
    """List a task's standard measures, and then, for a candidate, the others that are not among them."""

    def cell(measure: Measure) -> tuple[str | None, ...]:
        return measure.metric.name, measure.of, measure.slice, measure.by, measure.dimension

    measures = list(measures)
    standard = [measure for measure in measures if measure.gating == "implicit"]
    taken = set(map(cell, standard))
    others: dict[tuple[str | None, ...], Measure] = {}
    for measure in measures if system.entry.role == "candidate" else ():
        if cell(measure) not in taken:
            others.setdefault(cell(measure), measure)
    return [*standard, *others.values()]


def is_requested(case: Case, thresholds: Thresholds) -> bool:
    """Whether a gate asks for a case's measure or for its change, whatever levels its column has."""
    name = case.measure.metric.name
    gates = (gate for gate in thresholds.gates if gate.metric.removesuffix(CHANGE_SUFFIX) == name)
    return any(_covers_some(gate, replace(case, is_change=gate.metric != name)) for gate in gates)


def _covers_some(gate: Gate, case: Case) -> bool:
    """Tell whether a gate covers a cell that a case may have."""
    address, by = case.subject().address, case.measure.by
    if by is None or gate.slice is None:
        return gate.covers(address)
    column, of_group, _ = gate.slice.partition("=")
    if of_group:
        names_a_level = fnmatchcase(by, column)
    elif by == SITE:
        names_a_level = gate.slice != WHOLE
    else:
        by_name = case.measure.gating == "by name" and case.version == 1
        names_a_level = not by_name and fnmatchcase(f"{by}=", gate.slice)
    return names_a_level and gate.covers(replace(address, slice=gate.slice))
