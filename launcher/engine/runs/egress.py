"""A run's allowed hosts, and the record of those that it was denied."""

import shlex
from collections.abc import Mapping
from contextlib import suppress

from launcher.config.hosts import HostPort, parse_rules
from launcher.config.load import LiveSettings
from launcher.contract.events import EventKind
from launcher.contract.refusal import NotFound, StorageError
from launcher.engine.runs.run import Run
from launcher.gateway.egress.proxy import Proxy
from launcher.records import Records
from launcher.records.feed import Output
from launcher.records.threads import Thread

MAX_DENIALS = 100
"""This many denied hosts are recorded for each run, and each of them once."""


def record_denial(records: Records, thread: Thread, run: int | None, asked: HostPort, needed: HostPort) -> str:
    """Log it and make it a wish. Returns the command that would allow the host."""
    fix = f"mosaic allow {thread.name} {needed}"
    records.events.add(thread, run, EventKind.EGRESS_DENIED, host=asked.host, port=asked.port, fix=fix)
    records.wishes.add(thread, needed)
    return fix


def proxy_for(records: Records, run: Run, settings: LiveSettings) -> Proxy:
    def rules() -> list[HostPort]:
        return parse_rules([*run.plan.allow_hosts, *records.threads.get(run.thread.id).hosts])

    def denied(asked: HostPort, needed: HostPort) -> None:
        if asked not in run.denied and len(run.denied) < MAX_DENIALS:
            run.denied[asked] = needed
            with suppress(StorageError, NotFound):
                fix = record_denial(records, run.thread, run.id, asked, needed)
                if records.threads.get(run.thread.id).needs_setup:  # npm tries again for minutes, and says nothing.
                    text = f"mosaic: The set-up was denied {asked}. `{fix}` lets it through.\n"
                    records.feed.stream(Output(run.thread.id, "progress", {"text": text}))

    return Proxy(rules, denied, lambda: settings.current.environment)


def about_denials(denied: Mapping[HostPort, HostPort]) -> str:
    """Says how to allow them for the project. Package managers seldom show why a proxy refused them."""
    first = list(denied.items())[:5]
    hosts = ", ".join(
        str(asked) if asked.host == needed.host else f"{asked} (its address {needed.host} is not public)"
        for asked, needed in first
    )
    flags = " ".join(dict.fromkeys(f"--allow-host {shlex.quote(str(needed))}" for _, needed in first))
    return f"It was denied {hosts}. To allow that, run `mosaic init {flags}` in the repository."
