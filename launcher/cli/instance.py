"""Commands on the instance as a whole."""

import json
import os
import sys

from launcher import instance
from launcher.cli.command import Args, Argument, command, connect, flag
from launcher.cli.output import note, notes, show
from launcher.client import Client, NotRunning


@command("serve", example="mosaic serve")
def serve(args: Args) -> None:
    """Run the supervisor in the foreground.

    Other commands start one in the background when they need it. SIGTERM or Ctrl-C shuts it down.
    """
    os.execv(instance.SUPERVISOR[0], [*instance.SUPERVISOR, instance.config_path(), *["--json"] * args.json])


@command("reload", example="ANTHROPIC_API_KEY=... mosaic reload")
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


@command("restart", flag("--now", "do not wait; turns that are under way are cut off"), example="mosaic restart")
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


@command("shutdown", example="mosaic shutdown")
def shutdown(args: Args) -> None:
    """End every run, and the supervisor.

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


@command("service", Argument("action", choices=("install", "uninstall", "status")), example="mosaic service install")
def service(args: Args) -> None:
    """Run the supervisor as a systemd user unit, which restarts it and gives it cgroups.

    `install` writes, enables and starts the unit, and saves this shell's PATH, proxies and keys for it.
    From then on, commands start the supervisor through the unit. `uninstall` stops and removes it.
    """
    from launcher.cli.service import install, status, uninstall

    {"install": install, "uninstall": uninstall, "status": status}[args.action](args.json)


@command("demo", example="mosaic demo")
def demo(args: Args) -> None:
    """Watch stub agents work in real sandboxes. Needs no key and leaves nothing behind."""
    from launcher.cli.demo import run_demo

    run_demo(args.json)


@command("completion", Argument("shell", choices=("bash", "zsh", "fish")), example='eval "$(mosaic completion bash)"')
def completion(args: Args) -> None:
    """Print the lines that make a shell complete commands and thread names."""
    from argcomplete.shell_integration import shellcode

    script = shellcode(["mosaic"], shell=args.shell)
    print(json.dumps(script) if args.json else script)
