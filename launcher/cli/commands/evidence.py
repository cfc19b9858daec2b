"""Commands that run a project's check and its tests, to see what a change really does."""

from __future__ import annotations

from launcher.cli.command import THREAD, Args, Argument, UsageError, command, connect, flag
from launcher.cli.commands.projects import PROJECT, in_project
from launcher.cli.output import BOLD, GREEN, RED, YELLOW, note, print_json, say, table, write
from launcher.contract.phrases import some_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import Listener, views

_STYLES = {"weakened": RED, "tested": GREEN, "no-code": BOLD}


@command(
    "check",
    Argument("thread", metavar="THREAD", nargs="?"),
    flag("--branch", "check the branch by itself: the project's, or the one that THREAD would land on"),
    flag("--again", "run it even if its result is remembered"),
    PROJECT,
    example="mosaic check fix",
    prints="a Checked, or with `--branch` a CheckResult",
)
def check(args: Args) -> int:
    """Run the project's check on a fresh checkout of a thread's last commit.

    It runs in a new sandbox, without the agent's folder, its home or a model. Exits with 1 if the check fails.
    """
    if args.branch:
        result = in_project(args).check_branch(args.thread, again=args.again, listener=_output(args))
        return _show_check(args, result)
    if args.thread is None:
        raise UsageError("Name a thread, or give --branch. See `mosaic check --help`.")
    found = connect().check(args.thread, again=args.again, listener=_output(args))
    status = _show_check(args, found)
    for warning in () if args.json else found["warnings"]:
        note(warning)
    if files := found["uncommitted"]:
        note(f"Uncommitted work was not checked: {some_of(files, 20)}")
    return status


def _output(args: Args) -> Listener:
    def show(method: str, params: dict[str, str]) -> None:
        if method == "progress" and not args.json:
            write(params["text"].replace("\r\n", "\n").replace("\r", "\n"))

    return show


def _show_check(args: Args, found: views.CheckResult) -> int:
    if args.json:
        print_json(found)
    else:
        if found["remembered"] and found["log"]:
            _output(args)("progress", {"text": found["log"] + "\n"})
        tests = f", in {some_of(found['failing'])}" if found["failing"] else ""
        note(f"The check {'passed' if found['ok'] else 'failed'} on {found['commit'][:10]}{tests}.")
        if found["remembered"]:
            note("The result is remembered for these files, and --again runs it anew.")
        if found["logFile"] and not found["ok"]:
            note(f"Its log is in {found['logFile']}")
    return 0 if found["ok"] else 1


@command(
    "evidence",
    THREAD,
    flag("--mutants", "also wait for the mutants"),
    flag("--again", "run it anew even if it is on record"),
    example="mosaic evidence fix",
    prints="an Evidence",
)
def evidence(args: Args) -> None:
    """Show what a thread's change does to the tests, and what they show of it.

    The old tests are run on the new code, and the new tests on the old code, in fresh sandboxes.
    """
    from launcher.contract.evidence_words import as_lines

    found = connect().evidence(args.thread, mutants=args.mutants, again=args.again)
    if args.json:
        return print_json(found)
    verdict, *details = as_lines(found, 20)
    say(verdict, _STYLES.get(found["verdict"], YELLOW))
    for line in details:
        say(line)
    if found["log"]:
        say(f"The log of that run ends:\n{found['log']}")
    if not found["complete"]:
        note(f"Its mutants are still running. `mosaic evidence {args.thread} --mutants` waits for them.")
    return None


@command(
    "mutant",
    THREAD,
    Argument("file", metavar="FILE", help="from the top of the repository"),
    Argument("text", metavar="TEXT", verbatim=True, help="it has to occur once in the file"),
    Argument("replacement", metavar="REPLACEMENT", verbatim=True),
    example='mosaic mutant fix src/cart.py "total > limit" "total >= limit"',
    prints="a Mutant",
)
def mutant(args: Args) -> int:
    """Put a fault into a copy of a thread's change, and see which test notices.

    Exits with 1 unless a test kills it.
    """
    found = connect().mutant(args.thread, args.file, args.text, args.replacement)
    if args.json:
        print_json(found)
    elif found["outcome"] == "killed":
        say(f"Killed by {some_of(found['killedBy'])}.", GREEN)
    elif found["outcome"] == "survived":
        say("It survives: no test fails for it.", RED)
    else:
        say("It does not build, or its tests do not end, so it shows nothing. Try another replacement.", YELLOW)
    return 0 if found["outcome"] == "killed" else 1


@command("flakes", PROJECT, example="mosaic flakes", prints="a list of Flake")
def flakes(args: Args) -> None:
    """List the tests that have both failed and passed on one tree, in the last 30 days."""
    found = in_project(args).flakes()
    if args.json:
        return print_json(found)
    if not found:
        return note("No test has been seen to flake in this project.")
    rows = ((each["test"], each["failed"], each["passed"], each["at"][:10]) for each in found)
    return table(("TEST", "FAILED", "PASSED", "LAST SEEN"), rows)
