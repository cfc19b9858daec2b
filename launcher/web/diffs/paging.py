"""Divides files among pages that are each quick to make and to show."""

from collections.abc import Sequence
from dataclasses import dataclass

from launcher.web.diffs.patch import File

PAGE_LINES = 1200
LINE_CHARACTERS = 20_000
"""No more of one line is shown."""
_HEADING_LINES = 10
_WIDTH = 120
"""A long line counts as one more for each this many characters."""


@dataclass(frozen=True)
class Piece:
    """The part of a file's body that is on one page."""

    number: int
    """The file's place among all files, from 0."""
    file: File
    start: int
    stop: int


def pages_of(files: Sequence[File]) -> list[list[Piece]]:
    """There is at least one. A file is divided only if it is longer than a page."""
    pages: list[list[Piece]] = [[]]
    used = 0
    for number, file in enumerate(files):
        sizes = [1 + min(len(line), LINE_CHARACTERS) // _WIDTH for line in file.body]
        whole = _HEADING_LINES + sum(sizes)
        if used + whole > PAGE_LINES and (whole <= PAGE_LINES or used > PAGE_LINES // 2):
            pages.append([])
            used = 0
        start, used = 0, used + _HEADING_LINES
        for index, size in enumerate(sizes):
            if used + size > PAGE_LINES:
                pages[-1].append(Piece(number, file, start, index))
                pages.append([])
                start, used = index, _HEADING_LINES
            used += size
        pages[-1].append(Piece(number, file, start, len(sizes)))
    return pages
