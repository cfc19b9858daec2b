"""The HTTP client for the supervisor's own requests, to model providers and trackers."""

import ssl
from collections.abc import Mapping
from typing import Any

import httpx

_CA_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def http_client(environment: Mapping[str, str], **options: Any) -> httpx.AsyncClient:
    """Takes its proxies from `environment` alone. The options are those of `httpx.AsyncClient`."""
    return httpx.AsyncClient(verify=trusted_authorities(environment), trust_env=False, **options)


def trusted_authorities(environment: Mapping[str, str]) -> ssl.SSLContext:
    """The system's, or those that SSL_CERT_FILE and SSL_CERT_DIR name, and any that other tools were given."""
    context = ssl.create_default_context()
    for path in {environment[name] for name in _CA_FILES if environment.get(name)}:
        context.load_verify_locations(path)
    return context
