"""The same ClientApp and strategy on a real SuperLink with two SuperNodes, all on 127.0.0.1."""

import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from clingate.tabular.federated.flower.server import LocalGrid, federate
from clingate.tabular.federated.flower.trainer import Site, client_app
from clingate.tabular.models.model import Training
from clingate.tabular.models.torch import perceptron

pytestmark = pytest.mark.slow

HOST = "127.0.0.1"
PLAN = {"sites": 2, "rounds": 1, "seed": 5, "proximal_mu": 0.5}
APP = {
    "pyproject.toml": """
[project]
name = "federation"
version = "1.0.0"
description = "A test."
license = "Apache-2.0"
dependencies = []

[tool.flwr.app]
publisher = "clingate"

[tool.flwr.app.components]
serverapp = "server:app"
clientapp = "client:app"
""",
    "client.py": """
import pickle
from pathlib import Path

from clingate.tabular.federated.flower.trainer import client_app

app = client_app(lambda context: pickle.loads(Path(context.node_config["rows"]).read_bytes()))
""",
    "server.py": """
import os
import pickle
from pathlib import Path

from flwr.app import ArrayRecord
from flwr.serverapp import ServerApp

from clingate.tabular.federated.flower.server import federate

app = ServerApp()


@app.main()
def main(grid, context):
    folder = Path(os.environ["FEDERATION_FOLDER"])
    initial, plan = pickle.loads((folder / "plan").read_bytes())
    last = federate(grid, ArrayRecord(initial), **plan)[-1]
    result = last.weights.to_numpy_ndarrays(), len(last.reports), last.bytes
    (folder / "part").write_bytes(pickle.dumps(result))
    (folder / "part").rename(folder / "result")
""",
}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def sockets(processes):
    found = []
    for member in (member for process in processes for member in family(process)):
        with suppress(psutil.Error):
            found += member.net_connections()
    return found


@contextmanager
def started(folder, name, program, *arguments):
    programs = Path(sys.executable).parent
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "FLWR_HOME": str(folder / name),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
        "FEDERATION_FOLDER": str(folder),
        "no_proxy": HOST,
    }
    with (folder / f"{name}.log").open("w") as log:
        process = psutil.Popen(
            [programs / program, *map(str, arguments)], env=environment, stdout=log, stderr=subprocess.STDOUT
        )
    try:
        yield process
    finally:
        for member in family(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def test_a_real_superlink_gives_the_same_model(tmp_path):
    from flwr.app import ArrayRecord  # After clingate has turned telemetry off.

    torch.manual_seed(0)
    training = Training(epochs=2, batch_size=16)
    sites = [
        Site(number, 2, torch.randn(rows, 6), torch.rand(rows).round(), None, training)
        for number, rows in enumerate((50, 90))
    ]
    start = ArrayRecord(perceptron(6, training.hidden).state_dict())
    grid = LocalGrid(client_app(lambda context: sites[context.node_config["site"]]), range(2), {})
    expected = federate(grid, start, **PLAN)[-1]

    link, *node_ports = ports = free_ports(3)
    (tmp_path / "plan").write_bytes(pickle.dumps((dict(start), PLAN)))
    # An explicit address: with none, `flwr run` would start Flower's simulation runtime.
    files = {f"app/{name}": text for name, text in APP.items()}
    files["cli/config.toml"] = (
        f'[superlink]\ndefault = "test"\n[superlink.test]\naddress = "{HOST}:{link}"\ninsecure = true\n'
    )
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    servers, hosts, deadline = [], set(), time.monotonic() + 300

    def wait_until(condition):
        while not condition():
            hosts.update(end.ip for each in sockets(servers) for end in (each.laddr, each.raddr) if end)
            healthy = time.monotonic() < deadline and all(server.poll() is None for server in servers)
            assert healthy, "\n".join(log.read_text()[-3000:] for log in tmp_path.glob("*.log"))
            time.sleep(0.3)

    def listening():
        return {each.laddr.port for each in sockets(servers) if each.status == psutil.CONN_LISTEN}

    with ExitStack() as stack:

        def serve(name, program, port, *more):
            options = ("--insecure", "--host", HOST, "--port", port, *more)
            servers.append(stack.enter_context(started(tmp_path, name, program, *options)))

        serve("link", "flower-superlink", link, "--disable-runtime-dependency-installation")
        wait_until(lambda: link in listening())
        for site, port in zip(sites, node_ports, strict=True):
            rows = tmp_path / f"site{site.number}"
            rows.write_bytes(pickle.dumps(site))
            options = ("--superlink", f"{HOST}:{link}", "--node-config", f"rows='{rows}'")
            serve(f"node{site.number}", "flower-supernode", port, *options)
        with started(tmp_path, "cli", "flwr", "run", tmp_path / "app", "test") as submission:
            assert submission.wait(120) == 0, (tmp_path / "cli.log").read_text()
        wait_until((tmp_path / "result").exists)
        assert listening() == set(ports)

    found, answers, size = pickle.loads((tmp_path / "result").read_bytes())
    assert (hosts, answers) == ({HOST}, 2)
    in_process, initial = expected.weights.to_numpy_ndarrays(), start.to_numpy_ndarrays()
    for real, local, before in zip(found, in_process, initial, strict=True):
        assert np.array_equal(real, local)
        assert not np.array_equal(real, before)
    # The real runtime has longer node and message ids.
    assert 0 <= size - expected.bytes < 4 * 200
