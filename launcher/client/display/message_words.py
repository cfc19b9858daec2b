"""How the terminal and the console word a message, and where a fork has come from."""

from __future__ import annotations

from launcher.contract.outcomes import FAILURE_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


def text_of(row: views.LogRow) -> str:
    """A request that was dropped had no turn that could fail."""
    if row["dropped"]:
        return f"Message {row['replyTo']} was dropped: {row['text'].removeprefix(FAILURE_PREFIX)}"
    return row["text"]


def moment_of(origin: views.Origin) -> str:
    return f"after its turn {origin['turn']}" if origin["turn"] else "before its first turn"
