"""TextAttack's transformations, loaded without the rest of it. All the workarounds are here.

Importing the package starts downloads, needs flair and takes many seconds. The few modules used here
need none of that, so they are loaded under empty stand-ins for their packages. They are asked for every
candidate, which keeps them from the global random state.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from clingate.core.errors import MissingExtraError

_NAME = "textattack"
_SWAPS = {
    "word_swap_qwerty": "WordSwapQWERTY",
    "word_swap_neighboring_character_swap": "WordSwapNeighboringCharacterSwap",
    "word_swap_random_character_deletion": "WordSwapRandomCharacterDeletion",
}


@cache
def installed_folder() -> Path:
    """Found without importing anything."""
    spec = importlib.util.find_spec(_NAME)
    if spec is None or spec.origin is None:
        raise MissingExtraError(
            "textattack is not installed, and the perturbations typo and contraction need it. In a clingate "
            "checkout run `uv sync --extra textattack`; otherwise `pip install --no-deps textattack==0.3.11`."
        )
    return Path(spec.origin).parent


@lru_cache(maxsize=4096)
def misspellings(word: str) -> tuple[tuple[str, ...], ...]:
    """By a neighbouring key, by swapping two letters, and by dropping one. The first letter stays."""
    return tuple(tuple(swap._get_replacement_words(word)) for swap in _loaded()[0])


def contractions() -> Mapping[str, str]:
    """Phrases and their contractions. The transformation itself miscounts once a word is protected."""
    return _loaded()[1]


@cache
def _loaded() -> tuple[list[Any], dict[str, str]]:
    def load(module: str, name: str) -> Any:
        return getattr(importlib.import_module(f"{_NAME}.transformations.{module}"), name)

    with _bare_packages(installed_folder()):
        vars(sys.modules[f"{_NAME}.shared.utils"])["ReprMixin"] = type("ReprMixin", (), {})
        vars(sys.modules[f"{_NAME}.transformations"])["Transformation"] = load(
            "transformation", "Transformation"
        )
        swaps = [
            load(f"word_swaps.{module}", name)(random_one=False, skip_first_char=True)
            for module, name in _SWAPS.items()
        ]
        return swaps, dict(load("word_swaps.word_swap_contract", "WordSwapContract").reverse_contraction_map)


@contextmanager
def _bare_packages(folder: Path) -> Iterator[None]:
    """Afterwards the loaded modules are as before, so a user's own import of TextAttack is unaffected."""

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == _NAME}

    theirs = take_out()
    try:
        for parts in (
            (),
            ("shared",),
            ("shared", "utils"),
            ("transformations",),
            ("transformations", "word_swaps"),
        ):
            package = ModuleType(".".join((_NAME, *parts)))
            package.__path__ = [str(folder.joinpath(*parts))]
            sys.modules[package.__name__] = package
        yield
    finally:
        take_out()
        sys.modules.update(theirs)
