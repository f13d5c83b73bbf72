import shutil

import pytest

pytestmark = pytest.mark.slow

SCENARIO = "evals/tabular_own/death.yaml"


@pytest.fixture
def gated(project):
    project.write(
        "thresholds.yaml",
        (project.root / "thresholds.yaml").read_text() + "  - {metric: auroc_change, min: -0.02}\n",
    )
    return project


def test_an_unchanged_system_passes_and_a_worse_one_blocks(gated):
    saved = gated.pytest("--eval-save-baseline", "main")
    before = saved.cell("auroc")["value"]
    same = gated.pytest("--eval-baseline", "main", "-n", "2")
    assert (saved.status, same.status, same.trained, same.card["loosened"]) == (0, 0, [], [])
    assert {cell["value"] for cell in same.cells() if cell["metric"].endswith("_change")} <= {0, None}
    assert same.cell("auroc_change", slice="sex=F")["verdict"] == "pass"

    gated.replace(SCENARIO, "fixture: logistic, C: 1", "fixture: boosting, max_iter: 1, max_depth: 1")
    worse = gated.pytest("--eval-baseline", "main", "--eval-save-baseline", "main")
    assert "would replace the baseline that it was compared with" in worse.card["problems"][0]
    change, after = worse.cell("auroc_change"), worse.cell("auroc")["value"]
    assert (worse.status, change["verdict"], change["before"], change["after"]) == (1, "fail", before, after)
    assert change["value"] == pytest.approx(after - before)
    assert (
        f"| auroc_change | {before:.3f} | {after:.3f} | {change['value']:.3f} |"
        in (worse.out / "summary.md").read_text()
    )


def test_a_baseline_file_works_on_another_machine_and_loosened_rules_are_flagged(gated, tmp_path):
    assert gated.pytest("--eval-save-baseline", str(tmp_path / "main.zip")).status == 0
    shutil.rmtree(gated.root.parent / "store")
    gated.replace("thresholds.yaml", "min: 0.7,", "min: 0.6, undecided: warn,")
    gated.replace("thresholds.yaml", "mia_auroc, max: 0.55", "mia_auroc, max: 0.55, system: other")
    gated.append("thresholds.yaml", "waivers: [{metric: auroc, up_to: 0.5, why: Just in case.}]\n")
    result = gated.pytest("--eval-baseline", str(tmp_path / "main.zip"))
    assert (result.status, result.cell("auroc_change")["value"]) == (0, 0)
    for report, attack in (("report.html", "membership attack AUROC"), ("summary.md", "mia_auroc")):
        text = (result.out / report).read_text()
        for flag in (
            "minimum loosened from 0.7 to 0.6",
            "only warns",
            f"{attack} was removed",
            "waiver was added for auroc",
        ):
            assert flag in text


def test_a_partial_evaluation_is_not_saved(gated):
    for selection in (["-k", "auroc"], ["--eval-limit", "1000"]):
        result = gated.pytest("--eval-save-baseline", "main", *selection)
        assert result.status == 1
        assert "not saved as a baseline" in result.output
    assert "There is no baseline 'main'" in gated.pytest("--eval-baseline", "main").output


def test_other_data_is_refused_and_a_renamed_system_blocks(gated):
    gated.pytest("--eval-save-baseline", "main")
    refused = gated.pytest("--eval-baseline", "main", "--eval-set", "seed=1")
    assert (refused.status, refused.trained) == (4, [])
    assert "was made on other data" in refused.output

    gated.replace(SCENARIO, "model:", "renamed:")
    renamed = gated.pytest("--eval-baseline=other", "--eval-baseline", "main")
    assert "--eval-baseline takes one value, and only its last was used." in renamed.card["notices"]
    assert (renamed.status, renamed.cell("auroc_change", "renamed")["verdict"]) == (1, "not_estimable")
    assert renamed.card["loosened"][0].startswith("No longer measured")

    kept = gated.root.parent / "store/baselines/main.zip"
    kept.write_bytes(kept.read_bytes()[:2000])
    assert "damaged" in gated.pytest("--eval-baseline", "main").output


def test_a_new_cutoff_is_flagged_and_a_new_title_is_not(gated):
    gated.pytest("--eval-save-baseline", "main")
    assert gated.pytest("--eval-baseline", "main", "--eval-set", "title=New").card["loosened"] == []
    gated.append(SCENARIO, "cutoff: 0.9\n")
    result = gated.pytest("--eval-baseline", "main")
    flag = "`cutoff` of tabular_own/death was changed from the default to 0.9"
    assert [line.partition(",")[0] for line in result.card["loosened"]] == [flag]
    assert flag in result.output
