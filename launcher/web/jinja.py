"""The templates, and the filters that they may use."""

from datetime import datetime
from urllib.parse import quote, urlencode

import jinja2

from launcher.client import views
from launcher.client.display import figures
from launcher.client.display.escapes import BIDI_ESCAPES
from launcher.contract.phrases import dollars
from launcher.web.access import ROOT
from launcher.web.markdown import markdown


def link(*steps: str, **query: object) -> str:
    """An address within the console. What is None is left out of the query."""
    asked = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{ROOT}/" + "/".join(quote(step, safe="") for step in steps) + (f"?{asked}" if asked else "")


def _clock(at: str) -> str:
    """In this machine's zone. A time of another day has its date."""
    time = datetime.fromisoformat(at).astimezone()
    return f"{time:%H:%M}" if time.date() == datetime.now().astimezone().date() else f"{time:%b %-d, %H:%M}"


def _shown(value: object) -> object:
    return type(value)(str.translate(value, BIDI_ESCAPES)) if isinstance(value, str) and not value.isascii() else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("launcher.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"link": link, "ROOT": ROOT, "ENDED_LANDING_STATES": views.ENDED_LANDING_STATES}
TEMPLATES.filters |= {
    "markdown": markdown,
    "clock": _clock,
    "count_text": figures.count_text,
    "cost_text": figures.cost_text,
    "dollars": dollars,
    "dollars_text": figures.dollars_text,
    "tokens_text": figures.tokens_text,
    "age_text": figures.age_text,
}
