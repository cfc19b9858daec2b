"""The `command` harness: runs its arguments once per turn."""

import codecs
import os
import subprocess
import sys
import tempfile

from adapters.programs.memory_file import memory_file
from adapters.programs.turns import Turns, tell
from adapters.protocol.reports import MAX_TEXT_BYTES, Finished, Text

_VARIABLE_BYTES = (128 << 10) - len("MOSAIC_REQUEST=") - 1  # The kernel limits a variable to 128 KiB.


def run_turn(turns: Turns, argv: list[str], request: str) -> Finished:
    encoded = request.encode()
    fits = len(encoded) <= _VARIABLE_BYTES and "\0" not in request
    environment = {**os.environ, **({"MOSAIC_REQUEST": request} if fits else {})}
    answer = bytearray()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def output(data: bytes) -> None:
        if data and len(answer) <= MAX_TEXT_BYTES:
            answer.extend(data)
            tell(Text(decoder.decode(data)))

    with memory_file() as stdin, tempfile.TemporaryFile() as stderr:
        os.pwrite(stdin.fileno(), encoded, 0)
        try:
            process = subprocess.Popen(
                argv, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, env=environment, process_group=0
            )
        except OSError as error:
            return Finished(False, f"could not run {argv[0]}: {error.strerror}")
        with process:
            status = turns.finish(process, output)
        if status == 0:
            return Finished(True, answer.decode(errors="replace"))
        stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - 2000))
        said = (stderr.read(2000) or answer[-2000:]).decode(errors="replace").strip()
    how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
    return Finished(False, f"{argv[0]} {how}" + (f": {said}" if said else ""))


def main() -> None:
    turns = Turns()
    turns.serve(
        prompt=lambda request: run_turn(turns, sys.argv[1:], request),
        compact=lambda: Finished(False, "a command harness has no memory to compact"),
    )
