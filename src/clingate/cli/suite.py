"""`clingate init` and `clingate list`: writing a suite, and showing its scenarios, metrics and gates."""

from __future__ import annotations

import importlib.metadata
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from clingate.cli.console import BAD_INPUT, refusing_bad_input, show_table, suite_folder_here, suite_here
from clingate.core.errors import InputError
from clingate.engine.options import Options, shipped_suite, suite_files

if TYPE_CHECKING:
    from clingate.core.thresholds import Gate
    from clingate.engine.suite import SuiteScenario

_STARTER = Path(__file__).parent / "starter"
_STARTER_FILES = {
    "pyproject.toml": "pyproject.toml.txt",
    ".gitignore": "gitignore.txt",
    ".github/workflows/clingate.yml": "workflow.yml.txt",
}
# The suite does not work without what these say, so a file of the user's own needs the lines added.
_NEEDED_LINES = {
    "pyproject.toml": (b"clingate_suite",),
    "conftest.py": (b"clingate.plugin",),
    ".gitignore": (b"reports/", b"*.csv", b"*.parquet"),
    ".dvcignore": (b"eval-data",),
    "dvc.yaml": (b"clingate",),
}
_EXTRAS = "clingate[tabular]"
_TEXT_EXTRAS = "clingate[text]"
# Its own dependencies clash with transformers.
_TEXTATTACK = "pip install --no-deps textattack==0.3.11"
# An install does not record its index. With the variable unset, pip finds nothing and asks no other.
_OWN_INDEX = """\
# Set CLINGATE_INDEX_URL to the index that clingate came from: on GitHub, as a secret of that name.
--index-url ${CLINGATE_INDEX_URL}
"""


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")]) -> None:
    """Write a suite, with a GitHub Actions workflow and a DVC pipeline. No file is ever overwritten."""
    contents = {
        **{name: (shipped_suite() / name).read_bytes() for name in suite_files()},
        **{name: (_STARTER / source).read_bytes() for name, source in _STARTER_FILES.items()},
        "requirements-evals.txt": _requirement().encode(),
    }
    additions = []
    with refusing_bad_input():
        for name, content in contents.items():
            written = _write_new(folder / name, content)
            typer.echo(f"{'wrote' if written else 'kept '} {folder / name}")
            if not written and name in _NEEDED_LINES and not _has(folder / name, _NEEDED_LINES[name]):
                additions.append(f"\nAdd this to your own {folder / name}:\n\n{content.decode()}")
    typer.echo("".join(additions), nl=False)
    typer.echo(f"\nWith {_EXTRAS} installed, run this in {folder}:\n\n  pytest evals -m tabular")
    typer.echo(f"\nWith {_TEXT_EXTRAS} installed, and `{_TEXTATTACK}`:\n\n  pytest evals -m text")


def _write_new(path: Path, content: bytes) -> bool:
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(content)
    except OSError as error:
        raise InputError(f"{path}: The file cannot be written: {error.strerror}.") from None
    return True


def _has(path: Path, texts: Sequence[bytes]) -> bool:
    return path.is_file() and all(text in path.read_bytes() for text in texts)


def _requirement() -> str:
    """Pin the very clingate that is running. A bare name would install whatever an index has under it."""
    installed = importlib.metadata.distribution("clingate")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return f"{_OWN_INDEX}{_EXTRAS}=={installed.version}\n"
    address = urlsplit(origin["url"])
    if address.scheme != "ssh":
        address = address._replace(netloc=address.netloc.rpartition("@")[2])
    url = origin["url"] if address.scheme == "file" else address.geturl()
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    advice = "# This is a place on one machine. Change it to one that your CI can reach.\n"
    return (advice if address.scheme == "file" else "") + f"{_EXTRAS} @ {url}\n"


def list_suite(
    plan: Annotated[bool, typer.Option("--plan", help="Show which runs are stored, and which not.")] = False,
    options: Annotated[
        list[str] | None, typer.Argument(help="With --plan: pytest's options, such as -m or --eval-model.")
    ] = None,
) -> None:
    """Show the scenarios, metrics and gates of this suite, or of the shipped one. Nothing is run."""
    with refusing_bad_input():
        if options and not plan:
            raise InputError(f"'{options[0]}' is not an option of `list`. pytest's options need --plan.")
        if plan:
            raise typer.Exit(_planned(options or []))
    _describe()


def _planned(options: Sequence[str]) -> int:
    """List the runs through pytest, which alone can call the fixtures whose recipes name them."""
    import pytest

    folder = suite_folder_here()
    if folder is None:
        raise InputError("There is no suite here. `clingate init DIR` writes one.")
    status = pytest.main([str(folder), "--eval-plan", "-qq", "-p", "no:cacheprovider", *options])
    return BAD_INPUT if status else 0


def _describe() -> None:
    from clingate.engine.plan import every_case
    from clingate.engine.rule_checks import refuse_idle_rules, rule_notices

    with refusing_bad_input():
        suite = suite_here(Options())
        cases = every_case(suite)
        refuse_idle_rules(suite, cases, {})
    if suite_folder_here() is None:
        typer.echo("There is no suite here, so this is the shipped one. `clingate init DIR` copies it.\n")
    show_table(("Scenario", "Task", "Profiles", "Systems"), map(_scenario_row, suite.scenarios))
    metrics = [(m.name, m.dimension, m.better, m.meaning) for m in suite.registry.metrics.values()]
    show_table(("Metric", "Dimension", "Better", "Meaning"), metrics)
    thresholds = suite.rules.thresholds
    show_table(("Gate", "Limit", "Decided on", "Basis"), map(_gate_row, thresholds.gates))
    if waivers := [(w.describe(), f"{w.up_to:g}", str(w.until or "")) for w in thresholds.waivers]:
        show_table(("Waiver", "Up to", "Until"), waivers)
    for line in rule_notices(suite, cases, {}):
        typer.echo(line)


def _scenario_row(scenario: SuiteScenario) -> tuple[str, ...]:
    entries = scenario.spec.systems.items()
    systems = [name + ("" if entry.role == "candidate" else f" ({entry.role})") for name, entry in entries]
    return scenario.id, scenario.task.name, ", ".join(scenario.spec.data), ", ".join(systems)


def _gate_row(gate: Gate) -> tuple[str, ...]:
    limits = [f"{side} {edge}" for side, edge in (("min", gate.min), ("max", gate.max)) if edge is not None]
    return gate.describe(), ", ".join(limits), gate.decide, gate.basis or ""
