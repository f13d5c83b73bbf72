"""`auto`, against a stand-in for NVIDIA's driver."""

import ctypes
from types import SimpleNamespace

import pytest

from clingate.core import device
from clingate.llm.spec import parse_spec


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def make(torch_cuda, driver, capability, gpus=1):
        def write(pointer, value):
            pointer.contents.value = value

        library = SimpleNamespace(
            cuInit=lambda _: 0 if gpus else 100,
            cuDeviceGetCount=lambda count: write(count, gpus),
            cuDriverGetVersion=lambda version: write(version, driver),
            cuDeviceGet=write,
            cuDeviceGetAttribute=lambda value, attribute, _: write(value, capability[attribute - 75]),
        )
        monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
        (tmp_path / "version.py").write_text(
            f"__version__ = '2.14.0'\ncuda: Optional[str] = {torch_cuda!r}\n"
        )
        torch = SimpleNamespace(origin=str(tmp_path / "__init__.py"))
        monkeypatch.setattr(
            device, "importlib", SimpleNamespace(util=SimpleNamespace(find_spec=lambda _: torch))
        )
        monkeypatch.setattr("platform.machine", lambda: "x86_64")

    return make


@pytest.mark.parametrize(
    ("torch_cuda", "driver", "capability", "gpus", "chosen"),
    [
        ("13.0", 13000, (9, 0), 1, "cuda"),
        ("13.0", 12080, (9, 0), 1, "cpu"),
        ("12.8", 12020, (8, 0), 1, "cuda"),
        ("12.8", 13000, (8, 0), 2, "cuda"),
        ("13.0", 13000, (7, 0), 1, "cpu"),
        ("12.6", 13000, (7, 0), 1, "cuda"),
        ("13.0", 13000, (9, 0), 0, "cpu"),
        (None, 13000, (9, 0), 1, "cpu"),
    ],
)
def test_auto_takes_only_a_gpu_that_torch_can_use(machine, torch_cuda, driver, capability, gpus, chosen):
    machine(torch_cuda, driver, capability, gpus)
    assert (device.choose_device(), device.choose_device("cuda")) == (chosen, "cuda")


@pytest.mark.parametrize(("capability", "of_vllm"), [((7, 5), "fp16"), ((8, 0), "bf16")])
def test_vllm_is_not_given_bf16_on_a_gpu_without_it(machine, capability, of_vllm):
    machine("13.0", 13000, capability)
    assert [parse_spec(f"{backend}:model").chosen_precision for backend in ("vllm", "hf")] == [
        of_vllm,
        "bf16",
    ]
