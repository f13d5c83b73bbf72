"""The plugin's command-line options and ini keys."""

import argparse
import json
import os
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from clingate.core.vocabulary import REMOTE_KEY

SUITE_KEY = "clingate_suite"
EXTENSIONS_KEY = "clingate_extensions"
INTENDED_USE_KEY = "clingate_intended_use"
CLUSTERS_KEY = "clingate_clusters"

_VALUES = {
    "--eval-profile": (
        "NAME",
        "Which data: demo (the default), open or credentialed. Missing data is an error.",
    ),
    "--eval-limit": ("N", "Use at most N test rows or items. The evaluation is then partial."),
    "--eval-priority": ("N", "Only scenarios of priority N or higher; 1 is the highest."),
    "--eval-thresholds": ("FILE", "The gates and waivers. Default: thresholds.yaml."),
    "--eval-cluster": ("ADDRESS", "Compute the runs on this Dask scheduler, such as tcp://head:8786."),
    "--eval-out": ("DIR", "The output folder. Default: reports."),
    "--eval-baseline": ("NAME", "Gate the paired change from this kept evaluation, or from a .zip file."),
    "--eval-save-baseline": ("NAME", "Keep this evaluation as a baseline. A NAME ending in .zip is a file."),
    "--eval-worse": ("DIR", "A private folder in which to list the items that got worse than the baseline."),
    "--eval-review": ("DIR", "A private folder in which to write samples of outputs for people to label."),
    "--eval-labels": (
        "DIR",
        "A folder of the samples that --eval-review wrote, with their labels filled in.",
    ),
}
_REPEATED = {
    "--eval-scenario": (
        "GLOB",
        "Select scenarios by their id, which is their path under the suite's folder. Repeatable.",
    ),
    "--eval-set": (
        "KEY=VALUE",
        "Override a key of the scenario files, as in systems.dp.epsilon=8. A fixture's setting "
        "must be written in the file to be overridden. Repeatable.",
    ),
    "--eval-model": (
        "SPEC",
        "A model to gate in place of the text scenarios' candidates: hf:NAME_OR_DIR, "
        "vllm:NAME_OR_DIR or openai:NAME@BASE_URL. Repeat it for more.",
    ),
    "--eval-judge": ("SPEC", "The model that grades replies against rubrics. Repeat it for a jury."),
}
_SELECTING = {"-m": "markexpr", "-k": "keyword"}
_SELECTING |= {"--eval-scenario": "eval_scenario", "--eval-priority": "eval_priority"}
# These change what a case gives, so the command that reruns it repeats them.
_SHAPING = (
    *("profile", "model", "judge", "set", "predictions", "limit", "thresholds", "baseline", "labels"),
    "device",
)
_DRY_RUNS = (
    *("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test"),
    *("setupplan", "cacheshow", "eval_plan"),
)


_PREDICTIONS_KEY = "data.predictions="


class _SetPredictions(argparse.Action):
    """Turns --eval-predictions into the override that it stands for, with paths from the working folder."""

    def __call__(self, _parser: Any, given: argparse.Namespace, value: Any, _flag: Any = None) -> None:
        given.eval_predictions = list(dict.fromkeys([*(given.eval_predictions or ()), value]))
        tables = [os.path.abspath(os.path.expanduser(name)) for name in given.eval_predictions]  # noqa: PTH100, PTH111
        others = (text for text in given.eval_set or () if not text.startswith(_PREDICTIONS_KEY))
        given.eval_set = [*others, _PREDICTIONS_KEY + json.dumps(tables, ensure_ascii=False)]


def declare(parser: pytest.Parser) -> None:
    """Add the options and the ini keys to pytest's parser."""
    parser.addini(SUITE_KEY, "The folder of a clingate suite's scenarios and tests, such as evals.")
    parser.addini(EXTENSIONS_KEY, "Modules that define a suite's own tasks and metrics.", type="args")
    parser.addini(INTENDED_USE_KEY, "What the systems are for, as the report's first page states it.")
    parser.addini(REMOTE_KEY, "Base URLs off this machine that may be sent restricted data.", type="args")
    parser.addini(CLUSTERS_KEY, "Dask schedulers that may be sent restricted data.", type="args")
    group = parser.getgroup("clingate")
    for option, (metavar, description) in _VALUES.items():
        group.addoption(option, metavar=metavar, help=description)
    for option, (metavar, description) in _REPEATED.items():
        group.addoption(option, metavar=metavar, action="append", help=description)
    group.addoption(
        "--eval-predictions",
        metavar="FILE",
        action=_SetPredictions,
        help="Gate this table in place of a `predictions` scenario's own. Repeat it for the training rows.",
    )
    group.addoption(
        "--eval-fresh", action="store_true", help="Compute every run again, and ignore the stored ones."
    )
    group.addoption("--eval-strict", action="store_true", help="Ignore waivers, and `expect: blocked`.")
    group.addoption(
        "--eval-plan", action="store_true", help="Only list the runs, and whether each is stored."
    )
    group.addoption(
        "--eval-device",
        metavar="DEVICE",
        default="auto",
        help="Where models run: auto, cpu, cuda, cuda:N or mps.",
    )


