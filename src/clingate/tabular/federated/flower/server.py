"""Flower's FedAvg and FedProx, and a grid whose nodes run in this process."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, cast

from flwr.app import ArrayRecord, ConfigRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.common.serde import message_to_proto
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg, FedProx
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

from clingate.core.errors import InputError
from clingate.core.libraries import errors_only

_RUN_ID = 1


class LocalGrid(Grid):
    """A Flower grid whose nodes run in this process, one after another, with no Ray and no sockets.

    Each node has its site's number as `site` in its configuration. A site in `last_answers` answers that many
    messages, and then goes offline without a reply. An exception in the app is raised, since a bug must not
    pass for a site that dropped out.
    """

    def __init__(self, app: ClientApp, sites: Iterable[int], last_answers: Mapping[int, int]) -> None:
        # Flower stamps every message with these, and its own runtime would have set them.
        TaskIdentity.run_id, TaskIdentity.task_id, TaskIdentity.node_id = _RUN_ID, 1, SUPERLINK_NODE_ID
        self._app, self._run, self._ids = app, Run.create_empty(_RUN_ID), count()
        nodes = {site: SUPERLINK_NODE_ID + 1 + site for site in sites}
        self._online = {
            node: Context(_RUN_ID, node, {"site": site}, RecordDict(), {}) for site, node in nodes.items()
        }
        self._answers_left = {nodes[site]: answers for site, answers in last_answers.items()}
        self._replies: dict[str, Message] = {}

    def set_run(self, run: Run) -> None:
        """Set Flower's run."""
        self._run = run

    @property
    def run(self) -> Run:
        """Flower's run."""
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        """Address a message to a node."""
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> Iterable[int]:
        """List the nodes that are online."""
        return list(self._online)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        """Have each node answer its message at once."""
        ids = []
        for message in messages:
            node = message.metadata.dst_node_id
            ids.append(str(next(self._ids)))
            if self._answers_left.get(node) == 0:
                del self._online[node]
                continue
            self._replies[ids[-1]] = self._app(message, self._online[node])
            if node in self._answers_left:
                self._answers_left[node] -= 1
        return ids

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        """Hand over the replies to these messages."""
        return [self._replies.pop(sent) for sent in message_ids if sent in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """Push messages and pull their replies."""
        return self.pull_messages(self.push_messages(messages))


@dataclass(frozen=True, repr=False, eq=False)
class Round:
    """The record of a round. `reports` has what each site that answered said, under the site's number."""

    weights: ArrayRecord
    reports: Mapping[int, MetricRecord]
    bytes: int
    seconds: float


def federate(
    grid: Grid,
    initial: ArrayRecord,
    *,
    sites: int,
    rounds: int,
    seed: int | None,
    proximal_mu: float | None = None,
) -> list[Round]:
    """Wait for all the sites, then train. With `proximal_mu` the strategy is FedProx.

    `seed` orders the sites' batches. Sites that train privately draw their own, and need none.
    """
    # Flower logs a dozen lines in each round.
    with errors_only("flwr"):
        options = {"fraction_evaluate": 0.0, "min_train_nodes": sites, "min_available_nodes": sites}
        strategy = _FedProx(proximal_mu=proximal_mu, **options) if proximal_mu else _FedAvg(**options)
        strategy.start(
            grid, initial, rounds, train_config=ConfigRecord({} if seed is None else {"seed": seed})
        )
    return strategy.rounds


class _FedAvg(FedAvg):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.rounds: list[Round] = []
        self._began, self._sent = 0.0, 0

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._began = time.perf_counter()
        messages = list(super().configure_train(server_round, arrays, config, grid))
        self._sent = _size(messages)
        # Once training has begun, a site that leaves must not hold up the rest.
        self.min_available_nodes = self.min_train_nodes = 1
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        received = list(replies)
        # A sum of floats depends on its order, so the order of arrival must not reach it.
        answers = sorted((reply for reply in received if not reply.has_error()), key=_site)
        reports = {_site(reply): reply.content.metric_records["metrics"] for reply in answers}
        if len(reports) < len(answers):
            raise InputError("Two nodes answered as the same site.")
        weights, metrics = super().aggregate_train(server_round, answers)
        if weights is None:
            raise InputError(f"No site answered in round {server_round}.")
        seconds = time.perf_counter() - self._began
        self.rounds.append(Round(weights, reports, self._sent + _size(received), seconds))
        return weights, metrics


class _FedProx(_FedAvg, FedProx):
    pass


def _site(reply: Message) -> int:
    return cast(int, reply.content.metric_records["metrics"]["site"])


def _size(messages: Iterable[Message]) -> int:
    return sum(message_to_proto(message).ByteSize() for message in messages)
