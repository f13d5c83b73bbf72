"""Hashes of modules, found without importing them."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from clingate.core.files import file_digest

# The spine, the shared packages and the features. A run's key leaves out the features that it does not use.
RUN_CODE = ("core", "stats", "measure", "store", "io", "privacy", "llm", "tabular", "text", "imported")
_OWN = "clingate"
_OWN_FOLDER = Path(__file__).parent.parent
# A feature is a package that holds a task. None imports another.
_TASKS = ("tabular/*/task.py", "text/*/task.py", "imported/task.py")
_SOURCE_SUFFIXES = (".py", ".yaml", ".csv")
# Searching every distribution for a module's owner is slow, so the usual mismatches are listed.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml", "_pytest": "pytest"}


def own_source_digest(*packages: str) -> str:
    """Hash clingate's own code and data files in these subpackages, such as "text/deid"."""
    return _joined(code_digest(_OWN_FOLDER / name) for name in packages)


def sources_for(packages: Sequence[str], modules: Collection[str]) -> list[Path]:
    """List the files of these subpackages, less the features that none of clingate's `modules` is in."""
    places = [module.split(".")[1:] for module in modules]
    # A package that holds features, as clingate itself does, may lead to any of them.
    unused = tuple(
        f"{_OWN_FOLDER.joinpath(*feature)}{os.sep}"
        for feature in _features()
        if not any(place[: len(feature)] == feature[: len(place)] for place in places)
    )
    sources = (path for name in packages for path in _own_sources(_OWN_FOLDER / name))
    return [path for path in sources if not str(path).startswith(unused)]


def source_digest_for(packages: Sequence[str], modules: Collection[str]) -> str:
    """Hash the files that `sources_for` lists. Each is read once in a process."""
    return _joined(map(_own_digest, sources_for(packages, modules)))


@cache
def _features() -> list[list[str]]:
    tasks = (task for pattern in _TASKS for task in _OWN_FOLDER.glob(pattern))
    return [list(task.parent.relative_to(_OWN_FOLDER).parts) for task in tasks]


@cache
def code_digest(folder: Path) -> str:
    """Hash the modules and data files under a folder."""
    return _joined(map(file_digest, _sources(folder)))


def _sources(folder: Path) -> list[Path]:
    """List a folder's source files. To have none is an error, as its hash would then never change."""
    sources = sorted(path for path in folder.rglob("*") if path.suffix in _SOURCE_SUFFIXES)
    if not sources:
        raise RuntimeError(f"clingate has no source files in a folder named '{folder.name}'.")
    return sources


_own_sources, _own_digest = cache(_sources), cache(file_digest)


def _joined(digests: Iterable[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def is_library(module: str) -> bool:
    """Whether a module was installed, as opposed to being the user's own editable code."""
    top = module.partition(".")[0]
    if top == _OWN or top in sys.stdlib_module_names:
        return True
    places = _locations(top)
    return bool(places) and all({"site-packages", "dist-packages"} & set(place.parts) for place in places)


@cache
def library_digest(top: str) -> str:
    """Hash a library's installed files, which may change even if its version number does not."""
    if top == _OWN or top in sys.stdlib_module_names:
        return top
    listing = "".join(owner.read_text("RECORD") or owner.version for owner in _distributions(top))
    return hashlib.sha256(f"{top}{listing}".encode()).hexdigest()


def library_version(top: str) -> str:
    """Return a library's version without the build's label, such as +cpu. It is empty if absent."""
    owners = () if top in sys.stdlib_module_names else _distributions(top)
    return ", ".join(sorted({owner.version.partition("+")[0] for owner in owners}))


def module_digest(module: str) -> str:
    """Hash a library, or a user's module with all that it imports."""
    parts = {}
    for name, path in _reached(module).items():
        library = library_digest(name.partition(".")[0]) if is_library(name) else ""
        parts[name] = file_digest(path) if path else library
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()


def user_sources(module: str) -> dict[str, Path]:
    """Find the files of a user's module, and of all the user's modules that it imports."""
    return {name: path for name, path in _reached(module).items() if path and path.suffix == ".py"}


def _reached(module: str) -> dict[str, Path | None]:
    """Map a module, and all that it imports, to their files. A library has none, and is not looked into."""
    files: dict[str, Path | None] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name in files:
            continue
        path = files[name] = None if is_library(name) else _source_file(name)
        if path is not None:
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            pending += [*_imports(path.read_bytes(), package), *filter(None, [name.rpartition(".")[0]])]
    return files


def _distributions(top: str) -> list[importlib.metadata.Distribution]:
    try:
        return [importlib.metadata.distribution(_DISTRIBUTIONS.get(top, top))]
    except importlib.metadata.PackageNotFoundError:
        return [importlib.metadata.distribution(name) for name in _owners().get(top, ())]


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
