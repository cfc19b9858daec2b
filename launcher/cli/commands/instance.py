"""Commands on the instance as a whole: its supervisor, its health and its disk."""

from __future__ import annotations

import json
import os
import sys

from launcher.cli.command import Args, Argument, absolute, command, connect, flag
from launcher.cli.output import GREEN, RED, YELLOW, note, notes, print_json, say, show, table, write
from launcher.client import Client, NotRunning, versions
from launcher.client.display.figures import size_text
from launcher.contract.refusal import Refusal, Unavailable
from launcher.system import instance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


@command("serve", example="mosaic serve", prints=None)
def serve(args: Args) -> None:
    """Run the supervisor in the foreground.

    Other commands start one in the background when they need it. SIGTERM or Ctrl-C shuts it down.
    """
    os.execv(instance.SUPERVISOR[0], [*instance.SUPERVISOR, instance.config_path(), *["--json"] * args.json])


@command("reload", example="ANTHROPIC_API_KEY=... mosaic reload", prints="a Supervisor")
def reload(args: Args) -> None:
    """Hand the supervisor the keys and PATH of this environment, and have it read its files again.

    An edit of the config itself needs no reload.
    No turn is interrupted. A running thread keeps its old settings until it starts again.
    """
    client = connect()
    already_said = set(client.warnings)
    client.on_warning = lambda _: None  # The reload's own warnings or its error say the same again.
    status = client.reload()
    for warning in status["warnings"]:
        if warning not in already_said:
            note(warning)
    show(args.json, status, f"Reloaded {status['config']}.")


@command(
    "restart",
    flag("--now", "do not wait; turns that are under way are cut off"),
    example="mosaic restart",
    prints="a Restarted",
)
def restart(args: Args) -> None:
    """Let the installed version take over from the running supervisor, without failing a turn.

    No new turn starts. Each turn is parked at its next model request, or else waited for. Ctrl-C calls it off.
    """
    try:
        client = Client(autostart=False)
    except NotRunning:
        status = connect().status()
        started: dict[str, object] = {
            "previous": None,
            "cutOff": [],
            "restarted": False,
            "version": status["version"],
            "pid": status["pid"],
        }
        return show(args.json, started, f"No supervisor was running. Version {status['version']} is now.")
    done = client.restart(now=args.now, python=sys.executable, listener=notes)
    text = f"Version {done['version']} has taken over from {done['previous']}."
    if done["cutOff"]:
        text += (
            f" It cut off the turns of {', '.join(done['cutOff'])}. `mosaic resume --interrupted` goes on with them."
        )
    return show(args.json, done, text)


@command(
    "shutdown",
    example="mosaic shutdown",
    prints="`stopped`, and `unwritten` if a full disk had no room for some answers",
)
def shutdown(args: Args) -> None:
    """End every sandbox, and the supervisor.

    Threads that were running go to sleep, and wake with their next message.
    """
    try:
        unwritten = Client(autostart=False).shutdown()
    except NotRunning as refusal:
        show(args.json, {"stopped": False}, refusal.message)
    else:
        if unwritten:
            note("The disk had no room for these answers, and this is their only copy. Their turns count as cut off.")
        lost = "".join(f"The answer of {each['thread']}:\n{each['text']}\n\n" for each in unwritten)
        result = {"stopped": True, "unwritten": unwritten} if unwritten else {"stopped": True}
        show(args.json, result, f"{lost}The supervisor is shut down.")


@command(
    "service",
    Argument("action", choices=("install", "uninstall", "status")),
    example="mosaic service install",
    prints="`unit`, `unitFile`, `environmentFile`, `installed`, `enabled`, `state`, `pid`, `inUnit`, "
    "`lingers`, `variables` and `notes`",
)
def service(args: Args) -> None:
    """Run the supervisor as a systemd user unit, which restarts it and gives it cgroups.

    `install` writes, enables and starts the unit, and saves this shell's PATH, proxies and keys for it.
    From then on, commands start the supervisor through the unit. `uninstall` stops and removes it.
    """
    from launcher.cli.service import install, status, uninstall

    {"install": install, "uninstall": uninstall, "status": status}[args.action](args.json)


@command("demo", example="mosaic demo", prints="a list of Thread")
def demo(args: Args) -> None:
    """Watch stub agents work in real sandboxes. Needs no key and leaves nothing behind."""
    from launcher.cli.demo import run_demo

    run_demo(args.json)


@command(
    "completion",
    Argument("shell", choices=("bash", "zsh", "fish")),
    example='eval "$(mosaic completion bash)"',
    prints="the script, as a string",
)
def completion(args: Args) -> None:
    """Print the lines that make a shell complete commands and thread names."""
    from argcomplete.shell_integration import shellcode

    script = shellcode(["mosaic"], shell=args.shell)
    print(json.dumps(script) if args.json else script)


