"""What the gateway reads from a provider's errors and answers, and what it makes them cost."""

import json

import pytest

from launcher.config.models import Model
from launcher.config.settings import ModelEntry, Price, Provider
from launcher.gateway.models.errors import Prospect, trouble_in_response, trouble_in_stream
from launcher.gateway.models.prices import cost_of
from launcher.gateway.models.usage import AnswerReader, Tokens

NOW = 1_800_000_000  # 2027-01-15T08:00:00Z
PASSING, NO_CREDIT, DENIED = Prospect


def trouble(status, headers=(), **error):
    return trouble_in_response(status, dict(headers), json.dumps({"error": error}).encode(), NOW)


@pytest.mark.parametrize(
    ("found", "prospect"),
    [
        (trouble(429, type="rate_limit_error"), PASSING),
        (trouble(529, type="overloaded_error"), PASSING),
        (trouble(503, code="server_is_overloaded"), PASSING),
        (trouble(402, {"retry-after": "5"}, code=402), PASSING),
        (trouble_in_response(502, {}, b"<html>Bad gateway \xff", NOW), PASSING),
        (trouble_in_response(500, {}, b'["odd"]', NOW), PASSING),
        (trouble(429, details={"error_code": "enforced_spend_limit_reached"}), NO_CREDIT),
        (trouble(400, message="You have reached your specified API usage limits."), NO_CREDIT),
        (trouble(429, type="insufficient_quota"), NO_CREDIT),
        (trouble(402, code=402), NO_CREDIT),
        (trouble(401), DENIED),
        (trouble(400, message="prompt is too long"), None),
        (trouble(429, message="Request too large for gpt-5 on tokens per min"), None),
        (trouble(501), None),
        (trouble(429, code="billing_not_active"), NO_CREDIT),
        (trouble(500, {"x-should-retry": "false", "retry-after": "5"}), None),
        (trouble(429, {"x-should-retry": "false"}), None),
        (trouble(429, {"x-should-retry": "false", "retry-after": "5"}), PASSING),
        (trouble_in_stream({"type": "overloaded_error"}, NOW), PASSING),
        (trouble_in_stream({"code": "rate_limit_exceeded"}, NOW), PASSING),
        (trouble_in_stream({"code": 502}, NOW), PASSING),
        (trouble_in_stream({"code": "insufficient_quota"}, NOW), NO_CREDIT),
        (trouble_in_stream({"type": "invalid_request_error"}, NOW), None),
    ],
)
def test_whether_waiting_helps(found, prospect):
    assert (found and found.prospect) == prospect


@pytest.mark.parametrize(
    ("found", "seconds"),
    [
        (trouble(429, {"retry-after": "25"}), 25),
        (trouble(429, {"retry-after": "2", "retry-after-ms": "1500"}), 1.5),
        (trouble(503, {"retry-after": "Fri, 15 Jan 2027 08:01:00 GMT"}), 60),
        (trouble(429, {"retry-after-ms": "5"}), 1),
        (trouble(429, resets_at=NOW + 900), 900),
        (trouble(429, {"x-ratelimit-reset-tokens": "6m0.5s", "x-ratelimit-remaining-tokens": "0"}), 360.5),
        (trouble(429, {"x-ratelimit-reset-tokens": "20ms", "x-ratelimit-remaining-tokens": "7"}), None),
        (
            trouble(
                429,
                {
                    "anthropic-ratelimit-tokens-reset": "2027-01-15T08:00:40Z",
                    "anthropic-ratelimit-tokens-remaining": "0",
                },
            ),
            40,
        ),
        (
            trouble(
                429,
                {
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": str(NOW + 7200),
                },
            ),
            7200,
        ),
        (
            trouble(
                529,
                {
                    "anthropic-ratelimit-unified-status": "rejected",
                    "anthropic-ratelimit-unified-reset": str(NOW + 7200),
                },
            ),
            None,
        ),
        *((trouble(429, {"retry-after": odd}), None) for odd in ("0", "-5", "soon", "nan", "inf", "")),
    ],
)
def test_when_the_provider_resets(found, seconds):
    assert found.resets_at == (seconds and NOW + seconds)


def read(api, *events):
    reader = AnswerReader(api)
    for line in (b": keep-alive", b"event: any", *(b"data: " + json.dumps(event).encode() for event in events)):
        reader.read_line(line)
    return reader.tokens(asked=Tokens(input=777))


def test_anthropics_later_figures_replace_the_earlier_and_cached_tokens_stand_apart():
    first = {"input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 30}
    first["cache_creation"] = {"ephemeral_1h_input_tokens": 20}
    last = {"output_tokens": 50, "input_tokens": None, "server_tool_use": {"web_search_requests": 2}}
    start = {"type": "message_start", "message": {"usage": first}}
    assert read("anthropic-messages", start, {"type": "message_delta", "usage": last}) == Tokens(10, 50, 200, 30, 20, 2)
    assert read("anthropic-messages", start).input == 10


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 60}}, {"prompt_cache_hit_tokens": 60}, {"cached_tokens": 60}]
)
def test_openais_input_includes_its_cached_tokens(cached):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, **cached}
    assert read("openai-completions", {"usage": None}, {"choices": [], "usage": usage}) == Tokens(40, 5, 60)
    usage = {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 60}}
    assert read("openai-responses", {"type": "response.incomplete", "response": {"usage": usage}}) == Tokens(40, 5, 60)


