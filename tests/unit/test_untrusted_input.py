"""Whatever bytes arrive, the answer is a refusal: never a crash or a hang."""

import json
import socket
from types import SimpleNamespace

import trio
import trio.testing
from hypothesis import given
from hypothesis import strategies as st

from launcher.config.models import Model
from launcher.config.settings import Provider
from launcher.contract.params import Page
from launcher.gateway.egress.proxy import Proxy
from launcher.gateway.models.forward import Providers
from launcher.gateway.server import Gateway, Route
from launcher.rpc.access import Access
from launcher.rpc.dispatch import Dispatcher, verb
from launcher.supervisor.listener import serve_client

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["thread", "after", "x"]), inner),
    max_leaves=5,
)
REQUESTS = st.fixed_dictionaries(
    {"id": JSON}, optional={"jsonrpc": st.just("2.0") | JSON, "method": st.just("echo") | JSON, "params": JSON}
)


class Echo:
    @verb("echo", Access.READ)
    async def echo(self, call, params: Page):
        return params.thread


@given(
    st.lists(REQUESTS.map(lambda request: json.dumps(request).encode()) | st.binary(), max_size=5), st.integers(1, 50)
)
def test_each_line_on_the_socket_gets_one_response(lines, piece):
    data = b"\n".join([*lines, b'{"jsonrpc": "2.0", "id": "last", "method": "echo", "params": {"thread": "t"}}\n'])
    (dispatcher := Dispatcher()).add([Echo()])

    async def talk():
        ours, theirs = map(trio.socket.from_stdlib_socket, socket.socketpair())
        with trio.fail_after(10):
            async with trio.SocketStream(ours) as stream, trio.open_nursery() as nursery:
                nursery.start_soon(serve_client, theirs, dispatcher)
                for start in range(0, len(data), piece):
                    await stream.send_all(data[start : start + piece])
                await stream.send_eof()
                return [json.loads(line) for line in b"".join([part async for part in stream]).splitlines()]

    responses = trio.run(talk)
    assert len(responses) == sum(bool(line.strip()) for line in data.split(b"\n"))
    assert {"jsonrpc": "2.0", "id": "last", "result": "t"} in responses
    assert "internal" not in [response["error"]["data"]["code"] for response in responses if "error" in response]


PARTS = st.sampled_from([*"/:@[]*.?%#\\ \0\xe9", "http://", "https://", "a.invalid", "80", "99999", "::1", "/v1/other"])
HEADERS = st.sampled_from(
    ["Host: a", "Host:", "Content-Length: 3", "Content-Length: -1", "Transfer-Encoding: x", "Upgrade: x", "x"]
)
HTTP = st.builds(
    lambda method, target, version, headers: "\r\n".join(
        [f"{method} {''.join(target)} HTTP/{version}", *headers, "", ""]
    ),
    st.sampled_from(["GET", "HEAD", "POST", "CONNECT", ""]),
    st.lists(PARTS, min_size=1, max_size=5),
    st.sampled_from(["1.1", "1.0", "2.0"]),
    st.lists(HEADERS, max_size=2),
).map(lambda text: text.encode("latin-1"))


@given(HTTP | st.binary(), st.binary(max_size=5), st.booleans())
def test_a_gateway_that_allows_nothing_refuses_everything(head, tail, ends):
    model = Model("p", Provider(api="anthropic-messages", base_url="http://127.0.0.1:9"), "m")
    route = Route(SimpleNamespace(model=model, key=None))
    gateway = Gateway(Providers(dict), route, Proxy(list, lambda *_: None))

    async def talk():
        ours, theirs = trio.testing.memory_stream_pair()
        await ours.send_all(head + tail)
        if ends:
            await ours.send_eof()
        with trio.fail_after(600):
            async with theirs:
                await gateway.handle(theirs)
        return b"".join([part async for part in ours])

    response = trio.run(talk, clock=trio.testing.MockClock(autojump_threshold=0))
    assert response.startswith((b"HTTP/1.1 4", b"HTTP/1.1 501")) or (response == b"" and b"\r\n\r\n" not in head)
