import numpy as np
import pandas as pd
import pytest

from clingate.io.filters import filters_of, row_filter
from clingate.io.formats import Frame
from clingate.io.joins import Join, joins_of
from clingate.io.selection import Options, Selection
from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort

OPTIONS = Options("--event", "--patient", "--where PARAMCD=VALUE")
ADTTE = "USUBJID,PARAMCD,CNSR\na,OS,0\na,PFS,1\nb,OS,1\nb,PFS,1\nc,OS,1\nc,PFS,0\n"


@pytest.fixture
def select(write):
    def select(text, *others, on="id", where=(), columns=()):
        joins = joins_of(
            [write(other, f"other{at}.csv") for at, other in enumerate(others)], [on] * len(others)
        )
        return Selection.read(write(text), columns, OPTIONS, None, where=filters_of(where), joins=joins)

    return select


def cells(selection, name):
    column = selection.table.column(name)
    return column.values.take(column.codes).to_pylist()


def test_a_join_goes_by_key_and_counts_the_rows_that_it_loses(select):
    joined = select("id,y\na,1\nb,0\nc,1\n,0\na,0\n", "id,risk\nz,0.9\nb,0.2\na,0.1\n,0.5\n")
    assert cells(joined, "risk") == ["0.1", "0.2", "0.1"]
    assert joined.flow.excluded == (("no row in other0.csv", 2),)
    assert "Rows of other0.csv that match none, and are unused: 1 to 10." in joined.notes
    assert any(note.startswith("Warning: over 25% of the rows have no row in") for note in joined.notes)


@pytest.mark.parametrize("keys", [("7", "12"), ("7.0", "12.0"), ("0007", "0012"), (" 007 ", "12.00")])
def test_keys_match_however_they_were_saved(select, keys):
    joined = select("id,y\n012,1\n007,0\n", "id,risk\n{},0.7\n{},0.12\n".format(*keys))
    assert cells(joined, "risk") == ["0.12", "0.7"]


def test_keys_that_differ_only_by_zeros_in_one_table_stay_apart(select):
    assert cells(select("id,y\n7,1\n07,0\n8,0\n", "id,risk\n07,0.1\n8,0.2\n"), "y") == ["0", "0"]


def test_keys_may_be_several_and_have_other_names(select):
    joined = select("site,id\n1,a\n2,a\n", "centre,id,risk\n2,a,0.2\n1,a,0.1\n", on="site=centre,id")
    assert cells(joined, "risk") == ["0.1", "0.2"]


def test_a_join_that_would_multiply_rows_or_match_none_is_stopped(select, refusal):
    message = refusal(select, "id,y\nSECRET,1\nb,0\n", "id,risk\nSECRET,0.1\nb,0.2\nSECRET,0.3\n")
    assert "other0.csv, line 4, column 'id'" in message
    assert "would multiply rows" in message
    assert "no row matches" in refusal(select, "id,y\na,1\n", "id,risk\nSECRET,0.1\n")
    assert "go together" in refusal(joins_of, [], ["id"])


@pytest.mark.parametrize("first", [0, 1])
def test_parameters_need_a_filter_on_either_side_of_a_join(select, refusal, first):
    tables = [ADTTE, "USUBJID,risk\nc,0.3\nb,0.2\na,0.1\n"]
    tables = tables[first], tables[1 - first]
    assert "Keep one with --where PARAMCD=" in refusal(select, *tables, on="USUBJID")
    joined = select(*tables, on="USUBJID", where="PARAMCD=PFS")
    assert sorted(zip(cells(joined, "risk"), cells(joined, "CNSR"), strict=True)) == [
        ("0.1", "1"),
        ("0.2", "1"),
        ("0.3", "0"),
    ]


def test_a_score_for_one_parameter_is_never_used_for_another(select):
    joined = select(ADTTE, "USUBJID,PARAMCD,risk\na,PFS,0.9\nb,OS,0.2\n", on="USUBJID", where="PARAMCD=OS")
    assert cells(joined, "risk") == ["0.2"]
    assert joined.flow.excluded == (("filter on PARAMCD", 3), ("no row in other0.csv", 2))


def test_a_column_of_both_tables_is_an_error_only_if_it_is_used_and_disagrees(select, refusal):
    joined = select("id,age,arm,sex\na,63,x,f\nb,.,y,M\n", "id,AGE,arm,sex\nb,,SECRET,M\na,63.0,x,F\n")
    assert (cells(joined, "age"), cells(joined, "sex")) == (["63", "."], ["f", "M"])
    message = refusal(joined.table.column, "arm")
    assert "line 3, column 'arm'" in message
    assert "other0.csv has this column too" in message


def test_an_error_in_a_joined_column_points_into_its_own_file(select, refusal):
    tables = "id,y\na,1\nb,0\n", "id,age\nz,3\nb,SECRET\na,1\n"
    assert "other0.csv, line 3, column 'age'" in refusal(select, *tables, where="age>0")


