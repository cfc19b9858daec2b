"""Imports what the supervisor would otherwise import on first use, by when an upgrade may have removed it."""

import importlib
import logging
import threading

from adapters import registry

LATE_IMPORTS = (
    *registry.MODULES.values(),
    "httpcore",
    "launcher.forges.html_text",
    "pyseccomp",
    *(f"genai_prices.{part}" for part in ("data", "data_units", "decompose", "validation")),
)
DELAY_SECONDS = 10
"""They take half a second, which the commands that have just started the supervisor should not have to share."""

log = logging.getLogger(__name__)


def preload_soon() -> None:
    timer = threading.Timer(DELAY_SECONDS, preload)
    timer.daemon = True  # A shutdown does not wait for it.
    timer.start()


def preload() -> None:
    for name in LATE_IMPORTS:
        try:
            importlib.import_module(name)
        except Exception as error:  # Whatever needs the module will say so to a person.
            log.warning("Could not import %s: %s", name, error)
