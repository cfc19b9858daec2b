"""Runs the config's `notify` command when something waits for a person who is not watching."""

import logging
import subprocess

import trio

from launcher.config.settings import Settings
from launcher.contract.refusal import Refusal
from launcher.records import Records
from launcher.records.feed import Notice

log = logging.getLogger(__name__)

UNSEEN_SECONDS = 1
"""A `send` or a `wait` that is watching has read its result by then."""
QUIET_SECONDS = 10
"""After each notification. What comes up meanwhile goes into the next."""
COMMAND_SECONDS = 10


async def notify_forever(records: Records, settings: Settings) -> None:
    with records.feed.watch_records() as watcher:
        while True:
            await watcher.wait()
            notices = watcher.take()
            await trio.sleep(UNSEEN_SECONDS)
            if (command := settings.config.notify) and (news := [*filter(None, (_news(records, n) for n in notices))]):
                await _run([*command, summary(news)], settings)
                await trio.sleep(QUIET_SECONDS)


def summary(news: list[str]) -> str:
    """One printable line. It begins with a thread's name, which cannot begin with a dash."""
    first = "".join(character if character.isprintable() else " " for character in news[0][:300])
    return " ".join(first.split()) + (f" (and {len(news) - 1} more: see `mosaic inbox`)" if news[1:] else "")


def _news(records: Records, notice: Notice) -> str | None:
    try:
        match notice.details:
            case {"kind": "egress-denied", "host": host, "fix": fix}:
                return f"{records.threads.get(notice.thread_id).name} was denied {host}. To allow it: {fix}"
            case {"message": int(number)} if notice.kind == "message" and (message := records.messages.unseen(number)):
                return f"{message.sender.name}: {message.text[:300]}"
    except Refusal:
        pass
    return None


async def _run(argv: list[str], settings: Settings) -> None:
    try:
        with trio.fail_after(COMMAND_SECONDS):
            await trio.run_process(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=settings.environment)
    except (OSError, subprocess.CalledProcessError, trio.TooSlowError) as error:
        log.warning("The notify command %s failed: %s", argv[0], type(error).__name__)
