"""The validation checklist, and where the report holds evidence for TRIPOD+AI and TRIPOD-LLM."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Literal

from clingate.core.about import ExhibitTopic, FactTopic, MetricKind
from clingate.core.scorecard import COMMITTED, Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, CHECK_PROFILE, NO_OUTCOME, POOLED, Dimension
from clingate.report import views
from clingate.report.labels import Labels
from clingate.report.views import Section, coverage, grouped, listed

_SUBGROUP, _PERTURBATIONS, _SITES = 100, 5, 2
# The methods of numbers that are not drawn from a sample.
_EXACT_METHODS = ("counted", "identical estimates")
_State = Literal["met", "partly met", "not met", "does not apply"]


@dataclass(frozen=True)
class Item:
    """One line of the checklist."""

    asks: str
    state: _State
    evidence: str


def checklist(card: Scorecard, sections: Sequence[Section]) -> list[Item]:
    """Judge how sound the evaluation is. It changes no verdict."""
    gated = [section for section in sections if section.candidates]
    models = [section for section in gated if not section.info.about.releases]
    releases = [section for section in gated if section.info.about.releases]
    items = [
        _intervals(card, gated),
        *(_of_models(models) if models or not views.released(card) else ()),
        *(_of_releases(releases) if releases else ()),
        # A check of files has no suite to commit or to pin.
        *(() if card.profile == CHECK_PROFILE else (_configuration(card), _environment(card))),
        _across("Data pinned by a hash", sections, lambda s: bool(s.info.data and s.info.data.digest)),
    ]
    if judged := [section for section in gated if "judge" in section.info.about.facts.values()]:
        asks = "A model that grades was compared with people, and met its gates"
        items.append(_across(asks, judged, _is_judge_checked))
    return [item for item in items if item.state != "does not apply"]


def _of_models(sections: Sequence[Section]) -> Iterator[Item]:
    yield _subgroups(_where_it_applies(sections, "fairness"))
    # Nothing but a model that is given inputs can be given altered ones, or those of another site.
    predictors = [s for s in sections if s.info.about.outcome != NO_OUTCOME or _sites_tested(s)]
    asked = [
        s
        for s in sections
        if s in predictors or s.info.about.language_model or "robustness" in s.info.planned
    ]
    perturbable = _where_it_applies(asked, "robustness")
    few = "Fewer were tried, or none."
    yield _across("At least five perturbations (altered inputs)", perturbable, _is_perturbed, unmet=few)
    if predictors:
        yield _external_sites(predictors)
    classifiers = [section for section in sections if section.classifies]
    unplotted = "The results say why a plot is missing."
    yield _across("A calibration plot for each classifier", classifiers, _is_plotted, unmet=unplotted)


def _of_releases(sections: Sequence[Section]) -> Iterator[Item]:
    """Judge the requirements that the tasks state, and then the strength of the evidence on privacy."""
    for need in dict.fromkeys(need for section in sections for need in section.info.about.checklist):
        asked = [section for section in sections if need in section.info.about.checklist]
        yield _across(need.asks, asked, partial(_has_any, need.metrics), unmet=need.advice)
    if attacked := [section for section in sections if views.attacks(section.measured)]:
        asks = "Each attack found a leak that was planted for it"
        yield _across(asks, attacked, _caught_its_controls, unmet="The table of attacks shows which did not.")
    labels, asks = Labels(sections[0].card), "Each limit on privacy was decided, and none only screened"
    cells = (cell for section in sections for cell in _gates_on_privacy(section))
    names = [*dict.fromkeys(labels.phrase(cell) for cell in cells if cell.verdict not in ("pass", "fail"))]
    unmet = f"Left open: {listed(names)}." if names else "No gate is on privacy."
    yield _across(asks, sections, _decides_privacy, unmet=unmet)


def _has_any(metrics: Sequence[str], section: Section) -> bool:
    return {cell.system for cell in section.measured if cell.metric in metrics} == set(section.candidates)


def _caught_its_controls(section: Section) -> bool:
    failed = any(cell.role == "control" and cell.attack and cell.blocking for cell in section.cells)
    return not failed and not any(cell.untested for cell in section.measured)


def _gates_on_privacy(section: Section) -> list[Cell]:
    return [
        c for c in views.candidates(section.cells) if c.dimension == "privacy" and c.verdict != "reported"
    ]


def _decides_privacy(section: Section) -> bool:
    verdicts = {cell.verdict for cell in _gates_on_privacy(section)}
    return bool(verdicts) and verdicts <= {"pass", "fail"}


def _sites_tested(section: Section) -> list[str]:
    """List the external data sets. Parts of the training data, and a federation's members, are none."""
    tested = {cell.slice for cell in section.measured if section.kind(cell) == "site"}
    return [site for site in section.info.data.external_sites if site in tested] if section.info.data else []