@command("doctor", example="mosaic doctor", prints="`ok`, and `checks`, a list of Check")
def doctor(args: Args) -> int:
    """Check the config, a real sandbox, the harnesses and the keys, and say how to fix each."""
    checks: list[views.Check] = []
    try:
        client = Client()
        if mismatch := versions.mismatch(client.status()):
            checks.append({"name": "version", "status": "warn", "detail": mismatch, "fix": versions.ADVICE})
        checks += client.doctor()
    except Refusal as refusal:
        name = {"invalid-config": "config", "database-damaged": "database"}.get(refusal.code, "supervisor")
        checks += [{"name": name, "status": "fail", "detail": refusal.message, "fix": None}]
    healthy = all(check["status"] != "fail" for check in checks)
    if args.json:
        print_json({"ok": healthy, "checks": checks})
    for check in () if args.json else checks:
        write(f"{check['status']:<5}", style={"ok": GREEN, "warn": YELLOW, "fail": RED}[check["status"]])
        say(f"{check['name']}: {check['detail']}" + (f"\n     {check['fix']}" if check["fix"] else ""))
    return 0 if healthy else 1


_ONE_OR_ALL = Argument("thread", metavar="THREAD", nargs="?")
_REASONS = {"merged": "its commits are merged", "unreferenced": "it has git objects that nothing refers to"}


@command("du", _ONE_OR_ALL, example="mosaic du", prints="a DiskUsage")
def du(args: Args) -> None:
    """Show what each thread holds on disk, and what can be freed.

    It writes nothing, so it works on a full disk. A folder given with --workspace or --store is not counted.
    """
    usage = connect().disk_usage(args.thread)
    if args.json:
        print_json(usage)
        return
    if threads := sorted(usage["threads"], key=lambda thread: -thread["total"]):
        table(("THREAD", "TOTAL", "WORKSPACE", "HOME", "MIRROR", "STORES", "FILES"), map(_row, threads))
        say("")
    if rest := usage["rest"]:
        database, snapshots, other = map(size_text, (rest["database"], rest["snapshots"], rest["other"]))
        if rest["sharedHistory"]:
            say(f"The git history that they share holds {size_text(rest['sharedHistory'])}.")
        say(f"The database and its reserve hold {database}, its snapshots {snapshots}, and other files {other}.")
        if (prepared := rest["prepared"]) >= 1 << 16:
            say(f"The results of `prepare` hold {size_text(prepared)}. `mosaic gc --prepared` frees them.")
        for folder in rest["unowned"]:
            say(f"No thread owns {folder['path']} ({size_text(folder['bytes'])}). Look for work before you delete it.")
    say(f"{size_text(usage['total'])} in all, and {size_text(usage['free'])} free in {usage['dataRoot']}.")
    for each in usage["freeable"]:
        size, reason = size_text(each["bytes"]), _REASONS[each["kind"]]
        say(f"`{each['command']}` can free about {size} of {each['thread']}: {reason}.")
    if not usage["complete"]:
        note("Some folders could not be read, so the true sizes are larger.")


def _row(thread: views.ThreadDisk) -> list[str | None]:
    sizes = (thread["total"], thread["workspace"], thread["home"], thread["mirror"], thread["stores"], thread["files"])
    return [thread["name"], *(None if size is None else size_text(size) for size in sizes)]


@command(
    "gc",
    _ONE_OR_ALL,
    flag("--prepared", "free the kept results of the projects' `prepare` instead, so that it runs anew"),
    example="mosaic gc fix",
    prints="a Freed",
)
def gc(args: Args) -> int:
    """Free the git objects that a thread, or any thread, no longer needs.

    No commit, file or checkpoint is lost. Mosaic also does this by itself as they pile up.
    """
    done = connect().gc(args.thread, prepared=args.prepared)
    show(args.json, done, f"Freed {size_text(done['freed'])}.")
    for thread, problem in done["failed"].items():
        advice = "If the disk is full, make some room first: `mosaic du` shows what holds it."
        note(f"{thread}: {problem.rstrip('.')}. {advice}")
    return 1 if done["failed"] else 0


@command(
    "repair",
    Argument("--snapshot", metavar="FILE", type=absolute, help="restore this one, even over a sound database"),
    example="mosaic repair",
    prints="a Repaired",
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
        raise Unavailable("The repair was cut off. Run `mosaic repair` again.")
    if "error" in report:
        raise Refusal.of(report["error"]["code"], report["error"]["message"])
    lines = [report["damage"] or "The database is sound."]
    if report["setAside"]:
        lines.append(f"Restored {report['snapshot']}." if report["snapshot"] else "Began a new database.")
        lines.append(f"The old one and this report are in {report['setAside']}.")
    for title, key in (("Adopted", "adopted"), ("Dropped, because their folders are gone", "dropped")):
        lines += [f"{title}: {', '.join(report[key])}."] if report[key] else []
    for title, key in (("Lost", "lost"), ("Next", "next")):
        lines += [f"\n{title}:", *(f"- {text}" for text in report[key])] if report[key] else []
    show(args.json, report, "\n".join(lines if lines[1:] else [f"{lines[0]} Nothing was changed."]))
