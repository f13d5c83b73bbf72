"""`clingate init --from`: a suite for a user's own table."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.cli.starter.yaml_text import flow
from clingate.core.yaml_file import parse_yaml, read_yaml
from clingate.engine.options import Options, shipped_thresholds
from clingate.engine.plan import every_case
from clingate.engine.registry import load_registry
from clingate.engine.suite import suite_of

BINARY = "--label died --score risk"


def clingate(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture(scope="module")
def project_at(new_suite):
    demo = new_suite()
    return lambda folder: replace(demo, root=Path(folder).absolute())


@pytest.fixture
def run(project_at):
    """Runs a pytest command, as `init` prints it, from the working folder."""
    return lambda line: project_at(".").run("-m", *shlex.split(line), "-pno:hypothesispytest", "-pno:faker")


def judged(folder):
    card = json.loads(Path(folder, "scorecard.json").read_text())
    cells = [{key: value for key, value in cell.items() if key != "rerun"} for cell in card["cells"]]
    return sorted(cells, key=repr), card["decisions"]


@pytest.fixture
def table(tmp_path, monkeypatch, patients):
    """Writes risks.csv, with a column for every option, and the files that go with it."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    rows, draw = patients(3000), np.random.default_rng(1)
    risk = rows["risk"]
    days = draw.exponential(-365 / np.log1p(-risk))
    rows = rows.assign(
        noisy=(risk * draw.uniform(0.2, 1, len(rows))).round(4),
        weight=draw.integers(1, 4, len(rows)),
        ward=draw.integers(1, 4, len(rows)),
        days=np.minimum(days, 800).round(1) + 0.1,
        dead=(days < 800).astype(int),
        later=1 - (1 - risk) ** 2,
        stay=(10 * risk + draw.normal(size=len(rows))).round(2),
        expected=10 * risk,
        grade=np.where(rows["died"], draw.choice(["mild", "severe"], len(rows)), "well"),
        half=risk / 2,
        rest=risk / 2,
        well=1 - risk,
    )
    rows.to_csv("risks.csv", index=False)
    rows.assign(risk=rows["noisy"]).to_csv("worse.csv", index=False)
    rows[["mrn", "died", "sex"]].to_csv("outcomes.csv", index=False)
    rows[["mrn", "risk"]].to_csv("scores.csv", index=False)
    rows[["mrn"]].assign(risk=rows["noisy"]).to_csv("worse_scores.csv", index=False)
    patients(1000, seed=5).assign(mrn=lambda t: "T" + t["mrn"]).to_csv("train.csv", index=False)
    return rows


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("risks.csv", f"{BINARY} --group sex --group age:60 --site hospital --patient mrn --name v2"),
        ("risks.csv", f"{BINARY} --score noisy --group ward --category ward --risk-factor ward --cutoff 0.3"),
        (
            "risks.csv",
            "--label died --score age --ranking --weight weight --where 'pulse>=70' --describe age",
        ),
        ("risks.csv", f"{BINARY} --id mrn --train train.csv --sensitivity open"),
        ("risks.csv", f"{BINARY} --id mrn --group sex --baseline worse_scores.csv"),
        ("outcomes.csv", f"{BINARY} --join scores.csv --on mrn --event 1"),
        ("risks.csv", "--label dead --time days --score 365=risk --score 730=later --group sex"),
        ("risks.csv", "--label stay --outcome regression --score expected --site hospital"),
        (
            "risks.csv",
            "--label grade --outcome multiclass --score well=well --score mild=half --score severe=rest",
        ),
    ],
    ids=["groups", "rivals", "ranking", "train", "baseline", "join", "survival", "regression", "multiclass"],
)
def test_the_first_command_gives_the_cells_and_verdicts_of_the_check(table, run, file, options):
    check = clingate(f"check predictions {file} {options}")
    written = clingate(f"init suite --from {file} {options}")
    assert written.exit_code == 0, written.output
    first = run(commands(written)[0])
    assert first.status == check.exit_code != 2, first.output
    assert judged("suite/reports") == judged("reports")


def commands(result):
    return [line.strip() for line in result.output.splitlines() if line.startswith("  pytest")]


