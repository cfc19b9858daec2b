"""One HTTP exchange with a sandbox."""

import trio
import trio.testing

from launcher.gateway.exchange import Exchange


async def test_a_slow_body_is_read_whole_and_then_the_clients_leaving_is_noticed(autojump_clock):
    client, ours = trio.testing.memory_stream_pair()
    exchange, parts = Exchange(ours), []

    async def upload():
        await client.send_all(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 6\r\n\r\n")
        for part in (b"one", b"two"):
            await trio.testing.wait_all_tasks_blocked()
            await client.send_all(part)
        await client.aclose()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(upload)
        await exchange.next_request()
        with trio.fail_after(1):
            async with exchange.while_client_waits():
                parts += [part async for part in exchange.body()]
                await trio.sleep_forever()
    assert parts == [b"one", b"two"]
