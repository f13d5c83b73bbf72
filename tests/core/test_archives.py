import io
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.core.errors import InputError
from clingate.io import folders
from clingate.io.folders import documents

FILES = {f"notes/{number}.txt": b"SECRET %d" % number for number in range(3)}


def packed(kind, files=FILES, member_type=tarfile.REGTYPE):
    stream = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
    else:
        with tarfile.open(fileobj=stream, mode="w:gz" if kind == "tar.gz" else "w") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.type = len(content), member_type
                archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The archive's files, or the message that refuses it."""
    root = tmp_path_factory.mktemp("archives")

    def read(kind, content):
        (folder := root / kind).mkdir(exist_ok=True)
        (folder / f"a.{kind}").write_bytes(content)
        try:
            return {"/".join(place.parts[1:]): found for place, found in documents(folder, lambda _: True)}
        except InputError as error:
            return str(error)

    return read


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_a_whole_archive_is_read(read, kind):
    assert read(kind, packed(kind, {f"./{name}": content for name, content in FILES.items()})) == FILES


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize("name", ["../SECRET", "a/../../SECRET", "/SECRET", "..\\SECRET", "C:/SECRET"])
def test_a_path_that_leaves_the_archive_is_refused(read, kind, name):
    message = read(kind, packed(kind, FILES | {name: b""}))
    assert "leads out of it" in message
    assert "SECRET" not in message


@pytest.mark.parametrize("link", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_a_link_is_neither_followed_nor_passed_over(read, link):
    assert "holds a link" in read("tar", packed("tar", {"a.txt": b""}, link))


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_archive_that_unpacks_to_too_much_is_refused(read, kind, monkeypatch):
    monkeypatch.setattr(folders, "MAX_UNPACKED_BYTES", 20)
    assert "unpacks to over" in read(kind, packed(kind))


def test_a_tar_archive_does_not_end_at_a_cut_or_damaged_header(read):
    whole = packed("tar")
    for content in (whole[:2048], whole[:2100], whole[:2048] + b"x" + whole[2049:]):
        assert "cut short or damaged" in read("tar", content)


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@given(at=st.integers(0, 500), flip=st.integers(1, 255), cut=st.booleans())
def test_damage_gives_every_file_as_it_was_or_a_refusal(read, kind, at, flip, cut):
    content = bytearray(packed(kind))
    content[at % len(content)] ^= flip
    found = read(kind, content[: at % len(content)] if cut else content)
    assert found == FILES or (isinstance(found, str) and "SECRET" not in found)
