"""Commands for what waits for a person."""

from launcher.cli.command import THREAD, Args, Argument, command, connect
from launcher.cli.messages import read_text
from launcher.cli.output import show


@command(
    "answer",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True, help="the answer, or - to read it from stdin"),
    Argument("--question", metavar="ID", type=int, help="which one, if the thread has several"),
    example='mosaic answer fix "Keep the old name"',
)
def answer(args: Args) -> None:
    """Answer an agent's question, so that it goes on.

    Its final words are the result of the request that it was working on.
    """
    text = read_text(args.text)
    thread = connect().answer(args.thread, text, question=args.question)
    at_rest = thread["state"] in ("stopped", "failed")
    then = f"gets the answer after `mosaic resume {args.thread}`" if at_rest else "goes on with the answer"
    show(args.json, thread, f"{args.thread} {then}.")
