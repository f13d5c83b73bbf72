"""The examples of docs/topics/outputs.md, on sound and on faulty systems."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import clingate

ROOT = Path(__file__).parents[3]
MODULES = {"clingate": ["-m", "clingate.cli"], "pytest": ["-m", "pytest"], "python": []}


def write_files(folder, *, sound):
    rows = pd.DataFrame({"stay": range(300), "mrn": range(300), "sex": ["F", "M"] * 150})
    billed = ["E11.9; I10", "J45.909", "N18.3; I10"] * 100
    rows.assign(billed=billed, suggested=billed).to_csv(folder / "before.csv", index=False)
    rows.assign(billed=billed, suggested=billed if sound else "I10").to_csv(folder / "coded.csv", index=False)
    doses = pd.Series([5, 20, 100] * 100)
    rows.assign(right=doses, given=doses * (1.05 if sound else 10)).to_csv(folder / "doses.csv", index=False)
    said = "[doctor] Take metformin " + doses.astype(str) + " mg daily for your diabetes."
    wrote = "Take metformin " + (doses * (1 if sound else 10)).astype(str) + " mg daily for diabetes."
    rows.assign(transcript=rows["mrn"].map("[patient] I am in room {}.\n".format) + said, note=wrote)[
        :60
    ].to_csv(folder / "visits.csv", index=False)
    drugs = pd.Series(["warfarin", "insulin", "aspirin"] * 100)
    notes = pd.DataFrame({"id": range(300), "note": rows["mrn"].map("{} was started on ".format) + drugs})
    notes.assign(drug=drugs if sound else drugs[::-1].to_numpy()).to_csv(folder / "notes.csv", index=False)
    notes.assign(reply=drugs).to_csv(folder / "last_week.csv", index=False)


def label_notes(folder, *, sound):
    sample = folder / f"sample_{sound}.csv"
    clingate.check_outputs(
        folder / "visits.csv", kind="note", output="note", source="transcript", review=sample
    )
    pd.read_csv(sample).assign(hallucinated="no" if sound else "yes").to_csv(
        folder / "labelled.csv", index=False
    )


@pytest.mark.slow
def test_the_examples_pass_a_sound_system_and_block_a_faulty_one(project):
    shutil.copy(ROOT / "thresholds.yaml", project.root)
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/topics/outputs.md").read_text(), re.S
    ):
        if language != "sh":
            assert len(block.splitlines()) < 15
            name = block.partition("\n")[0].removeprefix("# ")
            (project.append if (project.root / name).exists() else project.write)(name, block)
            continue
        program, *arguments = shlex.split(block)
        for status in (0, 1):
            write_files(project.root, sound=not status)
            if "--labels" in arguments:
                label_notes(project.root, sound=not status)
            result = project.run(*MODULES[program], *arguments)
            assert result.status == status, result.output
            assert not status or "fail" in result.output.lower() or "block" in result.output.lower()
