"""The order in which threads are shown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from launcher.client import views


def as_tree(threads: Iterable[views.Thread]) -> Iterator[tuple[str, views.Thread]]:
    """Yields each thread with the tree lines to draw before its name. A PM is followed by the threads it owns."""
    listed = {thread["name"]: thread for thread in threads}
    owned = defaultdict(list)
    for thread in listed.values():
        owned[thread["owner"] if thread["owner"] in listed else None].append(thread)
    for root in owned[None]:
        yield "", root
        for thread in (team := owned[root["name"]]):
            yield "└ " if thread is team[-1] else "├ ", thread
