"""The ClientApp: one round of training on one site's rows. It is the same in process and on a SuperNode."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, cast

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from clingate.systems.network import Build, PrivateTraining, Training
from clingate.systems.torch import perceptron, plain_sgd

# torch keeps 32 bits of a seed. An odd stride visits each value once, so no two turns share noise.
_SEEDS, _STRIDE = 2**32, 0x9E3779B1


@dataclass(frozen=True, repr=False, eq=False)
class Site:
    """One of `sites`, counted from 0. `training` is for one round; `noise` is its DP-SGD multiplier."""

    number: int
    sites: int
    inputs: torch.Tensor
    labels: torch.Tensor
    build: Build | None
    training: Training
    noise: float | None = None


def client_app(site_of: Callable[[Context], Site]) -> ClientApp:
    """`site_of` finds a node's own rows. Only weights and a few counts are sent back."""
    app = ClientApp()

    @app.train()
    def train(message: Message, context: Context) -> Message:
        site, config = site_of(context), cast(dict[str, Any], message.content["config"])
        turn = (config["server-round"] - 1) * site.sites + site.number
        seed = (config["seed"] + _STRIDE * turn) % _SEEDS
        # Seeding every kind of device takes longer than a small site's round.
        (torch.default_generator if site.inputs.is_cpu else torch).manual_seed(seed)
        width = site.inputs.shape[1]
        module = site.build(width) if site.build else perceptron(width, site.training.hidden)
        module.load_state_dict(message.content.array_records["arrays"].to_torch_state_dict())
        module.to(site.inputs.device).train()
        with _proximal(module, config["proximal-mu"]) if "proximal-mu" in config else nullcontext():
            spent = _train(module, site, seed)
        report = MetricRecord({"site": site.number, "num-examples": len(site.labels), **spent})
        reply = RecordDict({"arrays": ArrayRecord(module.state_dict()), "metrics": report})
        return Message(reply, reply_to=message)

    return app


def _train(module: nn.Module, site: Site, seed: int) -> dict[str, float]:
    """Under DP-SGD, returns what the accountant needs. No loss is returned: it would not be private."""
    if not isinstance(site.training, PrivateTraining):
        plain_sgd(module, site.inputs, site.labels, seed, site.training)
        return {}
    from clingate.systems.opacus import dp_sgd

    assert site.noise is not None
    ((noise, sample_rate, steps),) = dp_sgd(module, site.inputs, site.labels, seed, site.training, site.noise)
    return {"noise": noise, "sample-rate": sample_rate, "steps": steps}


@contextmanager
def _proximal(module: nn.Module, mu: float) -> Iterator[None]:
    """Add FedProx's pull toward the shared weights just before each step.

    It reads no data and comes after any clipping and noise, so it costs no privacy.
    """
    shared = {weight: weight.detach().clone() for weight in module.parameters()}

    def pull(optimizer: torch.optim.Optimizer, _args: Any, _kwargs: Any) -> None:
        if isinstance(optimizer, torch.optim.SGD):
            for weight in optimizer.param_groups[0]["params"]:
                if weight in shared and weight.grad is not None:
                    weight.grad.add_(weight.detach() - shared[weight], alpha=mu)

    with register_optimizer_step_pre_hook(pull):
        yield
