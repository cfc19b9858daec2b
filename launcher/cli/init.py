"""`mosaic init`."""

import json
import os
import sys
from functools import partial

from launcher.cli.command import Args, Argument, command, connect, flag
from launcher.cli.output import BOLD, note, print_json, say, write


@command(
    "init",
    flag("--yes", "write the entry without asking", "-y"),
    Argument("--project", metavar="P", help="its name; by default that of the repository's folder"),
    Argument("--allow-host", metavar="HOST", action="append", help="let its agents reach this too; may be repeated"),
    Argument("--copy", metavar="FILE", action="append", help="give agents this untracked file; may be repeated"),
    example="cd ~/code/app && mosaic init",
)
def init(args: Args) -> int:
    """Set up the repository around this folder as a project.

    Proposes its set-up, hosts and toolchains from its lock files, shows that, and asks before it writes the config.
    It runs none of the repository's code, and is safe to run again. With --json it writes only with --yes.
    """
    propose = partial(connect().init, os.getcwd(), allow_hosts=args.allow_host or ())
    copy = args.copy or []
    proposal = propose(project=args.project, copy=copy, write=args.yes)
    if args.json:
        print_json(proposal)
        return 0
    for text in proposal["notes"]:
        note(text)
    say(f"projects.{proposal['project']} in {proposal['config']}:", BOLD)
    say(json.dumps(proposal["entry"], indent=2, ensure_ascii=False))
    if proposal["changes"] and not args.yes:
        if not _agrees("Write this?"):
            say("Nothing was written. `mosaic init --yes` does not ask.")
            return 1
        copy += [name for name in proposal["notCopied"] if _agrees(f"Let every agent read {name}?")]
        propose(project=proposal["project"], copy=copy, write=True)
    done = "Written." if proposal["changes"] else "The config has all this already."
    say(f'{done} Next: mosaic start NAME -m "What to do"')
    return 0


def _agrees(question: str) -> bool:
    write(f"{question} [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
