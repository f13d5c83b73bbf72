"""The release. Its noise has no seed, so each bound here is one that chance passes under once in 10^9."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.core.disclosure import Flow
from clingate.core.run import Run
from clingate.store.prune import prune
from clingate.store.runs import Access, Store
from clingate.tabular.datasets.own_cohort import OwnTable, load_own_cohort
from clingate.text.rag.records import Breakdown, Outcome, Quantity, Records, SummaryPlan, true_values
from clingate.text.rag.release import measurement_of, queries_of, release, stored_release
from clingate.text.rag.sources import cohort_records, narrowed

# The chance of any noise at this budget is below exp(-1000).
NOISELESS = 1e7


def records_of(members, values, most=1):
    members = np.array(members, dtype=bool)
    return Records(
        patients=len(members),
        unit="one patient",
        breakdowns=(Breakdown(tuple(f"group {at}" for at in range(members.shape[1])), members, most),),
        outcome=Outcome("death", np.arange(len(members)) % 3 == 0),
        quantities=(Quantity("age", (0, 100), np.array(values, dtype=float)),),
        documents=(),
        flow=Flow(len(members)),
    )


def test_the_truth_and_a_noiseless_release_agree_with_pandas_on_each_patients_first_row(bench, cohort):
    levels = {
        "diagnosis": ["CHF", "gout", *sorted(set(cohort["diagnosis"]) - {"CHF"})],
        "sex": ["female", "male"],
    }
    plan = SummaryPlan(by=[["diagnosis", "sex"]], means=["age"], levels=levels, bounds={"age": [0, 100]})
    table = narrowed(OwnTable(file="cohort.csv", label="died", patient="mrn"), plan)
    records = cohort_records(load_own_cohort(table, (), bench.root), plan)
    for values in (true_values(records), release(records, NOISELESS).values):
        for (diagnosis, sex), rows in cohort.drop_duplicates("mrn").groupby(["diagnosis", "sex"]):
            group = f"{sex} patients admitted with {diagnosis}"
            assert values[f"number of {group}"] == len(rows)
            assert values[f"rate of died in {group}"] == pytest.approx(100 * rows["died"].mean())
            assert values[f"mean age of {group}"] == pytest.approx(rows["age"].mean())
        # A listed group is released even if it is empty, or its absence would be a leak.
        assert values["number of male patients admitted with gout"] == 0
        assert values["mean age of male patients admitted with gout"] is None


def test_a_value_past_its_bounds_is_held_to_them_in_the_release_alone():
    records = records_of([[1]] * 3, [50, 1e6, math.nan])
    assert release(records, NOISELESS).values["mean age of group 0"] == 75
    assert true_values(records)["mean age of group 0"] == 500_025


@pytest.mark.parametrize(("epsilon", "most"), [(0.1, 1), (3, 1), (8, 7), (1 / 3, 3)])
def test_epsilon_is_what_the_privacy_map_gives(epsilon, most):
    import opendp.prelude as dp

    records = records_of(np.ones((5, most)), range(5), most)
    spent = release(records, epsilon).guarantee
    assert spent.epsilon <= spent.claimed == epsilon
    assert spent.epsilon == pytest.approx(measurement_of(queries_of(records), 2 / epsilon).map(1), rel=1e-9)
    # Again from OpenDP's bare mechanism, with each histogram's sensitivity worked out here.
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    parts = [dp.m.make_laplace(*space, 2 / epsilon * reach).map(reach) for reach in (most, 100 * most)]
    assert spent.epsilon == pytest.approx(sum(parts), rel=1e-9)
    assert (spent.delta, spent.unit) == (0, "one patient")


@given(st.lists(st.tuples(st.lists(st.booleans(), min_size=3, max_size=3), st.floats(width=32)), min_size=1))
def test_no_patient_moves_a_histogram_by_more_than_is_declared_to_opendp(rows):
    records = records_of(*zip(*rows, strict=True), most=3)
    for query in queries_of(records):
        whole, less = (np.bincount(query.entries(range(start, len(rows))), minlength=6) for start in (0, 1))
        assert np.abs(whole - less).sum() <= query.reach


def test_the_noise_is_as_wide_as_the_budget_demands():
    groups = 1000
    records = records_of(np.ones((1, groups)), [50], most=groups)
    queries = queries_of(records)
    for query, noisy in zip(queries, measurement_of(queries, 2.0)([0]), strict=True):
        noise = np.array(noisy) - np.bincount(query.entries([0]), minlength=2 * groups)
        # The mean of 2,000 unit exponentials, within nine standard errors.
        assert 0.8 < np.abs(noise).mean() / (2.0 * query.reach) < 1.2


def test_a_release_is_made_once_unless_a_fresh_one_is_asked_for(tmp_path):
    records = records_of(np.eye(40).repeat(200, axis=0), [50] * 8000)

    def values(epsilon=0.1, **terms):
        return stored_release(records, epsilon, Access(Store(tmp_path), **terms)).values

    first = values()
    assert values() == first != true_values(records)
    assert values(0.2) != first
    assert values(fresh=True) != first


def test_pruning_keeps_a_release_and_removes_the_runs_that_used_it(tmp_path):
    records, store = records_of(np.eye(40).repeat(200, axis=0), [50] * 8000), Store(tmp_path)
    first = stored_release(records, 0.1, Access(store))
    (kept,) = tmp_path.glob("runs/*.zip")
    store.run("answers", lambda: Run(pd.DataFrame({"reply": ["12"]}), guarantee=first.guarantee))
    (tmp_path / "runs/damaged.zip").write_text("cut short")

    removed = {size.part: size.entries for size in prune(store, days=0)}
    assert (removed["runs"], list(tmp_path.glob("runs/*.zip"))) == (2, [kept])
    assert stored_release(records, 0.1, Access(Store(tmp_path))).values == first.values
