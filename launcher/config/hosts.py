"""Which hosts a sandbox may reach. No I/O."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass

WEB_PORTS = (80, 443)

PRESETS = {
    "@python": ("pypi.org", "files.pythonhosted.org", "releases.astral.sh"),
    "@npm": ("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org"),
    "@rust": ("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"),
    # Some modules redirect to storage.googleapis.com. It is left out, because it serves the buckets of everyone.
    "@go": ("proxy.golang.org", "sum.golang.org"),
    "@github": (
        "github.com",
        "api.github.com",
        "codeload.github.com",
        "*.githubusercontent.com",
        "lfs.github.com",
        "github-cloud.s3.amazonaws.com",
    ),
}

_NAME = r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63}){0,20}"
_AUTHORITY = re.compile(rf"(?:(?P<name>(?:\*\.)?{_NAME})\.?|\[(?P<v6>[0-9a-f:.]+)\])(?::(?P<port>[0-9]{{1,5}}))?")
_EMBEDS_V4 = (ipaddress.IPv6Network("64:ff9b::/96"), ipaddress.IPv6Network("::/96"))


@dataclass(frozen=True)
class HostPort:
    host: str
    """In lower case. An IPv6 address has no brackets, and its shortest spelling."""
    port: int | None

    def __str__(self) -> str:
        """As `allowHosts` would have it."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in (None, *WEB_PORTS) else f"{host}:{self.port}"

    def admits(self, place: "HostPort") -> bool:
        named = place.host.endswith(self.host[1:]) if self.host.startswith("*.") else place.host == self.host
        return named and place.port in ((self.port,) if self.port else WEB_PORTS)


def parse_place(text: str) -> HostPort:
    """Raises `ValueError`."""
    match = _AUTHORITY.fullmatch(text.lower()) if text.isascii() else None
    if not match or not 0 < int(match["port"] or 1) < 65536:
        raise ValueError(f"{text[:80]!r} is not a host, *.suffix or host:port, or one of {', '.join(PRESETS)}")
    host = match["name"] or str(ipaddress.IPv6Address(match["v6"]))
    return HostPort(host, int(match["port"]) if match["port"] else None)


def parse_rules(entries: Iterable[str]) -> list[HostPort]:
    return [parse_place(text) for entry in entries for text in PRESETS.get(entry, (entry,))]


def is_allowed(rules: Iterable[HostPort], place: HostPort) -> bool:
    return any(rule.admits(place) for rule in rules)


def may_connect(rules: Iterable[HostPort], address: HostPort) -> bool:
    """Whoever owns an allowed name decides what it resolves to, so any other address must itself be listed."""
    return is_public(address.host) or any(rule.host == address.host and rule.admits(address) for rule in rules)


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _EMBEDS_V4):
            return is_public(str(ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)
