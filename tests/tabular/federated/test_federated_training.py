"""Training across sites, against plain training and arithmetic done here."""

import os
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import optimize, stats
from torch import nn

import clingate
from clingate.core.errors import InputError
from clingate.tabular.federated.flower import trainer
from clingate.tabular.federated.flower.server import LocalGrid
from clingate.tabular.models.model import Encoder


def fit(system, cohort, seed=3, **overrides):
    system = system.configured(overrides)
    return system.factory(cohort, **system.settings)(seed)


def with_dropout(width):
    return nn.Sequential(nn.Linear(width, 8), nn.Dropout(0.3), nn.ReLU(), nn.Linear(8, 1))


def from_zero(width):
    layer = nn.Linear(width, 1, bias=False)
    nn.init.zeros_(layer.weight)
    return nn.Sequential(layer)


@pytest.fixture
def traffic(monkeypatch):
    """Each message that was answered, with its reply."""
    pairs, exchange = [], LocalGrid.send_and_receive

    def watched(grid, messages, **options):
        sent = {message.metadata.dst_node_id: message for message in messages}
        replies = exchange(grid, sent.values(), **options)
        pairs.extend((sent[reply.metadata.src_node_id], reply) for reply in replies)
        return replies

    monkeypatch.setattr(LocalGrid, "send_and_receive", watched)
    return pairs


def weights(message):
    return np.concatenate([array.ravel() for array in message.content["arrays"].to_numpy_ndarrays()])


@pytest.mark.parametrize(("build", "privacy"), [(None, {}), (with_dropout, {}), (None, {"epsilon": 1})])
def test_fedavg_with_one_site_and_one_round_is_local_training(
    patients, cohort_of, monkeypatch, build, privacy
):
    # A private site would draw other noise and batches than local training does.
    monkeypatch.setattr(trainer, "_seed_secretly", lambda *_: torch.manual_seed(3).initial_seed())
    cohort = cohort_of(patients(300).assign(hospital="north"))
    federated = fit(clingate.federated(build, rounds=1, local_epochs=6, batch_size=60, **privacy), cohort)
    local = fit(clingate.network(build, epochs=6, batch_size=60, **privacy), cohort)
    assert np.array_equal(federated.predict(cohort.inputs), local.predict(cohort.inputs))
    if privacy:
        assert federated.guarantee.epsilon == local.guarantee.epsilon


@pytest.mark.parametrize("mu", [None, 2.0])
def test_fedavg_and_fedprox_match_their_definitions(three_sites, mu):
    inputs, labels = Encoder.of(three_sites)(three_sites.inputs).astype(float), three_sites.labels
    shared = np.zeros(inputs.shape[1])
    for _ in range(3):
        total = 0
        for rows in three_sites.rows.groupby("site").indices.values():
            own, x = shared.copy(), inputs[rows]
            for _ in range(4):
                gradient = x.T @ (1 / (1 + np.exp(-x @ own)) - labels[rows]) / len(rows)
                own -= 0.1 * (gradient + (mu or 0) * (own - shared))
            total = total + own * len(rows)
        shared = total / len(labels)
    system = clingate.federated(from_zero, rounds=3, local_epochs=4, batch_size=1000)
    model = fit(system, three_sites, strategy="fedprox" if mu else "fedavg", proximal_mu=mu)
    assert model.predict(three_sites.inputs) == pytest.approx(1 / (1 + np.exp(-inputs @ shared)), abs=1e-6)


def test_the_order_of_replies_changes_nothing(three_sites, monkeypatch):
    exchange, found = LocalGrid.send_and_receive, []
    for order in (1, -1):

        def reordered(grid, messages, order=order, **options):
            by_node = sorted(messages, key=lambda message: order * message.metadata.dst_node_id)
            return exchange(grid, by_node, **options)

        monkeypatch.setattr(LocalGrid, "send_and_receive", reordered)
        found.append(fit(clingate.federated(with_dropout, rounds=4), three_sites).predict(three_sites.inputs))
    assert np.array_equal(*found)


def test_a_site_that_drops_out_is_disclosed_and_sends_nothing_more(three_sites, traffic):
    model = fit(clingate.federated(rounds=5, drop_out={"north": 2}), three_sites)
    assert "The site north dropped out in round 3, and missed 3 of 5 rounds." in model.notes[0]
    assert np.bincount([reply.content["metrics"]["site"] for _, reply in traffic]).tolist() == [5, 2, 5]
    assert model.costs[4].bytes == pytest.approx(model.costs[0].bytes * 2 / 3, rel=0.01)


