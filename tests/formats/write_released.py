"""Writes `samples/1/released` with the clingate that Python imports. See the README there."""

import csv
import gzip
import json
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from released_suite import COMMANDS, HERE, SAMPLES, TASKS, arithmetic, new_suite, run_keys


def without_paths(content, suite):
    content = content.replace(f"{suite.root}/".encode(), b"")
    for path in (suite.root.parent, Path.home(), sys.prefix, HERE):
        at = content.find(f"{path}/".encode())
        assert at < 0, content[at - 100 : at + 100]
    return content


def keep(name, suite):
    content = without_paths((suite.root / "reports/scorecard.json").read_bytes(), suite)
    errors = {
        cell["reason"] for cell in json.loads(content)["cells"] if cell["verdict"] in ("error", "not_run")
    }
    assert not errors, errors
    (SAMPLES / f"{name}.json.gz").write_bytes(gzip.compress(content, mtime=0))


def keep_baseline(name, suite):
    with (
        zipfile.ZipFile(suite.root / name) as written,
        zipfile.ZipFile(SAMPLES / name, "w", zipfile.ZIP_DEFLATED) as kept,
    ):
        for member in written.namelist():
            kept.writestr(member, without_paths(written.read(member), suite))


def keep_stored(name, suite, paths):
    with zipfile.ZipFile(SAMPLES / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in paths:
            archive.write(path, path.relative_to(suite.store))


def write_task(folder, task):
    suite, baseline = new_suite(folder, task), f"{task}.baseline.zip"
    card = suite.evaluate(f"--eval-save-baseline={baseline}")
    keep(task, suite)
    keep_baseline(baseline, suite)
    if task == "rag":
        runs = set(run_keys(card).values())
        keep_stored(
            "dp_releases", suite, [path for path in suite.store.glob("runs/*.zip") if path.stem not in runs]
        )
    if task == "encounters":
        write_rulings(suite)
    suite.evaluate(f"--eval-baseline={baseline}", f"--eval-set={TASKS[task]}")
    keep(f"{task}.changed", suite)


def write_rulings(suite):
    events = suite.flagged_events()
    (SAMPLES / "events.json.gz").write_bytes(
        gzip.compress(json.dumps({row["event"]: row["kind"] for row in events}).encode(), mtime=0)
    )
    with (suite.root / "rulings.csv").open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.DictWriter(stream, list(events[0]))
        writer.writeheader()
        writer.writerows(
            row | {"ruling": ("overrule", "confirm", "")[at % 3]} for at, row in enumerate(events)
        )
    (SAMPLES / "rulings.csv.gz").write_bytes(
        gzip.compress((suite.root / "rulings.csv").read_bytes(), mtime=0)
    )
    suite.evaluate("--eval-set=rulings=rulings.csv")
    keep("encounters.ruled", suite)


def write_command(folder, name):
    suite, baseline = new_suite(folder), f"{name}.baseline.zip"
    imports = name.startswith("import")
    suite.run("clingate", *COMMANDS[name], *(["--save-baseline", baseline] if imports else []))
    keep(name, suite)
    if imports:
        keep_baseline(baseline, suite)
        suite.run("clingate", *COMMANDS[name], "--baseline", baseline)
        keep(f"{name}.changed", suite)


def write_scenarios(folder, name):
    suite = new_suite(folder, name)
    suite.evaluate()
    keep(name, suite)
    if name == "replies":
        keep_stored("replies", suite, suite.store.glob("replies/*/*.sqlite"))


def write_tiny_model(folder, name):
    sys.path.append(str(HERE.parent / "backends"))
    from tiny_models import save_model

    save_model(folder, "gpt2", initializer_range=0.1, max_position_embeddings=256)
    shutil.make_archive(SAMPLES / name, "zip", folder)
    (SAMPLES / "arithmetic.json").write_text(json.dumps(arithmetic(), indent=1) + "\n")


WRITERS = {
    "tiny_model": write_tiny_model,
    **dict.fromkeys(TASKS, write_task),
    **dict.fromkeys(("replies", "failed_requests"), write_scenarios),
    **dict.fromkeys(COMMANDS, write_command),
}

if __name__ == "__main__":
    SAMPLES.mkdir(exist_ok=True)
    for name in sys.argv[1:] or WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            WRITERS[name](Path(folder), name)
        print("wrote", name)
