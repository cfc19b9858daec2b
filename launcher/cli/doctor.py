"""`mosaic doctor`."""

from __future__ import annotations

from launcher.cli.command import Args, command
from launcher.cli.output import GREEN, RED, YELLOW, print_json, say, write
from launcher.client import Client, Refusal, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


@command("doctor", example="mosaic doctor")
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
