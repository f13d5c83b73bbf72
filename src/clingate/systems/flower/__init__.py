"""The adapter for Flower. Flower reads these switches when it is imported, so they are set first."""

import os

from clingate.core.errors import import_extra

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
import_extra("flwr", "flower")
