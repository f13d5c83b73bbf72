import numpy as np
import pandas as pd
import pytest

from clingate.tabular.datasets.icu import population
from clingate.tabular.datasets.icu.concepts import concepts
from clingate.tabular.datasets.icu.population import ACADEMIC_CENTRE, SIGNS
from clingate.tabular.datasets.icu.simulated import write_database
from clingate.tabular.datasets.icu.sources import read_extract

PATIENTS = 300
FIRST_STAY_ID = {"mimic-iv": 30_000_000, "eicu": 100_000_000, "hirid": 1, "hirid-csv": 1}
FEATURES = [column for name in SIGNS for column in concepts()[name].columns]


@pytest.fixture(autouse=True)
def two_blocks(monkeypatch):
    monkeypatch.setattr(population, "_PATIENTS_PER_BLOCK", 200)


def read(layout, tmp_path, task=None, **options):
    write_database(layout, tmp_path / layout, patients=PATIENTS, **options)
    extract = read_extract(layout.removesuffix("-csv"), tmp_path / layout, task)
    return extract.table.set_index(extract.table["stay_id"] - FIRST_STAY_ID[layout]), extract.notes


def true_features():
    """Straight from the simulated values, through no layout and no reader."""
    parts = []
    for block in population.simulate(ACADEMIC_CENTRE, PATIENTS, seed=0):
        rows = block.measurements.astype({"concept": str})
        rows["stay"] = block.stays["stay"].to_numpy()[rows["stay"]]
        low, high = np.array([concepts()[name].plausible for name in rows["concept"]]).T
        parts.append(rows[rows["minute"].between(0, 1439) & rows["value"].between(low, high)])
    wide = pd.concat(parts).pivot_table("value", "stay", "concept", ["min", "max", "mean"])
    return wide.set_axis([f"{concept}_{statistic}" for statistic, concept in wide.columns], axis=1)


def test_the_same_patients_give_the_same_features_through_every_reader(tmp_path):
    results = {layout: read(layout, tmp_path) for layout in FIRST_STAY_ID}
    assert not [note for _, notes in results.values() for note in notes if note.startswith("Warning:")]
    mimic, eicu, hirid, hirid_csv = (table for table, _ in results.values())
    # Each database has its own exclusions: eICU keeps later admissions, and HiRID every stay.
    assert len(mimic) < len(eicu) < len(hirid)
    shared = mimic.index.intersection(eicu.index).intersection(hirid.index)
    assert len(shared) > 0.97 * len(mimic) > 200
    compared = [*FEATURES, "sex", "icu_death"]
    for other in (eicu, hirid, hirid_csv):
        pd.testing.assert_frame_equal(
            other.loc[shared, compared], mimic.loc[shared, compared], check_exact=True
        )
    recorded_by_both = ["race", "hospital_death"]
    pd.testing.assert_frame_equal(eicu.loc[shared, recorded_by_both], mimic.loc[shared, recorded_by_both])
    age = mimic.loc[shared, "age"].clip(upper=90)
    assert eicu.loc[shared, "age"].clip(upper=90).equals(age)
    assert hirid.loc[shared, "age"].equals(age // 5 * 5)
    np.testing.assert_allclose(mimic[FEATURES], true_features().loc[mimic.index, FEATURES], rtol=1e-9)


def test_mimic_and_eicu_find_the_same_readmissions(tmp_path):
    (mimic, _), (eicu, _) = (read(layout, tmp_path, "readmission") for layout in ("mimic-iv", "eicu"))
    assert eicu["readmitted"].sum() > 5
    assert mimic.loc[eicu.index, "readmitted"].equals(eicu["readmitted"])


@pytest.mark.parametrize(
    ("layout", "concept", "fault", "sign"),
    [
        ("eicu", "temperature", (1.8, 32), "plausible"),
        ("mimic-iv", "creatinine", (88.4, 0), "plausible"),
        ("hirid", "glucose", (0.0555, 0), "usual"),
    ],
)
def test_a_planted_unit_error_is_noticed(tmp_path, layout, concept, fault, sign):
    _, notes = read(layout, tmp_path, unit_error={concept: fault})
    (warning,) = [note for note in notes if note.startswith("Warning:")]
    assert concept in warning
    assert f"outside the {sign} range" in warning


def test_a_seed_fixes_every_byte(tmp_path):
    def written(folder, seed):
        write_database("eicu", tmp_path / folder, patients=20, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / folder).iterdir())]

    assert written("a", 1) == written("b", 1) != written("c", 2)
