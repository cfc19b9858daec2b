"""`thread.set`: changes a thread's model or effort."""

from dataclasses import replace

from launcher.contract import views
from launcher.contract.params import OnThread
from launcher.contract.refusal import InvalidRequest
from launcher.engine.runs.sequence import RunServices
from launcher.engine.scheduler.limits import check_has_price
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb


class Choice(OnThread, frozen=True):
    model: str | None = None
    effort: str | None = None


class ModelChoiceVerbs:
    def __init__(self, services: RunServices, scheduler: Scheduler, shown: Views) -> None:
        self._services = services
        self._scheduler = scheduler
        self._views = shown

    @verb("thread.set", Access.WRITE, waits=True)
    async def set_choice(self, call: Call, params: Choice) -> views.Thread:
        """Changes the model, the effort or both, from the thread's next message on. Its memory stays. Refuses, and
        changes nothing, if a run could not start with them."""
        if params.model is None and params.effort is None:
            raise InvalidRequest("Give a model, an effort or both.")
        records = self._services.records
        thread = records.threads.named(params.thread)
        given = {name: value for name in ("model", "effort") if (value := getattr(params, name)) is not None}
        plan = self._services.planner.plan(replace(thread, **given), records.sessions.default(thread))
        if plan.model and params.model is not None and records.spend.payers(thread):
            await check_has_price(records, plan.model)
        if plan.secret and params.model is not None:
            await self._services.keys.read(plan.secret)
        records.threads.set_model_and_effort(thread, params.model, params.effort)
        thread = records.threads.get(thread.id)
        self._scheduler.reconsider(thread)
        return await self._views.thread(thread)
