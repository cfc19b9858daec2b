"""A supervisor behind a company's proxy. Names under .invalid resolve nowhere, so only that proxy can reach them."""

import ssl
from base64 import b64encode

import pytest
import trustme

from fixtures.file_server import FileServer
from fixtures.proxy_servers import ProxyServer
from fixtures.tracker_server import TrackerServer
from tests.support.instance import KEY

LOGIN = "me:made-up-password"


@pytest.fixture
def site(tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "hello").write_text("hello\n")
    with FileServer(folder) as server:
        yield server


def start_behind(mosaic, url, *allowed):
    mosaic.environment |= {"HTTP_PROXY": url, "HTTPS_PROXY": url}
    mosaic.configure(sandbox={"allowHosts": list(allowed)})
    mosaic("start", "t")


@pytest.mark.parametrize("kind", ["http", "https", "socks5"])
def test_allowed_hosts_and_no_others_are_reached_through_the_proxy(mosaic, site, tmp_path, kind):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(pem := tmp_path / "ca.pem")
    mosaic.environment["CURL_CA_BUNDLE"] = str(pem)
    with ProxyServer(kind, {"a.invalid": site, "b.invalid": site}, LOGIN, tls) as proxy:
        start_behind(mosaic, f"{kind}://{LOGIN}@{proxy.address}", "a.invalid")
        for curl in "curl -sS", "curl -sS --proxytunnel":
            assert mosaic.ask("t", f"SH {curl} http://a.invalid/hello") == "hello\n"
            upload = f"SH head -c 3000000 /dev/zero | {curl} --data-binary @- http://a.invalid"
            assert mosaic.ask("t", upload) == "a.invalid 3000000"
            assert "b.invalid is not an allowed host" in mosaic.ask("t", f"SH {curl} -i http://b.invalid; true")
    assert proxy.asked == ["a.invalid"] * 4


def test_a_second_request_on_the_connection_does_not_reach_the_proxy(mosaic, site):
    both = "".join(rf"GET http://{host}.invalid/hello HTTP/1.1\r\nHost: b.invalid\r\n\r\n" for host in "ab")
    with ProxyServer("http", {"a.invalid": site, "b.invalid": site}) as proxy:
        start_behind(mosaic, proxy.address, "a.invalid")
        answer = mosaic.ask("t", f"""SH bash -c 'exec 3<>/dev/tcp/127.0.0.1/28080; printf "{both}" >&3; cat <&3'""")
    assert (answer.count("hello"), proxy.asked) == (1, ["a.invalid"])


@pytest.mark.parametrize("accepted", [LOGIN, "other:login"])
def test_the_proxys_login_does_not_reach_the_sandbox(mosaic, accepted):
    with ProxyServer("http", {}, accepted) as proxy:
        start_behind(mosaic, f"http://{LOGIN}@{proxy.address}", "a.invalid")
        answers = [mosaic.ask("t", f"SH curl -si {how} http://a.invalid; env") for how in ("", "-p", "-X TRACE")]
    assert [answer.split()[1] for answer in answers] == ["403" if accepted == LOGIN else "502", "502", "405"]
    assert not [secret for secret in ("made-up-password", b64encode(LOGIN.encode()).decode()) if secret in str(answers)]


def test_a_written_address_and_localhost_are_still_checked(mosaic, site):
    port = site.server_port
    with ProxyServer("http", {"127.0.0.2": site}) as proxy:
        start_behind(mosaic, proxy.url, f"*.0.0.2:{port}", f"localhost:{port}")
        assert "127.0.0.2 is not a public address" in mosaic.ask("t", f"SH curl -s {site.url}/hello")
        assert "which is not public" in mosaic.ask("t", f"SH curl -s --noproxy '' http://localhost:{port}")
        assert proxy.asked == []
        mosaic("allow", "t", site.address)
        assert mosaic.ask("t", f"SH curl -s {site.url}/hello") == "hello\n"
    assert proxy.asked == ["127.0.0.2"]


def test_a_malformed_proxy_spares_exempt_hosts_and_reload_mends_it(mosaic, site):
    mosaic.environment["NO_PROXY"] = "127.0.0.0/8,fc00::/7"
    start_behind(mosaic, "ftp://nothing.invalid", "a.invalid", site.address)
    assert mosaic.ask("t", f"SH curl -s {site.url}/hello") == "hello\n"
    assert "HTTP_PROXY in the supervisor's environment is not" in mosaic.ask("t", "SH curl -s http://a.invalid/hello")
    with ProxyServer("http", {"a.invalid": site}) as proxy:
        mosaic.environment["HTTP_PROXY"] = proxy.url
        mosaic("reload")
        assert mosaic.ask("t", "SH curl -s http://a.invalid/hello") == "hello\n"


def test_model_requests_go_through_a_socks_proxy(mosaic, model):
    with ProxyServer("socks5", {"model.invalid": model}) as proxy:
        mosaic.environment |= {"ALL_PROXY": proxy.url, "NO_PROXY": "127.0.0.0/8,fc00::/7", "ANTHROPIC_API_KEY": KEY}
        mosaic.configure(providers={"anthropic": {"baseUrl": "http://model.invalid"}})
        mosaic("start", "t", "--model", "anthropic/m")
        mosaic.ask("t", "SH curl -s -d '{}' http://127.0.0.1:28080/v1/messages")
    assert (proxy.asked, len(model.requests)) == (["model.invalid"], 1)


@pytest.mark.parametrize("exempt", [False, True])
def test_a_tracker_is_polled_through_a_socks_proxy_unless_it_is_exempt(mosaic, exempt):
    with TrackerServer("token") as server, ProxyServer("socks5", {"tracker.invalid": server}) as proxy:
        server.tasks[1] = {"title": "One"}
        mosaic.environment |= {"ALL_PROXY": proxy.url, "NO_PROXY": "127.0.0.0/8,fc00::/7", "TOKEN": "token"}
        url = server.url if exempt else "http://tracker.invalid"
        tracker = {"kind": "github", "url": url, "repo": "o/r", "tokenEnv": "TOKEN"}
        mosaic.configure(projects={"default": {"tracker": tracker}})
        assert [task["task_ref"] for task in mosaic("task", "sync")] == ["#1"]
    assert set(proxy.asked) == (set() if exempt else {"tracker.invalid"})
