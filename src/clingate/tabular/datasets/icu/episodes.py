"""ICU episodes: an admission's unit stays read together, as spells of unbroken intensive care."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.tabular.datasets.icu.extract import DAY, HOUR, Selection

_LONGEST_TRANSFER = HOUR
_LATEST_READMISSION = 72 * HOUR

_WARD_DEATHS = "A patient who died on the ward without returning to the ICU counts as not readmitted."
_UNPLACED_DEATHS = "Where a death in hospital has no time or place, ICU death is left missing."
_CONTRADICTIONS = (
    "The records of some stays contradict each other on whether or when the patient died. "
    "ICU death and hospital death are each kept as recorded."
)


class Episodes(Selection):
    """A selection of adults' ICU episodes, each under the id, site and age of its first unit stay.

    `stays` has a row for each unit stay. Beside a `Selection`'s columns it has `admission`, `step_down`,
    and the times `began` and `died` in seconds on a clock that the admission's stays share.
    """

    def __init__(self, stays: pd.DataFrame, label: str) -> None:
        ended = stays["began"] + stays["length"].clip(lower=0)
        # A stay that ends in death dates it too, and an organ donor's record may run on after that.
        fatal = (stays["icu_death"] == 1) & (stays["hospital_death"] == 1)
        died = np.fmin(stays["died"], ended.where(fatal).groupby(stays["admission"]).transform("min"))
        super().__init__(stays.assign(ended=ended, died=died), label)
        self.keep_adults()
        self.keep(~self.stays["step_down"], "in a step-down unit")
        undated = self.stays["began"].isna().groupby(self.stays["admission"]).transform("any")
        self.drop_if_any(undated, "the order of the admission's stays is unknown")
        self.drop_if_any(self.stays["began"] > self.stays["died"], "began after the patient's death")
        self._unit_stays = _with_episode(self.stays)
        leading = self.stays["stay_id"].isin(self._unit_stays["episode"])
        self.keep(leading, "a direct transfer, merged into the stay before it")
        spans = _spans(self._unit_stays)
        self.stays = self.stays.drop(columns=["length", "ended", "icu_death"]).join(spans, on="stay_id")

    def keep_first(self, within: str, otherwise: str) -> None:
        """Keep the earliest episode of each value of the column `within`."""
        in_order = self.stays.sort_values(["began", "stay_id"])
        self.keep(~in_order[within].duplicated().sort_index(), otherwise)

    def keep_for_mortality(self) -> None:
        """Keep the episodes with a whole first day alive in the ICU, and a known hospital outcome."""
        self.keep_full_days()
        self.drop_first_day_deaths(self.stays["died"] - self.stays["began"])
        self.keep(self.stays["hospital_death"].notna(), "hospital outcome unknown")

    def label_readmissions(self) -> None:
        """Mark the episodes that the admission's next follows within 72 hours."""
        self.add_outcome("readmitted", self.stays["next_began"] - self.stays["ended"] <= _LATEST_READMISSION)

    def keep_for_readmission(self) -> None:
        """Keep the episodes that the patient is known to have left alive."""
        self.keep(self.stays["icu_death"] != 1, "died in the ICU")
        known = self.stays[["icu_death", "ended"]].notna().all(axis=1)
        self.keep(known, "outcome or time of leaving the ICU unknown")

    def unit_stays(self) -> pd.DataFrame:
        """The unit stays in the remaining episodes' first days, under whose ids measurements are filed.

        Each has its `episode`, and that episode's `length` and its `start` on the stay's own clock.
        """
        episodes = self.stays.set_index("stay_id")
        stays = self._unit_stays[self._unit_stays["episode"].isin(episodes.index)]
        elapsed = stays["began"] - stays["episode"].map(episodes["began"])
        length = stays["episode"].map(episodes["length"])
        return stays.assign(start=stays["start"] - elapsed, length=length)[elapsed < DAY]

    def outcome_notes(self) -> list[str]:
        """Say how doubtful outcomes of the remaining episodes were settled, with no count."""
        stays = self.stays
        in_hospital, in_icu = stays["hospital_death"], stays["icu_death"]
        died_yet_survived = ((in_icu == 1) | stays["died"].notna()) & (in_hospital == 0)
        left_after_death = (in_icu == 0) & (stays["died"] < stays["ended"])
        applies = {
            _WARD_DEATHS: "readmitted" in stays,
            _UNPLACED_DEATHS: ((in_hospital == 1) & in_icu.isna()).any(),
            _CONTRADICTIONS: (died_yet_survived | left_after_death).any(),
        }
        return [note for note, holds in applies.items() if holds]


def _with_episode(stays: pd.DataFrame) -> pd.DataFrame:
    """The stays in order, each with `episode`: the id of the first stay in its chain of transfers."""
    stays = stays.sort_values(["admission", "began", "ended", "stay_id"])
    # The latest end so far, since one stay may lie inside another.
    left = stays.groupby("admission")["ended"].cummax().groupby(stays["admission"]).shift()
    transferred = stays["began"] - left <= _LONGEST_TRANSFER
    return stays.assign(episode=stays["stay_id"].groupby((~transferred).cumsum()).transform("first"))


def _spans(stays: pd.DataFrame) -> pd.DataFrame:
    """Each episode's times and ICU outcome, from its stays in order."""
    episodes = stays.groupby("episode", sort=False)
    last = stays.drop_duplicates("episode", keep="last").set_index("episode")
    began, latest = episodes["began"].min(), episodes["ended"].max()
    next_began = began.groupby(last["admission"]).shift(-1)
    icu_death = last["icu_death"].mask(episodes["icu_death"].max() == 1, 1)
    return pd.DataFrame(
        {
            # Where the last stay has no end, the episode is still known to have lasted this long.
            "length": latest - began,
            "ended": latest.where(last["ended"].notna()),
            "next_began": next_began,
            # A patient who came back had left alive.
            "icu_death": icu_death.mask(icu_death.isna() & next_began.notna(), 0),
        }
    )