def _subgroup_cells(section: Section) -> list[Cell]:
    """Select the results for single groups. The pool of small levels is no group."""
    levels = (cell for cell in section.measured if cell.dimension == "fairness" and "=" in (cell.slice or ""))
    return [cell for cell in levels if not (cell.slice or "").endswith(POOLED)]


def _where_it_applies(sections: Sequence[Section], dimension: Dimension) -> list[Section]:
    return [section for section in sections if coverage(section, dimension).state != "inapplicable"]


def _across(
    asks: str, sections: Sequence[Section], holds: Callable[[Section], bool], more: str = "", unmet: str = ""
) -> Item:
    """Judge an item in each scenario. `more` is always said, and `unmet` only if some scenario lacks it."""
    if not sections:
        return Item(asks, "does not apply", "No scenario here calls for it.")
    lacking = [f"“{section.title}”" for section in sections if not holds(section)]
    met = len(sections) - len(lacking)
    more = more or (unmet if lacking else "")
    evidence = f"In {met} of {len(sections):,} scenarios." if len(sections) > 1 else ""
    if len(sections) == 1 < len(sections[0].card.scenarios):
        evidence = f"For “{sections[0].title}”."
    if met and lacking:
        return Item(asks, "partly met", f"{evidence} Not in {listed(lacking, 8)}. {more}".strip())
    return Item(asks, "met" if met else "not met", f"{evidence} {more}".strip())


def _intervals(card: Scorecard, sections: Sequence[Section]) -> Item:
    def bare(section: Section) -> list[Cell]:
        return [c for c in section.measured if c.value is not None and c.low is None and _is_sampled(card, c)]

    labels = Labels(card)
    names = list(dict.fromkeys(labels.metric(cell.metric) for section in sections for cell in bare(section)))
    more = f"Without one: {listed(names)}. " if names else ""
    more += "Budgets, full counts and timings are not asked for one."
    asks = "An interval on every sampled metric"
    return _across(asks, sections, lambda section: bool(section.measured) and not bare(section), more)


def _is_sampled(card: Scorecard, cell: Cell) -> bool:
    kind = card.metric(cell.metric.removesuffix(CHANGE_SUFFIX)).kind
    exact = kind in ("exact", "budget", "audit") or cell.method in _EXACT_METHODS
    return not exact and cell.dimension != "efficiency"


def _subgroups(sections: Sequence[Section]) -> Item:
    def holds(section: Section) -> bool:
        cells = _subgroup_cells(section)
        covers_all = {cell.system for cell in cells} == set(section.candidates)
        groups = grouped(cells, lambda cell: (cell.system, cell.slice)).values()
        return covers_all and all(_is_large(section, group) for group in groups)

    fairness = [cell for section in sections for cell in section.cells if cell.dimension == "fairness"]
    more = []
    if any((cell.slice or "").endswith(POOLED) for cell in fairness):
        more.append("Small groups were pooled, and have no result of their own.")
    if any(cell.omits_levels or cell.uncovered for cell in fairness):
        more.append("Some groups were too small, and are not covered by every result.")
    unmet = "A group is smaller, or some system was not measured by group."
    return _across(f"Subgroups of more than {_SUBGROUP} patients", sections, holds, " ".join(more), unmet)


def _is_large(section: Section, cells: Sequence[Cell]) -> bool:
    if sizes := [size for cell in cells if (size := cell.patients or cell.n)]:
        return min(sizes) > _SUBGROUP
    # Restricted data may hide the size, but the main score is measured alone in no group that is too small.
    return any(cell.metric == section.info.about.primary for cell in cells)


def _is_perturbed(section: Section) -> bool:
    drops = [c for c in section.measured if (section.kind(c), c.dimension) == ("perturbation", "robustness")]
    return all(
        len({cell.slice for cell in drops if cell.system == system} - {"worst_case"}) >= _PERTURBATIONS
        for system in section.candidates
    )


