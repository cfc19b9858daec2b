"""Carries a sandbox's allowed traffic through the host's own proxy, which looks the names up.

The supervisor reaches providers and trackers through `HTTPS_PROXY` or `HTTP_PROXY`, and otherwise `ALL_PROXY`. A
sandbox's traffic takes only the first two. A lower-case variable comes before the upper-case one. A value is
`[SCHEME://][USER:PASSWORD@]HOST[:PORT]`, with `http`, `https`, `socks5` or `socks5h`. `NO_PROXY` lists `*`, domains,
addresses, ranges and `HOST:PORT`. A range covers only addresses that are written out.

The login in a proxy's URL stays in the supervisor. A proxy can quote it back, so a sandbox gets none of the text of a
proxy's errors, and no plain `TRACE` is passed on.

TLS is verified against the system's authorities or `SSL_CERT_FILE` and `SSL_CERT_DIR`, and also `REQUESTS_CA_BUNDLE`,
`CURL_CA_BUNDLE` and `NODE_EXTRA_CA_CERTS`. `mosaic reload` takes up a change of any of these variables, but the two
with `SSL_` need a `mosaic restart` after it.

In a sandbox, `localhost`, `127.0.0.1`, `[::1]` and the name `mosaic` are the sandbox itself. Other addresses in
`127.0.0.0/8` reach the host, if they are allowed.
"""

import ipaddress
import ssl
from collections.abc import Mapping

import h11
import httpx
import trio

from launcher.config.hosts import HostPort
from launcher.gateway.egress.outbound import cause_of, connection_pool, trusted_authorities
from launcher.gateway.egress.proxy_settings import HostProxy
from launcher.gateway.exchange import Exchange, Rejection, end_to_end


async def open_tunnel(
    proxy: HostProxy, place: HostPort, environment: Mapping[str, str]
) -> trio.abc.HalfCloseableStream:
    """Returns a stream to the place, on which nothing can be said to the proxy any more. Raises `OSError`."""
    tls = trusted_authorities(environment) if proxy.scheme == "https" else None
    stream: trio.abc.HalfCloseableStream = await trio.open_tcp_stream(proxy.host, proxy.port)
    if tls:
        secured = trio.SSLStream(stream, tls, server_hostname=proxy.host, https_compatible=True)
        stream = trio.StapledStream(secured, secured)
    try:
        await (_ask_socks if proxy.is_socks else _ask_http)(stream, proxy, place)
    except BaseException as error:
        await trio.aclose_forcefully(stream)
        if isinstance(error, trio.BrokenResourceError):
            raise OSError(cause_of(error)) from None
        raise
    return stream


async def forward_one(
    proxy: HostProxy, request: h11.Request, exchange: Exchange, environment: Mapping[str, str], connect_seconds: float
) -> None:
    """Passes one plain HTTP request to an HTTP proxy, and the answer back.

    The request is written afresh. If the bytes were copied, a second request could follow it to any host.
    """
    if request.method.upper() == b"TRACE":  # Its answer is the request, with the proxy's credentials.
        raise Rejection(405, f"Mosaic does not pass TRACE to {proxy}.")
    names = {name for name, _ in request.headers}
    chunked = b"transfer-encoding" in names
    dropped = [b"host", b"expect", *([b"content-length"] if chunked else [])]
    has_body = chunked or b"content-length" in names
    try:
        outbound = httpx.Request(
            request.method.decode(),
            request.target.decode("latin-1"),
            headers=[*end_to_end(request.headers.raw_items(), dropped), (b"Connection", b"close")],
            content=exchange.body() if has_body else b"".join([part async for part in exchange.body()]),
            extensions={"timeout": httpx.Timeout(None, connect=connect_seconds).as_dict()},
        )
    except (httpx.InvalidURL, UnicodeError) as error:
        raise Rejection(400, f"Not a valid URL: {str(error)[:200]}") from None
    try:
        # Loading the authorities is slow, and only an https proxy needs them.
        tls = trusted_authorities(environment) if proxy.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        async with connection_pool(proxy, tls) as pool:
            await _relay(proxy, await pool.handle_async_request(outbound), exchange)
    except (httpx.HTTPError, OSError) as error:
        # The text of a protocol error quotes what the proxy sent.
        problem = "the answer was not HTTP" if isinstance(error, httpx.ProtocolError) else cause_of(error)
        raise Rejection(502, f"Mosaic could not reach {outbound.url.host} through {proxy}: {problem}") from None


