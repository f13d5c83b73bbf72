"""The examples of the README and of every page under docs/."""

import pytest
from manual import BLOCK, PAGES, REWRITE, ROOT
from page_examples import Reader
from shown_output import agrees, refreshed


def has_examples(page):
    return any(
        block["language"] in ("console", "pycon") for block in BLOCK.finditer((ROOT / page).read_text())
    )


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page)])
def test_a_page_shows_what_its_examples_print(page, tmp_path, request):
    text = (ROOT / page).read_text()
    if "$CLINGATE_DATA" in text:
        request.getfixturevalue("real_data")
    reader = Reader(tmp_path, rewrite=REWRITE)
    current = reader.follow(text)
    if REWRITE:
        (ROOT / page).write_text(current)
    if reader.faults:
        pytest.fail("\n\n".join(reader.faults), pytrace=False)


@pytest.mark.parametrize(
    ("language", "example", "fault"),
    [
        ("console", "$ false", "exited with 1, not 0"),
        ("console", "$ true  # exits 1", "exited with 0, not 1"),
        ("console", "$ echo blocked\npasses", "It printed:\nblocked"),
        ("console", "$ echo blocked", "It printed:\nblocked"),
        ("console", """$ echo '{"cells": [], "problems": ["lost"]}' > scorecard.json""", "had errors"),
        ("pycon", ">>> 'blocked'\n'passes'", "It printed:\n'blocked'"),
        ("pycon", ">>> 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_wrong_example_is_found(tmp_path, language, example, fault):
    reader = Reader(tmp_path)
    reader.follow(f"```{language}\n{example}\n```\n")
    assert fault in reader.faults[0]


def test_a_rewritten_page_is_right(tmp_path):
    page = "```yaml\n# a/b.yaml\nc: 1\n```\n"
    page += "```console\n$ cd a && cat \\\n  b.yaml\n{}$ pwd\n{}```\n```pycon\n{}```"
    statements = ">>> x = 2\n>>> for _ in 'a':\n...     print(x)\n"
    reader = Reader(tmp_path, rewrite=True)
    rewritten = reader.follow(page.format("...\nc: 0\n", "", statements))
    assert (rewritten, reader.faults) == (page.format("...\nc: 1\n", ".\n", statements + "2\n"), [])


def test_only_digits_widths_and_gaps_may_differ():
    printed = ["header", "auroc  0.81  pass", "ece  -0.02  fail", "=== 2 passed in 61.2s (0:01:01) ==="]
    assert agrees(["...", "auroc 0.7 pass", "...", "===== 3 passed in 1.0s ====="], printed)
    assert not agrees(["...", "auroc n/a pass", "..."], printed)
    assert not agrees(["...", "ece 0.02 fail", "...", "auroc 0.81 pass", "..."], printed)
    assert not agrees(printed[1:], printed)
    assert refreshed(["...", "auroc 0.7 fail", "ece 0.1 pass", "..."], printed) == [
        "...",
        *printed[1:3],
        "...",
    ]
