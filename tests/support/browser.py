"""The system's Chromium, which reaches only the loopback, and `mosaic web` for it to show."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.support.gates import in_background

SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 667}}
_OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: run `make harnesses`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@dataclass(frozen=True)
class Console:
    url: str

    @property
    def origin(self):
        return self.url.partition("/?")[0]

    @cached_property
    def root(self):
        """The address of its home page, with which all its other addresses begin."""
        return self.origin + httpx.get(self.url, timeout=60).headers["location"]


@contextmanager
def serving(mosaic, *options):
    mosaic.fork_supervisor()
    with in_background(mosaic, "web", "--port", "0", "--json", *options) as process:
        yield Console(json.loads(process.stdout.readline())["url"])
        process.terminate()
        complaints = process.communicate(timeout=30)[1]
        assert process.returncode == 0 and "Traceback" not in complaints, complaints


def confirm(page, button, within="main"):
    page.locator(within).get_by_role("button", name=button).click()
    page.locator("#confirmation").get_by_role("button", name=button).click()
