"""Taking this machine's folders out of text that will be shared."""

# os.path answers False where Path raises, as for a folder that cannot be entered.
# ruff: noqa: PTH111, PTH112

import os
import re
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from clingate.core.files import data_folder, store_folder

_Value = TypeVar("_Value")
# A path starts at the top, at home or far above the working folder, and not in a word, a URL or a glob.
_START = re.compile(r"(?:file://|(?<![\w/.~<)\]}*%-]))(?P<path>~?/|(?:\.\./){2,})(?=[^\s/])")
_FOLDER = re.compile(r"[^/\n]{1,255}/")
_PROSE = re.compile(r"""[\s'"<>,;:]""")
_FILE = re.compile(r"[\w.-]+\.[A-Za-z]")
_WINDOWS_FOLDER = re.compile(r'\b[A-Za-z]:\\+(?:[^\\/:*?"<>|\n]+\\+)+')
_ELSEWHERE = ".../"
# Cells are matched by these, so two of them must never become one.
_IDENTITIES = ("scenario", "system", "slice", "id", "name", "case")


def without_paths(value: _Value, root: Path | None = None) -> _Value:
    """Shorten each path in a text, or in a record's texts, to its last name.

    One within the suite's `root`, the store or the data folder is given from there.
    """
    known = {store_folder(): "$CLINGATE_STORE/", data_folder(): "$CLINGATE_DATA/"}
    if root is not None and root != root.parent:
        known.setdefault(root, "")
    labels = {f"{form}/": label for folder, label in known.items() for form in (folder, folder.resolve())}

    def cleaned(part: Any) -> Any:
        if isinstance(part, float):  # Most parts are, and the test for a record is slow.
            return part
        if isinstance(part, str):
            # A file's name that is not UTF-8 arrives as lone surrogates, which no report can hold.
            text = _shortened(part, labels).encode(errors="replace").decode()
            return part if text == part else text
        if isinstance(part, BaseModel):
            fields = ((key, old) for key, old in part if old and key not in _IDENTITIES)
            changed = {key: new for key, old in fields if (new := cleaned(old)) != old}
            return part.model_copy(update=changed) if changed else part
        if isinstance(part, dict):
            return {key: cleaned(each) for key, each in part.items()}
        return type(part)(map(cleaned, part)) if type(part) in (tuple, list) else part

    return cast(_Value, cleaned(value))


def _shortened(text: str, labels: dict[str, str]) -> str:
    if "/" not in text and "\\" not in text:
        return text
    parts, position = [], 0
    for found in _START.finditer(text):
        if found.start() >= position and (folder := _folder_at(text, found)):
            within = max((known for known in labels if folder.startswith(known)), key=len, default=None)
            shown = _ELSEWHERE if within is None else labels[within] + folder.removeprefix(within)
            parts += [text[position : found.start()], shown]
            position = found.start("path") + len(folder)
    return _WINDOWS_FOLDER.sub(_ELSEWHERE, "".join(parts) + text[position:])


def _folder_at(text: str, found: re.Match[str]) -> str | None:
    """Return the folder of the path that starts here, if it is a path and not, say, `/kg/day`."""
    start, end = found.start("path"), found.end()
    while step := _FOLDER.match(text, end):
        if _PROSE.search(step[0]) and not os.path.isdir(os.path.expanduser(text[start : step.end()])):
            break
        end = step.end()
    folder = text[start:end]
    if end == found.end():
        return None
    is_path = found["path"] != "/" or _FILE.match(text, end) or os.path.isdir("/" + folder.split("/")[1])
    return folder if is_path else None
