"""The egress proxy, used by real clients toward servers that the test runs on loopback."""

import socket
import ssl

import pytest
import trustme

from fixtures import pinned
from fixtures.file_server import FileServer
from tests.support.instance import git
from tests.support.packages import publish_wheel

CLIENTS = {
    "curl": "curl -fsS {url}/hello",
    "git": "git clone -q {url}/app.git $(mktemp -d)",
    "pip": "pip3 install -q --retries 0 -t lib -i {url}/simple --trusted-host 127.0.0.2 tiny",
    "node": "node -e 'fetch(process.argv[1]).then(r => process.exit(r.ok ? 0 : 1))' {url}/hello",
}


@pytest.fixture
def site(tmp_path, repo):
    publish_wheel(site := tmp_path / "site")
    (site / "hello").write_text("hello\n")
    git(site, "clone", "-q", "--bare", repo, "app.git")
    git(site / "app.git", "update-server-info")
    return site


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_reaches_a_listed_server_and_no_other(mosaic, site, tmp_path, client, secure):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.2").configure_cert(context)
    authority.cert_pem.write_to_path(pem := tmp_path / "ca.pem")
    shown = [str(pem)]
    if client == "node":
        try:
            mosaic.environment["PATH"] += f":{pinned.node().parent}"
        except pinned.NotInstalled as reason:
            pytest.skip(str(reason))
        shown += [str(pinned.node().parent), str(pinned.node().parent.with_name("lib"))]
    trust = dict.fromkeys(("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"), str(pem))
    with (
        FileServer(site, context if secure else None) as listed,
        FileServer(site, context if secure else None) as other,
    ):
        mosaic.configure(sandbox={"allowHosts": [listed.address], "readOnly": shown, "env": trust})
        mosaic("start", "t")
        answers = [
            mosaic.ask("t", f"SH {CLIENTS[client].format(url=each.url)}; echo status $?") for each in (other, listed)
        ]
    assert [answer.endswith("status 0\n") for answer in answers] == [False, True], answers
    assert (other.paths, bool(listed.paths)) == ([], True)
    (denied,) = mosaic.events("t", "egress-denied")
    assert (denied["host"], denied["fix"]) == ("127.0.0.2", f"mosaic allow t {other.address}")


def test_a_refusal_says_why_and_allowing_holds_at_once_for_that_thread_alone(mosaic, site):
    with FileServer(site) as server:
        fetch = f"SH curl -s {server.url}/hello"
        mosaic("start", "given", "--allow-host", server.address)
        assert f"{server.address} is not an allowed host" in mosaic("start", "t", "-m", fetch)["text"]
        assert mosaic.ask("given", fetch) == "hello\n"
        mosaic("allow", "t", server.address)
        assert mosaic.ask("t", fetch) == "hello\n"
        upload = f"SH head -c 5000000 /dev/zero | curl -s -H 'Host: elsewhere' -H Expect: --data-binary @- {server.url}"
        assert mosaic.ask("t", upload) == f"{server.address} 5000000"
    assert len(mosaic.events("t", "spawn")) == 1
    mosaic.refusal("allow", "t", "https://example.org/", code="invalid-request")


def test_a_name_that_resolves_to_the_hosts_loopback_needs_that_address_listed(mosaic, site):
    with FileServer(site, host="127.0.0.1") as server:
        fetch = f"SH curl -s --noproxy '' http://localhost:{server.server_port}/hello"
        mosaic("start", "t", "--allow-host", f"localhost:{server.server_port}")
        assert "which is not public" in mosaic.ask("t", fetch)
        assert server.paths == []
        mosaic("allow", "t", server.address)
        assert mosaic.ask("t", fetch) == "hello\n"


def test_servers_on_the_sandboxs_own_loopback_and_unix_sockets_work(mosaic):
    serve = "python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &"
    mosaic("start", "t", "-m", f"SH echo own > page; {serve}")
    assert mosaic.ask("t", "SH curl -s --retry 20 --retry-connrefused http://localhost:8000/page") == "own\n"
    unix = "from socket import *; a = socket(AF_UNIX); a.bind('s'); a.listen(); print(socket(AF_UNIX).connect_ex('s'))"
    assert mosaic.ask("t", f'SH python3 -c "{unix}"') == "0\n"


def test_each_address_that_a_dev_server_prints_reaches_the_sandbox_itself(mosaic):
    mosaic("start", "t", "-m", "SH echo own > page; python3 -m http.server -b :: 8123 >/dev/null 2>&1 &")
    for host in "0.0.0.0", "[::]", "[::1]", "$(uname -n)", "app.localhost":
        assert mosaic.ask("t", f"SH curl -sg --retry 20 --retry-connrefused http://{host}:8123/page") == "own\n", host
    fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).status)"
    for host in "0.0.0.0", "$(uname -n)":
        assert mosaic.ask("t", f"SH python3 -c '{fetch}' http://{host}:8123/page") == "200\n", host
    assert mosaic.events("t", "egress-denied") == []


def test_a_host_that_is_taken_back_loses_its_open_connections(mosaic):
    with socket.create_server(("127.0.0.2", 0)) as server:
        host = f"127.0.0.2:{server.getsockname()[1]}"
        mosaic("start", "t", "--allow-host", host)
        message = mosaic.post("t", f"SH curl -s --proxytunnel http://{host}/; echo ended")
        with server.accept()[0]:
            mosaic("deny", "t", host)
            assert mosaic("wait", message)["text"] == "ended\n"
