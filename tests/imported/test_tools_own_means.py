"""Each import against the figures in the tool's own output."""

import json
import zipfile

import pytest
from scipy import stats

from clingate.imported.helm import read_helm
from clingate.imported.inspect_logs import read_archive

SPREADS = ("stderr", "_stderr")


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def log(samples, task):
    (path,) = samples.glob(f"inspect/*_{task}_*")
    return path


def test_lm_eval_filters_groups_and_aggregations(samples, imported):
    result = imported("lm-eval", samples / "lm-eval")
    results = json.loads(next(samples.glob("lm-eval/results_*")).read_text())["results"]
    theirs = {
        (task, metric, None if filter_ == "none" else filter_): value
        for task, figures in results.items()
        for key, value in figures.items()
        for metric, _, filter_ in [key.partition(",")]
        if filter_ and not metric.endswith(SPREADS)
    }
    ours = {key: cell for key, cell in result.cells.items() if key[1] != "scored_fraction"}
    assert len(theirs) == 15
    assert {key: cell["value"] for key, cell in ours.items()} == pytest.approx(theirs)
    no_means = {key[1] for key, cell in ours.items() if cell["low"] is None}
    assert no_means == {"f1", "median_letters", "word_perplexity"}
    exact = stats.binomtest(2, 6).proportion_ci()
    assert [ours["ward_choice", "acc", None][end] for end in ("low", "high")] == pytest.approx(list(exact))
    assert set(result.files) == {"scorecard.json", "scorecard.csv", "summary.md", "report.html"}


@pytest.mark.parametrize(("task", "count"), [("plain", 1), ("scorers", 7), ("reduced", 3), ("errored", 1)])
def test_inspect_formats_scorers_and_reducers(samples, imported, task, count):
    path = log(samples, task)
    content = json.loads(path.read_text()) if path.suffix == ".json" else read_archive(path, dict)
    theirs = [
        metric["value"]
        for score in content["results"]["scores"]
        for name, metric in score["metrics"].items()
        if name not in SPREADS
    ]
    cells = [cell for cell in imported("inspect", path).card["cells"] if cell["metric"] != "scored_fraction"]
    assert len(theirs) == count
    assert [cell["value"] for cell in cells] == pytest.approx(theirs)
    assert all(cell["low"] is not None for cell in cells if cell["metric"] in ("accuracy", "mean"))
    # Epochs are no further items.
    assert max(cell["n"] or 0 for cell in cells) <= 6


def helm_figures(folder):
    return {
        (name["name"], name["split"], name.get("perturbation", {}).get("name")): stat["mean"]
        for stat in json.loads((folder / "stats.json").read_text())
        if (name := stat["name"]).get("perturbation", {}).get("computed_on", "perturbed") == "perturbed"
        if "match" in name["name"] or name["name"] == "f1_score"
    }


def test_helm_trials_splits_and_perturbations(samples, imported):
    result, theirs = imported("helm", samples / "helm"), helm_figures(samples / "helm")
    ours = {}
    for cell in result.card["cells"]:
        if cell["metric"] in ("exact_match", "f1_score"):
            place = cell["slice"] or ""
            perturbation = place.removeprefix("valid").strip() or None
            ours[cell["metric"], "valid" if "valid" in place else "test", perturbation] = cell["value"]
    assert {key[2] for key in theirs} == {None, "lowercase", "typos", "gender"}
    assert ours == pytest.approx(theirs)
    assert "2 seeds" in result.cells["ward", "exact_match", None]["method"]

    drops = {
        cell["slice"]: cell
        for cell in result.card["cells"]
        if (cell["metric"], cell["of"]) == ("perturbation_drop", "exact_match")
    }
    expected = theirs["exact_match", "test", None] - theirs["exact_match", "test", "typos"]
    assert drops["typos"]["value"] == pytest.approx(expected)
    assert expected > 0
    assert (drops["typos"]["dimension"], drops["gender"]["dimension"]) == ("robustness", "fairness")


def test_a_helm_perturbation_that_altered_nothing_cannot_pass(samples, imported):
    def undo_gender(content):
        instances = [state["instance"] for state in content["request_states"]]
        originals = {each["id"]: each for each in instances if "perturbation" not in each}
        for each in instances:
            if each.get("perturbation", {}).get("name") == "gender":
                each.update(originals[each["id"]])

    edit(samples / "helm/scenario_state.json", undo_gender)
    gates = [{"metric": "perturbation_drop", "max": 1, "decide": "estimate"}]
    cells = imported("helm", samples / "helm", gates=gates).cells
    verdicts = [cells["ward", "perturbation_drop", name]["verdict"] for name in ("gender", "typos")]
    assert verdicts == ["not_estimable", "pass"]


