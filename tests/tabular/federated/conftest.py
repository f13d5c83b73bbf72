import pytest

from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort


@pytest.fixture(scope="session")
def cohort_of(tmp_path_factory):
    """Reads a table of `patients` as a cohort whose sites are its hospitals."""

    def read(table, **keys):
        folder = tmp_path_factory.mktemp("cohort")
        table.to_csv(folder / "cohort.csv", index=False)
        ranges = {"age": (30, 95), "creatinine": (0.3, 4), "pulse": (50, 140)}
        keys = {"site": "hospital", "ranges": ranges, "features": tuple(ranges), **keys}
        return load_own_cohort(OwnTable(file="cohort.csv", label="died", patient="mrn", **keys), (), folder)

    return read


@pytest.fixture(scope="session")
def three_sites(patients, cohort_of):
    return cohort_of(patients(600).assign(hospital=["east"] * 60 + ["north"] * 100 + ["south"] * 440))
