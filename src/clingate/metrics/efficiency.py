"""Time and memory, as measured when a run was computed."""

from clingate.core.metric import Metric

TRAINING_SECONDS = Metric(
    name="training_seconds",
    dimension="efficiency",
    better="lower",
    meaning="Seconds to train one model.",
)
LATENCY_MS = Metric(
    name="latency_ms",
    dimension="efficiency",
    better="lower",
    meaning="The median milliseconds for one patient or query, input preparation included, after a warm-up.",
)
PEAK_MEMORY_MB = Metric(
    name="peak_memory_mb",
    dimension="efficiency",
    better="lower",
    meaning="The most memory that training, or running a language model, added: megabytes on host and GPU.",
)
