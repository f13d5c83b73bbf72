import pytest


@pytest.mark.scenarios("tabular_*/*", "fl_*/*")
def test_gate(score, gate):
    gate.check(score)
