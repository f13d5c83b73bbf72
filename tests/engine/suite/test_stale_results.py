"""A stored result never stands in for a changed system, and an unchanged one is not computed again."""

import contextlib
import json
import sqlite3
import textwrap
import zipfile

import pandas as pd
import pytest

xgboost = pytest.importorskip("xgboost")
pytestmark = pytest.mark.slow

SCENARIO = "evals/tabular_own/death.yaml"
HEADER = """\
import functools, importlib, json, os, sqlite3, subprocess, sys
from pathlib import Path
import pyarrow.parquet, pytest, clingate
from lab import helper

ROOT = Path(__file__).parent.parent
FOLDER = "named"

def boosted(path):
    import xgboost
    return xgboost.Booster(model_file=path).inplace_predict([[0.0]])[0]

def configured(key):
    return json.loads(Path("config.json").read_text())[key]
"""
FIXTURE = """
@pytest.fixture(scope="session")
def {name}():
    def risks(table):
        sign = float({expression})
        return 1 / (1 + 2.0 ** (-sign * (table["age"] - 65) / 12))
    return clingate.classifier(risks, version="1")
"""
HELPER = """\
import functools
from pathlib import Path

def read(name):
    return Path(name.lower()).read_text()

@functools.cache
def remembered():
    return read("REMEMBERED")
"""
# How each model finds the sign of its one weight. Names in capitals keep the source from spelling the path.
WAYS = {
    "joined_path": '(ROOT / "models" / "w.txt").read_text()',
    "no_extension": 'open("weights").read()',
    "named_folder": 'open(os.path.join(FOLDER, "W".lower())).read()',
    "prompt_file": '-1 if "lower" in Path("prompts", "risk.md").read_text() else 1',
    "by_helper": 'helper.read("HELPED")',
    "kept_in_memory": "helper.remembered()",
    "kept_by_another": "helper.remembered() + ' '",
    "listed_folder": 'sorted(Path("versions").glob("*"))[-1].read_text()',
    "swapped_files": 'float(open("a.txt").read()) - float(open("b.txt").read())',
    "new_file": '-1 if os.path.exists("OVERRIDE".lower()) else 1',
    "variable": 'os.environ["SIGN"]',
    "unset_variable": 'os.getenv("OTHER_SIGN", "1")',
    "imported": 'importlib.import_module("lab.late").SIGN',
    "imported_again": 'importlib.import_module("lab.late").SIGN * 2',
    "imported_at_start": 'importlib.import_module("lab.early").SIGN',
    "database": 'sqlite3.connect("W.DB".lower()).execute("select * from w").fetchone()[0]',
    "arrow": 'pyarrow.parquet.read_table(str(ROOT / "models" / "arrow"))[0][0].as_py()',
    "arrow_folder": 'pyarrow.parquet.read_table("saved")[0][0].as_py()',
    "arrow_configured": 'pyarrow.parquet.read_table(configured("table"))[0][0].as_py()',
    "xgboost_named": 'boosted(ROOT / "models" / "booster.ubj")',
    "xgboost_configured": 'boosted(configured("booster"))',
    "path_in_variable": 'pyarrow.OSFile(os.environ["SIGN_FILE"]).read()',
    "read_at_start": 'importlib.import_module("lab.loaded").SIGN',
    "script": 'subprocess.check_output([sys.executable, "-S", "script.py"])',
}


def set_sign(project, sign):
    for name in ("models/w.txt", "weights", "helped", "remembered", "a.txt", f"versions/{2 - sign}"):
        project.write(name, str(sign))
    project.write("b.txt", str(-sign))
    for name in ("named/w", "elsewhere/sign"):
        project.write(name, str(sign))
    project.write("prompts/risk.md", f"The old have a {'higher' if sign > 0 else 'lower'} risk.")
    project.write("config.json", json.dumps({"table": "elsewhere/rows", "booster": "elsewhere/trees.ubj"}))
    pd.DataFrame({"sign": [sign]}).to_parquet(project.root / "elsewhere/rows")
    booster = xgboost.train({"base_score": sign, "nthread": 1}, xgboost.DMatrix([[0.0]], label=[sign]), 1)
    for name in ("models/booster.ubj", "elsewhere/trees.ubj"):
        booster.save_model(project.root / name)
    for name in ("late", "early"):
        project.write(f"lab/{name}.py", f"SIGN = {sign}")
    project.write("script.py", f"print({sign})")
    pd.DataFrame({"sign": [sign]}).to_parquet(project.root / "models/arrow")
    (project.root / "saved").mkdir(exist_ok=True)
    pd.DataFrame({"sign": [sign]}).to_parquet(project.root / "saved/part-0.parquet")
    project.write("lab/loaded.py", "SIGN = open('a.txt').read()")
    with contextlib.closing(sqlite3.connect(project.root / "w.db")) as database:
        database.executescript(f"drop table if exists w; create table w as select {sign}")
    if sign < 0:
        project.write("override", "")
    return {"SIGN": str(sign), "SIGN_FILE": "elsewhere/sign"} | ({"OTHER_SIGN": "-1"} if sign < 0 else {})


