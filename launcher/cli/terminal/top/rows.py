"""The table's rows: their order, and what each cell says."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import psutil
from rich.text import Text

from launcher.cli.terminal.conversation import plain
from launcher.client import views
from launcher.client.display.figures import age_text, context_bar, cost_text, count_text, tokens_text

COLUMNS = (
    "Thread",
    "State",
    "Task",
    "Turn",
    "Queue",
    "New",
    "CPU",
    "Memory",
    "Tokens",
    "Cost",
    "Context",
    "Compactions",
)
ONLY_WHEN_WIDE = ("Task", "CPU", "Memory", "Tokens")
WIDE = 110

_STATE_STYLES = {"busy": "bold green", "idle": "green", "queued": "yellow", "starting": "yellow", "failed": "bold red"}


@dataclass(frozen=True)
class Load:
    cpu_percent: float
    memory_bytes: int


def waits_text(threads: Iterable[views.Thread]) -> str:
    """The providers that threads wait for, each with the local time at which the first of them goes on."""
    waits = sorted(filter(None, (thread["waiting"] for thread in threads)), key=lambda wait: wait["until"])
    soonest = {wait["provider"]: datetime.fromisoformat(wait["until"]).astimezone() for wait in reversed(waits)}
    return "".join(f", waiting for {provider} until {until:%a %H:%M:%S}" for provider, until in soonest.items())


def cells(branch: str, thread: views.Thread, load: Load | None) -> dict[str, Text]:
    began = thread["turnStarted"]
    name = thread["name"] if len(thread["name"]) <= 18 else f"{thread['name'][:17]}…"
    texts = (
        branch + name,
        _state(thread),
        (thread["task"] or "")[:12],
        age_text((datetime.now(UTC) - datetime.fromisoformat(began)).total_seconds()) if began else "",
        str(thread["queue"] or ""),
        str(thread["unread"] or ""),
        f"{load.cpu_percent:.0f}%" if load else "",
        f"{load.memory_bytes >> 20}M" if load else "",
        tokens_text(thread["usage"]),
        cost_text(thread["usage"]),
        context_bar(thread["context"]),
        count_text(thread["compactions"]),
    )
    styles = {"State": _STATE_STYLES.get(thread["state"], "dim"), "New": "bold magenta"}
    return {column: plain(text, styles.get(column, "")) for column, text in zip(COLUMNS, texts, strict=True)}


def is_landing(thread: views.Thread) -> bool:
    return thread["landing"] is not None and thread["landing"]["state"] not in views.ENDED_LANDING_STATES


def _state(thread: views.Thread) -> str:
    """Between turns, what a thread waits for says more than that it is idle."""
    if thread["waiting"]:
        return "waiting"
    if thread["questions"] and not thread["turnStarted"]:
        return "asking"
    if (landing := thread["landing"]) and is_landing(thread) and not thread["turnStarted"]:
        if landing["state"] == "proposed":
            return "proposed"
        return "review" if landing["state"] in ("in-review", "needs-approval") else "landing"
    return thread["state"]


def loads(runners: Iterable[int]) -> dict[int, Load]:
    """Returns the CPU and memory use of the processes below each runner, by the runner's pid.

    CPU use is measured since the previous call, which works because psutil caches its `Process` objects.
    """
    children = defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            children[process.ppid()].append(process)
    found = {}
    for runner in runners:
        family, cpu, memory = list(children[runner]), 0.0, 0
        for process in family:
            family += children[process.pid]
            with suppress(psutil.Error):
                cpu, memory = cpu + process.cpu_percent(), memory + process.memory_info().rss
        found[runner] = Load(cpu, memory)
    return found
