"""`clingate doctor`: what this machine can evaluate."""

from __future__ import annotations

import os
import platform
from pathlib import Path

from clingate.cli.console import show_table
from clingate.core.files import data_folder, store_folder

_EXTRAS = {
    "torch": "PyTorch networks",
    "opacus": "DP-SGD",
    "flower": "federated learning",
    "sdv": "CTGAN, TVAE, the Gaussian copula and SDMetrics",
    "anonymeter": "singling-out, linkability and inference attacks",
    "survset": "the demo's SUPPORT2 data",
    "hf": "language models and the toxicity classifier, run here",
    "openai": "language models on a server",
    "vllm": "language models on vLLM",
    "textattack": "typos and contractions",
    "presidio": "the Presidio de-identifier",
    "philter": "the Philter de-identifier",
    "finetune": "fine-tuning a language model on notes",
    "rag": "private summaries, and BM25",
    "embeddings": "retrieval by an embedding model",
    "mlflow": "tracking",
    "dask": "a cluster",
}
_PACKAGES = {
    "flower": "flwr",
    "hf": "transformers",
    "openai": "httpx",
    "presidio": "presidio-analyzer",
    "philter": "philter-lite",
    "finetune": "peft",
    "rag": "opendp",
    "embeddings": "sentence-transformers",
    "mlflow": "mlflow-skinny",
    "dask": "distributed",
}


def doctor() -> None:
    """Show the device, the extras that are installed, and the data that is present."""
    from clingate.core.device import choose_device
    from clingate.engine.provenance import installed_versions
    from clingate.io.open_data import data_sets, presence
    from clingate.tabular.datasets.icu.sources import CREDENTIALED

    versions = installed_versions("clingate", *(_PACKAGES.get(name, name) for name in _EXTRAS))
    machine = [
        ("clingate", versions.get("clingate", "not installed")),
        ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        ("Device", f"{choose_device()} ({os.cpu_count()} processors)"),
        ("CLINGATE_DATA", f"{data_folder()}" + ("" if data_folder().is_dir() else " (does not exist)")),
        (
            "CLINGATE_STORE",
            f"{store_folder()}" + ("" if _writable(store_folder()) else " (cannot be written)"),
        ),
    ]
    show_table(("Machine", ""), machine)
    extras = (
        (
            name,
            use,
            versions.get(_PACKAGES.get(name, name), f"missing: install clingate with the extra [{name}]"),
        )
        for name, use in _EXTRAS.items()
    )
    show_table(("Extra", "For", "Version"), extras)
    data = [(name, "open", presence(data_set)) for name, data_set in data_sets().items()]
    data += [
        (name, "credentialed", "folder found" if (data_folder() / name).is_dir() else "no folder")
        for name in CREDENTIALED
    ]
    show_table(("Data", "Profile", "State"), data)


def _writable(folder: Path) -> bool:
    return os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK)
