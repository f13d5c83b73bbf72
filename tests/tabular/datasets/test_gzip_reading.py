import gzip
import threading

import psutil
import pytest

from clingate.core.errors import InputError
from clingate.tabular.datasets.icu import sql
from clingate.tabular.datasets.icu.sql import open_engine, open_table

HEADER = b"number,words\n"
ROW = b'7,"' + b"x" * 80 + b',\n""y"""\n'
# More than a pipe holds, and more than two of the read buffers.
MANY = 100_000


@pytest.fixture(autouse=True, params=["piped", "verified first"])
def route(request, monkeypatch):
    if request.param == "verified first":
        monkeypatch.setattr(sql, "pipes_have_paths", lambda: False)


def packed(*members):
    return b"".join(gzip.compress(member, compresslevel=1) for member in members)


def totals(*parts):
    with open_engine() as engine:
        table = open_table(engine, parts)
        sql = f"SELECT sum({table.typed('number', 'id')}), count(DISTINCT {table.raw('words')}) FROM source"
        return table.query(sql).iloc[0].tolist()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv.gz"


def test_quoted_line_breaks_survive_blocks_and_members(path):
    path.write_bytes(packed(HEADER + ROW[:9], b"", ROW[9:] + ROW * MANY))
    assert totals(path) == [7 * (MANY + 1), 1]


@pytest.mark.parametrize("pack", [bytes, packed])
def test_lines_of_a_quoted_text_that_look_like_rows(path, pack):
    path.write_bytes(pack(HEADER + (b'7,"' + b"1,x\n" * 5000 + b'"\n') * 500))
    assert totals(path) == [3500, 1]


@pytest.mark.parametrize("parts", [1, 2])
def test_a_changed_digit_fails_the_checksum(tmp_path, parts):
    paths = [tmp_path / f"part-{number}.csv.gz" for number in range(parts)]
    for path in paths:
        path.write_bytes(gzip.compress(HEADER + ROW * 5000 + b"1234,z\n", compresslevel=0))
    assert totals(*paths) == [parts * (35_000 + 1234), 2]
    paths[-1].write_bytes(paths[-1].read_bytes().replace(b"1234,z", b"1235,z"))
    with pytest.raises(InputError, match=rf"part-{parts - 1}\.csv\.gz is cut short or damaged"):
        totals(*paths)


@pytest.mark.parametrize("tail", [b"\x1f", packed(ROW)[:12], packed(ROW)[:10] + b"\xff" * 40, b"not gzip"])
def test_a_broken_last_member_is_an_error(path, tail):
    path.write_bytes(packed(HEADER + ROW * 5000) + tail)
    with pytest.raises(InputError, match="cut short or damaged"):
        totals(path)


def test_a_late_bad_row_is_given_by_its_line(path):
    path.write_bytes(packed(HEADER + (b"7," + b"x" * 90 + b"\n") * MANY + b"7\n" + ROW))
    with pytest.raises(InputError, match=rf"table\.csv\.gz, line {MANY + 2}:"):
        totals(path)


def test_an_early_failure_leaves_no_thread_or_open_file(path):
    path.write_bytes(packed(HEADER + b"seven,x\n") + packed(ROW * MANY) * 4)
    threads = threading.active_count()
    with pytest.raises(InputError, match="'number' is not a whole number"):
        totals(path)
    assert threading.active_count() == threads
    assert str(path) not in {file.path for file in psutil.Process().open_files()}


def test_a_query_that_never_reads_still_ends_and_verifies(path):
    path.write_bytes(packed(HEADER + ROW * MANY)[:-4])
    with open_engine() as engine, pytest.raises(InputError, match="cut short or damaged"):
        open_table(engine, [path]).query("SELECT 1 FROM source WHERE false")
