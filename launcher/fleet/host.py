"""Carries out a fleet's jobs on this machine, as an ordinary client of the supervisor.

Whoever can reach Temporal can send any job, so the limits are enforced here. A job may use only the verbs
and options below, and only on threads that the fleet started.
"""

import json
import re

from launcher.client import Client, Refusal, views
from launcher.contract.refusal import Forbidden, NotFound, TooLarge
from launcher.fleet.workflows import MAX_PAYLOAD_BYTES, Job

START_OPTIONS = frozenset(("repo", "from", "harness", "model", "effort", "role", "project", "budget"))

_REMOTE = re.compile(r"(https?|ssh|git)://\w|\w[\w.-]*@\w[\w.-]*:(?!:)")
_CREDENTIALS = re.compile(r"https?://([^/]*@|.*\?)|(ssh|git)://[^/@]*:[^/]*@", re.DOTALL)
"""Over HTTP a user's name or a query may be a token. SSH needs a user's name, so there only a password counts."""


def check_start(options: dict[str, object]) -> None:
    if extra := options.keys() - START_OPTIONS:
        raise Forbidden(f"A fleet request cannot set {', '.join(sorted(extra))}. The host's config does.")
    if not _REMOTE.match(str(options.get("repo"))):
        raise Forbidden("A fleet thread needs a --repo that is an https, ssh or git URL, and no path.")
    if _CREDENTIALS.match(str(options["repo"])):
        problem = "The repository's URL has credentials in it, which Temporal's history would keep unencrypted."
        advice = "Leave them out, and give each host its own: a git credential helper, or an SSH key."
        raise Forbidden(f"{problem} {advice}")


def has_room(client: Client, *, by_sleep: bool) -> bool:
    """Returns whether another thread could run here. With `by_sleep`, idle threads are assumed to sleep for it."""
    states_with_a_slot = ("queued", "starting", "busy", *(() if by_sleep else ("idle",)))
    return sum(thread["state"] in states_with_a_slot for thread in client.threads()) < client.status()["maxRunning"]


def perform(client: Client, job: Job) -> object:
    answer = _answer(client, job)
    if len(json.dumps(answer)) > MAX_PAYLOAD_BYTES:
        raise TooLarge("The answer is over the fleet's limit of 1.5 MB. Read it on the thread's host.")
    return answer


def _started_by_fleet(thread: views.Thread) -> bool:
    return (thread["key"] or "").startswith("fleet-")


def _answer(client: Client, job: Job) -> object:
    if job.verb == "list":
        return list(filter(_started_by_fleet, client.threads()))
    if not job.key.startswith("fleet-"):
        raise Forbidden("That is no key of a fleet's.")
    if job.verb == "start":
        check_start(job.options)
        if any(
            thread["name"] == job.options.get("from") and not _started_by_fleet(thread) for thread in client.threads()
        ):
            raise Forbidden("--from names a thread of this host's that is not the fleet's.")
        client.call("thread.start", thread=job.thread, key=job.key, **job.options)
        return None
    try:
        thread = client.thread(job.thread)
    except Refusal as refusal:
        if job.verb == "remove" and isinstance(refusal, NotFound):  # An earlier try of this job removed it.
            return None
        raise
    if thread["key"] != job.key:
        raise NotFound(f"The thread {job.thread} on this host is not the fleet's.")
    message_key = f"{job.key}:{job.number}"
    match job.verb:
        case "send":
            client.send(job.thread, job.options["text"], key=message_key)
        case "stop":
            client.stop(job.thread)
        case "remove":
            client.remove(job.thread, force=bool(job.options.get("force")))
        case "wait":
            return client.wait(client.call("message.find", key=message_key)["message"])
        case "get":
            return thread
        case "sessions":
            return client.sessions(job.thread)
        case "diff":
            return client.diff(job.thread, stat=bool(job.options.get("stat")))
        case "push":
            return client.call("thread.push", thread=job.thread, falseAlarm=job.options.get("falseAlarm"))
        case _:
            raise Forbidden(f"A fleet cannot ask for {job.verb[:80]!r}.")
    return None
