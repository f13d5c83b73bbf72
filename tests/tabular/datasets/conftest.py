import gzip
import os
import shutil
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from clingate.cli import data
from clingate.cli.data import cohort
from clingate.store import code_identity

# Small enough to work out by hand. Subject 7001 is in the cohort with stay 9001, and 7003 with 9004.
MIMIC = {
    "hosp/patients": """subject_id,gender,anchor_age,anchor_year
7001,F,60,2150
7002,M,50,2150
7003,M,91,2150
""",
    "hosp/admissions": """subject_id,hadm_id,deathtime,race,hospital_expire_flag
7001,8001,2153-01-06 00:00:00,BLACK/CAPE VERDEAN,1
7002,8002,,WHITE,0
7003,8003,,UNABLE TO OBTAIN,0
""",
    "icu/icustays": """subject_id,hadm_id,stay_id,first_careunit,intime,outtime
7001,8001,9002,MICU,2153-01-05 00:00:00,2153-01-06 06:00:00
7001,8001,9001,MICU,2153-01-01 00:00:00,2153-01-03 00:00:00
7002,8002,9003,CCU,2150-01-01 00:00:00,2150-01-01 23:59:00
7003,8003,9004,CCU,2150-01-01 00:00:00,2150-01-02 00:00:00
""",
    "icu/chartevents": """subject_id,stay_id,charttime,itemid,value,valuenum
7001,9001,2152-12-31 23:59:00,220045,200,200
7001,9001,2153-01-01 00:00:00,220045,80,80
7001,9001,2153-01-01 23:59:00,220045,100,100
7001,9001,2153-01-02 00:00:00,220045,190,190
7001,9001,2153-01-01 01:00:00,223761,102.2,102.2
7001,9001,2153-01-01 02:00:00,223762,99,99
7001,9001,2153-01-01 03:00:00,223762,36,36
7001,9001,2153-01-01 03:00:00,224027,"Warm, dry",
""",
    "hosp/labevents": """subject_id,hadm_id,itemid,charttime,value,valuenum,comments
7001,,50912,2153-01-01 05:00:00,___,1.5,"two
lines"
7001,8001,50912,2153-01-05 05:00:00,6,6,
7002,8002,50912,2150-01-01 23:59:30,3,3,
""",
}


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def real_data():
    if not os.environ.get("CLINGATE_DATA"):
        pytest.skip("CLINGATE_DATA is not set")
    return Path(os.environ["CLINGATE_DATA"])


@pytest.fixture
def write_mimic(tmp_path):
    """Writes the small MIMIC-IV. A keyword names a table, and gives (old, new) text or None to omit it."""

    def write(folder="mimic", **edits):
        for place, text in MIMIC.items():
            edit = edits.get(Path(place).name, ("", ""))
            if edit is not None:
                assert edit[0] in text
                path = tmp_path / folder / f"{place}.csv.gz"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(gzip.compress(text.replace(*edit).encode()))
        return tmp_path / folder

    return write


@pytest.fixture
def clingate():
    app = typer.Typer()
    app.command()(cohort)
    app.add_typer(data.app, name="data")
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture
def edit_source(tmp_path, monkeypatch):
    """Change a file in a copy of the package, which the keys of caches are taken from."""
    copy = tmp_path / "clingate"
    shutil.copytree(code_identity._OWN_FOLDER, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code_identity, "_OWN_FOLDER", copy)

    def edit(name):
        (copy / name).write_text("# edited")
        code_identity.code_digest.cache_clear()

    return edit
