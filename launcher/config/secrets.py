"""Finds a thread's provider and its key."""

import subprocess
from collections.abc import Mapping, Sequence

import trio

from launcher.config.settings import USUAL_MODEL, Provider, Settings
from launcher.contract.refusal import Code, Refusal
from launcher.gateway.models import Route

COMMAND_SECONDS = 30


def split_model(settings: Settings, model: str) -> tuple[str, Provider, str]:
    """The provider's name, the provider, and its id for the model."""
    name, _, model_id = model.partition("/")
    if not model_id or model_id.startswith("-") or not model_id.isprintable():
        raise Refusal(Code.INVALID_REQUEST, f"A model is PROVIDER/ID, such as {USUAL_MODEL}, and not {model[:80]!r}.")
    if name not in settings.config.providers:
        known = ", ".join(settings.config.providers)
        raise Refusal(Code.NOT_FOUND, f"There is no provider {name!r}. Use {known}, or add it to {settings.path}.")
    return name, settings.config.providers[name], model_id


async def route_to(settings: Settings, model: str) -> Route:
    name, provider, _ = split_model(settings, model)
    key = await secret(f"The provider {name}", provider.api_key_env, provider.api_key_command, settings.environment)
    return Route(name, provider.api, provider.base_url, key)


async def secret(
    whose: str, variable: str | None, command: Sequence[str] | str | None, environment: Mapping[str, str]
) -> str | None:
    """What the command prints, or else what the variable holds. None if neither is configured."""
    if command:
        value = await _output_of(whose, command, environment)
    elif variable:
        value = from_variable(whose, variable, environment)
    else:
        return None
    if not (value.isascii() and value.isprintable()):
        raise Refusal(Code.KEY_MISSING, f"{whose} has a key with characters that no HTTP header can hold.")
    return value


def from_variable(whose: str, variable: str, environment: Mapping[str, str]) -> str:
    if value := environment.get(variable, "").strip():
        return value
    advice = "Set it, then run `mosaic reload` to hand it to the running supervisor."
    raise Refusal(Code.KEY_MISSING, f"{whose} needs a key in {variable}. {advice}")


async def _output_of(whose: str, command: Sequence[str] | str, environment: Mapping[str, str]) -> str:
    problem = f"took over {COMMAND_SECONDS} s"
    with trio.move_on_after(COMMAND_SECONDS):
        try:
            argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
            done = await trio.run_process(argv, capture_stdout=True, capture_stderr=True, env=environment)
        except OSError as error:
            problem = f"could not be run: {error.strerror}"
        except subprocess.CalledProcessError as error:
            problem = f"exited with status {error.returncode}"
        else:
            # The first line, because password managers print notes below it.
            if value := done.stdout.decode(errors="replace").strip().partition("\n")[0].strip():
                return value
            problem = "printed nothing"
    raise Refusal(Code.KEY_MISSING, f"{whose} has no key: its command {problem}. Try that in a terminal.")
