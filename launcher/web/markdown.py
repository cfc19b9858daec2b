"""Renders what agents and people write. It stays text: no raw HTML, no image, and only links to the web."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

from launcher.client.display.markdown import has_too_many_cells, restricted

RENDERED_CHARACTERS = 50_000
"""A longer text is shown as it was written, which costs nothing."""
_COLOURED_CHARACTERS = 10_000
_LANGUAGES = {name for _, names, _, _ in get_all_lexers(plugins=False) for name in names}
"""For any other name Pygments searches all installed packages, and would do so for each block of a message."""


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://"))


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], index: int, *rest: Any) -> str:
        tokens[index].attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
        return self.renderToken(tokens, index, *rest)

    def heading_open(self, *_: object) -> str:
        """A message's headings stay out of the page's own outline."""
        return '<p class="heading">'

    def heading_close(self, *_: object) -> str:
        return "</p>"

    def td_open(self, tokens: Sequence[Token], index: int, *_: object) -> str:
        """Without its alignment, which is an inline style that the page's policy would refuse."""
        return f"<{tokens[index].tag}>"

    th_open = td_open

    def table_open(self, *_: object) -> str:
        """A wide table scrolls by itself, also by the keyboard."""
        return '<table tabindex="0">'


def _coloured(code: str, language: str, _: str) -> str:
    is_coloured = language.lower() in _LANGUAGES and len(code) <= _COLOURED_CHARACTERS
    lexer = get_lexer_by_name(language if is_coloured else "text")
    return f'<pre tabindex="0"><code>{highlight(code, lexer, HtmlFormatter(nowrap=True))}</code></pre>'


_PARSER = restricted(_Parser("commonmark", {"highlight": _coloured}, renderer_cls=_Renderer))


def markdown(text: str) -> Markup:
    if len(text) > RENDERED_CHARACTERS or has_too_many_cells(text):
        return Markup('<div class="verbatim">{}</div>').format(escape(text))
    return _rendered(text)


@lru_cache(maxsize=200)  # A live page asks for the same messages again and again.
def _rendered(text: str) -> Markup:
    return Markup(_PARSER.render(text))
