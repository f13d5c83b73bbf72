import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from clingate.cli.app import app

DATE = "2026-01-02T03-04-05.000006"


@pytest.fixture
def samples(tmp_path):
    """A copy of the tools' real output, free to be damaged."""
    return Path(shutil.copytree(Path(__file__).parent / "samples", tmp_path / "samples"))


@pytest.fixture
def imported(tmp_path):
    def run(tool, path, *options, gates=None, sensitivity="open"):
        out = tmp_path / "out"
        arguments = ["import", tool, path, "--out", out, "-v", *options]
        arguments += ["--sensitivity", sensitivity] if sensitivity else []
        if gates is not None:
            (tmp_path / "gates.yaml").write_text(json.dumps({"gates": gates}))
            arguments += ["--thresholds", tmp_path / "gates.yaml"]
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        card = json.loads((out / "scorecard.json").read_text()) if result.exit_code < 2 else {"cells": []}
        return SimpleNamespace(
            status=result.exit_code,
            output=result.output,
            card=card,
            files={path.name: path.read_text() for path in out.glob("*.*")},
            cells={
                (each["scenario"].removeprefix("imported/"), each["metric"], each["slice"]): each
                for each in card["cells"]
            },
        )

    return run


@pytest.fixture
def lm_eval_output(tmp_path):
    """Writes scores as lm-eval would, for more items than the real samples have."""

    def write(name, tasks, *, text="question", order=1, group=None):
        folder = tmp_path / name
        folder.mkdir()
        results = {task: {"acc,none": sum(scores) / len(scores)} for task, scores in tasks.items()}
        for task, scores in tasks.items():
            rows = [
                {"doc_id": at, "doc": {"text": f"{text} {at}"}, "resps": [[text]], "acc": float(score)}
                for at, score in enumerate(scores)
            ]
            (folder / f"samples_{task}_{DATE}.jsonl").write_text("\n".join(map(json.dumps, rows[::order])))
        content = {"results": results, "model_name": name, "group_subtasks": {}}
        if group is not None:
            results["all"], content["group_subtasks"]["all"] = {"acc,none": group}, list(tasks)
        (folder / f"results_{DATE}.json").write_text(json.dumps(content))
        return folder

    return write
