"""An OpenAI-compatible chat server inside the evaluation's own process, for the judge and the served model.

A server's address is part of the key of its replies, so the scenarios name a fixed one. Connections to it are
led to a free port, so that evaluations can run side by side and nothing else is ever contacted.
"""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from systems import answer, grade, used

NAMED_ADDRESS = ("127.0.0.1", 8399)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        used("server")
        self.reply(200, {"data": [{"id": "mock"}]})

    def do_POST(self):
        used("server")
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in request:
            self.reply(404, {"error": {"message": "Only chats are served."}})
            return
        prompt = request["messages"][-1]["content"]
        text = grade(prompt) if "</criterion>" in prompt else answer(prompt, 15)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len(text.split())}
        self.reply(200, {"model": "mock", "choices": [choice], "usage": usage})

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture(scope="session", autouse=True)
def _mock_server():
    connect = socket.socket.connect
    with Server(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setattr(
            socket.socket,
            "connect",
            lambda self, address: connect(
                self, server.server_address if address == NAMED_ADDRESS else address
            ),
        )
        yield
        server.shutdown()
