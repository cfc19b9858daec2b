"""Verbs by which a person gives a thread a host, or takes one back."""

import shlex
from dataclasses import dataclass

from msgspec import field

from launcher.config.hosts import parse_rules
from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.params import OnThread
from launcher.contract.refusal import InvalidRequest, Refusal
from launcher.engine.scheduler.access import checked_hosts
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.records.wishes import Wish
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb


class Deny(OnThread, frozen=True):
    host: str
    team: bool = False


class Allow(Deny, frozen=True):
    continue_: bool = field(default=False, name="continue")


@dataclass(frozen=True)
class HostVerbs:
    settings: LiveSettings
    records: Records
    scheduler: Scheduler
    shown: Views

    @verb("thread.allow", Access.WRITE)
    async def allow(self, call: Call, params: Allow) -> views.Thread:
        """Lets the thread reach a host, at once and from now on. With `team`, its PM and all that the PM launches
        may. With `continue`, the agents that were denied it are told to try again, or else the one that is named."""
        records, (host,) = self.records, checked_hosts(params.host)
        thread = records.threads.named(params.thread)
        covered = self._team(thread) if params.team else [thread]
        with records.transaction():
            if params.team:
                records.threads.set_team_hosts(covered[0], [*covered[0].team_hosts, host])
            else:
                records.threads.set_hosts(thread, [*thread.allow_hosts, host])
            met = self._wishes_met_by(host, covered)
            for member, wish in met:
                records.wishes.remove(member, wish)
        if params.continue_:
            denied = {member.id: member for member, _ in met if not member.stopped}
            for member in denied.values() or [thread]:
                await self._tell_to_try_again(call, member, host)
        return await self.shown.thread(thread)

    @verb("thread.deny", Access.WRITE)
    async def deny(self, call: Call, params: Deny) -> views.Thread:
        """Takes back a host that was allowed, or takes one that the thread was denied off the needs. With
        `team`, for the thread's PM and all that it owns. Refuses if another entry would still allow the host."""
        records, (host,) = self.records, checked_hosts(params.host)
        thread = records.threads.named(params.thread)
        covered, rules = self._team(thread) if params.team else [thread], parse_rules([host])

        def without(entries: tuple[str, ...]) -> list[str]:
            return [entry for entry in entries if parse_rules([entry]) != rules]

        with records.transaction():
            if params.team:
                records.threads.set_team_hosts(covered[0], without(covered[0].team_hosts))
            for member in covered:
                records.threads.set_hosts(member, without(member.allow_hosts))
                self._check_not_allowed(records.threads.get(member.id), host)
                for place in rules:
                    records.wishes.dismiss(member, str(place))
            for member, wish in self._wishes_met_by(host, covered):
                records.wishes.dismiss(member, wish.host)
        return await self.shown.thread(thread)

    def _team(self, thread: Thread) -> list[Thread]:
        """The PM comes first."""
        leader = self.records.threads.get(thread.owner_id or thread.id)
        return [leader, *self.records.threads.owned_by(leader)]

    def _wishes_met_by(self, host: str, threads: list[Thread]) -> list[tuple[Thread, Wish]]:
        rules = parse_rules([host])
        return [(each, wish) for each in threads for wish in self.records.wishes.open(each) if wish.is_met_by(rules)]

    def _check_not_allowed(self, thread: Thread, host: str) -> None:
        """A person who has denied a host must be able to rely on that."""
        configured = self.settings.current.config.project(thread.project).sandbox.allow_hosts
        for entries, advice in (
            (configured, "Take that out of the config's allowHosts."),
            (thread.team_hosts, "Use `mosaic deny {} {} --team`."),
            (thread.allow_hosts, "Use `mosaic deny {} {}`."),
        ):
            for entry in entries:
                if any(Wish(str(place), "").is_met_by(parse_rules([entry])) for place in parse_rules([host])):
                    why = f"{thread.name} would still reach {host}, by the entry {entry}."
                    raise InvalidRequest(f"{why} {advice.format(thread.name, shlex.quote(entry))}")

    async def _tell_to_try_again(self, call: Call, thread: Thread, host: str) -> None:
        text = f"The person has now allowed {host}. Try again what failed for want of it, and finish your work."
        try:
            message = await self.scheduler.follow_up(thread, text)
        except Refusal as refusal:
            raise Refusal.of(refusal.code, f"The host is allowed, but {thread.name} was not told: {refusal}") from None
        await call.note(f"{thread.name} was told to try again. `mosaic wait {message}` shows its answer.")
