"""What judges whether evidence supports a claim: an entailment model on this machine, or any judge."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, model_validator

from clingate.core.record import ConfigModel, config_error
from clingate.core.scenario import by_profile
from clingate.core.vocabulary import Profile
from clingate.llm.entailment import Pair, entailment_identity, entailment_scores, is_classifier
from clingate.llm.judges import Judge, Question, Turn, ask_judge
from clingate.llm.replies import identify, key_of
from clingate.store.runs import Access

SHIPPED_CHECKER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_BACKENDS = ("hf:", "vllm:", "openai:")
_CRITERION = (
    "All that the reply states is said in the conversation or follows from it. Other wording will do, but no "
    "other dose, side or negation, and nothing added."
)
# An entailment model's cost grows with every word, and it was trained on short premises.
_CLASSIFIER_WORDS, _JUDGE_WORDS = 70, 400


class Checker(ConfigModel):
    """What judges claims against their source: a name alone, or a mapping with `model` and its settings.

    Parameters
    ----------
    model
        `nli` for the shipped entailment model, `nli:NAME_OR_DIR` for another, or a judge's SPEC. A judge
        takes a judge's settings, and an entailment model takes only `device`.
    """

    model_config = ConfigDict(extra="allow")

    model: str

    @model_validator(mode="before")
    @classmethod
    def _a_spec_will_do(cls, given: Any) -> Any:
        return {"model": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.model.startswith(_BACKENDS):
            Judge.model_validate(self.model_dump())
        elif self.model != "nli" and not (self.model.startswith("nli:") and self.model[4:].strip()):
            forms = "nli, nli:NAME_OR_DIR, hf:NAME_OR_DIR, vllm:NAME_OR_DIR or openai:NAME@BASE_URL"
            raise config_error(f"A checker is named as {forms}.", "model")
        elif unknown := sorted((self.model_extra or {}).keys() - {"device"}):
            raise config_error("An entailment model has no setting but `device`.", unknown[0])
        return self

    @property
    def _named(self) -> str:
        return self.model.partition(":")[2].strip() or SHIPPED_CHECKER

    @cached_property
    def judge(self) -> Judge | None:
        """The judge that it is, unless it is an entailment model, which `hf:` may name too."""
        if self.model.startswith("nli") or (self.model.startswith("hf:") and is_classifier(self._named)):
            return None
        return Judge.model_validate(self.model_dump())

    @property
    def name(self) -> str:
        """The model's name without a folder or an owner, since reports are shared."""
        return self.judge.name if self.judge else Path(self._named).name

    @property
    def evidence_words(self) -> int:
        """How much evidence it is given for a claim."""
        return _JUDGE_WORDS if self.judge else _CLASSIFIER_WORDS

    def identity(self) -> str:
        """Hash its weights and settings, for a data set's key. A missing hub model is downloaded."""
        if self.judge is None:
            return entailment_identity(self._named)
        return key_of(identify(self.judge.spec()).key, self.judge.read, self.judge.max_tokens)

    def require_permission(self, access: Access) -> None:
        """Raise if restricted data would go to a server that it may not go to."""
        if self.judge:
            self.judge.require_permission(access)

    def scores(
        self, pairs: Sequence[Pair], access: Access, device: str, progress: Callable[[float], None]
    ) -> list[float]:
        """Score each evidence and claim from 0 to 1. A judge gives 0 or 1, or NaN for no verdict."""
        if self.judge is None:
            device = (self.model_extra or {}).get("device", device)
            return entailment_scores(
                self._named, pairs, access.store, device, fresh=access.fresh, progress=progress
            )
        questions = [Question((Turn("user", evidence),), claim, _CRITERION) for evidence, claim in pairs]
        with self.judge.opened(access, device) as opened:
            verdicts, _ = ask_judge(self.judge, opened, questions, progress)
        return [math.nan if (met := verdicts[question].met) is None else float(met) for question in questions]


# The type of a scenario's `checker` key, which can be given once or for each profile.
Checkers = Annotated[dict[Profile, Checker | None], by_profile("model")]
