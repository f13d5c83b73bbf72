"""`clingate init --from`: a suite for a user's own table, which is read before anything is written."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from string import Template

import typer

from clingate.cli.gate import suggestion
from clingate.cli.options import OUT, CheckOptions, PredictionOptions
from clingate.cli.starter.files import NEEDED_LINES, WORKFLOW, common_files, template, write_suite
from clingate.cli.starter.scenarios import TABLES_VARIABLE, Draft, Request, of_cohort, of_predictions
from clingate.cli.starter.yaml_text import quoted, scenario_text, thresholds_text
from clingate.core.errors import InputError
from clingate.core.scorecard import SCHEMA, DataInfo, ScenarioInfo, Scorecard, SystemInfo
from clingate.core.thresholds import Thresholds
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.core.yaml_file import parse_yaml, read_yaml
from clingate.engine.baseline import save_baseline
from clingate.engine.options import THRESHOLDS_FILE, Options, shipped_suite, shipped_thresholds
from clingate.engine.plan import every_case
from clingate.engine.registry import gateable, load_registry
from clingate.engine.rule_checks import refuse_idle_rules
from clingate.engine.suite import Suite, suite_of
from clingate.measure.task import given
from clingate.report.terminal import plain
from clingate.store.containment import safe_errors
from clingate.store.runs import Store

_BASELINE = "baseline.zip"
_FIXTURES = "fixtures/models.py"
_COPIED = ("fixtures/__init__.py", "plugins/__init__.py", "plugins/score_matrix.py")
_NEEDED = NEEDED_LINES | {"conftest.py": (b"fixtures.models", TABLES_VARIABLE.encode())}
_PURPOSE = (
    "# Gates each pull request against its base branch. The suite must be the repository's top folder.\n"
)
_OWN_RUNNER = f"""\
# The tables stay out of git, on a runner of your own. Set the repository's variable {TABLES_VARIABLE} to
# their folder there. Give each new table a new name, and name it in the scenario: the baseline is made from
# the table that the base branch names.
"""
_HOSTED_RUNNER = """\
# The data is not restricted, so a hosted runner will do. Commit the tables with `git add --force`.
"""


def init_from(
    folder: Path, file: Path, table: PredictionOptions, common: CheckOptions, exclude: Sequence[str]
) -> None:
    """Check the table, write its suite, and print the commands to run next."""
    request, store = Request(file, table, common, exclude), Store()
    with safe_errors(store, "Reading the table", restricted=common.sensitivity == "restricted"):
        if table.label is None:
            raise suggestion(("init", str(folder), "--from"), file, table)
        draft = of_predictions(request) if table.score else of_cohort(request)
    scenario = scenario_text(draft.comment, draft.keys)
    thresholds, gates = _thresholds(draft, common.thresholds)
    own = {
        f"evals/{draft.id}.yaml": scenario.encode(),
        THRESHOLDS_FILE: thresholds,
        _FIXTURES: draft.fixtures.encode(),
    }
    _refuse_another_suite(folder, own, [_BASELINE] if draft.earlier else [])
    write_suite(folder, own | _other_files(folder, request, draft.package), _NEEDED)
    if draft.earlier:
        _save_earlier(folder / _BASELINE, draft, gates, store)
    for line in ("", *draft.remarks, *_next_commands(folder, request)):
        typer.echo(plain(line))


def _thresholds(draft: Draft, own: Path | None) -> tuple[bytes, Thresholds]:
    """Give the content of thresholds.yaml: the user's own file, or else the shipped gates for models."""
    (shipped, document), registry = shipped_thresholds(), load_registry()
    scenario = parse_yaml(scenario_text(draft.comment, draft.keys), f"evals/{draft.id}.yaml")
    suite = suite_of(Path(), {draft.id: scenario}, read_yaml(own) if own else document, registry, Options())
    cases = every_case(suite)
    if own is None:
        metrics = gateable(registry.metrics_of([registry.task(draft.gated_tasks[0])]))
        text = thresholds_text(shipped, metrics, draft.gated_tasks)
        return text.encode(), parse_yaml(text, THRESHOLDS_FILE).validated(Thresholds)
    _refuse_rules_of_checks(suite)
    refuse_idle_rules(suite, cases, {})
    return own.read_bytes(), suite.rules.thresholds


def _refuse_rules_of_checks(suite: Suite) -> None:
    for section, index, rule in suite.rules.thresholds.rules():
        if fnmatchcase(CHECK_PROFILE, rule.profile) != fnmatchcase(suite.options.profile, rule.profile):
            message = "A suite and a check differ in their profile, so this rule would too. Remove `profile`."
            raise suite.rules.document.error(message, section, index, "profile")


