import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.core.errors import InputError
from clingate.core.thresholds import Gate, thresholds_in
from clingate.core.yaml_file import parse_yaml, read_yaml
from clingate.engine.options import Options
from clingate.engine.plan import every_case
from clingate.engine.suite import load_suite

GATES = "version: 1\ngates:\n  - {metric: auroc, min: 0.7, why: Zürich}\n"
SCENARIO = "evals/tabular_own/death.yaml"

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**9), 10**9)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("ab :#-'\n", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text("abc", min_size=1, max_size=3), inner, max_size=3)
    ),
    max_leaves=12,
)


@given(values, st.booleans())
def test_reads_what_pyyaml_writes(content, flow):
    assert parse_yaml(yaml.safe_dump({"key": content}, default_flow_style=flow), "f").content == {
        "key": content
    }


@given(st.text("ab:-[]{}&*<,'\"\n \t!|0.", max_size=40))
def test_any_text_is_read_or_refused_clearly(text):
    with pytest.raises(InputError, match=r"^f\b"):
        thresholds_in(parse_yaml(text, "f"), ["auroc"], ["language"])


RULES = """\
gates:
  - {metric: auroc, min: 0.7, slice: x}
waivers:
  - metric: auroc
    up_to: 0.6
    why: y
"""
PIECES = [*"-:,[]{}&*!|>%#?'\"\n\t 09.e\0\x85\u2028\\", "<<: ", '"\\U99999999"', "e999", "---\n"]


@settings(max_examples=200)
@given(st.integers(0, len(RULES)), st.integers(0, 3), st.lists(st.sampled_from(PIECES), max_size=3))
def test_damaged_thresholds_are_read_as_written_or_refused(at, lost, added):
    text = RULES[:at] + "".join(added) + RULES[at + lost :]
    try:
        read = thresholds_in(parse_yaml(text, "f"), ["auroc"], ["language"])
    except InputError as error:
        read = str(error)
    if isinstance(read, str):
        assert read.startswith("f:")
        return
    written = yaml.load(text.replace("\t", " "), yaml.BaseLoader)
    assert [gate.min for gate in read.gates] == [float(gate["min"]) for gate in written["gates"]]
    assert [each.up_to for each in read.waivers] == [
        float(each["up_to"]) for each in written.get("waivers", ())
    ]


@settings(max_examples=100)
@given(st.sampled_from(["gates", "waivers"]), st.sampled_from([*Gate.model_fields, "up_to", "until"]), values)
def test_any_value_in_a_rule_is_taken_or_refused_with_its_line(section, key, value):
    content = yaml.safe_load(RULES)
    content[section][0][key] = value
    try:
        outcome = thresholds_in(parse_yaml(yaml.safe_dump(content), "f"), ["auroc"], ["language"])
    except InputError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert re.match(r"f:\d+: ", outcome)
    elif key in ("min", "max", "up_to"):
        assert not isinstance(value, bool)
        assert getattr(getattr(outcome, section)[0], key) == float(value)


def test_escapes_give_text_that_can_be_written_or_are_refused():
    assert parse_yaml(json.dumps({"\U0001f600": "\ud800"}), "f").content == {"\U0001f600": "\ufffd"}
    for escape in ("U99999999", "U00110000"):
        with pytest.raises(InputError):
            parse_yaml(f'"\\{escape}"', "f")


def test_plain_values_mean_what_people_expect():
    assert parse_yaml("[1e-5, no, NA, 007, 1:30, TRUE]", "f").content == [
        1e-5,
        "no",
        "NA",
        "007",
        "1:30",
        True,
    ]


