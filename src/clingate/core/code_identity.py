"""Hashes of modules, found without importing them."""

from __future__ import annotations

import ast
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_OWN = "clingate"
_OWN_FOLDER = Path(__file__).parent.parent
# Searching every distribution for a module's owner is slow, so the usual mismatches are listed.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml", "_pytest": "pytest"}


@cache
def own_source_digest(*packages: str) -> str:
    """A hash of clingate's own code in these subpackages."""
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted((_OWN_FOLDER / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def is_library(module: str) -> bool:
    """Whether a module was installed, as opposed to being the user's own editable code."""
    top = module.partition(".")[0]
    if top == _OWN or top in sys.stdlib_module_names:
        return True
    places = _locations(top)
    return bool(places) and all({"site-packages", "dist-packages"} & set(place.parts) for place in places)


@cache
def library_digest(top: str) -> str:
    """A hash of a library's installed files, which changes even if its version number does not."""
    if top == _OWN or top in sys.stdlib_module_names:
        return top
    try:
        owners = [importlib.metadata.distribution(_DISTRIBUTIONS.get(top, top))]
    except importlib.metadata.PackageNotFoundError:
        owners = [importlib.metadata.distribution(name) for name in _owners().get(top, ())]
    listing = "".join(owner.read_text("RECORD") or owner.version for owner in owners)
    return hashlib.sha256(f"{top}{listing}".encode()).hexdigest()


def module_digest(module: str) -> str:
    """A hash of a library, or of a user's module with all that it imports."""
    parts: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name in parts:
            continue
        parts[name] = ""
        if is_library(name):
            parts[name] = library_digest(name.partition(".")[0])
        elif (path := _source_file(name)) is not None:
            content = path.read_bytes()
            parts[name] = hashlib.sha256(content).hexdigest()
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            pending += [*_imports(content, package), *filter(None, [name.rpartition(".")[0]])]
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()


def imported_names(module: str, names: tuple[str, ...], level: int, package: str) -> Iterator[str]:
    """The modules that `from module import names` may load."""
    try:
        absolute = importlib.util.resolve_name("." * level + module, package)
    except ImportError:
        return
    yield absolute
    yield from (f"{absolute}.{name}" for name in names)


def _imports(source: bytes, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = tuple(alias.name for alias in node.names)
            yield from imported_names(node.module or "", names, node.level, package)


def _source_file(module: str) -> Path | None:
    top, *rest = module.split(".")
    for place in _locations(top):
        stem = place.joinpath(*rest)
        for candidate in (stem, stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if candidate.is_file():
                return candidate
    return None


def _locations(top: str) -> list[Path]:
    """A package's folders, or a lone module's file."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    return [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])]


@cache
def _owners() -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())
