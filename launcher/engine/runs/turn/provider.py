"""A run's use of its model provider: its key, its budget, its spend, and what becomes of a turn that has to wait.

This is the gateway's `Sender`.
"""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Protocol

import trio
from msgspec import structs

from adapters import registry
from launcher.config.load import LiveSettings
from launcher.config.models import Model
from launcher.config.secrets import Secret
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import KeyMissing, Temporary
from launcher.engine.runs.egress import MAX_DENIALS
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.runs.turn.open_turn import OpenTurn, TurnEnd
from launcher.engine.runs.turn.provider_wait import ProviderWait
from launcher.gateway.exchange import Rejection
from launcher.gateway.models.errors import Prospect, Trouble
from launcher.gateway.models.prices import cautious_cost, cost_of, has_price, missing_price
from launcher.gateway.models.usage import Tokens
from launcher.records import Records
from launcher.records.turns import Turn
from launcher.records.waits import Reason, Wait
from launcher.system import clock


class KeySource(Protocol):
    async def read(self, secret: Secret, owner: int | None = None) -> str | None: ...

    def latest(self, secret: Secret) -> str | None:
        """What the secret's command printed last, for whichever thread."""


class ProviderUse:
    def __init__(
        self,
        run: AgentRun,
        model: Model,
        first_key: str | None,
        records: Records,
        keys: KeySource,
        settings: LiveSettings,
    ) -> None:
        self._settings = settings
        self._run = run
        self._model = model
        self._first_key = first_key
        self._records = records
        self._keys = keys
        self._adapter = registry.load(run.thread.adapter)
        self._calls_without_result: set[str] = set()
        """The model's calls in this turn that no request has named since. They may be running unreported."""
        self._trouble: Trouble | None = None
        """The trouble that the harness has seen in this turn, unless a whole answer has come since."""
        self._turn: Turn | None = None
        """The turn that the latest request came in. Its cost may be known only just after that turn has ended."""
        self._in_flight = 0
        self._at_stake: list[float] = []
        """The most that each request in flight may cost."""
        self._refused_tools: set[str] = set()

    @property
    def _wait(self) -> Wait | None:
        return self._records.waits.of(self._run.thread.id)

    # What the gateway asks and tells

    @property
    def model(self) -> Model:
        """A change to the prices or the server tools holds at once. The address and the key stay those of the run."""
        planned = self._model.provider
        now = self._settings.current.config.providers.get(self._model.provider_name, planned)
        return replace(self._model, provider=structs.replace(planned, models=now.models, server_tools=now.server_tools))

    @property
    def key(self) -> str | None:
        if self._model.subscription:  # The harness keeps the token with which it started.
            return self._first_key
        return self._keys.latest(self._model.key) or self._first_key

    async def renew_key(self, rejected: str | None) -> bool:
        if self._model.subscription or not self._model.key.command:
            return False
        with suppress(KeyMissing, Temporary):  # Then the provider's own refusal is the better explanation.
            if self.key == rejected:  # Otherwise another request has renewed it meanwhile.
                await self._keys.read(self._model.key, self._run.thread.id)
            return True
        return False

    def was_refused(self, server_tool: str) -> None:
        if server_tool not in self._refused_tools and len(self._refused_tools) < MAX_DENIALS:
            self._refused_tools.add(server_tool)
            self._records.eventually(lambda: self._records.wishes.add_server_tool(self._run.thread, server_tool))

    def check_may_spend(self, model: Model) -> None:
        """Harnesses try again by an error's status or text, so the refusal has nothing of a rate limit in it."""
        harness = self._run.harness
        if why := self._run.listener.over_budget():
            harness.cut_short(TurnEnd(Outcome.OVER_BUDGET, why))
            raise Rejection(402, f"Mosaic refused this request. It is out of budget: {why}.")
        if harness.turn and harness.turn.verdict:
            raise Rejection(403, "Mosaic refused this request, because it has ended the turn.")
        if self._budget_left() is not None and not can_be_budgeted(self._records, model):
            raise Rejection(402, f"Mosaic refused this request. {missing_price(model)}")

    @asynccontextmanager
    async def within_budget(self, most: Tokens, model: Model) -> AsyncIterator[None]:
        def may_go() -> bool:
            left = self._budget_left() if self._at_stake else None
            return left is None or sum(self._at_stake) < left

        await self._run.changed.until(may_go)
        cost = 0 if self._budget_left() is None else cost_of(most, model)
        self._at_stake.append(stake := cautious_cost(most) if cost is None else cost)
        try:
            yield
        finally:
            self._at_stake.remove(stake)
            self._run.changed.fire()

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        turn = self._run.harness.turn
        self._turn = turn.record if turn else None
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            if not self._in_flight and (wait := self._wait) and not wait.message:
                self._end_wait()
            self._run.changed.fire()

    def called(self, call: str) -> None:
        if not self._adapter.reports_every_call:
            self._calls_without_result.add(call)

    def has_results_of(self, calls: Collection[str]) -> None:
        self._calls_without_result.difference_update(calls)

    async def park_if_wanted(self) -> None:
        run, turn = self._run, self._run.harness.turn
        if not (turn and self._can_park() and run.listener.awaits_restart()):
            return

        def is_between_steps() -> bool:
            return not (self._has_running_tool(turn) or turn.unheard or turn.interrupts or turn.report)

        # The request can overtake the harness's report that its last tool has ended, or that it has heard a steer.
        with self.held(), trio.move_on_after(1):
            while not is_between_steps():  # noqa: ASYNC110
                await trio.sleep(0.02)
        if run.harness.turn is turn and is_between_steps() and run.listener.awaits_restart():
            run.end(Ending(Cause.RESTART))
            await trio.sleep_forever()  # The end of the run takes the request with it.

    def held(self) -> AbstractContextManager[None]:
        return self._run.harness.turn.clock_stopped() if self._run.harness.turn else nullcontext()

    def lost(self, seconds: float) -> None:
        if self._run.harness.turn:
            self._run.harness.turn.give_back(seconds)

    def can_outwait(self, trouble: Trouble) -> bool:
        return self._provider_wait().can_outwait(trouble.resets_at, clock.wall_time())

    def waits(self, trouble: Trouble, until: float) -> None:
        run, limit = self._run, self._provider_wait()
        if run.ending:
            return
        if not self.can_outwait(trouble):
            self.gives_up(trouble)
            raise Rejection(403, f"Mosaic gave up on this request. {self._limited(trouble).text}")
        turn = run.harness.turn
        is_worth_it = limit.is_long(until) or run.listener.awaits_restart()
        if self._can_park() and turn and not self._has_running_tool(turn) and not turn.interrupts and is_worth_it:
            self._record_wait(trouble, limit.parked_until(trouble.resets_at, clock.wall_time()))
            run.end(Ending(Cause.PARKED))
        else:
            self._record_wait(trouble, until)

    def gives_up(self, trouble: Trouble) -> None:
        self._trouble = trouble
        if trouble.prospect is not Prospect.DENIED:
            self._run.harness.cut_short(self._limited(trouble))

    def answering(self, provider_is_back: bool) -> None:
        records, thread = self._records, self._run.thread
        if (wait := self._wait) and wait.until:
            records.eventually(lambda: records.waits.suspend(thread.id))
        if provider_is_back:
            records.eventually(lambda: records.waits.provider_is_back(self._model.provider_name, clock.wall_time()))

    def charge(self, tokens: Tokens, asked: Model, answered_by: str | None = None) -> None:
        spend, cost = self._records.spend, cost_of(tokens, asked, answered_by)
        if cost is None and self._budget_left() is not None:  # The provider would have stated it at the answer's end.
            tokens, cost = replace(tokens, is_estimate=True), cautious_cost(tokens)
        self._run.harness.meter.count(self._turn, tokens.in_all(), cost)
        if tokens.stated_cost is not None and not spend.states_costs(asked.provider_name):
            self._records.eventually(lambda: spend.note_stated_cost(asked.provider_name))

    def answered(self, whole: bool, trouble: Trouble | None) -> None:
        if whole:
            self._trouble = None
            self._end_wait()
        if trouble and trouble.prospect is Prospect.NO_CREDIT:
            self.gives_up(trouble)
        elif trouble:
            self._trouble = trouble

    # What the harness asks at the start and the end of a turn

    def begin_turn(self) -> None:
        self._calls_without_result.clear()
        self._trouble = None

    async def judge(self, end: TurnEnd) -> TurnEnd:
        """The end of a turn, given what its requests met. A turn that trouble has failed is parked if it can be."""
        with trio.move_on_after(1):  # A harness that gives up a request says so before the gateway sees it leave.
            await self._run.changed.until(lambda: not self._in_flight or end.outcome is Outcome.ANSWERED)
        trouble = self._trouble
        if not (trouble and end.outcome is Outcome.FAILED):
            return end
        if trouble.prospect is Prospect.DENIED or not self._can_park():
            return replace(end, provider=self._model.provider_name)
        if not self.can_outwait(trouble):
            return self._limited(trouble)
        self._record_wait(trouble, self._provider_wait().parked_until(_if_ahead(trouble.resets_at), clock.wall_time()))
        return TurnEnd(Outcome.PARKED)

    def _budget_left(self) -> float | None:
        """The least that is left of any budget that covers the thread, or None if there is none."""
        payers = self._records.spend.payers(self._run.thread)
        return min((payer.budget - payer.spent for payer in payers), default=None)

    def _message(self) -> int | None:
        return self._run.harness.turn.record.message if self._run.harness.turn else None

    def _has_running_tool(self, turn: OpenTurn) -> bool:
        return bool(turn.running_tools or self._calls_without_result)

    def _can_park(self) -> bool:
        return self._adapter.can_continue and self._message() is not None

    def _provider_wait(self) -> ProviderWait:
        wait = self._wait
        goes_on = wait and wait.message == self._message() and wait.reason is not Reason.GAVE_UP
        return ProviderWait(wait.since if wait and goes_on else clock.wall_time(), self._model.provider.wait_seconds)

    def _limited(self, trouble: Trouble) -> TurnEnd:
        name = self._model.provider_name
        text = f"the provider {name} said: {trouble.words}"
        if trouble.prospect is Prospect.PASSING:
            reset = f" It resets at {clock.time_text(trouble.resets_at)}." if trouble.resets_at else ""
            text += f"\nThat outlasts providers.{name}.waitSeconds.{reset}"
        return TurnEnd(Outcome.LIMITED, f"{text}\nOnce it serves again, `mosaic resume --failed` goes on.", name)

    def _record_wait(self, trouble: Trouble, until: float) -> None:
        reason = Reason.RESET if trouble.resets_at else Reason.BACKOFF
        thread, name, since = self._run.thread, self._model.provider_name, self._provider_wait().since
        wait = Wait(thread.id, self._message(), name, since, until, trouble.words, reason, self._can_park())
        known = self._wait
        if not (
            known and known.until and until <= known.until and replace(known, until=until, words=wait.words) == wait
        ):
            self._records.eventually(lambda: self._records.waits.put(wait))

    def _end_wait(self) -> None:
        if self._wait:
            self._records.eventually(lambda: self._records.waits.end(self._run.thread.id))


def can_be_budgeted(records: Records, model: Model) -> bool:
    return has_price(model) or records.spend.states_costs(model.provider_name)


def _if_ahead(time: float | None) -> float | None:
    return time if time and clock.wall_time() < time < 1e11 else None
