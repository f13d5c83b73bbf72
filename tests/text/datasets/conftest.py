from functools import cache

import pytest

from clingate.text.datasets.sources import TEXT_SOURCES


@pytest.fixture(scope="session")
def published(real_data):
    """Loads an open set, once."""
    return cache(lambda name: TEXT_SOURCES[name].load())


@pytest.fixture(scope="session")
def charts():
    return TEXT_SOURCES["chart-qa"].load()


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    return tmp_path
