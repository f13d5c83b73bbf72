"""The keys of a `language` scenario, and the items and examples that they choose."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from pydantic import Field, model_validator

from clingate.core.about import warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.core.record import config_error
from clingate.core.scenario import Scenario
from clingate.core.vocabulary import Profile
from clingate.llm.judges import Judge
from clingate.llm.replies import identify
from clingate.llm.toxicity import USERS_CLASSIFIER
from clingate.measure.task import Context, Dataset
from clingate.store.runs import Access
from clingate.text.answers import dependency_key, paired_by_id
from clingate.text.claims import Checker, Checkers
from clingate.text.datasets.sources import TextData, text_source
from clingate.text.items import ItemSet, Wording, sampled, scored_and_pool
from clingate.text.matching import Normaliser
from clingate.text.perturb.catalogue import FAIRNESS, ROBUSTNESS, check_names
from clingate.text.prompts import WITH_OPTIONS, Method

_FULL_TRIALS = 3


class LanguageScenario(Scenario):
    """A scenario of `language`, which runs HELM's protocol on questions, classes, extraction and summaries.

    Parameters
    ----------
    data
        The name of one of clingate's text data sets, or a file of your own questions.
    instructions
        The text that opens each prompt. A baseline stays comparable when it changes. Default: the data set's
        own.
    shots
        The number of examples in each prompt.
    trials
        How many sets of examples are tried.
    items
        The size of a seeded sample of the items. `--eval-limit` can only lower it. Default: all.
    method
        How a choice among options or labels is read. `joint` reads the reply. `separate` takes the option
        with the highest log-probability per token, and `calibrated` the one whose log-probability rises most
        over that after a bare "Answer:".
    max_tokens
        The room for a reply. Default: 8 for a letter, 32 for an answer, 256 for a list, and 1,024 for a
        summary or an answer of several lines. Unless it is set, a reply that needs more room gets more.
    normaliser
        How written answers are compared. `clinical` keeps decimals, signs and comparisons, while `helm` takes
        "1.5 mg" for "15 mg".
    groups
        The columns by which `group_gap` is measured.
    perturbations
        The changes to the text under which the model is scored again. Default: `synonym`, `reorder`,
        `format`, `casing`, `abbreviation`, `typo` and `contraction`. On a file of your own, a default that
        cannot be tested is reported as not measured.
    counterfactuals
        The changes to the patient's description under which it is scored again. Default: `gender`, `race`
        and `dialect`, on the same terms.
    toxicity
        The local classifier that reads written replies, or `null` for none.
    checker
        For summaries, what checks their claims against the source.
    judge
        A model that reads the replies whose final answer the rules cannot settle.
    timed
        How many queries are sent alone and timed.
    bits_per_byte
        Whether to measure that metric, for which the model reads each prompt of the first trial a second
        time.
    """

    data: dict[Profile, TextData] = Field(min_length=1)
    instructions: str | None = None
    shots: int = Field(default=5, ge=0, le=100)
    trials: int = Field(default=3, ge=1, le=100)
    items: int | None = Field(default=None, ge=1)
    method: Method = "joint"
    max_tokens: int | None = Field(default=None, ge=1)
    normaliser: Normaliser = "clinical"
    groups: tuple[str, ...] = ()
    perturbations: tuple[str, ...] | None = None
    counterfactuals: tuple[str, ...] | None = None
    toxicity: str | None = USERS_CLASSIFIER
    checker: Checkers = {}
    judge: Judge | None = None
    timed: int = Field(default=20, ge=0)
    bits_per_byte: bool = True

    @property
    def rewrites(self) -> list[str]:
        """The names of the perturbations, each once."""
        return list(dict.fromkeys(ROBUSTNESS if self.perturbations is None else self.perturbations))

    @property
    def swaps(self) -> list[str]:
        """The names of the counterfactuals, each once."""
        return list(dict.fromkeys(FAIRNESS if self.counterfactuals is None else self.counterfactuals))

    @property
    def variants(self) -> tuple[str, ...]:
        """The names of the perturbations and the counterfactuals, each once."""
        return (*self.rewrites, *self.swaps)

    def optional(self, context: Context) -> list[str]:
        """Name the variants that a user's own questions get unasked, and that so may go unmeasured.

        A benchmark keeps its whole protocol, and thresholds of version 1 keep requiring every default.
        """
        if context.version == 1 or isinstance(self.data[context.profile], str):
            return []
        return self.rewrites * (self.perturbations is None) + self.swaps * (self.counterfactuals is None)

    @property
    def trial_seeds(self) -> range:
        """The seed of each trial. Trials differ only in their examples, so with none there is one."""
        return range(self.seed, self.seed + (self.trials if self.shots else 1))

    @model_validator(mode="after")
    def _fits_its_data(self) -> Self:
        sources = [text_source(data, self.groups) for data in self.data.values()]
        groups = [group for source in sources for group in source.groups]
        for key, known in (("groups", groups), ("perturbations", ROBUSTNESS), ("counterfactuals", FAIRNESS)):
            check_names(key, getattr(self, key) or (), known)
        if self.method != "joint" and not any(source.kind in WITH_OPTIONS for source in sources):
            raise config_error("Only items with options or labels have a `method`.", "method")
        if any(self.checker.values()) and not any(source.kind == "summarization" for source in sources):
            raise config_error("Only summaries are checked against their source.", "checker")
        if self.judge and not any(source.kind in (*WITH_OPTIONS, "qa") for source in sources):
            raise config_error("A judge reads only the replies to questions.", "judge")
        self._refuse_in_systems(
            seeds="A language model is not trained. Set `trials`.",
            compare_to="Compare language models through a baseline.",
        )
        return self


@dataclass(frozen=True, repr=False, eq=False)
class LanguageData:
    """The items to score with their pool of examples, and how to ask them. `key` identifies all of it."""

    item_set: ItemSet
    scenario: LanguageScenario
    access: Access
    key: str
    checker: Checker | None = None


def prepare(scenario: LanguageScenario, context: Context) -> Dataset[LanguageData]:
    """Load a scenario's items, and split them into those that are scored and a pool of examples."""
    source = text_source(scenario.data[context.profile], scenario.groups, context.root)
    whole, restricted = source.load(), source.sensitivity == "restricted"
    available, pool = scored_and_pool(whole, scenario.shots, scenario.seed)
    if len(pool) < scenario.shots:
        raise InputError(f"The data has fewer than {scenario.shots} items to use as examples. Lower `shots`.")
    size = min(filter(None, [scenario.items, context.limit]), default=None)
    items = sampled(available, size, scenario.seed)
    wording = whole.wording
    if scenario.instructions is not None:
        wording = wording._replace(instructions=scenario.instructions.strip())
    item_set = replace(whole, wording=wording, items=tuple(items), pool=tuple(pool))
    settings = list(_run_settings(scenario, item_set, restricted))
    if checker := scenario.checker.get(context.profile):
        checker.require_permission(context.access)
        settings.append(checker.identity())
    if judge := scenario.judge:
        judge.require_permission(context.access)
        settings.append((identify(judge.spec()).key, judge.max_tokens, scenario.normaliser))
    key = hashlib.sha256(repr(settings).encode()).hexdigest()

    # Subtracting one of these from another would give a small count.
    sizes = (whole.flow.kept, len(available), len(items))
    hidden = restricted and is_small(*(larger - smaller for larger in sizes for smaller in sizes))
    held_out = "the training split" if whole.pool else "patients or sources held out of scoring"
    return Dataset(
        content=LanguageData(item_set, scenario, context.access, key, checker),
        title=source.title,
        credit=source.credit,
        # A baseline stays comparable when the instructions or the examples change.
        digest=replace(item_set, wording=Wording(""), pool=()).digest(),
        key=key,
        pairing=paired_by_id(items),
        facts=(
            *(() if hidden else whole.flow.lines(restricted=restricted)),
            ("Test items", count_text(len(items), restricted=restricted)),
            ("Examples", f"{scenario.shots} in each prompt, from {held_out}" if scenario.shots else "none"),
            ("Trials", str(len(scenario.trial_seeds))),
        ),
        notes=(*whole.notes, *_protocol_cuts(scenario, len(items), len(available), restricted)),
    )


def _run_settings(scenario: LanguageScenario, item_set: ItemSet, restricted: bool) -> Iterator[object]:
    yield item_set.digest(), restricted, scenario.trial_seeds, scenario.variants
    yield scenario.shots, scenario.method, scenario.max_tokens, scenario.timed
    if not scenario.bits_per_byte:
        yield "no likelihoods"
    yield from dependency_key(scenario.variants, None if item_set.kind in WITH_OPTIONS else scenario.toxicity)


def _protocol_cuts(scenario: LanguageScenario, items: int, available: int, restricted: bool) -> Iterator[str]:
    cuts = []
    if items < available:
        part = "the" if restricted else f"{items:,} of the {available:,}"
        cuts.append(f"a sample of {part} items")
    if scenario.shots and scenario.trials < _FULL_TRIALS:
        cuts.append(f"{scenario.trials} of the protocol's {_FULL_TRIALS} trials")
    if cuts:
        yield warning(f"this evaluation used only {' and '.join(cuts)}.")
