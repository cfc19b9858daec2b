"""Brings a turn to a question or into a tool call, and steers it."""

import base64

from tests.support.instance import until

ASK = 'TOOL ask {"question": "Which colour?", "options": ["red", "blue"]}'


def asked(mosaic, thread, count=1):
    """The thread's open questions, once it has so many and the turn that asked has ended."""
    return until(lambda: len((now := mosaic.thread(thread))["questions"]) == count and not now["turnStarted"] and now)[
        "questions"
    ]


PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


PIXEL_BYTES = base64.b64decode(PIXEL)


WAIT_FOR_GO = "touch waiting; until [ -e go ]; do sleep 0.02; done; rm go"


def steer(client, text, **options):
    """Returns the steer's id once the runner has passed it on, which a later command's answer proves."""
    accepted = client.steer("t", text, **options)
    assert "note" not in accepted
    client.execute("t", ["true"], lambda *_: None)
    return accepted["message"]


def reach_tool(workspace):
    until((workspace / "waiting").exists)
    (workspace / "waiting").unlink()
