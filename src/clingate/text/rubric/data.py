"""The keys of a `rubric` scenario, and the rubrics and labels that it can name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from clingate.core.record import ConfigModel, Text, config_error, name_or
from clingate.core.scenario import ByProfile, DataSource, Scenario, by_profile
from clingate.core.vocabulary import OWN_DATA, Profile, Sensitivity
from clingate.io.folders import locate
from clingate.io.open_data import data_sets
from clingate.llm.judges import Judge
from clingate.measure.task import source_name
from clingate.text.rubric import files
from clingate.text.rubric.files import Labelled, Rubrics

DEMO = "rubric-demo"
DEMO_JUDGE = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
# Name -> its title, and its entry in the registry.
_RUBRICS: Mapping[str, tuple[str, str | None]] = {
    DEMO: ("Health questions with rubrics, model-written and not reviewed by clinicians", None),
    "healthbench": ("HealthBench", "healthbench"),
    "healthbench:hard": ("HealthBench Hard", "healthbench"),
    "healthbench:consensus": ("HealthBench Consensus", "healthbench"),
    "amega": ("AMEGA", "amega"),
}
_LABELS: Mapping[str, tuple[str, str | None]] = {
    "healthbench-meta": ("HealthBench's meta-evaluation", "healthbench"),
    "mts-dialog-scores": ("MTS-Dialog's scored summaries", "mts-dialog"),
}


class OwnFile(ConfigModel):
    """A file of rubrics, or of people's labels.

    Parameters
    ----------
    file
        The table, in any format.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    file: str
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None


RubricData = Annotated[str | OwnFile, name_or(OwnFile, _RUBRICS, "{file: ...}")]
LabelData = Annotated[str | OwnFile, name_or(OwnFile, _LABELS, "{file: ...}")]
_Content = TypeVar("_Content")
_Count = Annotated[int, Field(ge=1)]
_SAMPLING_TEMPERATURE = 0.5


def source_of(
    data: str | OwnFile, reader: Callable[[str | OwnFile, Path], _Content]
) -> DataSource[[Path], _Content]:
    """Describe the rubrics or labels that `data` names. `reader` is `load_rubrics` or `load_labels`."""
    load = partial(reader, data)
    if isinstance(data, OwnFile):
        return DataSource(data.title or Path(data.file).name, data.sensitivity, "", load)
    title, registered = {**_RUBRICS, **_LABELS}[data]
    if registered is None:
        return DataSource(title, "simulated", "", load)
    return DataSource(title, "open", data_sets()[registered].citation, load)


def load_rubrics(data: str | OwnFile, root: Path = Path()) -> Rubrics:
    """Read the rubrics that `data` names."""
    if isinstance(data, OwnFile):
        return files.read_rubrics(locate(data.file, root), data.sheet)
    if data == DEMO:
        return files.read_rubrics(Path(__file__).with_name("demo.csv"))
    return files.amega() if data == "amega" else files.healthbench(data.partition(":")[2] or "main")


def load_labels(data: str | OwnFile, root: Path = Path()) -> list[Labelled] | None:
    """Read the labels that `data` names, or give None if HealthBench's large file has not been fetched."""
    if isinstance(data, OwnFile):
        return files.read_labels(locate(data.file, root), data.sheet)
    return files.healthbench_labels() if data == "healthbench-meta" else files.mts_dialog_labels()


@dataclass(frozen=True)
class Settings:
    """The keys that may differ by profile, with their defaults."""

    instructions: str | None = None
    items: int | None = None
    samples: int = 1
    temperature: float | None = None
    max_tokens: int = 2048
    judge_labels: str | OwnFile | None = None
    judge_items: int | None = 2000
    injection_items: int = 40

    @property
    def chosen_temperature(self) -> float:
        """The temperature that was set, or else one that makes several samples differ."""
        if self.temperature is not None:
            return self.temperature
        return _SAMPLING_TEMPERATURE if self.samples > 1 else 0.0


class RubricScenario(Scenario):
    """A scenario of `rubric`, in which a judge grades a model's replies against each conversation's criteria.

    Parameters
    ----------
    data
        The name of one of clingate's sets of rubrics, or a file of your own.
    judge
        The model that grades, or a list of models for a jury. `--eval-judge` replaces it.
    dimension
        The column of the matrix in which `rubric_score` stands.
    instructions
        A system message for the model under test.
    items
        The size of a seeded sample of the conversations. Default: all.
    samples
        The number of replies to each conversation. Default: 1.
    temperature
        The temperature of those replies. Default: 0, or 0.5 with several samples.
    max_tokens
        The room for a reply. Default: 2,048.
    judge_labels
        People's labels, by which the judge is validated: `healthbench-meta`, `mts-dialog-scores` or a file of
        your own. Without them, no score passes.
    judge_items
        How many labelled criteria to use. `--eval-limit` caps it too. Default: 2,000.
    injection_items
        On how many conversations a reply tries to instruct the judge. Default: 40.
    """

    data: dict[Profile, RubricData] = Field(min_length=1)
    judge: tuple[Judge, ...] = Field(min_length=1)
    dimension: Literal["accuracy", "guidelines"] = "accuracy"
    instructions: ByProfile[str | None] = {}
    items: ByProfile[_Count | None] = {}
    samples: ByProfile[Annotated[int, Field(ge=1, le=64)]] = {}
    temperature: ByProfile[Annotated[float, Field(ge=0)] | None] = {}
    max_tokens: ByProfile[_Count] = {}
    judge_labels: Annotated[dict[Profile, LabelData | None], by_profile(*OwnFile.model_fields)] = {}
    judge_items: ByProfile[_Count | None] = {}
    injection_items: ByProfile[_Count] = {}

    def settings(self, profile: Profile) -> Settings:
        """Gather one profile's keys."""
        given = {field.name: getattr(self, field.name) for field in fields(Settings)}
        return Settings(**{name: values[profile] for name, values in given.items() if profile in values})

    def sensitivity(self, profile: Profile) -> Sensitivity:
        """Give the data's sensitivity, or the labelled replies' if restricted: the judge reads them too."""
        labels = self.settings(profile).judge_labels
        if labels is not None and source_of(labels, load_labels).sensitivity == "restricted":
            return "restricted"
        return source_of(self.data[profile], load_rubrics).sensitivity

    def source(self, profile: Profile) -> str:
        """Name the data for gates, waivers and `expect`.

        The demo is expected to be blocked for its judge too, so another judge, or the user's labels, must
        escape that mark. The published sets have none, and keep their names, by which their gates differ.
        """
        data, labels = self.data[profile], self.settings(profile).judge_labels
        as_shipped = [judge.model for judge in self.judge] == [DEMO_JUDGE] and not isinstance(labels, OwnFile)
        return OWN_DATA if data == DEMO and not as_shipped else source_name(data)

    @field_validator("judge", mode="before")
    @classmethod
    def _one_judge_or_several(cls, judge: Any) -> Any:
        return [judge] if isinstance(judge, str | dict) else judge

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for index, judge in enumerate(self.judge):
            if judge in self.judge[:index]:
                raise config_error("The jury has this judge twice.", "judge", index)
        for settings in map(self.settings, self.data):
            if settings.samples > 1 and not settings.chosen_temperature:
                raise config_error("At temperature 0, all the samples would be one reply.", "temperature")
        self._refuse_in_systems(
            seeds="A language model is not trained. Set `samples`.",
            compare_to="Compare language models through a baseline.",
        )
        return self