def test_the_models_words_are_no_usage():
    found = read("openai-completions", {"choices": [{"delta": {"content": '{"usage": {"prompt_tokens": 9}}'}}]})
    assert (found.input, found.is_estimate) == (777, True)


@pytest.mark.parametrize(
    ("api", "events", "input_tokens"),
    [
        ("openai-completions", [{"choices": [{"delta": {"content": "word" * 50}}]}], 777),
        ("openai-responses", [{"type": "response.output_text.delta", "delta": "word" * 50}], 777),
        (
            "anthropic-messages",
            [
                {"type": "message_start", "message": {"usage": {"input_tokens": 10, "output_tokens": 1}}},
                {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "word" * 50}},
            ],
            10,
        ),
    ],
)
def test_an_answer_that_breaks_off_is_estimated(api, events, input_tokens):
    assert read(api, *events) == Tokens(input_tokens, 50, is_estimate=True)


def test_an_error_before_any_output_costs_nothing():
    assert read("openai-responses", {"type": "response.created"}, {"type": "error", "code": "server_error"}) is None


def model(name, provider_name="local", base_url="http://127.0.0.1:1/v1", **models):
    return Model(provider_name, Provider(api="openai-completions", base_url=base_url, models=models), name)


def test_the_configs_price_comes_first_then_the_providers_cost_then_the_list_and_unknown_is_not_zero():
    usage = {"prompt_tokens": 10, "cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}
    stated, million = read("openai-completions", {"usage": usage}), Tokens(*[1_000_000] * 4)
    priced = model("m", m=ModelEntry(price=Price(input=1, output=10, cache_read=0)))
    assert (cost_of(million, priced), cost_of(stated, priced), cost_of(stated, model("gpt-5"))) == (12, 1e-5, 2.5)
    assert cost_of(Tokens(1000, 100), model("my-deployment"), answered_by="gpt-5") == pytest.approx(0.00225)
    assert cost_of(million, model("m")) is None


def test_an_hours_cache_costs_more_than_five_minutes():
    sonnet = model("claude-sonnet-5", "anthropic")
    assert cost_of(Tokens(cache_write=1000, long_cache_write=1000), sonnet) > cost_of(Tokens(cache_write=1000), sonnet)


def priced(**price):
    return model("m", m=ModelEntry(price=Price(**price)))


@pytest.mark.parametrize("asked", [model("gpt-5"), model("claude-sonnet-5"), priced(input=2, output=10)])
@pytest.mark.parametrize(
    ("api", "standard", "named"),
    [
        ("openai-completions", {"prompt_tokens": 100_000, "completion_tokens": 10_000}, {"service_tier": "priority"}),
        ("openai-responses", {"input_tokens": 100_000, "output_tokens": 10_000}, {"service_tier": "priority"}),
        ("anthropic-messages", {"input_tokens": 100_000, "output_tokens": 10_000}, {"speed": "fast"}),
    ],
)
def test_a_faster_tier_costs_twice_as_much(asked, api, standard, named):
    answer = {"usage": standard | named} if api == "anthropic-messages" else {"usage": standard, **named}
    assert cost_of(read(api, answer), asked) == pytest.approx(2 * cost_of(read(api, {"usage": standard}), asked))


def test_an_advisor_and_a_compaction_are_paid_for_each_at_its_models_price():
    totals = {"input_tokens": 1000, "output_tokens": 100}
    advisor = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 50_000, "output_tokens": 2000}
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3000}
    usage = totals | {"iterations": [{"type": "message", **totals}, advisor, compaction]}
    tokens = read("anthropic-messages", {"usage": usage})
    assert cost_of(tokens, model("claude-sonnet-5")) == pytest.approx(0.003 + 0.3 + 0.39)
    assert tokens.in_all() == Tokens(231_000, 5100)


def test_thinking_that_shows_only_in_the_total_is_output():
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 11_100}
    assert cost_of(read("openai-completions", {"usage": usage}), priced(input=2, output=12)) == pytest.approx(0.1232)


@pytest.mark.parametrize("asked", [priced(input=2, output=10, cache_write=2.5), model("claude-sonnet-5")])
def test_a_long_cache_and_searches_are_paid_for(asked):
    tokens = Tokens(cache_write=1_000_000, long_cache_write=1_000_000, web_searches=100)
    assert cost_of(tokens, asked) == pytest.approx(5)


def test_openais_long_cache_and_searches_are_read():
    details = {"cache_write_tokens": 90, "cache_write_tokens_details": {"ttl_12h_tokens": 80}}
    response = {"usage": {"input_tokens": 100, "input_tokens_details": details}}
    response["tool_usage"] = {"web_search": {"num_requests": 3}}
    assert read("openai-responses", {"type": "response.completed", "response": response}) == Tokens(10, 0, 0, 90, 80, 3)