ROWS = (
    "id,age,band,arm,seen,age>65,<dose>,died in bed\n"
    '1,40,<65,"a,b",2020-01-01,N,5,1\n'
    "2,65,65-80,a,2020-12-31 23:30,N,6,0\n"
    "3,>89,>80,b,2021-01-01,Y,5,0\n"
    "4,,<65,,,N,7,1\n"
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("band=<65", "14"),
        ("arm=a,b", "1"),
        ("age>65=Y", "3"),
        ("<dose>=5", "13"),
        ("died in bed=1", "14"),
        ("age>=65", "23"),
        ("age > 89", "3"),
        ("age<65", "1"),
        ("40<age<=65", "2"),
        (["age>=40", "age<89"], "12"),
        ("arm!=a", "134"),
        ("arm in (A, b)", "23"),
        ("arm in a,b", "23"),
        ('arm in ["a,b", b]', "13"),
        ("band not in (<65, >80)", "2"),
        ("band not in 65-80", "134"),
        ("seen<=2020-12-31", "12"),
        ("seen>2020-12-31T12:00", "23"),
        ({"arm": ["a", "b"], "band": ">80"}, "3"),
    ],
)
def test_filters(select, where, kept):
    assert "".join(cells(select(ROWS, where=where), "id")) == kept


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("age>95", "only a bound"),
        ("arm>3", "not a number"),
        ("age>=old", "a range needs a number"),
        ("seen>01/02/2020", "2024-01-31"),
        ("age>__import__('os')", "Write COL=VALUE"),
        ("age=40..65", "18<=COL<65"),
        ({"age": {"min": 3}}, "Write a range as"),
    ],
)
def test_a_filter_that_is_not_clear_is_refused(select, refusal, where, cause):
    assert cause in refusal(select, ROWS, where=where)


def test_dates_are_filtered_in_any_one_format_and_never_guessed(select, refusal):
    assert cells(select("id,day\n1,31DEC2020\n2,01JAN2021\n", where="day>=2021-01-01"), "id") == ["2"]
    unclear = "id,day\n1,01/02/2021\n2,03/04/2021\n"
    assert "day or the month" in refusal(select, unclear, where="day>=2021-02-01")


def test_a_listed_value_that_no_row_has_is_warned_of_and_a_rare_one_is_not_repeated(select):
    selection = select(ROWS, where="arm in (a, typo)")
    assert selection.filters == [("arm", "")]
    assert any("no row has one of the values" in note for note in selection.notes)


def test_bands_and_crossings(select, refusal):
    def levels(group):
        return list(select(ROWS, columns=[group]).levels(group, identifying=["id"]))

    assert levels("age:65,80") == ["under 65", "65 to under 80", "80 and over", None]
    assert levels("arm * age:65") == ["a,b & under 65", "a & 65 and over", "b & 65 and over", None]
    assert levels("age") == ["40", "65", ">89", None]
    assert "must rise" in refusal(levels, "age:80,65")
    assert "too many different values" in refusal(levels, "arm*id")
    assert "no column 'sex'" in refusal(levels, "arm*sex")
    assert list(select("a*b,a\nx,1\n").levels("a*b", identifying=[])) == ["x"]


def test_a_cohort_is_joined_filtered_and_grouped(save, frame, tmp_path):
    save(frame[["stay", "died"]], "outcomes.csv")
    save(
        frame[["stay", "age", "sex", "region", "risk"]].rename(columns={"stay": "key"})[::-1],
        "patients.parquet",
    )
    spec = {"file": "outcomes.csv", "label": "died", "where": ["age>=50", "region in (NA, Zürich)"]}
    spec["join"] = {"file": "patients.parquet", "on": "stay=key"}
    cohort = load_own_cohort(OwnTable.model_validate(spec), ["sex*age:70"], tmp_path)
    wanted = frame.query("age >= 50 and region != 'São Paulo'")
    assert list(cohort.inputs) == ["sex", "risk"]
    np.testing.assert_array_equal(cohort.inputs["risk"], wanted["risk"])
    np.testing.assert_array_equal(cohort.rows["label"], wanted["died"])
    assert list(cohort.groups["sex*age:70"]) == list(
        wanted["sex"] + np.where(wanted["age"] < 70, " & under 70", " & 70 and over")
    )


def test_typed_keys_of_data_frames_match():
    ours, theirs = pd.DataFrame({"id": [1.0, 2.0]}), pd.DataFrame({"id": ["02", "01"], "x": [5, 6]})
    joined = Selection.read(
        Frame(ours), [], OPTIONS, None, where=[row_filter("x>5")], joins=[Join(Frame(theirs), ("id",))]
    )
    assert cells(joined, "id") == ["1"]
