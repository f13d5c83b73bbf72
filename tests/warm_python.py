"""Runs a module or a script in forks of a process that has already imported the slow libraries.

Those imports are most of the time of a small evaluation. pytest itself loads every plugin, clingate's too.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

SLOW = (
    *("pandas", "pyarrow.parquet", "pyarrow.csv", "sklearn.ensemble", "sklearn.linear_model", "rich.console"),
    *(
        "pytest",
        "execnet",
        "clingate.engine.assembly",
        "clingate.engine.runner",
        "clingate.report.output",
    ),
)
LONGEST_SECONDS = 400


@cache
def _parent():
    """It ends when this process does, as its input then closes."""
    return subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def run(arguments, folder, environment):
    """The exit status and the output of a module's name, or a script's path, with its arguments."""
    with tempfile.NamedTemporaryFile("r") as output:
        request = {
            "folder": folder,
            "environment": environment,
            "arguments": arguments,
            "output": output.name,
        }
        print(json.dumps(request, default=str), file=_parent().stdin, flush=True)
        return int(_parent().stdout.readline()), output.read()


def next_request():
    """Returns only in a fork. The parent prints each fork's exit status."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


if __name__ == "__main__":
    for name in SLOW:
        importlib.import_module(name)
    gc.freeze()
    request = next_request()
    signal.alarm(LONGEST_SECONDS)
    # As in a terminal: a shell starts its background jobs with SIGINT ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    output = os.open(request["output"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.path[0], sys.argv = request["folder"], request["arguments"]
    # Without bytecode, an edit within one second of the last run is never missed.
    sys.dont_write_bytecode = True
    if sys.argv[0].endswith(".py"):
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
