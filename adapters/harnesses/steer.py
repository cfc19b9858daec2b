"""What the drivers share for steering a turn."""

from adapters.protocol.reports import Finished


def after(earlier: str, end: Finished) -> Finished:
    """The end of a turn in which the model had already given an answer when a steer made it go on."""
    if not earlier:
        return end
    if end.ok or end.truncated:
        return end._replace(text=f"{earlier}\n\n{end.text}".rstrip())
    return end._replace(text=f"{end.text}\n\nBefore it was steered, the agent had answered:\n\n{earlier}")