def _is_plotted(section: Section) -> bool:
    return all(map(section.has_calibration_plot, section.candidates))


def _is_judge_checked(section: Section) -> bool:
    """Tell whether each candidate's whole judge met a gate on agreement, and missed no gate.

    One member of a panel is not the judge, and agreement that no gate judged may be at chance.
    """

    def holds(cells: Sequence[Cell]) -> bool:
        on_judge = [cell for cell in cells if section.kind(cell) in ("judge_agreement", "judge_check")]
        passed = [section.kind(cell) for cell in on_judge if cell.slice is None and cell.standing == "pass"]
        unmet = {cell.standing for cell in on_judge} - {"pass", "screened", "reported"}
        return "judge_agreement" in passed and not unmet

    return all(map(holds, section.candidates.values()))


def _external_sites(sections: Sequence[Section]) -> Item:
    asks = "At least two external sites"
    tested = [(section, sites) for section in sections if (sites := _sites_tested(section))]
    if not tested:
        return Item(asks, "not met", "No system was tested on data from outside its own source.")
    evidence = [
        f"“{section.title}” was tested at {listed(sites)}"
        + (", but simulated sites do not count." if section.origin == "simulated" else ".")
        for section, sites in tested
    ]
    if len(tested) < len(sections):
        evidence.append("No other scenario has an external site.")
    most = max((len(sites) for section, sites in tested if section.origin != "simulated"), default=0)
    return Item(asks, "met" if most >= _SITES else "partly met" if most else "not met", " ".join(evidence))


def _configuration(card: Scorecard) -> Item:
    asks, state = "Configuration committed", card.provenance.get("configuration")
    if state == COMMITTED:
        commit = str(card.provenance.get("commit"))[:12]
        return Item(asks, "met", f"The scenarios, limits and fixtures are those of commit {commit}.")
    evidence = f"The configuration was {state}." if state else "The scorecard does not record it."
    return Item(asks, "not met", evidence)


def _environment(card: Scorecard) -> Item:
    asks, lock = "Environment pinned", card.provenance.get("lock")
    if not isinstance(lock, dict):
        return Item(asks, "not met", "No lock file is recorded. The installed versions are under Provenance.")
    if differing := lock.get("differs in"):
        return Item(asks, "not met", f"{lock.get('file')} does not pin the installed version of {differing}.")
    return Item(asks, "met", f"The versions under Provenance are those that {lock.get('file')} pins.")


# Where the report holds evidence for the items of TRIPOD+AI and TRIPOD-LLM.

_Test = Callable[[Section], object]


@dataclass(frozen=True)
class Row:
    """One item of a guideline. `sections` are those that hold the evidence."""

    number: str
    topic: str
    evidence: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Guideline:
    """A reporting guideline, with the scenarios under it. `for_authors` are the items left to them."""

    name: str
    doi: str
    sections: Sequence[Section]
    rows: Sequence[Row]
    for_authors: str


def _fact(topic: FactTopic) -> _Test:
    return lambda section: topic in section.topics


def _exhibit(topic: ExhibitTopic) -> _Test:
    return lambda section: any(exhibit.topic == topic for exhibit in section.exhibits)


def _metric(kind: MetricKind) -> _Test:
    return lambda section: any(section.kind(cell) == kind for cell in section.measured)


def _dimension(name: Dimension) -> _Test:
    return lambda section: any(cell.dimension == name for cell in section.measured)


def _has_intervals(section: Section) -> bool:
    return any(cell.low is not None for cell in section.measured)


def _settings(section: Section) -> bool:
    return any(system.run for system in section.info.systems)


def _comparison(section: Section) -> bool:
    return any(cell.role == "reference" or section.kind(cell) == "gain" for cell in section.cells)


def _commit(section: Section) -> object:
    return section.card.provenance.get("commit")


