import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clingate.core.errors import InputError
from clingate.io import rows
from clingate.io.formats import read_table

CLEAN = "id,died,risk,region\n007,1,0.25,Zürich\n008,0,0.5,NA\n009,0,0.125,São Paulo\n"
HEADER, *LINES = CLEAN.splitlines(keepends=True)
NAMES = HEADER.strip().split(",")
quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def cells(table, name):
    column = table.column(name)
    return column.values.take(column.codes).to_pylist()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("São Paulo", '"São Paulo"').replace(",", "  "),
    "space after comma": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "titles": "Export, final\n,,,\nOutcome,died\n\n" + CLEAN,
    "group names": "Who,Result,,Where\n" + CLEAN,
    "units": HEADER + ",-,(0 to 1),\n" + "".join(LINES),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": HEADER + "".join(LINES).replace("\n", ",\n"),
    "empty rows": HEADER + "\n , ,,\n".join(LINES) + ",,,\n\n",
    "repeated header": HEADER + LINES[0] + "\ufeff" + HEADER + LINES[1] + LINES[2],
    "total": CLEAN + "Total,1,0.875,\n",
    "footers": CLEAN + "Source: the registry,,,\n(3 rows)\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "ctrl-z": CLEAN + "\x1a",
    "gzip": gzip.compress(CLEAN.encode()),
    "mixed encodings": (HEADER + LINES[0]).encode() + "".join(LINES[1:]).encode("cp1252"),
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("expect", [NAMES, ()], ids=["expected", "unprompted"])
@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, how, expect):
    table = read_table(write(SAVED[how]), expect=expect)
    assert list(table.columns) == NAMES
    assert cells(table, "id") == ["007", "008", "009"]
    assert cells(table, "region") == ["Zürich", "NA", "São Paulo"]


@pytest.mark.parametrize("how", ["utf-8-sig", "utf-16", "cp1252"])
def test_only_a_code_page_is_noted(write, how):
    assert any("not UTF-8" in note for note in read_table(write(SAVED[how])).notes) == (how == "cp1252")


@pytest.mark.parametrize(
    ("written", "cell"),
    [
        ('"Cough, fever, chills, rash.\nNo pain."', "Cough, fever, chills, rash.\nNo pain."),
        ('"Severe" pain', "Severe pain"),
        ('"padded" ', "padded"),
        ("long " * 40_000 + "note", "long " * 40_000 + "note"),
    ],
    ids=["two lines", "text after a quotation", "padding", "long"],
)
def test_an_odd_cell_is_not_damage(write, written, cell):
    table = read_table(write(f"note,id,died,risk\nWell.,1,0,0.1\n{written},2,1,0.5\nWell.,3,0,0.2\n"))
    assert cells(table, "note") == ["Well.", cell, "Well."]


def test_rows_between_two_stray_quotation_marks_are_not_lost_in_silence(write):
    (note,) = read_table(write(CLEAN + '1,1,0.2,"\n2,0,0.1,SECRET\n3,1,0.2,"\n'), expect=NAMES).notes
    assert "line 5 spans several lines" in note


@pytest.mark.parametrize("separator", " \t,")
def test_r_leaves_its_row_names_without_a_heading(write, separator):
    table = read_table(write('"died" "risk"\n"1" 0 0.25\n"2" 1 0.5\n'.replace(" ", separator)), expect=NAMES)
    assert (cells(table, "died"), cells(table, "risk")) == (["0", "1"], ["0.25", "0.5"])


@pytest.mark.parametrize("how", ["titles", "units", "repeated header", "total", "footers"])
def test_skipped_lines_are_noted(write, how):
    assert "Skipped" in read_table(write(SAVED[how]), expect=NAMES).notes[0]


def test_lines_are_those_of_the_file(write):
    text = 'sep=,\nTitle\n\nid,note\n1,"two\nlines"\n\n2,x\nid,note\n3,y\n'
    assert read_table(write(text), expect=["id", "note"]).places.numbers.tolist() == [5, 8, 10]


