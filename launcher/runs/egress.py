"""A run's allowed hosts, and the record of those that it was denied."""

from contextlib import suppress

from launcher.config.hosts import Place, parse_rules
from launcher.config.settings import LiveSettings
from launcher.contract.events import EventKind
from launcher.contract.refusal import Refusal
from launcher.gateway.proxy import Proxy
from launcher.records import Records
from launcher.runs.run import Run

MAX_DENIALS = 100
"""This many denied hosts are recorded for each run, and each of them once."""


def proxy_for(records: Records, run: Run, settings: LiveSettings) -> Proxy:
    recorded: set[Place] = set()

    def rules() -> list[Place]:
        return parse_rules([*run.plan.allow_hosts, *records.threads.get(run.thread.id).allow_hosts])

    def denied(asked: Place, needed: Place) -> None:
        if asked not in recorded and len(recorded) < MAX_DENIALS:
            recorded.add(asked)
            with suppress(Refusal):
                fix = f"mosaic allow {run.thread.name} {needed}"
                records.events.add(
                    run.thread, run.id, EventKind.EGRESS_DENIED, host=asked.host, port=asked.port, fix=fix
                )

    return Proxy(rules, denied, lambda: settings.current.environment)
