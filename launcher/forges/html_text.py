"""Turns the HTML of a task's description into Markdown."""

from typing import Any

from bs4 import ParserRejectedMarkup
from markdownify import ATX, MarkdownConverter

_CHECKBOXES = {"true": "[x] ", "false": "[ ] "}


def as_text(html: str) -> str:
    if not html.lstrip().startswith("<"):  # The API also stores plain text, if a script sends that.
        return html
    converter = _Converter(heading_style=ATX, bullets="-", escape_asterisks=False, escape_underscores=False)
    try:
        return converter.convert(html).strip()
    except (RecursionError, ParserRejectedMarkup):
        return html


class _Converter(MarkdownConverter):
    """Vikunja's editor keeps a checkbox's state and an image's address in attributes of its own."""

    def convert_li(self, el: Any, text: str, parent_tags: set[str]) -> str:
        checkbox = _CHECKBOXES.get(el.get("data-checked"), "")
        return str(super().convert_li(el, checkbox + text.strip(), parent_tags))  # type: ignore[misc]

    def convert_img(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return f"![{el.get('alt', '')}]({el.get('data-src') or el.get('src')})"