def with_models(project, ways):
    fixtures = "".join(FIXTURE.format(name=name, expression=way) for name, way in ways.items())
    project.write("fixtures/ways.py", HEADER + fixtures)
    project.write("lab/helper.py", HELPER)
    project.append("conftest.py", 'pytest_plugins.append("fixtures.ways")\nimport lab.early, lab.loaded\n')
    systems = "".join(f"  {name}: {{fixture: {name}}}\n" for name in ways)
    project.replace(SCENARIO, "C: 1}\n", "C: 1}\n" + systems)
    project.write("thresholds.yaml", "version: 1\ngates: [{metric: auroc, min: 0.6}]\n")


def gated(project, *options, **variables):
    return project.pytest("-m", "accuracy", *options, **variables)


def test_each_way_of_changing_a_model_gives_the_fresh_value(project):
    with_models(project, WAYS)
    variables = set_sign(project, 1)
    first = gated(project, **variables)
    assert first.status == 0, first.output
    assert "script: will not be reused, as it used another process" in first.output
    assert (first.card["reused_runs"], first.card["runs"]) == (0, len(WAYS) + 1)
    auroc = first.cell("auroc", "variable")["value"]

    project.replace("thresholds.yaml", "0.6", "0.61")
    again = gated(project, "-n", "2", "--dist", "load", "-v", UNRELATED="1", **variables)
    assert (again.status, again.trained) == (0, ["script"])
    for text in (again.output, *((again.out / name).read_text() for name in ("summary.md", "report.html"))):
        assert f"Runs reused: {len(WAYS)} of {len(WAYS) + 1}." in text

    changed = gated(project, **set_sign(project, -1))
    values = {name: changed.cell("auroc", name)["value"] for name in WAYS}
    assert values == pytest.approx(dict.fromkeys(WAYS, 1 - auroc))
    assert (changed.status, changed.trained) == (1, sorted(WAYS))


def test_a_model_keeps_its_run_when_others_change_and_no_record_is_shared(project):
    scratch = (
        "(lambda f: (f.write('1'), f.flush(), open(f.name).read())[2])(tempfile.NamedTemporaryFile('w'))"
    )
    ways = {name: WAYS[name] for name in ("joined_path", "no_extension")}
    ways["tidy"] = f"{scratch} if os.environ['MY_API_KEY'] and os.environ['PLACE'] else 0"
    with_models(project, ways)
    project.replace("fixtures/ways.py", "import functools,", "import tempfile, functools,")
    set_sign(project, 1)
    first = project.pytest("--eval-save-baseline=base.zip", MY_API_KEY="hunter2", PLACE="quillward")
    assert first.status == 0, first.output
    stored = b"".join(path.read_bytes() for path in (project.root.parent / "store/runs").glob("*.zip"))
    assert (b"variable PLACE" in stored, b"quillward" in stored, b"hunter2" in stored) == (True, False, False)
    with zipfile.ZipFile(project.root / "base.zip") as baseline:
        assert not any(b"w.txt" in baseline.read(name) for name in baseline.namelist())
    assert "w.txt" not in json.dumps(first.card)

    project.write("weights", "2")
    assert gated(project, MY_API_KEY="renewed", PLACE="quillward").trained == ["no_extension"]
    project.append(SCENARIO, "revision: 2\n")
    assert gated(project, MY_API_KEY="renewed", PLACE="quillward").card["reused_runs"] == 0


def test_what_a_shared_fixture_reads_counts_for_each_system(project):
    set_sign(project, 1)
    with_models(project, dict.fromkeys(("one", "two"), "sys.sign"))
    project.replace("fixtures/ways.py", "def one()", "def one(loaded)")
    project.replace("fixtures/ways.py", "def two()", "def two(loaded)")
    loaded = """
        @pytest.fixture(scope="session")
        def loaded():
            sys.sign = helper.read("HELPED")
        """
    project.append("fixtures/ways.py", textwrap.dedent(loaded))
    assert gated(project).status == 0
    project.write("helped", "-1")
    changed = gated(project)
    assert [changed.cell("auroc", name)["verdict"] for name in ("one", "two")] == ["fail", "fail"]


def test_a_metric_that_reads_a_file_is_measured_again(project):
    extension = """\
        import clingate
        def cost(labels, risks, weights):
            return float(open("PRICE".lower()).read()) * (weights @ risks) / weights.sum()
        OWN = clingate.risk_metric("cost", cost, dimension="calibration", better="lower", meaning="A cost.")
        """
    project.replace("pyproject.toml", "clingate_suite", 'clingate_extensions = ["own"]\nclingate_suite')
    project.write("own.py", extension)
    project.write("price", "1")
    before = project.pytest("-k", "cost or auroc").cell("cost")["value"]
    project.write("price", "2")
    after = project.pytest("-k", "cost or auroc")
    assert (after.trained, after.cell("cost")["value"]) == ([], pytest.approx(2 * before))
