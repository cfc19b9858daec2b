"""The templates, and the filters that they may use."""

from datetime import datetime
from urllib.parse import quote, urlencode

import jinja2

from launcher.client import figures
from launcher.web.markdown import markdown

_HIDDEN = {code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A))}
"""These characters reorder the text around them, so they are shown as escapes."""


def link(*steps: str, **query: object) -> str:
    """An address within the console. What is None is left out of the query."""
    asked = urlencode({name: value for name, value in query.items() if value is not None})
    return "/" + "/".join(quote(step, safe="") for step in steps) + (f"?{asked}" if asked else "")


def _clock(at: str) -> str:
    """In this machine's zone. A time of another day has its date."""
    time = datetime.fromisoformat(at).astimezone()
    return f"{time:%H:%M}" if time.date() == datetime.now().astimezone().date() else f"{time:%b %-d, %H:%M}"


def _shown(value: object) -> object:
    return type(value)(str.translate(value, _HIDDEN)) if isinstance(value, str) and not value.isascii() else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("launcher.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals["link"] = link
TEMPLATES.filters |= {
    "markdown": markdown,
    "clock": _clock,
    "count_text": figures.count_text,
    "cost_text": figures.cost_text,
    "tokens_text": figures.tokens_text,
    "age_text": figures.age_text,
}
