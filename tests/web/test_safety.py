"""Who gets into the console, and that an agent's text stays text there."""

import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from fixtures.file_server import FileServer
from launcher.web.markdown import markdown
from tests.support.instance import until
from tests.support.turns import asked

HOSTILE = (
    "<script>window.owned = 1</script> <img src=x onerror='window.owned = 1'> [a](javascript:window.owned=1) "
    "[b](JaVaScRiPt:alert(1)) [c](data:text/html,x) [d](/do/thread.stop) ![e](http://127.0.0.1:1/e.png) "
    "<javascript:alert(1)> \u202e [fine](https://example.org/)"
)
REVOKE = {"url": "/do/launch.revoke", "json": {"params": {}}}
ADDRESSES = ("/", "/board", "/report", "/threads/t", "/threads/t/review", "/live", "/static/console.js", "/nowhere")


def launches(mosaic):
    return mosaic("state")["launch"]["state"]


def test_only_the_secret_opens_it_and_only_under_its_own_names(mosaic, serve):
    mosaic("start", "t")
    console = serve("--origin", "https://Phone.example:443/")
    own = {"origin": console.origin}
    with httpx.Client(base_url=console.root, timeout=60) as web:
        seen = [web.get(address) for address in (*ADDRESSES, "/?secret=wrong", "/?secret=%C3%A4")]
        seen.append(web.post(**REVOKE, headers=own))
        assert {response.status_code for response in seen} == {401} and not web.cookies

        seen.append(entry := web.get(console.url))
        cookie = entry.headers["set-cookie"].lower()
        assert (
            console.origin + entry.headers["location"] == console.root
            and "httponly" in cookie
            and "samesite=strict" in cookie
        )
        assert console.url.partition("=")[2].lower() not in cookie

        foreign = [web.get(url, headers={"host": "rebound.example"}) for url in ("/", console.url)]
        foreign += [web.post(**REVOKE, headers={"origin": origin}) for origin in ("null", "http://127.0.0.1:3000")]
        foreign.append(web.post(**REVOKE))
        assert {response.status_code for response in foreign} == {403} and launches(mosaic) == "allowed"

        others = [web.get("/"), web.get("/nowhere"), web.get(REVOKE["url"]), web.get("/static/../door.py")]
        others += [web.post("/do/thread.exec", json={"params": {}}, headers=own)]
        others += [web.post(REVOKE["url"], content=body, headers=own) for body in (b"\xff", b"[" * 100_000)]
        assert [response.status_code for response in others] == [200, 404, 405, 404, 400, 400, 400]
        assert others[-1].headers["connection"] == "close"
        for response in (*seen, *foreign, *others):
            policy = response.headers["content-security-policy"]
            assert "default-src 'none'" in policy and "unsafe" not in policy

        through_proxy = {"host": "phone.example", "origin": "https://phone.example"}
        assert web.post(**REVOKE, headers=through_proxy).status_code == 200 and launches(mosaic) == "revoked"
        assert "Secure" in web.get(console.url, headers=through_proxy).headers["set-cookie"]
    port = console.origin.rpartition(":")[2]
    assert "--port 0" in mosaic.refusal("web", "--port", port, code="exists")


def test_a_read_only_console_offers_no_action_and_is_refused_one(mosaic, serve):
    mosaic("start", "t", "-m", "hello", "--no-wait")
    console = serve("--read-only")
    with httpx.Client(base_url=console.root, follow_redirects=True, timeout=60) as web:
        pages = [web.get(url) for url in (console.url, "/board", "/report", "/threads/t", "/threads/t/sessions")]
        assert all(page.status_code == 200 and "data-verb" not in page.text for page in pages)
        refused = web.post(**REVOKE, headers={"origin": console.origin})
    assert refused.status_code == 403 and "read-only connection" in refused.json()["error"]["message"]
    assert launches(mosaic) == "allowed"


def test_the_address_that_a_browser_is_given_works_once(mosaic, serve, tmp_path):
    (program := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    program.chmod(0o755)
    (opened := tmp_path / "opened").touch()
    mosaic.environment["BROWSER"] = str(program)
    serve("--open")
    address = until(opened.read_text).strip()
    assert [httpx.get(address, timeout=60).status_code for _ in range(2)] == [303, 401]


def test_an_agents_words_stay_text_and_its_server_cannot_act_with_the_cookie(mosaic, console, page, tmp_path):
    assert page.url == console.root and page.evaluate("document.cookie") == ""
    asked_for = []
    page.on("request", lambda request: asked_for.append(request.url))
    mosaic("start", "t", "--no-wait", "-m", f'TOOL ask {{"question": "{HOSTILE}", "options": ["<b>bold</b>"]}}')
    asked(mosaic, "t")
    expect(page.locator(".prose")).to_contain_text("<script>window.owned = 1</script>")
    expect(page.locator(".prose")).to_contain_text("\\u202e")
    expect(page.get_by_role("button", name="<b>bold</b>")).to_be_visible()
    links = page.locator(".prose a").evaluate_all("links => links.map((link) => link.href)")
    assert links == ["http://127.0.0.1:1/e.png", "https://example.org/"]
    assert page.locator("main img, main script").count() == 0 and page.evaluate("window.owned") is None
    assert all(url.startswith(console.origin) for url in asked_for)

    (tmp_path / "site").mkdir()
    with FileServer(tmp_path / "site", host="127.0.0.1") as dev_server:
        page.goto(dev_server.url)
        attempt = "([url, options]) => fetch(url, {...options, credentials: 'include', mode: 'no-cors'}).catch(() => 0)"
        for path, options in (("do/launch.revoke", {"method": "POST", "body": '{"params": {}}'}), ("board", {})):
            with page.expect_request(console.root + path):
                page.evaluate(attempt, [console.root + path, options])
    assert launches(mosaic) == "allowed"


def test_no_other_server_on_the_loopback_gets_the_cookie_or_learns_its_path(console, page, tmp_path):
    (tmp_path / "site").mkdir()
    with FileServer(tmp_path / "site", host="127.0.0.1") as dev_server:
        for path in ("/", "/board", "/do/thread.stop"):
            assert "cookie" not in page.goto(dev_server.url + path).request.all_headers()
        assert page.evaluate("localStorage.length") == 0
    assert console.root.split("/")[-2] not in httpx.get(console.origin, timeout=60).text


def test_a_browser_that_was_let_in_can_use_a_plain_address(console, page):
    page.goto(f"{console.origin}/report?project=default")
    expect(page).to_have_url(f"{console.root}report?project=default")


@pytest.mark.parametrize(
    "text", ["[" * 40_000, "> " * 20_000, "*a " * 15_000, '```"><b>\n<b>\n```', "<b>" * 20_000], ids=len
)
def test_markdown_that_is_made_to_break_a_parser_stays_text(text):
    assert "<b>" not in markdown(text)


def test_no_other_command_imports_the_console():
    script = "import sys, launcher.cli; launcher.cli.all_commands(); "
    script += "print({'launcher.web', 'starlette', 'jinja2', 'trio'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
