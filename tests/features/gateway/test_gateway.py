"""The model gateway, called with curl from a real sandbox."""

import json
import socket
import ssl
import threading

import pytest
import trustme

from fixtures.model_replies import Fail, Say, Stall, shell
from fixtures.model_server import ModelServer
from fixtures.model_troubles import rate_limit
from tests.support.instance import KEY, until

CURL = "SH curl -s -w '%{http_code}' -H 'x-api-key: mine' -H 'authorization: mine' -d '{}' --path-as-is"
GATEWAY = "http://127.0.0.1:28080"


def start(mosaic, url, **provider):
    mosaic.environment["ANTHROPIC_API_KEY"] = KEY
    mosaic.configure(providers={"anthropic": {"baseUrl": url, **provider}})
    mosaic("start", "t", "--model", "anthropic/m")


def test_only_inference_paths_reach_the_provider_and_they_share_a_connection(mosaic, model):
    start(mosaic, model.url)
    for path in ["/v1/files", "/v1/messages/batches", "/v1/messages/../files", "//v1/messages", "/v1/messages -XGET"]:
        assert mosaic.ask("t", f"{CURL} {GATEWAY}{path}").endswith("403")
    assert model.requests == []
    assert mosaic.ask("t", f"{CURL} -H 'Host: elsewhere' {GATEWAY}/v1/messages?beta=true").endswith("200")
    headers = model.requests[0].headers
    assert (headers["x-api-key"], headers.get("authorization"), headers["host"]) == (KEY, None, model.url[7:])
    assert mosaic.ask("t", f"{CURL} {GATEWAY}/v1/messages").endswith("200")
    assert model.requests[1].port == model.requests[0].port


def test_a_key_can_come_from_a_command(mosaic, model):
    start(mosaic, model.url, apiKeyCommand=["echo", "from-command"])
    mosaic.ask("t", f"{CURL} {GATEWAY}/v1/messages")
    assert model.requests[0].headers["x-api-key"] == "from-command"


