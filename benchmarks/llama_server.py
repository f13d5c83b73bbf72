"""llama.cpp's server as a peer of `hf:`: fp32 weights, an fp32 key-value cache, and prompt caching."""

import json
import os
import re
import shutil
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from safetensors.torch import load_file

from clingate.core.errors import ClingateError
from clingate.llm.interface import MOST_ALTERNATIVES, Generate, Request, Score

_SLOT_TOKENS, _START_SECONDS = 2048, 120


@dataclass(frozen=True)
class Settings:
    """What a trial may vary."""

    slots: int
    batch: int
    flash_attention: bool

    def __str__(self) -> str:
        flash = "on" if self.flash_attention else "off"
        return f"slots {self.slots}, batch {self.batch}, flash attention {flash}"


def find_program() -> str:
    """Find `llama-server` on the PATH."""
    if program := shutil.which("llama-server"):
        return program
    raise ClingateError(
        "llama-server is not on the PATH. Install llama.cpp, as with "
        "`micromamba create -p DIR -c conda-forge 'llama.cpp=*=cpu*'`, and add DIR/bin to the PATH."
    )


def write_gguf(checkpoint: Path, path: Path) -> None:
    """Write a SmolLM2 checkpoint as an F32 GGUF. conda-forge's package has no converter."""
    import gguf

    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_text(encoding="utf-8"))
    width = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(checkpoint / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates the two halves of a head together, and llama.cpp rotates neighbours.
            weight = weight.unflatten(0, (-1, 2, width // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Server:
    """A running server. `computed` counts the prompt tokens that it did not find in its cache."""

    def __init__(self, process: psutil.Process, client: httpx.Client, slots: int) -> None:
        self.process, self._client, self._slots = process, client, slots
        self.computed = 0

    def answers(self, requests: Sequence[Request]) -> list:
        """Give the texts of greedy Generates that end alike, or the log-probabilities of single tokens."""
        # In order, so that each prompt finds the longest prefix that it can.
        prompts = sorted({request.prompt for request in requests})
        if self._slots > 1:
            self._fill_slots(os.path.commonprefix(prompts))  # noqa: RUF071
        if isinstance(first := requests[0], Generate):
            replies = self._complete(prompts, n_predict=first.max_tokens, stop=first.stop)
            return [replies[request.prompt]["content"] for request in requests]
        replies = self._complete(prompts, n_predict=1, n_probs=MOST_ALTERNATIVES)
        return [_logprob(replies[request.prompt], request) for request in requests]

    def version(self) -> str:
        """Give the build's number and commit."""
        return self._client.get("/props").raise_for_status().json()["build_info"]

    def _fill_slots(self, prefix: str) -> None:
        """Compute the prefix in one slot and copy it to the others, which would each compute it again."""
        self._complete([prefix], n_predict=1, id_slot=0)
        self._post("/slots/0?action=save", filename="prefix")
        for slot in range(1, self._slots):
            self._post(f"/slots/{slot}?action=restore", filename="prefix")

    def _complete(self, prompts: Sequence[str], **options: object) -> dict[str, dict]:
        greedy = {"samplers": ["top_k"], "top_k": 1}
        replies = self._post("/completion", prompt=prompts, cache_prompt=True, **greedy, **options)
        replies = replies if len(prompts) > 1 else [replies]
        self.computed += sum(reply["timings"]["prompt_n"] for reply in replies)
        return {prompts[reply["index"]]: reply for reply in replies}

    def _post(self, path: str, **body: object) -> dict | list:
        return self._client.post(path, json=body).raise_for_status().json()


def _logprob(reply: dict, request: Score) -> float:
    likeliest = reply["completion_probabilities"][0]["top_logprobs"]
    return {entry["token"]: entry["logprob"] for entry in likeliest}[request.continuation]


@contextmanager
def serving(program: str, model: Path, settings: Settings, threads: int) -> Iterator[Server]:
    """Start a server on 127.0.0.1, warm it on text that no prompt begins with, and end it afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {
        "--model": model,
        "--host": "127.0.0.1",
        "--port": port,
        "--threads": threads,
        "--device": "none",
        "--cache-type-k": "f32",
        "--cache-type-v": "f32",
        "--parallel": settings.slots,
        "--ctx-size": settings.slots * _SLOT_TOKENS,
        "--ubatch-size": settings.batch,
        "--flash-attn": "on" if settings.flash_attention else "off",
        "--slot-save-path": model.parent,
        # The prefix never leaves its slots, so spare copies of them would only cost time.
        "--cache-ram": 0,
    }
    command = [program, "--offline", *(str(word) for pair in options.items() for word in pair)]
    log = model.with_suffix(".log")
    with (
        log.open("w") as output,
        psutil.Popen(command, stdout=output, stderr=output) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client,
    ):
        try:
            _wait_until_loaded(process, client, log)
            # Long enough to go through BLAS, which is loaded on first use.
            Server(process, client, 1).answers([Generate("Warm up. " * 16, 2)])
            yield Server(process, client, settings.slots)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def kernels(model: Path) -> str:
    """List what the last server of this model said it was compiled with, on which its speed depends."""
    log = model.with_suffix(".log").read_text(encoding="utf-8", errors="replace")
    return " ".join(re.findall(r"(\w+) = 1 \|", log.partition("| CPU :")[2].partition("\n")[0]))


def _wait_until_loaded(process: psutil.Popen, client: httpx.Client, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/health").is_success:
                return
        time.sleep(0.1)
    ending = log.read_text(encoding="utf-8", errors="replace").splitlines()[-5:]
    raise ClingateError("\n".join(["llama-server did not start. Its log ends:", *ending]))
