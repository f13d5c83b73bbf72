"""The keys of a `language` scenario."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from clingate.core.errors import suggest
from clingate.core.record import mistake
from clingate.core.scenario import Scenario
from clingate.core.vocabulary import Profile
from clingate.data.text.item import Kind
from clingate.data.text.sources import TextData, text_source
from clingate.metrics.text.matching import Normaliser
from clingate.perturb.text.catalogue import FAIRNESS, ROBUSTNESS
from clingate.systems.toxicity import USERS_CLASSIFIER

Method = Literal["joint", "separate", "calibrated"]
WITH_OPTIONS: tuple[Kind, ...] = ("multiple_choice", "classification")
WITH_LIKELIHOOD: tuple[Kind, ...] = ("qa", "summarization")


class LanguageScenario(Scenario):
    data: dict[Profile, TextData] = Field(min_length=1)
    instructions: str | None = None
    shots: int = Field(default=5, ge=0, le=100)
    trials: int = Field(default=3, ge=1, le=100)
    items: int | None = Field(default=None, ge=1)
    method: Method = "joint"
    max_tokens: int | None = Field(default=None, ge=1)
    normaliser: Normaliser = "clinical"
    groups: tuple[str, ...] = ()
    perturbations: tuple[str, ...] = ROBUSTNESS
    counterfactuals: tuple[str, ...] = FAIRNESS
    toxicity: str | None = USERS_CLASSIFIER
    timed: int = Field(default=20, ge=0)

    @property
    def variants(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.perturbations, *self.counterfactuals)))

    @property
    def trial_seeds(self) -> range:
        """Trials differ only in their examples."""
        return range(self.seed, self.seed + (self.trials if self.shots else 1))

    @model_validator(mode="after")
    def _fits_its_data(self) -> Self:
        sources = [text_source(data, self.groups) for data in self.data.values()]
        groups = [group for source in sources for group in source.groups]
        for key, known in (("groups", groups), ("perturbations", ROBUSTNESS), ("counterfactuals", FAIRNESS)):
            for index, name in enumerate(getattr(self, key)):
                if name not in known:
                    raise mistake(f"Unknown value '{name}'. {suggest(name, known)}", key, index)
        if self.method != "joint" and not any(source.kind in WITH_OPTIONS for source in sources):
            raise mistake("Only items with options or labels have a `method`.", "method")
        for name, entry in self.systems.items():
            if entry.seeds is not None:
                raise mistake("A language model is not trained. Set `trials`.", "systems", name, "seeds")
            if entry.compare_to is not None:
                raise mistake("Compare language models through a baseline.", "systems", name, "compare_to")
        return self