@pytest.mark.parametrize(
    ("source", "same", "worse"),
    [
        ("risks.csv --group sex", "risks.csv", "worse.csv"),
        ("outcomes.csv --id mrn --join scores.csv --on mrn", "scores.csv", "worse_scores.csv"),
    ],
    ids=["one table", "joined"],
)
def test_three_commands_save_a_baseline_and_gate_a_change(table, run, source, same, worse):
    # A project of the user's own lies around the suite.
    Path("pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    save, gate = commands(clingate(f"init suite --from {source} {BINARY}"))
    assert run(save).status == 0
    itself = run(gate.replace("NEW_FILE", same))
    assert (itself.status, "No result differs from the baseline's" in itself.output) == (0, True)
    stopped = run(gate.replace("NEW_FILE", worse))
    assert (stopped.status, "auroc_change fails" in stopped.output) == (1, True)
    assert "No result differs" not in stopped.output
    assert str(Path.cwd()) not in "".join(path.read_text() for path in Path("suite/reports").glob("*.*"))


def test_an_option_whose_file_leads_pytest_away_from_the_suite_is_explained(table, run):
    Path("pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    clingate(f"init suite --from risks.csv {BINARY}")
    result = run("pytest suite/evals --eval-predictions worse.csv")
    assert (result.status, "Write --eval-predictions=worse.csv" in result.output) == (4, True)


def test_leaving_out_rows_is_no_gain_and_an_old_training_file_is_refused(table, run):
    save, gate = commands(clingate(f"init suite --from risks.csv {BINARY} --id mrn --train train.csv"))
    run(save)
    table[100:].to_csv("fewer.csv", index=False)
    refused = run(gate.replace("NEW_FILE", "fewer.csv").replace("NEW_TRAINING_FILE", "train.csv"))
    assert (refused.status, "no longer tested" in refused.output) == (4, True)
    refused = run("pytest suite/evals --eval-predictions=worse.csv")
    assert (refused.status, "give two tables" in refused.output) == (4, True)
    refused = run(gate.replace("NEW_FILE", "worse.csv").replace("NEW_TRAINING_FILE", "train.csv"))
    assert (refused.status, "still have the baseline's" in refused.output) == (4, True)
    assert run(gate.replace("NEW_FILE", "risks.csv").replace("NEW_TRAINING_FILE", "train.csv")).status != 4


def test_odd_names_survive_and_the_suite_runs_in_its_own_folder(table, project_at):
    names = {"died": "yes", "risk": "risque: 1 an #é", "noisy": "010", "sex": "null", "hospital": "a, [b]"}
    Path("my $data: é").mkdir()
    table[list(names)].rename(columns=names).to_csv("my $data: é/no: 1.csv", index=False)
    options = "--label yes --score 'risque: 1 an #é' --score 010 --group null --site 'a, [b]'"
    use = 'For "wards" \\ é'
    written = clingate(f"init 'a suite' --from 'my $data: é/no: 1.csv' {options} --intended-use '{use}'")
    assert written.exit_code == 0
    result = project_at("a suite").pytest()
    assert {ruling["system"] for ruling in result.card["decisions"]} == {"risque_1_an_", "010"}
    assert (result.card["intended_use"], result.card["complete"]) == (use, True)


@pytest.mark.parametrize(
    "text", ["no", "1e3", "~", "a\u00a0b", "\u200b", "*x", "a #b", " a", "é😀", '"\\\t', ""]
)
def test_any_text_is_read_back_as_written(text):
    assert parse_yaml(flow({"key": [text]}), "test").content == yaml.safe_load(flow({"key": [text]}))
    assert yaml.safe_load(flow([text])) == [text]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--from risks.csv --label dide --score risk", "Did you mean 'died'?"),
        ("--from risks.csv", "Perhaps:\n  clingate init suite --from risks.csv --label died"),
        ("--from stays.csv", "--patient patient_nbr"),
        ("--from nowhere.csv --label died", "nowhere.csv"),
        ("--from risks.csv --label mrn --outcome multiclass", "at most 20 classes"),
        (f"--from risks.csv {BINARY} --name 'a b'", "--name"),
        (f"--from risks.csv {BINARY} --train risks.csv", "the same predictions"),
        (BINARY, "--from FILE"),
    ],
)
def test_a_mistake_is_one_error_and_leaves_nothing(table, options, words):
    table.rename(columns={"mrn": "patient_nbr"}).to_csv("stays.csv", index=False)
    result = clingate(f"init suite {options}")
    assert (result.exit_code, words in result.stderr, Path("suite").exists()) == (2, True, False)


def test_no_file_is_overwritten_and_another_scenario_is_not_passed_off_as_this_one(table):
    Path(".gitignore").write_text("mine\n")
    Path("pytest.ini").write_text("[pytest]\n")
    said = clingate(f"init . --from risks.csv {BINARY}").output
    assert all(text in said for text in ("your own .gitignore", "above to: .gitignore.", "reads pytest.ini"))
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert "wrote" not in clingate(f"init . --from risks.csv {BINARY}").output
    assert clingate("init . --from risks.csv --label died --score noisy").exit_code == 2
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert before[Path(".gitignore")] == b"mine\n"


def test_a_scenario_that_is_added_later_is_gated_as_its_check_is(table, run):
    clingate("init suite --from risks.csv --label died --score age --ranking")
    for name, options in {
        "survival": "--label dead --time days --horizon 365 --score risk --group sex",
        "number": "--label stay --outcome regression --score expected --site hospital",
    }.items():
        clingate(f"init {name} --from risks.csv {options}")
        shutil.copy(f"{name}/evals/tabular_user/predictions.yaml", "suite/evals/tabular_user")
        assert (
            run("pytest suite/evals").status == clingate(f"check predictions risks.csv {options}").exit_code
        )
        assert judged("suite/reports") == judged("reports")
    assert " -m " not in Path("suite/.github/workflows/clingate.yml").read_text()


