import gzip
import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.tabular.datasets.icu import extract, mimic
from clingate.tabular.datasets.icu.extract import cached_extract


@pytest.fixture
def builds():
    return []


@pytest.fixture
def load(write_mimic, builds):
    folder = write_mimic()

    def counting(engine, files, task):
        builds.append(task)
        return mimic.read(engine, files, task)

    return lambda: cached_extract("mimic-iv", counting, mimic.locate(folder), "mortality")


def test_built_once_even_when_asked_for_together(load, builds, store):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: load(), range(3))
    assert len(builds) == 1
    for other in others:
        pd.testing.assert_frame_equal(other.table, first.table)
        pd.testing.assert_frame_equal(other.implausible, first.implausible)
        assert (other.flow, other.notes, other.supplied) == (first.flow, first.notes, first.supplied)
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [store, *store.rglob("*")])


def test_an_edit_that_keeps_size_and_time_is_noticed(load, tmp_path, store):
    packed = tmp_path / "mimic/icu/chartevents.csv.gz"
    plain = packed.with_suffix("")
    plain.write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    assert load().table["heart_rate_max"][0] == 100
    before = plain.stat()
    plain.write_text(plain.read_text().replace("100,100", "120,120"))
    os.utime(plain, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load().table["heart_rate_max"][0] == 120
    assert len(list(store.glob("cohorts/*.extract"))) == 1


def test_new_code_or_concepts_rebuild(load, builds, edit_source):
    load()
    for name in ("tabular/datasets/icu/concepts.yaml", "tabular/datasets/icu/mimic.py", "io/folders.py"):
        edit_source(name)
        load()
    assert len(builds) == 4
    edit_source("report/__init__.py")
    load()
    assert len(builds) == 4


def test_the_key_covers_every_module_that_the_readers_import():
    code = "".join(path.read_text() for path in Path(extract.__file__).parent.glob("*.py"))
    imported = {name.replace(".", "/") for name in re.findall(r"from clingate\.([\w.]+) import", code)}
    uncovered = {name for name in imported if not name.startswith(extract._READER_CODE)}
    # A type, the hash itself, and what is made of an extract after it is read.
    assert uncovered == {"stats/bootstrap", "store/code_identity", "tabular/cohort"}


@pytest.mark.parametrize(
    "damage", [lambda good: b"", lambda good: good[:-9], lambda good: good.replace(b"MICU", b"SICU")]
)
def test_a_damaged_entry_is_rebuilt(load, builds, store, damage):
    expected = load().table
    (entry,) = store.glob("cohorts/*.extract")
    entry.write_bytes(damage(entry.read_bytes()))
    pd.testing.assert_frame_equal(load().table, expected)
    assert len(builds) == 2


def test_files_that_change_during_a_read_are_not_cached(write_mimic, store):
    def read_during_download(engine, files, task):
        stays = mimic.read(engine, files, task)
        write_mimic(chartevents=("80,80", "81,81"))
        return stays

    with pytest.raises(InputError, match="changed while being read"):
        cached_extract("mimic-iv", read_during_download, mimic.locate(write_mimic()), "mortality")
    assert not list(store.glob("cohorts/*.extract"))
