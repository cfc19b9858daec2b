"""The JSON-RPC socket, spoken by hand and through `launcher.client`."""

import json
import socket

import pytest

from launcher.client import Refusal


def exchange(mosaic, *lines):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(mosaic.root / "host.sock"))
        connection.sendall(b"".join(line + b"\n" for line in lines))
        connection.shutdown(socket.SHUT_WR)
        return [json.loads(line) for line in connection.makefile("rb")]


def test_each_bad_request_gets_its_error_and_the_connection_goes_on(mosaic):
    mosaic("ls")
    cases = [
        (b"{", -32700, "invalid-request"),
        (b"[" * 100_000, -32600, "invalid-request"),
        (b'{"method": "state", "id": 1}', -32600, "invalid-request"),
        (b'"' + b"x" * (26 << 20), -32600, "too-large"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "nonesuch"}', -32601, "not-found"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "thread.get", "params": {"thread": 1}}', -32602, "invalid-request"),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "thread.get", "params": {"thread": "t"}}', -32000, "not-found"),
    ]
    for line, number, code in cases:
        replies = exchange(mosaic, line, b'{"jsonrpc": "2.0", "id": "next", "method": "thread.list"}')
        errors = [(reply["error"]["code"], reply["error"]["data"]["code"]) for reply in replies if "error" in reply]
        assert errors == [(number, code)]
        assert {"jsonrpc": "2.0", "id": "next", "result": []} in replies


def test_the_client_streams_a_turn_and_raises_refusals(mosaic):
    mosaic("ls")
    heard = []
    with mosaic.client() as client:
        assert client.start("t")["state"] == "idle"
        result = client.ask("t", "SH echo hi", lambda method, _: heard.append(method))
        assert (result["text"], heard) == ("hi\n", ["accepted", "tool", "text"])
        assert client.wait(result["message"]) == result
        with pytest.raises(Refusal) as refused:
            client.send("t", "x" * ((4 << 20) + 1))
    assert refused.value.code == "too-large"