@pytest.mark.parametrize(
    "outcome", ["}", "time: t}, horizon: 1", "kind: regression}", "kind: multiclass, classes: [a, b, c]}"]
)
def test_the_written_gates_are_the_shipped_ones_for_any_model(table, outcome):
    clingate(f"init suite --from risks.csv {BINARY}")
    scenario = (
        "{task: risk_prediction, groups: [sex], shadow_models: 4, canaries: 100, "
        "systems: {dp: {fixture: f, compare_to: plain}, plain: {fixture: f}}, "
        f"data: {{file: f.csv, label: y, site: s, {outcome}}}"
    )
    documents, gates = {"added": parse_yaml(scenario, "added")}, read_yaml(Path("suite/thresholds.yaml"))
    suite = suite_of(Path(), documents, gates, load_registry(), Options(baseline="main"))

    def limits(thresholds):
        places = (case.subject(level).address for case in every_case(suite) for level in (None, "sex=F"))
        return [gate and gate.model_dump(exclude={"task"}) for gate in map(thresholds.gate_for, places)]

    assert limits(suite.rules.thresholds) == limits(shipped_thresholds()[0])
    assert any(limits(suite.rules.thresholds))


def test_one_table_of_predictions_never_stands_for_two_cohorts(table, run):
    clingate(f"init suite --from risks.csv {BINARY}")
    internal = Path("suite/evals/tabular_user/predictions.yaml")
    internal.with_name("external.yaml").write_text(internal.read_text().replace("risks.csv", "worse.csv"))
    refused = run("pytest suite/evals --eval-predictions=risks.csv")
    assert (refused.status, "these scenarios have different ones" in refused.output) == (4, True)
    assert run("pytest suite/evals --eval-predictions=risks.csv --eval-scenario=*/predictions").status == 0


def test_the_thresholds_may_be_the_users_own(table, run):
    own = "gates: [{metric: auroc, min: 0.99}]\nwaivers: [{metric: auroc, up_to: 0.5, why: Early.}]\n"
    Path("own.yaml").write_text(own)
    clingate(f"init strict --from risks.csv {BINARY} --thresholds own.yaml --strict")
    assert (Path("strict/thresholds.yaml").read_text(), run("pytest strict/evals").status) == (own, 1)


@pytest.mark.parametrize(
    "outcome",
    [
        "--label died",
        "--label stay --outcome regression",
        "--label grade --outcome multiclass",
        pytest.param("--label dead --time days --horizon 365", marks=pytest.mark.slow),
    ],
)
def test_a_table_with_no_score_gets_a_simple_model(table, run, outcome):
    if "--time" in outcome:
        pytest.importorskip("torch")
    outcomes = [word for word in outcome.split() if word in table]
    table[["mrn", "age", "creatinine", "pulse", "sex", "risk", *outcomes]].to_csv("cohort.csv", index=False)
    line = f"--from cohort.csv {outcome} --patient mrn --group sex"
    assert "If 'risk' holds your model's predictions" in clingate(f"init first {line}").output
    written = clingate(f"init suite {line} --exclude risk")
    assert "on: age, creatinine, pulse, sex." in written.output
    assert run(commands(written)[0]).status in (0, 1)
    cells, decisions = judged("suite/reports")
    assert not [cell for cell in cells if cell["verdict"] == "error"]
    assert ([ruling["system"] for ruling in decisions], cells[0]["scenario"]) == (
        ["model"],
        "tabular_user/cohort",
    )
    whole = {cell["metric"]: cell for cell in cells if not cell["slice"]}
    main = next(whole[name] for name in ("c_index", "macro_auroc", "r2", "auroc") if name in whole)
    assert main["value"] > main["gate"]["min"]
    # A model that takes this one's place may be private.
    assert all(
        f"metric: {name}," in Path("suite/thresholds.yaml").read_text()
        for name in ("epsilon_spent", "utility_loss")
    )


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_the_workflow_gates_a_pull_request_with_no_table_in_git(table, project_at, tmp_path):
    Path("suite").mkdir()
    shutil.copy("risks.csv", "suite/risks [1].data")
    clingate(f"init suite --from 'suite/risks [1].data' {BINARY}")
    job = yaml.safe_load(Path("suite/.github/workflows/clingate.yml").read_text())["jobs"]["evals"]
    assert (job["runs-on"], list(job["env"])) == ("self-hosted", ["CLINGATE_TABLES"])
    steps = {step.get("name"): step.get("run") for step in job["steps"]}
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    variables |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "option"), "BASE": "HEAD~"}

    def shell(script, folder):
        return subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True
        )

    commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm change"
    shell(f"git init -q && {commit}", "suite")
    project_at("suite").replace("evals/tabular_user/predictions.yaml", "risks [1].data", "worse.csv")
    assert "risks" not in shell(f"{commit} && git clone -q . ../runner && git ls-files", "suite").stdout
    shutil.copy("risks.csv", "risks [1].data")
    variables["CLINGATE_TABLES"] = str(Path.cwd())
    assert shell(steps["Evaluate the base branch"], "runner").returncode == 0
    variables["BASELINE"] = (tmp_path / "option").read_text().strip().removeprefix("option=")
    gated = shell(steps["Gate"], "runner")
    assert (gated.returncode, "auroc_change fails" in gated.stdout) == (1, True)
