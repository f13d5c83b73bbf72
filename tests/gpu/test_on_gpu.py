"""Each path on this machine's GPU, against its result on the CPU. `make gpu-test` runs these."""

import importlib.util
import os

import numpy as np
import pytest
from device_paths import PATHS

import clingate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gpu(request, tmp_path_factory):
    """The kind of GPU. Without one the tests skip, except under `make gpu-test`, which must not pass."""
    kind = clingate.choose_device("auto")
    if kind == "cpu" or importlib.util.find_spec("torch") is None:
        reason = "There is no GPU that the installed torch can use, so nothing was tested."
        if os.environ.get("CLINGATE_REQUIRE_GPU"):
            pytest.exit(reason, returncode=1)
        pytest.skip(reason)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLINGATE_STORE", str(tmp_path_factory.mktemp("store")))
        yield kind


def drawn_on_the_cpu():
    """A GPU's generator gives other numbers for a seed, so for a comparison they come from the CPU's."""
    import torch
    from torch.nn import functional

    class Draws(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _types, args=(), kwargs=None):
            kwargs = kwargs or {}
            if function not in (
                torch.normal,
                torch.rand,
                torch.randn_like,
                functional.dropout,
                functional.gumbel_softmax,
            ):
                return function(*args, **kwargs)
            tensors = [value for value in (*args, *kwargs.values()) if torch.is_tensor(value)]
            device = kwargs.pop("device", tensors[0].device if tensors else "cpu")
            args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, (args, kwargs))
            return function(*args, **kwargs).to(device)

    return Draws()


@pytest.mark.parametrize("name", PATHS)
def test_the_gpu_gives_the_cpus_results(gpu, name, tmp_path):
    import torch

    path = PATHS[name]
    path.require_packages()
    if gpu not in path.only_on or getattr(torch, gpu).device_count() < path.gpus:
        pytest.skip(f"{name} needs {path.gpus} CUDA GPU(s)")
    expected = path.results("cpu", tmp_path / "cpu")
    allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0) if gpu == "cuda" else None
    with drawn_on_the_cpu():
        results = path.results(gpu, tmp_path / "gpu")
    print(f"largest difference {path.assert_same(results, expected):.1e}", end=" ")
    if allocations is not None:
        assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations, "The GPU was not used."


@pytest.mark.parametrize("name", [name for name in PATHS if "dp_sgd" in name or "synthesizer" in name])
def test_the_gpus_own_generator_repeats_for_a_seed(gpu, name, tmp_path):
    path = PATHS[name]
    path.require_packages()
    path.assert_same(path.results(gpu, tmp_path / "first"), path.results(gpu, tmp_path / "second"))


def test_the_noise_that_the_gpu_draws_is_as_large_as_claimed(gpu, tmp_path):
    PATHS["dp_sgd-built_in"].require_packages()
    from device_paths import trainer_of
    from torch import nn

    layers = []

    def build(width):
        # Nothing but noise moves the weights between units that are switched off.
        layers[:] = nn.Linear(width, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 1)
        nn.init.constant_(layers[0].bias, -1e3)
        nn.init.zeros_(layers[2].weight)
        return nn.Sequential(*layers)

    settings = {"epsilon": 1, "epochs": 3, "batch_size": 60, "learning_rate": 0.1}
    spent = trainer_of(clingate.network(build, device=gpu, **settings), tmp_path)[0](0).guarantee
    claimed = 0.1 * spent.noise_multiplier * spent.clip / 60 * np.sqrt(spent.steps)
    assert layers[2].weight.std().item() == pytest.approx(claimed, rel=0.04)
