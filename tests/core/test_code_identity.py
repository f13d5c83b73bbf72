import pytest

from clingate.store.code_identity import code_digest, own_source_digest


def test_a_missing_package_is_an_error_even_beside_one_that_exists():
    with pytest.raises(RuntimeError, match="'absent'"):
        own_source_digest("core", "absent")


def test_a_folder_with_only_bytecode_left_is_an_error(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/gone.cpython-311.pyc").write_text("")
    with pytest.raises(RuntimeError, match="no source files"):
        code_digest(tmp_path)


@pytest.mark.parametrize("name", ["module.py", "guidelines.yaml", "nested/demo.csv"])
def test_code_and_data_files_change_the_digest(name, tmp_path):
    (tmp_path / "nested").mkdir()
    (tmp_path / name).write_text("1")
    before = code_digest.__wrapped__(tmp_path)
    (tmp_path / name).write_text("2")
    assert code_digest.__wrapped__(tmp_path) != before
