"""The validation checklist, and where the report holds evidence for TRIPOD+AI and TRIPOD-LLM."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from clingate.core.scorecard import COMMITTED, Cell, Scorecard
from clingate.core.vocabulary import Dimension
from clingate.report.labels import counted, metric_label
from clingate.report.views import Section, coverage, listed

# The validation checklist. It says how sound the evaluation is, and changes no verdict.

_SUBGROUP, _PERTURBATIONS, _SITES = 100, 5, 2
# Methods of numbers that are not drawn from a sample.
_EXACT = ("counted", "identical")
_State = Literal["met", "partly met", "not met", "does not apply"]


@dataclass(frozen=True)
class Item:
    asks: str
    state: _State
    found: str


def checklist(card: Scorecard, sections: Sequence[Section]) -> list[Item]:
    gated = [each for each in sections if each.candidates]
    items = [
        _intervals(gated),
        _subgroups(_where_it_applies(gated, "fairness")),
        _across(
            "At least five perturbations (altered inputs)",
            _where_it_applies(gated, "robustness"),
            _is_perturbed,
        ),
        _external_sites(gated),
        _across("A calibration plot for each classifier", [s for s in gated if s.classifies], _is_plotted),
        _configuration(card),
        _environment(card),
        _across("Data pinned by a hash", sections, lambda s: bool(s.info.data and s.info.data.digest)),
    ]
    if judged := [each for each in gated if "rubric_score" in each.metrics]:
        items.append(
            _across(
                "A model that grades was compared with people, and met its gates", judged, _is_judge_checked
            )
        )
    return items


def external_sites(section: Section) -> list[str]:
    """Data sets of their own. Parts of the training data, and the members of a federation, are not."""
    tested = (cell.slice for cell in section.measured if cell.metric == "site_gap")
    return [name for name in dict.fromkeys(tested) if name and f"Site {name}" in section.facts]


def subgroup_cells(section: Section) -> list[Cell]:
    return [cell for cell in section.measured if cell.dimension == "fairness" and "=" in (cell.slice or "")]


def _where_it_applies(sections: Sequence[Section], dimension: Dimension) -> list[Section]:
    return [each for each in sections if coverage(each, dimension).state != "inapplicable"]


def _across(asks: str, sections: Sequence[Section], holds: Callable[[Section], bool], more: str = "") -> Item:
    if not sections:
        return Item(asks, "does not apply", "No scenario here calls for it.")
    lacking = [f"“{each.title}”" for each in sections if not holds(each)]
    met = len(sections) - len(lacking)
    found = f"In {met} of {counted(len(sections), 'scenario')}."
    found += f" Not in {listed(lacking, 8)}." if met and lacking else ""
    return Item(
        asks, "partly met" if met and lacking else "met" if met else "not met", f"{found} {more}".strip()
    )


def _intervals(sections: Sequence[Section]) -> Item:
    def bare(section: Section) -> list[Cell]:
        return [c for c in section.measured if c.value is not None and c.low is None and _is_sampled(c)]

    names = list(dict.fromkeys(metric_label(cell.metric) for each in sections for cell in bare(each)))
    more = f"Without one: {listed(names)}. " if names else ""
    more += "Budgets, full counts and timings are not asked for one."
    return _across(
        "An interval on every sampled metric", sections, lambda s: bool(s.measured) and not bare(s), more
    )


def _is_sampled(cell: Cell) -> bool:
    exact = cell.metric.startswith("epsilon_") or cell.method.startswith(_EXACT)
    return not exact and cell.dimension != "efficiency"


def _subgroups(sections: Sequence[Section]) -> Item:
    def holds(section: Section) -> bool:
        cells = subgroup_cells(section)
        return {cell.system for cell in cells} == set(section.candidates) and all(map(_is_large, cells))

    left_out = any("Left out" in c.note for s in sections for c in s.cells if c.dimension == "fairness")
    more = "Some groups were too small, and are not covered by any result." if left_out else ""
    return _across(f"Subgroups of more than {_SUBGROUP} patients", sections, holds, more)


def _is_large(cell: Cell) -> bool:
    size = cell.patients or cell.n
    # Restricted data may hide the size, but these two are measured in no group that is too small.
    return cell.metric in ("auroc", "accuracy") if size is None else size > _SUBGROUP


def _is_perturbed(section: Section) -> bool:
    drops = [c for c in section.measured if (c.metric, c.dimension) == ("perturbation_drop", "robustness")]
    return all(
        len({cell.slice for cell in drops if cell.system == system} - {"worst_case"}) >= _PERTURBATIONS
        for system in section.candidates
    )


def _is_plotted(section: Section) -> bool:
    return all(map(section.has_calibration_plot, section.candidates))


def _is_judge_checked(section: Section) -> bool:
    """One member of a panel is not the judge, and agreement that no gate judged may be at chance."""

    def holds(cells: Sequence[Cell]) -> bool:
        on_judge = [cell for cell in cells if cell.metric in ("judge_macro_f1", "judge_injection_rate")]
        agrees = any((c.metric, c.slice, c.standing) == ("judge_macro_f1", None, "pass") for c in on_judge)
        return agrees and all(cell.standing in ("pass", "reported") for cell in on_judge)

    return all(map(holds, section.candidates.values()))


def _external_sites(sections: Sequence[Section]) -> Item:
    asks = "At least two external sites"
    tested = [(each, sites) for each in sections if (sites := external_sites(each))]
    if not tested:
        return Item(asks, "not met", "No system was tested on data from outside its own source.")
    found = [
        f"“{each.title}” was tested at {listed(sites)}"
        + (", but simulated sites do not count." if each.origin == "simulated" else ".")
        for each, sites in tested
    ]
    if len(tested) < len(sections):
        found.append("No other scenario has an external site.")
    most = max((len(sites) for each, sites in tested if each.origin != "simulated"), default=0)
    return Item(asks, "met" if most >= _SITES else "partly met" if most else "not met", " ".join(found))


def _configuration(card: Scorecard) -> Item:
    asks, state = "Configuration committed", card.provenance.get("configuration")
    if state == COMMITTED:
        commit = str(card.provenance.get("commit"))[:12]
        return Item(asks, "met", f"The scenarios, limits and fixtures are those of commit {commit}.")
    found = f"The configuration was {state}." if state else "The scorecard does not record it."
    return Item(asks, "not met", found)


def _environment(card: Scorecard) -> Item:
    asks, lock = "Environment pinned", card.provenance.get("lock")
    if not isinstance(lock, dict):
        return Item(asks, "not met", "No lock file is recorded. The installed versions are under Provenance.")
    if differing := lock.get("differs in"):
        return Item(asks, "not met", f"{lock.get('file')} does not pin the installed version of {differing}.")
    return Item(asks, "met", f"The versions under Provenance are those that {lock.get('file')} pins.")


# Where the report holds evidence for the items of TRIPOD+AI and TRIPOD-LLM. The topics are paraphrased.

_Test = Callable[[Scorecard, Section], object]


@dataclass(frozen=True)
class Row:
    """`sections` are those that hold the evidence."""

    number: str
    topic: str
    evidence: str
    sections: Sequence[Section]


@dataclass(frozen=True)
class Guideline:
    name: str
    doi: str
    sections: Sequence[Section]
    rows: Sequence[Row]
    for_authors: str


def _fact(*starts: str) -> _Test:
    return lambda _card, section: any(label.startswith(starts) for label in section.facts)


def _exhibit(name: str) -> _Test:
    return lambda _card, section: any(each.name.startswith(name) for each in section.exhibits)


def _metric(*starts: str) -> _Test:
    return lambda _card, section: any(cell.metric.startswith(starts) for cell in section.measured)


def _dimension(name: str) -> _Test:
    return lambda _card, section: any(cell.dimension == name for cell in section.measured)


def _intended_use(card: Scorecard, _section: Section) -> object:
    return card.intended_use


def _data(_card: Scorecard, section: Section) -> object:
    return section.info.data


def _results(_card: Scorecard, section: Section) -> object:
    return section.measured


def _has_intervals(_card: Scorecard, section: Section) -> object:
    return any(cell.low is not None for cell in section.measured)


def _settings(_card: Scorecard, section: Section) -> object:
    return any(system.run for system in section.info.systems)


def _comparison(_card: Scorecard, section: Section) -> object:
    return any(cell.role == "reference" or cell.metric == "gain_over_constant" for cell in section.cells)


def _commit(card: Scorecard, _section: Section) -> object:
    return card.provenance.get("commit")


_SIZES = _fact("Test set", "Evaluated", "Holdout", "Held out")
_PREDICTION: tuple[tuple[str, str, str, _Test], ...] = (
    ("3b", "Who it is for, and for what", "The intended use, on the first page", _intended_use),
    ("5a", "Where the data came from", "The data's name, credit and origin", _data),
    (
        "10",
        "Whether there was enough data",
        "Interval widths, and the data an undecided gate needs",
        _has_intervals,
    ),
    ("11", "Data that was missing or left out", "Rows excluded, by reason", _fact("Rows read")),
    ("12a", "How the data was divided", "Sizes of the training and test sets", _fact("Training set")),
    ("12c", "How the model was built", "Fixture, settings and seeds, under Provenance", _settings),
    (
        "12d",
        "How sites were compared",
        "The meaning and method of the gaps between sites",
        _metric("site_gap"),
    ),
    ("12e", "Measures and plots used", "Each metric's meaning and method", _results),
    ("14", "The approach to fairness", "Gaps between groups, and their limits", _dimension("fairness")),
    ("15", "The output, and its cut-off", "The cut-off, and where it came from", _fact("Cut-off")),
    ("16", "How training and test data differ", "External data sets", lambda _c, s: external_sites(s)),
    ("18f", "The code of the analysis", "Its commit, under Provenance", _commit),
    ("20a", "The flow of patients", "Rows read, excluded and kept", _fact("Rows read")),
    ("20b", "Who the patients were", "Patients and events by group", _exhibit("rates by")),
    ("20c", "Inputs in training and in testing", "The features that shifted most", _exhibit("shifted")),
    ("21", "Patients and events in each analysis", "The sizes of the sets, and n for each result", _SIZES),
    ("23a", "Performance with its uncertainty", "Results with 95% intervals", _has_intervals),
    ("23a", "The same within subgroups", "Results by group", lambda _c, s: subgroup_cells(s)),
    ("23b", "Variation between sites", "Results by site", _metric("site_gap")),
)
_LANGUAGE: tuple[tuple[str, str, str, _Test], ...] = (
    ("3b", "Who it is for, and for what", "The intended use, on the first page", _intended_use),
    ("5a", "Where the data came from", "The test data's name, credit and origin", _data),
    (
        "5e",
        "Data that was missing or left out",
        "Exclusions, and the share scored",
        _metric("scored_fraction", "graded_fraction"),
    ),
    (
        "6a",
        "Which model, in which version",
        "Its name and revision, not its training date",
        _exhibit("protocol"),
    ),
    ("6c", "Prompts and settings of generation", "How it was asked", _exhibit("protocol")),
    ("6d", "Output, raw and as scored", "Sample replies; never for restricted data", _exhibit("worst")),
    ("6e", "How classes and confidence were derived", "The method, and calibration", _metric("ece")),
    ("7a", "Measures of the output's quality", "Each metric's meaning and method", _results),
    (
        "7b",
        "Agreement of a metric with people",
        "The judge's agreement with people's labels",
        _metric("judge_macro_f1"),
    ),
    ("7c", "How and when replies were obtained", "The method, and the dates of runs", _settings),
    ("7e", "What it was compared with", "Other systems, or a fixed answer", _comparison),
    ("12", "The computing that it took", "Device, time and memory", _dimension("efficiency")),
    ("14f", "The code of the analysis", "Its commit, under Provenance", _commit),
    ("16a", "The flow of texts and patients", "Rows read, excluded and kept", _fact("Rows read")),
    ("16d", "Patients in each analysis", "n for each result", lambda _c, s: any(c.n for c in s.measured)),
    ("17", "Performance", "Results with 95% intervals", _has_intervals),
    ("19d", "The use that is meant", "The intended use, on the first page", _intended_use),
)
_PREDICTION_REST = "1, 2, 3a, 3c, 4, 5b, 6 to 9, 12b, 12f, 12g, 13, 17, 18a to 18e, 19, 22 and 24 to 27"
_LANGUAGE_REST = (
    "1, 2, 3a, 4, 5b to 5d, 6b, 7d, 8 to 11, 13, 14a to 14e, 15, 16b, 16c, 18, 19a to 19c and 19e to 19g"
)


def guidelines(card: Scorecard, sections: Sequence[Section]) -> Iterator[Guideline]:
    """Each of the two that some scenario falls under."""
    models = [each for each in sections if "auroc" in each.metrics]
    writers = [each for each in sections if each not in models and _uses_language_model(each)]
    for name, doi, own, items, rest in (
        ("TRIPOD+AI", "10.1136/bmj-2023-078378", models, _PREDICTION, _PREDICTION_REST),
        ("TRIPOD-LLM", "10.1038/s41591-024-03425-5", writers, _LANGUAGE, _LANGUAGE_REST),
    ):
        if own:
            rows = [
                Row(number, topic, evidence, [each for each in own if test(card, each)])
                for number, topic, evidence, test in items
            ]
            yield Guideline(name, doi, own, rows, rest)


def _uses_language_model(section: Section) -> bool:
    of_text = section.id.startswith(("text_", "imported/")) or "scored_fraction" in section.metrics
    return of_text and "phi_recall" not in section.metrics
