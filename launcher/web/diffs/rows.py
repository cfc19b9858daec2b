"""Highlights a piece of a diff, and arranges its lines in one column or two."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, zip_longest
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_for_filename
from pygments.token import STANDARD_TYPES

from launcher.web.diffs.paging import LINE_CHARACTERS, Piece
from launcher.web.diffs.patch import Line

FOLD_CHARACTERS = 500
"""The rest of a longer line is folded. Such a line is not highlighted, since a lexer can take very long on it."""
_UNCOLOURED = ("", "w", "n", "p", "o")


@dataclass(frozen=True)
class Shown:
    line: Line
    html: Markup

    @property
    def folded(self) -> str:
        return self.line.text[FOLD_CHARACTERS:LINE_CHARACTERS]

    @property
    def left_out(self) -> int:
        return max(0, len(self.line.text) - LINE_CHARACTERS)


def unified(piece: Piece) -> list[Shown]:
    lines, lexer = list(piece.file.lines(piece.start, piece.stop)), _lexer_for(piece.file.path)
    coloured: dict[int, Markup] = {}
    if lexer:
        # The old and the new side of each hunk are lexed apart, so that a string left open in one spoils no other.
        for _, group in groupby(range(len(lines)), lambda index: lines[index].kind == "remark"):
            hunk = [index for index in group if len(lines[index].text) <= FOLD_CHARACTERS]
            for kind in ("removed", "added"):
                if any(lines[index].kind == kind for index in hunk):
                    side = [index for index in hunk if lines[index].kind in (kind, "same")]
                    coloured.update(zip(side, _highlighted([lines[index].text for index in side], lexer), strict=True))
    return [Shown(line, coloured.get(index) or escape(line.text[:FOLD_CHARACTERS])) for index, line in enumerate(lines)]


def side_by_side(piece: Piece) -> Iterator[tuple[Shown | None, Shown | None]]:
    for is_change, group in groupby(unified(piece), lambda shown: shown.line.kind in ("added", "removed")):
        run = list(group)
        if is_change:
            yield from zip_longest(*([each for each in run if each.line.kind == kind] for kind in ("removed", "added")))
        else:
            yield from zip(run, run, strict=True)


def _highlighted(texts: list[str], lexer: Lexer) -> list[Markup]:
    """What is reviewed must be the file's own text, so the work of a lexer that alters it is thrown away."""
    source = "\n".join(texts) + "\n"
    tokens = [(kind, text) for _, kind, text in lexer.get_tokens_unprocessed(source)]
    if "".join(text for _, text in tokens) != source:
        return [escape(text) for text in texts]
    html = []
    for kind, text in tokens:
        name, safe = STANDARD_TYPES.get(kind, ""), str(escape(text))
        if name not in _UNCOLOURED:
            safe = "\n".join(part and f'<span class="{name}">{part}</span>' for part in safe.split("\n"))
        html.append(safe)
    return [Markup(line) for line in "".join(html).split("\n")[:-1]]


def _lexer_for(path: str) -> Lexer | None:
    """Pygments' search by name is slow, so it is made once for each kind of file, and only for kinds that it knows."""
    name = PurePosixPath(path)
    pattern = next((each for each in (name.name, f"*{name.suffix}") if each in _patterns()), None)
    return _lexer(pattern) if pattern else None


@cache
def _patterns() -> set[str]:
    return {
        pattern for _, _, patterns, _ in get_all_lexers(plugins=False) for pattern in patterns if "[" not in pattern
    }


@cache
def _lexer(pattern: str) -> Lexer:
    return get_lexer_for_filename(pattern)
