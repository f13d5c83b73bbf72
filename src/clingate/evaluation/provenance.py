"""What an evaluation ran on, so that it can be repeated."""

from __future__ import annotations

import datetime
import hashlib
import importlib.metadata
import platform
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from clingate.evaluation.suite import Rules

_PACKAGES = (
    *("clingate", "numpy", "scipy", "pandas", "scikit-learn", "pytest"),
    *("torch", "opacus", "flwr", "sdv", "sdmetrics", "anonymeter", "transformers", "vllm", "textattack"),
)


def provenance(rules: Rules, root: Path | None = None) -> dict[str, Any]:
    content = rules.thresholds.model_dump_json(exclude_defaults=True)
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "commit": root and _commit(root),
        "thresholds": {
            "file": Path(rules.document.name).name,
            "digest": hashlib.sha256(content.encode()).hexdigest(),
        },
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version(), **installed_versions(*_PACKAGES)},
    }


def installed_versions(*packages: str) -> dict[str, str]:
    versions = {}
    for package in packages:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def _commit(root: Path) -> str | None:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=root, capture_output=True, check=True, timeout=20).stdout.decode(
            errors="replace"
        )

    try:
        return git("rev-parse", "HEAD").strip() + (
            " with uncommitted changes" if git("status", "--porcelain") else ""
        )
    except (OSError, subprocess.SubprocessError):
        return None