@pytest.mark.parametrize(("reply", "lost"), [("", 16), ("water", 0)])
def test_where_helm_counted_no_tokens_the_replies_show_what_failed(samples, reply, lost):
    def uncount(entries):
        for stat in (stat for entry in entries for stat in entry["stats"]):
            stat["sum"] *= stat["name"]["name"] != "num_output_tokens"

    def answer(content):
        for state in content["request_states"]:
            state["result"] = {"completions": [{"text": reply}]}

    edit(samples / "helm/per_instance_stats.json", uncount)
    edit(samples / "helm/scenario_state.json", answer)
    assert [(each.asked, each.failed) for each in read_helm(samples / "helm")] == [(16, lost)]


def test_helm_run_of_a_real_model(real_data, imported):
    folder = real_data.parent / "samples/helm-run"
    if not folder.is_dir():
        pytest.skip("There is no HELM run beside the data")
    result = imported("helm", folder, gates=[{"metric": "prefix_exact_match", "min": 0.6}])
    theirs = {key[0]: value for key, value in helm_figures(folder).items()}
    assert theirs["prefix_exact_match"] == 0.125
    assert {name: result.cells["med-kind-gen", name, None]["value"] for name in theirs} == theirs
    assert result.cells["med-kind-gen", "prefix_exact_match", None]["verdict"] == "fail"
    assert (result.status, result.card["complete"]) == (1, False)


def test_a_mean_that_differs_is_refused(samples, imported):
    def in_helm(stats):
        next(each for each in stats if each["name"]["name"] == "exact_match")["mean"] += 0.001

    def in_inspect(content):
        content["samples"][0]["scores"]["match"]["value"] = "P"

    edit(samples / "helm/stats.json", in_helm)
    edit(log(samples, "plain"), in_inspect)
    edit(
        next(samples.glob("lm-eval/results_*")),
        lambda r: r["results"]["ward_choice"].update({"acc,none": 0.9}),
    )
    for tool, path in {"helm": "helm", "lm-eval": "lm-eval", "inspect": log(samples, "plain")}.items():
        result = imported(tool, samples / path)
        assert (result.status, result.files) == (2, {})
        assert "do not average to the figure" in result.output


def test_a_group_is_weighed_as_lm_eval_weighed_it(lm_eval_output, imported):
    tasks = {"few": [1] * 9 + [0], "many": [1] * 40 + [0] * 60}
    cells = {
        figure: imported("lm-eval", lm_eval_output(f"m{at}", tasks, group=figure)).cells["all", "acc", None]
        for at, figure in enumerate((49 / 110, 0.65, 0.7))
    }
    assert [cell["value"] for cell in cells.values()] == pytest.approx(list(cells))
    pooled, by_task, neither = cells.values()
    assert by_task["high"] - by_task["low"] > 1.5 * (pooled["high"] - pooled["low"])
    assert neither["low"] is None


def test_scores_in_parts_gain_means_that_inspect_does_not_give(samples, imported):
    def like_ifeval(content):
        for sample in content["samples"]:
            sample["scores"]["match"]["value"] = {"strict": sample["id"] > 2, "why": "free text"}
        content["samples"][0]["scores"]["match"]["value"]["named after one item"] = 1
        metric = {"name": "final_acc", "group": "if_metric", "value": 0.7, "params": {}}
        content["results"]["scores"][0]["metrics"] = {"final_acc": metric}

    edit(log(samples, "plain"), like_ifeval)
    cells = imported("inspect", log(samples, "plain")).cells
    assert {key[1:]: cell["value"] for key, cell in cells.items()} == pytest.approx(
        {("mean", "match.strict"): 4 / 6, ("final_acc", "match"): 0.7, ("scored_fraction", None): 1}
    )


def test_an_eval_log_of_an_older_release_is_deflated(samples, imported, tmp_path):
    content = json.loads(log(samples, "plain").read_text())
    with zipfile.ZipFile(tmp_path / "old.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        for sample in content.pop("samples"):
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
        archive.writestr("header.json", json.dumps(content))
    cards = [imported("inspect", path).card for path in (tmp_path / "old.eval", log(samples, "plain"))]
    assert cards[0]["cells"] == cards[1]["cells"]
    assert cards[0]["scenarios"] == cards[1]["scenarios"]
