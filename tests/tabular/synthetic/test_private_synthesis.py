import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import clingate
from clingate.core.disclosure import Flow
from clingate.core.scenario import SettingError
from clingate.report.output import reviewer_report
from clingate.tabular.cohort import Cohort, Feature
from clingate.tabular.synthetic.data import as_one_table

AGE, SEX = Feature("age", "number", (30, 100)), Feature("sex", "category", levels=("F", "M"))


def cohort_of(table, features=(AGE, SEX)):
    rows = pd.DataFrame({"id": table.index.astype(str), "patient": table["mrn"], "label": table["died"]})
    return Cohort("death", features, rows, table[[f.name for f in features]], table[[]], Flow(len(table)))


def set_up(name, cohort, **settings):
    system = clingate.synthesizer(name, **settings)
    return system.factory(cohort, **system.settings)


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [0.1, 1, 8])
def test_the_noise_keeps_within_the_budget(patients, epsilon):
    synthesizer = set_up("mst", cohort_of(patients()), epsilon=epsilon, delta=1e-6)
    rho = synthesizer.make.__self__.rho
    assert 0.99 * epsilon < synthesizer.guarantee.epsilon <= epsilon

    # The exact curve of a Gaussian mechanism (Balle and Wang 2018), and Bun and Steinke's loose bound.
    def delta_at(spent, mu=(2 * rho) ** 0.5):
        return special.ndtr(mu / 2 - spent / mu) - np.exp(spent) * special.ndtr(-mu / 2 - spent / mu)

    exact = optimize.brentq(lambda spent: delta_at(spent) - 1e-6, 0, 20)
    assert exact <= synthesizer.guarantee.epsilon <= rho + 2 * np.sqrt(rho * np.log(1e6))


@pytest.mark.slow
def test_a_patient_gives_one_row_and_a_learnt_range_is_stated(patients):
    twice = pd.concat([patients(300)] * 2, ignore_index=True)
    synthesizer = set_up("aim", cohort_of(twice, (AGE, Feature("pulse", "number"))))
    assert synthesizer.make.__self__.first_rows.sum() == 300
    assert "read from the training rows: pulse." in synthesizer.guarantee.outside[0]
    assert "read from" not in " ".join(set_up("aim", cohort_of(twice)).guarantee.outside)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), [("mst", {}), ("aim", {"rounds": 2})])
def test_a_relation_is_kept_and_none_is_invented(patients, name, settings):
    """The noise cannot be seeded. With this budget each margin is more than eight standard errors."""
    cohort = cohort_of(patients(8000))
    real = as_one_table(cohort)
    made = set_up(name, cohort, epsilon=8, **settings).make(real, 40_000, 0)
    both = [table.assign(sex=table["sex"] == "F").astype(float).corr() for table in (real, made)]
    assert both[0].loc["age", "label"] > 0.3
    assert np.abs(both[0] - both[1]).max(axis=None) < 0.1
    assert made["label"].isin((0, 1)).all()


def resample(table, rows, seed):
    return table.sample(rows, replace=True, random_state=seed)


def test_a_declared_epsilon_is_gated_and_shown_as_declared(evaluate, patients, tmp_path):
    patients(300).to_csv(tmp_path / "cohort.csv", index=False)
    scenario = {
        "task": "synthetic_data",
        "data": {"file": "cohort.csv", "label": "died", "features": ["age", "sex"]},
        "systems": {name: {"fixture": name} for name in ("small", "large")},
    }
    systems = {
        "small": clingate.synthesizer(resample, epsilon=2, delta=1e-6),
        "large": clingate.synthesizer(lambda table, rows, seed, epsilon: table.head(epsilon), epsilon=100),
    }
    card = evaluate(scenario, systems, only=["epsilon_spent"])
    budgets = [cell for cell in card.cells if cell.metric == "epsilon_spent"]
    assert [(cell.value, cell.verdict, cell.method) for cell in budgets] == [
        (2, "pass", "declared, not verified"),
        (100, "fail", "declared, not verified"),
    ]
    report = reviewer_report(card)
    assert "<dt>Declared</dt>" in report
    assert "<dt>Guaranteed</dt>" not in report


def test_a_scenario_cannot_change_a_claim_that_the_synthesizer_never_sees():
    with pytest.raises(SettingError, match="not given this"):
        clingate.synthesizer(resample, epsilon=2).configured({"epsilon": 1})
