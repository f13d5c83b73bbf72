"""Each attack against an independent reference, and against data that leaks or does not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.neighbors import KernelDensity

from clingate.tabular.synthetic.attacks import (
    _in_sample,
    closest_and_density,
    closest_records,
    exact_copy_rate,
    membership_scores,
    nearest,
    space_of,
)
from clingate.tabular.synthetic.schema import overlaps
from clingate.tabular.synthetic.system import copier, noisy_copier


def mixed(rows, seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(size=(rows, 1)) + generator.normal(size=(rows, 6))).add_prefix(
        "lab"
    )
    table["lab0"] = table["lab0"].mask(generator.random(rows) < 0.2)
    return table.assign(ward=pd.Series(generator.choice(["a", "b", "c", None], rows), dtype=object))


def discrete(rows, seed, columns=7):
    return pd.DataFrame(np.random.default_rng(seed).integers(3, size=(rows, columns)) * 1.0).add_prefix("c")


def closest(train, holdout, synthetic):
    return closest_records(space_of(train, holdout, synthetic), np.random.default_rng(0))


def test_distances_are_those_of_sdmetrics():
    from sdmetrics.single_table.privacy.dcr_utils import calculate_dcr

    real, synthetic = mixed(120, 0), mixed(60, 1).assign(lab1=lambda rows: 9 * rows["lab1"])
    types = {name: {"sdtype": "categorical" if name == "ward" else "numerical"} for name in real}
    space = space_of(real, real, synthetic)
    expected = calculate_dcr(synthetic, real, {"columns": types})
    assert nearest(space.synthetic, space.train).distance == pytest.approx(expected.to_numpy(), abs=1e-6)


def test_the_density_is_that_of_scikit_learn():
    targets, rows = np.random.default_rng(0).random((2, 200, 3), dtype=np.float32)
    expected = KernelDensity(kernel="exponential", metric="manhattan", bandwidth=3 * 0.05).fit(rows)
    difference = closest_and_density(targets, rows, 0.05)[1] - expected.score_samples(targets)
    assert np.ptp(difference) < 1e-4


@given(st.lists(st.integers(0, 30), min_size=1, max_size=8).filter(sum), st.floats(0, 1))
def test_the_chance_of_being_sampled_is_hypergeometric(counts, fraction):
    size = max(1, round(fraction * sum(counts)))
    expected = [stats.hypergeom.sf(0, sum(counts), count, size) for count in counts]
    assert _in_sample(np.array(counts), size) == pytest.approx(expected, abs=1e-9)


def test_the_closest_share_is_a_plain_count_at_equal_sizes():
    train, holdout = mixed(300, 0), mixed(300, 1)
    synthetic = pd.concat([mixed(200, 2), train[:100]], ignore_index=True)
    space = space_of(train, holdout, synthetic)
    ours, theirs = (nearest(space.synthetic, side).distance for side in space[:2])
    assert closest(train, holdout, synthetic)[0].value == pytest.approx(np.mean(ours < theirs))


@pytest.mark.parametrize(("seen", "unseen"), [(600, 600), (1200, 150), (400, 1200), (700, 500)])
def test_sizes_neither_hide_copies_nor_invent_them(seen, unseen):
    train, holdout = mixed(seen, 0), mixed(unseen, 1)
    share, near = closest(train, holdout, noisy_copier(train, seen, 0))
    assert min(share.value, near.value) > 0.93
    assert exact_copy_rate(train, holdout, copier(train, seen, 0)).value == 1
    share, near = closest(train, holdout, mixed(600, 2))
    assert share.low < 0.5 < share.high
    assert near.low == 0


@pytest.mark.parametrize("make", [mixed, discrete])
def test_intervals_cover_chance_when_nothing_leaks(make):
    covered = []
    for seed in range(0, 180, 3):
        train, holdout, synthetic = make(300, seed), make(100, seed + 1), make(500, seed + 2)
        share, near = closest(train, holdout, synthetic)
        exact = exact_copy_rate(train, holdout, synthetic)
        covered.append([share.low <= 0.5 <= share.high, near.low == 0, exact.low == 0])
        assert not overlaps(train, holdout)
    assert np.mean(covered, axis=0).min() >= 0.88


def test_natural_duplicates_are_not_copies_and_do_not_hide_them():
    train, holdout, fresh = discrete(1000, 0), discrete(1000, 1), discrete(1000, 2)
    assert len(fresh.merge(train.drop_duplicates())) > 300
    assert exact_copy_rate(train, holdout, fresh).low == 0
    # It matches the training set less often than the holdout does, and a fifth of it is copied.
    partly = pd.concat([train[:200], fresh[:800] + 7], ignore_index=True)
    assert exact_copy_rate(train, holdout, partly).low > 0.08


def test_a_holdout_that_the_synthesizer_saw_excuses_no_copy():
    train, holdout = mixed(400, 0), mixed(400, 1)
    both, partly = pd.concat([train, holdout]), pd.concat([holdout[:40], mixed(400, 2)])
    swapped = closest(train, holdout, noisy_copier(holdout, 400, 0))
    for found in (*(exact_copy_rate(train, holdout, each) for each in (holdout, both, partly)), *swapped):
        assert found.value is None
        assert "may have seen it" in found.note


def test_no_copies_still_has_an_upper_bound():
    found = exact_copy_rate(mixed(300, 0), mixed(300, 1), mixed(300, 2))
    assert (found.value, found.high) == (0, pytest.approx(stats.binomtest(0, 300).proportion_ci().high))


def test_one_row_repeated_is_no_evidence_of_safety():
    same = mixed(1, 2).loc[[0] * 2000].reset_index(drop=True)
    assert exact_copy_rate(mixed(300, 0), mixed(300, 1), same).high > 0.9
    assert closest(mixed(300, 0), mixed(300, 1), same)[0].high == 1


def test_copies_with_gaps_filled_or_columns_blanked_are_copies():
    train = mixed(300, 0)
    blanked = train.assign(lab1=np.nan, lab2=0.0, ward=None)
    assert exact_copy_rate(train, mixed(300, 1), blanked).value == 1
    assert closest(train, mixed(300, 1), blanked)[1].value > 0.95
    filled = train.fillna({"lab0": -999, "ward": "unknown"})
    assert exact_copy_rate(train, mixed(300, 1), filled).value > 0.7
    assert exact_copy_rate(train, mixed(300, 1), train.fillna({"lab0": train["lab0"].mean()})).value == 1


@pytest.mark.parametrize(("leaks", "low", "high"), [(True, 0.95, 1), (False, 0.45, 0.55)])
def test_membership_attacks_find_only_what_leaks(leaks, low, high):
    train = mixed(800, 0)
    space = space_of(train, mixed(800, 1), noisy_copier(train, 800, 0) if leaks else mixed(800, 2))
    for scores in membership_scores(*space):
        assert low < stats.mannwhitneyu(scores[:800], scores[800:]).statistic / 800**2 <= high


@pytest.mark.parametrize(("make", "shared"), [(mixed, 1), (mixed, 500), (discrete, 200)])
def test_shared_patients_are_noticed(make, shared):
    train = make(500, 0)
    assert overlaps(train, pd.concat([train[:shared], make(500 - shared, 1)], ignore_index=True))


def test_inference_is_anonymeters_own_where_it_has_a_distance():
    from anonymeter.evaluators import InferenceEvaluator

    from clingate.tabular.synthetic.anonymeter import inference

    def table(seed):
        rows = mixed(300, seed).drop(columns=["lab0", "ward"]).clip(-2, 2)
        return rows.assign(lab1=pd.Series(np.where(rows["lab1"] > 0, "high", "low"), dtype=object))

    train, holdout = table(0), table(1)
    synthetic = pd.concat([train[:150], table(2)[:150]], ignore_index=True)
    theirs = InferenceEvaluator(train, synthetic, list(train.columns[1:]), "lab1", False, 300, holdout)
    risk = theirs.evaluate(n_jobs=1).risk()
    ours = inference((train, holdout, synthetic), space_of(train, holdout, synthetic), "lab1", 0)
    assert (ours.value, ours.low, ours.high) == pytest.approx((risk.value, *risk.ci))


def test_an_attack_no_better_than_guessing_is_not_safety():
    from clingate.tabular.synthetic.anonymeter import inference

    def table(seed, side):
        rows = mixed(200, seed)[["lab1"]]
        return rows.assign(secret=pd.Series(np.where(side * rows["lab1"] > 0, "x", "y"), dtype=object))

    tables = (table(0, 1), table(1, 1), table(2, -1))
    found = inference(tables, space_of(*tables), "secret", 0)
    assert found.value is None
    assert not found.unavailable
    assert "no better than guessing" in found.note


@pytest.mark.filterwarnings("ignore:Attack is as good or worse")
def test_the_rate_of_guessing_is_anonymeters_and_is_the_same_each_time(patients):
    from anonymeter.evaluators import SinglingOutEvaluator

    from clingate.tabular.synthetic.anonymeter import _guessing_rate, _recoded

    tables = [patients(60, seed).drop(columns="mrn") for seed in range(3)]
    tables[0].loc[::7, "pulse"] = tables[2].loc[::7, "pulse"] = None
    members, _, synthetic = _recoded(tables, ranked=True)
    theirs = SinglingOutEvaluator(members, synthetic, 1000, 4, max_attempts=50, seed=0).evaluate().results()
    ours = _guessing_rate(members, synthetic, 4, seed=0)
    assert ours == _guessing_rate(members, synthetic, 4, seed=0) > 0.05
    # Both are of 1,000 draws, so this is over five standard errors of their difference.
    assert ours == pytest.approx(theirs.n_baseline / 1000, abs=0.08)


def test_distances_from_a_table_of_values_are_those_worked_out_for_each_query(monkeypatch):
    space = space_of(mixed(120, 0), mixed(50, 1), mixed(60, 2))
    tabulated = nearest(space.synthetic, space.train)
    monkeypatch.setattr("clingate.tabular.synthetic.attacks._TABLE_CELLS", 0)
    assert np.array_equal(tabulated, nearest(space.synthetic, space.train))
