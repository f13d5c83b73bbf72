import base64
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.core.estimate import Limits
from clingate.core.scorecard import Cell, Exhibit, Series
from clingate.report.plots import Axis, interval_plot, line_plot


def read_off(image, axis):
    """The marked points' values along an axis, as a reader would get them from its labels."""
    parts = list(ET.fromstring(base64.b64decode(image)).iter())
    ticks = [(float(part.get(axis)), float(part.text)) for part in parts if part.get("class") == axis]
    inside = next(part for part in parts if part.get("clip-path"))
    marks = [
        re.match(r"M(?P<x>[\d.]+) (?P<y>[\d.]+)", part.get("d"))
        for part in inside
        if part.get("class") == "mark"
    ]
    return np.polyval(np.polyfit(*zip(*ticks, strict=True), 1), [float(mark[axis]) for mark in marks])


def test_points_lie_where_the_labels_say():
    series = Series(name="model", x=(0.1, 0.35, 0.8), y=(-0.02, 0.4, 0.61))
    image = line_plot([Exhibit(name="plot", kind="plot", title="", series=(series,))])
    assert read_off(image, "x") == pytest.approx(series.x, abs=0.001)
    assert read_off(image, "y") == pytest.approx(series.y, abs=0.001)


def test_a_forest_plot_marks_each_value():
    shared = {"scenario": "s", "system": "m", "role": "candidate", "dimension": "accuracy", "metric": "auroc"}
    shared |= {"gate": Limits(min=0.7), "verdict": "pass", "blocking": False, "reason": ""}
    cells = [
        Cell(**shared, slice=str(value), value=value, low=value - 0.02, high=value + 0.03)
        for value in (0.74, 0.81)
    ]
    assert read_off(interval_plot(cells), "x") == pytest.approx([0.74, 0.81], abs=0.001)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=4))
def test_an_axis_holds_its_values_and_has_a_few_distinct_labels(values):
    axis = Axis.over(values, 0, 400)
    labels = [label for _, label in axis.ticks()]
    assert all(0 <= axis(value) <= 400 for value in values)
    assert 2 <= len(set(labels)) == len(labels) <= 8
