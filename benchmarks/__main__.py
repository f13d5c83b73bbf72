"""Run the benchmarks: all of them, or those named."""

import argparse
import importlib
import sys

from clingate.core.errors import ClingateError

NAMES = (
    "verdicts",
    "outcome_verdicts",
    "synthetic_speed",
    "table_answers",
    "intervals",
    "concordance",
    "dp_epoch",
    "coverage",
    "suite",
    "cells",
    "cluster",
    "predictions",
    "tables",
    "reidentification",
    "synthesizers",
    "cohort",
    "language",
    "toxicity",
    "faithfulness",
    "label_coverage",
    "grading",
)
# Parts of `verdicts` and `coverage`, which run alone if they are named.
PARTS = ("survival_verdicts", "exposure", "survival_coverage")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(NAMES + PARTS)}")
parser.add_argument("--quick", action="store_true", help="small sizes, to check that they run")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES + PARTS):
    parser.error(f"unknown benchmark: {', '.join(sorted(unknown))}")
not_run = []
for name in arguments.names or NAMES:
    print(f"\n{name}", flush=True)
    try:
        for line in importlib.import_module(f"benchmarks.{name}").run(arguments.quick):
            # A benchmark gives either lines of a table, or figures with what they are of.
            print(line if isinstance(line, str) else f"  {line[0]}: {line[1]}", flush=True)
    except ClingateError as error:
        print(f"  Not run: {error}", flush=True)
        not_run.append(name)
sys.exit(f"\nNot run: {', '.join(not_run)}" if not_run else 0)
