"""The adapter for Flower. Flower reads these switches when it is imported, so they are set first."""

import os
import warnings

from clingate.core.errors import import_extra

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
with warnings.catch_warnings():
    # Its command line holds typer at a version that warns of click.
    warnings.simplefilter("ignore", DeprecationWarning)
    import_extra("flwr", "flower")
    import_extra("flwr.serverapp", "flower")