def test_training_waits_for_a_site_that_connects_late(three_sites, monkeypatch):
    online, looks = LocalGrid.get_node_ids, iter([1])
    monkeypatch.setattr(LocalGrid, "get_node_ids", lambda grid: online(grid)[: next(looks, None)])
    assert "dropped out" not in " ".join(fit(clingate.federated(rounds=1), three_sites).notes)


def test_bytes_are_those_of_the_messages_and_the_curve_ends_at_the_model(three_sites, traffic):
    model = fit(clingate.federated(rounds=3, hidden=[500]), three_sites)
    payload = sum(weights(message).nbytes for pair in traffic for message in pair)
    assert payload == 3 * 3 * 2 * 4 * (6 * 500 + 500 + 500 + 1)
    assert payload < sum(cost.bytes for cost in model.costs) < 1.07 * payload
    curve = model.after_each_round(three_sites.inputs)
    shorter = fit(clingate.federated(rounds=2, hidden=[500]), three_sites)
    expected = np.array([each.predict(three_sites.inputs) for each in (shorter, model)])
    assert curve[1:] == pytest.approx(expected, abs=1e-12)


def test_a_failure_at_a_site_is_not_a_drop_out(three_sites):
    class FailsAtTheSmallSite(nn.Linear):
        def forward(self, rows):
            if len(rows) == 60:
                raise ZeroDivisionError
            return super().forward(rows)

    with pytest.raises(ZeroDivisionError):
        fit(clingate.federated(lambda width: FailsAtTheSmallSite(width, 1)), three_sites)


def test_alone_each_site_learns_from_its_own_rows_only(patients, cohort_of):
    table = patients(400)
    flipped = table.assign(died=table["died"].where(table["hospital"] == "north", 1 - table["died"]))
    cohorts = [cohort_of(each) for each in (table, flipped)]
    models = [fit(clingate.federated(strategy="alone", rounds=2), cohort).at_site for cohort in cohorts]
    same = {
        site: np.array_equal(*(each[site].predict(cohorts[0].inputs) for each in models))
        for site in models[0]
    }
    assert same == {"north": True, "south": False}


def test_scales_from_pooled_rows_are_disclosed(patients, cohort_of, three_sites):
    system = clingate.federated(rounds=1)
    undeclared = cohort_of(patients(200), ranges={"age": (30, 95)})
    assert "creatinine, pulse were learnt from the pooled rows" in fit(system, undeclared).notes[0]
    assert "pooled" not in " ".join(fit(system, three_sites).notes)


def gaussian_epsilon(noise, steps, delta):
    """Exact for full batches: the steps compose to one Gaussian mechanism."""
    mu, normal = np.sqrt(steps) / noise, stats.norm.cdf
    return optimize.brentq(
        lambda e: normal(mu / 2 - e / mu) - np.exp(e) * normal(-mu / 2 - e / mu) - delta, 0, 50
    )


PRIVATE = {"epsilon": 1, "rounds": 3, "local_epochs": 2, "batch_size": 100, "hidden": [400]}


def test_epsilon_covers_every_round_and_is_the_worst_sites(three_sites, traffic):
    # The largest site has five batches, and the others one.
    system = clingate.federated(**PRIVATE)
    spent = fit(system, three_sites, drop_out={"east": 1, "south": 1}).guarantee
    assert (spent.sample_rate, spent.steps, spent.delta) == (1, 6, 1e-5)
    exact = gaussian_epsilon(spent.noise_multiplier, 6, 1e-5)
    assert 0.95 < exact <= spent.epsilon <= 1
    reports = {reply.content["metrics"]["site"]: reply.content["metrics"] for _, reply in traffic}
    assert set(reports[0]) == {"site", "num-examples", "noise", "sample-rate", "steps"}

    spent = fit(system, three_sites, drop_out={"east": 1, "north": 1}).guarantee
    assert (spent.sample_rate, spent.steps, spent.noise_multiplier) == (0.2, 30, reports[2]["noise"])
    assert 0.95 < spent.epsilon <= 1
    assert any("The server sees" in line for line in spent.outside)


@pytest.mark.parametrize("strategy", [{}, {"strategy": "fedprox", "proximal_mu": 0.01}])
def test_noise_is_fresh_for_every_site_round_and_seed_and_as_large_as_claimed(three_sites, traffic, strategy):
    for seed in (0, 1):
        fit(clingate.federated(**PRIVATE, **strategy), three_sites, seed)
    updates = np.array([weights(reply) - weights(sent) for sent, reply in traffic])
    assert len(updates) == 18
    assert np.abs(np.corrcoef(updates) - np.eye(18)).max() < 0.1
    for update, (_, reply) in zip(updates, traffic, strict=True):
        said = reply.content["metrics"]
        one_step = 0.1 * said["noise"] * 6 / (said["num-examples"] * said["sample-rate"])
        assert update.std() == pytest.approx(one_step * np.sqrt(said["steps"]), rel=0.06)


