"""The choices that a user makes for one evaluation, and the suite that ships with clingate."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from clingate.core.thresholds import Thresholds
from clingate.core.vocabulary import Profile
from clingate.core.yaml_file import YamlFile, read_shipped_yaml


@dataclass(frozen=True)
class Options:
    """pytest's `--eval-*` options and the suite's settings, as one evaluation has them."""

    profile: Profile = "demo"
    scenarios: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    limit: int | None = None
    priority: int | None = None
    thresholds: Path | None = None
    fresh: bool = False
    strict: bool = False
    baseline: str | None = None
    models: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    cluster: str | None = None
    intended_use: str = ""
    overruled: tuple[str, ...] = ()
    remote_models: tuple[str, ...] = ()
    worse: Path | None = None
    review: Path | None = None
    labels: Path | None = None

    @property
    def reviewed(self) -> bool:
        """Whether a sample of outputs is drawn for people, or their labels are read."""
        return bool(self.review or self.labels)


THRESHOLDS_FILE = "thresholds.yaml"
_PACKAGE = Path(__file__).parent.parent
_SINGLE_FILES = (
    *("conftest.py", "reports/README.md", THRESHOLDS_FILE),
    *("dvc.yaml", ".dvcignore", "eval-data/.gitignore", "fixtures/visits.jsonl"),
)
_FOLDERS = ("evals", "fixtures", "plugins")


def shipped_suite() -> Path:
    """Return the folder of the suite that ships with clingate: in the wheel, or at the top of a checkout."""
    # An editable install does not reach the files that a wheel gets by force-include.
    packaged = _PACKAGE / "template"
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent


@cache
def shipped_thresholds() -> tuple[Thresholds, YamlFile]:
    """Read the shipped thresholds. Their names are not checked, as that would import every feature."""
    document = read_shipped_yaml(shipped_suite() / THRESHOLDS_FILE)
    return document.validated(Thresholds), document


def suite_files() -> list[str]:
    """List the files of the shipped suite that `clingate init` copies."""
    root = shipped_suite()
    paths = (path for folder in _FOLDERS for path in (root / folder).rglob("*"))
    names = (path.relative_to(root).as_posix() for path in paths if path.suffix in (".py", ".yaml"))
    return sorted([*_SINGLE_FILES, *names])
