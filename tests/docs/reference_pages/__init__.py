"""Writes the pages of docs/reference from the code. Anything without a description is an error."""

from reference_pages import commands, keys, metrics, python_api

_NOTE = "<!-- `make docs` writes this page from the code. Edit the code, or tests/docs/reference_pages. -->"
WRITERS = {
    "commands": commands.page,
    "scenario-keys": keys.scenario_page,
    "thresholds": keys.thresholds_page,
    "metrics": metrics.page,
    "python": python_api.page,
}


def text_of(name):
    """The whole of one page. Each writer yields its paragraphs."""
    return "\n\n".join([_NOTE, *filter(None, WRITERS[name]())]) + "\n"
