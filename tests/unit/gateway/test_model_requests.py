"""What the gateway finds in a model request, and what it takes to find it."""

import json
import tracemalloc

import h11
import pytest
import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st

from launcher.config.models import Model
from launcher.config.settings import Provider
from launcher.gateway.exchange import Rejection
from launcher.gateway.models.memory import RequestMemory
from launcher.gateway.models.outline import read_outline
from launcher.gateway.models.requests import parse_request

ANTHROPIC, CHAT, RESPONSES = "anthropic-messages", "openai-completions", "openai-responses"
URL = "https://elsewhere.invalid/secret?data"
IMAGE = {"type": "image", "source": {"type": "url", "url": URL}}
SCHEMA = {"type": "object", "properties": {"url": {"default": URL}, "tools": {"type": "array"}, "URL": {}}}


def parse(api, body):
    model = Model("p", Provider(api=api, base_url="http://127.0.0.1:9"), "m")
    head = h11.Request(method="POST", target="/", headers=[("host", "gateway")])
    return parse_request(model, head, body if isinstance(body, bytes) else json.dumps(body).encode())


def said(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (ANTHROPIC, {"mcp_servers": [{"type": "url", "url": URL}], "tools": [{"type": "mcp_toolset"}]}),
        (ANTHROPIC, said(IMAGE)),
        (ANTHROPIC, said({"type": "tool_result", "content": [IMAGE]})),
        (ANTHROPIC, said({"type": "document", "source": {"type": "content", "content": [IMAGE]}})),
        (ANTHROPIC, said({"type": "web_fetch_result", "url": "https://seen.invalid", "content": IMAGE})),
        (ANTHROPIC, said({"type": "of_next_year", "location": URL})),
        (CHAT, said({"type": "image_url", "image_url": {"url": URL + "x" * 1000}})),
        (CHAT, said({"type": "image_url", "Image_URL": URL.upper()})),
        (CHAT, said({"type": "video_url", "video_url": {"url": URL}})),
        (CHAT, said({"type": "file", "file": {"file_data": URL}})),
        (RESPONSES, {"tools": [{"type": "mcp", "server_url": URL}]}),
        (RESPONSES, {"input": [{"type": "function_call_output", "output": [{"type": "input_file", "file_url": URL}]}]}),
        (RESPONSES, {"input": [{"type": "computer_call_output", "output": {"image_url": URL}}]}),
    ],
)
def test_a_third_host_is_found_wherever_it_stands(api, body):
    reach = parse(api, body).reach
    assert (list(map(str, reach.hosts)), reach.tools) == (["elsewhere.invalid"], set())


def test_a_listed_tool_still_names_its_hosts():
    container = {"network_policy": {"type": "allowlist", "allowed_domains": ["one.invalid"]}}
    tools = [
        {"type": "code_interpreter", "container": container},
        {"type": "image_generation", "input_image_mask": {"image_url": "http://two.invalid:8080/"}},
    ]
    assert set(map(str, parse(RESPONSES, {"tools": tools}).reach.hosts)) == {"one.invalid", "two.invalid:8080"}