async def _relay(proxy: HostProxy, response: httpx.Response, exchange: Exchange) -> None:
    if response.status_code == 407:
        raise httpx.ProxyError("the answer was 407 Proxy Authentication Required")
    token = (proxy.basic_token or "").encode()
    headers = [(name, value) for name, value in response.headers.raw if not (token and token in value)]
    headers = [*end_to_end(headers), (b"Connection", b"close")]
    if proxy.login and response.is_error:
        # A proxy's error page may quote the request's credentials in any encoding, and looks like the host's own.
        described = (b"content-length", b"content-encoding", b"content-type")
        await exchange.begin(response.status_code, end_to_end(headers, described))
        await exchange.write(f"Mosaic withheld this error's text, which may quote the login for {proxy}.\n".encode())
    else:
        await exchange.begin(response.status_code, headers)
        async for chunk in response.aiter_raw():
            await exchange.write(chunk)
    await exchange.end()


async def _ask_http(stream: trio.abc.Stream, proxy: HostProxy, place: HostPort) -> None:
    target = f"[{place.host}]:{place.port}" if ":" in place.host else f"{place.host}:{place.port}"
    login = [("Proxy-Authorization", f"Basic {proxy.basic_token}")] if proxy.login else []
    http = h11.Connection(h11.CLIENT)
    await stream.send_all(http.send(h11.Request(method="CONNECT", target=target, headers=[("Host", target), *login])))
    http.send(h11.EndOfMessage())
    try:
        while not isinstance(answer := http.next_event(), h11.Response):
            if answer is h11.NEED_DATA:  # One byte at a time, because what follows the head is the destination's.
                http.receive_data(await _read(stream, 1))
    except h11.RemoteProtocolError:
        raise OSError("the answer was not HTTP") from None
    if not 200 <= answer.status_code < 300:
        raise OSError(f"the answer was {answer.status_code} {httpx.codes.get_reason_phrase(answer.status_code)}")


async def _ask_socks(stream: trio.abc.Stream, proxy: HostProxy, place: HostPort) -> None:
    """The handshake of RFC 1928, with the login of RFC 1929."""
    method = b"\x02" if proxy.login else b"\x00"
    await stream.send_all(b"\x05\x01" + method)
    if await _read(stream, 2) != b"\x05" + method:
        raise OSError(f"it does not offer SOCKS5 {'with' if proxy.login else 'without'} a password")
    if proxy.login:
        await stream.send_all(b"\x01" + b"".join(map(_with_length, proxy.login)))
        if (await _read(stream, 2))[1]:
            raise OSError("it refused the user name or the password")
    try:
        address = ipaddress.ip_address(place.host)
        target = (b"\x01" if address.version == 4 else b"\x04") + address.packed
    except ValueError:
        target = b"\x03" + _with_length(place.host)
    assert place.port
    await stream.send_all(b"\x05\x01\x00" + target + place.port.to_bytes(2))
    _, failure, _, kind = await _read(stream, 4)
    if failure:
        raise OSError(f"the answer was SOCKS5 error {failure}")
    bound_address_bytes = {1: 4, 4: 16}.get(kind) or (await _read(stream, 1))[0]
    await _read(stream, bound_address_bytes + 2)


def _with_length(text: str) -> bytes:
    if len(data := text.encode()) > 255:
        raise OSError("the name is too long for SOCKS5")
    return bytes([len(data)]) + data


async def _read(stream: trio.abc.Stream, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := await stream.receive_some(count - len(data))):
            raise OSError("the connection was closed")
        data += more
    return data
