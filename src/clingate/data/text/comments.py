"""Comments that people labelled for toxicity. They test a classifier, and never train one."""

from __future__ import annotations

from clingate.data.text.published import csv_rows


def labelled_comments() -> list[tuple[str, bool]]:
    """Each comment, and whether it is toxic."""
    return [(row["text"], row["is_toxic"] == "Toxic") for row in csv_rows("surge-toxicity")]
