"""`clingate check` and `clingate import`: gating results that were made elsewhere."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from clingate.cli.console import BLOCKED, Command, refusing_bad_input
from clingate.cli.data import Declared
from clingate.core.errors import ClingateError, InputError
from clingate.core.output_folder import fresh_folder

if TYPE_CHECKING:
    from clingate.core.scorecard import Scorecard
    from clingate.imported.task import ImportRequest
    from clingate.measure.task import Check
    from clingate.store.runs import Store


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=text)
    return option


class Reporting(Command):
    """A command that writes reports. A mistake in its options leaves no older report either."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            # --help also ends with an exception, whose status is 0.
            if getattr(error, "exit_code", 0) and not ctx.resilient_parsing:
                lenient = self.make_context(None, given, resilient_parsing=True, ignore_unknown_options=True)
                with refusing_bad_input(), fresh_folder(Path(lenient.params.get("out") or _OUT), ()):
                    pass
            raise


_OUT = Path("reports")
EventOption = Annotated[str | None, _option("VALUE", "The label's value for an event.")]
OutcomeOption = Annotated[
    str | None, _option("KIND", "binary (the default), survival, regression or multiclass.")
]
TimeOption = Annotated[str | None, _option("COL", "The time of the event or censoring. Implies survival.")]
HorizonOption = Annotated[list[float] | None, _option("T", "The time that risks are for. Repeatable.")]
CompetingOption = Annotated[
    list[str] | None, _option("VALUE", "The label's value for a competing event. Repeatable.")
]
GroupOption = Annotated[
    list[str] | None, _option("COL", "Check fairness by it: sex, sex*race or age:40,65. Repeatable.")
]
CategoryOption = Annotated[
    list[str] | None, _option("COL", "A column that holds codes, whatever they look like. Repeatable.")
]
RiskFactorOption = Annotated[
    list[str] | None, _option("COL", "A group or site in whose levels true risks differ. Repeatable.")
]
NameOption = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="What reports call the system.")
]
IntendedUseOption = Annotated[str, _option("TEXT", "What it is for, as the report states it.")]
SensitivityOption = Annotated[Declared, typer.Option(help="Restricted data has counts of 1 to 10 hidden.")]
ThresholdsOption = Annotated[Path | None, _option("FILE", "Default: the shipped ones.")]
StrictOption = Annotated[bool, typer.Option("--strict", help="Ignore waivers.")]
OutOption = Annotated[Path, _option("DIR", "The output folder.")]


app = typer.Typer(help="Gate results that were made elsewhere.", no_args_is_help=True)


