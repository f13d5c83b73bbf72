"""Each path on a stand-in for CUDA and for MPS, against its result on the CPU."""

import gc
from types import SimpleNamespace

import pytest
import torch
from device_paths import PATHS
from stand_in import stand_in


@pytest.mark.slow
@pytest.mark.xdist_group("stand-in")
@pytest.mark.parametrize("name", [name for name, path in PATHS.items() if "stand-in" in path.only_on])
def test_a_path_keeps_its_tensors_where_they_belong(name, tmp_path, monkeypatch):
    # Freeing a tiny model need not search all the objects of a test session.
    monkeypatch.setattr("clingate.llm.checkpoints.gc", SimpleNamespace(collect=lambda: gc.collect(0)))
    path = PATHS[name]
    expected = path.results("cpu", tmp_path / "cpu")
    for kind in sorted({"cuda", "mps"} & set(path.only_on)):
        with stand_in(kind, path.gpus) as used:
            results = path.results(kind, tmp_path / kind)
        assert used == {f"{kind}:{number}" for number in range(path.gpus)}
        path.assert_same(results, expected)


@pytest.mark.parametrize(
    ("kind", "fault", "message"),
    [
        ("cuda", lambda there: there + torch.ones(2), "several devices"),
        ("cuda", lambda there: there + there.to("cuda:1"), "several devices"),
        ("cuda", lambda there: torch.ones(2)[there.long()], "several devices"),
        ("cuda", lambda there: torch.nn.Linear(2, 1)(there), "several devices"),
        ("cuda", lambda there: there[:1].detach().numpy(), "numpy"),
        (
            "cuda",
            lambda there: torch.autograd.grad(there.requires_grad_().square().sum(), there)[0].numpy(),
            "numpy",
        ),
        ("mps", lambda there: there.double().cpu(), "float64"),
        ("mps", lambda there: torch.ones(2).double().to(there.device), "float64"),
    ],
)
def test_the_stand_in_refuses_what_the_device_would(kind, fault, message):
    with stand_in(kind), pytest.raises((RuntimeError, TypeError), match=message):
        fault(torch.ones(2, device=kind))
