"""`mosaic repair`."""

import json

from launcher import instance
from launcher.cli.command import Args, Argument, absolute, command
from launcher.cli.output import show
from launcher.contract.refusal import Code, Refusal


@command(
    "repair",
    Argument("--snapshot", metavar="FILE", type=absolute, help="restore this one, even over a sound database"),
    example="mosaic repair",
)
def repair(args: Args) -> None:
    """Restore a damaged database, adopt the threads on disk, and say what is lost.

    The damaged file is set aside, and no message runs again. With a sound database, it only adopts the folders
    that no thread owns. It needs no supervisor, and can be run again if it is cut off.
    """
    import subprocess

    argv = [*instance.REPAIR, instance.config_path(), *filter(None, [args.snapshot])]
    report = json.loads(subprocess.run(argv, stdout=subprocess.PIPE, cwd="/", check=False).stdout or "null")
    if report is None:
        raise Refusal(Code.UNAVAILABLE, "The repair was cut off. Run `mosaic repair` again.")
    if "error" in report:
        raise Refusal(report["error"]["code"], report["error"]["message"])
    lines = [report["damage"] or "The database is sound."]
    if report["setAside"]:
        lines.append(f"Restored {report['snapshot']}." if report["snapshot"] else "Began a new database.")
        lines.append(f"The old one and this report are in {report['setAside']}.")
    for title, key in (("Adopted", "adopted"), ("Dropped, because their folders are gone", "dropped")):
        lines += [f"{title}: {', '.join(report[key])}."] if report[key] else []
    for title, key in (("Lost", "lost"), ("Next", "next")):
        lines += [f"\n{title}:", *(f"- {text}" for text in report[key])] if report[key] else []
    show(args.json, report, "\n".join(lines if lines[1:] else [f"{lines[0]} Nothing was changed."]))