@pytest.fixture
def private_round(three_sites, traffic, monkeypatch):
    """The first site of a private federation, the first message to it, and its reply."""
    sites, train = [], trainer._train
    monkeypatch.setattr(
        trainer, "_train", lambda module, site, *rest: sites.append(site) or train(module, site, *rest)
    )
    fit(clingate.federated(**PRIVATE), three_sites)
    sent, reply = next(pair for pair in traffic if pair[1].content["metrics"]["site"] == 0)
    return next(site for site in sites if site.number == 0), sent, reply


def answers(site, message, times=1):
    grid = LocalGrid(trainer.client_app(lambda _: site), [site.number], {})
    return [weights(reply) for _ in range(times) for reply in grid.send_and_receive([message])]


def test_a_server_that_replays_a_round_does_not_remove_the_noise(private_round, three_sites, traffic):
    site, sent, reply = private_round
    assert "seed" not in sent.content["config"]
    # The server knows the code and the message, and here even the rows, but not the site's secret.
    (replayed,) = answers(replace(site, secret=None), sent)
    noise = (weights(reply) - weights(sent)).std()
    assert (weights(reply) - replayed).std() == pytest.approx(np.sqrt(2) * noise, rel=0.1)
    assert np.array_equal(answers(site, sent)[0], weights(reply))

    # Nor does it help to know the evaluation's seed, and to run it all again on invented outcomes.
    traffic.clear()
    invented = replace(three_sites, rows=three_sites.rows.assign(label=three_sites.labels[::-1]))
    fit(clingate.federated(**PRIVATE), invented)
    again = next(answer for _, answer in traffic if answer.content["metrics"]["site"] == 0)
    assert (weights(reply) - weights(again)).std() == pytest.approx(np.sqrt(2) * noise, rel=0.1)


@pytest.mark.parametrize("secret", [None, b"kept"])
def test_a_site_that_is_asked_again_draws_new_noise_until_its_budget_is_spent(private_round, secret):
    site, sent, _ = private_round
    sent.content["config"]["seed"] = 0
    updates = np.array(answers(replace(site, secret=secret), sent, times=3)) - weights(sent)
    assert np.abs(np.corrcoef(updates) - np.eye(3)).max() < 0.15
    with pytest.raises(InputError, match="spent its privacy budget"):
        answers(replace(site, secret=secret), sent, times=4)


def test_a_sites_noise_is_not_that_of_any_seed_that_torch_takes(private_round):
    trainer._seed_secretly(private_round[0], 0)
    drawn = torch.randn(5000)
    assert stats.kstest(drawn, "norm").pvalue > 1e-6
    torch.manual_seed(torch.initial_seed())
    assert abs(np.corrcoef(drawn, torch.randn(5000))[0, 1]) < 0.1


def test_under_dp_a_patient_seen_at_two_sites_is_trained_on_once(patients, cohort_of, traffic):
    table = patients(180).assign(hospital=["north"] * 100 + ["south"] * 80)
    cohort = cohort_of(pd.concat([table, table[:50].assign(hospital="south")]))
    assert "first row in the table" in " ".join(fit(clingate.federated(**PRIVATE), cohort).notes)
    sizes = {each["site"]: each["num-examples"] for each in (r.content["metrics"] for _, r in traffic)}
    assert sizes == {0: 100, 1: 80}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 3}, "in place of `epochs`"),
        ({"strategy": "fedavgg"}, "Did you mean 'fedavg'"),
        ({"strategy": "fedprox"}, "needs `proximal_mu`"),
        ({"proximal_mu": 0.1}, "no proximal term"),
        ({"drop_out": {"north": 20}}, "before the last round"),
        ({"drop_out": {"west": 1}}, "not a site"),
        ({"drop_out": {"east": 1, "north": 1, "south": 1}}, "No site answered in round 2"),
        ({"epsilon": 1, "delta": 0.01}, "number of training patients"),
    ],
)
def test_bad_settings_are_named(three_sites, settings, message):
    with pytest.raises(InputError, match=message):
        fit(clingate.federated(**settings), three_sites)


def test_rows_without_a_site_are_refused(patients, cohort_of):
    with pytest.raises(InputError, match="needs a site"):
        fit(clingate.federated(), cohort_of(patients(100), site=None))


def test_flower_runs_without_ray_or_telemetry(three_sites):
    fit(clingate.federated(rounds=1), three_sites)
    assert "ray" not in sys.modules
    assert sys.modules["flwr.supercore.telemetry"].FLWR_TELEMETRY_ENABLED == "0"
    assert os.environ["FLWR_DISABLE_UPDATE_CHECK"] == "1"
