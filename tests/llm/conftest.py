import gc
from types import SimpleNamespace

import pytest

from clingate.store.runs import Store


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    from tiny_models import save_model

    return save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(autouse=True)
def _quick_collections(monkeypatch):
    """Freeing a tiny model need not search all the objects of a test session."""
    monkeypatch.setattr("clingate.llm.checkpoints.gc", SimpleNamespace(collect=lambda: gc.collect(0)))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def _short_pauses(monkeypatch):
    monkeypatch.setattr("clingate.llm.openai.client._FIRST_PAUSE", 0.001)