def refuse_stray_options(config: pytest.Config) -> None:
    """Explain why no suite was found, where pytest has taken an option's file for a path to collect."""
    for flag, value in pairwise(map(str, config.invocation_params.args)):
        if flag.startswith("--eval-") and "=" not in flag and value in _option_files(config):
            raise pytest.UsageError(
                f"pytest looked for its settings from {value}, and found no suite there. "
                f"Write {flag}={value}, with = in place of the space, or run it in the suite's folder."
            )


def _option_files(config: pytest.Config) -> list[str]:
    given = (_values(config, flag[2:].replace("-", "_")) for flag in (*_VALUES, "--eval-predictions"))
    return [value for values in given for value in values if os.path.exists(value)]  # noqa: PTH110


def suite_folder(config: pytest.Config, given: Sequence[str]) -> Path | None:
    """Return the folder of scenarios, if this is a suite and the `given` paths reach into it."""
    name = config.getini(SUITE_KEY)
    if not name:
        return None
    folder = Path(os.path.normpath(suite_root(config) / name))
    reached = any(
        path.is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(path)
        for path in paths(config, given)
    )
    return folder if reached else None


def suite_root(config: pytest.Config) -> Path:
    """Return the folder of pytest's settings, from which the suite's relative paths start."""
    return config.inipath.parent if config.inipath else config.rootpath


def paths(config: pytest.Config, given: Sequence[str]) -> list[Path]:
    """Return the paths that pytest will collect, without their node names."""
    here = config.invocation_params.dir
    default = config.getini("testpaths") if here == config.rootpath else []
    return [(here / argument.partition("::")[0]).resolve() for argument in given or default or ["."]]


def runs_cases(given: argparse.Namespace) -> bool:
    """Tell whether pytest will run tests, and not only list or plan them."""
    return not any(getattr(given, name, None) for name in _DRY_RUNS)


def output_folder(config: pytest.Config, given: argparse.Namespace) -> Path:
    """Return the folder for the reports."""
    chosen = getattr(given, "eval_out", None)
    return user_path(config, chosen) if chosen else suite_root(config) / "reports"


def user_path(config: pytest.Config, path: str) -> Path:
    """Resolve a path from the directory in which pytest was started."""
    return config.invocation_params.dir / Path(path).expanduser()


def selection(config: pytest.Config) -> list[str]:
    """List the options that narrowed the evaluation, as they would be typed."""
    words = [
        shlex.join([flag, value]) for flag, name in _SELECTING.items() for value in _values(config, name)
    ]
    return [*words, "--lf"] if config.getoption("lf", False) else words


def overruled(config: pytest.Config) -> tuple[str, ...]:
    """List the options that take one value and were typed with several, of which pytest keeps the last."""
    words = [str(word) for word in config.invocation_params.args]
    typed = {
        tuple(word.split("=", 1)) if "=" in word else (word, following)
        for word, following in zip(words, [*words[1:], ""], strict=False)
    }
    return tuple(flag for flag in (*_VALUES, "--eval-device") if sum(name == flag for name, _ in typed) > 1)


def rerun_command(config: pytest.Config, node_id: str) -> str:
    """Return the command that runs one case again in the same circumstances."""
    options = [
        f"--eval-{name}={value}"
        for name in _SHAPING
        for value in _values(config, f"eval_{name}")
        if (name, value) != ("device", "auto")
        and not (config.option.eval_predictions and value.startswith(_PREDICTIONS_KEY))
    ]
    return shlex.join(["pytest", node_id, *options, *["--eval-strict"] * config.getoption("eval_strict")])


def _values(config: pytest.Config, name: str) -> list[str]:
    value = config.getoption(name)
    return value if isinstance(value, list) else [value] if value else []
