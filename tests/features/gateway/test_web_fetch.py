"""Claude Code's WebFetch, toward a server that the test runs on loopback."""

import ssl

import pytest
import trustme

from fixtures.file_server import FileServer
from fixtures.model_replies import Call


@pytest.mark.parametrize("harness", ["claude"], indirect=True)
def test_web_fetch_reads_an_allowed_host_and_asks_no_other(mosaic, harness, model, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.2").configure_cert(context)
    authority.cert_pem.write_to_path(pem := tmp_path / "ca.pem")
    (site := tmp_path / "site").mkdir()
    (site / "page.html").write_text("<p>The heron stands still.</p>")
    with FileServer(site, context) as server:
        trust = {"readOnly": [str(pem)], "env": {"NODE_EXTRA_CA_CERTS": str(pem)}}
        mosaic.configure(sandbox={"allowHosts": [server.address], **trust})
        model.script(Call("WebFetch", {"url": f"{server.url}/page.html", "prompt": "What does it say?"}))
        assert mosaic("start", "t", "-m", "go")["text"] == "ok"
    assert any("The heron stands still." in request.text for request in model.requests), model.requests[-1].latest
    assert mosaic.events("t", "egress-denied") == []
