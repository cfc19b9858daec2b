"""A real supervisor with stub agents, `mosaic web` on it, and the system's Chromium."""

from contextlib import ExitStack

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import SIZES, chromium, serving

expect.set_options(timeout=30_000)

SMALL_TARGETS = """[...document.querySelectorAll("button:not(.number *), .button, select, summary, nav a")]
    .filter((each) => each.checkVisibility() && Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => each.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright keeps an asyncio loop running that other tests cannot share."""
    with chromium() as started:
        yield started


@pytest.fixture
def serve(mosaic):
    """Starts a console with these options."""

    with ExitStack() as cleanup:
        yield lambda *options: cleanup.enter_context(serving(mosaic, *options))


@pytest.fixture
def console(serve):
    return serve()


def show_on(page, size):
    """A desk is light, and a phone is dark."""
    page.set_viewport_size(SIZES[size])
    page.emulate_media(color_scheme="dark" if size == "phone" else "light")


@pytest.fixture
def size(request):
    """A phone has the less room, so a test is driven on one unless it asks for the other."""
    return getattr(request, "param", "phone")


@pytest.fixture
def page(browser, console, size):
    """The home page. A script's error or a breach of the policy fails it."""
    with browser.new_context(base_url=console.root) as context:
        page, errors = context.new_page(), []
        show_on(page, size)
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.goto(console.url)
        yield page
        assert errors == []


@pytest.fixture
def check_looks(page, size):
    """Fails unless the page as it stands passes axe's accessibility rules, fits its screen and suits a thumb."""

    def check():
        for each in sorted(SIZES, key=size.__eq__):
            show_on(page, each)
            results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
            assert results.violations_count == 0, results.generate_report()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert each != "phone" or page.evaluate(SMALL_TARGETS) == []

    return check
