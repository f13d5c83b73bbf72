"""Loading the suite, and registering the parts of the plugin that this process needs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import cast

import pytest
from pydantic import ValidationError

from clingate.core.device import checked_device
from clingate.core.errors import InputError, option, suggest
from clingate.core.files import private_folder
from clingate.core.output_folder import PYTEST_REPORT
from clingate.core.private_file import refuse_shared_place
from clingate.core.vocabulary import DIMENSIONS, PROFILES, REMOTE_KEY, Profile
from clingate.core.yaml_file import parse_yaml
from clingate.engine.baseline import Baseline, baseline_path, read_baseline
from clingate.engine.cluster.client import Cluster
from clingate.engine.options import Options
from clingate.engine.plan import Case, every_case, plan
from clingate.engine.rule_checks import refuse_idle_rules
from clingate.engine.runner import Runner
from clingate.engine.suite import load_suite
from clingate.llm.spec import ModelSettings, parse_spec
from clingate.plugin import arguments, safeguards
from clingate.plugin.collection import Collector, unusable_store
from clingate.plugin.controller import EVALUATION_KEY, Controller, HtmlReport
from clingate.plugin.junit import JunitReport
from clingate.plugin.lookahead import LookAhead, PlanPrinter, refusal_to_send
from clingate.plugin.progress import ProgressLines
from clingate.plugin.sharing import Sharing, keep_to_own_cores
from clingate.plugin.worker import Worker
from clingate.store.runs import Store


def activate(config: pytest.Config, folder: Path) -> None:
    """Load the suite in `folder` and register its plugins. An xdist worker gets no controller."""
    worker_input = getattr(config, "workerinput", None)
    is_controller = worker_input is None and arguments.runs_cases(config.option)
    out = arguments.output_folder(config, config.option)
    if is_controller:
        safeguards.begin(config, config.option)
    if worker_input is not None:
        keep_to_own_cores()

    options = _options(config)
    suite = load_suite(arguments.suite_root(config), folder, options, config.getini(arguments.EXTENSIONS_KEY))
    # Planning finds mistakes, and those of other profiles count too.
    refuse_idle_rules(suite, every_case(suite), {})
    cases = plan(suite)
    store = Store() if worker_input is None else Store(evaluation=worker_input[EVALUATION_KEY])
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    try:
        _refuse_inside(out, store.root, "CLINGATE_STORE")
        store.folder("runs")
        if worker_input is None:
            cleanup.enter_context(store.in_use())
        baseline, save_as = _baselines(config, options, store, out)
    except OSError as error:
        raise InputError(unusable_store(store, error)) from None

    scenario_marks = [mark for scenario in suite.scenarios for mark in scenario.spec.marks]
    for mark in dict.fromkeys(("tabular", "text", *DIMENSIONS, *scenario_marks)):
        config.addinivalue_line("markers", f"{mark}: clingate's {mark} cases")
    register, address = config.pluginmanager.register, config.option.eval_cluster

    def refusal(selected: Iterable[Case]) -> str | None:
        sends = address and arguments.runs_cases(config.option)
        return refusal_to_send(selected, address, config.getini(arguments.CLUSTERS_KEY)) if sends else None

    register(Collector(suite, folder, cases, store, refusal), "clingate-collector")
    progress = cleanup.enter_context(closing(ProgressLines(config, store, cases)))
    runner = Runner(suite, cases, store, progress, baseline)
    register(_worker(config, runner, progress, cleanup), "clingate-worker")
    if is_controller:
        controller = Controller(config, suite, cases, store, out, baseline, save_as)
        register(controller, "clingate-controller")
        register(progress, "clingate-progress")
        if len(options.models) > 1:
            # xdist would put the largest groups first, and so mix the models.
            config.option.loadscopereorder = False
        register(Sharing(config.option.eval_device), "clingate-sharing")
        if junit := safeguards.named_file(config, getattr(config.option, "xmlpath", None)):
            register(JunitReport(controller, junit), "clingate-junit")
        if hasattr(config.option, "htmlpath"):
            if not config.option.htmlpath:
                config.option.htmlpath, config.option.self_contained_html = str(out / PYTEST_REPORT), True
            register(HtmlReport(controller), "clingate-html")


def _baselines(
    config: pytest.Config, options: Options, store: Store, out: Path
) -> tuple[Baseline | None, Path | None]:
    """Return the baseline to compare with, and the path of the one to save."""
    here, old, new = config.invocation_params.dir, options.baseline, config.option.eval_save_baseline
    save_as = baseline_path(new, store, here) if new else None
    if save_as:
        _refuse_inside(out, save_as, "A baseline")
    return read_baseline(old, baseline_path(old, store, here)) if old else None, save_as


def _worker(config: pytest.Config, runner: Runner, progress: ProgressLines, cleanup: ExitStack) -> object:
    """Make the plugin that provides the `score` fixture: one that runs cases, or one that only plans."""
    given, look_ahead = config.option, None
    if given.eval_cluster and (given.eval_plan or arguments.runs_cases(given)):
        cluster = cleanup.enter_context(closing(Cluster(given.eval_cluster, runner.store, progress)))
        if given.eval_device == "auto":
            given.eval_device = "cuda" if cluster.has_gpus else "cpu"
        runner = replace(runner, elsewhere=cluster.compute)
        # An xdist worker knows only its next few cases, so it sends each run when it needs it.
        look_ahead = None if hasattr(config, "workerinput") else LookAhead(runner, cluster)
    cleanup.callback(runner.lease.release)
    if given.eval_plan and getattr(given, "numprocesses", None):
        raise InputError("--eval-plan runs nothing, so it takes no -n.")
    return PlanPrinter(runner) if given.eval_plan else Worker(runner, progress, look_ahead)


def _options(config: pytest.Config) -> Options:
    given = config.option
    profile = given.eval_profile or "demo"
    if profile not in PROFILES:
        hint = suggest(profile, PROFILES)
        raise InputError(f"{option('--eval-profile')}: Unknown profile '{profile}'. {hint}")
    checked_device(given.eval_device)
    for override in given.eval_set or ():
        _refuse_secrets(override)
    return Options(
        profile=cast(Profile, profile),
        scenarios=tuple(given.eval_scenario or ()),
        overrides=tuple(given.eval_set or ()),
        limit=_count("--eval-limit", given.eval_limit),
        priority=_count("--eval-priority", given.eval_priority),
        thresholds=arguments.user_path(config, given.eval_thresholds) if given.eval_thresholds else None,
        fresh=given.eval_fresh,
        strict=given.eval_strict,
        baseline=given.eval_baseline,
        models=tuple(given.eval_model or ()),
        judges=tuple(given.eval_judge or ()),
        cluster=given.eval_cluster,
        overruled=arguments.overruled(config),
        intended_use=" ".join(config.getini(arguments.INTENDED_USE_KEY).split()),
        remote_models=tuple(config.getini(REMOTE_KEY)),
        worse=_worse_folder(config) if given.eval_worse else None,
        review=_private_folder(config, "--eval-review", given.eval_review) if given.eval_review else None,
        labels=_labels_folder(config) if given.eval_labels else None,
    )


def _refuse_secrets(override: str) -> None:
    """Refuse an override that may hold a key or a password, without quoting it. Reports list every one."""
    key, _, text = (part.strip() for part in override.partition("="))
    place, setting = option("--eval-set", key), key.rpartition(".")[2]
    try:
        for spec in re.findall(r"openai:[^\s'\"]*@http[^\s'\",}]*[^\s'\",}\]]", text):
            parse_spec(spec)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if setting in ("key_variable", "header_variables"):
        try:
            ModelSettings.model_validate({setting: parse_yaml(text, place).content})
        except ValidationError:
            raise InputError(
                f"{place}: Give the name of an environment variable, in capitals, and never its value."
            ) from None


def _worse_folder(config: pytest.Config) -> Path:
    if config.option.eval_baseline is None:
        raise InputError(f"{option('--eval-worse')} needs {option('--eval-baseline')}.")
    return _private_folder(config, "--eval-worse", config.option.eval_worse)


def _labels_folder(config: pytest.Config) -> Path:
    if not (folder := arguments.user_path(config, config.option.eval_labels)).is_dir():
        raise InputError(f"{option('--eval-labels')} must name a folder: {folder} is not one.")
    return folder


def _private_folder(config: pytest.Config, flag: str, name: str) -> Path:
    folder = arguments.user_path(config, name)
    refuse_shared_place(folder, flag, arguments.output_folder(config, config.option))
    try:
        return private_folder(folder)
    except OSError as error:
        raise InputError(f"{folder} cannot be made a folder: {error.strerror}.") from None


def _count(flag: str, text: str | None) -> int | None:
    if text is not None and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"{option(flag)} needs a whole number of 1 or more, not '{text}'.")
    return None if text is None else int(text)


def _refuse_inside(out: Path, private: Path, name: str) -> None:
    if private.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{name} holds row-level data, so it cannot be inside the output folder {out}.")
