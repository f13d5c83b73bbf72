"""`clingate check` and `clingate import`: gating results that were made elsewhere."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clingate.cli.console import refusing_bad_input
from clingate.cli.gate import Reporting as Reporting
from clingate.cli.gate import conclude, gate, suggestion
from clingate.cli.options import (
    OUT,
    CheckOptions,
    CompetingOption,
    Declared,
    EventOption,
    GroupOption,
    HorizonOption,
    OutcomeOption,
    OutOption,
    PatientOption,
    PredictionOptions,
    RiskFactorOption,
    SensitivityOption,
    SheetOption,
    StrictOption,
    ThresholdsOption,
    TimeOption,
    VerboseOption,
    value_option,
    with_option_groups,
)
from clingate.core.errors import ClingateError, InputError
from clingate.core.output_folder import fresh_folder

if TYPE_CHECKING:
    from clingate.core.scorecard import Scorecard
    from clingate.imported.task import ImportRequest
    from clingate.measure.task import Check, Progress
    from clingate.store.runs import Store

app = typer.Typer(help="Gate results that were made elsewhere.", no_args_is_help=True)


@app.command(cls=Reporting)
@with_option_groups
def predictions(
    file: Annotated[
        Path, typer.Argument(help="The table: CSV, TSV, Parquet, Excel, JSON Lines, SAS, Stata or SPSS.")
    ],
    table: PredictionOptions,
    common: CheckOptions,
) -> None:
    """Gate a file of predicted risks. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.store.containment import safe_errors
    from clingate.store.runs import Store
    from clingate.tabular.prediction.check import prediction_check

    command, restricted = ("check", "predictions"), common.sensitivity == "restricted"
    if table.label is None and table.score is None:
        # Listing the columns evaluates nothing, so it leaves the output folder alone.
        with refusing_bad_input(), safe_errors(Store(), "The check", restricted=restricted):
            raise suggestion(command, file, table)

    def read(_progress: "Progress") -> "Check":
        if table.label is None or table.score is None:
            raise suggestion(command, file, table)
        return prediction_check(table.inputs(file, common), common.sensitivity.value)

    gate(read, common)


