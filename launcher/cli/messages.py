"""Commands that talk to an agent."""

from __future__ import annotations

import sys

from launcher.cli.command import THREAD, Args, Argument, command, connect, flag
from launcher.cli.output import BOLD, DIM, note, print_json, say, show, write
from launcher.cli.tool_calls import show_call
from launcher.client import Client
from launcher.contract.refusal import Code, Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.client import views

MAX_TEXT_BYTES = 4 << 20

NO_WAIT = flag("--no-wait", "print the message's id and return at once")


class Answer:
    """Shows a turn as it happens: what the agent says on stdout, its tool calls on stderr."""

    def __init__(self, as_json: bool) -> None:
        self.message: int | None = None
        self._as_json = as_json
        self._said: list[str] = []
        """Since the last tool call."""
        self._before: list[str] = []

    def __call__(self, method: str, params: dict[str, Any]) -> None:
        if method == "accepted":
            self.message = params["message"]
        elif method == "note":
            note(params["text"])
        elif method == "text" and not self._as_json and params["text"]:
            self._said.append(params["text"])
            write(params["text"])
        elif method == "tool" and not self._as_json:
            self._end_line()
            write(f"  {params['name']}: {params['summary']}\n", sys.stderr, DIM)

    def finish(self, result: views.Result) -> int:
        self._end_line()
        if self._as_json:
            print_json(result)
        elif not result["ok"]:
            write(result["text"] + "\n", sys.stderr)
        elif not "".join("".join(self._before).split()).endswith("".join(result["text"].split())):
            say(result["text"])  # We joined late, or fell behind.
        return 0 if result["ok"] else 1

    def _end_line(self) -> None:
        if self._said and not self._said[-1].endswith("\n"):
            write("\n")
        self._before += self._said
        self._said.clear()


def read_text(argument: str) -> str:
    """The message, refused here if it is unfit, before any thread is made for it."""
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1) if argument == "-" else argument.encode(errors="surrogateescape")
    if len(data) > MAX_TEXT_BYTES:
        raise Refusal(Code.TOO_LARGE, "The message is over 4 MiB. Put it in a file in the workspace.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError as error:
        raise Refusal(Code.INVALID_REQUEST, f"The message is not UTF-8 text: {error}.") from None
    if not text.strip():
        raise Refusal(Code.INVALID_REQUEST, "The message is empty.")
    return text


def deliver(client: Client, args: Args, text: str) -> int:
    if args.no_wait:
        message = client.send(args.thread, text)
        show(args.json, {"message": message}, str(message))
        return 0
    answer = Answer(args.json)
    try:
        return answer.finish(client.ask(args.thread, text, answer))
    except KeyboardInterrupt:
        if answer.message is None:
            raise
    client.close()
    with connect() as fresh:
        return answer.finish(fresh.cancel(answer.message))


@command(
    "send",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True, help="the message, or - to read it from stdin"),
    NO_WAIT,
    example='mosaic send fix "Now add a test for it"',
)
def send(args: Args) -> int:
    """Send a message and stream the answer.

    Starts the thread's run if none is up. Ctrl-C interrupts the turn.
    """
    text = read_text(args.text)
    return deliver(connect(), args, text)


@command("wait", Argument("message", metavar="MESSAGE", type=int), example="mosaic wait 17")
def wait(args: Args) -> int:
    """Show a message's result, now or when it comes.

    Outlasts restarts of the supervisor. Ctrl-C stops waiting, and the turn goes on.
    """
    answer = Answer(args.json)
    return answer.finish(connect().wait(args.message, answer))


@command(
    "log",
    THREAD,
    flag("--follow", "wait for more", "-f"),
    flag("--tools", "show the agent's tool calls too, each with its input and the end of its output"),
    example="mosaic log fix --tools -f",
)
def log(args: Args) -> None:
    """Show a thread's conversation, oldest first.

    With both --follow and --json, prints one JSON value for each message or tool call.
    """
    client = connect()
    rows = (client.log_with_tools if args.tools else client.log)(
        args.thread, follow=args.follow, mark_seen=not args.json
    )
    if args.json and not args.follow:
        return print_json(list(rows))
    for row in rows:
        if args.json:
            print_json(row)
            sys.stdout.flush()
        elif row["class"] == "TOOL":
            show_call(row)
        else:
            show_row(row)
    return None


@command("inbox", example="mosaic inbox")
def inbox(args: Args) -> None:
    """Show the answers and failures that no one has seen. They then count as seen."""
    rows = list(connect().inbox())
    if args.json:
        return print_json(rows)
    for row in rows:
        show_row(row)
    return None if rows else note("Nothing is unread.")


def show_row(row: views.LogRow) -> None:
    reply = f" to {row['replyTo']}" if row["replyTo"] else ""
    say(f"{row['id']}  {row['at']}  {row['from']} -> {row['to']}  {row['class']}{reply}", BOLD)
    # Indented, so that no line of it can pass for a heading.
    say("".join(f"    {line}\n" for line in row["text"].rstrip("\n").split("\n")) + "\n")
