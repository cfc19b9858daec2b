"""Commands that talk to an agent, show what was said, and settle what it waits for."""

from __future__ import annotations

import os
import sys

from launcher.cli.command import THREAD, Args, Argument, absolute, command, connect, flag
from launcher.cli.output import BOLD, CYAN, DIM, RED, note, notes, print_json, say, show, write
from launcher.client import Client, Files
from launcher.client.display.figures import whose
from launcher.client.display.message_words import moment_of, text_of
from launcher.client.display.tool_input import readable_input
from launcher.contract.attachments import MAX_BYTES, check_files
from launcher.contract.refusal import InvalidRequest, TooLarge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.client import views

MAX_TEXT_BYTES = 4 << 20

NO_WAIT = flag("--no-wait", "print the message's id and return at once")
FILE = Argument(
    "--file",
    metavar="PATH",
    type=absolute,
    action="append",
    help="attach a file or an image; may be repeated, up to 10 MiB in all",
)


class Answer:
    """Shows a turn as it happens: what the agent says on stdout, its tool calls on stderr."""

    def __init__(self, as_json: bool) -> None:
        self.message: int | None = None
        self._as_json = as_json
        self._said: list[str] = []
        """What the agent has said since its last tool call."""
        self._before: list[str] = []
        self._step: object = None

    def __call__(self, method: str, params: dict[str, Any]) -> None:
        if method == "accepted":
            self.message = params["message"]
        elif method == "note":
            self._end_line()
            note(params["text"])
        elif method == "text" and not self._as_json and params["text"]:
            if self._step != (step := (params["turn"], params["step"])) and self._said:
                self._end_line()
                write("\n")
            self._step = step
            self._said.append(params["text"])
            write(params["text"])
        elif method == "text_withdrawn" and not self._as_json:
            self._end_line()
            note("That reply broke off, and the model begins again.")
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
        raise TooLarge("The message is over 4 MiB. Put it in a file in the workspace.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError as error:
        raise InvalidRequest(f"The message is not UTF-8 text: {error}.") from None
    if not text.strip():
        raise InvalidRequest("The message is empty.")
    return text


def read_files(paths: list[str] | None) -> Files:
    """The attachments, refused here if they are unfit, before any thread is made for them."""
    files: list[tuple[str, bytes]] = []
    for path in paths or ():
        try:
            with open(path, "rb") as file:
                files.append((os.path.basename(path), file.read(MAX_BYTES + 1)))
        except OSError as error:
            problem = f"Cannot attach {path}: {error.strerror}. --file takes a file that you can read."
            raise InvalidRequest(problem) from None
        check_files([(name, len(data)) for name, data in files])
    return files


def deliver(client: Client, args: Args, text: str, files: Files = (), now: bool = False) -> int:
    if args.no_wait:
        accepted: views.Accepted = (
            client.steer(args.thread, text, files=files)
            if now
            else {"message": client.send(args.thread, text, files=files)}
        )
        if "note" in accepted:
            note(accepted["note"])
        show(args.json, accepted, str(accepted["message"]))
        return 0
    answer = Answer(args.json)
    try:
        return answer.finish(client.ask(args.thread, text, answer, now=now, files=files))
    except KeyboardInterrupt:
        if answer.message is None:
            raise
    client.close()
    with connect() as fresh:
        if fresh.thread(args.thread)["questions"]:  # The person wants the terminal back, to answer in.
            note(f"The request stays open. After you answer, `mosaic wait {answer.message}` shows its result.")
            return 130
        return answer.finish(fresh.cancel(answer.message))


@command(
    "send",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True, help="the message, or - to read it from stdin"),
    flag("--now", "steer the turn under way: the model gets the message in its next request"),
    FILE,
    NO_WAIT,
    example='mosaic send fix "Now add a test for it"',
    prints="a Result, or with `--no-wait` an Accepted",
)
def send(args: Args) -> int:
    """Send a message and stream the answer.

    A thread that sleeps or is stopped starts again. Ctrl-C interrupts the turn, unless the agent waits for an answer.
    """
    text, files = read_text(args.text), read_files(args.file)
    return deliver(connect(), args, text, files, args.now)


@command("cancel", Argument("message", metavar="MESSAGE", type=int), example="mosaic cancel 17", prints="a Result")
def cancel(args: Args) -> int:
    """Take back a message that is queued, or interrupt its turn.

    Whoever waits for it gets the result `interrupted`. The status is 1 if the message had ended in another way.
    """
    result = connect().cancel(args.message)
    if result["outcome"] == "interrupted":
        show(args.json, result, f"Message {args.message} is cancelled.")
        return 0
    ended = f"Message {args.message} had already ended as {result['outcome']}."
    show(args.json, result, f"{ended} `mosaic wait {args.message}` shows its result.")
    return 1


