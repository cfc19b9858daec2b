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
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

RENDERED_CHARACTERS = 50_000
"""A longer text is shown as it was written, which costs nothing."""
_COLOURED_CHARACTERS = 10_000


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


def _coloured(code: str, language: str, _: str) -> str:
    try:
        lexer = get_lexer_by_name(language if len(code) <= _COLOURED_CHARACTERS else "text")
    except ClassNotFound:
        lexer = get_lexer_by_name("text")
    return f'<pre tabindex="0"><code>{highlight(code, lexer, HtmlFormatter(nowrap=True))}</code></pre>'


_PARSER = _Parser("commonmark", {"html": False, "breaks": True, "highlight": _coloured}, renderer_cls=_Renderer)
_PARSER.enable(["table", "strikethrough"]).disable("image")


def markdown(text: str) -> Markup:
    if len(text) > RENDERED_CHARACTERS:
        return Markup('<div class="verbatim">{}</div>').format(escape(text))
    return _rendered(text)


@lru_cache(maxsize=200)  # A live page asks for the same messages again and again.
def _rendered(text: str) -> Markup:
    return Markup(_PARSER.render(text))
