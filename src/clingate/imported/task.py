"""The check of another tool's results. Their runs are stored, so that later ones can be paired."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from clingate.core.about import TaskInfo, warning
from clingate.core.advice import advised
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import SystemPlan
from clingate.core.scorecard import Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, IMPORTED_PREFIX, IMPORTED_TASK, Sensitivity
from clingate.imported.data import Benchmark, Score, name_of
from clingate.imported.helm import read_helm
from clingate.imported.inspect_logs import read_inspect
from clingate.imported.lm_eval import read_lm_eval
from clingate.imported.metrics import content_key, imported_run, is_imported, items_digest, measures
from clingate.measure.metric import LEAST_SCORED, SCORED_FRACTION, Metric
from clingate.measure.pairing import by_items
from clingate.measure.task import CANDIDATE, Check, Context, Dataset, Measure, check_task, given, given_run
from clingate.measure.wrappers import PERTURBATION_DROP
from clingate.store.runs import Store

# The runs of a baseline, by scenario and system.
Runs = dict[str, dict[str, Run]]
READERS: dict[str, Callable[[Path], list[Benchmark]]] = {
    "helm": read_helm,
    "lm-eval": read_lm_eval,
    "inspect": read_inspect,
}
_NO_DETAIL = warning("Scores with several parts are left out, since their names may come from the data.")
_RESTRICTED = advised(
    "Results count as restricted, so values that might give a count of 1 to 10 are withheld or rounded. "
    "Their gates still apply.",
    "For a public benchmark, pass --sensitivity open.",
)


@dataclass(frozen=True)
class ImportRequest:
    """The options of an import. `baseline` is an earlier output of the tool, or a saved baseline."""

    tool: str
    path: Path
    sensitivity: Sensitivity
    thresholds: Path | None = None
    baseline: str | None = None
    save_as: str | None = None
    strict: bool = False

    @property
    def saved_baseline(self) -> str | None:
        """The baseline's name, unless it is the path of an earlier output."""
        name = self.baseline
        if name is None or name.endswith(".zip"):
            return name
        return None if Path(name).exists() or Path(name).name != name else name


@dataclass(frozen=True, repr=False, eq=False)
class ImportedRun:
    """One model's run of one benchmark, with its names in the scorecard."""

    scenario: str
    system: str
    benchmark: Benchmark
    run: Run


def read_results(request: ImportRequest, path: Path) -> list[ImportedRun]:
    """Make a run of each benchmark and model in a tool's output."""
    results: list[ImportedRun] = []
    benchmarks = READERS[request.tool](path)
    for benchmark in benchmarks:
        scores = [*benchmark.scores, *(benchmark.detailed if request.sensitivity != "restricted" else ())]
        names = _metric_names([score.metric for score in scores])
        first: dict[tuple[str, str | None], Score] = {}
        for score in (replace(raw, metric=names[raw.metric]) for raw in scores):
            first.setdefault((score.metric, score.slice), score)
        if not scores or not benchmark.items:
            raise InputError(f"{benchmark.source}: It has no score for {benchmark.name}.")
        run = imported_run(benchmark, list(first.values()))
        rivals = [other for other in benchmarks if other.name == benchmark.name]
        new = ImportedRun(
            IMPORTED_PREFIX + name_of(benchmark.name), _system(benchmark, rivals), benchmark, run
        )
        for other in (result for result in results if result.scenario == new.scenario):
            if other.system == new.system or items_digest(other.run) != items_digest(run):
                clash = f"by {new.system}" if other.system == new.system else "on different items"
                raise InputError(
                    f"{other.benchmark.source} and {benchmark.source} both hold {benchmark.name} {clash}. "
                    "Import one at a time."
                )
        results.append(new)
    return results


def _model_names(model: str) -> list[str]:
    """Name a model by the last part of its path, then by the last two, and so on."""
    # Windows's rules know both kinds of slash.
    parts = PureWindowsPath(model).parts or ("",)
    return [name_of("-".join(parts[-depth:])) for depth in range(1, len(parts) + 1)]