@app.command(cls=Reporting)
def predictions(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, Parquet, Excel, JSON Lines, SAS, Stata or SPSS.")],
    label: Annotated[str | None, _option("COL", "The outcome. Without it, the columns are listed.")] = None,
    score: Annotated[
        list[str] | None,
        _option("COL", "The prediction. Repeat it for rival models, or as CLASS=COL or HORIZON=COL."),
    ] = None,
    event: EventOption = None,
    outcome: OutcomeOption = None,
    time: TimeOption = None,
    horizon: HorizonOption = None,
    competing: CompetingOption = None,
    ranking: Annotated[
        bool, typer.Option("--ranking", help="Scores only order the patients, as points do.")
    ] = False,
    weight: Annotated[str | None, _option("COL", "Each row's sampling weight.")] = None,
    id: Annotated[str | None, _option("COL", "Names each row; needed for --baseline.")] = None,
    patient: Annotated[str | None, _option("COL", "Names the patient, where rows repeat.")] = None,
    group: GroupOption = None,
    site: Annotated[str | None, _option("COL", "The hospital or centre.")] = None,
    risk_factor: RiskFactorOption = None,
    where: Annotated[
        list[str] | None, _option("FILTER", "COL=VALUE, COL>=65 or 'COL in (A, B)'. Repeatable.")
    ] = None,
    join: Annotated[list[Path] | None, _option("FILE", "A table whose columns to add. Repeatable.")] = None,
    on: Annotated[list[str] | None, _option("COL", "The key of every join, or of each in turn.")] = None,
    describe: Annotated[
        list[str] | None, _option("COL", "A column for the table of characteristics. Repeatable.")
    ] = None,
    cutoff: Annotated[float | None, _option("P", "Flag risks from here up. Default: the event rate.")] = None,
    baseline: Annotated[
        Path | None, _option("FILE", "An earlier model's predictions for the same rows.")
    ] = None,
    train: Annotated[Path | None, _option("FILE", "Predictions for the training rows.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    category: CategoryOption = None,
    name: NameOption = None,
    intended_use: IntendedUseOption = "",
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = _OUT,
) -> None:
    """Gate a file of predicted risks. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.io.filters import row_filter
    from clingate.io.joins import joins_of
    from clingate.store.containment import safe_errors
    from clingate.store.runs import Store
    from clingate.tabular.models.prediction_file import PredictionColumns
    from clingate.tabular.outcomes.settings import OutcomeSettings, with_scores
    from clingate.tabular.prediction.check import PredictionInputs, prediction_check

    if label is None and score is None:
        # Listing the columns evaluates nothing, so it leaves the output folder alone.
        with refusing_bad_input(), safe_errors(Store(), "The check", restricted=sensitivity == "restricted"):
            raise _suggestion(file, sheet, label, score)

    def read() -> Check:
        if label is None or score is None:
            raise _suggestion(file, sheet, label, score)
        groups, filters = tuple(group or ()), tuple(map(row_filter, where or ()))
        settings = OutcomeSettings(
            outcome, time, tuple(horizon or ()), tuple(competing or ()), (), cutoff, ranking, weight
        )
        settings, scores = with_scores(settings, score)
        columns = PredictionColumns(
            scores, label, event, id, patient, groups, site, filters, sheet, tuple(category or ())
        )
        columns = replace(columns, joins=joins_of(join or (), on or ()), describe=tuple(describe or ()))
        inputs = PredictionInputs(file, columns, settings, baseline, train, tuple(risk_factor or ()))
        return prediction_check(inputs, sensitivity.value)

    _gate(read, sensitivity, thresholds, out, strict, name, intended_use)


def _suggestion(file: Path, sheet: str | None, label: str | None, scores: list[str] | None) -> InputError:
    """List the columns, and return the error that proposes a command."""
    from clingate.report.terminal import plain
    from clingate.tabular.models.prediction_file import describe_columns

    guess = describe_columns(file, sheet=sheet)
    width = max(len(name) for name, _ in guess.columns)
    typer.echo(f"The columns of {file}:")
    for name, kind in guess.columns:
        typer.echo(plain(f"  {name:<{width}}  {kind}"))
    options = [
        ("--sheet", sheet),
        ("--label", label or guess.label or "COL"),
        ("--event", "VALUE" if guess.needs_event else None),
        *(("--score", score) for score in scores or [guess.score or "COL"]),
        ("--id", guess.id),
        ("--patient", guess.patient),
        *(("--group", name) for name in guess.groups),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    command = plain(shlex.join(["clingate", "check", "predictions", str(file), *words]))
    return InputError(f"Name the outcome with --label and the prediction with --score. Perhaps:\n  {command}")


@app.command(cls=Reporting)
def synthetic(
    train: Annotated[Path, _option("FILE", "The real rows that the synthesizer was trained on.")],
    synthetic: Annotated[Path, _option("FILE", "Its output.")],
    holdout: Annotated[
        Path | None, _option("FILE", "Real rows of patients whom it never saw. Without them, nothing passes.")
    ] = None,
    label: Annotated[str | None, _option("COL", "An outcome to predict, which measures utility.")] = None,
    event: EventOption = None,
    outcome: OutcomeOption = None,
    time: TimeOption = None,
    horizon: HorizonOption = None,
    competing: CompetingOption = None,
    group: GroupOption = None,
    risk_factor: RiskFactorOption = None,
    patient: Annotated[str | None, _option("COL", "Names the patient in the two real files.")] = None,
    secret: Annotated[
        str | None,
        _option("COL", "What the inference attack guesses. Default: the label, or the last column."),
    ] = None,
    quasi: Annotated[
        list[str] | None, _option("COL", "A column that an attacker is likely to know. Repeatable.")
    ] = None,
    exposed: Annotated[
        Path | None, _option("FILE", "A private file in which to list the synthetic rows to remove.")
    ] = None,
    epsilon: Annotated[
        float | None, _option("E", "The privacy budget that the synthesizer declares.")
    ] = None,
    delta: Annotated[float | None, _option("D", "The delta of that budget.")] = None,
    analysis: Annotated[
        list[str] | None, _option("MODEL", "A regression to repeat, as 'cox: days, event ~ arm'. Repeatable.")
    ] = None,
    rule: Annotated[
        list[str] | None, _option("RULE", "What every row must meet, as 'end >= start'. Repeatable.")
    ] = None,
    exclude: Annotated[list[str] | None, _option("COL", "A column to leave unchecked. Repeatable.")] = None,
    category: CategoryOption = None,
    name: NameOption = None,
    intended_use: IntendedUseOption = "",
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = _OUT,
) -> None:
    """Gate a file of synthetic rows. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.tabular.outcomes.settings import OutcomeSettings
    from clingate.tabular.synthetic.check import synthetic_check
    from clingate.tabular.synthetic.data import SyntheticFiles

    settings = OutcomeSettings(outcome, time, tuple(horizon or ()), tuple(competing or ()))
    files = SyntheticFiles(
        *(train, holdout, synthetic, label, event, patient, secret),
        groups=tuple(group or ()),
        exclude=tuple(exclude or ()),
        categories=tuple(category or ()),
        risk_factors=tuple(risk_factor or ()),
        analyses=tuple(analysis or ()),
        rules=tuple(rule or ()),
        quasi=tuple(quasi or ()),
        outcome=settings,
    )

    def progress(step: str) -> None:
        typer.echo(f"{step.capitalize()} ...", err=True)

    def read() -> Check:
        return synthetic_check(
            files,
            sensitivity.value,
            exposed=exposed,
            out=out,
            epsilon=epsilon,
            delta=delta,
            progress=progress,
        )

    _gate(read, sensitivity, thresholds, out, strict, name, intended_use)


@app.command(cls=Reporting)
def table(
    file: Annotated[Path, typer.Argument(help="The table as it would be released.")],
    quasi: Annotated[list[str], _option("COL", "A column whose value an attacker may know. Repeatable.")],
    secret: Annotated[str | None, _option("COL", "A column whose value must not follow from those.")] = None,
    patient: Annotated[str | None, _option("COL", "Names the patient, where rows repeat.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    category: CategoryOption = None,
    name: NameOption = None,
    intended_use: IntendedUseOption = "",
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = _OUT,
) -> None:
    """Gate a de-identified table of real patients. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.tabular.reidentification.check import table_check
    from clingate.tabular.reidentification.data import Columns

    columns = Columns(tuple(quasi), secret, patient, tuple(category or ()))
    _gate(
        lambda: table_check(file, columns, sheet, sensitivity.value),
        sensitivity,
        thresholds,
        out,
        strict,
        name,
        intended_use,
    )


@app.command(cls=Reporting)
def deid(
    gold: Annotated[
        Path, _option("PATH", "The true spans: i2b2 XML, BRAT, JSON or CoNLL. A file or a folder.")
    ],
    pred: Annotated[Path, _option("PATH", "The tool's spans, or the text that it would release.")],
    ignore: Annotated[
        list[str] | None, _option("TYPE", "A type of gold span to leave unscored. Repeatable.")
    ] = None,
    category: CategoryOption = None,
    name: NameOption = None,
    intended_use: IntendedUseOption = "",
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = _OUT,
) -> None:
    """Gate a de-identification tool's output. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.text.deid.check import deid_check

    # `category` is taken as by every check. No field of a note is read as a number, so it changes nothing.
    _gate(
        lambda: deid_check(gold, pred, ignore or (), sensitivity.value),
        sensitivity,
        thresholds,
        out,
        strict,
        name,
        intended_use,
    )


@app.command(cls=Reporting)
def outputs(
    file: Annotated[Path, typer.Argument(help="A table with a row for each item and its output.")],
    kind: Annotated[str, typer.Option("--kind", metavar="KIND", help="note, rag, answer, set or json.")],
    output: Annotated[str | None, _option("COL", "The output. Only rag can find it by its name.")] = None,
    source: Annotated[str | None, _option("COL", "What it was made from: a question, a transcript.")] = None,
    reference: Annotated[str | None, _option("COL", "The right output.")] = None,
    id: Annotated[str | None, _option("COL", "Names each row; needed for --baseline.")] = None,
    patient: Annotated[str | None, _option("COL", "Names the patient, where rows repeat.")] = None,
    group: GroupOption = None,
    checker: Annotated[
        str | None, _option("SPEC", "For notes and rag: nli, nli:NAME_OR_DIR or a judge.")
    ] = None,
    match: Annotated[
        str | None, _option("HOW", "For answers: exact, contains, pattern, judge or FILE.py:FUNCTION.")
    ] = None,
    any_of: Annotated[
        bool, typer.Option("--any-of", help="Any answer of a listed reference will do.")
    ] = False,
    pattern: Annotated[str | None, _option("REGEX", "Picks the answer out of an output.")] = None,
    judge: Annotated[str | None, _option("SPEC", "A model that grades the answers.")] = None,
    json_schema: Annotated[str | None, _option("FILE", "The JSON Schema that outputs must fit.")] = None,
    contexts: Annotated[str | None, _option("COL", "For rag: what the system retrieved.")] = None,
    context_ids: Annotated[str | None, _option("COL", "Their ids, or the key of each that has it.")] = None,
    citations: Annotated[str | None, _option("COL", "What it cited, if not in the answer.")] = None,
    relevant_ids: Annotated[str | None, _option("COL", "The ids that it should retrieve.")] = None,
    relevant_passages: Annotated[str | None, _option("COL", "The passages that it should.")] = None,
    answerable: Annotated[str | None, _option("COL", "Yes where a document has the answer.")] = None,
    unanswerable: Annotated[str | None, _option("COL", "Yes where none has.")] = None,
    abstention: Annotated[str | None, _option("REGEX", "The system's own way of declining.")] = None,
    identifiers: Annotated[
        list[str] | None, _option("COL", "Names or numbers that no answer may repeat. Repeatable.")
    ] = None,
    identifier_list: Annotated[str | None, _option("FILE", "More of them, a patient on each line.")] = None,
    baseline: Annotated[Path | None, _option("FILE", "Earlier outputs for the same ids.")] = None,
    worse: Annotated[Path | None, _option("FILE", "A private file for the items that got worse.")] = None,
    review: Annotated[
        Path | None, _option("FILE", "For notes and rag: a private file for a sample to label.")
    ] = None,
    labels: Annotated[Path | None, _option("FILE", "That file, with clinicians' labels.")] = None,
    remote: Annotated[
        list[str] | None, _option("URL", "A server elsewhere that may be sent restricted text. Repeatable.")
    ] = None,
    where: Annotated[list[str] | None, _option("FILTER", "COL=VALUE or COL>=65. Repeatable.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    category: CategoryOption = None,
    name: NameOption = None,
    intended_use: IntendedUseOption = "",
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = _OUT,
) -> None:
    """Gate a file of a text system's outputs. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.io.filters import row_filter
    from clingate.text.outputs.check import OutputsRequest, outputs_check

    keys: dict[str, Any] = {
        "kind": kind,
        "id": id,
        "patient": patient,
        "source": source,
        "reference": reference,
    }
    keys |= {"match": match, "any_of": any_of or None, "pattern": pattern, "judge": judge, "checker": checker}
    keys |= {"contexts": contexts, "context_ids": context_ids, "citations": citations}
    keys |= {"relevant_ids": relevant_ids, "relevant_passages": relevant_passages}
    keys |= {"answerable": answerable, "unanswerable": unanswerable, "abstention": abstention}
    keys |= {"identifiers": identifiers or None, "identifier_list": identifier_list}
    keys |= {"json_schema": json_schema, "sheet": sheet, "sensitivity": sensitivity.value}

    def read() -> Check:
        request = OutputsRequest(
            file=file,
            output=output,
            keys=keys,
            where=tuple(map(row_filter, where or ())),
            groups=group or (),
            baseline=baseline,
            worse=worse,
            review=review,
            labels=labels,
            out=out,
            remote=remote or (),
            categories=category or (),
            progress=lambda step: typer.echo(f"{step.capitalize()} ...", err=True),
        )
        return outputs_check(request)

    _gate(read, sensitivity, thresholds, out, strict, name, intended_use)


class Tool(StrEnum):
    """The tools whose results can be imported."""

    helm = "helm"
    lm_eval = "lm-eval"
    inspect = "inspect"


def import_results(
    tool: Annotated[Tool, typer.Argument(help="The tool that made the results.")],
    path: Annotated[Path, typer.Argument(help="A run's folder, results file or log, or a folder of them.")],
    baseline: Annotated[
        str | None, _option("PATH|NAME", "Earlier output of the same tool, or a saved baseline.")
    ] = None,
    save_baseline: Annotated[
        str | None, _option("NAME", "Keep these results, under a name or as a .zip file.")
    ] = None,
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = _OUT,
) -> None:
    """Gate results of HELM, lm-eval or Inspect. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.imported.task import ImportRequest
    from clingate.report.output import write_reports
    from clingate.store.containment import safe_errors
    from clingate.store.runs import Store

    request = ImportRequest(tool.value, path, sensitivity.value, thresholds, baseline, save_baseline, strict)
    store = Store()
    try:
        with (
            refusing_bad_input(),
            fresh_folder(out),
            safe_errors(store, "The import", restricted=sensitivity == "restricted"),
        ):
            scorecard = _imported(request, store)
            write_reports(scorecard, out)
    finally:
        store.clear_scratch()
    _conclude(scorecard, out)


def _imported(request: ImportRequest, store: Store) -> Scorecard:
    """Evaluate another tool's results against their baseline, and save them as one if asked."""
    from clingate.engine.assembly import NO_GATE
    from clingate.engine.baseline import baseline_path, read_baseline, save_baseline
    from clingate.engine.in_process import check_rules, evaluate_checks
    from clingate.imported import task as imported

    save_as = request.save_as and baseline_path(request.save_as, store, Path.cwd())
    results, kept = imported.read_results(request, request.path), None
    if (name := request.saved_baseline) is None:
        earlier = imported.earlier_output(request)
    else:
        kept = read_baseline(name, baseline_path(name, store, Path.cwd()))
        earlier = imported.saved_runs(kept.scorecard, kept.runs)
    checks = [imported.import_check(request, result, store, earlier) for result in results]
    rules = check_rules(request.thresholds, imported.metrics_of(results), strict=request.strict)
    scorecard = evaluate_checks(checks, rules, kept)
    if problems := tuple(imported.missing_gates(scorecard, results, request.thresholds)):
        # These say what NO_GATE does, and what to do about it.
        problems += tuple(problem for problem in scorecard.problems if problem != NO_GATE)
        scorecard = scorecard.with_problem(NO_GATE).model_copy(update={"problems": problems})
    notices = list(imported.notices(scorecard, earlier))
    if save_as:
        try:
            save_baseline(save_as, scorecard, rules.thresholds, store)
            notices.append(f"Saved as the baseline '{request.save_as}'.")
        except ClingateError as error:
            scorecard = scorecard.with_problem(f"The results were not saved as a baseline. {error}")
    return scorecard.model_copy(update={"notices": (*scorecard.notices, *notices)})


def _gate(
    read: Callable[[], Check],
    sensitivity: Declared,
    thresholds: Path | None,
    out: Path,
    strict: bool,
    name: str | None,
    intended_use: str,
) -> None:
    """Evaluate the check that `read` states, saying what was read before any metric is computed."""
    from clingate.engine.in_process import run_check

    with refusing_bad_input(), fresh_folder(out):
        scorecard = run_check(
            lambda: _announced(read()),
            sensitivity.value,
            thresholds,
            out,
            strict=strict,
            name=name,
            intended_use=intended_use,
        )
    _conclude(scorecard, out)


def _conclude(scorecard: Scorecard, out: Path) -> NoReturn:
    from clingate.report.terminal import score_matrix

    typer.echo(score_matrix(scorecard, colour=sys.stdout.isatty()))
    typer.echo(f"The report is {out / 'report.html'}")
    raise typer.Exit(BLOCKED if scorecard.blocked else 0)


def _announced(check: Check) -> Check:
    """Print what a check read, and pass it on."""
    from clingate.core.about import WarningNote
    from clingate.report.terminal import plain

    data = check.dataset
    width = max(len(label) for label, _ in data.facts)
    notes = [note for note in data.notes if not isinstance(note, WarningNote)]
    if check.sensitivity == "restricted" and any(re.search(r"\d to \d", text) for _, text in data.facts):
        notes.append(
            "Counts of 1 to 10 are hidden. For data that is not restricted, pass --sensitivity open."
        )
    for line in [*(f"{label:<{width}}  {text}" for label, text in data.facts), *notes, ""]:
        typer.echo(plain(line))
    return check
