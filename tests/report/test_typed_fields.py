"""Reports read what tasks, metrics and notes declare, and guess nothing from names or prose."""

import ast
import datetime
import gzip
import html
import io
import pickle
import re
from pathlib import Path

import pandas as pd
import pytest

import clingate
from clingate.core.about import extended, warnings_in
from clingate.core.estimate import Projection
from clingate.core.gating import Subject, as_control, judge
from clingate.core.run import read_run, run_bytes
from clingate.core.scorecard import SystemInfo
from clingate.core.thresholds import Address, Gate, Thresholds
from clingate.core.vocabulary import DIMENSIONS
from clingate.engine.registry import load_registry
from clingate.engine.upgrade import upgraded
from clingate.extend import Estimate, Run, warning
from clingate.report import views
from clingate.report.labels import Labels
from clingate.report.output import reviewer_report

PACKAGE = Path(clingate.__file__).parent
RELEASED = Path(__file__).parents[1] / "formats/samples/1/released"


def strings_in(path):
    if path.suffix != ".py":
        return [path.read_text()]
    constants = (
        node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)
    )
    return [value for value in constants if isinstance(value, str)]


def text_of(card):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reviewer_report(card))).split())


def test_the_reports_name_no_metric():
    # `accuracy` is also a dimension, and the R companion exists to recompute one metric.
    names = re.compile(rf"(?<![\w.])({'|'.join(load_registry().metrics.keys() - DIMENSIONS)})(?!\w|\.R)")
    files = [path for path in (PACKAGE / "report").rglob("*.*") if path.suffix not in (".pyc", ".R")]
    assert {".py", ".html", ".jinja"} <= {path.suffix for path in files}
    assert [(path.name, name) for path in files for s in strings_in(path) for name in names.findall(s)] == []


def test_no_warning_of_clingates_is_a_plain_string():
    files = [path for path in PACKAGE.rglob("*.py") if any(s.startswith("Warning") for s in strings_in(path))]
    assert {path.name for path in files} == {"about.py", "upgrade.py"}


def test_each_shipped_task_describes_its_own_metrics_and_attacks(planned_card):
    for task in load_registry().tasks.values():
        about = task.about
        named = {about.primary, about.no_text_with, *about.utility, *about.leakage, *about.curves} - {""}
        named |= {name for need in about.checklist for name in need.metrics}
        assert named <= {metric.name for metric in task.metrics}, task.name
        assert about.technology or about.language_model, task.name
    for section in views.sections(planned_card(blocking=0)):
        assert views.attacks(section.cells) <= section.info.about.attacks.keys(), section.id


def test_a_warning_stays_one_in_a_stored_run_and_a_plain_note_does_not_become_one():
    notes = (
        extended(warning("it was cut short."), "(North)"),
        extended("Warning signs were coded.", "(North)"),
    )
    stored = read_run(io.BytesIO(run_bytes(Run(pd.DataFrame({"row": [1]}), notes=notes))))
    for kept in (stored.notes, pickle.loads(pickle.dumps(notes))):
        assert kept == notes
        assert warnings_in(kept) == ("Warning: it was cut short. (North)",)


@pytest.mark.parametrize("typed", [True, False])
def test_only_typed_fields_make_a_warning_or_a_gap_in_the_groups(card, cell, typed, tmp_path):
    notes = ["Warning signs were coded by hand."]
    other = SystemInfo(name="other", role="reference", notes=["It did not run twice."])
    made = card(
        cell(
            "auroc", "fairness", slice="ward=Left out", note="It is lowest for Left out.", omits_levels=typed
        ),
        data={"notes": notes, "warnings": notes * typed},
        info={"systems": [other.model_copy(update={"warnings": other.notes * typed})]},
    )
    clingate.write_reports(made, tmp_path)
    text = text_of(clingate.read_scorecard(tmp_path / "scorecard.json"))
    assert [words in text for words in ("cautions.", "groups were too small", "run twice")] == [typed] * 3


def test_a_task_and_metrics_that_say_nothing_of_themselves_get_a_report(card, cell):
    text = text_of(card(cell("dose_error"), cell("guess_auroc", "privacy", attack="guessing"), task=None))
    for words in (
        "Dose error",
        "Guess AUROC",
        "The task does not say which others",
    ):
        assert words in text


@pytest.mark.parametrize("decide", ["interval", "estimate"])
@pytest.mark.parametrize("catches", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {"value": 0.5, "low": 0.4, "high": 0.6},
        {"value": 0.9, "low": 0.8, "high": 1},
        {"value": 0.9, "low": 0.8, "high": 1, "vacuous": "It guesses."},
        {"value": 0.75, "low": 0.6, "high": 0.9, "outlook": (Projection(4, 0.71, 0.8),)},
        {"value": 0.75, "low": 0.6, "high": 0.9, "withheld": True},
        {"note": "Too few."},
    ],
)
def test_a_finding_says_what_the_reason_says_without_its_basis(card, fields, catches, decide):
    address = Address(
        scenario="s", system="m", metric="auroc", of=None, slice=None, profile="demo", data="own"
    )
    subject = Subject(address, "accuracy", "control" if catches else "candidate", catches, restricted=True)
    gates = Thresholds(gates=[Gate(metric="auroc", min=0.7, decide=decide, basis="project")])
    cells = [judge(subject, Estimate(n=500, **fields), gates, datetime.date(2030, 1, 1))]
    (cell,) = as_control(cells) if catches else cells
    (parsed,) = upgraded(card(cell.model_copy(update={"finding": "", "projection": ""}), metrics={})).cells
    assert parsed == cell
    sentence = "".join(Labels(card(cell)).sentence(cell))
    assert ("Discrimination (AUROC) is " in sentence, "basis" in sentence) == (True, False)


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        (
            "federated_learning",
            ["Federated learning", "A dishonest site", "Membership by loss", "TRIPOD+AI doi"],
        ),
        ("cross_site", ["was tested at abroad", "Calibration at abroad", "AUROC lost at another site"]),
        ("check_deid-open", ["De-identification", "The system marks text and writes none."]),
        ("rubric", ["A model that grades was compared with people", "TRIPOD-LLM doi"]),
    ],
)
def test_a_released_scorecard_gets_its_labels_and_its_tasks_description(name, phrases, tmp_path):
    (tmp_path / "old.json").write_bytes(gzip.decompress((RELEASED / f"{name}.json.gz").read_bytes()))
    text = text_of(clingate.read_scorecard(tmp_path / "old.json"))
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((4.2e-5, 3.1e-5, 6e-4), "0.000042 (0.000031 to 0.00060)"),
        ((0.003, 3e-4, 0.006), "0.003 (0.000 to 0.006)"),
        ((1e-17, 0, 0.01), "0.000 (0.000 to 0.010)"),
    ],
)
def test_a_tiny_value_is_not_written_as_zero(cell, numbers, text):
    assert views.estimate_text(cell(**dict(zip(("value", "low", "high"), numbers, strict=True)))) == text
