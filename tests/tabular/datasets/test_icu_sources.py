import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from clingate.core.errors import InputError
from clingate.tabular.datasets.icu.concepts import concepts
from clingate.tabular.datasets.icu.simulated import TWINS, twin_folder
from clingate.tabular.datasets.icu.sources import SOURCES


@pytest.fixture
def small_twins(store, tmp_path_factory, monkeypatch):
    """The tests share one store, so that each twin is written once."""
    for name, twin in TWINS.items():
        monkeypatch.setitem(TWINS, name, replace(twin, patients=150))
    shared = tmp_path_factory.getbasetemp() / "twins"
    monkeypatch.setenv("CLINGATE_STORE", str(shared))
    return shared


def test_listing_sources_imports_neither_duckdb_nor_pooch():
    code = (
        "import sys; from clingate.tabular.datasets.icu.sources import SOURCES; "
        "print(len(SOURCES) > 20, {'duckdb', 'pooch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True set()"


def test_only_the_credentialed_databases_are_restricted():
    for name, source in SOURCES.items():
        assert (source.sensitivity == "restricted") == (
            name.partition(":")[0] in ("mimic-iv", "eicu", "hirid")
        )
        assert (source.sensitivity == "simulated") == name.startswith("simulated-")


def test_usual_ranges_lie_within_plausible_ones():
    for concept in concepts().values():
        assert concept.plausible[0] <= concept.usual[0] < concept.usual[1] <= concept.plausible[1]
        assert concept.usual[0] > 0


def test_twins_share_features_but_not_patients(small_twins):
    mimic, eicu, hirid = (
        SOURCES[f"simulated-{name}:icu_death"].load() for name in ("mimic-iv", "eicu", "hirid")
    )
    assert mimic.features == eicu.features == hirid.features
    assert {mimic.outcome, eicu.outcome, hirid.outcome} == {"ICU death"}
    assert len({cohort.inputs["sodium_mean"][:20].sum() for cohort in (mimic, eicu, hirid)}) == 3
    assert (list(mimic.rows), list(mimic.groups)) == (
        ["id", "patient", "label", "site"],
        ["sex", "age_band", "race"],
    )
    assert (list(hirid.rows), list(hirid.groups)) == (["id", "patient", "label"], ["sex", "age_band"])
    for cohort in (mimic, eicu, hirid):
        assert list(cohort.inputs) == [feature.name for feature in cohort.features]
        assert cohort.rows["id"].is_unique
        assert cohort.flow.kept == len(cohort)


def test_the_faulty_twin_has_the_same_patients_and_a_warning(small_twins):
    sound, faulty = SOURCES["simulated-eicu"].load(), SOURCES["simulated-eicu-unit-error"].load()
    assert faulty.rows.equals(sound.rows)
    assert faulty.inputs["heart_rate_mean"].equals(sound.inputs["heart_rate_mean"])
    assert sound.notes == ()
    assert any(note.startswith("Warning:") and "creatinine" in note for note in faulty.notes)


def test_stays_with_labs_in_the_wrong_unit_are_marked_implausible(small_twins):
    sound, faulty = SOURCES["simulated-eicu"].load(), SOURCES["simulated-eicu-unit-error"].load()
    marks = faulty.implausible
    assert set(marks) == {feature.concept for feature in faulty.features} - {None}
    assert marks.index.equals(faulty.rows.index)
    assert (marks.dtypes == "bool").all()
    assert sound.implausible.to_numpy().mean() < 0.01
    assert marks["heart_rate"].equals(sound.implausible["heart_rate"])
    measured = sound.inputs["creatinine_mean"].notna()
    assert marks["creatinine"][measured].mean() > 0.9
    assert not marks["creatinine"][~measured].any()

    unmarked = faulty.take(~marks["creatinine"].to_numpy())
    assert unmarked.implausible.index.equals(unmarked.rows.index)
    assert not unmarked.implausible["creatinine"].any()
    assert replace(faulty, implausible=None).digest() == faulty.digest()


def test_a_twin_that_lost_a_file_is_written_again_alike(small_twins):
    before = SOURCES["simulated-eicu"].load().digest()
    (small_twins / "simulated/simulated-eicu/lab.csv.gz").unlink()
    shutil.rmtree(small_twins / "cohorts")
    assert SOURCES["simulated-eicu"].load().digest() == before


def test_a_twin_is_written_again_when_the_simulator_changes(edit_source):
    def written_at():
        return (twin_folder("simulated-hirid") / "reference_data/general_table.csv").stat().st_mtime_ns

    first = written_at()
    assert written_at() == first
    edit_source("tabular/datasets/icu/population.py")
    assert written_at() != first


def test_a_credentialed_download_is_found_where_it_was_left(write_mimic, tmp_path, monkeypatch):
    write_mimic("data/mimic-iv/physionet.org/files/mimiciv/3.1", labevents=None)
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path / "data"))
    cohort = SOURCES["mimic-iv"].load()
    assert (cohort.outcome, cohort.labels.tolist()) == ("hospital death", [1, 0])
    assert cohort.groups.to_dict("list") == {
        "sex": ["female", "male"],
        "age_band": ["45-64", "80 and over"],
        "race": ["black", None],
    }
    assert "heart_rate_max" in cohort.inputs
    assert "creatinine_max" not in cohort.inputs


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("hirid", "CLINGATE_DATA/hirid"),
        ("mimic-iv:readmission", "CLINGATE_DATA/mimic-iv"),
        ("challenge-2012", "clingate data fetch challenge-2012"),
        ("eicu-demo-hourly", "clingate data fetch eicu-demo"),
    ],
)
def test_missing_data_says_how_to_get_it(tmp_path, monkeypatch, name, remedy):
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    with pytest.raises(InputError, match=remedy):
        SOURCES[name].load()
