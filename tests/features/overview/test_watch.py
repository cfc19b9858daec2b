"""`watch` pushes every change to a thread's view."""

import threading
from contextlib import contextmanager, suppress

import pytest

from launcher.client import Refusal
from tests.support.instance import until


@contextmanager
def watching(mosaic, thread):
    """The views by thread name, as a client knows them from the pushes alone."""
    views = {}

    def hear(method, params):
        if method == "threads":
            for name in params["removed"]:
                del views[name]
            views.update({view["name"]: view for view in params["threads"]})

    def watch():
        with suppress(Refusal):  # It ends only by being abandoned.
            client.watch(hear, thread)

    with mosaic.client() as client:
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield views
        finally:
            client.abandon()
            watcher.join()


@pytest.mark.parametrize("watched", [None, "coder"], ids=["all threads", "one thread"])
def test_the_pushed_view_follows_every_kind_of_change(mosaic, watched):
    mosaic.configure(maxRunning=2)
    mosaic("start", "pm", "--role", "pm")
    mosaic.tool("pm", "launch", name="coder", role="coder", message="hello")
    until(lambda: mosaic.heard("pm") and mosaic.thread("pm")["queue"] == 0)

    def take_both_slots():
        for name in ("pm", "other"):
            mosaic.occupy(name)

    changes = {
        "nothing yet": lambda: None,
        "allow": lambda: mosaic("allow", "coder", "example.org"),
        "budget": lambda: mosaic("budget", "coder", "5"),
        "the owner's budget is used up": lambda: mosaic("budget", "pm", "0"),
        "the owner's budget is raised": lambda: mosaic("budget", "pm", "5"),
        "a compaction": lambda: mosaic("compact", "coder"),
        "a turn begins": lambda: mosaic.occupy("coder"),
        "a message is queued": lambda: mosaic.post("coder", "hello"),
        "stop": lambda: mosaic("stop", "coder"),
        "inbox": lambda: mosaic("inbox"),
        "clear while stopped": lambda: mosaic("clear", "coder"),
        "a new session": lambda: mosaic("sessions", "coder", "--new", "second"),
        "another session while stopped": lambda: mosaic("sessions", "coder", "--use", "second"),
        "resume": lambda: mosaic("resume", "coder"),
        "clear": lambda: mosaic("clear", "coder"),
        "another session": lambda: mosaic("sessions", "coder", "--use", "main"),
        "a new thread": lambda: mosaic("start", "other"),
        "it sleeps to make room": take_both_slots,
        "it waits for a slot": lambda: mosaic.post("coder", "hello"),
        "it gets a slot": lambda: (mosaic("stop", "pm"), until(lambda: mosaic.thread("coder")["unread"])),
        "log": lambda: mosaic.run("log", "coder"),
        "its PM is removed": lambda: mosaic("rm", "pm", "--force"),
    }
    with mosaic.client() as client, watching(mosaic, watched) as pushed:

        def actual():
            names = [watched] if watched else [thread["name"] for thread in client.threads()]
            return {name: client.thread(name) for name in names}

        for change, make in changes.items():
            make()
            try:
                until(lambda: pushed == actual(), seconds=5)
            except AssertionError:
                assert pushed == actual(), f"not pushed: {change}"
        assert pushed["coder"]["owner"] == "human"