def _system(benchmark: Benchmark, rivals: Sequence[Benchmark]) -> str:
    """Give the shortest name that tells a run from the other runs of its task, which `rivals` lists."""
    names = _model_names(benchmark.model)
    reruns = [other for other in rivals if _model_names(other.model) == names]
    taken = {name for other in rivals if other not in reruns for name in _model_names(other.model)}
    name = next((name for name in names if name not in taken), names[-1])
    for at, variant in enumerate(benchmark.variants if len(reruns) > 1 else ()):
        if len({other.variants[at] for other in reruns}) == len(reruns):
            return name_of(f"{name}-{variant}")
    return name


def _metric_names(metrics: Sequence[str]) -> dict[str, str]:
    """Give each metric a name of its own, even where two differ only in signs, as chrf and chrf++ do."""
    names: dict[str, str] = {}
    for metric in sorted(dict.fromkeys(metrics), key=lambda metric: metric != name_of(metric)):
        name = _metric_name(metric)
        numbered = (name, *(f"{name}-{number}" for number in range(2, len(metrics) + 2)))
        names[metric] = next(free for free in numbered if free not in names.values())
    return names


def _metric_name(name: str) -> str:
    """Name a tool's score so that it cannot pass for one that clingate works out itself."""
    name = name_of(name)
    is_taken = name.endswith(CHANGE_SUFFIX) or name in (SCORED_FRACTION.name, PERTURBATION_DROP.name)
    return f"{name}_imported" if is_taken else name


def earlier_output(request: ImportRequest) -> Runs:
    """The runs of a baseline that is an earlier output of the tool, if there is one."""
    runs: Runs = {}
    for result in read_results(request, Path(request.baseline)) if request.baseline is not None else ():
        runs.setdefault(result.scenario, {})[result.system] = result.run
    return runs


def saved_runs(scorecard: Scorecard, read: Callable[[str, Sequence[str]], list[Run] | None]) -> Runs:
    """The imported runs of a saved baseline. `read` gives those of a scenario's systems."""
    runs: Runs = {}
    for scenario in scorecard.scenarios:
        if scenario.id.startswith(IMPORTED_PREFIX):
            systems = [system.name for system in scenario.systems]
            pairs = zip(systems, read(scenario.id, systems) or (), strict=True)
            runs[scenario.id] = {system: run for system, run in pairs if is_imported(run)}
    return runs


def metrics_of(results: Sequence[ImportedRun]) -> list[Metric]:
    """The metrics that gates may name, under the names that the tool gave them."""
    return [measure.metric for result in results for measure in measures(result.run)]


def import_check(request: ImportRequest, result: ImportedRun, store: Store, earlier: Runs) -> Check:
    """Store one model's run of one benchmark, and state its scenario."""
    benchmark, restricted = result.benchmark, request.sensitivity == "restricted"
    baseline = {}
    if request.baseline is not None:
        baseline[result.system] = _counterpart(request.baseline, result, earlier.get(result.scenario, {}))
    run = store.run(content_key(result.run), lambda: result.run)
    facts = [("Scored by", benchmark.tool)]
    if not (restricted and is_small(benchmark.failed)):
        facts.append(("Items", count_text(len(benchmark.items), restricted=restricted)))
    notes = [note for note in benchmark.notes if note not in run.notes]
    if restricted and benchmark.detailed:
        notes.append(_NO_DETAIL)
    added = any(len(old.table) < len(run.table) for old in baseline.values())
    pairing = by_items(lambda: run.table[["item"]].set_index("item")) if added else None
    return Check(
        id=result.scenario,
        title=f"Results imported from {benchmark.tool}",
        task=IMPORTED,
        sensitivity=request.sensitivity,
        dataset=Dataset(
            None, benchmark.name, items_digest(run), facts=tuple(facts), notes=tuple(notes), pairing=pairing
        ),
        systems={result.system: (CANDIDATE, given(run))},
        baseline=baseline,
        baseline_name=request.baseline and Path(request.baseline).name,
        narrowed=benchmark.narrowed,
    )