_intended_use, _data, _results = map(attrgetter, ("card.intended_use", "info.data", "measured"))
# The topics are paraphrased.
_PREDICTION: tuple[tuple[str, str, str, _Test], ...] = (
    ("3b", "Who it is for, and for what", "The intended use, on the first page", _intended_use),
    ("5a", "Where the data came from", "The data's name, credit and origin", _data),
    (
        "10",
        "Whether there was enough data",
        "Interval widths, and the data an undecided gate needs",
        _has_intervals,
    ),
    ("11", "Data that was missing or left out", "Rows excluded, by reason", _fact("flow")),
    ("12a", "How the data was divided", "Sizes of the training and test sets", _fact("training_size")),
    ("12c", "How the model was built", "Fixture, settings and seeds, under Provenance", _settings),
    ("12d", "How sites were compared", "The meaning and method of the gaps between sites", _metric("site")),
    ("12e", "Measures and plots used", "Each metric's meaning and method", _results),
    ("14", "The approach to fairness", "Gaps between groups, and their limits", _dimension("fairness")),
    (
        "15",
        "The output, and its cut-off",
        "The output, or the cut-off and its source",
        _fact("cutoff"),
    ),
    ("16", "How training and test data differ", "External data sets", _sites_tested),
    ("18f", "The code of the analysis", "Its commit, under Provenance", _commit),
    ("20a", "The flow of patients", "Rows read, excluded and kept", _fact("flow")),
    ("20b", "Who the patients were", "Their characteristics, or their numbers by group", _exhibit("groups")),
    ("20c", "Inputs in training and in testing", "The features that shifted most", _exhibit("shift")),
    (
        "21",
        "Patients and events in each analysis",
        "The sizes of the sets, and n for each result",
        _fact("test_size"),
    ),
    ("23a", "Performance with its uncertainty", "Results with 95% intervals", _has_intervals),
    ("23a", "The same within subgroups", "Results by group", _subgroup_cells),
    ("23b", "Variation between sites", "Results by site", _metric("site")),
)
_LANGUAGE: tuple[tuple[str, str, str, _Test], ...] = (
    ("3b", "Who it is for, and for what", "The intended use, on the first page", _intended_use),
    ("5a", "Where the data came from", "The test data's name, credit and origin", _data),
    ("5e", "Data that was missing or left out", "Exclusions, and the share scored", _metric("coverage")),
    (
        "6a",
        "Which model, in which version",
        "Its name and revision, not its training date",
        _exhibit("protocol"),
    ),
    ("6c", "Prompts and settings of generation", "How it was asked", _exhibit("protocol")),
    ("6d", "Output, raw and as scored", "Sample replies; never for restricted data", _exhibit("replies")),
    (
        "6e",
        "How classes and confidence were derived",
        "The method, and calibration",
        _dimension("calibration"),
    ),
    ("7a", "Measures of the output's quality", "Each metric's meaning and method", _results),
    (
        "7b",
        "Agreement of a metric with people",
        "The judge's agreement with people's labels",
        _metric("judge_agreement"),
    ),
    ("7c", "How and when replies were obtained", "The method, and the dates of runs", _settings),
    ("7e", "What it was compared with", "Other systems, or a fixed answer", _comparison),
    ("12", "The computing that it took", "Device, time and memory", _dimension("efficiency")),
    ("14f", "The code of the analysis", "Its commit, under Provenance", _commit),
    ("16a", "The flow of texts and patients", "Rows read, excluded and kept", _fact("flow")),
    ("16d", "Patients in each analysis", "n for each result", lambda s: any(c.n for c in s.measured)),
    ("17", "Performance", "Results with 95% intervals", _has_intervals),
    ("19d", "The use that is meant", "The intended use, on the first page", _intended_use),
)
_PREDICTION_REST = "1, 2, 3a, 3c, 4, 5b, 6 to 9, 12b, 12f, 12g, 13, 17, 18a to 18e, 19, 22 and 24 to 27"
_LANGUAGE_REST = (
    "1, 2, 3a, 4, 5b to 5d, 6b, 7d, 8 to 11, 13, 14a to 14e, 15, 16b, 16c, 18, 19a to 19c and 19e to 19g"
)


def guidelines(sections: Sequence[Section]) -> Iterator[Guideline]:
    """Map the evidence to each of the two guidelines that some scenario falls under."""
    writers = [section for section in sections if section.info.about.language_model]
    models = [s for s in sections if s.classifies and s not in writers and not s.info.about.releases]
    for name, doi, covered, items, rest in (
        ("TRIPOD+AI", "10.1136/bmj-2023-078378", models, _PREDICTION, _PREDICTION_REST),
        ("TRIPOD-LLM", "10.1038/s41591-024-03425-5", writers, _LANGUAGE, _LANGUAGE_REST),
    ):
        if covered:
            rows = [
                Row(number, topic, evidence, [section for section in covered if test(section)])
                for number, topic, evidence, test in items
            ]
            yield Guideline(name, doi, covered, rows, rest)
