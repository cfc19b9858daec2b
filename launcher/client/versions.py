"""Says so when the supervisor runs other code than the command."""

from __future__ import annotations

from launcher import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

ADVICE = "`mosaic restart` lets this version take over."


def mismatch(status: views.Supervisor) -> str | None:
    if status["version"] != __version__:
        return f"This command is version {__version__}, but the supervisor is version {status['version']}."
    if status["replaced"]:
        return f"Mosaic {__version__} was installed again after the supervisor started, which still runs the old code."
    return None
