"""Which of the host's own proxies a connection goes through, by the usual variables. No I/O."""

import ipaddress
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import httpx

from launcher.config.hosts import HostPort, parse_place

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_EXEMPTION = re.compile(r"(?:(?P<scheme>\w+)://)?(?:\[(?P<v6>.+)\]|(?P<host>[^:]+))(?::(?P<port>[0-9]{1,5}))?/?")


class MalformedProxy(httpx.ProxyError):
    """A variable's value names no proxy that Mosaic can use. Trying again cannot help."""


@dataclass(frozen=True)
class HostProxy:
    variable: str
    scheme: str
    host: str
    port: int
    login: tuple[str, str] | None = field(repr=False)

    def __str__(self) -> str:
        """Sandboxes read this in errors, so it has no part of the variable's value."""
        return f"the proxy in {self.variable}"

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def basic_token(self) -> str | None:
        return b64encode(":".join(self.login).encode()).decode() if self.login else None

    def without_login(self, text: str) -> str:
        """A proxy may quote the credentials that it was sent."""
        for secret in filter(None, (self.basic_token, *reversed(self.login or ()))):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", text)
        return text


def choose_proxy(
    environment: Mapping[str, str], scheme: str, place: HostPort, *, or_all_proxy: bool = True
) -> HostProxy | None:
    """Returns None for a direct connection. Raises `MalformedProxy` only for a value that would have been used."""
    exemptions = re.split(r"[,\s]+", _setting(environment, "no_proxy")[1].lower())
    if any(_exempts(entry, scheme, place) for entry in exemptions):
        return None
    for name in (f"{scheme}_proxy", "all_proxy") if or_all_proxy else (f"{scheme}_proxy",):
        variable, value = _setting(environment, name)
        if value:
            return _parse(variable, value)
    return None


def _setting(environment: Mapping[str, str], name: str) -> tuple[str, str]:
    """The lower-case variable wins over the upper-case one, even when it is empty."""
    variable = name if name in environment else name.upper()
    return variable, environment.get(variable, "").strip()


def _parse(variable: str, value: str) -> HostProxy:
    with suppress(ValueError):  # Its text may quote a password.
        url = urlsplit(value if "://" in value else f"http://{value}")
        place = parse_place(url.netloc.rpartition("@")[2])
        login = (unquote(url.username or ""), unquote(url.password or ""))
        longest = max(len(part.encode()) for part in login)
        fits = longest < 256 or url.scheme.startswith("http")  # SOCKS gives each length in one byte.
        # An @ after the host means that a password's / ? or # ended the host early.
        if url.scheme in _DEFAULT_PORTS and fits and "@" not in url.path + url.query + url.fragment:
            port = place.port or _DEFAULT_PORTS[url.scheme]
            return HostProxy(variable, url.scheme, place.host, port, login if longest else None)
    raise MalformedProxy(
        f"{variable} in the supervisor's environment is not a proxy's URL. Write it as "
        f"SCHEME://[USER:PASSWORD@]HOST[:PORT], with one of {', '.join(_DEFAULT_PORTS)} and an escaped password"
    )


def _exempts(entry: str, scheme: str, place: HostPort) -> bool:
    """Whether one entry of NO_PROXY covers the place. An entry that cannot be read covers nothing."""
    pattern = entry
    if match := _EXEMPTION.fullmatch(entry):  # A bare IPv6 address does not match, and has no port.
        if match["scheme"] not in (None, "all", scheme) or (match["port"] and int(match["port"]) != place.port):
            return False
        pattern = match["v6"] or match["host"].rstrip("/")
    if pattern == "*":
        return True
    try:
        address = ipaddress.ip_address(place.host)
    except ValueError:
        domain = pattern.lstrip("*").strip(".")
        return bool(domain) and f".{place.host.rstrip('.')}".endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(re.sub(r"[\[\]]", "", pattern), strict=False)
    except ValueError:
        return False
