"""Finds all in a model request that would have the provider do more than answer it. No I/O.

A provider can fetch an address, search the web, run code and read what the account has stored. Each of these is a way
out of the sandbox. Providers add more of them often, so the lists below hold what is known to be harmless, in any of
the three APIs, and all else counts as a tool of the provider's.
"""

import re
from dataclasses import dataclass, field

from adapters.adapter import ANTHROPIC_MESSAGES
from adapters.protocol.lines import Json
from launcher.config.hosts import HostPort, parse_place
from launcher.config.settings import WEB_SEARCH, tool_name
from launcher.gateway.models.outline import Unreadable


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_REQUEST_FIELDS = _words(
    """
    model messages system input instructions prediction tools functions mcp_servers
    tool_choice function_call parallel_tool_calls max_tool_calls tool_stream
    stream stream_options include usage logprobs top_logprobs n store
    max_tokens max_completion_tokens max_output_tokens stop stop_sequences truncation
    temperature top_p top_k min_p typical_p seed logit_bias frequency_penalty presence_penalty repetition_penalty
    repeat_penalty keep_alive options
    thinking reasoning reasoning_effort reasoning_format include_reasoning enable_thinking
    thinking_budget thinking_budget_tokens thinking_token_budget chat_template_args chat_template_kwargs
    text verbosity response_format output_config output_format
    cache_control prompt_cache_key prompt_cache_options prompt_cache_retention context_management compaction
    service_tier speed priority fallbacks metadata client_metadata user safety_identifier diagnostics
    """
)
_CLIENT_TOOLS = _words(
    """
    custom function namespace bash local_shell apply_patch text_editor memory wait
    computer computer_use computer_toolset browser_toolset
    tool_search tool_search_tool_regex tool_search_tool_bm25 mcp_toolset
    """
)
"""A tool search looks only at the request's own tools, and an MCP toolset names one of its `mcp_servers`."""
_STORED = _words("file_id file_ids container_id skill_id vector_store_ids connector_id tunnel_id")
"""These name what the provider keeps for the account, or has connected to it."""
_SEARCHING_MODEL = re.compile(r":online|-search-(preview|api)|deep-research|\bsonar\b|\bcompound\b", re.IGNORECASE)

_TEXT = _words(
    """
    text content system instructions input output thinking reasoning reasoning_content reasoning_text refusal summary
    name title description context stdout stderr stop stop_sequences user
    """
)
"""A string under one of these keys is only shown to the model, even if it is an address."""
_DATA = _words(
    "input_schema output_schema parameters schema input_examples arguments citations annotations "
    "metadata client_metadata logit_bias"
)
"""All that is below one of these keys is the client's own data, in which a key such as `url` means nothing."""
_DATA_BY_TYPE = {
    **dict.fromkeys(("tool_use", "server_tool_use", "mcp_tool_use"), ("input",)),
    **dict.fromkeys(("shell_call", "local_shell_call", "computer_call"), ("action", "actions")),
    **dict.fromkeys(("web_search_result", "web_fetch_result"), ("url",)),
    **dict.fromkeys(("mcp_tool_listing", "mcp_list_tools"), ("tools",)),
    "web_search_call": ("action", "results"),
    "apply_patch_call": ("operation",),
    "search_result": ("source",),
    "browser_state": ("tabs", "state_changes"),
    "grammar": ("definition",),
    "text": ("data",),
}
"""The same for some keys of certain blocks, most of which record what has already happened."""

_LOOKS_LIKE_AN_ADDRESS = re.compile(r"[\x00-\x20]*(?:https?:|[a-z][a-z0-9+.-]*://)", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"(https?)://([^/?#]+)", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/=]*(?:\.\.\.)?")


@dataclass
class Reach:
    hosts: set[HostPort] = field(default_factory=set)
    """The hosts that the provider would contact."""
    tools: set[str] = field(default_factory=set)
    """The provider's own tools and features that it would use, as `serverTools` names them."""


def reach_of(request: Json, api: str) -> Reach:
    """Raises `Unreadable` for an address whose host is in doubt."""
    search = _Search(api)
    asked = {name for name, value in request.items() if value is not None and value is not False and value != []}
    search.found.tools |= set(map(tool_name, asked - _REQUEST_FIELDS))
    model = str(request.get("model"))
    if _SEARCHING_MODEL.search(model):
        search.found.tools.add(WEB_SEARCH)
    if "@preset/" in model.lower():  # OpenRouter keeps a preset for the account, and it can bring any tool.
        search.found.tools.add("preset")
    try:
        search.look_at("", request)
    except RecursionError:
        raise Unreadable("it is nested too deeply") from None
    return search.found


class _Search:
    def __init__(self, api: str) -> None:
        self.found = Reach()
        self._api = api

    def look_at(self, key: str, value: object) -> None:
        """`key` is the one under which the value stands, or the list that holds it."""
        match value:
            case list():
                for item in value:
                    self.look_at(key, item)
            case dict():
                self._look_at_object(key, value)
            case str() if key == "tools":
                self.found.tools.add(tool_name(value))
            case str() if key == "file_data" and _BASE64.fullmatch(value):
                pass
            case str() if key.endswith(("url", "urls", "uri", "file_data")):
                self._add_address(value)
            case str() if key not in _TEXT and _LOOKS_LIKE_AN_ADDRESS.match(value):
                self._add_address(value)

    def _look_at_object(self, key: str, given: Json) -> None:
        # Some servers read `Type` as `type`.
        fields = {name.casefold(): value for name, value in given.items()}
        if len(fields) < len(given):
            raise Unreadable("an object in it has the same key twice")
        kind = str(fields.get("type"))
        if key in ("tools", "definition") and not self._needs_no_consent(fields):
            self.found.tools.add(tool_name(kind if "type" in fields else next(iter(fields), "")))
        if kind == "item_reference":
            self.found.tools.add(kind)
        if key == "network_policy":  # These are the hosts that the provider's container may reach.
            domains = fields.pop("allowed_domains", None) or []
            for domain in domains if isinstance(domains, list) else [domains]:
                self._add_address(f"https://{domain}")
        for name, value in fields.items():
            if name in _STORED and value:
                self.found.tools.add(name)
            elif name not in _DATA and name not in _DATA_BY_TYPE.get(kind, ()):
                self.look_at(name, value)

    def _needs_no_consent(self, tool: Json) -> bool:
        """Whether the tool runs in the client, or reaches only a host that it names."""
        match tool:
            case {"type": "shell"}:
                return tool.get("environment") is None or _is_local(tool["environment"])
            case {"type": "mcp"}:
                return isinstance(tool.get("server_url"), str)
            case {"type": str(kind)}:
                return ":" not in kind and tool_name(kind) in _CLIENT_TOOLS
        return self._api == ANTHROPIC_MESSAGES and "name" in tool and tool.get("type") is None

    def _add_address(self, address: str) -> None:
        if not address or address.startswith("data:"):
            return
        parts = _WEB_ADDRESS.match(address)
        try:
            place = parse_place(parts[2]) if parts else None
        except ValueError:
            place = None
        if not (parts and place) or "*" in place.host:
            raise Unreadable(f"it names {address[:80]!r}, which is not a plain http, https or data address")
        self.found.hosts.add(HostPort(place.host, place.port or (80 if parts[1].lower() == "http" else 443)))


def _is_local(environment: object) -> bool:
    return isinstance(environment, dict) and environment.get("type") == "local"
