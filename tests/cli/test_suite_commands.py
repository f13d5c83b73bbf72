import importlib.metadata
import re
import tomllib
from types import SimpleNamespace

import yaml
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.engine.options import shipped_suite


def clingate(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_init_never_overwrites_and_says_what_to_add(tmp_path):
    own = {"pyproject.toml": "[project]\n", "thresholds.yaml": "mine"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    result = clingate("init", tmp_path)
    assert {name: (tmp_path / name).read_text() for name in own} == own
    assert 'clingate_suite = "evals"' in result.output
    workflow = yaml.safe_load((tmp_path / ".github/workflows/clingate.yml").read_text())
    assert any("pytest evals" in step.get("run", "") for step in workflow["jobs"]["evals"]["steps"])
    assert "wrote" not in clingate("init", tmp_path).output


def test_init_names_extras_that_exist_and_the_pinned_textattack(tmp_path):
    output = clingate("init", tmp_path).output
    extras = tomllib.loads((shipped_suite() / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    named = set(",".join(re.findall(r"clingate\[(.*?)]", output)).split(","))
    assert {"tabular", "text"} <= named <= set(extras)
    assert extras["textattack"][0] in output


def test_init_asks_only_the_users_own_index_for_clingate(tmp_path, monkeypatch):
    from_an_index = SimpleNamespace(version="1.0", read_text=lambda _name: None)
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _name: from_an_index)
    clingate("init", tmp_path)
    assert (
        "\n--index-url ${CLINGATE_INDEX_URL}\nclingate[" in (tmp_path / "requirements-evals.txt").read_text()
    )
    workflow = yaml.safe_load((tmp_path / ".github/workflows/clingate.yml").read_text())
    (step,) = (step for step in workflow["jobs"]["evals"]["steps"] if "pip install" in step.get("run", ""))
    assert "CLINGATE_INDEX_URL" in step["env"]


def test_init_refuses_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert clingate("init", tmp_path / "file").exit_code == 2


def test_list_shows_the_suite_that_it_is_run_in(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "tabular_dp/mortality" in clingate("list").output
    monkeypatch.chdir(project.root / "evals")
    output = clingate("list").output
    assert all(text in output for text in ("tabular_own/death", "calibration_slope", "max 0.55"))
    project.replace("thresholds.yaml", "min:", "mni:")
    assert clingate("list").exit_code == 2


def test_doctor_advises_no_extra_that_pip_cannot_resolve(monkeypatch):
    monkeypatch.setattr("clingate.engine.provenance.installed_versions", lambda *packages: {})
    output = " ".join(clingate("doctor").output.split())
    assert set(re.findall(r"\[(opacus|anonymeter|textattack)]", output)) == {"opacus"}
    extras = tomllib.loads((shipped_suite() / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert f"--no-deps {extras['textattack'][0]}" in output


def test_doctor_shows_device_extras_and_data(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    (tmp_path / "hirid").mkdir()
    lines = {line.split()[0]: line for line in clingate("doctor").output.splitlines() if line}
    assert "processors" in lines["Device"]
    assert "missing" not in lines["opacus"]
    assert ("folder found" in lines["hirid"], "not fetched" in lines["challenge-2012"]) == (True, True)
