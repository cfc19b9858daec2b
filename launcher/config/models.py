"""Finds the provider of a model that is named as PROVIDER/ID."""

from dataclasses import dataclass

from adapters import registry
from launcher.config.load import Settings
from launcher.config.secrets import Secret
from launcher.config.settings import USUAL_MODEL, Provider
from launcher.contract.refusal import InvalidRequest, NotFound


@dataclass(frozen=True)
class Model:
    provider_name: str
    provider: Provider
    id: str
    """The provider's own name for the model."""
    subscription: Secret | None = None
    """The source of a token that the harness holds, and sends in place of the provider's key."""

    @property
    def key(self) -> Secret:
        if self.subscription:
            return self.subscription
        return Secret(f"The provider {self.provider_name}", self.provider.api_key_env, self.provider.api_key_command)


def find_model(settings: Settings, model: str) -> Model:
    name, _, model_id = model.partition("/")
    if not model_id or model_id.startswith("-") or not model_id.isprintable():
        raise InvalidRequest(f"A model is PROVIDER/ID, such as {USUAL_MODEL}, and not {model[:80]!r}.")
    if name not in settings.config.providers:
        known = ", ".join(settings.config.providers)
        raise NotFound(f"There is no provider {name!r}. Use {known}, or add it to {settings.path}.")
    return Model(name, settings.config.providers[name], model_id)


def default_model(settings: Settings, adapter: str, *preferred: str | None) -> str:
    """Return the first preferred model, or else the usual one.

    An adapter with a usual model of its own passes over those whose API it does not speak. So a default that is meant
    for another harness does not stand in its way.
    """
    declared, providers = registry.load(adapter), settings.config.providers
    for model in filter(None, preferred):
        provider = providers.get(model.partition("/")[0])
        if not (declared.usual_model and provider and provider.api not in declared.apis):
            return model
    return declared.usual_model or USUAL_MODEL


def subscription_token(settings: Settings, harness: str) -> Secret:
    configured = settings.config.harnesses[harness]
    return Secret(f"The harness {harness}", configured.token_env, configured.token_command)
