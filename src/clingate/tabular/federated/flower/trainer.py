"""Training across a cohort's sites, and the ClientApp that does one round at one of them."""

from __future__ import annotations

import copy
import hashlib
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
import pandas as pd
import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from torch import nn

from clingate.core.advice import advised
from clingate.core.errors import InputError
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort
from clingate.tabular.federated.flower.server import LocalGrid, Round, federate
from clingate.tabular.federated.models import FederatedModel, Federation, RoundCost, SiteModels
from clingate.tabular.models.model import (
    Build,
    Encoder,
    Model,
    PrivateTraining,
    Trainer,
    Training,
    first_rows,
    later_rows_unused,
)
from clingate.tabular.models.torch import logits, network_trainer, perceptron, plain_sgd

if TYPE_CHECKING:
    from clingate.core.scorecard import Guarantee
    from clingate.tabular.federated.flower.budget import Budget

# torch keeps 32 bits of a seed. An odd stride visits each value once, so no two turns share a seed.
_SEEDS, _STRIDE = 2**32, 0x9E3779B1
# The bytes of torch's generator that hold the Mersenne Twister's words, after a header.
_TWISTER_WORDS = 624
_TWISTER = slice(24, 24 + 8 * _TWISTER_WORDS)
_UNPROTECTED = (
    "Rows stay at their sites, but the server sees each site's weights in every round, without noise or "
    "secure aggregation. The membership attack sees only the final model, and so less than the server."
)
_BATCH = 65_536


@dataclass(frozen=True, repr=False, eq=False)
class Site:
    """One of `sites`, counted from 0. `training` is for one round.

    Under DP-SGD, `noise` is the multiplier that keeps `rounds` rounds within the budget. The noise is drawn
    from the operating system's randomness, or from `secret` where results must repeat.
    """

    number: int
    sites: int
    inputs: torch.Tensor
    labels: torch.Tensor
    build: Build | None
    training: Training
    noise: float | None = None
    rounds: int = 1
    secret: bytes | None = None


def client_app(site_of: Callable[[Context], Site]) -> ClientApp:
    """Make the app that does one round at a site, the same in this process and on a SuperNode.

    `site_of` finds a node's own rows. Only weights and a few counts are sent back.
    """
    app = ClientApp()

    @app.train()
    def train(message: Message, context: Context) -> Message:
        site, config = site_of(context), cast(dict[str, Any], message.content["config"])
        if isinstance(site.training, PrivateTraining):
            seed = _seed_secretly(site, _spend_round(site, context))
        else:
            turn = (config["server-round"] - 1) * site.sites + site.number
            seed = (config["seed"] + _STRIDE * turn) % _SEEDS
            _seed_torch(site, seed)
        width = site.inputs.shape[1]
        module = site.build(width) if site.build else perceptron(width, site.training.hidden)
        module.load_state_dict(message.content.array_records["arrays"].to_torch_state_dict())
        module.to(site.inputs.device).train()
        spent = _train(module, site, seed, config.get("proximal-mu", 0.0))
        report = MetricRecord({"site": site.number, "num-examples": len(site.labels), **spent})
        reply = RecordDict({"arrays": ArrayRecord(module.state_dict()), "metrics": report})
        return Message(reply, reply_to=message)

    return app


def _spend_round(site: Site, context: Context) -> int:
    """Count a round against the site's budget. Endless requests would average the noise away."""
    ledger = context.state.metric_records.setdefault("privacy", MetricRecord({"rounds": 0}))
    answered = cast(int, ledger["rounds"])
    if answered >= site.rounds:
        raise InputError(f"The site has spent its privacy budget, which was for {site.rounds} rounds.")
    ledger["rounds"] = answered + 1
    return answered


