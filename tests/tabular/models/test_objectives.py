import copy

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import AalenJohansenFitter
from opacus import GradSampleModule
from outcome_cohorts import HORIZON, class_probabilities, cohort_of, invented, severity, true_risk
from sklearn.metrics import roc_auc_score
from torch import nn

import clingate
from clingate.core.errors import InputError
from clingate.tabular.models.dp_sgd import dp_sgd, set_clipped_gradients
from clingate.tabular.models.model import PrivateTraining
from clingate.tabular.models.objectives import Hazards, LeastSquares, Softmax
from clingate.tabular.models.torch import perceptron
from clingate.tabular.risk_run import by_id, predict

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook", "ignore:Optimal order")
OBJECTIVES = [Softmax(3), LeastSquares(5, 2), Hazards([2, 5], competing=True)]
TRUTHS = {
    "survival": true_risk,
    "competing": lambda rows: true_risk(rows, competing=True),
    "regression": lambda rows: 200 + 30 * severity(rows),
    "multiclass": class_probabilities,
}


@pytest.fixture(autouse=True)
def _any_noise(monkeypatch):
    """The search for the least noise takes seconds, and so does the accountant."""
    monkeypatch.setattr("clingate.privacy.accounting.noise_for", lambda *_: 1.0)
    monkeypatch.setattr("clingate.privacy.accounting.epsilon_of", lambda *_: 2.0)


def batch(objective):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"label": generator.integers(3, size=30), "time": generator.uniform(0, 7, 30)})
    return torch.tensor(generator.normal(0, 3, (30, 5)), dtype=torch.float32), objective.targets(rows)


def trainer_of(system, cohort):
    return system.factory(cohort, **system.settings)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_clipping_equals_opacus_per_row_gradients_on_both_paths(objective):
    torch.manual_seed(0)
    ours, (inputs, targets) = perceptron(5, (6,), objective.outputs), batch(objective)
    theirs = GradSampleModule(copy.deepcopy(ours), loss_reduction="sum")
    objective.losses(objective.shaped(theirs(inputs), 30), targets).sum().backward()
    rows = torch.cat([weight.grad_sample.reshape(30, -1) for weight in theirs.parameters()], dim=1)
    expected = (rows * (0.3 / rows.norm(dim=1, keepdim=True)).clamp(max=1)).sum(0)
    set_clipped_gradients(ours, inputs, targets, 0.3, objective)
    assert torch.allclose(torch.cat([w.grad.reshape(-1) for w in ours.parameters()]), expected, atol=1e-5)

    # A stack within a stack goes through Opacus's own clipping.
    nested, before = nn.Sequential(ours), nn.utils.parameters_to_vector(ours.parameters()).detach()
    training = PrivateTraining(epsilon=1, clip=0.3, epochs=1, learning_rate=30)
    dp_sgd(nested, inputs, targets, 0, training, noise=1e-9, objective=objective)
    assert torch.allclose(before - nn.utils.parameters_to_vector(ours.parameters()), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Tied event times")
def test_the_best_constant_hazards_give_the_aalen_johansen_incidence():
    table = invented(3000)
    rows = pd.DataFrame({"label": table["cause"].map({"censored": 0, "relapse": 1, "death": 2})})
    objective, rows = Hazards([2, HORIZON], competing=True), rows.assign(time=table["years"])
    logits, targets = torch.zeros(objective.outputs, requires_grad=True), objective.targets(rows)
    optimizer = torch.optim.LBFGS([logits], max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        (value := objective.mean_loss(logits.expand(len(rows), -1), targets)).backward()
        return value

    optimizer.step(loss)
    reference = AalenJohansenFitter(calculate_variance=False, seed=0).fit(rows["time"], rows["label"], 1)
    assert objective.predictions(logits.detach()[None])[0].tolist() == pytest.approx(
        reference.predict([2, HORIZON]).tolist(), abs=0.002
    )


def test_an_event_at_the_horizon_counts_and_a_later_one_does_not():
    objective = Hazards([8], competing=False)
    weights = objective.targets(pd.DataFrame({"label": [1, 1, 0, 1], "time": [8, 8.01, 2.25, 0]}))
    assert weights.sum(1).tolist() == [[7, 1], [8, 0], [2.25, 0], [0, 1]]


@pytest.mark.parametrize("privacy", [{}, {"epsilon": 2}], ids=["plain", "private"])
@pytest.mark.parametrize("outcome", TRUTHS)
def test_a_network_learns_each_kind_of_outcome(tmp_path, outcome, privacy):
    cohort = cohort_of(invented(3000), tmp_path, outcome)
    model = trainer_of(clingate.network(epochs=15, **privacy), cohort)(0)
    predicted, truth = predict(cohort.kind, model, by_id(cohort)), np.asarray(TRUTHS[outcome](cohort.inputs))
    assert np.mean((predicted - truth) ** 2) < 0.05 * truth.var(axis=0).mean()


@pytest.mark.parametrize("outcome", ["competing", "regression", "multiclass"])
def test_gradient_canaries_show_missing_noise(tmp_path, outcome):
    cohort, included = cohort_of(invented(600), tmp_path, outcome), np.arange(100) % 2 == 0
    system = clingate.network(epsilon=2, epochs=1, batch_size=600)
    honest, noiseless = (
        roc_auc_score(included, trainer_of(recipe, cohort).audit(included, 0)[1])
        for recipe in (system, clingate.without_noise(system))
    )
    # One step with a noise of 1 allows an AUROC of 0.76.
    assert (honest, noiseless) == (pytest.approx(0.76, abs=0.12), 1)


def test_a_regressions_scale_is_declared_or_stated_as_learnt(tmp_path):
    system, table = clingate.network(epsilon=2, epochs=1, clip=1e-6), invented(300)
    outlier = table.assign(stay=np.r_[1e5, table["stay"][1:]])

    def trained(rows, **ranges):
        ranges |= {"age": [40, 90], "creatinine": [0.2, 2]}
        cohort = cohort_of(rows, tmp_path, "regression", data={"ranges": ranges})
        model = trainer_of(system, cohort)(0)
        return "mean and spread were learnt" in str(model.guarantee.outside), model.predict(
            cohort.inputs
        ).mean()

    assert trained(table, stay=[100, 300]) == (False, pytest.approx(trained(outlier, stay=[100, 300])[1]))
    assert trained(table)[0]


def test_a_users_module_is_told_its_number_of_outputs(tmp_path):
    cohort = cohort_of(invented(300), tmp_path, "survival", horizons=(HORIZON, 1))

    def with_dropout(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 4), nn.LayerNorm(4), nn.Dropout(0.2), nn.Linear(4, outputs))

    model = trainer_of(clingate.network(with_dropout, epsilon=2, epochs=1), cohort)(0)
    risks = model.predict(cohort.inputs)
    assert (risks.shape, "learnt" in str(model.guarantee.outside)) == ((300, 2), False)
    assert (risks[:, 0] < risks[:, 1]).all()
    with pytest.raises(InputError, match=r"10 logits for each row.*second argument"):
        trainer_of(clingate.network(lambda inputs, hidden=10: nn.Linear(inputs, 1)), cohort)(0)
