"""Turns the HTML of a task's description into text that reads like Markdown."""

import re
from html.parser import HTMLParser

_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_BLOCKS = {"p", "div", "blockquote", "pre", "hr", "table", "ul", "ol", *_HEADINGS}
_MARKS = {"strong": "**", "b": "**", "em": "*", "i": "*", "s": "~~", "del": "~~", "code": "`"}
_CHECKBOXES: dict[str | None, str] = {"true": "[x] ", "false": "[ ] "}


def as_text(html: str) -> str:
    if not html.lstrip().startswith("<"):  # The API also stores plain text, if a script sends that.
        return html
    converter = _Converter()
    try:
        converter.feed(html)
        converter.close()
    except AssertionError:  # This is how HTMLParser refuses a malformed declaration, such as `<![x`.
        return html
    return "".join(converter.parts).strip()


class _Converter(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._gap = ""
        """The line breaks that are due before the next text."""
        self._after_marker = False
        self._in_pre = False
        self._in_row = False
        self._link: str | None = None
        self._lists: list[int | None] = []
        """For each open list, the number of its latest item, or None if it has bullets."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        self._separate(tag)
        if tag in ("ul", "ol"):
            self._lists.append(0 if tag == "ol" else None)
        elif tag == "li":
            self._begin_item(_CHECKBOXES.get(attributes.get("data-checked"), ""))
        elif tag == "pre":
            self._write("```\n")
            self._in_pre = True
        elif tag == "a" and attributes.get("href"):
            self._link = attributes["href"]
            self._write("[")
        elif tag == "img":
            self._write(f"![{attributes.get('alt') or ''}]({attributes.get('data-src') or attributes.get('src')})")
        elif tag == "br":
            self._gap += "\n"
        elif tag == "tr":
            self._gap, self._in_row = self._gap or "\n", True
        elif tag in ("td", "th"):
            self._write("| ")
        elif tag == "blockquote":
            self._write("> ")
            self._after_marker = True
        elif not self._in_pre:
            self._write(_HEADINGS.get(tag) or _MARKS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        if tag in ("ul", "ol") and self._lists:
            self._lists.pop()
        elif tag == "pre":
            self._write("\n```")
            self._in_pre = False
        elif tag == "a" and self._link:
            self._write(f"]({self._link})")
            self._link = None
        elif tag == "tr":
            self._write("|")
            self._in_row = False
        elif tag in ("td", "th"):
            self._write(" ")
        elif not self._in_pre:
            self._write(_MARKS.get(tag, ""))
        self._separate(tag)

    def handle_data(self, data: str) -> None:
        if self._in_pre:
            self._write(data)
        elif data.strip() or not (self._gap or self._after_marker):
            self._write(re.sub(r"\s+", " ", data))

    def _begin_item(self, checkbox: str) -> None:
        marker = "- "
        if self._lists and (latest := self._lists[-1]) is not None:
            self._lists[-1], marker = latest + 1, f"{latest + 1}. "
        self._gap = self._gap or "\n"
        self._write("  " * len(self._lists[1:10]) + marker + checkbox)
        self._after_marker = True

    def _separate(self, tag: str) -> None:
        """A block stands apart, except at the start of an item or in a table, where editors wrap text in a <p>."""
        if tag in _BLOCKS and not (self._after_marker or self._in_row):
            self._gap = "\n" if self._lists else "\n\n"

    def _write(self, text: str) -> None:
        if text:
            self.parts += [self._gap, text]
            self._gap, self._after_marker = "", False