def _seed_secretly(site: Site, answered: int) -> int:
    """Seed the noise from nothing that the server sends or knows, and return the seed of the batches."""
    entropy = int.from_bytes(site.secret or secrets.token_bytes(32))
    draws = np.random.default_rng([entropy, answered])
    _seed_torch(site, int.from_bytes(draws.bytes(8)))
    # A server could try every one of the 32 bits that the CPU's generator keeps, so its whole state is set.
    state = torch.get_rng_state()
    state.numpy()[_TWISTER].view(np.uint64)[:] = draws.integers(_SEEDS, size=_TWISTER_WORDS)
    torch.set_rng_state(state)
    return int.from_bytes(draws.bytes(16))


def _seed_torch(site: Site, seed: int) -> None:
    # Seeding every kind of device takes longer than a small site's round.
    (torch.default_generator if site.inputs.is_cpu else torch).manual_seed(seed)


def _train(module: nn.Module, site: Site, seed: int, proximal_mu: float) -> dict[str, float]:
    """Train for a round, and report what the accountant needs. A loss is left out, as it is not private."""
    if not isinstance(site.training, PrivateTraining):
        plain_sgd(module, site.inputs, site.labels, seed, site.training, proximal_mu=proximal_mu)
        return {}
    from clingate.tabular.models.dp_sgd import dp_sgd

    assert site.noise is not None
    ((noise, sample_rate, steps),) = dp_sgd(
        module, site.inputs, site.labels, seed, site.training, site.noise, proximal_mu=proximal_mu
    )
    return {"noise": noise, "sample-rate": sample_rate, "steps": steps}


def federated_trainer(
    build: Build | None, training: Training, federation: Federation, train: Cohort
) -> Trainer:
    """Deal a cohort out to its sites, and make the trainer that federates them in this process."""
    if "site" not in train.rows or train.rows["site"].isna().any():
        raise InputError("Federated training needs a site for every training row. Set `site` under `data`.")
    consortium = _Consortium(build, training, federation, train)
    if federation.strategy == "alone":
        return partial(_each_alone, {name: consortium.trainer([name]) for name in consortium.names})
    if absent := sorted(set(federation.drop_out) - set(consortium.names)):
        raise InputError(f"`drop_out` names '{absent[0]}', which is not a site of the training rows.")
    return consortium.trainer(consortium.names)


