"""Finding the files that code names in parts, as in ROOT / "models" / "weights", or by their folder."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

# Runs write to logs, and code is hashed more finely.
NOT_INPUTS = (".log", ".out", ".err", ".lock", ".py")
# A folder with more is no saved model.
_MOST_ENTRIES = 500


def spelt_paths(
    starts: Collection[Path], texts: Collection[str], literals: Collection[str], store: Path
) -> Iterator[Path]:
    """Follow the texts down from each start. Where a literal ends at a folder, all that is in it counts."""
    steps = {step for text in (*texts, *literals) if not text.startswith("/") for step in text.split("/")}
    ends = {text.rstrip("/").rpartition("/")[2] for text in literals}
    folders = list(starts)
    known = {folder.resolve() for folder in folders}
    for folder in folders:
        with suppress(OSError):
            named = [path for path in folder.iterdir() if path.name in steps]
            yield from filter(_is_input, named)
            for path in named:
                if path.is_dir() and path.resolve() not in known:
                    known.add(path.resolve())
                    folders.append(path)
            if not named and folder.name in ends:
                yield from _whole(folder, store)


def inputs_at(path: Path, store: Path) -> list[Path]:
    """List what a reader that is given this path may read."""
    return _whole(path, store) if path.is_dir() else [path] if _is_input(path) else []


def _whole(folder: Path, store: Path) -> list[Path]:
    """List a folder and its files, unless it is too large or holds the project or the store."""
    if any(place.resolve().is_relative_to(folder.resolve()) for place in (Path.cwd(), store)):
        return []
    entries = list(itertools.islice(folder.rglob("*"), _MOST_ENTRIES + 1))
    files = [path for path in entries if _is_input(path) and "__pycache__" not in path.parts]
    return [folder, *files] if len(entries) <= _MOST_ENTRIES else []


def _is_input(path: Path) -> bool:
    return path.is_file() and not path.name.lower().endswith(NOT_INPUTS)
