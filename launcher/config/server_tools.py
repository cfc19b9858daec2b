"""The names of the tools that run at a provider, as `providers.NAME.serverTools` lists them."""

import re

WEB_SEARCH = "web_search"

_VARIANT = re.compile(r"^openrouter:|(_preview|_options)?(_\d{4}_?\d\d_?\d\d)?$")


def tool_name(spelling: str) -> str:
    """Give one name to all versions of a tool, in all APIs. An agent may have chosen the spelling."""
    plain = _VARIANT.sub("", spelling[:100].lower())
    return re.sub("[^a-z0-9_]", "_", plain)[:63] or "unnamed"
