"""The morning's report, with its timeline and its plot of spend."""

import time

from launcher.client.display import report_words
from launcher.client.display.times import moment
from launcher.contract.refusal import InvalidRequest
from launcher.web.charts import LOOKS, chart_of
from launcher.web.pages.long_lists import paged
from launcher.web.pages.page import Page, Visit

DEFAULT_SINCE = "24h"
CHOICES = {"1h": "1 hour", "12h": "12 hours", DEFAULT_SINCE: "24 hours", "1w": "1 week"}


def _report(visit: Visit) -> dict[str, object]:
    """A time that is refused still gives the form, so that it can be corrected."""
    since = visit.request.query_params.get("since", "").strip() or DEFAULT_SINCE
    form = {"since": since, "choices": CHOICES, "report": None}
    try:
        report = visit.client.report(since=moment(since, time.time()))
    except InvalidRequest as refusal:
        return {**form, "problem": refusal.message}
    except ValueError as error:
        return {**form, "problem": str(error)}
    threads = {thread["name"]: thread for thread in visit.client.threads(visit.project["name"])}
    needs = (need for need in report["needs"] if need["thread"] is None or need["thread"] in threads)
    begun_first = sorted([*report["tasks"], *report["other"]], key=lambda row: not row["threads"])
    return {
        **form,
        "problem": None,
        "report": report,
        "needs": [(need, threads.get(need["thread"] or "")) for need in needs],
        "existing": threads.keys(),
        "page": paged(begun_first, visit.number("page")),
        "chart": chart_of(report),
        "looks": LOOKS,
        "words": report_words,
    }


PAGES = [Page("/report", "report.html", _report)]
