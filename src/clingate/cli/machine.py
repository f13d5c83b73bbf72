"""`clingate doctor` and `clingate store`: what this machine can evaluate, and what it has stored."""

from __future__ import annotations

import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.console import refusing_bad_input, show_table
from clingate.core.files import data_folder, store_folder

if TYPE_CHECKING:
    from clingate.store.prune import Size

# Each extra's main package, and what it is for.
_EXTRAS = {
    "torch": ("torch", "PyTorch networks"),
    "opacus": ("opacus", "DP-SGD"),
    "flower": ("flwr", "federated learning"),
    "sdv": ("sdv", "CTGAN, TVAE and the Gaussian copula"),
    "anonymeter": ("anonymeter", "singling-out, linkability and inference attacks"),
    "survset": ("survset", "the demo's SUPPORT2 data"),
    "hf": ("transformers", "language models and the toxicity classifier, run here"),
    "openai": ("httpx", "language models on a server"),
    "vllm": ("vllm", "language models on vLLM"),
    "textattack": ("textattack", "typos and contractions"),
    "presidio": ("presidio-analyzer", "the Presidio de-identifier"),
    "philter": ("philter-lite", "the Philter de-identifier"),
    "finetune": ("peft", "fine-tuning a language model on notes"),
    "rag": ("opendp", "private summaries, and BM25"),
    "embeddings": ("sentence-transformers", "retrieval by an embedding model"),
    "mlflow": ("mlflow-skinny", "tracking"),
    "dask": ("distributed", "a cluster"),
}
# pip cannot resolve these extras: their packages' own requirements clash with clingate's.
_INSTALLED_OTHERWISE = {
    "anonymeter": "in a clingate checkout, run `uv sync --extra anonymeter`",
    "textattack": "run `pip install --no-deps textattack==0.3.11`",
}


def doctor() -> None:
    """Show the device, the extras that are installed, and the data that is present."""
    from clingate.core.device import choose_device
    from clingate.engine.provenance import installed_versions
    from clingate.io.open_data import data_sets, presence
    from clingate.tabular.datasets.icu.sources import CREDENTIALED

    versions = installed_versions("clingate", *(package for package, _ in _EXTRAS.values()))
    store = store_folder()
    machine = [
        ("clingate", versions.get("clingate", "not installed")),
        ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        ("Device", f"{choose_device()} ({os.cpu_count()} processors)"),
        ("CLINGATE_DATA", f"{data_folder()}" + ("" if data_folder().is_dir() else " (does not exist)")),
        ("CLINGATE_STORE", f"{store}" + ("" if _writable(store) else " (cannot be written)")),
    ]
    show_table(("Machine", ""), machine)
    advice = {name: f"install clingate with the extra [{name}]" for name in _EXTRAS} | _INSTALLED_OTHERWISE
    extras = (
        (name, use, versions.get(package, f"missing: {advice[name]}"))
        for name, (package, use) in _EXTRAS.items()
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


store_app = typer.Typer(help="See and prune the store of runs.", no_args_is_help=True)


@store_app.command()
def size() -> None:
    """Show what the store holds."""
    from clingate.store.prune import sizes
    from clingate.store.runs import Store

    store = Store()
    typer.echo(f"{store.root}\n")
    _show(sizes(store))


@store_app.command("prune")
def prune_store(
    older_than: Annotated[
        int, typer.Option(metavar="DAYS", min=0, help="Keep what was used within so many days.")
    ] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be removed.")] = False,
) -> None:
    """Remove runs, replies and caches that were not used lately. Baselines and DP releases are kept."""
    from clingate.store.prune import prune
    from clingate.store.runs import Store

    with refusing_bad_input():
        removed = prune(Store(), older_than, dry_run=dry_run)
    typer.echo("Would remove:\n" if dry_run else "Removed:\n")
    _show(removed)


def _show(parts: Sequence[Size]) -> None:
    rows = [(part.part, part.entries, part.bytes) for part in parts if part.entries]
    rows.append(("total", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    show_table(("Part", "Entries", "MB"), ((name, f"{n:,}", f"{size / 1e6:,.1f}") for name, n, size in rows))
