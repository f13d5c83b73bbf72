"""One epoch of DP-SGD, beside Opacus as its tutorial sets it up, in each of its modes."""

import warnings
from collections.abc import Callable

import torch
from opacus import PrivacyEngine
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import against, best_seconds
from clingate.tabular.cohort import held_out
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.models.dp_sgd import dp_sgd
from clingate.tabular.models.model import Encoder, PrivateTraining
from clingate.tabular.models.torch import perceptron

NOISE = 1.0
EPOCHS = 5


def _stock(
    mode: str, inputs: torch.Tensor, labels: torch.Tensor, training: PrivateTraining
) -> Callable[[], None]:
    module, loss = perceptron(inputs.shape[1], training.hidden), nn.BCEWithLogitsLoss()
    module, optimizer, *rest, loader = PrivacyEngine().make_private(
        module=module,
        optimizer=torch.optim.SGD(module.parameters(), training.learning_rate),
        criterion=loss,
        data_loader=DataLoader(TensorDataset(inputs, labels), batch_size=training.batch_size),
        noise_multiplier=NOISE,
        max_grad_norm=training.clip,
        grad_sample_mode=mode,
    )
    loss = rest[0] if rest else loss

    def train() -> None:
        for _ in range(training.epochs):
            for batch, targets in loader:
                optimizer.zero_grad()
                loss(module(batch).reshape(-1), targets).backward()
                optimizer.step()

    return train


def run(quick: bool = False) -> list[tuple[str, str]]:
    cohort = SUPPORT2.load()
    train = cohort.take(~held_out(cohort, cohort.labels, 0.4, 0))
    inputs, labels = torch.from_numpy(Encoder.of(train)(train.inputs)), torch.tensor(train.labels).float()
    training = PrivateTraining(epsilon=3, epochs=1 if quick else EPOCHS)

    def ours() -> None:
        dp_sgd(perceptron(inputs.shape[1], training.hidden), inputs, labels, 0, training, NOISE)

    def epoch_seconds(work: Callable[[], None], threads: int) -> float:
        usual = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            return best_seconds(work, 1 if quick else 5) / training.epochs
        finally:
            # Later benchmarks share this process.
            torch.set_num_threads(usual)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        peers = {
            (mode, threads): epoch_seconds(_stock(mode, inputs, labels, training), threads)
            for mode in ("hooks", "ghost", "ew", "functorch")
            for threads in (1, 2)
        }
        own = epoch_seconds(ours, 1)
    mode, threads = min(peers, key=peers.__getitem__)
    default = min(peers["hooks", 1], peers["hooks", 2])
    return [
        (
            f"DP-SGD epoch, {len(train):,} rows; Opacus at its best ({mode}, {threads} threads)",
            against(own, peers[mode, threads]),
        ),
        ("The same; Opacus in its default mode (hooks)", against(own, default)),
    ]
