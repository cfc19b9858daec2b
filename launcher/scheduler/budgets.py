"""Budgets. One is checked before each turn, and before each model request."""

from launcher.config.models import Model
from launcher.contract.refusal import Code, Refusal
from launcher.gateway.prices import load_price_list, missing_price
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.runs.provider_use import can_be_budgeted


def exhausted(records: Records, thread: Thread) -> str | None:
    """Why the thread may spend no more: its own budget, or that of the PM that launched it."""
    for payer in records.spend.payers(thread):
        if payer.is_exhausted:
            return (
                f"{payer.name}'s budget of ${payer.budget:g} is used up ({payer.spent_text}). "
                f"A person can raise it with `mosaic budget {payer.name} USD`"
            )
    return None


async def check_has_price(records: Records, model: Model) -> None:
    """For a model that is about to be used under a budget."""
    await load_price_list()
    if not can_be_budgeted(records, model):
        raise Refusal(Code.INVALID_CONFIG, missing_price(model))
