"""Tasks whose bodies tell the stub what to do, and runs of `mosaic work` over them."""

from contextlib import contextmanager

from tests.support.instance import until
from tests.support.landings import writes

GATE = "SH until [ -e go ]; do sleep 0.05; done; rm go"
"""The coder stays in its turn until `let_go`."""


@contextmanager
def in_app(mosaic):
    with mosaic.served() as client:
        client.configure(project="app")
        yield client


def add(mosaic, ref, *directives, **options):
    """Without directives, its coder commits a file that is named after the task."""
    with in_app(mosaic) as client:
        return client.add_task(ref, f"Do {ref}", "\n".join(directives or [writes(f"{ref}.txt")]), **options)


def by_thread(**scripts):
    """A directive that runs the script for the coder's name, in which `_` stands for `-`."""
    cases = " ".join(f"{name.replace('_', '-')}) {script.removeprefix('SH ')};;" for name, script in scripts.items())
    return f"SH case $(git branch --show-current | cut -d/ -f2) in {cases} esac"


def work(mosaic, *options, status=0):
    """The report, once the work has ended."""
    return mosaic("work", "--budget", "none", *options, status=status)


def start(mosaic, **options):
    with in_app(mosaic) as client:
        return client.work(options.pop("budget", "none"), **options)


def end(mosaic):
    with in_app(mosaic) as client:
        return client.wait_for_work()


def doing(mosaic):
    with in_app(mosaic) as client:
        return {coder["thread"]: coder["doing"] for coder in client.work_status()["coders"]}


def at_the_gate(mosaic, name):
    until(lambda: name in doing(mosaic) and "until" in str(mosaic.thread(name)["doing"]))


def let_go(mosaic, name):
    at_the_gate(mosaic, name)
    open(f"{mosaic.thread(name)['workspace']}/go", "w").close()


def statuses(report):
    return {row["task"]: row["status"] for row in report["tasks"]}


def names(mosaic):
    with mosaic.served() as client:
        return sorted(thread["name"] for thread in client.threads())
