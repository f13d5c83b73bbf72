import base64
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import warm_python
from hypothesis import settings
from scipy import special

ROOT = Path(__file__).parent.parent
# Each worker has one core, and torch's idle threads would spin on the other's.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Names bytes by their argument. gzip and zip hold the time, and xdist's workers must agree on ids."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    # The variable that promises a thing, and the words of a skip for the lack of it.
    promises = {"CLINGATE_DATA": "CLINGATE_DATA", "CLINGATE_REQUIRE_PROGRAMS": "is not installed"}
    if report.skipped and any(
        os.environ.get(variable) and words in str(report.longrepr) for variable, words in promises.items()
    ):
        report.outcome, report.longrepr = "failed", f"Missing although it was promised: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLINGATE_STORE", str(tmp_path_factory.mktemp("store")))
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CLINGATE_DATA"):
        pytest.skip("CLINGATE_DATA is not set")
    return Path(os.environ["CLINGATE_DATA"]).resolve()


@pytest.fixture(scope="session")
def patients():
    """Makes a table of invented patients whose true `risk` is known."""

    def make(rows=4000, seed=0):
        generator = np.random.default_rng(seed)
        age, creatinine = generator.normal(65, 12, rows).round(), generator.lognormal(0.1, 0.5, rows).round(2)
        pulse = generator.normal(90, 15, rows).round()
        risk = special.expit(-1 + (age - 65) / 12 + 1.2 * np.log(creatinine) + (pulse - 90) / 25)
        return pd.DataFrame(
            {
                "mrn": [f"P{number:06}" for number in range(rows)],
                "age": age,
                "creatinine": creatinine,
                "pulse": pulse,
                "sex": generator.choice(["F", "M"], rows),
                "hospital": generator.choice(["north", "south"], rows),
                "risk": risk.round(5),
                "died": (generator.random(rows) < risk).astype(int),
            }
        )

    return make


@pytest.fixture
def evaluate(tmp_path):
    """Evaluates one scenario, a dict or YAML, in this process. Its files and the store are in `tmp_path`.

    `systems` is a recipe, or one for each fixture by name. Other keywords are those of `Options`.
    """
    from recipe_suites import evaluate_suite, stated_suite

    from clingate.engine.options import Options
    from clingate.store.runs import Store

    def run(scenario, systems, *, id="own/scenario", gates=None, only=None, kept=None, **options):
        suite = stated_suite({id: scenario}, gates, root=tmp_path, options=Options(**options))
        return evaluate_suite(suite, systems, Store(tmp_path / "store"), only=only, baseline=kept)

    return run


@dataclass
class Evaluation:
    status: int
    output: str
    out: Path

    @property
    def card(self):
        return json.loads((self.out / "scorecard.json").read_text())

    def cells(self, **wanted):
        return [
            cell for cell in self.card["cells"] if all(cell[key] == value for key, value in wanted.items())
        ]

    def cell(self, metric, system="model", slice=None, **wanted):
        (found,) = self.cells(metric=metric, system=system, slice=slice, **wanted)
        return found

    @property
    def values(self):
        """All but the timings."""
        keys = ("system", "metric", "slice", "value", "low", "high")
        return [
            tuple(cell[key] for key in keys) for cell in self.cells() if cell["dimension"] != "efficiency"
        ]

    @property
    def trained(self):
        """The systems that were computed, once for each time."""
        return sorted(
            line.split()[-2].rstrip(":") for line in self.output.splitlines() if line.endswith(": starting")
        )

    @property
    def everything(self):
        """All that a reader of the terminal or of the output folder could see."""
        text = self.output + "".join(path.read_text() for path in self.out.glob("*") if path.is_file())
        return text + "".join(
            base64.b64decode(image).decode() for image in re.findall(r"svg\+xml;base64,([\w+/=]+)", text)
        )


@dataclass
class Project:
    """A suite in a folder of its own, run as a user would run it."""

    root: Path

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text))

    def append(self, name, text):
        self.write(name, (self.root / name).read_text() + textwrap.dedent(text))

    def replace(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def run(self, *command, **variables):
        """Run Python with these arguments. All but `-m MODULE` get a new interpreter."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment |= {"CLINGATE_STORE": str(self.root.parent / "store"), **variables}
        environment["PYTHONDONTWRITEBYTECODE"] = "1"
        if command[0] == "-m" and sys.platform == "linux":
            return Evaluation(*warm_python.run(command[1:], self.root, environment), self.root / "reports")
        finished = subprocess.run(
            [sys.executable, *command],
            cwd=self.root,
            env=environment,
            text=True,
            timeout=400,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return Evaluation(finished.returncode, finished.stdout, self.root / "reports")

    def pytest(self, *arguments, verbose=True, **variables):
        """Run the suite. Unless told otherwise it has -v, for every cell, finding and step."""
        arguments = ("-v", *arguments) if verbose else arguments
        unused = [f"-pno:{plugin}" for plugin in ("hypothesispytest", "faker", "anyio")]
        return self.run("-m", "pytest", "evals", *unused, *arguments, **variables)


@pytest.fixture(scope="session")
def new_suite(tmp_path_factory):
    """Makes a copy of the shipped suite, as `clingate init` writes it."""

    def make():
        from typer.testing import CliRunner

        from clingate.cli.app import app

        root = tmp_path_factory.mktemp("suite") / "project"
        assert CliRunner().invoke(app, ["init", str(root)]).exit_code == 0
        return Project(root)

    return make


@pytest.fixture
def project(new_suite, patients):
    """A suite with one small scenario on a restricted table, whose gates all pass."""
    suite = new_suite()
    for folder in (suite.root / "evals").glob("*/"):
        shutil.rmtree(folder)
    patients().drop(columns=["risk", "hospital"]).to_csv(suite.root / "cohort.csv", index=False)
    suite.write(
        "evals/tabular_own/death.yaml",
        """\
        task: risk_prediction
        marks: [tabular]
        data: {file: cohort.csv, label: died, id: mrn}
        groups: [sex]
        perturbations: [noise]
        systems:
          model: {fixture: logistic, C: 1}
        """,
    )
    suite.write(
        "thresholds.yaml",
        """\
        version: 1
        gates:
          - {metric: auroc, min: 0.7, basis: convention}
          - {metric: mia_auroc, max: 0.55}
        """,
    )
    return suite
