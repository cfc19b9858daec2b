"""`sandbox.forward` and `mosaic port`."""

import json
import signal
import socket

import httpx
import psutil
import pytest

from fixtures.file_server import FileServer
from tests.support.instance import until


def test_only_a_listed_port_leads_to_the_hosts(mosaic):
    (mosaic.cwd / "page").write_text("from the host\n")
    with FileServer(mosaic.cwd, host="127.0.0.1") as listed, FileServer(mosaic.cwd, host="127.0.0.1") as other:
        mosaic.configure(sandbox={"forward": [listed.server_port]})
        answer = mosaic("start", "t", "-m", f"SH curl -s {listed.url}/page {other.url}/page")["text"]
    assert (answer, other.paths) == ("from the host\n", [])
    assert mosaic.ask("t", f"SH curl -s {listed.url}/page || echo closed") == "closed\n"


def test_port_serves_on_the_hosts_loopback_only_and_keeps_the_thread_awake(mosaic):
    mosaic.configure(idleSeconds=0.3)
    mosaic("start", "t")
    with mosaic.spawn("port", "t", "8000:0", "--json") as port:
        number = json.loads(port.stdout.readline())["port"]
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{number}")
        mosaic.ask("t", "SH echo hi > page; (sleep 1; exec python3 -m http.server -b 127.0.0.1 8000) >/dev/null 2>&1 &")
        until(lambda: mosaic.run("exec", "t", "--", "sh", "-c", "curl -s localhost:8000/page; true").stdout)
        assert httpx.get(f"http://127.0.0.1:{number}/page", timeout=60).text == "hi\n"
        listening = [
            each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN" and each.laddr.port == number
        ]
        assert listening == ["127.0.0.1"]
        port.send_signal(signal.SIGINT)
        assert port.wait() == 0
    mosaic.reaches("t", "asleep")


def test_port_says_why_it_cannot_serve(mosaic):
    mosaic("start", "t")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        mosaic.refusal("port", "t", taken.getsockname()[1], code="exists")
    mosaic.refusal("port", "t", "28080:0", code="forbidden")
    mosaic.refusal("port", "t", "http", code="invalid-request", status=2)
    with mosaic.spawn("port", "t", "8000:0") as port:
        port.stdout.readline()
        mosaic("stop", "t")
        assert "the thread was stopped" in port.communicate()[1]
