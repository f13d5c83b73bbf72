import copy
from array import array
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from opacus import GradSampleModule
from opacus.accountants import RDPAccountant
from opacus.optimizers import DPOptimizer
from torch import nn

import clingate
from clingate.core.about import warnings_in
from clingate.core.errors import InputError
from clingate.privacy.accounting import noise_for
from clingate.tabular.models.dp_sgd import dp_sgd, set_clipped_gradients
from clingate.tabular.models.linear_stack import is_linear_stack
from clingate.tabular.models.model import PrivateTraining

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook", "ignore:Optimal order")


class Wrapped(nn.Module):
    """The same network in a form that only Opacus's own clipping can take."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, inputs):
        return self.inner(inputs)


class Reusing(nn.Module):
    """Opacus sees the first use of the inner weight, and not the second."""

    def __init__(self, width=5):
        super().__init__()
        self.inner, self.outer = nn.Linear(width, 6), nn.Linear(6, 1)

    def forward(self, inputs):
        return self.outer(torch.tanh(self.inner(inputs) + nn.functional.linear(inputs, self.inner.weight)))


class Centring(nn.Module):
    def forward(self, inputs):
        return inputs - inputs.mean(0)


def stack():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 4, bias=False), nn.ReLU(), nn.Linear(4, 1))


def batch(rows):
    generator = torch.Generator().manual_seed(1)
    return 3 * torch.randn(rows, 5, generator=generator), (
        torch.rand(rows, generator=generator) < 0.4
    ).float()


def flat(module):
    return torch.cat([weight.detach().reshape(-1) for weight in module.parameters()])


@pytest.fixture
def any_noise(monkeypatch):
    """The search for the least noise takes seconds, and one test of it is enough."""
    monkeypatch.setattr("clingate.privacy.accounting.noise_for", lambda *_: 2.0)


def trained(system, cohort, seed=0):
    return system.factory(cohort, **system.settings)(seed)


@pytest.mark.parametrize("clip", [0.05, 0.7, 100])
def test_one_pass_clipping_equals_opacus_per_row_gradients(clip):
    ours, (inputs, labels) = stack(), batch(40)
    theirs = GradSampleModule(copy.deepcopy(ours), loss_reduction="sum")
    nn.functional.binary_cross_entropy_with_logits(theirs(inputs)[:, 0], labels, reduction="sum").backward()
    rows = torch.cat([weight.grad_sample.reshape(40, -1) for weight in theirs.parameters()], dim=1)
    expected = (rows * (clip / rows.norm(dim=1, keepdim=True)).clamp(max=1)).sum(0)
    set_clipped_gradients(ours, inputs, labels, clip)
    assert torch.allclose(
        torch.cat([weight.grad.reshape(-1) for weight in ours.parameters()]), expected, atol=1e-5
    )


@pytest.mark.parametrize("batch_size", [50, 1], ids=["usual batches", "some empty batches"])
def test_both_clipping_paths_train_the_same_model(batch_size):
    training, results = (
        PrivateTraining(epsilon=1, clip=0.5, epochs=1, batch_size=batch_size, learning_rate=0.01),
        [],
    )
    for module in (stack(), Wrapped(stack())):
        torch.manual_seed(2)
        dp_sgd(module, *batch(200), 0, training, noise=1.0)
        results.append(flat(module))
    assert torch.allclose(*results, atol=1e-5)
    assert not torch.allclose(results[0], flat(stack()), atol=1e-4)


def test_training_equals_that_of_opacus_on_the_same_batches_and_noise():
    ours, theirs, (inputs, labels) = stack(), GradSampleModule(stack()), batch(200)
    training = PrivateTraining(epsilon=1, clip=0.5, epochs=3, batch_size=50, momentum=0.5, weight_decay=0.1)
    torch.manual_seed(2)
    assert dp_sgd(ours, inputs, labels, 7, training, noise=1.5) == ((1.5, 1 / 4, 12),)

    sgd = torch.optim.SGD(theirs.parameters(), training.learning_rate, momentum=0.5, weight_decay=0.1)
    optimizer = DPOptimizer(sgd, noise_multiplier=1.5, max_grad_norm=0.5, expected_batch_size=50)
    torch.manual_seed(2)
    for rows in np.random.default_rng(7).random((12, 200)) < 1 / 4:
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(theirs(inputs[rows])[:, 0], labels[rows]).backward()
        optimizer.step()
    assert torch.allclose(flat(ours), flat(theirs), atol=1e-6)


@pytest.mark.parametrize(("epsilon", "rate", "steps"), [(0.5, 1 / 20, 40), (2, 1 / 50, 100), (4, 1, 5)])
def test_the_noise_is_that_of_opacus_own_search(epsilon, rate, steps, monkeypatch):
    ours = noise_for(epsilon, 1e-5, rate, steps)
    monkeypatch.setattr("clingate.privacy.noise_search.ACCOUNTANT", "prv")
    assert ours == noise_for.__wrapped__(epsilon, 1e-5, rate, steps)


def test_only_plain_stacks_take_the_one_pass_path():
    shared = nn.Linear(4, 4)
    assert is_linear_stack(stack())
    for layers in ([nn.ReLU(inplace=True)], [nn.LayerNorm(4)], [shared, shared], [nn.Softmax(dim=0)]):
        assert not is_linear_stack(nn.Sequential(nn.Linear(5, 4), *layers, nn.Linear(4, 1)))


def test_the_noise_has_the_stated_size():
    module = nn.Sequential(nn.Linear(20_000, 1))
    before = flat(module)
    training = PrivateTraining(epsilon=1, clip=2, epochs=1, batch_size=10, learning_rate=1)
    # Inputs of zero give the weights no gradient, so they move by the noise alone.
    assert dp_sgd(module, torch.zeros(10, 20_000), torch.ones(10), 0, training, noise=3.0) == ((3.0, 1.0, 1),)
    assert (flat(module) - before).std().item() == pytest.approx(3.0 * 2 / 10, rel=0.03)


def test_the_guarantee_is_within_budget_and_near_another_accountants(cohort):
    guarantee = trained(clingate.network(epsilon=2, epochs=4, batch_size=100), cohort).guarantee
    assert (guarantee.steps, guarantee.sample_rate, guarantee.delta) == (48, 1 / 12, 1e-5)
    assert 1.9 < guarantee.epsilon <= 2
    looser = RDPAccountant()
    looser.history = [(guarantee.noise_multiplier, guarantee.sample_rate, guarantee.steps)]
    assert guarantee.epsilon < looser.get_epsilon(guarantee.delta) < 1.25 * guarantee.epsilon
    assert "age, creatinine, pulse, sex were learnt from the training rows" in guarantee.outside[0]


def test_only_one_row_of_each_patient_is_trained_on(cohort, any_noise):
    rows = cohort.rows.assign(patient=[str(row // 3) for row in range(len(cohort))])
    repeated = replace(cohort, rows=rows, rows_are_patients=False)
    system = clingate.network(epsilon=2, epochs=1, batch_size=100)
    model, first_rows = (
        trained(system, repeated),
        trained(system, repeated.take(np.arange(len(cohort)) % 3 == 0)),
    )
    assert "first row" in model.guarantee.unit
    warnings = [" ".join(warnings_in(each.notes)) for each in (model, first_rows)]
    assert ["first row in the table" in text for text in warnings] == [True, False]
    assert "were learnt from the training rows" in warnings[1]
    assert np.array_equal(model.predict(cohort.inputs), first_rows.predict(cohort.inputs))


def test_a_seed_repeats_and_another_differs(cohort, any_noise):
    system = clingate.network(epsilon=2, epochs=1, batch_size=100)
    first, again, other = (trained(system, cohort, seed).predict(cohort.inputs) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (clingate.network(epsilon=1, delta=0.01), "`delta` must be below"),
        (clingate.network(lambda n: nn.Sequential(nn.Linear(n, 2)), epsilon=1, epochs=1), "one logit"),
        (
            clingate.network(
                lambda n: nn.Sequential(nn.BatchNorm1d(n), nn.Linear(n, 1)), epsilon=1, epochs=1
            ),
            "BatchNorm",
        ),
    ],
)
def test_what_would_void_the_guarantee_is_refused(cohort, any_noise, system, message):
    with pytest.raises(InputError, match=message):
        trained(system, cohort)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.BatchNorm1d(5, affine=False), "BatchNorm"),
        (nn.BatchNorm1d(5).requires_grad_(False), "BatchNorm"),
        (Centring(), "one more row moved"),
        (nn.Sequential(Centring(), nn.Dropout(0.2)), "one more row moved"),
    ],
)
def test_layers_that_mix_rows_are_refused(layer, message):
    with pytest.raises(InputError, match=message):
        dp_sgd(nn.Sequential(layer, stack()), *batch(20), 0, PrivateTraining(epsilon=1), noise=1.0)


@pytest.mark.parametrize("clip", [0.5, 1000])
@pytest.mark.parametrize("starts_at_zero", [False, True])
def test_a_weight_used_outside_its_layer_is_refused(clip, starts_at_zero):
    module = Reusing()
    if starts_at_zero:
        nn.init.zeros_(module.outer.weight)
    with pytest.raises(InputError, match=r"one more row moved the clipped gradient by 1\.\d+ times"):
        dp_sgd(module, *batch(20), 0, PrivateTraining(epsilon=1, clip=clip), noise=1.0)


@dataclass(slots=True)
class Slotted:
    mean: float = 0


class Keeping(nn.Module):
    """Passes its inputs on, after `keep` has seen them."""

    def __init__(self, keep):
        super().__init__()
        self.register_buffer("scale", torch.ones(5))
        self.keep, self.seen, self.inner = keep, {"rows": [], "total": np.zeros(1)}, nn.Linear(5, 5)
        self.slotted, self.packed = Slotted(), array("d", [0])

    def forward(self, inputs):
        if self.training:
            self.keep(self, inputs.detach())
        return self.inner(inputs * self.scale)


def instance_norm(**settings):
    return nn.Sequential(nn.Unflatten(1, (1, 5)), nn.InstanceNorm1d(1, **settings), nn.Flatten())


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (instance_norm(track_running_stats=True), "running_mean"),
        (Keeping(lambda self, rows: self.scale.lerp_(rows.mean(0), 0.1)), "scale"),
        # The trial's invented rows are all below 1.
        (Keeping(lambda self, rows: self.scale.clamp_(min=rows.max())), "scale"),
        (Keeping(lambda self, rows: setattr(self, "activations", rows)), "activations"),
        (Keeping(lambda self, rows: setattr(self, "mean", rows.mean().item())), "mean"),
        (Keeping(lambda self, rows: self.seen["rows"].append(rows)), "seen"),
        (Keeping(lambda self, rows: self.seen["total"].fill(rows.sum())), "seen"),
        (Keeping(lambda self, rows: setattr(self.slotted, "mean", rows.mean().item())), "slotted.mean"),
        (Keeping(lambda self, rows: self.packed.append(rows.mean().item())), "packed"),
        (Keeping(lambda self, rows: self.inner.bias.data.copy_(rows.mean(0))), "inner.bias"),
    ],
)
def test_a_module_that_keeps_anything_of_the_rows_is_refused(layer, name):
    with pytest.raises(InputError, match=rf"running it changes `module\.0\..*{name}"):
        dp_sgd(nn.Sequential(layer, stack()), *batch(20), 0, PrivateTraining(epsilon=1), noise=1.0)


def test_state_outside_the_module_is_refused():
    class Shifting(nn.Module):
        last_mean = 0

        def forward(self, inputs):
            if self.training:
                Shifting.last_mean = inputs.detach().mean()
                return inputs
            return inputs - self.last_mean

    with pytest.raises(InputError, match="global, class or enclosing variable"):
        dp_sgd(nn.Sequential(Shifting(), stack()), *batch(20), 0, PrivateTraining(epsilon=1), noise=1.0)


@pytest.mark.parametrize(
    "layer",
    [
        *(nn.Dropout(0.5), nn.LayerNorm(5), nn.Linear(5, 5).requires_grad_(False)),
        *(instance_norm(), Keeping(lambda *_: None)),
    ],
)
def test_sound_modules_pass_the_trial(layer):
    module = Wrapped(nn.Sequential(nn.Linear(5, 5), layer, stack()))
    assert dp_sgd(module, *batch(20), 0, PrivateTraining(epsilon=1, epochs=1), noise=1.0) == ((1.0, 1.0, 1),)


@pytest.mark.parametrize(("assumed", "unit"), [(False, "one patient"), (True, "one row")])
def test_the_unit_is_a_patient_only_where_patients_are_named(cohort, any_noise, assumed, unit):
    system = clingate.network(epsilon=2, epochs=1, batch_size=100)
    assert trained(system, replace(cohort, rows_are_patients=assumed)).guarantee.unit.startswith(unit)


def test_a_scenario_cannot_blank_epsilon():
    with pytest.raises(InputError, match="epsilon"):
        clingate.network(epsilon=3).configured({"epsilon": None})


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu_is_an_error_and_not_a_fall_back(cohort):
    assert clingate.choose_device("auto") != "cuda"
    with pytest.raises(InputError, match="cannot use the device 'cuda'"):
        trained(clingate.network(device="cuda"), cohort)
