"""Home: what waits for the person, and then the threads."""

from launcher.client.teams import as_tree
from launcher.web.pages.page import Page, Visit


def _home(visit: Visit) -> dict[str, object]:
    threads = visit.client.threads(visit.request.query_params.get("project"))
    needs = [(need, thread) for thread in threads for need in thread["needs"]]
    return {
        "needs": sorted(needs, key=lambda pair: pair[0]["at"]),
        "threads": [(bool(branch), thread) for branch, thread in as_tree(threads)],
    }


PAGES = [Page("/", "home.html", _home)]
