import numpy as np
import pytest
from pydantic import ValidationError

from clingate.tabular.cohort import Feature
from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort

KEYS = {"label": "died", "id": "stay", "patient": "patient"}


@pytest.fixture
def load(save):
    def load(frame, name="table.csv", **keys):
        return load_own_cohort(OwnTable(file=name, **{**KEYS, **keys}), ["sex"], save(frame, name).parent)

    return load


def test_features_are_the_columns_with_no_other_use(load, frame):
    frame = frame.assign(empty="", **{"Unnamed: 0": frame.index})
    cohort = load(frame, site="region", labs=["RISK"], ranges={"age": [18, 90]}, levels={"sex": ["m", "f"]})
    assert cohort.features == (
        Feature("risk", "lab"),
        Feature("age", "number", (18, 90)),
        Feature("sex", "category", levels=("m", "f")),
    )
    assert cohort.inputs["age"].dtype == float
    assert cohort.inputs["sex"].tolist() == frame["sex"].str.lower().tolist()
    assert cohort.groups["sex"].tolist() == frame["sex"].tolist()
    assert list(cohort.rows) == ["id", "patient", "label", "site"]
    assert not any(note.startswith("Warning:") for note in cohort.notes)


def test_every_format_gives_the_same_digest(load, frame):
    frame = frame.assign(
        age=frame["age"].where(frame.index > 2),
        sex=frame["sex"].where(frame.index != 5, ""),
        cost=1 + frame["age"] / 8,
    )
    names = ["t.csv", "t.tsv.gz", "t.parquet", "t.xlsx", "t.jsonl"]
    assert len({load(frame, name).digest() for name in [*names, "t.xpt"]}) == 1
    assert len({load(frame.assign(old=frame["age"] > 60), name).digest() for name in names}) == 1
    assert load(frame).digest() != load(frame.iloc[1:]).digest()


def test_yaml_numbers_and_booleans_match_text(load, frame):
    frame = frame.assign(died=frame["died"] + 1, eligible=["Yes", "No"] * 40)
    cohort = load(frame, event=2, where={"eligible": True}, id=None, exclude=["stay"])
    assert cohort.flow.excluded == (("filter on eligible", 40),)
    assert cohort.labels.tolist() == (frame["died"][::2] - 1).tolist()
    assert cohort.rows["id"].is_unique


def test_a_split_must_keep_patients_apart(load, frame, refusal):
    cohort = load(frame.assign(part=["Training"] * 40 + ["TEST"] * 39 + [""]), split="part")
    assert cohort.rows["split"].tolist() == ["train"] * 40 + ["test"] * 39
    assert cohort.flow.excluded == (("missing split", 1),)
    message = refusal(load, frame.assign(part=["train"] * 41 + ["test"] * 39), split="part")
    assert "line 43, column 'part': this test row's patient is also in training, on line 42" in message
    assert "both train and test" in refusal(load, frame.assign(part="train"), split="part")


def test_a_stray_word_does_not_turn_numbers_into_a_category(load, frame, refusal):
    frame["age"] = frame["age"].astype(str).where(frame.index != 7, "SECRET")
    assert "line 9, column 'age': the cell is not a number" in refusal(load, frame)


def test_a_declared_number_may_have_words_and_any_may_have_bounds(load, frame):
    frame["age"] = [">89", "see SECRET", *frame["age"][2:].astype(str)]
    cohort = load(frame.assign(troponin=["<0.01", *frame["risk"][1:].astype(str)]), labs=["age"])
    np.testing.assert_array_equal(cohort.inputs[["age", "troponin"]][:1], [[89, 0.01]])
    assert cohort.inputs["age"].isna().tolist() == [False, True] + [False] * 78
    assert [note for note in cohort.notes if "SECRET" in note or note.startswith("Warning:")] == [
        "Warning: 'age' has words among its numbers. They were read as missing."
    ]


