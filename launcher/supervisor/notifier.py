"""Runs the config's `notify` command when something waits for a person who is not watching."""

import logging
import subprocess
from contextlib import suppress

import trio

from launcher.config.settings import LiveSettings
from launcher.contract.events import EventKind
from launcher.contract.refusal import Refusal
from launcher.processes import run_program
from launcher.records import Records
from launcher.records.events import Entry

log = logging.getLogger(__name__)

UNSEEN_SECONDS = 1
"""A `send` or a `wait` that is watching has read its result by then."""
QUIET_SECONDS = 10
"""The pause after each notification. What comes up meanwhile goes into the next one."""
COMMAND_SECONDS = 10


async def notify_forever(records: Records, settings: LiveSettings) -> None:
    cursor = records.events.newest()
    with records.feed.watch() as watcher:
        while True:
            await watcher.wait()
            watcher.take()
            last = records.events.newest()
            await trio.sleep(UNSEEN_SECONDS)
            command = settings.current.config.notify
            entries, cursor = records.events.between(cursor, last) if command else [], last
            if command and (news := [text for entry in entries if (text := _news(records, entry))]):
                await _run([*command, summary(news)], settings)
                await trio.sleep(QUIET_SECONDS)


def summary(news: list[str]) -> str:
    """One printable line. It begins with a thread's name, which cannot begin with a dash."""
    first = "".join(character if character.isprintable() else " " for character in news[0][:300])
    return " ".join(first.split()) + (f" (and {len(news) - 1} more: see `mosaic inbox`)" if news[1:] else "")


def _news(records: Records, entry: Entry) -> str | None:
    with suppress(Refusal):  # The thread was removed.
        if entry.kind == EventKind.EGRESS_DENIED and entry.thread_id:
            name = records.threads.get(entry.thread_id).name
            return f"{name} was denied {entry.details['host']}. To allow it: {entry.details['fix']}"
        if entry.kind == EventKind.LONG_WAIT and entry.thread_id:
            return f"{records.threads.get(entry.thread_id).name} {entry.details['detail']}"
        if entry.kind == EventKind.MESSAGE and (message := records.messages.unseen(entry.details["message"])):
            return f"{message.sender.name}: {message.text[:300]}"
    return None


async def _run(argv: list[str], settings: LiveSettings) -> None:
    try:
        with trio.fail_after(COMMAND_SECONDS):
            (await run_program(argv, settings.current.environment)).check_returncode()
    except (OSError, subprocess.CalledProcessError, trio.TooSlowError) as error:
        log.warning("The notify command %s failed: %s", argv[0], type(error).__name__)
