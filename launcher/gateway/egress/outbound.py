"""The HTTP client for the supervisor's own requests, such as those to model providers and trackers."""

import math
import os
import ssl
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import httpx
import socksio
import trio

from launcher.config.hosts import HostPort
from launcher.gateway.egress.proxy_settings import HostProxy, choose_proxy

_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_CA_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=20)


def http_client(environment: Mapping[str, str], **options: Any) -> httpx.AsyncClient:
    """Takes its proxies from `environment` alone. The options are those of `httpx.AsyncClient`.

    A bad setting fails only the requests that need it, each with an `httpx.HTTPError`.
    """
    transport = _Transport(environment, options.pop("limits", _LIMITS))
    return httpx.AsyncClient(transport=transport, trust_env=False, **options)


def trusted_authorities(environment: Mapping[str, str]) -> ssl.SSLContext:
    """The system's, or those that SSL_CERT_FILE and SSL_CERT_DIR name, and any that other tools were given."""
    # Left to itself, conda-forge's Python trusts a bundle of its own, which lacks what this machine was given.
    named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    system = None if named else next(filter(os.path.exists, _SYSTEM_BUNDLES), None)
    context = ssl.create_default_context(cafile=system, capath=system and os.path.dirname(system))
    for name in filter(environment.get, _CA_FILES):
        try:
            context.load_verify_locations(environment[name])
        except OSError as error:
            raise OSError(f"the certificates in {name} cannot be read: {error}") from None
    return context


def connection_pool(
    proxy: HostProxy | None, authorities: ssl.SSLContext, limits: httpx.Limits = _LIMITS
) -> httpx.AsyncHTTPTransport:
    """Sends every request through this proxy, or directly for None."""
    through = None
    if proxy:
        url = httpx.URL(scheme=proxy.scheme, host=proxy.host, port=proxy.port)
        through = httpx.Proxy(url, auth=proxy.login, ssl_context=authorities if proxy.scheme == "https" else None)
    return httpx.AsyncHTTPTransport(authorities, limits=limits, proxy=through)


def cause_of(error: BaseException) -> str:
    """A refused certificate arrives wrapped in errors that have no text of their own."""
    inner = error.__cause__ or error.__context__
    return str(error) or (cause_of(inner) if inner else type(error).__name__)


class _Transport(httpx.AsyncBaseTransport):
    """Chooses the proxy for each request, and keeps a pool of connections for each proxy."""

    def __init__(self, environment: Mapping[str, str], limits: httpx.Limits) -> None:
        self._environment = environment
        self._limits = limits
        self._pools: dict[HostProxy | None, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        place = HostPort(url.raw_host.decode().lower(), url.port or (443 if url.scheme == "https" else 80))
        proxy = choose_proxy(self._environment, url.scheme, place)
        try:
            pool = self._pool(proxy)
        except OSError as error:
            raise httpx.ConnectError(str(error)) from error
        if proxy is None:
            return await pool.handle_async_request(request)
        try:
            response = await _send_through_proxy(pool, request)
        except httpx.TransportError as error:
            error.args = (f"{proxy.without_login(cause_of(error))} (through {proxy})",)
            raise
        except socksio.SOCKSError:  # httpx lets this one through.
            raise httpx.ProxyError(f"{proxy} did not answer in SOCKS5") from None
        response.extensions["host_proxy"] = proxy  # An error page may be the proxy's own, and quote its login.
        return response

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    @cached_property
    def _authorities(self) -> ssl.SSLContext:
        return trusted_authorities(self._environment)

    def _pool(self, proxy: HostProxy | None) -> httpx.AsyncHTTPTransport:
        if proxy not in self._pools:
            self._pools[proxy] = connection_pool(proxy, self._authorities, self._limits)
        return self._pools[proxy]


async def _send_through_proxy(pool: httpx.AsyncHTTPTransport, request: httpx.Request) -> httpx.Response:
    """Applies the connect timeout to the proxy's handshake too. httpx would wait for a silent proxy for ever."""
    seconds = request.extensions.get("timeout", {}).get("connect") or math.inf
    half_open = None

    async def trace(event: str, details: dict[str, Any]) -> None:
        nonlocal half_open
        if event.endswith("connect_tcp.complete"):
            half_open, handshake.relative_deadline = details["return_value"], seconds
        elif event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
            half_open, handshake.deadline = None, math.inf

    request.extensions = {**request.extensions, "trace": trace}
    try:
        with trio.CancelScope() as handshake:
            return await pool.handle_async_request(request)
        raise httpx.ConnectTimeout(f"no answer in {seconds} s")
    finally:
        if half_open:  # httpx leaves the socket of a failed SOCKS handshake open.
            with trio.CancelScope(shield=True):
                await half_open.aclose()
