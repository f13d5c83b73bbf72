from clingate.core.about import WarningNote
from clingate.data.encounters.simulated import write_cases
from clingate.data.simulated.export import write_database
from clingate.tabular.datasets.icu.sources import read_extract
from clingate.text.encounters.data import OwnCases, source_of


def test_write_database_gives_files_that_the_reader_takes(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))
    write_database("eicu", tmp_path / "sim", patients=60, seed=1, unit_error={"temperature": (1.8, 32)})
    extract = read_extract("eicu", tmp_path / "sim")
    assert extract.flow.read >= 60
    assert any(isinstance(note, WarningNote) and "temperature" in note for note in extract.notes)


def test_write_cases_gives_a_folder_that_a_scenario_can_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_cases("cases")
    written = source_of(OwnCases(folder="cases")).load(tmp_path, with_groups=False)
    demo = source_of("simulated-cdm").load(tmp_path, with_groups=False)
    assert len(written.cases) == len(demo.cases) > 0