@pytest.mark.parametrize("variable", [None, "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_tls_is_verified_against_the_hosts_authorities(mosaic, tmp_path, variable):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    mosaic.environment |= {variable: str(tmp_path / "ca.pem")} if variable else {}
    with ModelServer(context) as model:
        start(mosaic, model.url)
        answer = mosaic.ask("t", f"{CURL} {GATEWAY}/v1/messages")
    assert answer.endswith("200") if variable else "CERTIFICATE_VERIFY_FAILED" in answer
    assert len(model.requests) == bool(variable)


def test_the_hosts_proxy_is_used(mosaic, model):
    mosaic.environment["HTTP_PROXY"] = model.url
    start(mosaic, "http://127.0.0.1:9")
    mosaic.ask("t", f"{CURL} {GATEWAY}/v1/messages")
    assert [request.path for request in model.requests] == ["http://127.0.0.1:9/v1/messages"]


def test_an_unreachable_provider_is_waited_for_and_named(mosaic):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        start(mosaic, f"http://127.0.0.1:{unused.getsockname()[1]}", waitSeconds=1)
        done = mosaic.run("send", "t", f"{CURL} {GATEWAY}/v1/messages", status=1)
    assert "t waits for the provider anthropic and will try again at" in done.stderr
    assert "outlasts providers.anthropic.waitSeconds" in done.stderr
    assert mosaic("turns", "t")[0]["outcome"] == "limited"


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [("bearer", "authorization", f"Bearer {KEY}"), ("api-key", "api-key", KEY), ("x-api-key", "x-api-key", KEY)],
)
def test_the_key_goes_in_the_configured_header_with_fixed_headers_and_the_urls_query(
    mosaic, model, auth, header, value
):
    start(mosaic, f"{model.url}/?api-version=2025-04-01", auth=auth, headers={"X-Team": "night"})
    mosaic.ask("t", f"{CURL} -H 'api-key: mine' -H 'x-team: mine' '{GATEWAY}/v1/messages?beta=true&api-version=mine'")
    (request,) = model.requests
    assert request.path == "/v1/messages?api-version=2025-04-01&beta=true"
    shown = {name: value for name, value in request.headers.items() if name.endswith(("key", "authorization", "team"))}
    assert shown == {header: value, "x-team": "night"}


def test_a_key_that_is_quoted_in_an_error_with_status_200_stays_outside(mosaic, model):
    start(mosaic, model.url)
    model.script(Fail(200, f"bad key {KEY}"))
    assert "bad key [the key]" in mosaic.ask("t", f"{CURL} {GATEWAY}/v1/messages")


def test_a_rejected_key_is_renewed_once_for_all_and_tried_once(mosaic, model, tmp_path):
    start(mosaic, model.url, apiKeyCommand=f"echo >> {tmp_path}/runs; echo key-$(wc -l < {tmp_path}/runs)")
    together = threading.Barrier(3)

    def answer(request):
        if request.headers["x-api-key"] == "key-2":
            return Say("ok")
        together.wait(30)
        return Fail(401)

    model.otherwise = answer
    one = f"{CURL.removeprefix('SH ')} -o /dev/null {GATEWAY}/v1/messages"
    assert mosaic.ask("t", f"SH {one} & {one} & {one}; wait") == "200" * 3
    model.otherwise = lambda _: Fail(401)
    assert mosaic.ask("t", f"SH {one}") == "401"
    assert [request.headers["x-api-key"][-1] for request in model.requests] == [*"111222", *"23"]


def test_a_request_is_dropped_upstream_when_its_client_leaves(mosaic, model):
    start(mosaic, model.url)
    model.script(stall := Stall())
    before = set(threading.enumerate())
    mosaic.post("t", f"{CURL} {GATEWAY}/v1/messages")
    assert stall.reached.wait(30)
    mosaic("interrupt", "t")
    until(lambda: set(threading.enumerate()) <= before)


def post(body):
    return CURL.replace("'{}'", f"'{json.dumps(body)}'") + f" {GATEWAY}/v1/messages"


def test_the_provider_is_sent_only_to_allowed_hosts(mosaic, model):
    start(mosaic, model.url)
    request = post({"mcp_servers": [{"type": "url", "url": "https://elsewhere.invalid"}]})
    assert mosaic.ask("t", request).endswith("403")
    assert model.requests == []
    assert [(need["kind"], need["host"]) for need in mosaic("needs")] == [("host", "elsewhere.invalid")]
    mosaic("allow", "t", "elsewhere.invalid")
    assert mosaic.ask("t", request).endswith("200")


def test_a_providers_tool_is_a_need_until_it_is_listed_or_denied(mosaic, model):
    start(mosaic, model.url)
    search, fetch = (post({"tools": [{"type": f"web_{name}_20260209"}]}) for name in ("search", "fetch"))
    assert "providers.anthropic.serverTools" in mosaic.ask("t", search)
    assert mosaic.ask("t", fetch).endswith("403")
    assert model.requests == []
    assert [need["command"] for need in mosaic("needs")] == ["mosaic deny t web_search", "mosaic deny t web_fetch"]
    mosaic.configure(providers={"anthropic": {"serverTools": ["web_search"]}})
    mosaic("deny", "t", "web_fetch")
    assert [mosaic.ask("t", request)[-3:] for request in (search, fetch)] == ["200", "403"]
    assert mosaic("needs") == []


def test_only_the_config_chooses_who_is_billed(mosaic, model):
    start(mosaic, model.url)
    headers = "-H 'OpenAI-Project: other' -H 'anthropic-workspace-id: other' -H 'anthropic-beta: mine'"
    mosaic.ask("t", f"{CURL} {headers} '{GATEWAY}/v1/messages?project=other'")
    (request,) = model.requests
    assert ("other" in f"{request.path} {request.headers}", request.headers["anthropic-beta"]) == (False, "mine")


def test_a_body_that_is_announced_as_too_large_is_refused_unread(mosaic, model):
    start(mosaic, model.url)
    assert mosaic.ask("t", f"{CURL} -H 'content-length: 70000000' {GATEWAY}/v1/messages").endswith("413")


@pytest.mark.parametrize(("name", "tool"), [("claude", "WebSearch"), ("codex", '"type": "web_search"')])
def test_a_harness_offers_a_search_only_if_it_is_listed(mosaic, model, name, tool):
    mosaic.use(name, model)
    choice = ("--model", "openai/gpt-5") if name == "codex" else ()
    mosaic("start", "without", *choice, "-m", "hello")
    assert tool not in json.dumps(model.requests[-1].body)
    mosaic.configure(providers={provider: {"serverTools": ["web_search"]} for provider in ("anthropic", "openai")})
    mosaic("start", "with", *choice, "-m", "hello")
    assert tool in json.dumps(model.requests[-1].body)


@pytest.fixture
def subscription(mosaic, model):
    mosaic.use("claude", model)
    mosaic.environment["TOKEN"] = "made-up-token"
    mosaic.configure(harnesses={"claude": {"tokenEnv": "TOKEN"}})


def test_a_subscription_opens_no_host_and_no_other_token_passes(mosaic, model, subscription):
    mosaic("start", "t", "-m", "hello")
    headers = model.requests.pop().headers
    assert (headers["authorization"], headers.get("x-api-key")) == ("Bearer made-up-token", None)
    assert "oauth" in headers["anthropic-beta"]

    def status(token, address):
        curl = ["curl", "-so/dev/null", "-w%{http_code}", "-d{}", f"-Hauthorization: Bearer {token}", *address]
        return mosaic.run("exec", "t", "--", *curl).stdout

    model.reset()
    assert status("made-up-token", ["--noproxy", "", f"{model.url}/v1/messages"]) == "403"
    assert status("someone-elses", [f"{GATEWAY}/v1/messages"]) == "403"
    assert model.requests == []


def test_a_subscriptions_turn_is_held_to_its_budget(mosaic, model, subscription):
    model.otherwise = lambda _: shell(f"echo {len(model.requests)}")
    result = mosaic("start", "t", "--budget", "0.0006", "-m", "Never stop", status=1)
    assert (result["outcome"], len(model.requests)) == ("over-budget", 3)


def test_a_subscriptions_limit_does_not_pause_those_who_have_a_key(mosaic, model, subscription):
    mosaic.use("pi-1.10.0", model, default=False)
    model.script(rate_limit(3600))
    mosaic("start", "t", "-m", "hello", "--no-wait")
    mosaic.reaches("t", "queued")
    assert mosaic("start", "other", "--harness", "pi", "-m", "hello")["text"] == "ok"
