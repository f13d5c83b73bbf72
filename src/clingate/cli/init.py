"""`clingate init`: write a working suite."""

from __future__ import annotations

import importlib.metadata
import json
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from clingate.cli.console import refusing_bad_input
from clingate.core.errors import InputError
from clingate.engine.options import shipped_suite, suite_files

_STARTER = Path(__file__).parent / "starter"
_STARTER_FILES = {
    "pyproject.toml": "pyproject.toml.txt",
    ".gitignore": "gitignore.txt",
    ".github/workflows/clingate.yml": "workflow.yml.txt",
}
# The suite does not work without what these say, so a file of the user's own needs the lines added.
_NEEDED_LINES = {
    "pyproject.toml": b"clingate_suite",
    "conftest.py": b"clingate.plugin",
    ".gitignore": b"reports/",
    ".dvcignore": b"eval-data",
    "dvc.yaml": b"clingate",
}
_EXTRAS = "clingate[tabular]"
_TEXT_EXTRAS = "clingate[text]"
# Its own dependencies clash with transformers.
_TEXTATTACK = "pip install --no-deps textattack==0.3.11"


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
    typer.echo(
        "".join(additions) + f"\nWith {_EXTRAS} installed, run this in {folder}:\n\n  pytest evals -m tabular"
    )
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


def _has(path: Path, text: bytes) -> bool:
    return path.is_file() and text in path.read_bytes()


def _requirement() -> str:
    """The very clingate that is running. A bare name would install whatever an index has under it."""
    installed = importlib.metadata.distribution("clingate")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return f"{_EXTRAS}=={installed.version}\n"
    address = urlsplit(origin["url"])
    if address.scheme != "ssh":
        address = address._replace(netloc=address.netloc.rpartition("@")[2])
    url = origin["url"] if address.scheme == "file" else address.geturl()
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    advice = (
        "# This is a place on one machine. Change it to one that your CI can reach.\n"
        if address.scheme == "file"
        else ""
    )
    return f"{advice}{_EXTRAS} @ {url}\n"
