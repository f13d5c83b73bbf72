import pytest


# The scenarios that no other test collects, whatever their folder.
@pytest.mark.scenarios(unclaimed=True)
def test_gate(score, gate):
    gate.check(score)
