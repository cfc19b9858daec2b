"""What a supervisor and its clients agree on about calls that meet a restart."""

WAITING_VERBS = frozenset(
    {"message.send", "message.wait", "message.list", "log.wait", "landing.wait", "tool.wait", "watch", "thread.port"}
)
"""These may wait without end, so a restart does not wait for them. The client asks the next supervisor again."""

_SLOW_ON_A_THREAD = "start fork undo exec open check compact diff sync pull push pull_request remove remove_merged"
SLOW_VERBS = frozenset({*map("thread.{}".format, _SLOW_ON_A_THREAD.split()), "tool.launch", "tool.check", "tool.diff"})
"""Once the last turn is over, new calls of these are put off. A busy script would otherwise leave no quiet moment."""

_HARMLESS_TO_REPEAT = WAITING_VERBS | {"thread.check", "thread.start"}
_NEED_A_KEY = ("message.send", "thread.start")


def may_repeat(verb: str, has_key: bool) -> bool:
    """Whether a call that a restart has cut off can be made again without doing anything twice."""
    return verb in _HARMLESS_TO_REPEAT and (has_key or verb not in _NEED_A_KEY)
