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
    "evals/test_text.py",
    "evals/text_bias/bbq.yaml",
    "evals/text_classification/discharge.yaml",
    "evals/text_classification/medec.yaml",
    "evals/text_classification/medhallu.yaml",
    "evals/text_classification/note_section.yaml",
    "evals/text_classification/radiology.yaml",
    "evals/text_extraction/concepts.yaml",
    "evals/text_extraction/diagnoses.yaml",
    "evals/text_extraction/medications.yaml",
    "evals/text_qa/chart_qa.yaml",
    "evals/text_qa/discharge.yaml",
    "evals/text_qa/medcalc.yaml",
    "evals/text_qa/medmcqa.yaml",
    "evals/text_qa/medqa.yaml",
    "evals/text_qa/mmlu_medical.yaml",
    "evals/text_qa/pubmedqa.yaml",
    "evals/text_summarization/aci_bench.yaml",
    "fixtures/__init__.py",
    "fixtures/device.py",
    "fixtures/federated.py",
    "fixtures/language_models.py",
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
