"""The stub harness. It obeys a request made of directives, one on each line, and echoes any other request.

In a request of Mosaic's own it obeys the directives and passes over the rest, so a task's body can hold them.
"""

import json
import os
import re
import signal
import sys
from collections.abc import Callable

from adapters.harnesses.steer import after
from adapters.harnesses.tool_calls import digest
from adapters.programs.memory_file import memory_file
from adapters.programs.turns import Turns, tell
from adapters.protocol.lines import encode
from adapters.protocol.prompt import now
from adapters.protocol.reports import (
    MAX_TEXT_BYTES,
    Compacted,
    Finished,
    Text,
    ToolCall,
    ToolEnded,
    end_of_output,
    start_of_input,
)

_HEADER = re.compile(r"^Message \d+ from (\S+), sent \S+, class (\w+):\n\n", re.MULTILINE)


class Failed(Exception):
    pass


class Stub:
    def __init__(self, turns: Turns, transcript: str) -> None:
        self._turns = turns
        self._transcript = transcript
        self._directives: dict[str, Callable[[str], str]] = {
            "SH": lambda command: self._call("sh", command, self._shell),
            "TOOL": self._tool,
            "COMPACT": lambda _: self.compact().text,
            "SLEEP": self._sleep,
            "FAIL": self._fail,
            "CRASH": self._crash,
            "NOMARKER": lambda _: sys.exit(0),
        }

    def prompt(self, request: str) -> Finished:
        end = self._answer(request)
        steers = self._turns.steers()
        while end.ok and (steer := next(steers, None)):
            tell(Text("\n\n"))
            end = after(end.text, self._answer(steer))
        return end

    def _answer(self, request: str) -> Finished:
        self._record("message", message={"role": "user", "content": [{"type": "text", "text": request}]})
        header = _HEADER.search(request)
        body = request[header.end() :].partition("\n\nAttached files")[0] if header and header[2] == "REQUEST" else ""
        lines = [line.strip().partition(" ") for line in body.split("\n")]
        if header and header[1] == "(mosaic)":  # With an answer comes the request that has asked for it.
            lines = [line for line in lines if line[0] in self._directives and "\nThe answer from " not in body]
        answer = ""
        if not lines or lines[0][0] not in self._directives:
            answer = f"echo: {request}"
            tell(Text(answer))
        else:
            try:
                for word, _, argument in lines:
                    if output := self._obey(word, argument):
                        piece = output if not answer or answer.endswith("\n") else f"\n{output}"
                        answer += piece
                        tell(Text(piece))
            except (Failed, ValueError, OverflowError, OSError) as error:
                return Finished(False, str(error))
        self._record("message", message={"role": "assistant", "content": [{"type": "text", "text": answer}]})
        return Finished(True, answer)

    def compact(self) -> Finished:
        self._record("compaction", summary="The stub's summary.")
        tell(Compacted(None))
        return Finished(True, "compacted")

    def _obey(self, word: str, argument: str) -> str:
        if word and word not in self._directives:
            raise Failed(f"{word[:50]} is not one of the stub's directives")
        return self._directives[word](argument) if word else ""

    def _call(self, name: str, argument: str, tool: Callable[[str], tuple[str, bool]]) -> str:
        """`tool` returns its output, and whether it failed."""
        call, result, failed = os.urandom(4).hex(), "", True
        tell(ToolCall(name, argument[:200], call, start_of_input(argument)))
        try:
            result, failed = tool(argument)
            return result
        finally:
            tell(ToolEnded(call, digest(name, argument, result), failed, end_of_output(result)))

    def _shell(self, command: str) -> tuple[str, bool]:
        import subprocess  # This and the tool client are imported late, which saves a quarter of the start-up.

        with memory_file() as output:
            shell = subprocess.Popen(
                ["/bin/sh", "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
            status = self._turns.finish(shell)
            return os.pread(output.fileno(), MAX_TEXT_BYTES + 1, 0).decode(errors="replace"), status != 0

    def _tool(self, argument: str) -> str:
        from adapters.programs.tool_client import call_tool

        def ask(arguments: str) -> tuple[str, bool]:
            reply = call_tool(name, json.loads(arguments or "{}"))
            failed = "error" in reply
            return str(reply["error"]["data"]["code"]) if failed else json.dumps(reply["result"]), failed

        name, _, arguments = argument.partition(" ")
        return self._call(name, arguments, ask)

    def _sleep(self, seconds: str) -> str:
        self._turns.wait(seconds=float(seconds))
        return ""

    def _fail(self, _: str) -> str:
        raise Failed("the stub was told to FAIL")

    def _crash(self, _: str) -> str:
        signal.raise_signal(signal.SIGKILL)
        return ""

    def _record(self, kind: str, **fields: object) -> None:
        stamp = {"id": os.urandom(4).hex(), "timestamp": now()}
        with open(self._transcript, "a+b", buffering=0) as file:
            if not (size := file.tell()):
                start = encode({"type": "session", "version": 3, **stamp, "cwd": os.getcwd()})
            else:  # Like Pi, begin on a fresh line after a torn one.
                start = b"" if os.pread(file.fileno(), 1, size - 1) == b"\n" else b"\n"
            file.write(start + encode({"type": kind, **stamp, **fields}))


def main() -> None:
    # With a handler, SIGTERM takes effect between two writes and never tears a transcript line.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    turns = Turns()
    stub = Stub(turns, sys.argv[1])
    turns.serve(stub.prompt, stub.compact)
