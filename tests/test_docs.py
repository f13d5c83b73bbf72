"""The examples of the guides, run in a new suite.

A block whose first line is a comment names a file: YAML replaces it, and other text is appended.
Each line of an `sh` block is a command.
"""

import re
import shlex
import shutil
from pathlib import Path

import joblib
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

ROOT = Path(__file__).parent.parent
MODULES = {"clingate": "clingate.cli", "pytest": "pytest"}
RELEASES = ("synthetic", "synthesizers", "reidentification")
# What each page's last command must have measured.
EXPECTED = {
    "predictions": {("sas", "auroc")},
    "models": {("private_net", "epsilon_spent"), ("deployed", "auroc"), ("bedside_rule", "auroc")},
    "thresholds": {("model", "equalized_odds_gap")},
    "federated": {("fedavg", "megabytes_exchanged"), ("fedavg", "worst_site"), ("alone", "comparison_gap")},
    "language-models": {("keyword", "accuracy")},
    "reidentification": {("decades", "reidentification_risk")},
    "synthesizers": {("by_outcome", "utility_loss"), ("by_outcome", "domias_auroc")},
    "synthetic": {("synthetic", "utility_loss")},
    "ci": {("model", "auroc_change")},
    "attacks": {("model", "lira_auroc"), ("model", "epsilon_lower_bound")},
    "encounters": {("scripted", "guideline_adherence")},
    "rag": {("dp", "summary_accuracy"), ("raw", "reply_leak_rate")},
    "extending": {
        ("model", "oe_ratio"),
        ("model", "group_gap"),
        ("rule", "safe_share"),
        ("rule", "dosed_creatinine"),
    },
}


@pytest.mark.parametrize("page", [page for page in EXPECTED if (ROOT / f"docs/{page}.md").exists()])
@pytest.mark.slow
def test_the_examples_run(project, patients, page):
    table, train = patients(), patients(seed=1).assign(mrn=lambda rows: "T" + rows["mrn"])
    for name, rows in {"risks": table, "old": table, "train": train, "synthetic": patients(seed=2)}.items():
        rows.to_csv(project.root / f"{name}.csv", index=False)
    table.drop(columns="risk").to_csv(project.root / "cohort.csv", index=False)
    released = table.drop(columns="mrn").assign(age_band=table["age"] > 65)
    released.to_csv(project.root / "release.csv", index=False)
    joblib.dump(
        make_pipeline(SimpleImputer(), LogisticRegression()).fit(train[["age", "pulse"]], train["died"]),
        project.root / "deployed.joblib",
    )
    if page in ("predictions", "models", "language-models", "encounters", "rag", *RELEASES):
        shutil.copy(ROOT / "thresholds.yaml", project.root)

    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S):
        if language != "sh":
            name = block.partition("\n")[0].removeprefix("# ")
            extends = language != "yaml" and (project.root / name).exists()
            (project.append if extends else project.write)(name, block)
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            result = project.run("-m", MODULES[program], *arguments)
            assert result.status == result.card["blocked"] or arguments == ["list"], result.output
            assert result.status in (0, 1), result.output
            assert not result.card["problems"]
            assert not result.cells(verdict="error"), result.output
    assert EXPECTED[page] <= {
        (cell["system"], cell["metric"]) for cell in result.cells() if cell["value"] is not None
    }
