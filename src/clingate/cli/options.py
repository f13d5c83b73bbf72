"""The options that several commands take, each declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from clingate.tabular.outcomes.settings import OutcomeSettings
    from clingate.tabular.prediction.check import PredictionInputs


class Declared(StrEnum):
    """The choices of --sensitivity."""

    restricted = "restricted"
    open = "open"
    simulated = "simulated"


def value_option(metavar: str, text: str) -> typer.models.OptionInfo:
    """Declare an option that takes a value, and is named after its parameter."""
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=text)
    return option


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as a parameter. typer sees its fields, and the command gets it whole."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for outer in own
        for parameter in (members[outer.name].values() if outer.name in groups else [outer])
    ]

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in members[name]})
        command(**given)

    # Whatever unwraps the command must still find the flat signature.
    del grouped.__wrapped__
    vars(grouped)["__signature__"] = inspect.Signature(flat)
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return grouped


OUT = Path("reports")
EventOption = Annotated[
    str | None, value_option("VALUE", "The label's value for an event. Needed unless that is 1, yes or true.")
]
OutcomeOption = Annotated[
    str | None,
    value_option("KIND", "The kind of outcome: binary (the default), survival, regression or multiclass."),
]
TimeOption = Annotated[
    str | None, value_option("COL", "The time of the event or of censoring. It implies --outcome survival.")
]
HorizonOption = Annotated[
    list[float] | None,
    value_option("T", "The time by which risks are predicted, in the unit of --time. Repeatable."),
]
CompetingOption = Annotated[
    list[str] | None, value_option("VALUE", "The label's value for a competing event. Repeatable.")
]
GroupOption = Annotated[
    list[str] | None,
    value_option(
        "COL",
        "A column to check fairness by. It may be crossed (sex*race) or banded (age:40,65). Repeatable.",
    ),
]
RiskFactorOption = Annotated[
    list[str] | None,
    value_option(
        "COL",
        "A group or site column between whose levels the true risk differs, so that its error "
        "rates are only reported. A column named like age is one already. Repeatable.",
    ),
]
PatientOption = Annotated[
    str | None,
    value_option(
        "COL", "The column that names the patient, so that intervals allow for several rows of one patient."
    ),
]
SheetOption = Annotated[str | None, value_option("NAME", "The sheet of a workbook.")]
SensitivityOption = Annotated[
    Declared, typer.Option(help="For restricted data, reports hide rows, text and counts of 1 to 10.")
]
ThresholdsOption = Annotated[
    Path | None, value_option("FILE", "The gates and waivers. Default: the shipped ones.")
]
StrictOption = Annotated[bool, typer.Option("--strict", help="Ignore waivers.")]
OutOption = Annotated[Path, value_option("DIR", "The output folder.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Print every cell, finding and note before the summary.")
]


@dataclass(frozen=True)
class CheckOptions:
    """The options of every check."""

    category: Annotated[
        list[str] | None,
        value_option("COL", "A column that holds codes, whatever they look like. Repeatable."),
    ] = None
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="What reports, gates and waivers call the system."),
    ] = None
    intended_use: Annotated[
        str, value_option("TEXT", "What the system is for, as the report's first page states it.")
    ] = ""
    sensitivity: SensitivityOption = Declared.restricted
    thresholds: ThresholdsOption = None
    strict: StrictOption = False
    out: OutOption = OUT
    verbose: VerboseOption = False


@dataclass(frozen=True)
class PredictionOptions:
    """The options that describe a table of predictions, for `check predictions` and `init --from`."""

    label: Annotated[
        str | None,
        value_option("COL", "The outcome. With neither this nor --score, the file's columns are listed."),
    ] = None
    score: Annotated[
        list[str] | None,
        value_option(
            "COL",
            "The prediction. Repeat it for rival models. For one model with several outputs, repeat"
            " it as CLASS=COL or HORIZON=COL.",
        ),
    ] = None
    event: EventOption = None
    outcome: OutcomeOption = None
    time: TimeOption = None
    horizon: HorizonOption = None
    competing: CompetingOption = None
    ranking: Annotated[
        bool,
        typer.Option(
            "--ranking", help="The scores only rank the patients, as points do. Calibration is not measured."
        ),
    ] = False
    weight: Annotated[str | None, value_option("COL", "Each row's sampling weight.")] = None
    id: Annotated[str | None, value_option("COL", "The column that names each row. --baseline needs it.")] = (
        None
    )
    patient: PatientOption = None
    group: GroupOption = None
    site: Annotated[
        str | None, value_option("COL", "The column of the hospital or centre. Each site is screened.")
    ] = None
    risk_factor: RiskFactorOption = None
    where: Annotated[
        list[str] | None,
        value_option(
            "FILTER", "Keep only the rows that meet it: COL=VALUE, COL>=65 or 'COL in (A, B)'. Repeatable."
        ),
    ] = None
    join: Annotated[list[Path] | None, value_option("FILE", "A table whose columns to add. Repeatable.")] = (
        None
    )
    on: Annotated[
        list[str] | None,
        value_option("COL", "The key column of the joins. Give it once for all, or once for each --join."),
    ] = None
    describe: Annotated[
        list[str] | None,
        value_option("COL", "A column to add to the report's table of patient characteristics. Repeatable."),
    ] = None
    cutoff: Annotated[
        float | None, value_option("P", "The risk from which a patient is flagged. Default: the event rate.")
    ] = None
    baseline: Annotated[
        Path | None,
        value_option("FILE", "An earlier model's predictions for the same rows. The paired change is gated."),
    ] = None
    train: Annotated[
        Path | None,
        value_option(
            "FILE", "Predictions for the training rows, with the same columns, for membership inference."
        ),
    ] = None
    sheet: SheetOption = None

    def settings(self) -> "OutcomeSettings":
        """Give what the options say of the outcome."""
        from clingate.tabular.outcomes.settings import OutcomeSettings

        horizons, competing = tuple(self.horizon or ()), tuple(self.competing or ())
        return OutcomeSettings(
            self.outcome, self.time, horizons, competing, (), self.cutoff, self.ranking, self.weight
        )

    def inputs(self, file: Path, common: CheckOptions) -> "PredictionInputs":
        """Say how to read the table. Nothing is read yet."""
        from clingate.io.filters import row_filter
        from clingate.io.joins import joins_of
        from clingate.tabular.models.prediction_file import PredictionColumns
        from clingate.tabular.outcomes.settings import with_scores
        from clingate.tabular.prediction.check import PredictionInputs

        filters = tuple(map(row_filter, self.where or ()))
        settings, scores = with_scores(self.settings(), self.score or ())
        columns = PredictionColumns(
            *(scores, self.label, self.event, self.id, self.patient, tuple(self.group or ()), self.site),
            where=filters,
            sheet=self.sheet,
            categories=tuple(common.category or ()),
            joins=joins_of(self.join or (), self.on or ()),
            describe=tuple(self.describe or ()),
        )
        risk_factors = tuple(self.risk_factor or ())
        return PredictionInputs(file, columns, settings, self.baseline, self.train, risk_factors)
