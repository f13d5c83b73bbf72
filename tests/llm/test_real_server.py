"""The `openai:` back end against `transformers serve` on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from clingate.llm.interface import Generate, Message, Score, Status
from clingate.llm.model import open_model
from clingate.llm.spec import parse_spec

pytestmark = pytest.mark.slow


@pytest.fixture
def address(llama, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    command = [Path(sys.executable).with_name("transformers"), "serve", llama, *options]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    log = tmp_path / "server.log"
    with log.open("w") as out, subprocess.Popen(command, env=environment, stdout=out, stderr=out) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None, log.read_text()
                with socket.socket() as trial:
                    if trial.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.mark.usefixtures("_short_pauses")
def test_a_served_model_writes_what_it_does_in_process(llama, address):
    chats = [(Message("user", f"What is the {word}?"),) for word in ("dose", "fever", "cough")]
    requests = [Generate(chat, 6, fixed_length=True) for chat in chats]
    with open_model(parse_spec(f"hf:{llama}", device="cpu")) as local:
        expected = [(reply.text, reply.usage.input_tokens) for reply in local.generate(requests)]
    with open_model(parse_spec(f"openai:{llama}@{address}")) as served:
        replies = served.generate(requests)
        assert [(reply.text, reply.usage.input_tokens) for reply in replies] == expected
        assert served.generate([Generate(chats[0], 2)])[0].status is Status.TRUNCATED
        # It answers 200 to `echo` and `logprobs`, and gives neither.
        assert not served.capabilities.score
        assert served.score([Score("What is the", " dose")])[0].status is Status.UNSUPPORTED
