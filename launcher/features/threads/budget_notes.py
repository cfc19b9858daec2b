"""Warns whoever sets a budget of the team's models that will be refused, because they have no price."""

from contextlib import suppress

from launcher.config.load import LiveSettings
from launcher.config.models import find_model
from launcher.contract.refusal import NotFound, Refusal
from launcher.engine.roles import find_role
from launcher.engine.scheduler.limits import check_has_price
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.rpc.calls import Call


class BudgetNotes:
    def __init__(self, settings: LiveSettings, records: Records) -> None:
        self._settings = settings
        self._records = records

    async def tell(self, call: Call, thread: Thread) -> None:
        for name in self._models_under(thread):
            try:
                await check_has_price(self._records, find_model(self._settings.current, name))
            except Refusal as refusal:
                await call.note(f"Requests to {name} will be refused. {refusal.message}")

    def _models_under(self, thread: Thread) -> list[str]:
        """The models of the thread and its team, and those that the config would give to threads that it launches."""
        config = self._settings.current.config
        names = [each.model for each in (thread, *self._records.threads.owned_by(thread))]
        with suppress(NotFound):
            if "launch" in find_role(config.roles, thread.role).tools:
                names += [config.defaults.model, *(role.model for role in config.roles.values())]
        return list(dict.fromkeys(filter(None, names)))
