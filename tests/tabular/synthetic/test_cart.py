import numpy as np
import pandas as pd
import pytest
from scipy import stats

import clingate
from clingate.tabular.synthetic.cart import synthesize


@pytest.fixture(scope="module")
def real():
    generator, rows = np.random.default_rng(0), 2000
    age = generator.normal(65, 12, rows).round()
    ward = np.where(age + generator.normal(0, 6, rows) > 70, "geriatric", "general").astype(object)
    ward[:2] = "secure unit"
    lab = np.exp((age - 65) / 24 + generator.normal(0, 0.4, rows)).round(3)
    lab[0] = 99.123
    lab[(ward == "general") & (generator.random(rows) < 0.4)] = np.nan
    dose = np.where(generator.random(rows) < 0.6, 0, generator.gamma(2, 10, rows).round(1))
    died = (generator.random(rows) < 1 / (1 + np.exp(-(age - 75) / 8))).astype(int)
    return pd.DataFrame({"age": age, "ward": ward, "lab": lab, "dose": dose, "label": died})


@pytest.fixture(scope="module")
def made(real):
    return synthesize(real, 4000, 0)


def test_columns_keep_their_shapes_precision_and_spikes(real, made):
    assert list(made.dtypes.items()) == list(real.dtypes.items())
    for name in ("age", "lab", "dose"):
        assert stats.ks_2samp(real[name].dropna(), made[name].dropna()).statistic < 0.04
    assert (made["age"] % 1 == 0).all()
    assert (made["dose"] == 0).mean() == pytest.approx((real["dose"] == 0).mean(), abs=0.03)


def test_relations_and_the_pattern_of_missing_values_are_kept(real, made):
    numbers = ["age", "lab", "dose", "label"]
    assert np.abs(real[numbers].corr("spearman") - made[numbers].corr("spearman")).max(axis=None) < 0.07
    missing = [table["lab"].isna().groupby(table["ward"]).mean() for table in (real, made)]
    assert (missing[0] - missing[1]).abs().max() < 0.05


def test_no_outlier_or_rare_level_is_repeated(real, made):
    assert "secure unit" not in set(made["ward"])
    assert made["lab"].max() < 30
    assert synthesize(real, 20_000, 0, smoothing=0)["lab"].max() == 99.123


def test_the_seed_decides_the_rows(real, made):
    pd.testing.assert_frame_equal(synthesize(real, 4000, 0), made)
    assert not synthesize(real, 4000, 1).equals(made)


def test_odd_columns_give_no_crash_and_no_identifier(real):
    odd = real.head(60).assign(
        empty=np.nan,
        same="x",
        mrn=[f"P{row}" for row in range(60)],
        flag=real["label"].head(60) == 1,
        count=pd.array([None, *range(59)], dtype="Int64"),
    )
    rows = synthesize(odd.set_axis(range(100, 160)), 80, 0, first=["label", "age"])
    assert rows.shape == (80, 10)
    assert rows[["empty", "mrn"]].isna().all(axis=None)
    assert set(rows["same"]) == {"x"}


def test_an_unknown_first_column_is_refused(real):
    with pytest.raises(clingate.InputError, match="`first` names no column: 'agee'"):
        synthesize(real, 10, 0, first=["agee"])
