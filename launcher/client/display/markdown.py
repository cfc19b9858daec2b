"""How Markdown is read for the terminal and the console. What comes out is never much larger than what went in."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

_TABLE_RULER = re.compile(r"^[ \t>|:-]+$", re.MULTILINE)


def restricted(parser: MarkdownIt) -> MarkdownIt:
    """A link by reference repeats an address of any length at each use, so references are shown as they are."""
    parser.options.update({"html": False, "breaks": True})
    parser.inline.ruler.before("emphasis", "underscores", _keep_underscores)
    return parser.enable(["table", "strikethrough"]).disable(["image", "reference"])


def _keep_underscores(state: StateInline, silent: bool) -> bool:
    """Between programmers, `__init__.py` is a name far more often than it is bold type."""
    if state.src[state.pos] != "_":
        return False
    state.pending += "" if silent else "_"
    state.pos += 1
    return True


def has_too_many_cells(text: str) -> bool:
    """A table's short rows are filled up with empty cells, so a wide table of those would be huge."""
    columns = max((ruler.count("|") for ruler in _TABLE_RULER.findall(text)), default=0)
    return columns * text.count("\n") > len(text) + 10_000
