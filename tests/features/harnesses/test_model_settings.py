"""What the config says of a model reaches Pi, and takes nothing away from what Pi knows."""

import base64
from urllib.parse import urlsplit

import pytest

from fixtures.model_replies import Call

both_versions = pytest.mark.parametrize("harness", ["pi-0.85.1", "pi-1.10.0"], indirect=True)

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@pytest.fixture
def harness(request, mosaic, model):
    return mosaic.use(getattr(request, "param", "pi-1.10.0"), model)


@pytest.fixture
def look(mosaic, harness, model, tmp_path):
    """Has a new thread read an image. Returns its context window and the request that followed."""

    def look(name):
        thread = f"t{len(model.requests)}"
        (folder := tmp_path / thread).mkdir()
        (folder / "pixel.png").write_bytes(base64.b64decode(PIXEL))
        model.script(Call("read", {"path": "pixel.png"}))
        assert mosaic("start", thread, "--workspace", folder, "--model", name, "-m", "look")["text"] == "ok"
        return mosaic.thread(thread)["context"]["window"], model.requests[-1]

    return look


@both_versions
def test_a_known_model_changes_only_in_what_was_given(mosaic, look):
    usual_window, usual = look("anthropic/claude-sonnet-5")
    mosaic.configure(providers={"anthropic": {"maxTokens": 5000}})
    mosaic("reload")
    window, request = look("anthropic/claude-sonnet-5")
    assert (window, request.body["thinking"], PIXEL in request.text) == (usual_window, usual.body["thinking"], True)
    assert request.body["max_tokens"] == 5000 != usual.body["max_tokens"]


def test_a_models_own_settings_come_before_its_providers(mosaic, look):
    entry = {"contextWindow": 70_000, "images": False, "reasoning": False}
    limits = {"contextWindow": 90_000, "maxTokens": 5000, "models": {"claude-sonnet-5": entry}}
    mosaic.configure(providers={"anthropic": limits})
    window, request = look("anthropic/claude-sonnet-5")
    assert (window, request.body["max_tokens"]) == (70_000, 5000)
    assert ["thinking" in request.body, PIXEL in request.text] == [False, False]
    assert look("anthropic/not-yet-released")[0] == 90_000


@pytest.mark.parametrize("api", ["openai-responses", "openai-completions"])
def test_a_model_is_known_under_any_of_pis_providers_and_over_any_api(mosaic, model, look, api):
    mosaic.configure(providers={"xai": mosaic.config["providers"]["local"] | {"api": api}})
    window, request = look("xai/grok-4.3")
    assert (window > 128_000, PIXEL in request.text) == (True, True)
    assert request.path == ("/v1/responses" if api == "openai-responses" else "/v1/chat/completions")


def test_a_custom_model_gets_images_and_effort_only_if_configured(mosaic, look):
    entry = {"contextWindow": 64_000, "maxTokens": 4000, "images": True, "reasoning": True}
    mosaic.configure(providers={"local": {"models": {"able": entry}}})
    window, request = look("local/able")
    assert (window, request.body["max_completion_tokens"]) == (64_000, 4000)
    assert ["reasoning_effort" in request.body, PIXEL in request.text] == [True, True]
    window, request = look("local/plain")
    assert (window, "reasoning_effort" in request.body, PIXEL in request.text) == (128_000, False, False)


@both_versions
def test_pi_keeps_the_quirks_of_the_real_host_and_sees_nothing_else_of_its_address(mosaic, model, look):
    class AsProxy(model.RequestHandlerClass):
        def do_POST(self):
            self.path = "/v1/chat/completions" if urlsplit(self.path).hostname == host else "/"
            super().do_POST()

    # The scripted model stands in as the supervisor's proxy, so the made-up name is never looked up.
    host, model.RequestHandlerClass = "api.deepseek.com.invalid", AsProxy
    mosaic.environment["HTTP_PROXY"] = model.url
    mosaic.configure(providers={"local": {"baseUrl": f"http://me:hush@{host}/hush/v1?key=hush"}})
    _, request = look("local/custom")
    assert [key in request.body for key in ("max_tokens", "max_completion_tokens", "store")] == [True, False, False]
    seen = mosaic.run("exec", "t0", "--", "sh", "-c", "env; cat ~/.pi/agent/*.json").stdout
    assert [host in seen, "hush" in seen] == [True, False]
