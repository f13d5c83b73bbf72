"""The page of the Python API."""

import dataclasses
import inspect
import textwrap

import clingate
import clingate.extend
from clingate.plugin import hooks
from reference_pages.markdown import code, described, docstring, one_line, table

# Any other name of `clingate` makes a system.
_EVALUATING = (
    "check_predictions",
    "check_synthetic",
    "check_table",
    "check_deid",
    "check_outputs",
    "evaluate",
)
_RESULTS = ("Scorecard", "InputError", "read_scorecard", "score_matrix", "write_reports", "log_to_mlflow")


def page():
    rest = sorted(set(clingate.__all__) - {*_EVALUATING, *_RESULTS}, key=str.lower)
    sections = {
        "Checks and evaluations": (clingate, _EVALUATING),
        "Results": (clingate, _RESULTS),
        "For fixtures": (clingate, rest),
        "For a task or a back end of your own": (
            clingate.extend,
            sorted(clingate.extend.__all__, key=str.lower),
        ),
    }
    # ruff would otherwise give each parameter of a signature a line of its own.
    yield "<!-- fmt:off -->"
    yield "# Python API"
    yield (
        "These are the public names of `clingate` and `clingate.extend`. Everything else in the package may "
        "change. [Using Python](../topics/python.md) and [Extending](../project/extending.md) have complete "
        "examples, and the short ones here leave out their imports and data."
    )
    rows = [
        (title, code(module.__name__), ", ".join(f"[`{name}`](#{name.lower()})" for name in names))
        for title, (module, names) in sections.items()
    ]
    yield table(("Section", "Module", "Names"), rows)
    for title, (module, names) in sections.items():
        yield f"## {title}"
        for name in names:
            yield f"### {name}"
            yield from _entry(f"{module.__name__}.{name}", getattr(module, name))
    yield "## pytest hooks"
    yield "A suite's own plugins can implement these. Under xdist, both are called on the controller alone."
    yield table(("Hook", "What it should do"), _calls(inspect.getmembers(hooks, inspect.isfunction)))


def _entry(name, thing):
    text, parameters, examples = docstring(thing)
    if inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
        documented = {word.lstrip("*") for words in parameters for word in words}
        for parameter in inspect.signature(thing).parameters:
            described(f"{name}({parameter})", parameter in documented)
        call = textwrap.fill(name + _signature(thing, space="\0"), 110, subsequent_indent="    ")
        yield "```python\n{}\n```".format(call.replace("\0", " "))
    yield described(name, text)
    noun = "Field" if inspect.isclass(thing) else "Parameter"
    yield table((noun, "Meaning"), [(code(*names), meaning) for names, meaning in parameters.items()])
    yield f"```python\n{described(f'The example of {name}', examples)}\n```"
    if inspect.isclass(thing):
        # A class's public methods are those of a protocol, and those with an example.
        methods = [
            (word, method)
            for word, method in vars(thing).items()
            if inspect.isfunction(method)
            and not word.startswith("_")
            and (getattr(thing, "_is_protocol", False) or docstring(method).examples)
        ]
        yield table(("Method", "What it does"), _calls(methods))


def _calls(functions):
    return [
        (code(name + _signature(f)), described(name, one_line(docstring(f).text))) for name, f in functions
    ]


def _signature(thing, space=" "):
    """A signature without its types, and with a default only where it is a plain value."""
    words, starred = [], False
    for name, parameter in inspect.signature(thing).parameters.items():
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not starred:
            words.append("*")
        starred = starred or bool(stars) or parameter.kind is parameter.KEYWORD_ONLY
        default = parameter.default
        plain = default is None or type(default) in (str, int, float, bool, tuple)
        written = "" if default is parameter.empty else f"={default!r}" if plain else "=..."
        if name != "self":
            words.append(f"{stars}{name}{written}".replace(" ", space))
    return f"({', '.join(words)})"
