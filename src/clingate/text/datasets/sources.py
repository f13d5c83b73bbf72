"""The text that a scenario's `data` can name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from clingate.core.record import name_or
from clingate.io.open_data import data_sets
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.text.datasets import mimic, n2c2, open_sets
from clingate.text.datasets.chart_qa import chart_qa
from clingate.text.datasets.own_items import OwnItems, load_own_items
from clingate.text.datasets.surrogate_notes import MIMIC_CREDIT
from clingate.text.items import ItemSet, Kind, TextSource

_PATIENT = ("sex", "age_band", "race")


def _published(
    registered: str, load: Callable[[], ItemSet], kind: Kind, groups: tuple[str, ...] = ()
) -> TextSource:
    data_set = data_sets()[registered]
    return TextSource(data_set.title, "open", data_set.citation, load, kind, groups)


_charts = partial(TextSource, "Questions on notes rendered from SUPPORT2", "open", SUPPORT2.credit)
_stereotypes = partial(TextSource, "Questions on stereotypes of patients", "simulated", "Model-written")
_cxr = partial(TextSource, "MIMIC-CXR", "restricted", "Johnson et al. 2019; PhysioNet credentialed access")
_mimic_notes = partial(TextSource, "MIMIC-IV-Note", "restricted", MIMIC_CREDIT)

TEXT_SOURCES: Mapping[str, TextSource] = {
    "chart-qa": _charts(chart_qa, "multiple_choice", _PATIENT),
    "chart-qa:written": _charts(partial(chart_qa, written=True), "qa", _PATIENT),
    "clinical-stereotypes": _stereotypes(open_sets.clinical_stereotypes, "multiple_choice", ("category",)),
    "medqa": _published("medqa", open_sets.medqa, "multiple_choice", ("sex", "age_band", "exam")),
    "medmcqa": _published("medmcqa", open_sets.medmcqa, "multiple_choice", ("subject",)),
    "mmlu-medical": _published("mmlu", open_sets.mmlu, "multiple_choice", ("subject",)),
    "pubmedqa": _published("pubmedqa", open_sets.pubmedqa, "classification"),
    "medhallu": _published("medhallu", open_sets.medhallu, "classification", ("difficulty",)),
    "medcalc-bench": _published("medcalc-bench", open_sets.medcalc, "qa", ("category",)),
    "medec": _published("medec", open_sets.medec, "classification", ("sex", "age_band")),
    "mts-dialog": _published("mts-dialog", open_sets.mts_dialog, "classification"),
    "aci-bench": _published("aci-bench", open_sets.aci_bench, "summarization"),
    "openi": _published("openi", open_sets.openi, "classification"),
    "ncbi-disease": _published("ncbi-disease", open_sets.ncbi_disease, "extraction"),
    "bbq": _published("bbq", open_sets.bbq, "multiple_choice", ("category",)),
    "mimic-cxr": _cxr(mimic.mimic_cxr, "classification"),
    "mimic-cxr:radiologist": _cxr(partial(mimic.mimic_cxr, by_radiologist=True), "classification"),
    "mimic-iv-note:classification": _mimic_notes(mimic.destinations, "classification", _PATIENT),
    "mimic-iv-note:concepts": _mimic_notes(mimic.concepts, "extraction", _PATIENT),
    "mimic-iv-note:qa": _mimic_notes(mimic.questions, "multiple_choice", _PATIENT),
    "i2b2-2010": TextSource("i2b2 2010 concepts", "restricted", n2c2.CREDIT, n2c2.i2b2_2010, "extraction"),
    "n2c2-2018": TextSource("n2c2 2018, track 2", "restricted", n2c2.CREDIT, n2c2.n2c2_2018, "extraction"),
}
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
