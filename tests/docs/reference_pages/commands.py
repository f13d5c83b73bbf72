"""The page of clingate's commands, pytest's options and the environment variables."""

import inspect
import re
from types import SimpleNamespace

import typer
from manual import ROOT
from typer.utils import get_params_from_function

from clingate.cli.app import app
from clingate.plugin import arguments
from reference_pages.markdown import code, described, one_line, table

_VARIABLES = {
    "CLINGATE_DATA": "The folder of downloaded and credentialed data. It may be read-only. "
    "Default: a folder under your user's data folder, which `clingate doctor` shows.",
    "CLINGATE_STORE": "[The store](../topics/store.md) of runs, replies and baselines. "
    "It holds row-level data. Default: your user's cache folder.",
    "CLINGATE_TABLES": "In a suite from `clingate init --from`, the folder of its tables. "
    "Default: where they lay when the suite was written.",
    "CLINGATE_INDEX_URL": "The package index from which a suite's workflow installs clingate.",
    "CLINGATE_MLFLOW_SECONDS": "How long logging to MLflow may take. Default: 60.",
    "MLFLOW_TRACKING_URI": "If set, each evaluation is [logged to MLflow](../topics/integrations.md#mlflow).",
    "GITHUB_STEP_SUMMARY": "If set, `summary.md` is appended to this file.",
    "CUDA_VISIBLE_DEVICES": "The GPUs that an evaluation may use.",
    "OPENAI_API_KEY": "The key for an `openai:` model, unless its `key_variable` names another variable.",
}
# clingate sets these for its own processes.
_INTERNAL = {"CLINGATE_WORKER_CORES"}


def page():
    commands = dict(_commands("clingate", typer.main.get_command(app)))
    yield "# Commands and options"
    yield (
        "This page lists the commands of `clingate`, then [the options](#pytest-options) and "
        "[the settings](#pytest-settings) that it adds to pytest, and "
        "[the environment variables](#environment-variables) that it reads. If an option that takes one "
        "value is given several, the last is used, with a warning."
    )
    rows = [(f"[`{name}`](#{name.replace(' ', '-')})", _help(name, c)[0]) for name, c in commands.items()]
    yield table(("Command", "What it does"), rows)
    for name, command in commands.items():
        yield from _command(name, command)
    yield from _pytest()
    yield from _variables()


def _commands(name, command):
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def _help(name, command):
    """A command's first sentence, and all its text."""
    paragraphs = [one_line(text) for text in described(name, command.help).split("\n\n")]
    return re.split(r"(?<=\.) ", paragraphs[0])[0], "\n\n".join(paragraphs)


def _command(name, command):
    shown = [parameter for parameter in command.params if not parameter.hidden]
    usage = [
        _typed(parameter) if parameter.required else f"[{_typed(parameter)}]"
        for parameter in shown
        if parameter.required or parameter.param_type_name == "argument"
    ]
    options = any(p.param_type_name == "option" and not p.required for p in shown)
    # Under some versions of click, an argument loses the help that it was declared with.
    declared = get_params_from_function(inspect.unwrap(command.callback))
    yield f"## {name}"
    yield f"```text\n{' '.join([name, *usage, *['[OPTIONS]'] * options])}\n```"
    yield _help(name, command)[1]
    yield table(
        ("Option", "Meaning"), [(code(_typed(p)), _meaning(name, p, declared[p.name])) for p in shown]
    )


def _typed(parameter):
    """An argument or an option as it is typed."""
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return f"{value.removesuffix('...')}..." if parameter.nargs < 0 else value
    flags = ", ".join(parameter.opts)
    return flags if parameter.is_flag or parameter.count else f"{flags} {value}"


def _meaning(command, parameter, declared):
    sentences = [described(f"{command} {parameter.name}", declared.default.help)]
    if choices := getattr(parameter.type, "choices", None):
        sentences.append(f"One of {code(*choices)}.")
    if parameter.default:
        sentences.append(f"Default: `{parameter.default}`.")
    return " ".join(sentences)


def _pytest():
    options, settings = [], []

    def option(*flags, help=None, metavar=None, default=None, **_):
        meaning = described(flags[0], help) + (f" Default: `{default}`." if default else "")
        options.append((code(" ".join(filter(None, [", ".join(flags), metavar]))), meaning))

    def setting(name, help, **_):
        settings.append((code(name), described(name, help)))

    arguments.declare(SimpleNamespace(addini=setting, getgroup=lambda _: SimpleNamespace(addoption=option)))
    yield "## pytest options"
    yield (
        "A suite is run with `pytest evals`. pytest's own `-m`, `-k`, `-n`, `--lf` and `--junitxml` work as "
        "usual. An evaluation that leaves out any case is marked partial. The page on baselines lists "
        "[the exit statuses](../topics/baselines.md#in-a-workflow-of-your-own)."
    )
    yield table(("Option", "Meaning"), options)
    yield "## pytest settings"
    yield "These go under `[tool.pytest.ini_options]` in the suite's `pyproject.toml`."
    yield table(("Setting", "Meaning"), settings)


def _variables():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    assert [name for name in _VARIABLES if name not in source] == []
    names = [*_VARIABLES, *sorted(set(re.findall(r"CLINGATE_[A-Z_]+", source)) - _INTERNAL - {*_VARIABLES})]
    yield "## Environment variables"
    yield table(
        ("Variable", "Meaning"), [(code(name), described(name, _VARIABLES.get(name))) for name in names]
    )