def test_diagnoses_and_declared_categories_are_not_numbers(load, frame):
    frame = frame.assign(reason=["V57", *(str(400 + row % 20) for row in range(79))], ward=[1, 2, 3, 4] * 20)
    assert [feature.kind for feature in load(frame).features[-2:]] == ["category", "number"]
    assert load(frame, categories=["Ward"]).inputs["ward"].tolist() == ["1", "2", "3", "4"] * 20


def test_numbers_with_units_do_not_become_a_category(load, frame, refusal):
    doses = [f"{dose} mg" for dose in range(20)] * 4
    assert load(frame.assign(dose=doses)).inputs["dose"].tolist() == list(range(20)) * 4
    assert "different units" in refusal(load, frame.assign(dose=["1 g", *doses[1:]]))


def test_codes_are_categories(load, frame):
    cohort = load(frame.assign(stage=["1", "2", "3", "3a"] * 20, zone=["01", "10"] * 40))
    assert [feature.kind for feature in cohort.features[-2:]] == ["category", "category"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"id": None}, "column 'stay': nearly every row has its own text"),
        ({"label": "sex"}, "`event`"),
        ({"features": ["age", "Died"]}, "is the `label`"),
        ({"features": ["age"], "labs": ["risk"]}, "is not a feature"),
        ({"features": []}, "no column left"),
        ({"exclude": ["agee"]}, "Did you mean 'age'?"),
        ({"categories": ["agee"]}, "Did you mean 'age'?"),
        ({"levels": {"sex": ["F"]}}, "`levels`"),
        ({"split": "stay"}, "train or test"),
    ],
)
def test_mistakes_name_the_key(load, frame, refusal, keys, expected):
    assert expected in refusal(load, frame, **keys)


@pytest.mark.parametrize(
    ("how", "leak"),
    [
        ("its value", lambda frame: frame["risk"] - frame["died"]),
        ("its level", lambda frame: np.where(frame["died"], "morgue", frame["region"])),
        ("its level", lambda frame: np.where(frame["died"], 20, np.where(frame["sex"] == "F", 1, 30))),
        ("whether it is missing", lambda frame: frame["risk"].where(frame["died"] == 1)),
    ],
)
def test_a_feature_that_gives_the_label_away_gets_a_warning(load, frame, how, leak):
    (warning,) = (note for note in load(frame.assign(leak=leak(frame))).notes if note.startswith("Warning:"))
    assert f"'leak' nearly gives the label away by {how}" in warning


def test_the_path_may_use_home_and_variables(save, frame, tmp_path, monkeypatch, refusal):
    def load(file):
        return load_own_cohort(OwnTable(file=file, **KEYS), [], tmp_path / "elsewhere")

    save(frame)
    for variable in ("CLINGATE_DATA", "HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.delenv("COHORTS", raising=False)
    assert [len(load(f"{start}/table.csv")) for start in ("~", "$CLINGATE_DATA", "${HOME}")] == [80] * 3
    assert "COHORTS, which is not set" in refusal(load, "$COHORTS/table.csv")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"lable": "died"}, "Did you mean .label."),
        ({"file": ["adsl.xpt", "adtte.xpt"]}, "any others under `join`"),
        ({"ranges": {"age": [90, 18]}}, "low below high"),
        ({"levels": {"sex": ["F", "f"]}}, "different values"),
        ({"levels": {"age": [1, 2]}, "labs": ["age"]}, "cannot be under"),
    ],
)
def test_a_wrong_description_is_refused(keys, expected):
    with pytest.raises(ValidationError, match=expected):
        OwnTable(**{"file": "t.csv", **KEYS, **keys})


def test_a_range_in_another_unit_gets_a_warning(load, frame):
    notes = [" ".join(load(frame, ranges={"age": usual}).notes) for usual in ([0.3, 4], [0, 36500], [18, 90])]
    assert ["most values of 'age'" in text for text in notes] == [True, True, False]
