import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from clingate.tabular.models.model import Training
from clingate.tabular.models.objectives import LOGISTIC, Hazards, LeastSquares, Softmax
from clingate.tabular.models.torch import perceptron, plain_sgd

TRAINING = Training(epochs=2, batch_size=16, momentum=0.9, weight_decay=0.01)


def mixed_stack(outputs):
    layers = [nn.Dropout(0.2), nn.Linear(5, 8), nn.GELU(), nn.Identity(), nn.Linear(8, 4, bias=False)]
    return nn.Sequential(*layers, nn.ReLU(), nn.Linear(4, outputs), nn.Tanh())


def with_a_hook_on_a_weight(outputs):
    module = perceptron(5, (6,), outputs)
    module[0].weight.register_hook(torch.zeros_like)
    return module


def with_a_frozen_layer(outputs):
    return nn.Sequential(nn.Linear(5, 6).requires_grad_(False), nn.LayerNorm(6), nn.Linear(6, outputs))


BUILDS = {
    "perceptron": lambda outputs: perceptron(5, (6, 4), outputs),
    "lazy": lambda outputs: nn.Sequential(nn.LazyLinear(outputs)),
    **{build.__name__: build for build in (mixed_stack, with_a_hook_on_a_weight, with_a_frozen_layer)},
}


def by_torch(module, inputs, targets, objective, proximal_mu=0):
    optimizer = torch.optim.SGD(module.parameters(), 0.1, momentum=0.9, weight_decay=0.01)
    order, start = np.random.default_rng(3), copy.deepcopy(module) if proximal_mu else None
    for _ in range(2):
        for rows in np.array_split(order.permutation(50), 4):
            optimizer.zero_grad()
            loss = objective.mean_loss(objective.shaped(module(inputs[rows]), len(rows)), targets[rows])
            for weight, shared in zip(module.parameters(), start.parameters(), strict=True) if start else ():
                loss = loss + proximal_mu / 2 * (weight - shared).square().sum()
            loss.backward()
            optimizer.step()


def both_ways(build, objective, proximal_mu=0):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"label": generator.integers(2, size=50), "time": generator.uniform(0, 7, 50)})
    inputs, targets = torch.tensor(generator.normal(size=(50, 5))).float(), objective.targets(rows)
    torch.manual_seed(0)
    plain_sgd(ours := build(objective.outputs), inputs, targets, 3, TRAINING, objective, proximal_mu)
    torch.manual_seed(0)
    by_torch(theirs := build(objective.outputs), inputs, targets, objective, proximal_mu)
    return ours.state_dict(), theirs.state_dict()


@pytest.mark.parametrize(
    "objective", [LOGISTIC, Softmax(3), LeastSquares(0, 1), Hazards([5], competing=True)]
)
@pytest.mark.parametrize("name", BUILDS)
def test_training_equals_that_of_autograd_and_torch_sgd(name, objective):
    torch.testing.assert_close(*both_ways(BUILDS[name], objective))


def test_the_proximal_pull_is_the_gradient_of_its_penalty():
    torch.testing.assert_close(*both_ways(BUILDS["perceptron"], LOGISTIC, proximal_mu=0.5))
