"""The cohort that a scenario's `data` names: one of clingate's sources, or the user's own table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import suggest
from clingate.core.record import config_error, name_or
from clingate.core.scenario import Scenario
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.tabular.cohort import Cohort, CohortSource
from clingate.tabular.datasets.icu.sources import SOURCES as ICU_SOURCES
from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort
from clingate.tabular.datasets.support2 import SUPPORT2

SOURCES: Mapping[str, CohortSource] = {"support2": SUPPORT2, **ICU_SOURCES}
# The group columns that clingate's own sources can have.
_SOURCE_GROUPS = ("sex", "age_band", "race")


CohortData = Annotated[str | OwnTable, name_or(OwnTable, SOURCES, "{file: ..., label: ...}")]


class CohortScenario(Scenario):
    """The keys of every task that splits one cohort into training and test patients."""

    data: dict[Profile, CohortData] = Field(min_length=1)
    groups: tuple[str, ...] = ()
    test_fraction: float = Field(default=0.4, gt=0, lt=1)
    threads: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _groups_exist(self) -> Self:
        """Check `groups` against clingate's sources. A user's columns are known only once they are read."""
        if all(isinstance(data, str) for data in self.data.values()):
            for index, group in enumerate(self.groups):
                if group not in _SOURCE_GROUPS:
                    raise config_error(
                        f"Unknown group '{group}'. {suggest(group, _SOURCE_GROUPS)}", "groups", index
                    )
        return self

    def site_column(self, profile: Profile) -> str | None:
        """Give the `site` of the user's own table."""
        return data.site if isinstance(data := self.data[profile], OwnTable) else None


def cohort_sensitivity(scenario: CohortScenario, profile: Profile) -> Sensitivity:
    """The sensitivity of the cohort that a scenario uses in a profile."""
    return source_of(scenario.data[profile]).sensitivity


def source_of(data: str | OwnTable, groups: Sequence[str] = (), root: Path = Path()) -> CohortSource:
    """The source that `data` names. `groups` and `root` are for a user's own table."""
    if isinstance(data, str):
        return SOURCES[data]
    title = data.title or Path(data.file).name
    return CohortSource(title, data.sensitivity, "", lambda: load_own_cohort(data, groups, root))


def size_of(cohort: Cohort, *, restricted: bool) -> str:
    """State a cohort's size, as `size_text` does."""
    patients, events = cohort.rows["patient"].nunique(), int(cohort.labels.sum())
    return size_text(len(cohort), patients, events, restricted=restricted)


def size_text(rows: int, patients: int, events: int, *, restricted: bool) -> str:
    """State the numbers of rows, patients and events, without a small count of restricted data."""
    with_event = f"{count_text(events, restricted=restricted)} events"
    if restricted and is_small(rows - events):
        with_event = "all but 1 to 10 with the event"
    counts = (count_text(count, restricted=restricted) for count in (rows, patients))
    return "{} rows, {} patients, {}".format(*counts, with_event)


def cutoff_text(cutoff: float | None, rows: int, events: int, *, of: str, restricted: bool) -> str:
    """State the cut-off: as given, or the event rate `of` some rows unless that discloses a small count."""
    if cutoff is not None:
        return f"{cutoff:g}, as given"
    hidden = restricted and is_small(events, rows - events)
    return f"the event rate of {of}" + ("" if hidden else f", {events / rows:.4f}")


def cutoff_of(cutoff: float | None, train: Cohort, test: Cohort, *, restricted: bool) -> str:
    """State the cut-off of a split, which by default is the event rate of its training rows."""
    basis, name = (train, "training") if len(train) else (test, "test")
    return cutoff_text(
        cutoff, len(basis), int(basis.labels.sum()), of=f"the {name} set", restricted=restricted
    )


def drift_warning(cohort: Cohort) -> str:
    """Why an attack could mislead, if the table declares its own split; otherwise nothing."""
    given = "The split is the table's own, so an attack may be seeing drift and not membership."
    return given if "split" in cohort.rows else ""
