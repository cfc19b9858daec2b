"""What the drivers share for reporting a harness's tool calls."""

import json
import zlib
from collections.abc import Iterator

from adapters.protocol.lines import Json
from adapters.protocol.reports import ToolCall, ToolEnded, end_of_output, start_of_input


def tool_call(name: str, arguments: Json, call: str) -> ToolCall:
    """Summarise a tool call in one line: its command, path or pattern if it has one, or else all its arguments."""
    main_arguments = (arguments[key] for key in ("command", "file_path", "path", "pattern") if key in arguments)
    whole = json.dumps(arguments, ensure_ascii=False)
    subject = next(main_arguments, None) or whole
    return ToolCall(name[:100], " ".join(str(subject)[:400].split())[:200], call, start_of_input(whole))


def _text_of(content: object) -> str:
    """Return the text of a tool's result, which is a string or a list of blocks. An image becomes `[image]`."""
    if not isinstance(content, list):
        return str(content or "")
    blocks = (block for block in content if isinstance(block, dict))
    return "\n".join(str(block.get("text", f"[{block.get('type')}]")) for block in blocks)


def digest(*parts: object) -> str:
    """Return a short hash of JSON values. The order of an object's keys makes no difference."""
    # A checksum is enough to notice a repeat, and hashlib would load OpenSSL into every runner.
    return f"{zlib.crc32(json.dumps(parts, sort_keys=True).encode()):08x}"


class RunningCalls:
    """Remembers each tool call until it ends, because a harness does not repeat the input beside the result."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def begin(self, call: str, name: str, arguments: Json) -> ToolCall:
        self._digests[call] = digest(name, arguments)
        return tool_call(name, arguments, call)

    def end(self, call: str, result: object, failed: bool, content: object) -> Iterator[ToolEnded]:
        """`result` is the form of `content` that is compared, without what differs from call to call."""
        if begun := self._digests.pop(call, None):
            yield ToolEnded(call, digest(begun, result), failed, end_of_output(_text_of(content)))
