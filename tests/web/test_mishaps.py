"""The console with odd addresses, hasty clicks, tabs that close, and a supervisor or an installer in its way."""

import json
import shutil
import signal
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect

import launcher
from launcher.web.jinja import TEMPLATES
from launcher.web.markdown import markdown
from tests.support.gates import in_background, output_of
from tests.support.instance import until

LARGE = "9" * 18
ODD_ADDRESSES = (
    *(f"/threads/{name}" for name in ("nobody", "%00", "%ff", "%2e%2e", "t" * 5000)),
    *(f"/threads/t/{kind}/{number}" for kind in ("messages", "turns") for number in (0, 1, "9" * 30, "9" * 5000)),
    *(f"/threads/t/{page}?page={LARGE}" for page in ("messages/1", "turns/1", "review")),
    *(f"/threads/t?{query}" for query in ("before=0", "before=-1", f"before={LARGE}", f"since={LARGE}&before=1")),
    *(f"/threads/t/review?{query}" for query in ("turn=0", f"turn={LARGE}", "show=landed", f"commit={'0' * 40}")),
    *(f"/report?since={since}" for since in ("0001-01-01", "9" * 400 + "w", "0m", "99:99", "%00")),
    *("/?project=%00", "/board?column=x", f"/board?column=done&page={LARGE}", "/board/task", "/board/task?ref=%00"),
    *("/static/%00", "/static/" + "x" * 5000, "/static/"),
)


def test_no_odd_address_and_no_state_of_a_thread_breaks_a_page(mosaic, repo, console):
    mosaic("start", "t", "--repo", repo, "-m", "hello")
    pages = ("/", "/board", "/report", *(f"/threads/t{page}" for page in ("", "/review", "/sessions", "/events")))
    with httpx.Client(base_url=console.root, timeout=60) as web:
        web.get(console.url)
        assert [address[:80] for address in ODD_ADDRESSES if web.get(address).status_code >= 500] == []
        mosaic("stop", "t")
        shutil.rmtree(mosaic.thread("t")["workspace"])
        assert [address for address in pages if web.get(address).status_code >= 500] == []


def test_a_question_that_is_answered_while_the_page_is_made_still_has_a_card():
    need = {"thread": "t", "kind": "question", "question": 1, "host": None, "commit": None, "task": None}
    need |= {"at": "2026-01-01T00:00:00Z", "text": "asks: Which?", "command": "mosaic answer t"}
    card = TEMPLATES.get_template("needs.html").make_module({"read_only": False}).card
    assert "It asks: Which?" in card(need, {"questions": []})


def test_an_unknown_language_starts_no_search_among_the_installed_packages(monkeypatch):
    monkeypatch.setattr("pygments.lexers.find_plugin_lexers", pytest.fail)
    shown = markdown("```no-such\nplain\n```\n```Python\npass\n```")
    assert "<code>plain" in shown and '<span class="k">pass' in shown


def test_a_closed_tab_leaves_nothing_and_ctrl_c_does_not_wait_for_the_supervisor(mosaic):
    mosaic("start", "t")
    with in_background(mosaic, "web", "--port", "0", "--json") as process, httpx.Client(timeout=60) as web:
        url = json.loads(process.stdout.readline())["url"]
        origin, console = url.partition("/?")[0], psutil.Process(process.pid)

        def connections():
            return len(console.net_connections("unix")) - own

        root = origin + web.get(url).headers["location"]
        own = len(console.net_connections("unix"))
        with web.stream("GET", f"{root}live?thread=t"):
            until(lambda: connections() == 2)
        until(lambda: connections() == 0)

        supervisor = psutil.Process(mosaic.supervisor())
        supervisor.suspend()
        try:
            with web.stream("GET", f"{root}live"):
                with pytest.raises(httpx.ReadTimeout):
                    web.get(root, timeout=httpx.Timeout(60, read=0.1))
                until(lambda: connections() == 2)
                process.send_signal(signal.SIGINT)
                output_of(process)
        finally:
            supervisor.resume()


@pytest.mark.parametrize("size", ["desktop"], indirect=True)
def test_the_second_half_of_a_double_click_does_not_press_the_button_that_came_in_its_place(mosaic, page):
    mosaic.configure(projects={"app": {}, "other": {}})
    page.goto("./?project=other")
    page.get_by_role("button", name="Revoke agents' launches").click()
    page.get_by_role("button", name="Restore launches").hover()
    page.evaluate("addEventListener('submit', () => (window.wasSent = true))")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.evaluate("window.wasSent") is None
    page.get_by_role("button", name="Restore launches").click()
    expect(page.get_by_role("button", name="Revoke agents' launches")).to_be_visible()

    page.get_by_label("Name").fill("t")
    page.keyboard.press("Enter")
    page.wait_for_url("**/threads/t")
    assert mosaic.thread("t")["project"] == "other"


@pytest.mark.parametrize("size", ["desktop"], indirect=True)
def test_a_form_without_its_script_does_not_leave_the_page(page):
    page.route("**/forms.js", lambda route: route.abort())
    page.reload()
    page.get_by_label("Name").fill("A draft")
    page.get_by_role("button", name="Start").click()
    assert page.get_by_label("Name").input_value() == "A draft"


def test_a_console_whose_package_was_replaced_says_so_and_keeps_the_draft(mosaic, serve, browser, tmp_path):
    mosaic("start", "t")
    package = shutil.copytree(Path(launcher.__file__).parent, tmp_path / "installed/launcher")
    mosaic.environment["PYTHONPATH"] = str(package.parent)
    console = serve()
    del mosaic.environment["PYTHONPATH"]
    with browser.new_page(base_url=console.root) as page:
        page.goto(console.url)
        page.goto("./threads/t")
        page.get_by_label("Message to t").fill("A draft")
        shutil.rmtree(package)
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#composer .refusal")).to_contain_text("Mosaic was installed again")
        mosaic.ask("t", "hello")
        expect(page.locator("#connection")).to_contain_text("Mosaic was installed again")
        page.context.clear_cookies()
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#composer .refusal")).to_contain_text("Open the address that it printed")
        expect(page.get_by_label("Message to t")).to_have_value("A draft")
