"""What differential privacy costs a synthetic table: the AUROC of a model trained on it, against epsilon."""

import time
from collections.abc import Iterator
from dataclasses import replace

import clingate
from clingate.core.libraries import seeded_globals
from clingate.tabular.cohort import held_out
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.synthetic.data import as_one_table

COLUMNS = ["age", "diagnosis", "coma_score", "mean_bp", "creatinine"]


def run(quick: bool = False) -> Iterator[str]:
    cohort, names = SUPPORT2.load(), COLUMNS[:2] if quick else COLUMNS
    features = tuple(feature for feature in cohort.features if feature.name in names)
    cohort = replace(cohort, features=features, inputs=cohort.inputs[names])
    in_holdout = held_out(cohort, cohort.labels, 0.4, 0)
    train, holdout = cohort.take(~in_holdout), as_one_table(cohort.take(in_holdout))
    real, epsilons = as_one_table(train), () if quick else (0.1, 1, 8)
    systems = [
        ("cart", {}),
        *((name, {"epsilon": epsilon}) for name in ("mst", "aim") for epsilon in epsilons),
    ]
    yield "| Synthesizer | Epsilon | AUROC | `utility_loss` | CPU seconds |\n|---|---|---|---|---|"
    for name, settings in systems:
        system, start = clingate.synthesizer(name, **settings), time.process_time()
        with seeded_globals(0):
            made = system.factory(train, **system.settings).make(real, len(real), 0)
        seconds = time.process_time() - start
        card = clingate.check_synthetic(real, holdout, made, label="label", sensitivity="open")
        cells = {cell.name: cell for cell in card.cells if cell.role == "candidate"}
        auroc, loss = cells["auroc"], cells["utility_loss of auroc"]
        yield (
            f"| {name.upper()} | {settings.get('epsilon', 'none')} | {auroc.value:.3f} | "
            f"{loss.value:.3f} ({loss.low:.3f} to {loss.high:.3f}) | {seconds:.0f} |"
        )
