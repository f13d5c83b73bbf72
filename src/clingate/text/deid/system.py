"""The recipe of a de-identifier: Presidio, Philter, a token classifier, a function, or a union of them."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import Field

from clingate.core.device import choose_device
from clingate.core.errors import InputError, missing_extra, suggest
from clingate.core.files import file_digest
from clingate.core.record import ConfigModel
from clingate.core.scenario import SettingError, Settings, System, validated_settings
from clingate.llm.checkpoints import checkpoint_digest, checkpoint_folder
from clingate.llm.replies import key_of
from clingate.store.code_identity import library_digest
from clingate.store.fingerprint import fingerprint
from clingate.text.deid import tools
from clingate.text.deid.detectors import Detector, call_function

_KINDS = "'presidio', 'philter', 'hf:NAME_OR_DIR', a function of a note's text, or a list of these"
# Parts of the keys of stored spans. Change one when that code would find other spans in the same note.
_VERSIONS = {
    "function": "98434a563959730104801e7fbc5ac60d037a289cf92318425382bcfed4923d8d",
    "ner": "6a331d979a7a0591e824d336de4a23c3e317997a8a4d480e33b1827bd6e1d579",
    "philter": "0214aa1543964dbd453699a1bbb38822dd8667fddd4965f2af466c1e802a2bd4",
    "presidio": "6b8dc77454566a7972c1d4a8721b19b66289acfe600c2257c74392babb6e090a",
    "recognisers": "f8b02aac9bcb6d13f579e4dbef84c95f3431333917c528431a11b101a0ab8787",
    "spans": "0fcd5caa63697f1ae325f1d1daf23233ea01d35a05fe69e4267eeedf66df21d7",
}


class _PresidioSettings(ConfigModel):
    spacy: str | None = tools.SHIPPED_PIPELINE
    clinical: bool = False
    threshold: float = Field(default=0, ge=0, le=1)


class _TaggerSettings(ConfigModel):
    model: str = Field(pattern=r"^hf:.")
    revision: str | None = None
    ignore_labels: tuple[str, ...] = ("MISC",)
    device: str = "auto"


class _FunctionSettings(ConfigModel):
    window: int | None = Field(default=None, ge=100)


class Detectors:
    """The factory of every de-identifier's recipe, by whose type the task knows one."""

    def __init__(self, make: Callable[..., Sequence[Detector]]) -> None:
        self._make = make

    def __call__(self, **settings: Any) -> Sequence[Detector]:
        return self._make(**settings)


def deidentifier(detector: Any, *, version: str | None = None, **settings: Any) -> System:
    """Make the recipe of a de-identifier under test.

    Parameters
    ----------
    detector
        "presidio", "philter" or "hf:NAME_OR_DIR"; a function from a note's text to a list of `(start, end)`
        or `(start, end, type)`; or a list of any of these or of their recipes, whose union is masked. A
        function that stands alone may instead return the redacted or surrogate text that it would release.
    version
        A function may depend on anything, so it is called afresh every time unless you give it a version.
        Change that when its behaviour changes.
    **settings
        The detector's own, such as Presidio's `threshold`. A scenario can override any of them.

    Examples
    --------
    >>> deidentifier("presidio", spacy=None, clinical=True).settings["threshold"]
    0
    """
    if callable(detector) and not isinstance(detector, type):
        key = None if version is None else fingerprint(detector, version)
        return _recipe(partial(_function, detector, key), _FunctionSettings, settings, stored=key is not None)
    if version is not None:
        raise InputError("`version` is for a function of your own.")
    if isinstance(detector, list | tuple) and detector:
        members = tuple(part if isinstance(part, System) else deidentifier(part) for part in detector)
        if not all(isinstance(member.factory, Detectors) for member in members):
            raise InputError("Each recipe in a union must come from clingate.deidentifier.")
        return _recipe(partial(_union, members), ConfigModel, settings, all(part.stored for part in members))
    if detector == "presidio":
        return _recipe(_presidio, _PresidioSettings, settings)
    if detector == "philter":
        return _recipe(_philter, ConfigModel, settings)
    if isinstance(detector, str) and detector.startswith("hf:"):
        return _recipe(_tagger, _TaggerSettings, {"model": detector, **settings})
    raise InputError(f"clingate.deidentifier takes {_KINDS}.")


