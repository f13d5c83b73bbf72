"""The files that every new suite has, and writing them without touching a user's own."""

import importlib.metadata
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import typer

from clingate.core.errors import InputError
from clingate.engine.options import shipped_suite, suite_files

WORKFLOW = ".github/workflows/clingate.yml"
DEMO_EXTRAS = "clingate[tabular]"
_TEMPLATES = {
    "pyproject.toml": "pyproject.toml.txt",
    ".gitignore": "gitignore.txt",
    WORKFLOW: "workflow.yml.txt",
}
# The suite does not work without what these say, so a file of the user's own needs the lines added.
NEEDED_LINES = {
    "pyproject.toml": (b"clingate_suite",),
    "conftest.py": (b"clingate.plugin",),
    ".gitignore": (b"reports/", b"*.csv", b"*.parquet", b"*.zip"),
    ".dvcignore": (b"eval-data",),
    "dvc.yaml": (b"clingate",),
}
_DEMO_IGNORES = b"# The demo's visits, which are invented.\n!/fixtures/visits.jsonl\n"
# An install does not record its index. With the variable unset, pip finds nothing and asks no other.
_OWN_INDEX = """\
# Set CLINGATE_INDEX_URL to the index that clingate came from: on GitHub, as a secret of that name.
--index-url ${CLINGATE_INDEX_URL}
"""


def template(name: str) -> str:
    """Read one of the templates beside this module."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def common_files(package: str) -> dict[str, bytes]:
    """Give pytest's settings, .gitignore, the workflow, and the requirement of `package` that it installs."""
    contents = {name: template(source).encode() for name, source in _TEMPLATES.items()}
    return contents | {"requirements-evals.txt": _requirement(package).encode()}


def demo_files() -> dict[str, bytes]:
    """Give the files of the demo suite."""
    contents = {name: (shipped_suite() / name).read_bytes() for name in suite_files()}
    contents |= common_files(DEMO_EXTRAS)
    contents[".gitignore"] += _DEMO_IGNORES
    return contents


def write_suite(
    folder: Path, contents: Mapping[str, bytes], needed: Mapping[str, Sequence[bytes]] = NEEDED_LINES
) -> None:
    """Write the files that the folder lacks, and say what to add to those that lack a `needed` line."""
    additions = {}
    for name, content in contents.items():
        written = _write_new(folder / name, content)
        typer.echo(f"{'wrote' if written else 'kept '} {folder / name}")
        if not written and name in needed and not _has(folder / name, needed[name]):
            additions[str(folder / name)] = content.decode()
    for path, lines in additions.items():
        typer.echo(f"\nAdd this to your own {path}:\n\n{lines}", nl=False)
    if additions:
        typer.echo(f"\nBefore you run or commit the suite, add the lines above to: {', '.join(additions)}.")
    settings = folder / "pytest.ini"
    if settings.is_file() and not _has(settings, NEEDED_LINES["pyproject.toml"]):
        typer.echo(f"\npytest reads {settings} in place of pyproject.toml. Move the suite's settings there.")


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


def _requirement(package: str) -> str:
    """Pin the very clingate that is running. A bare name would install whatever an index has under it."""
    installed = importlib.metadata.distribution("clingate")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return f"{_OWN_INDEX}{package}=={installed.version}\n"
    address = urlsplit(origin["url"])
    if address.scheme != "ssh":
        address = address._replace(netloc=address.netloc.rpartition("@")[2])
    url = origin["url"] if address.scheme == "file" else address.geturl()
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    advice = "# This is a place on one machine. Change it to one that your CI can reach.\n"
    return (advice if address.scheme == "file" else "") + f"{package} @ {url}\n"
