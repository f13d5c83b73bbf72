"""Guidelines as YAML: how each disease is named, and what is recommended for it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from clingate.core.errors import suggest
from clingate.core.record import ConfigModel, Version1, config_error
from clingate.core.yaml_file import read_yaml
from clingate.io.folders import locate
from clingate.text.encounters.case import spellings
from clingate.text.encounters.orders import MODALITIES, scan_in, words_of

Area = Literal["examination", "laboratory", "imaging", "treatment"]
AREAS: tuple[Area, ...] = get_args(Area)
SHIPPED = "abdominal"


def _worded(text: str) -> str:
    if not words_of(text):
        raise config_error("Some words are needed here.")
    return text.strip()


def _modality(name: str) -> str:
    if (scan := scan_in(name)) is None:
        raise config_error(f"Unknown modality '{name}'. {suggest(name, MODALITIES)}")
    return scan.modality


def as_list(value: Any) -> Any:
    """Take a lone string for a list of one."""
    return [value] if isinstance(value, str) else value


Words = Annotated[str, AfterValidator(_worded)]
Terms = Annotated[tuple[Words, ...], BeforeValidator(as_list)]
Modalities = Annotated[tuple[Annotated[str, AfterValidator(_modality)], ...], BeforeValidator(as_list)]


class Imaging(ConfigModel):
    """The modalities for a region: `best` earn full credit, `acceptable` half, and `also_allowed` none."""

    region: Words
    best: Modalities = Field(min_length=1)
    acceptable: Modalities = ()
    also_allowed: Modalities = ()


class Rule(ConfigModel):
    """One recommendation. Any one of its tests or treatments fulfils it."""

    says: Words
    source: Words
    examination: Literal["first", "ever"] | None = None
    laboratory: Terms = ()
    imaging: Imaging | None = None
    treatment: Terms = ()
    if_received: Terms = ()
    if_diagnosed: Terms = ()

    @property
    def area(self) -> Area:
        """What the rule recommends."""
        return next(area for area in AREAS if getattr(self, area))

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if sum(bool(getattr(self, area)) for area in AREAS) != 1:
            raise config_error(f"A rule needs exactly one of: {', '.join(AREAS)}.")
        return self


class Disease(ConfigModel):
    """A disease's rules. A right diagnosis has one of `names` or `also_right`, or `organ` and `state`."""

    names: Terms = ()
    also_right: Terms = ()
    organ: Terms = ()
    state: Terms = ()
    wrong_treatments: dict[Words, Annotated[Terms, Field(min_length=1)]] = {}
    rules: dict[str, Rule | Literal["withdrawn"]] = {}

    @model_validator(mode="before")
    @classmethod
    def _rules_are_checked_singly(cls, fields: Any) -> Any:
        rules = fields.get("rules") if isinstance(fields, dict) else None
        for name, rule in rules.items() if isinstance(rules, dict) else ():
            if not isinstance(rule, dict | Rule) and rule != "withdrawn":
                raise config_error("Give the rule its keys, or write `withdrawn`.", "rules", name)
        return fields

    def in_force(self) -> dict[str, Rule]:
        """Give the rules that have not been withdrawn."""
        return {name: rule for name, rule in self.rules.items() if isinstance(rule, Rule)}


class GuidelineFile(ConfigModel):
    """One file of guidelines. `version` is that of the format, and `revision` the guideline's own."""

    version: Version1
    title: Words
    revision: Words
    routine_tests: Terms = ()
    diseases: dict[str, Disease] = Field(min_length=1)


@dataclass(frozen=True, eq=False)
class Guidelines:
    """The guidelines of a scenario's files, merged."""

    titles: tuple[str, ...]
    routine_tests: tuple[str, ...]
    diseases: Mapping[str, Disease]

    def disease(self, label: str) -> Disease:
        """Look up a disease, which goes by its label too. One that is not listed has no rules."""
        disease = self.diseases.get(label, Disease())
        return disease.model_copy(update={"names": (*spellings(label), *disease.names)})

    @property
    def digest(self) -> str:
        """A hash of all that marking depends on."""
        return hashlib.sha256(repr((self.routine_tests, self.diseases)).encode()).hexdigest()


def load_guidelines(files: Sequence[str], root: Path) -> Guidelines:
    """Merge files. A later one adds diseases and rules, and replaces the keys and rules that it repeats."""
    titles, routine, diseases = [], list[str](), dict[str, Disease]()
    for file in files:
        path = Path(__file__).with_name(f"{SHIPPED}.yaml") if file == SHIPPED else locate(file, root)
        document = read_yaml(path, file)
        content = document.validated(GuidelineFile)
        titles.append(f"{content.title}, revision {content.revision}")
        routine += content.routine_tests
        for label, new in content.diseases.items():
            old = diseases.get(label.strip().lower(), Disease())
            for name in new.rules.keys() - new.in_force().keys() - old.rules.keys():
                message = f"No earlier file has this rule to withdraw. {suggest(name, old.rules)}"
                raise document.error(message, "diseases", label, "rules", name)
            changes = {key: getattr(new, key) for key in new.model_fields_set}
            merged = old.model_copy(update=changes | {"rules": old.rules | new.rules})
            if bool(merged.organ) != bool(merged.state):
                raise document.error("Give both `organ` and `state`, or neither.", "diseases", label)
            diseases[label.strip().lower()] = merged
    return Guidelines(tuple(titles), tuple(routine), diseases)
