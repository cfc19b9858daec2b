"""The driver for the stub and the `command` harness. Those programs print reports, so little needs translating."""

from collections.abc import Iterator, Sequence

from adapters.adapter import Image, Step
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import Compacted, Finished, Steered, Text, ToolCall, ToolEnded


class PlainDriver:
    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        yield from ()

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        yield {"type": "prompt", "request": request}

    def steer(self, message: int, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        yield {"type": "steer", "message": message, "request": request}

    def compact(self) -> Iterator[Step]:
        yield {"type": "compact"}

    def interrupt(self) -> Iterator[Step]:
        yield {"type": "interrupt"}

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"Text": {"text": str(text)}}:
                yield Text(text)
            case {"ToolCall": {"name": str(name), "summary": str(summary), "call": str(call), "input": str(given)}}:
                yield ToolCall(name, summary, call, given)
            case {"ToolEnded": {"call": str(call), "digest": str(digest), "failed": bool(bad), "output": str(text)}}:
                yield ToolEnded(call, digest, bad, text)
            case {"Steered": {"message": int(message)}}:
                yield Steered(message)
            case {"Compacted": _}:
                yield Compacted(None)
            case {"Finished": {"ok": bool(ok), "text": str(text)}}:
                yield Finished(ok, text)