def test_a_level_called_total_is_not_a_footer(write):
    assert len(read_table(write("kind,risk\nTotal,0.1\nPartial,0.2\nTotal,0.3\n"))) == 3


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLEAN + "SECRET,1,0,25,NA\n" + LINES[0], "line 5: the row has more cells"),
        (HEADER + "SECRET,1\n" + "".join(LINES), "line 2: the row has fewer cells"),
        (CLEAN + "SECRET,1,0.2", "cut short"),
        (CLEAN + "SECRET1", "cut short"),
        (CLEAN + "SECRET remark\n" + LINES[0], "line 5"),
        (CLEAN + '1,1,0.2,"SECRET\n' + LINES[0], "line 5: a quotation mark"),
        (CLEAN + '1,1,0.2,"SECRET', "line 5: a quotation mark"),
        (CLEAN + '1,1,0.2,"SECRET\n2,0,0.1,"NA"\n', "line 5: a quotation mark"),
        (HEADER + "".join(f"SECRET,{line}" for line in LINES), "more cells than there are column names"),
        ("SECRET,1,0.5,NA\n" + CLEAN, "line 1: there is data above"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (CLEAN.encode("utf-16")[:-1], "cut short"),
        (HEADER, "no rows"),
        ("", "no rows"),
        (bytes(range(256)), "not a table"),
        ("<html>SECRET</html>", "web page"),
    ],
)
def test_a_broken_file_is_refused(write, refusal, content, expected):
    message = refusal(read_table, write(content), expect=NAMES)
    assert "table.csv" in message
    assert expected in message


@pytest.mark.parametrize("expect", [["died", "risk"], ["1", "risk"], ()])
@pytest.mark.parametrize(
    "text",
    [
        "SECRET1,1,0.2,F\nSECRET2,0,0.3,M\nSECRET3,0,0.1,F\n",
        "SECRET1;Yes;NA;F\n" + "SECRET2;No;0,3;M\nSECRET3;Yes;0,1;F\n" * 9,
        "SECRET Ann,rare,1,0.2\n" + "Bo,common,0,0.3\n" * 9,
        "SECRET,Ann\nSmith,Bo\nJones,Cy\n",
    ],
)
def test_a_first_row_of_data_never_becomes_the_names(write, refusal, text, expect):
    assert "no row of column names" in refusal(read_table, write(text), expect=expect)


@quick
@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["Ann Lee", "P01", "P22", "3f2a", "77"]),
            st.sampled_from(["0", "1", "Yes", "No"]),
            st.sampled_from(["0.5", "0.25", "NA", "12%"]),
            st.sampled_from(["F", "M", ""]),
        ),
        min_size=2,
        max_size=30,
    ),
    separator=st.sampled_from(",;\t|"),
)
def test_no_file_of_only_data_gets_a_header(write, refusal, rows, separator):
    text = "".join(separator.join(row) + "\n" for row in rows)
    text = text if separator == "," else text.replace(".", ",")
    assert "no row of column names" in refusal(read_table, write(text))


def test_names_are_found_loosely_and_a_typo_gets_the_nearest(write, refusal):
    table = read_table(write(" Risk Score ,DIED\n0.1,1\n0.2,0\n"), expect=["risk_scor", "died"])
    assert table.find("risk_score") == "Risk Score"
    assert "Did you mean 'Risk Score'?" in refusal(table.find, "risk scor")


def test_a_repeated_name_is_refused_when_it_is_used(write, refusal):
    table = read_table(write("risk,died,risk\n0.1,1,0.3\n0.2,0,0.4\n"))
    assert cells(table, "died") == ["1", "0"]
    assert "columns 1 and 3" in refusal(table.find, "risk")


@pytest.mark.parametrize(
    "limit", ["MAX_FILE_BYTES", "MAX_UNPACKED_BYTES", "MAX_COLUMNS", "MAX_ROWS", "MAX_CELLS"]
)
def test_limits(write, refusal, monkeypatch, limit):
    monkeypatch.setattr(rows, limit, 2)
    assert "past the limit" in refusal(read_table, write(SAVED["gzip"]))


def test_paths_that_are_not_files(tmp_path, refusal):
    assert "does not exist" in refusal(read_table, tmp_path / "absent.csv")
    assert "is a folder" in refusal(read_table, tmp_path)


@quick
@given(
    texts=st.lists(st.text("aé中1 ,;|\t\"'\n", max_size=6).map(str.strip), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_cell_survives_a_round_trip(write, texts, separator, encoding):
    stream = io.StringIO()
    rows = [["id", "text", "risk"], *([at, text, 0.5] for at, text in enumerate(texts))]
    csv.writer(stream, delimiter=separator).writerows(rows)
    table = read_table(write(stream.getvalue().encode(encoding)), expect=["id", "risk"])
    assert cells(table, "text") == texts


@quick
@given(at=st.integers(len(HEADER), len(CLEAN)), damage=st.binary(max_size=4))
def test_damage_is_read_or_explained(write, at, damage):
    data = CLEAN.encode()
    try:
        outcome = str(read_table(write(data[:at] + damage + data[at:]), expect=NAMES).columns)
    except InputError as error:
        outcome = str(error)
    # That wording is kept for errors that the reader did not foresee.
    assert "could not be read as" not in outcome
    assert "Paulo" not in outcome
