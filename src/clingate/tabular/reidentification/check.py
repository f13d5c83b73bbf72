"""The check of a de-identified table of real patients."""

from collections.abc import Iterator

from clingate.core.advice import advised, for_engineers
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import option
from clingate.core.scenario import SystemPlan
from clingate.core.vocabulary import Sensitivity
from clingate.io.formats import Source, read_table, source_digest
from clingate.io.other_sheets import unchecked_sheets
from clingate.measure.task import CANDIDATE, Check, Context, Dataset, Measure, check_task, given, given_run
from clingate.tabular.reidentification import metrics
from clingate.tabular.reidentification.data import Columns, read_released
from clingate.tabular.reidentification.run import METHOD, class_run


def table_check(file: Source, columns: Columns, sheet: str | None, sensitivity: Sensitivity) -> Check:
    """Read a table, sort its patients into classes, and state their scenario."""
    table = read_table(file, expect=columns.names(), sheet=sheet)
    released = read_released(table, columns)
    doubts, faults = unchecked_sheets(file, table, chosen=sheet is not None)
    restricted, rows, patients = (
        sensitivity == "restricted",
        len(released.patients),
        released.patients.max() + 1,
    )
    size = f"{count_text(patients, restricted=restricted)} patients"
    if rows > patients and not (restricted and is_small(patients, rows - patients)):
        size += f" in {rows:,} rows"
    facts = [("Released", size), *columns.facts()]
    notices: list[str] = []
    if columns.patient is None:
        notices.append(
            advised("Each row counts as one patient.", f"If patients repeat, use {option('--patient')}.")
        )
    if columns.secret is None:
        notices.append(
            for_engineers(
                f"More input would unlock more: {option('--secret COL')} for what a class gives away."
            )
        )
    return Check(
        id="tabular_user/table",
        title="A de-identified table",
        task=TABLE_CHECK,
        sensitivity=sensitivity,
        dataset=Dataset(
            columns,
            file.name,
            source_digest(file),
            facts=tuple(facts),
            notes=(*released.notes, *doubts, METHOD),
        ),
        systems={"table": (CANDIDATE, given(class_run(released)))},
        notices=tuple(notices),
        problems=(*released.problems, *faults),
    )


def _measures(check: Check, _system: SystemPlan, _context: Context) -> Iterator[Measure]:
    return metrics.measures(secret=check.dataset.content.secret is not None)


TABLE_CHECK = check_task("reidentification", measures=_measures, run=given_run, about=metrics.ABOUT)