@command("wait", Argument("message", metavar="MESSAGE", type=int), example="mosaic wait 17", prints="a Result")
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
    flag("--tools", "show the agent's tool calls too, and all that it wrote between them"),
    example="mosaic log fix --tools -f",
    prints="a list of LogRow, and with `--tools` also of ToolCall and Passage",
)
def log(args: Args) -> None:
    """Show a thread's conversation, oldest first.

    With both --follow and --json, prints one JSON value for each row.
    """
    client = connect()
    if not args.json and (origin := client.thread(args.thread)["forkedFrom"]):
        advice = (
            "which was removed" if origin["removed"] else f"and `mosaic log {origin['thread']}` has what came before"
        )
        note(f"{args.thread} is a fork of {origin['thread']} {moment_of(origin)}, {advice}.")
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
        elif row["class"] == "TEXT":
            say(f"  {row['at']}  turn {row['turn']}  says", CYAN)
            say(_marked("    ", row["text"].split("\n")) + "\n")
        else:
            show_row(row)
    return None


@command("inbox", example="mosaic inbox", prints="a list of LogRow")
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
    say(_marked("    ", text_of(row).rstrip("\n").split("\n")) + "\n")


HOST = Argument("host", metavar="HOST")
TEAM = flag("--team", "for the thread's PM and all that the PM launches")


@command(
    "needs",
    Argument("--project", metavar="P", help="only this project's"),
    example="mosaic needs",
    prints="a list of Need",
)
def needs(args: Args) -> None:
    """List all that waits for you, oldest first, each with the commands that settle it.

    That is questions, denied hosts, spent budgets, turns and threads that have failed, changes that wait for approval
    or cannot land, and whatever else holds the work up.
    """
    from launcher.client.display.needs import commands_for

    found = connect().needs(args.project)
    if args.json:
        return print_json(found)
    for need in found:
        # Indented, so that no line of an agent's can pass for a heading or a command.
        say(f"{need['at']}  {whose(need)} {need['text']}".replace("\n", "\n    | "))
        for line in commands_for(need):
            say(f"    {line}", BOLD)
    return None if found else note("Nothing waits for you.")


@command(
    "answer",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True, help="the answer, or - to read it from stdin"),
    Argument("--question", metavar="ID", type=int, help="which one, if the thread has several"),
    example='mosaic answer fix "Keep the old name"',
    prints="a Thread",
)
def answer(args: Args) -> None:
    """Answer an agent's question, so that it goes on.

    Its final words are the result of the request that it was working on.
    """
    text = read_text(args.text)
    thread = connect().answer(args.thread, text, question=args.question, listener=notes)
    at_rest = thread["state"] in ("stopped", "failed")
    show(args.json, thread, "The answer is kept." if at_rest else f"{args.thread} goes on with the answer.")


@command(
    "allow",
    THREAD,
    HOST,
    flag("--continue", "also tell the agent to try again"),
    TEAM,
    example="mosaic allow fix @python --continue",
    prints="a Thread",
)
def allow(args: Args) -> None:
    """Let a thread reach a host, at once.

    HOST is a name, *.suffix, host:port, or one of @python, @npm, @rust, @go and @github.
    """
    thread = connect().allow(args.thread, args.host, team=args.team, go_on=getattr(args, "continue"), listener=notes)
    show(args.json, thread, f"{_whom(args)} may reach {args.host}.")


@command("deny", THREAD, HOST, TEAM, example="mosaic deny fix telemetry.example.com", prints="a Thread")
def deny(args: Args) -> None:
    """Take a host back from a thread, or take a host or a provider's tool that it was denied off `needs`.

    Connections to the host that are open are cut.
    """
    show(args.json, connect().deny(args.thread, args.host, team=args.team), f"{_whom(args)} may not reach {args.host}.")


def _whom(args: Args) -> str:
    return f"The team of {args.thread}" if args.team else str(args.thread)


OUTPUT_LINES = 10
"""How many of an output's last lines are shown. --json has all that was kept."""


def show_call(call: views.ToolCall) -> None:
    name = " ".join(call["name"].split())
    say(f"  {call['at']}  turn {call['turn']}  {name}  {call['state']}", RED if call["state"] == "failed" else CYAN)
    # Each line has a mark before it, so that none can pass for a heading, and no output for a command.
    say(_marked("    > ", readable_input(call["input"]).split("\n")))
    if output := (call["output"] or "").rstrip():
        lines = output.split("\n")
        say(_marked("    | ", ["[...]"] * (len(lines) > OUTPUT_LINES) + lines[-OUTPUT_LINES:]), DIM)
    say("")


def _marked(mark: str, lines: list[str]) -> str:
    return "".join(f"{mark}{line}\n" for line in lines)