def _measures(check: Check, system: SystemPlan, _context: Context) -> Iterator[Measure]:
    _, recipe = check.systems[system.name]
    return measures(recipe.factory())


_ABOUT = TaskInfo(language_model=True, primary="accuracy", utility=("accuracy",))
IMPORTED = replace(
    check_task(IMPORTED_TASK, measures=_measures, run=given_run, about=_ABOUT),
    coverage=(SCORED_FRACTION.name,),
)


def _counterpart(baseline: str, result: ImportedRun, earlier: dict[str, Run]) -> Run:
    """The earlier run of the same model, or of the only one."""
    # Which other models were imported with it decides how much of its path a name has.
    names = sorted({result.system, *_model_names(result.benchmark.model)}, key=len, reverse=True)
    only = next(iter(earlier.values())) if len(earlier) == 1 else None
    run = next((earlier[name] for name in names if name in earlier), only)
    if run is None:
        several = f"several runs of {result.scenario}, and none by {result.system}"
        lacks = several if earlier else f"no {result.scenario}"
        raise InputError(f"The baseline '{baseline}' has {lacks}.")
    if not run.table["item"].isin(result.run.table["item"]).all():
        raise InputError(
            f"The baseline '{baseline}' has other items of {result.scenario}, so no change can be paired. "
            "Run the new model on all of them: leaving out hard items is no gain."
        )
    return run


def missing_gates(
    scorecard: Scorecard, results: Sequence[ImportedRun], thresholds: Path | None
) -> Iterator[str]:
    """Say which gates an import cannot pass without.

    A gate on `scored_fraction` alone says nothing of a model, and a mean says nothing of what it lacks.
    """
    derived = (SCORED_FRACTION.name, PERTURBATION_DROP.name)
    scores = [cell for cell in scorecard.cells if cell.metric.removesuffix(CHANGE_SUFFIX) not in derived]
    remedy = f"Add to {thresholds.name}" if thresholds else "Pass --thresholds FILE, with"
    if not any(cell.policy for cell in scores):
        metric = scores[0].metric
        limit = "max" if scorecard.better[metric] == "lower" else "min"
        example = f'{{metric: {metric}, scenario: "{IMPORTED_PREFIX}*", {limit}: LIMIT}}'
        yield advised(
            "No gate covers an imported score, so none can pass.", f"{remedy} a gate such as {example}."
        )
    gated = {(cell.scenario, cell.system, cell.metric) for cell in scorecard.cells if cell.policy}
    for result in results:
        if result.run.facts["failed"] and (result.scenario, result.system, SCORED_FRACTION.name) not in gated:
            yield advised(
                f"{result.scenario}, {result.system}: Some items were not scored, and no gate on "
                f"{SCORED_FRACTION.name} says how many may be.",
                f"{remedy} a gate such as {{metric: {SCORED_FRACTION.name}, min: {LEAST_SCORED}}}.",
            )


def notices(scorecard: Scorecard, earlier: Runs) -> Iterator[str]:
    """Point out what no gate covers, what is withheld, and what only the baseline has."""
    cells = [cell for cell in scorecard.cells if not cell.metric.startswith(SCORED_FRACTION.name)]
    gated = {cell.scenario for cell in cells if cell.policy}
    if gated and (others := [scenario.id for scenario in scorecard.scenarios if scenario.id not in gated]):
        yield f"No gate covers a score of {', '.join(others)}."
    if scorecard.baseline and not any(cell.policy for cell in cells if cell.metric.endswith(CHANGE_SUFFIX)):
        yield advised(
            "No gate covers a change from the baseline.", f"Add one on {cells[0].metric}{CHANGE_SUFFIX}."
        )
    if any(cell.withheld or cell.rounded_to for cell in scorecard.cells):
        yield _RESTRICTED
    if dropped := sorted(set(earlier) - {scenario.id for scenario in scorecard.scenarios}):
        yield f"Only the baseline has {', '.join(dropped)}."
