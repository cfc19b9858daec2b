"""Runs the config's `notify` command when something waits for a person who is not watching."""

import logging
import subprocess
from collections.abc import Collection
from contextlib import suppress

import trio

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.contract.phrases import counted
from launcher.contract.refusal import NotFound, StorageError
from launcher.engine.views.needs import all_needs
from launcher.records import Records
from launcher.records.events import LoggedEvent
from launcher.records.messages import Message
from launcher.system.processes import run_program

log = logging.getLogger(__name__)

UNSEEN_SECONDS = 1
"""A `send` or a `wait` that is watching has read its result by then."""
QUIET_SECONDS = 10
"""The pause after each notification. What comes up meanwhile goes into the next one."""
COMMAND_SECONDS = 10


async def notify_forever(records: Records, settings: LiveSettings) -> None:
    cursor, told = records.events.newest(), _needs(records, settings)
    with records.feed.watch() as watcher:
        while True:
            await watcher.next_burst()
            last = records.events.newest()
            await trio.sleep(UNSEEN_SECONDS)
            command = settings.current.config.notify
            entries, cursor = records.events.between(cursor, last) if command else [], last
            before, told = told, _needs(records, settings)
            needs = [_told_as(need) for key, need in told.items() if key not in before]
            news = [text for entry in entries if (text := _news(records, entry, told.values()))]
            if command and (needs or news):
                await _run([*command, summary(needs + news, "needs" if needs[1:] else "inbox")], settings)
                await trio.sleep(QUIET_SECONDS)


def summary(news: list[str], rest_in: str = "inbox") -> str:
    """One printable line. It begins with a thread's name, which cannot begin with a dash."""
    first = "".join(character if character.isprintable() else " " for character in news[0][:300])
    return " ".join(first.split()) + (f" (and {len(news) - 1} more: see `mosaic {rest_in}`)" if news[1:] else "")


def _needs(records: Records, settings: LiveSettings) -> dict[object, views.Need]:
    """Each by a key that stays the same while it lasts. A budget's time moves on as the team's last turns end."""
    config = settings.current.config
    with suppress(StorageError):  # The database cannot be read.
        return {
            (
                need["thread"] or need["project"],
                need["kind"],
                need["question"],
                need["host"] or need["task"],
                need["kind"] != "budget" and need["at"],
            ): need
            for need in (all_needs(records, settings) if config.notify else [])
        }
    return {}


def _told_as(need: views.Need) -> str:
    if need["kind"] == "host":
        return f"{need['thread']} {need['text']}. To allow it: {need['command'].removesuffix(' --continue')}"
    return f"{need['thread'] or need['project']} {need['text'][:150]} ({need['command']})"


def _is_a_need(message: Message, needs: Collection[views.Need]) -> bool:
    """Whether the message says only what is told as a need."""
    kinds = {need["kind"] for need in needs if need["thread"] == message.sender.name}
    return (
        message.outcome is Outcome.ASKED
        or (message.outcome is Outcome.OVER_BUDGET and "budget" in kinds)
        or (message.outcome is Outcome.FAILED and bool(kinds & {"failed", "failed-landing", "stalled"}))
        or (not message.ok and bool(kinds & {"failed-turn", "cut-off"}))
    )


def _news(records: Records, entry: LoggedEvent, needs: Collection[views.Need]) -> str | None:
    with suppress(NotFound, StorageError):  # The thread was removed.
        if entry.kind == EventKind.LONG_WAIT and entry.thread_id:
            return f"{records.threads.get(entry.thread_id).name} {entry.details['detail']}"
        if entry.kind == EventKind.WORK_ENDED and (shift := records.shifts.of(project := entry.details["of"])):
            done = counted(records.tasks.count_done_since(project, shift.began), "task")
            left = records.tasks.count_to_do(project, shift.terms.tasks)
            return f"{project} has {done} done and {left} left, and its work has ended (mosaic report)"
        if entry.kind == EventKind.MESSAGE and (message := records.messages.unseen(entry.details["message"])):
            return None if _is_a_need(message, needs) else f"{message.sender.name}: {message.text[:300]}"
    return None


async def _run(argv: list[str], settings: LiveSettings) -> None:
    try:
        with trio.fail_after(COMMAND_SECONDS):
            (await run_program(argv, settings.current.environment)).check_returncode()
    except (OSError, subprocess.CalledProcessError, trio.TooSlowError) as error:
        log.warning("The notify command %s failed: %s", argv[0], type(error).__name__)
