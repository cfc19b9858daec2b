"""The `mosaic` command: a thin client of the socket.

A quick command's time is mostly imports. So modules are loaded only until the chosen command is found, only its parser
is built, and whatever draws or scans is imported by the command that needs it.
"""

import gc
import os
import sys
from contextlib import suppress

from launcher import __version__
from launcher.cli.command import UsageError, all_commands, find_command, overview, parse, unforeseen
from launcher.cli.output import note, print_json
from launcher.contract.refusal import Refusal


def main(argv: list[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from launcher.cli.completion import complete

        complete()
    words = sys.argv[1:] if argv is None else argv
    as_json = "--json" in words[: words.index("--") if "--" in words else None]
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `mosaic log fix | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Refusal as refusal:
        return _refuse(refusal, as_json)
    except Exception as error:
        return _refuse(unforeseen(error), as_json)


def _dispatch(words: list[str]) -> int:
    match words:
        case [] | ["-h" | "--help" | "help"]:
            print(overview())
            return 0 if words else 2
        case ["--version"]:
            print(f"mosaic {__version__}")
            return 0
        case ["help", *name]:
            return _dispatch([*name, "--help"])
        case ["fleet", verb, *rest] if not verb.startswith("-"):
            return _dispatch([f"fleet {verb}", *rest])
        case ["fleet", *rest]:
            print(overview(fleet=True))
            return 0 if rest else 2
        case [name, *rest] if chosen := find_command(name):
            return chosen.run(parse(chosen, rest)) or 0
    import difflib

    near = difflib.get_close_matches(words[0], all_commands(), n=2)
    hint = f"Did you mean {' or '.join(near)}?" if near else "`mosaic --help` lists them."
    raise UsageError(f"There is no command {words[0]!r}. {hint}")


def _refuse(refusal: Refusal, as_json: bool) -> int:
    if as_json:
        print_json({"error": {"code": refusal.code, "message": str(refusal)}})
    else:  # The log of a failed set-up was printed as it came.
        note(f"{' '.join(refusal.message.splitlines())} ({refusal.code})")
    return 2 if isinstance(refusal, UsageError) else 1


def run() -> None:
    """The console script. It skips the interpreter's shutdown, which would add a tenth to a quick command's time."""
    gc.set_threshold(100_000)  # Looking for garbage would be a third of the time that a large library takes to import.
    status = main()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
