"""Verbs for a client that shows the whole instance: what there is, and when some of it has changed."""

import trio

from launcher.config.settings import LiveSettings
from launcher.contract import views
from launcher.contract.params import Id, Params
from launcher.records import Records
from launcher.roles import role_names
from launcher.rpc.access import DEFAULT_PROJECT, Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.scheduler.needs import all_needs
from launcher.verbs.supervisor import Lifetime

_BURST_SECONDS = 0.1


class Follow(Params, frozen=True):
    after: Id


class OverviewVerbs:
    def __init__(self, settings: LiveSettings, records: Records, lifetime: Lifetime) -> None:
        self._settings = settings
        self._records = records
        self._lifetime = lifetime

    @verb("overview", Access.READ)
    async def overview(self, call: Call, params: Params) -> views.Overview:
        """The projects, harnesses and roles, how much waits for a person, and the event log's cursor."""
        config, records = self._settings.current.config, self._records
        names = dict.fromkeys([*config.projects, *records.threads.projects(), *records.tasks.projects()])
        return {
            "cursor": records.events.newest(),
            "projects": [self._project(name) for name in names or [DEFAULT_PROJECT]],
            "harnesses": list(config.harnesses),
            "roles": role_names(config.roles),
            "needs": len(all_needs(records, config)),
        }

    @verb("event.follow", Access.READ, waits=True, at_restart=AtRestart.REPEAT)
    async def follow(self, call: Call, params: Follow) -> None:
        """Notifies `changed` with the log's `cursor` and the `threads` that have changed since the cursor `after`, at
        once and then until the caller leaves. `threads` is null if anything may have changed, such as a task."""
        events, cursor = self._records.events, params.after
        with self._records.feed.watch() as watcher:
            while True:
                changed = {notice.thread_id for notice in watcher.take()}
                last = events.newest()
                is_lost = watcher.fell_behind or events.has_expired(cursor) or cursor > last
                changed |= {None} if is_lost else events.threads_between(cursor, last)
                cursor, watcher.fell_behind = last, False
                threads = [self._records.threads.by_id(thread_id) for thread_id in changed]
                names = [thread.name for thread in threads if thread] if all(threads) else None
                await call.notify("changed", cursor=cursor, threads=names)
                await self._lifetime.unless_over(watcher.wait)
                await trio.sleep(_BURST_SECONDS)

    def _project(self, name: str) -> views.Project:
        project = self._settings.current.config.project(name)
        return {
            "name": name,
            "repo": str(project.repo) if project.repo else None,
            "check": project.check,
            "launch": self._records.events.launch_switch(name),
        }
