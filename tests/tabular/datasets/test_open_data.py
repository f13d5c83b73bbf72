import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clingate.io import open_data
from clingate.io.open_data import content_digest

TABLE = b"a,b\n1,2\n"
PACKED = gzip.compress(TABLE, mtime=0)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def zipped(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"") + self.server.bytes_withheld))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A publisher on this machine, whose one data set is all that the registry holds."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/icu/t.csv.gz": PACKED, "/all.zip": zipped("inner/u.csv", TABLE)}
        server.asked, server.bytes_withheld = [], 0
        url = f"http://127.0.0.1:{server.server_port}/"
        files = [
            {"path": "icu/t.csv.gz", "sha256": sha256(PACKED), "content": sha256(TABLE)},
            {"path": "u.csv", "sha256": sha256(TABLE), "url": url + "all.zip", "zip_member": "u.csv"},
        ]
        toy = open_data.DataSet(name="toy", title="Toy", licence="CC0", credit="Nobody", url=url, files=files)
        monkeypatch.setattr(open_data, "data_sets", lambda: {"toy": toy})
        monkeypatch.setenv("CLINGATE_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_fetch_then_list_and_verify(clingate, server, tmp_path):
    assert "toy: not fetched" in clingate("data", "list").stdout
    assert clingate("data", "verify").exit_code == 2
    fetched = clingate("data", "fetch", "--all")
    assert fetched.exit_code == 0, fetched.output
    assert "CC0; Nobody" in fetched.stdout
    assert (tmp_path / "data/toy/icu/t.csv.gz").read_bytes() == PACKED
    assert (tmp_path / "data/toy/u.csv").read_bytes() == TABLE
    assert "toy: present" in clingate("data", "list").stdout
    assert clingate("data", "verify").exit_code == 0


def test_files_already_there_are_kept_and_verified_by_content(clingate, server, tmp_path):
    (tmp_path / "data/toy/icu").mkdir(parents=True)
    (tmp_path / "data/toy/icu/t.csv").write_bytes(TABLE)
    (tmp_path / "data/toy/u.csv.gz").write_bytes(gzip.compress(b"edited"))
    assert clingate("data", "fetch", "toy").exit_code == 0
    assert server.asked == []
    verified = clingate("data", "verify", "toy")
    assert verified.exit_code == 2
    assert verified.stdout.split() == ["ok", "toy/icu/t.csv.gz", "differs", "toy/u.csv"]


@pytest.mark.parametrize(
    ("path", "body", "withheld", "cause"),
    [
        ("/icu/t.csv.gz", None, 0, "answered 404"),
        ("/icu/t.csv.gz", b"<html>Log in</html>", 0, "checksum"),
        ("/icu/t.csv.gz", PACKED[:-5], 5, "connection failed"),
        ("/all.zip", b"<html>Log in</html>", 0, "not a sound zip"),
        ("/all.zip", zipped("other.csv", TABLE), 0, "lacks u.csv"),
    ],
    ids=["absent", "wrong", "broken off", "no zip", "no member"],
)
def test_a_failed_download_leaves_nothing_and_says_where_to_put_it(
    clingate, server, tmp_path, path, body, withheld, cause
):
    server.files[path], server.bytes_withheld = body, withheld
    result = clingate("data", "fetch", "toy")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert f"{path} as {tmp_path / 'data/toy'}" in result.stderr
    left = [file.name for file in (tmp_path / "data").rglob("*") if file.is_file()]
    assert left == (["t.csv.gz"] if path == "/all.zip" else [])


def test_a_path_in_a_download_decides_nothing_about_where_it_is_saved(clingate, server, tmp_path):
    server.files["/all.zip"] = zipped("../../u.csv", TABLE)
    assert clingate("data", "fetch", "toy").exit_code == 0
    assert list(tmp_path.rglob("u.csv")) == [tmp_path / "data/toy/u.csv"]


def test_a_data_folder_that_cannot_be_written(clingate, server, tmp_path):
    (tmp_path / "data").write_text("a file")
    assert "Set CLINGATE_DATA" in clingate("data", "fetch", "toy").stderr


@pytest.mark.parametrize(
    ("names", "message"), [([], "or give --all"), (["toy", "tox"], "Did you mean 'toy'")]
)
def test_nothing_is_fetched_for_a_bad_request(clingate, server, names, message):
    result = clingate("data", "fetch", *names)
    assert (result.exit_code, server.asked) == (2, [])
    assert message in result.stderr


def test_an_archives_content_digest_ignores_packing_only(tmp_path):
    def digest(*members):
        with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
            for name, content in members:
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return content_digest(tmp_path / "set.tar.gz")

    assert (
        digest(("a", b"1"), ("b", b"2"))
        == digest(("./b", b"2"), ("a", b"1"))
        != digest(("a", b"2"), ("b", b"1"))
    )


def test_the_shipped_registry_is_valid_and_uses_https():
    addresses = [entry.address(file) for entry in open_data.data_sets().values() for file in entry.files]
    assert len(set(addresses)) == len(addresses) > 20
    assert all(address.startswith("https://") for address in addresses)
