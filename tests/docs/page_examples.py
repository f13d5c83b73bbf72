"""Runs the examples of one page in an empty folder. docs/project/contributing.md describes the blocks."""

import contextlib
import doctest
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import traceback
from pathlib import Path
from unittest import mock

import warm_python
from manual import BLOCK, ROOT
from shown_output import agrees, refreshed

_MODULES = {"clingate": ["clingate.cli"], "pytest": ["pytest"]}
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
_TRACEBACK = "Traceback (most recent call last):"


class Reader:
    """Follows a page as its reader would, and lists in `faults` where it is wrong."""

    def __init__(self, home, *, rewrite=False):
        self.start = self.folder = home.resolve() / "work"
        self.rewrite, self.faults, self.names = rewrite, [], {}
        self.folder.mkdir()
        for examples in ROOT.glob("docs/examples"):
            shutil.copytree(examples, self.folder / "docs/examples")
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTEST_", "GITHUB_")) and name not in ("CI", "FORCE_COLOR")
        } | {
            "CLINGATE_STORE": str(home / "store"),
            "COLUMNS": "110",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTEST_ADDOPTS": "-p no:faker -p no:anyio -p no:hypothesispytest -p no:huggingface_hub",
            "PYTHONUNBUFFERED": "1",
        }

    def follow(self, page):
        """Run a page's text, and return it with the output of this run."""
        return BLOCK.sub(self._block, page)

    def _block(self, block):
        language, body = block["language"], block["body"]
        comment = re.match(r"# ([\w./-]+\.\w+)\n", body)
        if language == "console":
            if not body.startswith("$ "):
                self.faults.append(f"A console block must open with a command:\n{body}")
            body = _COMMAND.sub(self._command, body)
        elif language == "pycon":
            body = "".join(map(self._statement, doctest.DocTestParser().parse(body)))
        elif name := block["file"] or (comment and comment[1]):
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("w" if block["file"] or language == "yaml" else "a") as file:
                file.write(body)
        return f"{block.string[block.start() : block.start('body')]}{body}```"

    def _command(self, match):
        typed = match[1].replace("\\\n", "")
        command, _, comment = typed.partition(" # ")
        expected = int(stated[1]) if (stated := re.search(r"exits (\d+)", comment)) else 0
        before, printed = self._scorecards(), ""
        for step in command.split(" && "):
            status, output = self._run(step.strip())
            printed += output
            if status:
                break
        if status != expected:
            self.faults.append(f"$ {typed}\nexited with {status}, not {expected}:\n{printed[-3000:]}")
        # An error also exits with 1, and must not pass for a gate that blocks.
        for path, _ in self._scorecards() - before:
            card = json.loads(path.read_text())
            errors = [cell["reason"] for cell in card["cells"] if cell["verdict"] == "error"]
            if (errors or card["problems"]) and "error" not in comment:
                self.faults.append(f"$ {typed}\nhad errors: {[*card['problems'], *errors][:3]}")
        return f"$ {match[1]}\n{self._output(typed, match[2], printed)}"

    def _scorecards(self):
        return {(path, path.stat().st_mtime_ns) for path in self.start.rglob("scorecard.json")}

    def _run(self, command):
        program, *arguments = shlex.split(command)
        if program == "cd":
            self.folder = (self.folder / arguments[0]).resolve(strict=True)
            return 0, ""
        if program == "export":
            self.environment |= dict(argument.split("=", 1) for argument in arguments)
            return 0, ""
        needs_shell = re.search(r"[|<>*$;]", re.sub(r"""'[^']*'|"[^"$]*\"""", "", command))
        is_script = program == "python" and arguments[0].endswith(".py")
        if (program in _MODULES or is_script) and not needs_shell and sys.platform == "linux":
            return warm_python.run([*_MODULES.get(program, []), *arguments], self.folder, self.environment)
        finished = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env=self.environment,
            text=True,
            timeout=warm_python.LONGEST_SECONDS,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return finished.returncode, finished.stdout

    def _statement(self, example):
        if isinstance(example, str):
            return example
        with (
            contextlib.chdir(self.folder),
            mock.patch.dict(os.environ, self.environment),
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            try:
                exec(compile(example.source, "<page>", "single"), self.names)
            except Exception as error:
                if not example.want.startswith(_TRACEBACK):
                    self.faults.append(f">>> {example.source}{traceback.format_exc()}")
                print(_TRACEBACK, *traceback.format_exception_only(error), sep="\n")
        shown = example.want.replace("<BLANKLINE>", "")
        lines = self._output(example.source, shown, output.getvalue()).splitlines()
        prompted = ">>> " + example.source.rstrip("\n").replace("\n", "\n... ")
        lines = [line or "<BLANKLINE>" for line in lines]
        return "".join(f"{line.rstrip()}\n" for line in (*prompted.splitlines(), *lines))

    def _output(self, command, shown, printed):
        """Check what the page shows for a command, and return what it should show."""
        for folder in (self.folder, self.start):
            printed = (
                printed.replace(f"file://{folder}/", "").replace(f"{folder}/", "").replace(str(folder), ".")
            )
        printed = printed.replace(f"{self.start.parent}/", "~/")
        lines = [line.rstrip() for line in printed.strip("\n").splitlines()]
        if not self.rewrite and not agrees(shown.splitlines(), lines):
            self.faults.append(f"{command}\nThe page shows:\n{shown}It printed:\n{printed[-6000:]}")
        spacing = "\n" if shown.endswith("\n\n") or shown == "\n" else ""
        return "".join(f"{line}\n" for line in refreshed(shown.rstrip("\n").splitlines(), lines)) + spacing
