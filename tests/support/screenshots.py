"""Saves a picture of each of the console's pages. `make night NIGHT='--screenshots FOLDER'` calls it in the morning."""

import itertools

from launcher.web import pages
from tests.support.browser import SIZES, chromium, serving

THREADS = ("t-05", "t-06")
"""One whose change came back, and the one whose change waits for approval."""
TASK = "T-05"


def addresses():
    """Those of all pages that need to know no more than a thread or a task."""
    for page in pages.ALL:
        if page.path.count("{") == 0:
            yield page.path + (f"?ref={TASK}" if page.path == "/board/task" else "")
        elif page.path.count("{") == 1 and page.path.startswith("/threads/{"):
            yield from (f"/threads/{thread}{page.path.partition('}')[2]}" for thread in THREADS)


def take_screenshots(mosaic, folder):
    with serving(mosaic) as console, chromium() as browser:
        for size, viewport in SIZES.items():
            page = browser.new_page(viewport=viewport, base_url=console.root)
            page.goto(console.url)
            for address, scheme in itertools.product(addresses(), ("light", "dark")):
                page.emulate_media(color_scheme=scheme)
                status = page.goto(f".{address}").status
                name = address.partition("?")[0].strip("/").replace("/", "-") or "home"
                is_whole = not page.locator("#dock").count()  # A conversation's heading and box stick to the screen.
                page.screenshot(path=(path := folder / f"{name}-{size}-{scheme}.png"), full_page=is_whole)
                print(path if status == 200 else f"{path} (HTTP {status})", flush=True)
