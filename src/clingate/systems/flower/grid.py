"""A Flower grid whose nodes run in this process, one after another, with no Ray and no sockets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import count

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

_RUN_ID = 1


class LocalGrid(Grid):
    """Each node has its site's number as `site` in its configuration.

    A site in `last_answers` answers that many messages, and then goes offline without a reply. An
    exception in the app is raised, since a bug must not pass for a site that dropped out.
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
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> Iterable[int]:
        return list(self._online)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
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
        return [self._replies.pop(each) for each in message_ids if each in self._replies]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return self.pull_messages(self.push_messages(messages))
