import pytest

from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort


@pytest.fixture(scope="session")
def cohort(patients, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    patients(1200).to_csv(folder / "cohort.csv", index=False)
    table = OwnTable(
        file="cohort.csv", label="died", id="mrn", exclude=("risk", "hospital"), labs=("creatinine",)
    )
    return load_own_cohort(table, (), folder)
