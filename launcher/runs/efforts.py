"""Checks an effort level before a harness sees it. Given one that it does not know, a harness just goes on without."""

from adapters import registry
from launcher.config.models import Model
from launcher.config.settings import ModelEntry
from launcher.contract.refusal import Code, Refusal


def check_effort(harness: str, adapter: str, model: Model | None, effort: str) -> None:
    levels = registry.load(adapter).efforts
    if not levels:
        raise Refusal(Code.INVALID_REQUEST, f"The harness {harness} has no effort levels. Leave the effort out.")
    if effort not in levels:
        problem = f"The harness {harness} has no effort level {effort[:80]!r}."
        raise Refusal(Code.INVALID_REQUEST, f"{problem} Use one of {', '.join(levels)}.")
    # Only a harness that can turn reasoning off is told what the config says of it.
    can_turn_off = "off" in levels and effort != "off"
    if can_turn_off and model and model.provider.models.get(model.id, ModelEntry()).reasoning is False:
        key = f"providers.{model.provider_name}.models.{model.id}.reasoning"
        raise Refusal(Code.INVALID_REQUEST, f"{key} is false in the config. Change that, or use the effort off.")