def test_merged_keys_give_way_to_own_ones():
    assert parse_yaml("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}", "f").content["b"] == {"x": 1, "y": 3}
    document = parse_yaml("a: &a {x: 1}\nb: &b {x: 2}\nc: {<<: [*a, *b]}", "f")
    assert (document.content["c"], document.place("c", "x")) == ({"x": 1}, "f:1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("change", [("\n", "\n"), ("\n", "\r\n"), ("\n", "\t\n"), ("  -", "\u00a0\u00a0-")])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, encoding, change):
    (tmp_path / "t.yaml").write_bytes(GATES.replace(*change).encode(encoding))
    assert read_yaml(tmp_path / "t.yaml").content == parse_yaml(GATES, "f").content


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  - {metric: aurok, min: 0.7}", "Unknown metric 'aurok'. Did you mean 'auroc'?"),
        ("  - {metric: auroc, mni: 0.7}", "Did you mean 'min'?"),
        ("  - {metric: auroc, min: 0,7}", "decimals with a point"),
        ("  - {metric: auroc, min: 70%}", "valid number"),
        ("  - {metric: auroc, min: nan}", "finite"),
        ("  - {metric: auroc, max: inf}", "finite"),
        ("  - {metric: auroc, min: true}", "not true or false"),
        ("  - {metric: auroc, min: , max: 1}", "The limit is empty"),
        ("  - {metric: auroc}", "needs `min` or `max`"),
        ("  - {metric: auroc, min: 0.7, min: 0.1}", "given twice"),
        ("  - {metric: auroc, min: 0.9, max: 0.1}", "above `max`"),
        ("  - {metric: auroc, min: 0.7, basis: conventon}", "Did you mean 'convention'?"),
        ("  - {metric: auroc, min: 0.7, profile: dem}", "Did you mean 'demo'?"),
        ("  - {metric: auroc, min: 0.7, system: \u201cdp\u201d}", "straight quotes"),
        ("  - {metric: auroc, min: 0.7, system: *}", "quotes around"),
        ("  - {metric: auroc, min: 0.7, slice: !race }", "quotes around"),
        ("\t- {metric: auroc, min: 0.7}", "spaces, not tabs"),
        ("waivers: [{metric: auroc, why: Because.}]", "'up_to' is missing"),
        ("waviers: []", "Did you mean 'waivers'?"),
    ],
)
def test_a_mistake_in_thresholds_names_its_line(line, message):
    with pytest.raises(InputError, match=r"^thresholds.yaml:4: ") as refusal:
        thresholds_in(parse_yaml(GATES + line, "thresholds.yaml"), ["auroc", "ece"], ["language"])
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        "a: &a [*a]",
        "l0: &l0 [x, x]\n" + "".join(f"l{n}: &l{n} [{f'*l{n - 1}, ' * 9}]\n" for n in range(1, 12)),
        f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 600}]",
        f"a: &a {{{'x' * 1000}: 1}}\nb: &b [{'*a, ' * 100}]\nc: [{'*b, ' * 100}]",
        "l0: &l0 {}\n" + "".join(f"l{n}: &l{n} {{<<: [{f'*l{n - 1}, ' * 9}]}}\n" for n in range(1, 12)),
    ],
    ids=["deep", "circular", "aliases", "long value", "long key", "merges"],
)
def test_hostile_nesting_is_refused(text):
    with pytest.raises(InputError, match="limited to"):
        parse_yaml(text, "f")


def load(project, **options):
    suite = load_suite(project.root, project.root / "evals", Options(**options))
    every_case(suite)
    return suite


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("task: risk_prediction", "task: risk_predicton", 1, "Did you mean 'risk_prediction'?"),
        ("task:", "tsak:", 1, "Did you mean 'task'?"),
        ("groups:", "group:", 4, "Did you mean 'groups'?"),
        ("label:", "lable:", 3, "Did you mean 'label'?"),
        ("{file: cohort.csv, label: died, id: mrn}", "{demo: suport2}", 3, "Did you mean 'support2'?"),
        ("{file: cohort.csv, label: died, id: mrn}", "{dmeo: support2}", 3, "Did you mean 'demo'?"),
        ("[noise]", "[nosie]", 5, "Did you mean 'noise'?"),
        ("fixture:", "fixtrue:", 7, "Did you mean 'fixture'?"),
        ("C: 1", "role: refrence", 7, "Did you mean 'reference'?"),
        ("C: 1", "role: control", 7, "needs `caught_by`"),
        ("C: 1", "role: control, caught_by: mia_auc", 7, "Did you mean 'mia_auroc'?"),
        ("C: 1", "compare_to: model", 7, "No other system"),
        ("C: 1", "metrics: [auroc]", 7, "A candidate gets every metric"),
    ],
)
def test_a_mistake_in_a_scenario_names_its_line(project, old, new, line, message):
    project.replace(SCENARIO, old, new)
    with pytest.raises(InputError, match=f"^{SCENARIO}:{line}: ") as refusal:
        load(project)
    assert message in str(refusal.value)


def test_overrides_change_written_keys_and_defaults(project):
    (scenario,) = load(
        project, overrides=("systems.model.C=1e-3", "seed=4", "systems.model.seeds=2")
    ).scenarios
    (system,) = scenario.spec.system_plans()
    assert (system.settings, scenario.spec.seed, system.entry.seeds) == ({"C": 0.001}, 4, 2)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "systems.modle.C=2",
            "No selected scenario has the key 'systems.modle.C'. Did you mean 'systems.model.C'?",
        ),
        ("seed=many", "--eval-set seed=many: seed: It should be a valid integer"),
        ("seed", "Write KEY=VALUE"),
    ],
)
def test_a_bad_override_is_refused(project, override, message):
    with pytest.raises(InputError) as refusal:
        load(project, overrides=(override,))
    assert message in str(refusal.value)