class _Consortium:
    """What the sites agree on before training: the scale of the inputs, and any privacy budget."""

    def __init__(self, build: Build | None, training: Training, plan: Federation, train: Cohort) -> None:
        self._unused: tuple[str, ...] = ()
        if isinstance(training, PrivateTraining):
            # Across all sites: a patient trained on at two would spend the budgets of both.
            self._unused, train = later_rows_unused(train), first_rows(train)
        self._build, self._training, self._plan, self._train = build, training, plan, train
        self._together = plan.strategy != "alone"
        self._site_of_row, names = pd.factorize(train.rows["site"], sort=True)
        self.names: list[str] = list(names)
        self._encoder = Encoder.of(train)
        self._pooling = list(_pooled_scales(self._encoder))
        self._budget: Budget | None = None
        if isinstance(training, PrivateTraining):
            from clingate.tabular.federated.flower import budget

            patients = np.bincount(self._site_of_row).tolist()
            self._budget = budget.Budget(
                training, plan.rounds, patients, self._pooling, by_row=train.rows_are_patients
            )

    def trainer(self, members: Sequence[str]) -> Trainer:
        finished: list[tuple[nn.Module, list[Round]]] = []

        def loop(
            module: nn.Module, inputs: torch.Tensor, labels: torch.Tensor, seed: int
        ) -> Guarantee | None:
            sites = {
                site.number: site for site in (self._site(name, inputs, labels, seed) for name in members)
            }
            rounds = self._federate(sites, ArrayRecord(module.state_dict()), seed)
            module.load_state_dict(rounds[-1].weights.to_torch_state_dict())
            finished.append((module, rounds))
            return self._budget.spent(rounds) if self._budget else None

        fit = network_trainer(self._build, self._training, self._train, self._encoder, loop)

        def fit_and_record(seed: int) -> Model:
            model = fit(seed)
            module, rounds = finished.pop()
            return FederatedModel(
                **{**vars(model), "notes": (*self._pooling, *self._unused, *self._disclosures(rounds))},
                costs=tuple(RoundCost(turn.bytes, turn.seconds) for turn in rounds),
                after_each_round=partial(self._risks_by_round, module, rounds),
            )

        return fit_and_record

    def _site(self, name: str, inputs: torch.Tensor, labels: torch.Tensor, seed: int) -> Site:
        number = self.names.index(name)
        own = np.flatnonzero(self._site_of_row == number)
        rows = torch.from_numpy(own).to(labels.device)
        site = Site(number, len(self.names), inputs[rows], labels[rows], self._build, self._training)
        if self._budget is None:
            return site
        # An evaluation must repeat, so the secret is made of what only the site holds.
        held = (
            seed,
            number,
            self._train.rows["patient"].iloc[own].tolist(),
            self._train.labels[own].tolist(),
        )
        secret = hashlib.sha256(repr(held).encode()).digest()
        return replace(site, noise=self._budget.noise[number], rounds=self._plan.rounds, secret=secret)

    def _federate(self, sites: Mapping[int, Site], initial: ArrayRecord, seed: int) -> list[Round]:
        app, plan = client_app(lambda context: sites[int(context.node_config["site"])]), self._plan
        leaving = {self.names.index(name): last for name, last in plan.drop_out.items() if self._together}
        mu = plan.proximal_mu if self._together else None
        grid = LocalGrid(app, sites, leaving)
        sent = None if self._budget else seed
        return federate(grid, initial, sites=len(sites), rounds=plan.rounds, seed=sent, proximal_mu=mu)

    def _disclosures(self, rounds: Sequence[Round]) -> Iterator[str]:
        if not self._together:
            return
        for number, name in enumerate(self.names):
            if missed := [index for index, turn in enumerate(rounds, 1) if number not in turn.reports]:
                yield (
                    f"The site {name} dropped out in round {missed[0]}, and missed {len(missed)} of "
                    f"{len(rounds)} rounds. Its patients are still among those tested."
                )
        if self._budget is None:
            yield _UNPROTECTED

    @torch.no_grad()
    def _risks_by_round(self, module: nn.Module, rounds: Sequence[Round], rows: pd.DataFrame) -> Floats:
        parts = torch.split(torch.from_numpy(self._encoder(rows)).to(self._training.device), _BATCH)
        earlier, scores = copy.deepcopy(module), []
        for turn in rounds:
            earlier.load_state_dict(turn.weights.to_torch_state_dict())
            scores.append(torch.cat([logits(earlier, part).cpu() for part in parts]))
        return torch.sigmoid(torch.stack(scores).double()).numpy()


def _pooled_scales(encoder: Encoder) -> Iterator[str]:
    if encoder.learnt:
        yield advised(
            f"The ranges or levels of {', '.join(encoder.learnt)} were learnt from the pooled rows of all "
            "sites, which a real federation cannot do and no epsilon covers.",
            "Declare `ranges` and `levels`.",
        )


def _each_alone(trainers: Mapping[str, Trainer], seed: int) -> Model:
    def refuse(_inputs: pd.DataFrame) -> NoReturn:
        raise InputError(
            "`strategy: alone` gives a model for each site. It needs `task: federated_learning`."
        )

    models = {name: trainer(seed) for name, trainer in trainers.items()}
    weakest = max(models.values(), key=lambda model: model.guarantee.epsilon if model.guarantee else 0)
    return SiteModels(
        refuse,
        guarantee=weakest.guarantee,
        device=weakest.device,
        gpu_bytes=max(model.gpu_bytes for model in models.values()),
        notes=weakest.notes,
        at_site=models,
    )
