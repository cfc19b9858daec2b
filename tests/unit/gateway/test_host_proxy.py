"""The choice of the host's proxy, and the supervisor's own requests through real ones on loopback."""

import socket
import ssl
from base64 import b64encode

import httpx
import pytest
import trustme

from fixtures.file_server import FileServer
from fixtures.proxy_servers import ProxyServer
from launcher.config.hosts import parse_place
from launcher.gateway.egress.outbound import http_client
from launcher.gateway.egress.proxy_settings import MalformedProxy, choose_proxy

PLACE = parse_place("a.invalid:443")


@pytest.mark.parametrize(
    ("entries", "exempt", "proxied"),
    [
        ("127.0.0.0/8,fc00::/7", "127.9.0.1:80 [fd00::1]:80", "128.0.0.1:80 [::1]:80 a.invalid:80"),
        ("*", "a.invalid:80 [::1]:80", ""),
        (" x.invalid , A.Invalid  y.invalid,,", "a.invalid:80 b.a.invalid:1 y.invalid:80", "ba.invalid:80"),
        (".a.invalid,*.b.invalid", "a.invalid:80 x.a.invalid:80 x.b.invalid:80", "xa.invalid:80"),
        ("a.invalid:8080,127.0.0.1:81", "a.invalid:8080 127.0.0.1:81", "a.invalid:80 127.0.0.1:80"),
        ("0:0::1,[fd00::2],[fd00::3]:81", "[::1]:80 [fd00::2]:80 [fd00::3]:81", "[fd00::3]:80"),
        ("[fc00::]/7", "[fd00::1]:80", "[::1]:80"),
        ("https://a.invalid/,http://b.invalid", "a.invalid:443", "b.invalid:443"),
        ("[,::/999,a.invalid:x,.,0.1,<local>", "", "a.invalid:80 127.0.0.1:80 [::1]:80"),
        ("", "", "a.invalid:80 127.0.0.1:80"),
    ],
)
@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
def test_no_proxy_exempts_what_it_lists(variable, entries, exempt, proxied):
    environment = {variable: entries, "ALL_PROXY": "p.invalid"}
    places = f"{exempt} {proxied}".split()
    assert [each for each in places if not choose_proxy(environment, "https", parse_place(each))] == exempt.split()


def test_the_most_specific_variable_wins_and_lower_case_before_upper():
    environment = dict.fromkeys(["HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"], "p.invalid")
    for variable in list(environment)[1:]:
        assert choose_proxy(environment, "https", PLACE).variable == variable
        del environment[variable]
    assert choose_proxy(environment, "https", PLACE) is None
    assert choose_proxy({"https_proxy": "", "HTTPS_PROXY": "p.invalid"}, "https", PLACE) is None


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (" p.invalid:3128 ", ("http", "p.invalid", 3128, None)),
        ("me:a%2Fb@c@p.invalid", ("http", "p.invalid", 80, ("me", "a/b@c"))),
        ("SOCKS5H://[::1]/", ("socks5h", "::1", 1080, None)),
    ],
)
def test_a_proxys_url_is_read(value, read):
    proxy = choose_proxy({"ALL_PROXY": value}, "https", PLACE)
    assert (proxy.scheme, proxy.host, proxy.port, proxy.login) == read


@pytest.mark.parametrize(
    "value", ["socks4://p", "http://", "me:secret@p:x", "http://me:12/secret@p", "http://[secret", "p:99999", "a b"]
)
def test_a_malformed_value_is_named_without_being_quoted_and_only_where_it_is_used(value):
    with pytest.raises(MalformedProxy, match="HTTPS_PROXY") as raised:
        choose_proxy({"HTTPS_PROXY": value}, "https", PLACE)
    assert "secret" not in str(raised.value)
    assert choose_proxy({"HTTPS_PROXY": value}, "http", PLACE) is None
    assert choose_proxy({"HTTPS_PROXY": value, "NO_PROXY": "a.invalid"}, "https", PLACE) is None


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("kind", ["http", "https", "socks5", "socks5h"])
async def test_a_request_goes_through_the_proxy_with_its_login(tmp_path, kind, scheme):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("a.invalid", "127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(pem := tmp_path / "ca.pem")
    with (
        FileServer(tmp_path, tls if scheme == "https" else None) as site,
        ProxyServer(kind, {"a.invalid": site}, "me:p/w", tls) as proxy,
    ):
        environment = {"ALL_PROXY": f"{kind}://me:p%2Fw@{proxy.address}", "CURL_CA_BUNDLE": str(pem)}
        async with http_client(environment) as client:
            assert (await client.post(f"{scheme}://a.invalid/", content=b"abc")).text == "a.invalid 3"
        async with http_client(environment | {"ALL_PROXY": f"{kind}://me:wrong@{proxy.address}"}) as client:
            with pytest.raises(httpx.ProxyError, match="ALL_PROXY") as raised:
                await client.get("https://a.invalid/")
    assert proxy.asked == ["a.invalid"]
    assert "wrong" not in str(raised.value) and b64encode(b"me:wrong").decode() not in str(raised.value)


async def test_an_exempt_host_is_reached_directly_and_the_process_environment_is_ignored(tmp_path, monkeypatch):
    with FileServer(tmp_path) as site, ProxyServer("socks5", {}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        for environment in {}, {"ALL_PROXY": proxy.url, "NO_PROXY": "127.0.0.0/8,fc00::/7"}:
            async with http_client(environment) as client:
                assert (await client.get(site.url)).status_code == 200
    assert proxy.asked == []


@pytest.mark.parametrize("kind", ["http", "socks5"])
async def test_a_silent_proxy_meets_the_connect_timeout(kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = {"ALL_PROXY": f"{kind}://127.0.0.1:{silent.getsockname()[1]}"}
        async with http_client(environment, timeout=httpx.Timeout(None, connect=0.2)) as client:
            with pytest.raises(httpx.ConnectTimeout, match="ALL_PROXY"):
                await client.get("https://a.invalid/")


async def test_a_server_that_is_no_socks_proxy_and_a_missing_authority_are_http_errors(tmp_path):
    with FileServer(tmp_path, ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)) as other:
        for variable, value in ("ALL_PROXY", f"socks5://me:pw@{other.address}"), ("CURL_CA_BUNDLE", f"{tmp_path}/no"):
            async with http_client({variable: value}, timeout=0.5) as client:
                with pytest.raises(httpx.HTTPError, match=variable):
                    await client.get(other.url)
