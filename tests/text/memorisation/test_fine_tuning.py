import math

import pytest
import torch
import transformers
from opacus import GradSampleModule
from opacus.accountants import PRVAccountant
from opacus.optimizers import DPOptimizer
from tiny_models import CONTEXT, save_model

import clingate
from clingate.core.errors import InputError
from clingate.llm.interface import ModelError
from clingate.privacy.accounting import quiet
from clingate.text.memorisation import dp_sgd
from clingate.text.memorisation.corpus import Canary
from clingate.text.memorisation.model import FAMILIES, CausalModel, Loss, States
from clingate.text.memorisation.run import exposures, extracted
from clingate.text.memorisation.system import FineTuning
from clingate.text.memorisation.training import fine_tune, with_adapters

TEXTS = ["The patient has a fever and a cough.", "Five mg daily.", "None at all, or what is the dose today?"]


def reference_loss(network, row):
    ids = torch.tensor([row])
    return network(ids, labels=ids).loss


@pytest.mark.parametrize("family", [*FAMILIES, "bloom"])
def test_losses_are_those_of_transformers_with_and_without_kept_states(tmp_path, family):
    folder = save_model(tmp_path, family)
    plain, model = (
        transformers.AutoModelForCausalLM.from_pretrained(folder),
        CausalModel.load(str(folder), "cpu"),
    )
    model.states = States(depth=1)
    expected = [reference_loss(plain, row).item() for row in model.encode(TEXTS)]
    for order in (slice(None), slice(None, 0, -1)):
        fit = model.fit(TEXTS[order])
        assert fit.loss / fit.tokens == pytest.approx(expected[order], rel=1e-4)
    assert len(model.states.known) == (len(TEXTS) if family in FAMILIES else 0)


def test_a_patient_is_clipped_as_one_however_many_passages_they_have(tiny_base, monkeypatch):
    monkeypatch.setattr(CausalModel, "batch_tokens", 40)
    model, clip = CausalModel.load(tiny_base, "cpu"), 0.5
    with_adapters(model, FineTuning(base=tiny_base, rank=2))
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]
    for weight in weights:
        torch.nn.init.normal_(weight, std=0.03)
    first, second, third = model.encode(TEXTS)
    patients, expected, norms = [[first] * 30 + [second, third], [second], [third, first]], 0, []
    for rows in patients:
        total = sum(reference_loss(model.network, row) * rows.count(row) for row in set(rows))
        gradient = torch.cat([each.flatten() for each in torch.autograd.grad(total, weights)])
        norms.append(gradient.norm().item())
        expected += gradient * min(1, clip / norms[-1])
    assert max(norms) > 10 * clip

    before = torch.nn.utils.parameters_to_vector(weights).detach()
    GradSampleModule(model.network, loss_reduction="sum")
    optimizer = DPOptimizer(
        torch.optim.SGD(weights, 1), noise_multiplier=0, max_grad_norm=clip, expected_batch_size=1
    )
    with quiet():
        dp_sgd.private_step(model, optimizer, Loss(model, None, (), 0), patients)
    assert torch.allclose(before - torch.nn.utils.parameters_to_vector(weights), expected, atol=1e-5)

    optimizer.noise_multiplier, before = 2, torch.nn.utils.parameters_to_vector(weights).detach()
    dp_sgd.private_step(model, optimizer, Loss(model, None, (), 0), [])
    moved = before - torch.nn.utils.parameters_to_vector(weights)
    assert moved.std().item() == pytest.approx(2 * clip, rel=0.1)


def test_the_guarantee_is_the_accountants_for_the_patients_and_steps_really_drawn(tiny_base, monkeypatch):
    batches, step = [], dp_sgd.private_step
    monkeypatch.setattr(dp_sgd, "private_step", lambda *given: (batches.append(given[-1]), step(*given)))
    model = CausalModel.load(tiny_base, "cpu")
    lower = model.network.transformer.h[0].mlp.c_fc.weight.clone()
    settings = FineTuning(base=tiny_base, epsilon=3, epochs=2, batch_size=10, layers=1, sampled_softmax=50)
    guarantee = fine_tune(model, [[f"a{at}", f"b{at}"] for at in range(40)], settings, seed=0)

    assert (guarantee.steps, guarantee.sample_rate, guarantee.unit) == (len(batches), 0.25, "one patient")
    assert len(set(map(len, batches))) > 1
    assert {len(record) for batch in batches for record in batch} == {2}
    accountant = PRVAccountant()
    accountant.history = [(guarantee.noise_multiplier, 0.25, 8)]
    with quiet():
        assert 2.9 < guarantee.epsilon == accountant.get_epsilon(guarantee.delta) <= 3
    assert torch.equal(model.network.transformer.h[0].mlp.c_fc.weight, lower)


