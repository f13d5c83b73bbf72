"""The suite that ships with clingate: inside the wheel, or at the top of a checkout."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
SUITE_FILES = (
    "conftest.py",
    "evals/fl_icupred/readmission.yaml",
    "evals/fl_icupred/readmission_mimic.yaml",
    "evals/tabular_dp/cross_site.yaml",
    "evals/tabular_dp/mortality.yaml",
    "evals/tabular_synthetic/fidelity.yaml",
    "evals/test_tabular.py",
    "fixtures/__init__.py",
    "fixtures/device.py",
    "fixtures/federated.py",
    "fixtures/models.py",
    "fixtures/synthesizers.py",
    "plugins/__init__.py",
    "plugins/score_matrix.py",
    "reports/README.md",
    "thresholds.yaml",
)


def shipped_suite() -> Path:
    # An editable install does not reach the files that a wheel gets by force-include.
    packaged = _PACKAGE / "template"
    return packaged if packaged.is_dir() else _PACKAGE.parent.parent
