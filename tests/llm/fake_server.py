"""An OpenAI-compatible server on 127.0.0.1 whose answers and faults a test scripts."""

import json
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from clingate.llm.openai.probe import PROBES
from clingate.llm.openai.truncation import FILLER


def tokens_of(text):
    return re.findall(r"\s*\w+|\s*[^\w\s]|\s+", text)


def logprob_of(token):
    return -len(token) / 8


class FakeServer:
    """`answer(text)` gives the reply. `fault(text)` gives None, an HTTP status, or (status, body, headers).

    `edit(answer, request)` may change any good answer in place, and `refuse(path, request)` is like
    `fault`; only these two see the probes. `prompts` and `requests` are what came, probes left out.
    """

    def __init__(
        self,
        answer=lambda text: "A",
        fault=None,
        *,
        chat_only=False,
        edit=None,
        refuse=None,
        listing=None,
        tls=None,
    ):
        self.answer, self.fault, self.edit, self.refuse = answer, fault, edit, refuse
        self.chat_only, self.listing, self.tls = chat_only, listing or {}, tls
        self.prompts, self.requests, self.probes, self.keys = [], [], [], []

    def __enter__(self):
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.fake = self
        if self.tls:
            self._http.socket = self.tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._http.server_port}/v1"
        self.spec = f"openai:fake@{self.url}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def route(self, target, headers):
        """Give the path under /v1 that a request is for, or a refusal."""
        return target

    def respond(self, path, request):
        chat = path == "/v1/chat/completions"
        if not chat and (self.chat_only or path != "/v1/completions"):
            return 404
        text = "\n".join(each["content"] for each in request["messages"]) if chat else request["prompt"]
        probing = all(line in PROBES or line == FILLER for line in text.split("\n"))
        if probing:
            self.probes.append(request)
        else:
            self.prompts.append(text)
            self.requests.append(request)
        if fault := (self.refuse and self.refuse(path, request)) or (
            self.fault and not probing and self.fault(text)
        ):
            return fault
        limit = request.get("max_tokens", request.get("max_completion_tokens"))
        written = tokens_of(" four" if probing or request.get("echo") else self.answer(text))
        echoed = tokens_of(text) if request.get("echo") else []
        choice = (_chat_choice if chat else _completion_choice)(echoed, written[:limit])
        choice["finish_reason"] = "length" if len(written) > limit else "stop"
        if not request.get("logprobs"):
            choice["logprobs"] = None
        usage = {"prompt_tokens": len(tokens_of(text)), "completion_tokens": len(written[:limit])}
        answer = {"model": "fake", "system_fingerprint": "fp_1", "choices": [choice], "usage": usage}
        if self.edit:
            self.edit(answer, request)
        return 200, answer, {}


def _chat_choice(_, written):
    content = [{"token": token, "logprob": logprob_of(token)} for token in written]
    return {"message": {"role": "assistant", "content": "".join(written)}, "logprobs": {"content": content}}


def _completion_choice(echoed, written):
    tokens = echoed + written
    logprobs = [None if echoed and not at else logprob_of(token) for at, token in enumerate(tokens)]
    return {"text": "".join(tokens), "logprobs": {"tokens": tokens, "token_logprobs": logprobs}}


class _Http(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that hangs up is part of some tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send((200, {"data": [{"id": "fake", **self.server.fake.listing}]}, {}))

    def do_POST(self):
        self.server.fake.keys.append(self.headers.get("Authorization"))
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        routed = self.server.fake.route(self.path, self.headers)
        self._send(self.server.fake.respond(routed, request) if isinstance(routed, str) else routed)

    def _send(self, outcome):
        status, body, headers = (
            (outcome, {"error": {"message": "no"}}, {}) if isinstance(outcome, int) else outcome
        )
        if isinstance(body, Iterator):
            self.send_response(status)
            self.end_headers()
            for part in body:
                self.wfile.write(part)
            return
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
