"""Commands on a fleet. Temporal's SDK is imported only when one of them runs."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable

from launcher.cli.command import THREAD, Args, Argument, command, connect, flag
from launcher.cli.commands.clones import FALSE_ALARM, STAT, show_diff
from launcher.cli.commands.messages import NO_WAIT, Answer, read_text
from launcher.cli.commands.sessions import show_sessions
from launcher.cli.commands.threads import FIRST_MESSAGE, NEW_THREAD, show_thread
from launcher.cli.output import note, print_json, show, table
from launcher.contract.refusal import Unavailable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.fleet.client import Fleet

ADDRESS = Argument(
    "--address", metavar="ADDR", help="Temporal's address; by default from Temporal's config, else localhost:7233"
)


def require_extra() -> None:
    import importlib.util

    if importlib.util.find_spec("temporalio") is None:
        raise Unavailable("The fleet is an extra. In Mosaic's checkout, run: uv tool install --force '.[fleet]'")


def _with_fleet(args: Args, action: Callable[[Fleet], Awaitable[Any]]) -> Any:
    require_extra()
    import asyncio

    from launcher.fleet import client

    async def run() -> Any:
        return await action(client.Fleet(await client.connect(args.address), note))

    return asyncio.run(run())


def _deliver(args: Args, text: str) -> int:
    sent = _with_fleet(args, lambda fleet: fleet.send(args.thread, text))
    if args.no_wait:
        show(args.json, sent, sent["message"])
        return 0
    try:
        return Answer(args.json).finish(_with_fleet(args, lambda fleet: fleet.wait(sent["message"])))
    except KeyboardInterrupt:
        note(f"The turn goes on. `mosaic fleet wait {sent['message']}` gives its result.")
        raise


@command(
    "fleet worker",
    ADDRESS,
    Argument("--name", metavar="HOST", required=True, help="this machine's name in the fleet; keep it the same"),
    example="mosaic fleet worker --address temporal.internal:7233 --name build-1",
    prints="its `host`, as soon as it takes work",
)
def worker(args: Args) -> None:
    """Run a worker in the foreground, so that a fleet can use this machine."""
    require_extra()
    import asyncio

    from launcher.fleet.worker import work

    def ready() -> None:
        show(args.json, {"host": args.name}, f"{args.name} takes work.")
        sys.stdout.flush()

    connect().close()
    asyncio.run(work(args.address, args.name, ready))


@command(
    "fleet start",
    THREAD,
    Argument("--repo", metavar="URL", required=True),
    *NEW_THREAD,
    FIRST_MESSAGE,
    NO_WAIT,
    ADDRESS,
    example='mosaic fleet start fix --repo https://git.example.org/app -m "Fix the failing test"',
    prints="what `start` prints, with `host`",
)
def start(args: Args) -> int:
    """Create a thread on a host with room. It stays on that host."""
    require_extra()
    from launcher.fleet.client import check_message
    from launcher.fleet.host import START_OPTIONS

    text = None if args.message is None else read_text(args.message)
    check_message(text or "")
    thread = _with_fleet(
        args, lambda fleet: fleet.start(args.thread, {key: getattr(args, key) for key in START_OPTIONS})
    )
    if text is not None:
        return _deliver(args, text)
    show_thread(args, thread)
    return 0


@command(
    "fleet send",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True),
    NO_WAIT,
    ADDRESS,
    example='mosaic fleet send fix "Add a test"',
    prints="what `send` prints. A message's id looks like `fix:3`",
)
def send(args: Args) -> int:
    """Send a fleet thread a message, and show its answer once it is complete."""
    return _deliver(args, read_text(args.text))


@command(
    "fleet wait", Argument("message", metavar="MESSAGE"), ADDRESS, example="mosaic fleet wait fix:3", prints="a Result"
)
def wait(args: Args) -> int:
    """Show a fleet message's result, now or when it comes."""
    return Answer(args.json).finish(_with_fleet(args, lambda fleet: fleet.wait(args.message)))


@command(
    "fleet ls",
    Argument("--project", metavar="P"),
    ADDRESS,
    example="mosaic fleet ls",
    prints="a list of Thread, each with `host`",
)
def ls(args: Args) -> None:
    """List the fleet's threads with their hosts."""
    from launcher.client.display.figures import count_text

    threads = _with_fleet(args, lambda fleet: fleet.threads())
    threads = [each for each in threads if args.project in (None, each.get("project", args.project))]
    if args.json:
        return print_json(threads)
    return table(
        ("THREAD", "HOST", "STATE", "COMPACTIONS", "NOTE"),
        (
            (
                t["name"],
                t["host"],
                t["state"],
                count_text(t["compactions"]) if "compactions" in t else None,
                t["why"] or "",
            )
            for t in threads
        ),
    )


@command(
    "fleet sessions", THREAD, ADDRESS, example="mosaic fleet sessions fix", prints="a list of Session, each with `host`"
)
def sessions(args: Args) -> None:
    """List a fleet thread's sessions with their compaction counts."""
    show_sessions(args, _with_fleet(args, lambda fleet: fleet.sessions(args.thread)))


@command("fleet stop", THREAD, ADDRESS, example="mosaic fleet stop fix", prints="a Thread, with `host`")
def stop(args: Args) -> None:
    """Stop a fleet thread."""
    show_thread(args, _with_fleet(args, lambda fleet: fleet.stop(args.thread)))


@command("fleet diff", THREAD, STAT, ADDRESS, example="mosaic fleet diff fix --stat", prints="a Diff, with `host`")
def diff(args: Args) -> None:
    """Show what `fleet push` would deliver, then the uncommitted work."""
    show_diff(args, _with_fleet(args, lambda fleet: fleet.diff(args.thread, args.stat)))


@command("fleet push", THREAD, FALSE_ALARM, ADDRESS, example="mosaic fleet push fix", prints="a Pulled, with `host`")
def push(args: Args) -> None:
    """Have a thread's host push its commits to the branch mosaic/THREAD of its source."""
    pushed = _with_fleet(args, lambda fleet: fleet.push(args.thread, args.false_alarm))
    show(args.json, pushed, f"{pushed['branch']} in {pushed['repo']} is at {pushed['tip'][:10]}.")
    if behind := [*pushed["uncommitted"][:20], *pushed["elsewhere"]]:
        note(f"This stays behind: {', '.join(behind)}")


@command(
    "fleet rm",
    THREAD,
    flag("--force", "even if it is running or holds work"),
    ADDRESS,
    example="mosaic fleet rm fix",
    prints="`removed`, with `host`",
)
def rm(args: Args) -> None:
    """Delete a stopped fleet thread, unless it holds work that was not pushed."""
    show(args.json, _with_fleet(args, lambda fleet: fleet.remove(args.thread, args.force)), f"Removed {args.thread}.")
