"""A real supervisor with stub agents, `mosaic web` on it, and the system's Chromium."""

import json
import shutil
from contextlib import ExitStack

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.gates import in_background

SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 667}}
OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, because Playwright keeps an asyncio loop running that other tests cannot share."""
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: run `make harnesses`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


class Console:
    def __init__(self, mosaic, cleanup, *options):
        self.process = cleanup.enter_context(in_background(mosaic, "web", "--port", "0", "--json", *options))
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.origin = self.url.partition("/?")[0]

    def stop(self):
        self.process.terminate()
        complaints = self.process.communicate(timeout=30)[1]
        assert self.process.returncode == 0 and "Traceback" not in complaints, complaints


@pytest.fixture
def serve(mosaic):
    """Starts a console with these options."""

    def start(*options):
        console = Console(mosaic, cleanup, *options)
        cleanup.callback(console.stop)
        return console

    with ExitStack() as cleanup:
        yield start


@pytest.fixture
def console(serve):
    return serve()


@pytest.fixture(params=SIZES)
def page(request, browser, console):
    """The home page: light on a desk, and dark on a phone. A script's error or a breach of the policy fails it."""
    scheme = "dark" if request.param == "phone" else "light"
    with browser.new_context(viewport=SIZES[request.param], color_scheme=scheme, base_url=console.origin) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.goto(console.url)
        yield page
        assert errors == []


@pytest.fixture
def check_looks(page):
    """Fails unless the page as it stands passes axe's accessibility rules and fits the width of its screen."""

    def check():
        results = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
        assert results.violations_count == 0, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    return check
