"""The egress proxy: plain HTTP and CONNECT, to the hosts that a person allowed."""

import socket
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import h11
import trio

from launcher.config.hosts import HostPort, is_allowed, may_connect, parse_place
from launcher.gateway.egress.proxy_settings import HostProxy, MalformedProxy, choose_proxy
from launcher.gateway.egress.upstream_proxy import forward_one, open_tunnel
from launcher.gateway.exchange import Exchange, Rejection, end_to_end
from launcher.system.waiting import next_multiple

CONNECT_SECONDS = 15
_CHUNK_BYTES = 1 << 18


@dataclass(frozen=True)
class Proxy:
    rules: Callable[[], Sequence[HostPort]]
    """Asked for each request, so that `mosaic allow` holds at once."""
    denied: Callable[[HostPort, HostPort], None]
    """Gets what was asked for, and what would have to be allowed."""
    environment: Callable[[], Mapping[str, str]] = dict
    """The supervisor's, which may name a proxy of the host's. Asked for each request, so that `reload` holds."""

    async def serve(self, request: h11.Request, exchange: Exchange) -> None:
        """The connection is the destination's from here on."""
        place, head = destination(request)
        rules, environment = self.rules(), self.environment()
        if not is_allowed(rules, place):  # Before any lookup, which would itself carry data out.
            raise self.deny(place, place, f"{place} is not an allowed host")
        try:
            via = self._host_proxy(rules, place, "http" if head else "https", environment)
        except MalformedProxy as error:
            raise Rejection(502, f"Mosaic could not reach {place}: {error}") from None
        if via and head and not via.is_socks:
            async with exchange.while_client_waits(), self._while_allowed(place):
                await forward_one(via, request, exchange, environment, CONNECT_SECONDS)
            return
        async with await (_tunnel(via, place, environment) if via else self._connect(rules, place)) as upstream:
            if not head:
                await exchange.begin(200, [], b"Connection established")
            await upstream.send_all(head + exchange.unread())
            async with self._while_allowed(place):
                await splice(exchange.stream, upstream)

    @asynccontextmanager
    async def _while_allowed(self, place: HostPort) -> AsyncIterator[None]:
        """Cancels the block once a person has taken the host back."""

        async def watch() -> None:
            while is_allowed(self.rules(), place):  # noqa: ASYNC110
                await trio.sleep_until(next_multiple(1))
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            yield
            nursery.cancel_scope.cancel()

    def _host_proxy(
        self, rules: Sequence[HostPort], place: HostPort, scheme: str, environment: Mapping[str, str]
    ) -> HostProxy | None:
        """The host's proxy looks names up itself, so only an address that is written out can be checked here."""
        if f".{place.host}".endswith(".localhost"):  # To a proxy, this name would mean its own loopback.
            return None
        via = choose_proxy(environment, scheme, place, or_all_proxy=False)
        if via and (address := _written_address(place)) and not may_connect(rules, address):
            raise self.deny(place, address, f"{address.host} is not a public address")
        return via

    async def _connect(self, rules: Sequence[HostPort], place: HostPort) -> trio.SocketStream:
        problem: object = f"no answer in {CONNECT_SECONDS} s"
        with trio.move_on_after(CONNECT_SECONDS):
            try:
                found = await trio.socket.getaddrinfo(place.host, place.port, type=socket.SOCK_STREAM)
                addresses = [HostPort(str(address[0]), place.port) for *_, address in found]
                if not (checked := [address for address in addresses if may_connect(rules, address)]):
                    raise self.deny(
                        place, addresses[0], f"{place} resolves to {addresses[0].host}, which is not public"
                    )
                return await _first_to_answer(checked)
            except OSError as error:
                problem = error
        raise Rejection(502, f"Mosaic could not reach {place}: {problem}")

    def deny(self, asked: HostPort, needed: HostPort, why: str) -> Rejection:
        self.denied(asked, needed)
        return Rejection(403, f"Mosaic refused this: {why}. A person can allow it with: mosaic allow THREAD {needed}")


def destination(request: h11.Request) -> tuple[HostPort, bytes]:
    """Where a request goes, and for plain HTTP the head to send there."""
    target, head = request.target.decode("latin-1"), b""
    if request.method != b"CONNECT":
        scheme, _, rest = target.partition("://")
        if scheme.lower() != "http":
            raise Rejection(400, "This proxy takes http:// URLs, and CONNECT for all else.")
        target, _, path = rest.partition("/")
        # The body passes as it is, so its framing stays. With `close`, the next request is checked afresh.
        headers = end_to_end(request.headers.raw_items(), [b"host"])
        headers += [(name, value) for name, value in request.headers if name == b"transfer-encoding"]
        lines = [
            b"%s /%s HTTP/%s" % (request.method, path.encode("latin-1"), request.http_version),
            *(b"%s: %s" % header for header in [(b"Host", target.encode("latin-1")), *headers]),
        ]
        head = b"\r\n".join([*lines, b"Connection: close", b"", b""])
    try:
        place = parse_place(target)
    except ValueError:
        place = None
    if place is None or "*" in place.host:
        raise Rejection(400, f"{target[:80]!r} is not a host.")
    return HostPort(place.host, place.port or (80 if head else 443)), head


async def splice(one: trio.abc.HalfCloseableStream, other: trio.abc.HalfCloseableStream) -> None:
    """Copy both ways until both have ended or one breaks."""

    async def copy(source: trio.abc.HalfCloseableStream, sink: trio.abc.HalfCloseableStream) -> None:
        try:
            while data := await source.receive_some(_CHUNK_BYTES):
                await sink.send_all(data)
            await sink.send_eof()
        except (trio.BrokenResourceError, trio.ClosedResourceError):  # TLS to a proxy can only close both ways.
            # The other way may still hold an answer, such as the refusal of an upload.
            nursery.cancel_scope.relative_deadline = 1

    async with trio.open_nursery() as nursery:
        nursery.start_soon(copy, one, other)
        nursery.start_soon(copy, other, one)


def _written_address(place: HostPort) -> HostPort | None:
    """The address that the host spells out, also in an old form such as 127.1, or None for a name."""
    with suppress(OSError):
        return HostPort(socket.inet_ntoa(socket.inet_aton(place.host)), place.port)
    return place if ":" in place.host else None


async def _tunnel(via: HostProxy, place: HostPort, environment: Mapping[str, str]) -> trio.abc.HalfCloseableStream:
    problem: object = f"no answer in {CONNECT_SECONDS} s"
    with trio.move_on_after(CONNECT_SECONDS):
        try:
            return await open_tunnel(via, place, environment)
        except OSError as error:
            problem = error
    raise Rejection(502, f"Mosaic could not reach {place} through {via}: {problem}")


async def _first_to_answer(addresses: list[HostPort]) -> trio.SocketStream:
    """By number, so that the address that was checked is the one that is reached."""
    *earlier, last = addresses[:4]
    assert last.port
    for address in earlier:
        with suppress(OSError), trio.move_on_after(3):
            return await trio.open_tcp_stream(address.host, last.port)
    return await trio.open_tcp_stream(last.host, last.port)
