"""Looks at the pull requests that Mosaic follows."""

from tests.support.instance import until
from tests.support.landings import requests_to, writes


def proposed(mosaic, name, *directives):
    """Starts a thread whose work goes into a pull request, and returns that one's number."""
    mosaic("start", name, "-m", "\n".join(directives or [writes(f"{name}.txt")]))
    (landing,) = mosaic("land", name)
    assert landing["state"] == "proposed", landing
    return landing["pullRequest"]["number"]


def comes_to(mosaic, name, state, saying=""):
    """The thread's landing, once its pull request is in that state."""

    def landing():
        found = mosaic.thread(name)["landing"]
        pull = found and found["pullRequest"]
        return pull and pull["state"] == state and saying in pull["why"] and found

    try:
        return until(landing, seconds=60, pause=0.1)
    except AssertionError:
        raise AssertionError(mosaic.thread(name)["landing"]) from None


def feedback(mosaic, name):
    return [text for text in requests_to(mosaic, name) if text.startswith("Your pull request")]
