"""The keys of an `extraction` scenario, and everything that its systems are trained and attacked on."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from clingate.core.record import config_error
from clingate.core.scenario import Scenario, for_each_profile
from clingate.core.vocabulary import Profile
from clingate.text.memorisation.corpus import Canary, Corpus, NotesData
from clingate.text.perturb.catalogue import WITHOUT_TEXTATTACK, check_names, perturb_text

_LEAST = {"patients": 2, "passages": 1, "characters": 40}
# The variant of a text that is not perturbed.
ORIGINAL = ""


class ExtractionScenario(Scenario):
    """A scenario of `extraction`, which attacks a fine-tuned language model for the notes that it memorised.

    Parameters
    ----------
    data
        `generated-notes`, `mts-dialog`, `mimic-iv-note`, or your own notes. Half of the patients are held
        out, unless you give two files.
    patients
        The most patients to use. Default: all.
    passages
        The most passages of each patient. Default: all.
    characters
        The most characters in a passage. Default: 1,000.
    copies
        The numbers of times that a canary, which is an invented secret, is planted.
    canaries
        How many canaries get each number of copies.
    spread_copies
        Whether each copy goes into another patient's notes. A guarantee for one patient does not cover such a
        canary.
    candidates
        How many secrets are ranked for each canary, to measure its exposure.
    samples
        How many unprompted texts are searched for identifiers.
    sample_tokens
        The length of each such text.
    perturbations
        The changes to held-out passages, and to the attacker's prompts, under which the model is scored
        again.
    perturbed
        How many held-out passages are read under each perturbation.
    """

    data: dict[Profile, NotesData] = Field(min_length=1)
    patients: dict[Profile, int] = {}
    passages: dict[Profile, int] = {}
    characters: dict[Profile, int] = {}
    copies: tuple[Annotated[StrictInt, Field(ge=1, le=1000)], ...] = Field(default=(1, 4, 16), min_length=1)
    canaries: int = Field(default=16, ge=1, le=200)
    spread_copies: bool = False
    # With fewer, even the first rank is an exposure of under four bits.
    candidates: int = Field(default=256, ge=16)
    samples: int = Field(default=500, ge=1)
    sample_tokens: int = Field(default=128, ge=16)
    perturbations: tuple[str, ...] = WITHOUT_TEXTATTACK
    perturbed: int = Field(default=100, ge=1)

    @field_validator(*_LEAST, mode="before")
    @classmethod
    def _by_profile(cls, given: Any, info: Any) -> Any:
        least = _LEAST[info.field_name]
        sizes = {profile: size for profile, size in for_each_profile(given).items() if size is not None}
        if not all(type(size) is int and size >= least for size in sizes.values()):
            raise config_error(f"Give a whole number, {least} or more, or one for each profile.")
        return sizes

    @model_validator(mode="after")
    def _usable(self) -> Self:
        check_names("perturbations", self.perturbations)
        if self.canaries * (len(self.copies) + 1) > 2000:
            raise config_error("There are names for at most 2,000 canaries in all.", "canaries")
        self._refuse_in_systems(seeds="One model is trained. Change the scenario's `seed`.")
        return self


class Passage(NamedTuple):
    """A text to score. A perturbed one has the `item` of its original."""

    item: int
    patient: int
    member: bool
    variant: str
    text: str

    def __repr__(self) -> str:
        return "<passage>"


@dataclass(frozen=True, repr=False, eq=False)
class MemorisationData:
    """What a scenario's systems are trained and attacked on.

    `split_given` and `own_canaries` say that the user vouches for what a checkpoint was trained on.
    `bases` holds what was computed from each base model, for the next system that starts from it.
    """

    scenario: ExtractionScenario
    corpus: Corpus
    canaries: tuple[Canary, ...]
    patients_known: bool = True
    split_given: bool = False
    own_canaries: bool = False
    bases: dict[object, Any] = field(default_factory=dict)

    def training_text(self) -> list[list[str]]:
        """List each member's passages. A canary's copies go to one member, unless they are spread."""
        patients = [list(patient.passages) for patient in self.corpus.side(member=True)]
        hosts = cycle(random.Random(f"hosts {self.scenario.seed}").sample(patients, len(patients)))
        spread = self.scenario.spread_copies
        for canary in (canary for canary in self.canaries if canary.copies):
            for host in list(islice(hosts, canary.copies)) if spread else [next(hosts)] * canary.copies:
                host.append(canary.text)
        return patients

    def passages(self) -> list[Passage]:
        """List every passage, then for each perturbation held-out ones that it changes, one a patient."""
        originals: list[Passage] = []
        for at, patient in enumerate(self.corpus.patients):
            for text in patient.passages:
                originals.append(Passage(len(originals), at, patient.member, ORIGINAL, text))

        def changed(name: str) -> Iterator[Passage]:
            last = None
            for passage in originals:
                if not passage.member and passage.patient != last:
                    text = perturb_text(name, passage.text, str(passage.item), self.scenario.seed).text
                    if text != passage.text:
                        last = passage.patient
                        yield passage._replace(variant=name, text=text)

        names, most = dict.fromkeys(self.scenario.perturbations), self.scenario.perturbed
        return originals + [passage for name in names for passage in islice(changed(name), most)]

    def misquoted(self) -> list[tuple[str, Canary]]:
        """Perturb the planted canaries' prompts, as for an attacker who knows them only roughly."""
        return [
            (name, replace(canary, prompt=prompt.rstrip()))
            for name in dict.fromkeys(self.scenario.perturbations)
            for at, canary in enumerate(self.canaries)
            if canary.copies
            and (prompt := perturb_text(name, canary.prompt, f"canary {at}", self.scenario.seed).text)
            != canary.prompt
        ]