def _recipe(
    make: Callable[..., Sequence[Detector]], form: type[ConfigModel], settings: Settings, stored: bool = True
) -> System:
    for name in settings.keys() - form.model_fields.keys():
        raise SettingError(name, f"This detector has no such setting. {suggest(name, form.model_fields)}")
    check = partial(validated_settings, form)
    identity = partial(_identity, make)
    return System(Detectors(make), check(settings), check=check, stored=stored, identity=identity)


def _identity(make: Callable[..., Sequence[Detector]], settings: Settings) -> str:
    return repr([(detector.key, detector.lacks) for detector in make(**settings)])


def _union(members: Sequence[System]) -> list[Detector]:
    return [detector for member in members for detector in member.factory(**member.settings)]


def _function(function: Callable[[str], Any], key: str | None, /, window: int | None) -> list[Detector]:
    find = partial(call_function, function, window)
    return [
        Detector("the function", lambda: find, key and _key("function spans", key, window), own_code=True)
    ]


def _presidio(spacy: str | None, clinical: bool, threshold: float) -> list[Detector]:
    lacks = _not_installed("presidio_analyzer", "presidio")
    pipeline = spacy and tools.pipeline_digest(spacy)
    if spacy and not pipeline:
        lacks = lacks or (
            f"Presidio needs spaCy's pipeline {spacy}, which is not installed. "
            f"Run `python -m spacy download {spacy}`."
        )
    libraries = ("presidio_analyzer", "spacy", "phonenumbers")
    key = _key("presidio recognisers spans", spacy, pipeline, clinical, threshold, libraries=libraries)
    return [Detector("Presidio", partial(tools.load_presidio, spacy, clinical, threshold), key, lacks)]


def _philter() -> list[Detector]:
    lacks, tagger = _not_installed("philter_lite", "philter"), tools.tagger_path()
    if lacks or tagger is None:
        remedy = f"Run `python -m nltk.downloader {tools.TAGGER}`."
        return [_absent("Philter", lacks or f"Philter needs NLTK's tagger, which is not installed. {remedy}")]
    digests = [file_digest(path) for path in sorted([tagger, *tagger.glob("*")]) if path.is_file()]
    key = _key("philter spans", digests, libraries=("philter_lite", "nltk"))
    return [Detector("Philter", partial(tools.load_philter, tagger), key)]


def _tagger(model: str, revision: str | None, ignore_labels: Sequence[str], device: str) -> list[Detector]:
    if lacks := _not_installed("transformers", "hf") or _not_installed("torch", "hf"):
        return [_absent("the NER model", lacks)]
    folder, device = checkpoint_folder(model.removeprefix("hf:"), revision), choose_device(device)
    key = _key("ner", checkpoint_digest(folder), ignore_labels, device, libraries=("transformers", "torch"))
    load = partial(tools.Tagger, folder, device, ignore_labels)
    return [Detector("the NER model", load, key, device=device)]


def _absent(name: str, lacks: str) -> Detector:
    def refuse() -> Any:
        raise InputError(lacks)

    return Detector(name, refuse, lacks=lacks)


def _not_installed(library: str, extra: str) -> str:
    return "" if importlib.util.find_spec(library) else str(missing_extra(library, extra))


def _key(code: str, *parts: object, libraries: Sequence[str] = ()) -> str:
    """Make the key of a detector's cached spans. `code` names the `_VERSIONS` that decide what it finds."""
    versions = [_VERSIONS[name] for name in code.split()]
    return key_of(parts, versions, [library_digest(name) for name in libraries])