@app.command(cls=Reporting)
@with_option_groups
def synthetic(
    train: Annotated[Path, value_option("FILE", "The real rows that the synthesizer was trained on.")],
    synthetic: Annotated[Path, value_option("FILE", "The synthetic rows.")],
    holdout: Annotated[
        Path | None,
        value_option(
            "FILE", "Real rows of patients whom the synthesizer never saw. Without them, nothing passes."
        ),
    ] = None,
    label: Annotated[
        str | None,
        value_option("COL", "An outcome to predict. Without it, the utility for prediction is not measured."),
    ] = None,
    event: EventOption = None,
    outcome: OutcomeOption = None,
    time: TimeOption = None,
    horizon: HorizonOption = None,
    competing: CompetingOption = None,
    group: GroupOption = None,
    risk_factor: RiskFactorOption = None,
    patient: Annotated[
        str | None, value_option("COL", "The column that names the patient in the two real files.")
    ] = None,
    secret: Annotated[
        str | None,
        value_option("COL", "What the inference attack guesses. Default: the label, or the last column."),
    ] = None,
    quasi: Annotated[
        list[str] | None,
        value_option(
            "COL", "A column that an attacker is likely to know. It adds linkage attacks. Repeatable."
        ),
    ] = None,
    exposed: Annotated[
        Path | None, value_option("FILE", "A private file in which to list the synthetic rows to remove.")
    ] = None,
    epsilon: Annotated[
        float | None,
        value_option("E", "The privacy budget that the synthesizer declares. It is gated, and not verified."),
    ] = None,
    delta: Annotated[float | None, value_option("D", "The delta of that budget.")] = None,
    analysis: Annotated[
        list[str] | None,
        value_option(
            "MODEL",
            "A regression to fit to the real and the synthetic rows, such as 'cox: days, event ~ "
            "arm'. Its first term is gated. Repeatable.",
        ),
    ] = None,
    rule: Annotated[
        list[str] | None,
        value_option("RULE", "A condition that every row must meet, such as 'end >= start'. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, value_option("COL", "A column to leave unchecked. Repeatable.")
    ] = None,
    *,
    common: CheckOptions,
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
        categories=tuple(common.category or ()),
        risk_factors=tuple(risk_factor or ()),
        analyses=tuple(analysis or ()),
        rules=tuple(rule or ()),
        quasi=tuple(quasi or ()),
        outcome=settings,
    )

    def read(progress: "Progress") -> "Check":
        return synthetic_check(
            files,
            common.sensitivity.value,
            exposed=exposed,
            out=common.out,
            epsilon=epsilon,
            delta=delta,
            progress=progress,
        )

    gate(read, common)


@app.command(cls=Reporting)
@with_option_groups
def table(
    file: Annotated[Path, typer.Argument(help="The table as it would be released.")],
    quasi: Annotated[
        list[str], value_option("COL", "A column whose value an attacker may know. Repeatable.")
    ],
    secret: Annotated[
        list[str] | None,
        value_option(
            "COL", "A column, such as a diagnosis, whose value must not follow from the --quasi columns."
        ),
    ] = None,
    patient: PatientOption = None,
    sheet: SheetOption = None,
    *,
    common: CheckOptions,
) -> None:
    """Gate a de-identified table of real patients. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.tabular.reidentification.check import table_check
    from clingate.tabular.reidentification.data import Columns

    def read(_progress: "Progress") -> "Check":
        if len(set(secret or ())) > 1:
            raise InputError("--secret takes one column. Run the check once for each secret.")
        columns = Columns(tuple(quasi), secret[0] if secret else None, patient, tuple(common.category or ()))
        return table_check(file, columns, sheet, common.sensitivity.value)

    gate(read, common)


@app.command(cls=Reporting)
@with_option_groups
def deid(
    gold: Annotated[
        Path, value_option("PATH", "The true spans: i2b2 XML, BRAT, JSON or CoNLL. A file or a folder.")
    ],
    pred: Annotated[Path, value_option("PATH", "The tool's spans, or the text that it would release.")],
    ignore: Annotated[
        list[str] | None,
        value_option("TYPE", "A type of gold span that counts neither for nor against the tool. Repeatable."),
    ] = None,
    flagged: Annotated[
        Path | None,
        value_option("FILE", "A private file in which to list every missed identifier and false alarm."),
    ] = None,
    *,
    common: CheckOptions,
) -> None:
    """Gate a de-identification tool's output. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.text.deid.check import deid_check

    def read(_progress: "Progress") -> "Check":
        return deid_check(gold, pred, ignore or (), common.sensitivity.value, flagged=flagged, out=common.out)

    # --category is taken as by every check. No field of a note is read as a number, so it changes nothing.
    gate(read, common)


@app.command(cls=Reporting)
@with_option_groups
def outputs(
    file: Annotated[Path, typer.Argument(help="A table with a row for each item and its output.")],
    kind: Annotated[
        str,
        typer.Option("--kind", metavar="KIND", help="The kind of output: note, rag, answer, set or json."),
    ],
    output: Annotated[
        str | None,
        value_option(
            "COL", "The column of outputs. For rag, a column with a usual name is found without it."
        ),
    ] = None,
    source: Annotated[
        str | None, value_option("COL", "What each output was made from, such as a question or a transcript.")
    ] = None,
    reference: Annotated[
        str | None, value_option("COL", "The column of right outputs. note, json and rag can do without it.")
    ] = None,
    id: Annotated[
        str | None, value_option("COL", "The column that names each row. --baseline needs it.")
    ] = None,
    patient: PatientOption = None,
    group: GroupOption = None,
    checker: Annotated[
        str | None,
        value_option(
            "SPEC", "For note and rag: what checks each claim. nli, nli:NAME_OR_DIR or a judge's SPEC."
        ),
    ] = None,
    match: Annotated[
        str | None,
        value_option(
            "HOW",
            "How an answer is compared with its reference: exact, contains, pattern, judge or "
            "FILE.py:FUNCTION. Default: exact, or contains for rag.",
        ),
    ] = None,
    any_of: Annotated[
        bool,
        typer.Option("--any-of", help="Where a reference lists several answers, any one of them is right."),
    ] = False,
    pattern: Annotated[
        str | None, value_option("REGEX", "A regular expression that picks the answer out of an output.")
    ] = None,
    judge: Annotated[str | None, value_option("SPEC", "A model that grades the answers.")] = None,
    json_schema: Annotated[str | None, value_option("FILE", "The JSON Schema that outputs must fit.")] = None,
    contexts: Annotated[str | None, value_option("COL", "For rag: what the system retrieved.")] = None,
    context_ids: Annotated[
        str | None,
        value_option("COL", "For rag: the contexts' ids, or the key under which each context has its id."),
    ] = None,
    citations: Annotated[
        str | None, value_option("COL", "For rag: what the system cited, if that is not in the answer.")
    ] = None,
    relevant_ids: Annotated[
        str | None, value_option("COL", "For rag: the ids that should be retrieved.")
    ] = None,
    relevant_passages: Annotated[
        str | None, value_option("COL", "For rag: the passages that should be retrieved.")
    ] = None,
    answerable: Annotated[
        str | None, value_option("COL", "For rag: says yes where some document has the answer.")
    ] = None,
    unanswerable: Annotated[
        str | None, value_option("COL", "For rag: says yes where no document has the answer.")
    ] = None,
    abstention: Annotated[
        str | None, value_option("REGEX", "For rag: the system's own way of declining to answer.")
    ] = None,
    identifiers: Annotated[
        list[str] | None,
        value_option("COL", "For rag: names or numbers that no answer may repeat. Repeatable."),
    ] = None,
    identifier_list: Annotated[
        str | None, value_option("FILE", "For rag: more such identifiers, with a patient on each line.")
    ] = None,
    baseline: Annotated[
        Path | None, value_option("FILE", "Earlier outputs for the same ids. The paired change is gated.")
    ] = None,
    worse: Annotated[
        Path | None,
        value_option("FILE", "A private file in which to list the items that got worse than the baseline."),
    ] = None,
    flagged: Annotated[
        Path | None,
        value_option(
            "FILE",
            "For note and rag: a private file in which to list every flagged claim and omitted fact. "
            "It is not for those who label the --review sample.",
        ),
    ] = None,
    review: Annotated[
        Path | None,
        value_option(
            "FILE", "For note and rag: a private file in which to write a sample for people to label."
        ),
    ] = None,
    labels: Annotated[
        Path | None, value_option("FILE", "A file that --review wrote, with people's labels filled in.")
    ] = None,
    remote: Annotated[
        list[str] | None,
        value_option("URL", "A server on another machine that may be sent restricted text. Repeatable."),
    ] = None,
    where: Annotated[
        list[str] | None,
        value_option("FILTER", "Keep only the rows that meet it: COL=VALUE or COL>=65. Repeatable."),
    ] = None,
    sheet: SheetOption = None,
    *,
    common: CheckOptions,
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
    keys |= {"json_schema": json_schema, "sheet": sheet, "sensitivity": common.sensitivity.value}

    def read(progress: "Progress") -> "Check":
        request = OutputsRequest(
            file=file,
            output=output,
            keys=keys,
            where=tuple(map(row_filter, where or ())),
            groups=group or (),
            baseline=baseline,
            worse=worse,
            flagged=flagged,
            review=review,
            labels=labels,
            out=common.out,
            remote=remote or (),
            categories=common.category or (),
            progress=progress,
        )
        return outputs_check(request)

    gate(read, common)


class Tool(StrEnum):
    """The tools whose results can be imported."""

    helm = "helm"
    lm_eval = "lm-eval"
    inspect = "inspect"


def import_results(
    tool: Annotated[Tool, typer.Argument(help="The tool that made the results.")],
    path: Annotated[Path, typer.Argument(help="A run's folder, results file or log, or a folder of them.")],
    baseline: Annotated[
        str | None, value_option("PATH|NAME", "Earlier output of the same tool, or a saved baseline.")
    ] = None,
    save_baseline: Annotated[
        str | None, value_option("NAME", "Keep these results, under a name or as a .zip file.")
    ] = None,
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    strict: StrictOption = False,
    out: OutOption = OUT,
    verbose: VerboseOption = False,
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
    conclude(scorecard, out, verbose=verbose)


def _imported(request: "ImportRequest", store: "Store") -> "Scorecard":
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
            save_baseline(save_as, scorecard, rules.thresholds, store, kept)
            notices.append(f"Saved as the baseline '{request.save_as}'.")
        except ClingateError as error:
            scorecard = scorecard.with_problem(f"The results were not saved as a baseline. {error}")
    return scorecard.model_copy(update={"notices": (*scorecard.notices, *notices)})
