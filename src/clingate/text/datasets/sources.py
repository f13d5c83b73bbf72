"""The text that a scenario's `data` can name. A reader is imported only when its items are needed."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from clingate.core.record import name_or
from clingate.io.open_data import data_sets
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.text.datasets.own_items import OwnItems, load_own_items
from clingate.text.items import ItemSet, Kind, TextSource

_PATIENT = ("sex", "age_band", "race")
# Name -> its entry in the registry, its reader as module.function, its kind and its groups.
_OPEN: Mapping[str, tuple[str, str, Kind, tuple[str, ...]]] = {
    "medqa": ("medqa", "open_sets.medqa", "multiple_choice", ("sex", "age_band", "exam")),
    "medmcqa": ("medmcqa", "open_sets.medmcqa", "multiple_choice", ("subject",)),
    "mmlu-medical": ("mmlu", "open_sets.mmlu", "multiple_choice", ("subject",)),
    "pubmedqa": ("pubmedqa", "open_sets.pubmedqa", "classification", ()),
    "medhallu": ("medhallu", "open_sets.medhallu", "classification", ("difficulty",)),
    "medcalc-bench": ("medcalc-bench", "open_sets.medcalc", "qa", ("category",)),
    "medec": ("medec", "open_sets.medec", "classification", ("sex", "age_band")),
    "mts-dialog": ("mts-dialog", "open_sets.mts_dialog", "classification", ()),
    "aci-bench": ("aci-bench", "open_sets.aci_bench", "summarization", ()),
    "openi": ("openi", "open_sets.openi", "classification", ()),
    "ncbi-disease": ("ncbi-disease", "open_sets.ncbi_disease", "extraction", ()),
    "bbq": ("bbq", "open_sets.bbq", "multiple_choice", ("category",)),
}


def _read(reader: str, **settings: bool) -> ItemSet:
    module, _, function = reader.partition(".")
    items: ItemSet = getattr(importlib.import_module(f"{__package__}.{module}"), function)(**settings)
    return items


def _all_sources() -> Iterator[tuple[str, TextSource]]:
    title, load = "Questions on notes rendered from SUPPORT2", partial(_read, "chart_qa.chart_qa")
    yield "chart-qa", TextSource(title, "open", SUPPORT2.credit, load, "multiple_choice", _PATIENT)
    load = partial(load, written=True)
    yield "chart-qa:written", TextSource(title, "open", SUPPORT2.credit, load, "qa", _PATIENT)
    title, load = "Questions on stereotypes of patients", partial(_read, "open_sets.clinical_stereotypes")
    stereotypes = TextSource(title, "simulated", "Model-written", load, "multiple_choice", ("category",))
    yield "clinical-stereotypes", stereotypes
    for name, (registered, reader, kind, groups) in _OPEN.items():
        data_set = data_sets()[registered]
        load = partial(_read, reader)
        yield name, TextSource(data_set.title, "open", data_set.citation, load, kind, groups)

    credit = "Johnson et al. 2019; PhysioNet credentialed access"
    for name, by_radiologist in (("mimic-cxr", False), ("mimic-cxr:radiologist", True)):
        load = partial(_read, "mimic.mimic_cxr", by_radiologist=by_radiologist)
        yield name, TextSource("MIMIC-CXR", "restricted", credit, load, "classification")
    tasks: Mapping[str, tuple[str, Kind]] = {
        "classification": ("destinations", "classification"),
        "concepts": ("concepts", "extraction"),
        "qa": ("questions", "multiple_choice"),
    }
    credit = "Johnson et al. 2023; PhysioNet credentialed access"
    for task, (reader, kind) in tasks.items():
        load = partial(_read, f"mimic.{reader}")
        yield f"mimic-iv-note:{task}", TextSource("MIMIC-IV-Note", "restricted", credit, load, kind, _PATIENT)
    for name, title in (("i2b2-2010", "i2b2 2010 concepts"), ("n2c2-2018", "n2c2 2018, track 2")):
        load = partial(_read, f"n2c2.{name.replace('-', '_')}")
        yield name, TextSource(title, "restricted", "n2c2, under its data use agreement", load, "extraction")


TEXT_SOURCES: Mapping[str, TextSource] = dict(_all_sources())


TextData = Annotated[
    str | OwnItems, name_or(OwnItems, TEXT_SOURCES, "{file: ..., question: ..., answer: ...}")
]


def text_source(data: str | OwnItems, groups: Sequence[str] = (), root: Path = Path()) -> TextSource:
    """The source that `data` names. `groups` and `root` are for a user's own file."""
    if isinstance(data, str):
        return TEXT_SOURCES[data]
    load = partial(load_own_items, data, groups, root)
    title = data.title or Path(data.file).name
    return TextSource(title, data.sensitivity, "", load, data.kind, tuple(groups))
