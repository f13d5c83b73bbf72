"""The pages of the manual, and what the tests of it share."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
# `make docs` sets this, and the tests then write what they would otherwise compare.
REWRITE = bool(os.environ.get("CLINGATE_REWRITE_DOCS"))
BLOCK = re.compile(
    r"^(?:<!-- file: (?P<file>\S+) -->\n)?```(?P<language>\w*)\n(?P<body>.*?)^```$", re.M | re.S
)
