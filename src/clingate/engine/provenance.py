"""What an evaluation ran on, so that it can be repeated."""

import datetime
import hashlib
import importlib.metadata
import platform
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from clingate.core.scorecard import COMMITTED
from clingate.engine.options import THRESHOLDS_FILE
from clingate.engine.suite import Suite

_PACKAGES = (
    *("clingate", "numpy", "scipy", "pandas", "scikit-learn", "pytest"),
    *("torch", "opacus", "flwr", "sdv", "statsmodels", "anonymeter", "transformers", "vllm", "textattack"),
    *("peft", "opendp", "bm25s", "sentence-transformers", "presidio-analyzer", "philter-lite", "spacy"),
)
_SETTINGS = ("conftest.py", "pyproject.toml", "pytest.ini")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "requirements.lock.txt", "requirements.txt")
# A pin as pip writes it, or as the lock files in TOML do.
_PIN = r'^(?:name = ")?([\w.-]+)(?:(?:\[[^]]*\])?==|"\nversion = ")([\w.!]+)'


def suite_provenance(suite: Suite) -> dict[str, Any]:
    """Record when, on what and under which files an evaluation ran. A check has no files of a suite."""
    thresholds = suite.rules.thresholds.model_dump_json(exclude_defaults=True)
    versions = {"python": platform.python_version(), **installed_versions(*_PACKAGES)}
    record = {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "commit": None if suite.is_check else _commit(suite.root),
        "thresholds": {
            "file": Path(suite.rules.document.name).name,
            "digest": hashlib.sha256(thresholds.encode()).hexdigest(),
        },
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }
    if suite.is_check:
        return record
    return record | {
        "configuration": _configuration(suite),
        "lock": _lock(suite.root, versions),
        "remote servers": " ".join(suite.options.remote_models),
        "cluster": suite.options.cluster or "",
    }


@cache
def installed_versions(*packages: str) -> dict[str, str]:
    """Return the version of each of these packages that is installed."""
    versions = {}
    for package in packages:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def _git(root: Path, *arguments: str) -> str | None:
    """Return git's output, or None if it is missing or fails."""
    try:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
        finished = subprocess.run(command, cwd=root, capture_output=True, check=True, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return None
    return finished.stdout.decode(errors="replace").strip()


def _commit(root: Path) -> str | None:
    head, changes = _git(root, "rev-parse", "HEAD"), _git(root, "status", "--porcelain")
    if head is None or changes is None:
        return None
    return head + (" with uncommitted changes" if changes else "")


def _configuration(suite: Suite) -> str:
    """Say whether the suite's files are all in the commit.

    A clean commit is not enough: they may be ignored, lie outside it, or have been overridden.
    """
    options, root = suite.options, suite.root
    if options.overrides or options.models or options.judges:
        return "changed on the command line"
    code = [path for folder in ("fixtures", "plugins") for path in (root / folder).glob("*.py")]
    code += [path for name in _SETTINGS if (path := root / name).is_file()]
    files = [str(options.thresholds or THRESHOLDS_FILE), *map(str, code)]
    files += [scenario.document.name for scenario in suite.in_profile]
    tracked = _git(root, "ls-files", "--error-unmatch", "--", *files) is not None
    if tracked and _git(root, "status", "--porcelain", "--", *files) == "":
        return COMMITTED
    return "not committed"


def _lock(root: Path, versions: Mapping[str, str]) -> dict[str, str] | None:
    """Describe the first lock file, with the installed packages of which it lacks the version."""
    for name in _LOCKS:
        with suppress(OSError):
            content = (root / name).read_bytes()
            pinned = re.findall(_PIN, content.decode(errors="replace").replace("\r", ""), re.MULTILINE)
            pins = {(package.lower().replace("_", "-"), version) for package, version in pinned}
            # clingate has no pin in its own checkout, where the commit stands for it.
            exempt = {"python"} | ({"clingate"} if (root / "src/clingate").is_dir() else set())
            differing = [
                package
                for package, version in versions.items()
                if package not in exempt and (package, version.partition("+")[0]) not in pins
            ]
            lock = {"file": name, "digest": hashlib.sha256(content).hexdigest()}
            return lock | {"differs in": ", ".join(differing)} if differing else lock
    return None
