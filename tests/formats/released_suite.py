"""Lays out the frozen suite and runs it as a user would, so that the same steps work under any release."""

import csv
import gzip
import importlib.metadata
import importlib.util
import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from released_data import write_data

HERE = Path(__file__).parent
SAMPLES = HERE / "samples/1/released"
IMPORTED = HERE.parent / "imported/samples"

# Each task's folder of scenarios, with the override that makes its candidate slightly different.
# A network is changed into another of its scenario's systems, whose run the baseline holds.
TASKS = {
    "risk_prediction": "systems.model.C=0.003",
    "cross_site": "systems.model.C=0.003",
    "synthetic_data": "systems.model.spread=0.3",
    "federated_learning": "systems.model.strategy=alone",
    "language": "systems.model.fixture=worse_answerer",
    "deidentification": "systems.model.fixture=worse_masker",
    "extraction": "systems.model.epsilon=null",
    "rag": "systems.model.fixture=worse_reader",
    "encounters": "systems.model.fixture=worse_doctor",
    "rubric": "systems.model.fixture=worse_adviser",
}
# These train with torch, whose last digits depend on the processor and the build.
TRAINED_BY_TORCH = ("risk_prediction", "federated_learning", "extraction")

_COMMANDS = {
    "check_predictions": "check predictions {data}/risks.csv --label died --score risk --id stay "
    "--patient mrn --group sex --group race --site hospital "
    "--train {data}/train_risks.csv --baseline {data}/old_risks.csv",
    "check_synthetic": "check synthetic --train {data}/train.csv --holdout {data}/abroad.csv "
    "--synthetic {data}/synthetic.csv --label died --patient mrn --group sex",
    "check_deid": "check deid --gold {data}/gold.jsonl --pred {data}/masked.jsonl",
    "import_helm": "import helm imported/helm",
    "import_lm_eval": "import lm-eval imported/lm-eval",
    "import_inspect": "import inspect imported/inspect",
}
COMMANDS = {
    f"{name}-{sensitivity}": [
        *command.format(data=f"data/{sensitivity}").split(),
        *("--sensitivity", sensitivity, "--thresholds", "command_thresholds.yaml"),
    ]
    for name, command in _COMMANDS.items()
    for sensitivity in ("open", "restricted")
}

_WRITTEN = {
    "conftest.py": 'pytest_plugins = ["clingate.plugin", "systems", "server"]\n',
    "evals/test_gates.py": "import pytest\n\n\n"
    '@pytest.mark.scenarios("*/*")\ndef test_gate(score, gate):\n    gate.check(score)\n',
    "pyproject.toml": '[tool.pytest.ini_options]\nclingate_suite = "evals"\n'
    'clingate_extensions = ["systems"]\npythonpath = ["."]\n',
}


@dataclass
class Suite:
    root: Path

    @property
    def store(self):
        return self.root.parent / "store"

    @property
    def calls(self):
        """The models that the last command used, once for each use."""
        return (self.root.parent / "calls.log").read_text().split()

    def run(self, program, *arguments, **variables):
        """Runs a program, and gives the scorecard that it wrote. What it printed is kept as `output`."""
        shutil.rmtree(self.root / "reports", ignore_errors=True)
        (self.root.parent / "calls.log").write_text("")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_"))
        }
        environment |= {
            "CLINGATE_STORE": str(self.store),
            "CLINGATE_DATA": str(self.root / "data"),
            "SUITE_CALLS": str(self.root.parent / "calls.log"),
            "OMP_NUM_THREADS": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        finished = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=self.root,
            env=environment | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.output = finished.stdout
        assert finished.returncode in (0, 1), self.output[-4000:]
        assert (self.root / "reports/scorecard.json").exists(), self.output[-4000:]
        card = json.loads((self.root / "reports/scorecard.json").read_text())
        assert finished.returncode == card["blocked"], self.output[-4000:]
        return card

    def evaluate(self, *options, **variables):
        """Runs the suite with all that clingate can print, and without pytest's own numbers."""
        shown = "-v", "--tb=line", "--no-header", "-oconsole_output_style=classic"
        return self.run("pytest", "evals", *shown, *options, **variables)

    def restore(self, name):
        """Puts what the release stored into the store."""
        shutil.unpack_archive(SAMPLES / f"{name}.zip", self.store)

    def take_runs_of(self, baseline, card, only=None):
        """Replaces the stored runs of the evaluation `card` with those of the same systems in a baseline."""
        with zipfile.ZipFile(baseline) as archive:
            released = run_keys(json.loads(archive.read("baseline.json"))["scorecard"])
            for run, key in run_keys(card).items():
                if only in (None, run[1]):
                    (self.store / f"runs/{key}.zip").write_bytes(archive.read(f"runs/{released[run]}.zip"))

    def flagged_events(self):
        """The rows of the files that the encounters gave a clinician to rule on."""
        rows = []
        for path in sorted((self.store / "flagged").glob("*.csv")):
            with path.open(encoding="utf-8-sig", newline="") as stream:
                rows += csv.DictReader(stream)
        return sorted(rows, key=lambda row: row["event"])


def new_suite(folder, *tasks):
    """A suite under `folder` with the scenarios of these folders of `suite/evals`, and an empty store."""
    root = folder / "project"
    shutil.copytree(HERE / "suite", root, ignore=shutil.ignore_patterns("evals", "__pycache__"))
    (root / "evals").mkdir()
    for task in tasks:
        shutil.copytree(HERE / "suite/evals" / task, root / "evals" / task)
    for name, text in _WRITTEN.items():
        (root / name).write_text(text)
    # A command knows no metric of a suite's own.
    gates = (root / "thresholds.yaml").read_text().splitlines(keepends=True)
    (root / "command_thresholds.yaml").write_text("".join(line for line in gates if "oe_ratio" not in line))
    write_data(root)
    shutil.unpack_archive(SAMPLES / "tiny_model.zip", root / "tiny_model")
    unfinished = shutil.ignore_patterns("*_stopped_*", "*_errored_*", "recipe")
    shutil.copytree(IMPORTED, root / "imported", ignore=unfinished)
    if importlib.util.find_spec("opendp"):  # `make floors` installs only the core.
        _pin_opendp(root)
    return Suite(root)


def _pin_opendp(root):
    """A DP release's key has a hash of OpenDP's list of files, which differs between machines.

    This list is found before the installed one.
    """
    version = importlib.metadata.version("opendp")
    folder = root / f"opendp-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: opendp\nVersion: {version}\n")
    (folder / "RECORD").write_text("opendp/__init__.py,,\n")


def run_keys(card):
    return {
        (scenario["id"], system["name"], name): key
        for scenario in card["scenarios"]
        for system in scenario["systems"]
        for name, key in {"": system["run"], **system["further_runs"]}.items()
        if key
    }


def golden(name):
    return json.loads(gzip.decompress((SAMPLES / f"{name}.json.gz").read_bytes()))


def arithmetic():
    """What the last digits of a trained network depend on."""
    cpu = Path("/proc/cpuinfo")
    lines = cpu.read_text().splitlines() if cpu.exists() else []
    processor = sorted({line for line in lines if line.startswith(("model name", "cpu family", "model\t"))})
    libraries = {
        name: importlib.metadata.version(name) for name in ("torch", "opacus", "transformers", "numpy")
    }
    return {"machine": platform.machine(), "processor": processor, **libraries}
