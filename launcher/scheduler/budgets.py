"""Budgets. One is checked before each turn, and before each model request."""

from launcher.records import Records
from launcher.records.threads import Thread


def exhausted(records: Records, thread: Thread) -> str | None:
    """Why the thread may spend no more: its own budget, or that of the PM that launched it."""
    for payer in (thread, *([records.threads.get(thread.owner_id)] if thread.owner_id else [])):
        if payer.budget is not None and (spent := records.spend.of_team(payer)) >= payer.budget:
            return (
                f"{payer.name}'s budget of ${payer.budget:g} is used up (${spent:.4g} spent). "
                f"A person can raise it with `mosaic budget {payer.name} USD`"
            )
    return None
