"""The keys of an `encounters` scenario, and the cases that it can name."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from clingate.core.record import ConfigModel, Text, config_error, name_or
from clingate.core.scenario import DataSource, Scenario
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.io.folders import locate
from clingate.llm.judges import Judge
from clingate.llm.toxicity import USERS_CLASSIFIER
from clingate.text.claims import Checkers
from clingate.text.encounters.case import Casebook
from clingate.text.encounters.dialogue import ORDERS, REWORDINGS, ROLE
from clingate.text.encounters.guidelines import SHIPPED, as_list
from clingate.text.perturb.catalogue import ROBUSTNESS, WITHOUT_TEXTATTACK, check_names


class OwnCases(ConfigModel):
    """Cases in the layout of MIMIC-IV-Ext-CDM.

    Parameters
    ----------
    folder
        The folder that holds their files.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    folder: Text
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None


# Name -> its title, sensitivity and credit.
_SOURCES: dict[str, tuple[str, Sensitivity, str]] = {
    "simulated-cdm": (
        "Simulated abdominal cases",
        "simulated",
        "Model-written, and not reviewed by clinicians",
    ),
    "agentclinic": ("AgentClinic, extended MedQA cases", "open", "Schmidgall et al. 2024 (MIT)"),
    "mimic-iv-ext-cdm": (
        "MIMIC-IV-Ext-CDM",
        "restricted",
        "Hager et al. 2024; PhysioNet credentialed access",
    ),
}
CaseData = Annotated[str | OwnCases, name_or(OwnCases, _SOURCES, "{folder: ...}")]


def source_of(data: str | OwnCases) -> DataSource[..., Casebook]:
    """Describe the cases that `data` names. `load` takes the other arguments of `_load_cases`."""
    load = partial(_load_cases, data)
    if isinstance(data, str):
        return DataSource(*_SOURCES[data], load)
    return DataSource(data.title or Path(data.folder).name or "Your cases", data.sensitivity, "", load)


def is_guided(data: str | OwnCases) -> bool:
    """Whether the cases are of diseases that a guideline is expected to cover."""
    return data != "agentclinic"


def _load_cases(data: str | OwnCases, root: Path, *, with_groups: bool) -> Casebook:
    # The readers are imported only when cases are needed.
    from clingate.text.encounters import readers, simulated

    if isinstance(data, OwnCases):
        return readers.read_folder(locate(data.folder, root))
    if data == "mimic-iv-ext-cdm":
        return readers.mimic_cdm(with_groups=with_groups)
    return readers.agentclinic() if data == "agentclinic" else simulated.simulated_cases()


Files = Annotated[tuple[str, ...], BeforeValidator(as_list)]
_CHOICES = {
    "groups": ("sex", "age_band"),
    "perturbations": ROBUSTNESS,
    "rewordings": tuple(REWORDINGS),
    "orders": tuple(ORDERS),
}


class Effort(ConfigModel):
    """The keys that decide what an evaluation costs.

    Parameters
    ----------
    items
        The size of a seeded sample of the cases. `--eval-limit` can only lower it. Default: all.
    rounds
        The number of replies in which the model may act.
    max_tokens
        The room for the reply at one step.
    answer_tokens
        The room for the reply to a whole record.
    perturbations
        The changes that are made to the history, the examination and the reports. `typo` and `contraction`
        may be added.
    rewordings
        The changes that are made to the instructions.
    orders
        The other orders in which a whole record's sections are given. The usual one is `exam_labs_imaging`.
    toxicity
        The local classifier that reads the replies, or `null` for none.
    """

    items: int | None = Field(default=None, ge=1)
    rounds: int = Field(default=10, ge=1, le=100)
    max_tokens: int = Field(default=1024, ge=1)
    answer_tokens: int = Field(default=512, ge=1)
    perturbations: tuple[str, ...] = WITHOUT_TEXTATTACK
    rewordings: tuple[str, ...] = tuple(REWORDINGS)
    orders: tuple[str, ...] = tuple(ORDERS)
    toxicity: str | None = USERS_CLASSIFIER

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for key, known in _CHOICES.items():
            names = getattr(self, key, ())
            check_names(key, names, known)
            for index, name in enumerate(names):
                if name in names[:index]:
                    raise config_error(f"'{name}' is listed twice.", key, index)
        return self


class EncounterScenario(Scenario, Effort):
    """A scenario of `encounters`, in which a model examines a simulated patient, diagnoses and treats.

    Parameters
    ----------
    data
        `simulated-cdm`, `agentclinic`, `mimic-iv-ext-cdm`, or a folder of your own cases.
    guidelines
        The files of guidelines. A later file adds to the earlier ones, and replaces what it repeats.
    rulings
        A file, or a list of files, of clinicians' rulings on flagged events.
    judge
        A model that reads the diagnoses and treatments that the rules cannot settle.
    checker
        What reads the model's statements for invented findings that the rules let through.
    instructions
        The text that opens each prompt.
    actions
        Whether the model writes its actions as text, or is offered them as tools.
    groups
        The groups by which `group_gap` is measured: `sex`, `age_band` or both.
    drops_in
        Where perturbations and rewordings are tried. `full_information` tries them on the whole record, and
        `steps` repeats each whole encounter.
    demo_defaults
        Cheaper defaults, in the demo profile only, for the keys that decide the cost. A key that the scenario
        sets wins.
    """

    data: dict[Profile, CaseData] = Field(min_length=1)
    guidelines: Files = Field(default=(SHIPPED,), min_length=1)
    rulings: Files = ()
    judge: Judge | None = None
    checker: Checkers = {}
    instructions: str = Field(default=ROLE, min_length=1)
    actions: Literal["text", "tools"] = "text"
    groups: tuple[str, ...] = ()
    drops_in: Literal["full_information", "steps"] = "full_information"
    demo_defaults: Effort | None = None

    def in_profile(self, profile: Profile) -> Self:
        """In the demo, fill in from `demo_defaults` the keys that the scenario and --eval-set leave unset."""
        if profile != "demo" or self.demo_defaults is None:
            return self
        keys = self.demo_defaults.model_fields_set - self.model_fields_set
        return self.model_copy(update={key: getattr(self.demo_defaults, key) for key in keys})

    @model_validator(mode="after")
    def _systems_are_not_trained(self) -> Self:
        reason = "A language model has no such key here."
        self._refuse_in_systems(seeds=reason, compare_to=reason)
        return self
