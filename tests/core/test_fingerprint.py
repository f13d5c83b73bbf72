import importlib
import sys
import threading

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier

from clingate.store.fingerprint import fingerprint

MODELS = """
from dataclasses import dataclass
from functools import lru_cache
import own_constants

RATE = 0.1
LEVELS = {"a", "b", "c"}

@lru_cache
def helper(x):
    return x * 2

@dataclass
class Model:
    depth: int = 3

    @property
    def width(self):
        return helper(self.depth) + RATE

def recipe(scale=1):
    from own_lazy import layer
    return Model(), layer, LEVELS, own_constants.SIZE, open("weights.cbm"), open("fits.log", "a")

def unrelated():
    return 1
"""
FILES = {
    "own_models.py": MODELS,
    "own_constants.py": "SIZE = 1\n",
    "own_lazy.py": "import own_deep\nlayer = 1\n",
    "own_deep.py": "depth = 1\n",
    "weights.cbm": "1",
    "fits.log": "1",
}


@pytest.fixture
def identity(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def after(name="own_models.py", old="", new=""):
        assert old in FILES[name]
        for file, text in FILES.items():
            (tmp_path / file).write_text(text.replace(old, new, 1) if file == name else text)
        importlib.invalidate_caches()
        try:
            found = fingerprint(importlib.import_module("own_models").recipe)
            assert "own_lazy" not in sys.modules
        finally:
            for module in ("own_models", "own_constants"):
                del sys.modules[module]
        assert found is not None
        return found

    return after


@pytest.mark.parametrize(
    "edit",
    [
        ("own_models.py", "RATE = 0.1", "RATE = 0.2"),
        ("own_models.py", "x * 2", "x + 2"),
        ("own_models.py", "int = 3", "int = 4"),
        ("own_models.py", "+ RATE", "- RATE"),
        ("own_models.py", "scale=1", "scale=2"),
        ("own_models.py", '"c"', '"d"'),
        ("own_constants.py", "1", "2"),
        ("own_lazy.py", "1", "2"),
        ("own_deep.py", "1", "2"),
        ("weights.cbm", "1", "2"),
    ],
    ids=" ".join,
)
def test_whatever_a_recipe_depends_on_changes_it(identity, edit):
    assert identity(*edit) != identity()


@pytest.mark.parametrize(
    "edit",
    [
        ("own_models.py", "return 1", "return 2"),
        ("own_models.py", "RATE = 0.1", "# A remark.\nRATE = 0.1"),
        ("fits.log", "1", "2"),
    ],
    ids=["another function", "a comment", "a log"],
)
def test_other_edits_do_not(identity, edit):
    assert identity(*edit) == identity()


def test_weights_count_and_the_objects_that_hold_them_do_not():
    def forest(seed):
        inputs = np.random.default_rng(0).normal(size=(50, 3))
        return RandomForestClassifier(3, random_state=0).fit(inputs, inputs[:, seed] > 0)

    def network(seed):
        torch.manual_seed(seed)
        return torch.nn.Linear(3, 1)

    for make in (forest, network):
        assert fingerprint(make(0)) == fingerprint(make(0)) != fingerprint(make(1))


def test_what_cannot_be_looked_into_has_no_fingerprint():
    lock = threading.Lock()
    assert fingerprint(lambda: lock) is None
