"""Lists transcripts and reads their lines safely, although an agent may have tampered with them."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from launcher.system.safe_open import open_folder

CHUNK_BYTES = 1 << 17
SUFFIX = ".jsonl"

T = TypeVar("T")


def list_streams(
    folder: str | Path, depth: int, also: re.Pattern[str] | None = None, inside: int | None = None
) -> Iterator[str | None]:
    """Yields the names of the transcripts below `folder` in no order, and None for each unreadable folder.

    A file whose name matches `also` is one, whatever its suffix, and even if it lies less deep.
    """
    try:
        with open_folder(folder, inside) as descriptor, os.scandir(descriptor) as entries:
            for entry in entries:
                if depth and not entry.is_file(follow_symlinks=False):
                    below = list_streams(entry.name, depth - 1, also, descriptor)
                    yield from (name and f"{entry.name}/{name}" for name in below)
                elif (not depth and entry.name.endswith(SUFFIX)) or (also and also.fullmatch(entry.name)):
                    yield entry.name
    except FileNotFoundError:
        pass
    except OSError:
        yield None


def is_empty(folder: Path) -> bool:
    try:
        with open_folder(folder) as descriptor, os.scandir(descriptor) as entries:
            return next(entries, None) is None
    except FileNotFoundError:
        return True


def whole_lines(descriptor: int, start: int, stop: int) -> Iterator[tuple[list[memoryview], int]]:
    """Reads from `start` to `stop` in chunks. Yields each chunk's complete lines, and the offset after the last."""
    pending: list[bytes] = []
    while start < stop and (chunk := os.pread(descriptor, min(CHUNK_BYTES, stop - start), start)):
        lines, view, begin = [], memoryview(chunk), 0
        while (end := chunk.find(b"\n", begin)) >= 0:
            lines.append(view[begin:end])
            begin = end + 1
        if lines:
            lines[0] = memoryview(b"".join([*pending, lines[0]]))
            pending = []
            yield lines, start + begin
        # A line with a NUL is bad whatever else it holds. Keep only the NUL, so that a sparse file takes no memory.
        pending = [b"\0"] if chunk.find(b"\0", begin) >= 0 else [*pending, chunk[begin:]]
        start += len(chunk)


def is_blank(line: memoryview) -> bool:
    return not bytes(line).removeprefix(b"\xef\xbb\xbf").strip()


class LineDecoder(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._fast_decode = msgspec.json.Decoder(kind).decode

    def decode(self, line: memoryview) -> T | None:
        """Returns the line decoded as a `T`, or None if it is not one."""
        try:
            return self._fast_decode(line)
        except (ValueError, RecursionError):
            pass
        try:  # msgspec refuses a lone surrogate, which JavaScript writes, and a byte order mark.
            return msgspec.convert(json.loads(str(line, "utf-8-sig"), parse_constant=int), self._kind)
        except (ValueError, RecursionError):
            return None
