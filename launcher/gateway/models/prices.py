"""Prices the tokens of an answer.

Each request is priced by the model that it names. The config's `price` comes first, then the cost that the provider
states in its answer, and then the list of the genai-prices package, which is never updated over the network. A local
model with a hosted one's name gets that one's price, unless you set its price to 0.

The tiers `priority` and `fast` cost twice the price and `ultrafast` three times, unless the list has the tier's own. A
cache that is kept for an hour costs twice the price of input, and a web search one cent. The fees for containers, file
searches and images are missing, and so is an answer during which the supervisor is killed.

An answer that breaks off or names no usage is estimated, at a token for every four bytes of text and 2,000 for each
file. If its price would have come with the answer, a budget is charged $5 for a million tokens of input and $25 for
output.
"""

import importlib
import sys
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import trio

from launcher.config.models import Model
from launcher.config.settings import Price
from launcher.gateway.models.usage import Tokens

_LIST = "genai_prices.data"

_TIER_FACTORS = {"priority": 2, "fast": 2, "ultrafast": 3}
"""These apply unless the list has a price for the model in that tier."""
_LONG_CACHE_FACTOR = 2
"""A cache that is kept for an hour or more costs this many times the price of input."""
_DOLLARS_FOR_A_SEARCH = 0.01

_HIGH_PRICE = Price(input=5, output=25)


async def load_price_list() -> None:
    """The list takes a third of a second to import, which the event loop must not wait for. It uses no network."""
    if not hasattr(sys.modules.get(_LIST), "providers"):
        await trio.to_thread.run_sync(importlib.import_module, _LIST)


def cost_of(tokens: Tokens, asked: Model, answered_by: str | None = None) -> float | None:
    """In US dollars, or None if a price is not known. `answered_by` is the model that the answer names."""
    names = [asked.id, *filter(None, [answered_by])]
    price = next(filter(None, (_configured_price(asked, name) for name in names)), None)
    if tokens.stated_cost is not None and not price:
        return tokens.stated_cost
    listed = (_by_price_list(tokens, asked, name) for name in reversed(names))
    own = _by_price(tokens, price) if price else next((cost for cost in listed if cost is not None), None)
    costs = [own]
    for name, more in tokens.side_work:
        costs.append(cost_of(more, replace(asked, id=name)) if name else cost_of(more, asked, answered_by))
    known = [cost for cost in costs if cost is not None]
    return sum(known) if len(known) == len(costs) else None


def cautious_cost(tokens: Tokens) -> float:
    """What to hold against a budget for tokens whose cost cannot be learned."""
    return _by_price(tokens.in_all(), _HIGH_PRICE)


def has_price(model: Model) -> bool:
    """OpenRouter states the cost in each answer. Another provider that does so is known only by its answers."""
    is_openrouter = "openrouter.ai" in (urlsplit(model.provider.base_url).hostname, f"{model.provider_name}.ai")
    return is_openrouter or cost_of(Tokens(input=1), model) is not None


def missing_price(model: Model) -> str:
    """What to tell someone whose budget cannot hold this model."""
    name = "".join(filter(str.isprintable, model.id[:200]))
    return (
        f"No price is known for {model.provider_name}/{name}, so a budget cannot hold it. "
        f"Set providers.{model.provider_name}.models.{name}.price in the config, "
        'as in {"input": 3, "output": 15} dollars for a million tokens. Both may be 0.'
    )


def _configured_price(model: Model, name: str) -> Price | None:
    entry = model.provider.models.get(name)
    return entry.price if entry else None


def _by_price(tokens: Tokens, price: Price) -> float:
    cache_read = price.input if price.cache_read is None else price.cache_read
    cache_write = price.input if price.cache_write is None else price.cache_write
    for_a_million = (
        tokens.input * price.input
        + tokens.output * price.output
        + tokens.cache_read * cache_read
        + (tokens.cache_write - tokens.long_cache_write) * cache_write
        + tokens.long_cache_write * max(cache_write, _LONG_CACHE_FACTOR * price.input)
    )
    return for_a_million / 1e6 * _TIER_FACTORS.get(tokens.tier or "", 1) + tokens.web_searches * _DOLLARS_FOR_A_SEARCH


def _by_price_list(tokens: Tokens, model: Model, name: str) -> float | None:
    # The list knows the long cache of only some providers. So it is priced as input, and the rest is added below.
    long = tokens.long_cache_write
    as_input = replace(tokens, input=tokens.input + long, cache_write=tokens.cache_write - long)
    if (standard := _listed(as_input, model, name, None)) is None:
        return None
    cost = standard
    if tokens.tier:
        in_tier = _listed(as_input, model, name, tokens.tier) or standard
        cost = in_tier if in_tier != standard else standard * _TIER_FACTORS.get(tokens.tier, 1)
    if long:
        cost += (_LONG_CACHE_FACTOR - 1) * (_by_price_list(Tokens(long, tier=tokens.tier), model, name) or 0)
    return cost + tokens.web_searches * _DOLLARS_FOR_A_SEARCH


def _listed(tokens: Tokens, model: Model, name: str, tier: str | None) -> float | None:
    """The provider is recognised by its address, else by its name in the config, else by the model's name."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input + tokens.cache_read + tokens.cache_write,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read or None,
        cache_write_tokens=tokens.cache_write or None,
    )
    context = {"service_tier": tier, "speed": tier} if tier else None
    with suppress(LookupError, ValueError):
        return float(
            calc_price(usage, name, provider_api_url=model.provider.base_url, price_context=context).total_price
        )
    for provider in (model.provider_name, None):
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, name, provider_id=provider, price_context=context).total_price)
    return None
