"""What a harness may or may not be able to do, read from its adapter's declarations.

The table in docs/reference/harnesses.md and the conformance suite both go by this. No runner imports it.
"""

from enum import Enum

from adapters.adapter import Adapter


class Capability(Enum):
    """Each value is the capability's row in the docs: what it gives, and what happens without it."""

    COUNT = "an exact compaction count, `scan` and `--store`", "the count is `harness-unsupported`"
    REWIND = "`undo` and `fork` of its memory", "only the files go back, with a warning"
    COMPACT = "`compact`", "it fails as `compaction-failed`"
    STEER = "steering", "the message is queued, with a note"
    PARK = "parking a turn", "the turn waits in its run"
    TERMINAL = "`open`", "it is refused"
    EFFORT = "`--effort`", "it is refused"
    MCP = "your MCP servers", "`start` warns"
    SUBSCRIPTION = "a subscription in place of a key", "the provider's key is used"


def capabilities(adapter: Adapter, version: str) -> set[Capability]:
    declared = {
        Capability.COUNT: adapter.transcripts is not None,
        Capability.REWIND: adapter.transcripts is not None,
        Capability.COMPACT: adapter.can_compact,
        Capability.STEER: adapter.can_steer,
        Capability.PARK: adapter.can_continue,
        Capability.TERMINAL: adapter.has_terminal_ui,
        Capability.EFFORT: bool(adapter.efforts),
        Capability.MCP: adapter.has_mcp(version),
        Capability.SUBSCRIPTION: adapter.takes_subscription,
    }
    return {capability for capability in Capability if declared[capability]}
