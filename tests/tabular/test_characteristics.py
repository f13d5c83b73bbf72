from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

from clingate.tabular.characteristics import characteristics


def rows_of(restricted, **sides):
    (table,) = characteristics(sides, restricted=restricted)
    return {label: tuple(cells) for label, *cells in table.rows}


def test_open_data_has_exact_counts_and_quartiles_with_each_patient_once(patients):
    table = patients(300).set_index("mrn")[["age", "sex"]]
    table.iloc[:3, 0] = np.nan
    rows = rows_of(False, test=pd.concat([table, table[:50]]), training=table[["sex"]][:100])
    women = int((table["sex"] == "F").sum())
    assert rows["Patients"] == ("300", "100")
    assert rows["age"] == ("{:g} ({:g} to {:g})".format(*np.nanpercentile(table["age"], [50, 25, 75])), "")
    assert rows["age: (missing)"][0] == "3 (1.0%)"
    assert rows["sex: F"][0] == f"{women} ({women / 300:.1%})"


@pytest.mark.parametrize("size", [60, 254, 1100])
def test_restricted_data_looks_the_same_for_every_small_count(size):
    tables = defaultdict(set)
    for count in range(1, 11):
        flag = np.arange(size) < count
        table = pd.DataFrame({"race": np.where(flag, "RARE", "common"), "flag": flag * 1.0})
        table["lab"] = np.where(flag, np.nan, np.arange(size) % 7 // 6 * np.arange(size))
        rows = rows_of(True, test=table)
        assert "RARE" not in str(rows)
        tables[str({label: cells for label, cells in rows.items() if label != "lab"})].add(count)
    assert list(tables.values()) == [set(range(1, 11))]


def test_a_rare_level_is_pooled_with_the_next_and_no_extreme_is_shown():
    race = ["a"] * 150 + ["b"] * 97 + ["RARE"] * 3
    table = pd.DataFrame({"race": race, "age": [*np.linspace(41, 80, 249), 103.0]})
    rows = rows_of(True, test=table, training=table[:40])
    assert (rows["race: a"], rows["race: (other)"]) == (("60%", "too few"), ("40%", "too few"))
    assert rows["age"] == ("60.6 (50.8 to 70.4)", "too few")
    assert len(rows) == 4
