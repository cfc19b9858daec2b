"""What a request costs: by the config's price, by what the provider says it charged, or by a published price list."""

import importlib
import sys
from contextlib import suppress

import trio

from launcher.config.models import Model
from launcher.config.settings import Price
from launcher.gateway.usage import Tokens

_LIST = "genai_prices.data"


async def load_price_list() -> None:
    """The list takes a third of a second to import, which the event loop must not wait for. It uses no network."""
    if not hasattr(sys.modules.get(_LIST), "providers"):
        await trio.to_thread.run_sync(importlib.import_module, _LIST)


def cost_of(tokens: Tokens, asked: Model, answered_by: str | None = None) -> float | None:
    """In US dollars, or None if no price is known. `answered_by` is the model that the answer names."""
    names = [asked.id, *filter(None, [answered_by])]
    for name in names:
        if (entry := asked.provider.models.get(name)) and entry.price:
            return _by_config(tokens, entry.price)
    if tokens.stated_cost is not None:
        return tokens.stated_cost
    costs = (_by_price_list(tokens, asked, name) for name in reversed(names))
    return next((cost for cost in costs if cost is not None), None)


async def missing_price(model: Model) -> str | None:
    """What to tell someone who sets a budget on this model, if it has no price."""
    await load_price_list()
    if cost_of(Tokens(input=1), model) is not None:
        return None
    setting = f"providers.{model.provider_name}.models.{model.id}.price"
    return (
        f"No price is known for {model.provider_name}/{model.id}, so the budget does not hold it unless its provider "
        f'reports costs. Set {setting} in the config, as in {{"input": 3, "output": 15}} dollars for a million tokens.'
    )


def _by_config(tokens: Tokens, price: Price) -> float:
    cached = ((tokens.cache_read, price.cache_read), (tokens.cache_write, price.cache_write))
    for_cache = sum(count * (price.input if rate is None else rate) for count, rate in cached)
    return (tokens.input * price.input + tokens.output * price.output + for_cache) / 1e6


def _by_price_list(tokens: Tokens, model: Model, name: str) -> float | None:
    """The provider is recognised by its address, else by its name in the config, else by the model's name."""
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens.input + tokens.cache_read + tokens.cache_write,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read or None,
        cache_write_tokens=tokens.cache_write or None,
        cache_write_1h_tokens=tokens.cache_write_for_an_hour or None,
        web_searches=tokens.web_searches or None,
    )
    with suppress(LookupError, ValueError):
        return float(calc_price(usage, name, provider_api_url=model.provider.base_url).total_price)
    for provider in (model.provider_name, None):
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, name, provider_id=provider).total_price)
    return None
