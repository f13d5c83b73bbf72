"""The cohort that a scenario's `data` names: one of clingate's sources, or the user's own table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from clingate.core.errors import InputError, suggest
from clingate.core.record import config_error, name_or
from clingate.core.scenario import Scenario
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.tabular.cohort import Cohort, CohortSource
from clingate.tabular.datasets.icu.sources import SOURCES as ICU_SOURCES
from clingate.tabular.datasets.own_cohort import OwnTable, as_list, load_own_cohort
from clingate.tabular.datasets.support2 import SUPPORT2, SUPPORT2_SURVIVAL
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.binary import BINARY
from clingate.tabular.outcomes.kinds import kind_of, yaml_key
from clingate.tabular.outcomes.ranking import cautions
from clingate.tabular.outcomes.settings import OutcomeSettings

SOURCES: Mapping[str, CohortSource] = {
    "support2": SUPPORT2,
    "support2:survival": SUPPORT2_SURVIVAL,
    **ICU_SOURCES,
}
# The outcomes of those sources whose outcome is not binary.
OUTCOMES: Mapping[str, OutcomeSettings] = {"support2:survival": OutcomeSettings(time="days")}
# The group columns that clingate's own sources can have.
_SOURCE_GROUPS = ("sex", "age_band", "race")


CohortData = Annotated[str | OwnTable, name_or(OwnTable, SOURCES, "{file: ..., label: ...}")]
Horizons = Annotated[tuple[float, ...], BeforeValidator(as_list)]


class CohortScenario(Scenario):
    """The keys of every task that splits one cohort into training and test patients.

    Parameters
    ----------
    data
        The name of one of clingate's data sources, or a table of your own.
    groups
        The columns by which fairness is measured. They may be crossed or banded, as in
        `[sex*race, "age:40,65"]`. A column that a shipped source lacks is listed as not measured.
    test_fraction
        The share of patients that is held out, within each outcome.
    threads
        The threads used for training. With one, values do not depend on the machine's cores.
    """

    data: dict[Profile, CohortData] = Field(min_length=1)
    groups: tuple[str, ...] = ()
    test_fraction: float = Field(default=0.4, gt=0, lt=1)
    threads: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _groups_exist(self) -> Self:
        require_groups(self.groups, self.data.values())
        return self

    def site_column(self, profile: Profile) -> str | None:
        """Give the `site` of the user's own table."""
        return data.site if isinstance(data := self.data[profile], OwnTable) else None


def require_groups(groups: Sequence[str], cohorts: Iterable[str | OwnTable]) -> None:
    """Check `groups` against clingate's sources. A user's columns are known only once they are read."""
    if all(isinstance(data, str) for data in cohorts):
        for index, group in enumerate(groups):
            if group not in _SOURCE_GROUPS:
                raise config_error(
                    f"Unknown group '{group}'. {suggest(group, _SOURCE_GROUPS)}", "groups", index
                )


def cohort_sensitivity(scenario: CohortScenario, profile: Profile) -> Sensitivity:
    """The sensitivity of the cohort that a scenario uses in a profile."""
    return source_of(scenario.data[profile]).sensitivity


def settings_of(data: str | OwnTable) -> OutcomeSettings:
    """Give what a cohort says of its outcome, without reading it."""
    return OUTCOMES.get(data, OutcomeSettings()) if isinstance(data, str) else data.settings


def scenario_kind(data: str | OwnTable, **chosen: Any) -> OutcomeKind[Any]:
    """Make the kind of a cohort's outcome, with the settings that its scenario chose, such as `horizons`."""
    try:
        return kind_of(replace(settings_of(data), **chosen), yaml_key)
    except InputError as error:
        raise config_error(str(error)) from None


def source_of(
    data: str | OwnTable, groups: Sequence[str] = (), root: Path = Path(), kind: OutcomeKind[Any] = BINARY
) -> CohortSource:
    """Give the source that `data` names. `groups` and `root` are for a user's own table.

    Its cohort gets the task's `kind`, so a task that gives none takes only a binary outcome with no weights.
    """

    def load() -> Cohort:
        has, wanted = settings_of(data), kind.settings
        if has.name != wanted.name:
            raise InputError(
                f"This task supports only a {wanted.name} outcome, and the data's is {has.name}. The tasks "
                "risk_prediction and cross_site take every kind."
            )
        if has.weight is not None and wanted.weight is None:
            raise InputError("This task does not use sampling weights. Leave out `weight`.")
        if isinstance(data, str):
            cohort = replace(SOURCES[data].load(), kind=kind)
        else:
            cohort = load_own_cohort(data, groups, root, kind)
        return replace(cohort, notes=(*cohort.notes, *cautions(wanted)))

    if isinstance(data, str):
        return replace(SOURCES[data], load=load)
    return CohortSource(data.title or Path(data.file).name, data.sensitivity, "", load)


def size_of(cohort: Cohort, *, restricted: bool) -> str:
    """State a cohort's size, without a small count of restricted data."""
    return cohort.kind.size(cohort.rows, restricted=restricted)


def drift_warning(cohort: Cohort) -> str:
    """Why an attack could mislead, if the table declares its own split; otherwise nothing."""
    given = "The split is the table's own, so an attack may be seeing drift and not membership."
    return given if "split" in cohort.rows else ""