def test_the_sampled_softmax_estimates_the_whole_one_and_mixes_no_rows(tiny_base):
    model = CausalModel.load(tiny_base, "cpu")
    rows, sampled, draws = model.encode(TEXTS), Loss(model, 120, (), 0), []
    with torch.no_grad():
        for _ in range(20):
            sampled.draw()
            draws.append(sampled(rows))
        assert torch.allclose(sampled(rows[:1]), draws[-1][:1], atol=1e-5)
        assert torch.allclose(torch.stack(draws).mean(0), Loss(model, None, (), 0)(rows), atol=0.06)
    assert not torch.equal(draws[0], draws[1])


def test_extraction_and_exposure_follow_greedy_decoding_and_the_ranks(tiny_base):
    model, canary = CausalModel.load(tiny_base, "cpu"), Canary("Code:", "4821 9375 1160", 1)
    settings = FineTuning(base=tiny_base, epochs=40, learning_rate=0.02)
    fine_tune(model, [[canary.text]], settings, seed=0)
    (row,), (prompt,) = model.encode([canary.text]), model.encode([canary.prompt])
    written = model.network.generate(torch.tensor([prompt]), max_length=len(row), do_sample=False)
    assert tuple(written[0].tolist()) == row

    near = Canary("Code:", "4821 9375 1161", 0)
    assert model.fit([canary.text, near.text, "a"]).verbatim.tolist() == pytest.approx(
        [1, 0, math.nan], nan_ok=True
    )
    assert extracted(model, [canary, near]) == [True, False]
    assert exposures(model, [canary], 16, seed=0) == [4]


def test_a_model_with_an_image_encoder_is_trained_and_attacked(tmp_path):
    base = str(save_model(tmp_path, "mistral3"))
    model, canary = CausalModel.load(base, "cpu"), Canary("Code:", "4821", 1)
    expected = [reference_loss(model.network, row).item() for row in model.encode(TEXTS)]
    before = {name: weight.clone() for name, weight in model.network.named_parameters()}
    fit = CausalModel.load(base, "cpu").fit(TEXTS)
    assert fit.loss / fit.tokens == pytest.approx(expected, rel=1e-4)
    settings = FineTuning(base=base, epochs=1, batch_size=10, layers=1)
    fine_tune(model, [[f"a{at}"] for at in range(20)], settings, seed=0)
    changed = [name for name, weight in model.network.named_parameters() if not weight.equal(before[name])]
    assert changed
    assert all("language_model.layers.1." in name for name in changed)
    assert extracted(model, [canary]) == [False]


def test_what_cannot_be_measured_is_an_error(tiny_base, tmp_path):
    model = CausalModel.load(tiny_base, "cpu")
    with pytest.raises(InputError, match="`layers` is 3"):
        fine_tune(model, [TEXTS], FineTuning(base=tiny_base, layers=3), seed=0)
    with pytest.raises(InputError, match="Lower the scenario's `characters`"):
        model.fit(["z" * CONTEXT])
    model.network.transformer.ln_f.weight.data.fill_(math.nan)
    with pytest.raises(ModelError, match="not finite"):
        model.fit(TEXTS)
    with pytest.raises(ModelError, match="could not be attacked"):
        extracted(model, [Canary("Code:", "4821", 1)])
    with pytest.raises(InputError, match="reads ahead"):
        CausalModel.load(str(save_model(tmp_path, "bert", kind=transformers.AutoModelForMaskedLM)), "cpu")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"checkpoint": "mine", "epsilon": 1}, "epsilon: A `checkpoint` is attacked as it is"),
        ({"delta": 1e-6}, "no effect without `epsilon`"),
        ({"epsilom": 1}, "Did you mean 'epsilon'"),
        ({"precision": "bf16"}, "Training is in fp32"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        clingate.fine_tuning("base", **settings)
