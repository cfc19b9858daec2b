"""Warns whoever sets a budget of the models that it cannot hold, because they have no price."""

from contextlib import suppress

from launcher.config.loading import LiveSettings
from launcher.config.models import find_model
from launcher.contract.refusal import Refusal
from launcher.gateway.prices import missing_price
from launcher.records.threads import Thread, Threads
from launcher.roles import find_role
from launcher.rpc.calls import Call
from launcher.runs.planner import Planner


class BudgetNotes:
    def __init__(self, settings: LiveSettings, threads: Threads, planner: Planner) -> None:
        self._settings = settings
        self._threads = threads
        self._planner = planner

    async def tell(self, call: Call, thread: Thread) -> None:
        for name in self._models_under(thread):
            with suppress(Refusal):  # Its provider has left the config, which its next run will say.
                if warning := await missing_price(find_model(self._settings.current, name)):
                    await call.note(warning)

    def _models_under(self, thread: Thread) -> list[str]:
        """The models of the thread and its team, and those that the config would give to threads that it launches."""
        config, team = self._settings.current.config, [thread, *self._threads.owned_by(thread)]
        metered = (
            each
            for each in team
            if each.harness in config.harnesses
            and not self._planner.subscribes(each.harness, each.adapter, each.model or "")
        )
        names = [each.model for each in metered]
        with suppress(Refusal):
            if "launch" in find_role(config.roles, thread.role).tools:
                names += [config.defaults.model, *(role.model for role in config.roles.values())]
        return list(dict.fromkeys(filter(None, names)))
