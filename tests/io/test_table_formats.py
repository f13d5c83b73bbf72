import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from clingate.io.formats import read_table
from clingate.io.values import categories, identifiers, numbers


@pytest.fixture
def workbook(tmp_path):
    def workbook(merge=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


DATA = [["id", "risk"], [1, 0.1], [2, 0.2]]


def test_the_sheet_is_found_by_its_columns(workbook):
    table = read_table(workbook(Counts=[["site", "n"], ["a", 1]], Data=DATA), expect=["risk"])
    assert table.notes == ("Read the sheet 'Data'.",)
    assert identifiers(table.column("id")).tolist() == ["1", "2"]


def test_two_fitting_sheets_need_a_choice(workbook, refusal):
    path = workbook(Train=DATA, Test=DATA[:2])
    assert "--sheet" in refusal(read_table, path, expect=["risk"])
    assert len(read_table(path, expect=["risk"], sheet="test")) == 1
    assert "Did you mean 'Test'?" in refusal(read_table, path, sheet="Tset")


def test_a_bad_cell_is_placed_by_sheet_and_row(workbook, refusal):
    table = read_table(workbook(Data=[[], ["Title"], *DATA, [3, "SECRET"]]), expect=["id", "risk"])
    assert "sheet 'Data', row 6, column 'risk'" in refusal(numbers, table.column("risk"))


def test_a_merged_cell_fills_its_rows(workbook):
    path = workbook(merge="A2:A3", Data=[["site", "risk"], ["North", 0.1], [None, 0.2], [None, 0.3]])
    assert categories(read_table(path).column("site")).tolist() == ["North", "North", None]


def test_ids_that_a_spreadsheet_rounded_are_refused(workbook, refusal):
    table = read_table(workbook(Data=[*DATA, [1.234567890123456e17, 0.3]]))
    assert "lost its last digits" in refusal(identifiers, table.column("id"))


def test_number_cells_do_not_settle_what_a_comma_means(workbook, refusal):
    table = read_table(workbook(Data=[["lab", "risk"], ["1,234", 0.1], ["2,345", 0.2]]))
    assert "thousands separator" in refusal(numbers, table.column("lab"))


def test_a_stray_far_cell_is_refused_before_it_is_allocated(tmp_path, refusal):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "id", "x"
    book.save(tmp_path / "far.xlsx")
    assert "past the limit" in refusal(read_table, tmp_path / "far.xlsx")


def test_a_far_cell_that_is_only_formatted_does_no_harm(workbook):
    book = openpyxl.load_workbook(path := workbook(Data=DATA))
    book.active["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert len(read_table(path)) == 2


def test_a_zip_archive_is_not_called_damaged(tmp_path, refusal):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "id,risk")
    assert "is a zip archive" in refusal(read_table, tmp_path / "t.zip")


def test_typed_columns_read_as_their_text_would(save, refusal):
    frame = pd.DataFrame(
        {
            "id": [123456789012.0, np.nan],
            "risk": np.array([0.1791, 1e-7], dtype=np.float32),
            "sex": pd.Categorical(["F", None]),
            "day": pd.to_datetime(["2020-01-02", None]),
            "pair": [[0.1, 0.9], [0.2, 0.8]],
        }
    )
    table = read_table(save(frame, "typed.parquet"))
    assert identifiers(table.column("id")).tolist() == ["123456789012", None]
    assert numbers(table.column("risk")).tolist() == [0.1791, 1e-7]
    assert categories(table.column("sex")).tolist() == ["F", None]
    assert categories(table.column("day")).tolist() == ["2020-01-02", None]
    assert "lists" in refusal(table.column, "pair")


def test_xpt_keeps_zero_exact_and_blanks_missing(save):
    table = read_table(save(pd.DataFrame({"X": [0.0, np.nan, 0.1], "S": ["a", "", "b"]}), "t.xpt"))
    np.testing.assert_array_equal(numbers(table.column("x")), [0.0, np.nan, 0.1])
    assert categories(table.column("s")).tolist() == ["a", None, "b"]


@pytest.mark.parametrize(
    ("name", "display", "stored", "expected"),
    [
        ("t.xpt", "DTDATE9.", 1_893_542_400 + 3600, "2020-01-02 01:00:00"),
        ("t.xpt", "E8601DT19.", 1_893_542_400, "2020-01-02"),
        ("t.xpt", "DATE9.", 21_916, "2020-01-02"),
        ("t.xpt", "YYMMDD10.", 2_936_547, "9999-12-29"),
        ("t.xpt", "DATE9.", 1_893_542_400, "1893542400"),
        ("t.xpt", "TIME8.", 100_000, "100000"),
        ("t.dta", "%td", 21_916, "2020-01-02"),
        ("t.dta", "%tc", 1_893_542_400_000, "2020-01-02"),
        ("t.sav", "ADATE10", 13_797_302_400, "2020-01-02"),
    ],
)
def test_no_date_format_stops_a_file(save, name, display, stored, expected):
    frame = pd.DataFrame({"seen": [stored, np.nan], "risk": [0.1, 0.2]})
    table = read_table(save(frame, name, variable_format={"seen": display}))
    assert categories(table.column("seen")).tolist() == [expected, None]


@pytest.mark.parametrize("version", [114, 118])
def test_stata_files_of_another_writer(tmp_path, version):
    frame = pd.DataFrame({"day": pd.to_datetime(["2020-01-02", None]), "sex": pd.Categorical(["F", "M"])})
    frame.to_stata(tmp_path / "t", version=version, convert_dates={"day": "td"})
    table = read_table(tmp_path / "t")
    assert categories(table.column("day")).tolist() == ["2020-01-02", None]
    assert categories(table.column("sex").labelled()).tolist() == ["F", "M"]


@pytest.mark.parametrize("version", [5, 8])
def test_xpt_that_is_cut_between_its_records_is_refused(save, write, refusal, frame, version):
    path = save(frame, "t.xpt", file_format_version=version)
    assert len(read_table(path)) == len(frame)
    assert "cut short" in refusal(read_table, write(path.read_bytes()[:-160]))


def test_xpt_in_a_windows_encoding(save, write):
    data = save(pd.DataFrame({"X": [1.0], "S": ["Z_rich"]}), "t.xpt").read_bytes()
    table = read_table(write(data.replace(b"Z_rich", "Zürich".encode("cp1252"))))
    assert categories(table.column("s")).tolist() == ["Zürich"]


def test_xpt_whose_text_was_cut_inside_a_character(save, write):
    data = save(pd.DataFrame({"X": [1.0], "S": ["well__"]}), "t.xpt").read_bytes()
    assert numbers(read_table(write(data.replace(b"l__", b"l\xe2\x81"))).column("x")).tolist() == [1]


def test_xpt_with_two_data_sets_is_refused(save, write, refusal, frame):
    data = save(frame, "t.xpt").read_bytes()
    assert "several data sets" in refusal(read_table, write(data + data[240:]))


@pytest.mark.parametrize("name", ["t.xpt", "t.dta", "t.sav", "t.parquet", "t.xlsx", "t.csv.gz"])
def test_a_cut_file_is_refused(save, write, refusal, frame, name):
    assert "cut short" in refusal(read_table, write(save(frame, name).read_bytes()[:-100], name))


def test_a_damaged_sas7bdat_is_refused(write, refusal):
    assert "SAS7BDAT" in refusal(read_table, write(bytes(12) + b"\xc2\xea\x81\x60" + b"SECRET" * 99))


def test_a_comment_does_not_turn_json_lines_into_csv(write, refusal):
    assert "line 1: this is not one JSON" in refusal(read_table, write('# export\n{"id": 1}\n', "t.jsonl"))


@pytest.mark.parametrize("text", ['[\n {"id": 1},\n {"id": 2}\n]', '```json\n{"id": 1}\n{"id": 2}\n```\n'])
def test_json_as_an_array_or_in_a_code_fence(write, text):
    assert identifiers(read_table(write(text, "t.jsonl")).column("id")).tolist() == ["1", "2"]


def test_half_an_emoji_does_not_stop_json_lines(write):
    assert len(read_table(write('{"id": 1, "note": "well \\ud83d"}\n{"id": 2}\n'))) == 2


def test_json_lines_keep_long_ids_and_absent_keys(write):
    table = read_table(write('{"id": 12345678901234567891}\n\n{"risk": 0.5, "id": 2}\n{"risk": NaN}\n'))
    assert identifiers(table.column("id")).tolist() == ["12345678901234567891", "2", None]
    np.testing.assert_array_equal(numbers(table.column("risk")), [np.nan, 0.5, np.nan])
    assert table.places.numbers.tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"id": 1}\n{"id": "SECRET\n', "line 2"),
        ('{"id": 1, "id": "SECRET"}\n', "distinct keys"),
        ('[{"id": "SECRET"}]', "one object on each line"),
        ('{"id": ' + "[" * 100_000, "line 1"),
        (json.dumps({"SECRET1": 0.1, "SECRET2": 0.2}), "column names"),
    ],
    ids=["cut", "repeated key", "array", "nested", "ids as keys"],
)
def test_bad_json_is_refused(write, refusal, text, expected):
    assert expected in refusal(read_table, write(text))
