"""The text that a harness gets for a turn: the project's state, the message's header, and its body."""

import time

from adapters.protocol.lines import Json
from adapters.protocol.orders import Steer, Turn


def now() -> str:
    return timestamp(time.time_ns() // 1_000_000)


def timestamp(epoch_milliseconds: int) -> str:
    """Return a time in Mosaic's one format: ISO 8601 in UTC, with milliseconds."""
    seconds, milliseconds = divmod(epoch_milliseconds, 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{milliseconds:03}Z"


def render_request(state: Json, read_at: str, turn: Turn) -> str:
    header = f"Message {turn.message} from {turn.sender}, sent {turn.sent}, class {turn.kind}:"
    return (
        f"Current state, read at {read_at}:\n{render_state(state)}\n\n{_render_note(turn.note)}{header}\n\n{turn.text}"
    )


def render_steer(steer: Steer) -> str:
    return f"Message {steer.message} from {steer.sender}, sent {steer.sent}, class REQUEST:\n\n{steer.text}"


def render_state(state: Json) -> str:
    launch, tasks = state["launch"], state["tasks"]
    since = f" since {launch['at']} (event {launch['event']})" if launch["event"] is not None else ""
    cut = f", the first {len(tasks['open'])} of cap {tasks['cap']}" if tasks["total"] > tasks["cap"] else ""
    return "\n".join(
        [
            f"Launches: {launch['state']}{since}",
            f"Open tasks: {tasks['total']}{cut}.",
            *map(_render_task, tasks["open"]),
        ]
    )


def _render_task(task: Json) -> str:
    after = f" (after {_one_line(', '.join(task['after']))})" if task.get("after") else ""
    return f"- {_one_line(task['task_ref'])}: {_one_line(task['title'])}{after}"


def _render_note(note: str | None) -> str:
    """Each line is quoted, so that none can pass for a header."""
    if note is None:
        return ""
    quoted = "".join(f"> {line}\n" for line in note.splitlines())
    return f"You take over from an earlier session, whose memory is gone. It left you this note:\n{quoted}\n"


def _one_line(text: str) -> str:
    """Remove line breaks. Anyone who can file a task chooses its title, and could otherwise forge a header line."""
    return " ".join(text.split())
