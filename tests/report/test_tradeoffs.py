"""Scenarios share a plot of privacy against utility only if they can be compared."""

import base64

import pytest

from clingate.core.estimate import Limits
from clingate.core.scorecard import Policy
from clingate.report.output import reviewer_report
from clingate.report.tradeoffs import panels
from clingate.report.views import sections

TASKS = {"dp": "risk_prediction", "federated": "federated_learning", "synthetic": "synthetic_data"}
GATED = {"gate": Limits(min=0.7), "policy": Policy(), "verdict": "pass"}


@pytest.fixture
def three(card, cell):
    """Makes a scorecard of three technologies. The arguments alter the last."""

    def make(digest="0" * 64, utility="auroc", n=500, more=()):
        scenarios, cells = [], list(more)
        for name, task in TASKS.items():
            is_last = name == "synthetic"
            (info,) = card(task=task).scenarios
            data = info.data.model_copy(update={"digest": digest} if is_last else {})
            scenarios.append(info.model_copy(update={"id": name, "title": name, "data": data}))
            place = {"scenario": name, "system": f"{name}_system"}
            cells.append(cell("mia_auroc", "privacy", attack="distance" if is_last else "loss", **place))
            cells.append(cell(utility, n=n, **place) if is_last else cell(**GATED, **place))
        return card(*cells).model_copy(update={"scenarios": tuple(scenarios)})

    return make


def test_three_technologies_on_the_same_data_share_a_plot_that_says_what_differs(three):
    (panel,) = panels(sections(three()))
    image = base64.b64decode(panel.figure.image).decode()
    assert all(f">{name}_system<" in image for name in TASKS)
    # The limit on AUROC binds only two of them.
    assert 'stroke-dasharray="6 4"' not in image
    differences = ("membership by loss", "membership by distance", "a model trained on the table")
    assert all(words in reviewer_report(three()) for words in differences)


@pytest.mark.parametrize("difference", [{"digest": "1" * 64}, {"utility": "column_shapes"}, {"n": 400}])
def test_other_patients_or_another_measure_are_never_mixed_in(three, difference):
    (panel,) = panels(sections(three(**difference)))
    assert [member.section.id for member in panel.members] == ["dp", "federated"]


def test_a_good_point_does_not_hide_a_failure_on_privacy(three, cell):
    place = {"scenario": "synthetic", "system": "synthetic_system"}
    copied = cell("exact_copy_rate", "privacy", verdict="fail", blocking=True, **place)
    assert "privacy: fails" in reviewer_report(three(more=[copied]))