@pytest.mark.parametrize(
    ("api", "body", "tool"),
    [
        (ANTHROPIC, {"tools": [{"type": "web_fetch_20260209", "name": "web_fetch"}]}, "web_fetch"),
        (ANTHROPIC, {"tools": [{"Type": "web_search_20250305", "name": "x"}]}, "web_search"),
        (ANTHROPIC, {"tools": [{"type": "of_next_year"}]}, "of_next_year"),
        (ANTHROPIC, said({"type": "tool_addition", "tool": {"definition": {"type": "advisor_20260301"}}}), "advisor"),
        (ANTHROPIC, said({"type": "image", "source": {"type": "file", "file_id": "file_1"}}), "file_id"),
        (ANTHROPIC, {"container": "container_1"}, "container"),
        (ANTHROPIC, {"MCP_servers": [{}]}, "mcp_servers"),
        (CHAT, {"web_search_options": {}}, "web_search"),
        (CHAT, {"model": "vendor/model:online"}, "web_search"),
        (CHAT, {"model": "gpt-4o-search-preview"}, "web_search"),
        (CHAT, {"model": "@preset/mine"}, "preset"),
        (CHAT, {"tools": [{"type": "openrouter:web_fetch"}]}, "web_fetch"),
        (CHAT, {"tools": [{"type": "openrouter:bash"}]}, "bash"),
        (CHAT, {"tools": [{"google_search": {}}]}, "google_search"),
        (CHAT, {"plugins": [{"id": "web"}]}, "plugins"),
        (CHAT, {"extra_body": {"google": {}}}, "extra_body"),
        (CHAT, {"$(a command)\n": 1}, "__a_command__"),
        (RESPONSES, {"tools": [{"type": "web_search_preview_2025_03_11"}]}, "web_search"),
        (RESPONSES, {"tools": [{"type": "mcp", "connector_id": "connector_gmail", "server_url": ""}]}, "connector_id"),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "shell"),
        (RESPONSES, {"input": [{"type": "tool_search_output", "tools": [{"type": "file_search"}]}]}, "file_search"),
        (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}, "web_search"),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}, "web_search"),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, "prompt"),
        (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
    ],
)
def test_what_is_not_known_to_run_in_the_client_is_found(api, body, tool):
    assert parse(api, body).reach.tools == {tool}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (ANTHROPIC, {"system": URL, "tools": [{"name": "fetch", "input_schema": SCHEMA}, {"type": "bash_20250124"}]}),
        (ANTHROPIC, said({"type": "tool_use", "input": {"url": URL, "tools": [{"type": "x"}], "file_id": "1"}})),
        (ANTHROPIC, said({"type": "tool_result", "content": URL}, {"type": "text", "text": URL})),
        (ANTHROPIC, said({"type": "web_search_tool_result", "content": [{"type": "web_search_result", "url": URL}]})),
        (CHAT, {"tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]}),
        (CHAT, said({"image_url": {"url": "data:image/png;base64,AA"}}, {"file": {"file_data": "QUJD" * 500}})),
        (CHAT, said({"type": "text", "text": "half an emoji \ud83d"})),
        (RESPONSES, {"input": [{"type": "custom_tool_call", "input": URL}], "previous_response_id": None}),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "local"}}], "background": False}),
    ],
)
def test_text_schemas_and_arguments_reach_nothing(api, body):
    reach = parse(api, body).reach
    assert (reach.hosts, reach.tools) == (set(), set())


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (b"\x1f\x8b\x08", "not plain JSON"),
        ("{}".encode("utf-16"), "not plain JSON"),
        (b'{"model": "cut', "not plain JSON"),
        (b"[]", "not a JSON object"),
        (b'{"tools": [{"type": "web_search"}], "tool\\u0073": []}', "same key twice"),
        (said({"url": "data:,", "URL": URL}), "same key twice"),
        (b'{"input":' + b"[" * 5000 + b"]" * 5000 + b"}", "too deeply"),
        ({"model": ["m"]}, "model"),
        ({"background": True}, "background"),
        *(
            (said({"image_url": address}), "address")
            for address in (
                "gs://bucket/file",
                "//elsewhere.invalid",
                "https://allowed.invalid@elsewhere.invalid/",
                "https://elsewhere.invalid\\.allowed.invalid/",
                f"https://allowed.invalid:{'0' * 400}@elsewhere.invalid/",
            )
        ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_request_that_could_be_read_in_two_ways_is_refused(body, why):
    with pytest.raises(Rejection, match=why):
        parse(RESPONSES, body)


TEXT = st.text('a "\\\n,{é😀', max_size=6).flatmap(lambda text: st.sampled_from([text, text * 59, text * 700]))


@given(st.recursive(TEXT | st.integers(), st.lists, max_leaves=6), st.booleans())
def test_an_outline_has_the_shape_of_the_whole(value, escaped):
    def shape(value):
        return [shape(item) for item in value] if isinstance(value, list) else str(value)[:50]

    body = json.dumps({"input": value}, ensure_ascii=escaped).encode()
    assert shape(read_outline(body).fields["input"]) == shape(value)


def test_an_image_is_not_estimated_as_text():
    body = said({"type": "image", "source": {"data": "QUJD" * 250_000}}, {"type": "text", "text": "word " * 8000})
    assert parse(ANTHROPIC, body).most_tokens.input == pytest.approx(12_000, abs=50)


def test_long_text_is_never_decoded():
    body = json.dumps(said({"type": "text", "text": "😀" + "word " * 400_000}), ensure_ascii=False).encode()
    tracemalloc.start()
    parse(ANTHROPIC, body)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(body) / 4


def test_a_body_of_countless_parts_is_refused():
    with pytest.raises(Rejection, match="over 1,000,000 values"):
        parse(ANTHROPIC, b'{"messages":[' + b"{}," * 600_000 + b"{}]}")


async def test_a_small_request_gets_memory_while_a_large_one_waits():
    memory, served = RequestMemory(100), []

    async def request(size):
        async with memory.taken(size):
            served.append(size)

    async with trio.open_nursery() as nursery, memory.taken(50):
        nursery.start_soon(request, 40)
        nursery.start_soon(request, 5)
        await trio.testing.wait_all_tasks_blocked()
        assert served == [5]
    assert served == [5, 40]
