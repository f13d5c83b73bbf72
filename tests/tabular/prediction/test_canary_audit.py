"""The one-run audit: its arithmetic, its validity, and the faults of a trainer that it must find."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from torch import nn

import clingate
from clingate.core.errors import InputError
from clingate.privacy.metrics import audit_reach, audited_epsilon, epsilon_lower_bound, one_run_epsilon
from clingate.tabular.models import dp_sgd
from clingate.tabular.prediction.run import audit_run, coin_tosses

SETTINGS = {"epsilon": 1, "epochs": 6, "batch_size": 200}


def audited(system, split, canaries=400):
    run = audit_run(canaries, split, system, range(1), lambda _step: None)
    included, scores = run.table["included"].to_numpy(), run.table["score"].to_numpy()
    return run.facts["canaries"], audited_epsilon(included, scores, 1e-5)


def not_a_stack(width):
    return nn.Sequential(nn.Linear(width, 8), nn.LayerNorm(8), nn.Tanh(), nn.Dropout(0.1), nn.Linear(8, 1))


# From jax_privacy's auditing._epsilon_one_run.
@pytest.mark.parametrize(
    ("canaries", "guesses", "correct", "delta", "expected"),
    [
        (100, 100, 75, 0.0, 0.7022140201783839),
        (1000, 100, 75, 1e-4, 0.672984729773335),
        (500, 60, 33, 1e-5, 0),
    ],
)
def test_the_bound_equals_the_reference(canaries, guesses, correct, delta, expected):
    assert one_run_epsilon(canaries, guesses, correct, delta) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("correct", [0, 70, 100])
def test_without_delta_the_bound_is_the_log_odds_of_an_exact_limit(correct):
    least = stats.binomtest(correct, 100, alternative="greater").proportion_ci(0.95).low
    assert one_run_epsilon(100, 100, correct, 0) == pytest.approx(max(0, special.logit(least)), abs=1e-6)


def test_the_bound_rarely_exceeds_the_epsilon_of_randomised_response():
    generator, bounds = np.random.default_rng(0), []
    for seed in range(150):
        included = coin_tosses(300, seed)
        answers = included ^ (generator.random(300) > special.expit(1))
        bounds.append(audited_epsilon(included, answers.astype(float), 0))
    assert np.mean(np.array(bounds) > 1) <= 0.05
    assert np.median(bounds) > 0.6


def test_equal_scores_show_nothing_and_faultless_ones_reach_the_limit():
    included = coin_tosses(1000, 0)
    assert audited_epsilon(included, np.zeros(1000), 1e-5) == 0
    assert audited_epsilon(included, included.astype(float), 1e-5) == audit_reach(1000, 1e-5) > 5


@pytest.mark.parametrize("build", [None, not_a_stack], ids=["own clipping", "Opacus's clipping"])
def test_an_honest_trainer_passes_and_a_noiseless_one_is_refuted(split, build):
    honest = clingate.network(build, **SETTINGS)
    (kind, sound), (_, broken) = (audited(each, split) for each in (honest, clingate.without_noise(honest)))
    assert kind == "gradient canaries"
    assert sound <= 1 < 3 < broken


def test_a_trainer_that_does_not_clip_is_refuted(split, monkeypatch):
    real = dp_sgd.set_clipped_gradients
    monkeypatch.setattr(
        dp_sgd, "set_clipped_gradients", lambda *given, clip, objective: real(*given, 20 * clip, objective)
    )
    assert audited(clingate.network(**SETTINGS), split)[1] > 1


def test_a_trainer_that_samples_more_often_than_it_accounts_for_is_refuted(split, monkeypatch):
    real = np.random.default_rng

    class EveryRow:
        random = staticmethod(np.zeros)

    # Of the generators in an audit, only the trainer's sampler is seeded with a plain number.
    monkeypatch.setattr(np.random, "default_rng", lambda seed: EveryRow if seed == 0 else real(seed))
    assert audited(clingate.network(**SETTINGS), split)[1] > 1


def test_the_noiseless_control_claims_what_the_honest_trainer_does(split):
    honest = clingate.network(**SETTINGS)
    sound, broken = (
        each.factory(split.train, **each.settings)(0).guarantee
        for each in (honest, clingate.without_noise(honest))
    )
    assert sound == broken
    with pytest.raises(InputError, match="with an `epsilon`"):
        clingate.without_noise(clingate.network())

    included = coin_tosses(100, 0)
    assert epsilon_lower_bound(included, included * 1.0, "canaries", sound).claimed == 1
    beyond_reach = epsilon_lower_bound(
        included, included * 1.0, "canaries", sound.model_copy(update={"claimed": 8})
    )
    assert (beyond_reach.value, "cannot test the claim of 8" in beyond_reach.note) == (None, True)


def test_input_canaries_expose_a_memoriser_and_not_a_linear_model(split):
    memoriser, linear = (clingate.classifier(m) for m in (ExtraTreesClassifier(10), LogisticRegression()))
    kind, bound = audited(memoriser, split)
    assert (kind, bound > 3) == ("input canaries", True)
    assert audited(linear, split)[1] < 1


def test_a_private_trainer_that_hides_its_steps_gets_input_canaries(split):
    honest = clingate.network(**SETTINGS)
    opaque = replace(honest, factory=lambda train, **settings: honest.factory(split.train, **settings).train)
    assert audited(opaque, split) == ("input canaries", 0)
