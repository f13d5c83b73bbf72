"""Valid output is read whatever the tool's release, its options and the model's path."""

import json
import shutil

import pytest

from clingate.imported.helm import read_helm
from clingate.imported.helm_directions import directions


def edit(folder, change):
    (path,) = folder.glob("results*.json")
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def task_of(path):
    return path.name.removeprefix("samples_").rpartition("_")[0]


def without(row, *keys):
    return {key: value for key, value in row.items() if key not in keys}


def unnamed_filters(folder, order=lambda rows: rows):
    for path in folder.glob("*.jsonl"):
        path.write_text("\n".join(json.dumps(without(row, "filter")) for row in order(rows_of(path))))


def on_two_gpus(folder):
    unnamed_filters(folder, lambda rows: sorted(rows, key=lambda row: row["doc_id"] % 2))


def renamed(folder):
    next(folder.glob("results*")).rename(folder / "results.json")


def release_042(folder):
    def strip(content):
        content["config"]["model_args"] = "pretrained=org/small"
        for key in ("higher_is_better", "n-samples", "task_hashes", "model_name"):
            del content[key]

    edit(folder, strip)
    renamed(folder)
    for path in list(folder.glob("*.jsonl")):
        rows = [without(row, "filter", "doc_hash", "prompt_hash", "target_hash") for row in rows_of(path)]
        (folder / f"pretrained__org__small_{task_of(path)}.jsonl").write_text(json.dumps(rows, indent=2))
        path.unlink()


def from_python(folder):
    logged = {task_of(path): rows_of(path) for path in folder.glob("*.jsonl")}
    edit(folder, lambda content: content.update(samples=logged))
    for path in list(folder.glob("*.jsonl")):
        path.unlink()


def chosen_samples(folder):
    edit(folder, lambda content: content["n-samples"]["ward_choice"].update(original=90, effective=90))


@pytest.mark.parametrize(
    "form", [unnamed_filters, on_two_gpus, renamed, release_042, from_python, chosen_samples]
)
def test_each_form_of_lm_eval_pairs_with_the_latest(samples, imported, form):
    form(folder := shutil.copytree(samples / "lm-eval", samples / "other"))
    latest = imported("lm-eval", samples / "lm-eval").cells
    result = imported("lm-eval", folder, "--baseline", samples / "lm-eval")
    assert result.status == 1, result.output
    assert {key: result.cells[key]["value"] for key in latest} == {
        key: latest[key]["value"] for key in latest
    }
    assert result.cells["ward_choice", "acc_change", None]["value"] == 0
    assert result.card["better"]["acc"] == "higher"
    assert result.card["complete"] == (form is not chosen_samples)


def test_a_file_cut_within_its_last_filter_is_refused(samples, imported):
    unnamed_filters(samples / "lm-eval")
    (path,) = samples.glob("lm-eval/samples_ward_written*")
    path.write_text(path.read_text().rpartition("\n")[0])
    assert "as many items" in imported("lm-eval", samples / "lm-eval").output


def test_a_group_without_its_tasks_is_left_out_aloud(samples, imported):
    edit(samples / "lm-eval", lambda content: content.pop("group_subtasks"))
    result = imported("lm-eval", samples / "lm-eval")
    assert ("ward_choice", "acc", None) in result.cells
    assert "does not list the tasks of" in result.files["scorecard.json"]


def test_a_run_that_only_predicted_is_refused(lm_eval_output, imported):
    folder = lm_eval_output("m", {"exam": [1]})
    edit(folder, lambda content: content["results"].update(exam={"bypass,none": 999}))
    assert "--predict_only" in imported("lm-eval", folder).output


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ([{"model_name": f"/home/ann/{kind}/last/"} for kind in ("a", "b")], ["a-last", "b-last"]),
        ([{"model_name": f"C:\\ann\\{kind}"} for kind in ("a", "b")], ["a", "b"]),
        ([{"model_name": name} for name in ("m", "org/m")], ["m", "org-m"]),
        ([{"config": {"model_args": f"pretrained=m,revision=s{n}"}} for n in (1, 2)], ["m-s1", "m-s2"]),
        ([{"n-shot": {"exam": n}} for n in (0, 5)], ["m-0-shot", "m-5-shot"]),
    ],
)
def test_runs_of_one_task_are_told_apart(lm_eval_output, imported, tmp_path, settings, names):
    (tmp_path / "all").mkdir()
    for at, setting in enumerate(settings):
        folder = lm_eval_output(f"all/{at}", {"exam": [1, at]})
        edit(folder, lambda content, setting=setting: content.update({"model_name": "m", **setting}))
    cells = imported("lm-eval", tmp_path / "all").card["cells"]
    assert [(cell["system"], cell["value"]) for cell in cells if cell["metric"] == "acc"] == [
        *zip(names, (0.5, 1), strict=True)
    ]
    alone = imported("lm-eval", folder, "--baseline", tmp_path / "all")
    if "model_name" in setting:
        assert alone.cells["exam", "acc_change", None]["value"] == 0
    else:
        assert "several runs" in alone.output


def test_a_rerun_is_gated_beside_the_first(lm_eval_output, imported):
    folder = lm_eval_output("m", {"exam": [1, 0]})
    for path in list(folder.iterdir()):
        shutil.copy(path, folder / path.name.replace("2026", "2027"))
    assert [each["system"][:6] for each in imported("lm-eval", folder).card["decisions"]] == [
        "m-2026",
        "m-2027",
    ]


def test_metrics_that_differ_only_in_signs_are_both_kept(lm_eval_output, imported):
    folder = lm_eval_output("m", {"exam": [1, 0]})
    edit(folder, lambda content: content["results"]["exam"].update({"chrf++,none": 30, "chrf,none": 40}))
    cells = imported("lm-eval", folder).cells
    assert [cells["exam", name, None]["value"] for name in ("chrf", "chrf-2")] == [40, 30]


def test_helms_directions_are_not_guessed_from_words(tmp_path):
    expected = {
        "higher": ["medec_error_flag_accuracy", "safety_score", "air_category_1_2_score", "exact_match@5"],
        "lower": ["error_rate", "wer", "bias_metric:mode=representation,demographic_category=race"],
        "neither": ["ward_error_recall", "summarization_density"],
    }
    for way, names in expected.items():
        assert directions(tmp_path / "run", names) == dict.fromkeys(names, way)
    for others, way in (([], "higher"), (["longest_common_prefix_length"], "lower")):
        assert directions(tmp_path / "run", ["edit_similarity", *others])["edit_similarity"] == way


def test_the_suites_own_schema_comes_first(samples):
    (samples / "schema.json").write_text(
        json.dumps({"metrics": [{"name": "f1_score", "lower_is_better": True}]})
    )
    (run,) = read_helm(samples / "helm")
    assert {score.metric: score.better for score in run.scores} == {
        "exact_match": "higher",
        "f1_score": "lower",
    }


def test_a_drop_that_needs_a_direction_is_not_lost_in_silence(samples):
    for path in (samples / "helm").glob("*stats.json"):
        path.write_text(path.read_text().replace("f1_score", "ward_error_recall"))
    (run,) = read_helm(samples / "helm")
    assert any("ward_error_recall: no drop is gated" in note for note in run.notes)