def _refuse_another_suite(folder: Path, own: Mapping[str, bytes], absent: Sequence[str]) -> None:
    """Stop where keeping a file of the user's would leave a suite that gates something else."""
    for name in (*own, *absent):
        path = folder / name
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == own.get(name)):
            raise InputError(f"{path} is already there, and nothing was written. Choose another folder.")


def _other_files(folder: Path, request: Request, package: str) -> dict[str, bytes]:
    root, tables, common = folder.resolve(), request.tables, request.common
    is_near = os.path.commonpath([root, tables]) != root.anchor
    place = Path(os.path.relpath(tables, root)) if is_near else tables
    contents = {
        "evals/test_gates.py": template("test_gates.py.txt").encode(),
        **{name: (shipped_suite() / name).read_bytes() for name in _COPIED},
        "conftest.py": Template(template("conftest.py.txt"))
        .substitute(tables=quoted(place.as_posix()))
        .encode(),
        **common_files(package),
    }
    settings = contents["pyproject.toml"].decode()
    settings = settings.replace("--strict-markers", "--strict-markers" + " --eval-strict" * common.strict)
    contents["pyproject.toml"] = settings.replace('use = ""', f"use = {quoted(common.intended_use)}").encode()
    for path in request.paths:
        if (file := path.parent.resolve() / path.name).is_relative_to(root):
            pattern = re.sub(r"[][*?\\ ]", r"\\\g<0>", file.relative_to(root).as_posix())
            contents[".gitignore"] += f"/{pattern}\n".encode(errors="replace")
    is_hosted = common.sensitivity != "restricted" and tables.is_relative_to(root)
    contents[WORKFLOW] = _workflow(contents[WORKFLOW].decode(), hosted=is_hosted).encode()
    return contents


def _workflow(of_demo: str, *, hosted: bool) -> str:
    # With -m, a scenario that is added without the mark would never be gated.
    steps = of_demo[of_demo.index("name: clingate") :].replace(" -m tabular", "")
    if hosted:
        return _PURPOSE + _HOSTED_RUNNER + steps
    runner = f"self-hosted\n    env:\n      {TABLES_VARIABLE}: ${{{{ vars.{TABLES_VARIABLE} }}}}"
    return _PURPOSE + _OWN_RUNNER + steps.replace("ubuntu-latest", runner)


def _save_earlier(path: Path, draft: Draft, thresholds: Thresholds, store: Store) -> None:
    """Keep the predictions that --baseline names as a baseline of the suite."""
    keys = {name: f"earlier{index}" for index, name in enumerate(draft.earlier)}
    described = ScenarioInfo(
        id=draft.id,
        data=DataInfo(title="", sensitivity=draft.keys["data"]["sensitivity"], digest=draft.digest),
        systems=tuple(SystemInfo(name=name, role="candidate", run=key) for name, key in keys.items()),
    )
    scorecard = Scorecard(
        schema=SCHEMA, complete=True, blocked=False, profile=Options().profile, scenarios=(described,)
    )
    with store.in_use():
        for name, run in draft.earlier.items():
            store.run(keys[name], given(run).factory, keep=False)
        save_baseline(path, scorecard, thresholds, store)
    typer.echo(f"wrote {path}")


def _next_commands(folder: Path, request: Request) -> list[str]:
    table, out = request.table, request.common.out

    def pytest(*options: str) -> str:
        # With a space in place of =, pytest would look for its settings from the option's file.
        words = ["pytest", str(folder / "evals"), *options, *([f"--eval-out={out}"] if out != OUT else [])]
        return f"  {shlex.join(words)}"

    against = f"--eval-baseline={folder / _BASELINE}"
    if table.baseline is not None:
        first = ["Gate the model against the earlier one:", "", pytest(against)]
    else:
        save = f"--eval-save-baseline={folder / _BASELINE}"
        first = ["Get the decision, and keep it as the baseline:", "", pytest(save)]
    if not table.score:
        return [*first, "", f"Then put your model in {folder / _FIXTURES}, and gate it:", "", pytest(against)]
    tables = ["NEW_FILE", *["NEW_TRAINING_FILE"] * (table.train is not None)]
    second = pytest(against, *(f"--eval-predictions={name}" for name in tables))
    return [*first, "", "Then gate a new model's predictions, in a table with the same columns:", "", second]
