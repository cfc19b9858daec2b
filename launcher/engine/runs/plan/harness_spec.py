"""What a harness is told when it starts."""

from urllib.parse import urlsplit

from adapters import registry
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from launcher.config.load import Settings
from launcher.config.models import Model, find_model
from launcher.config.settings import ModelEntry
from launcher.engine.roles import Role
from launcher.engine.runs.plan.installation import Installation
from launcher.records.sessions import Session
from launcher.records.threads import Thread


def harness_spec(
    settings: Settings,
    thread: Thread,
    session: Session,
    installation: Installation,
    role: Role,
    tools: list[Json],
) -> HarnessSpec:
    harness = settings.config.harnesses[thread.harness]
    model = find_model(settings, thread.model) if thread.model else None
    provider = model.provider if model else None
    prompt = [
        role.prompt,
        thread.task and f"Your task is {thread.task}. `get_task` has it in full.\n",
        f"# The person's own instructions\n\n{harness.instructions.text}" if harness.instructions else None,
    ]
    return HarnessSpec(
        adapter=installation.adapter,
        command=list(installation.command),
        prompt="\n".join(filter(None, prompt)),
        transcript=session.transcript,
        provider=model.provider_name if model else "",
        model=model.id if model else "",
        api=provider.api if provider else "",
        model_limits=_model_limits(model) if model else {},
        settings=harness.settings,
        tools=tools,
        has_skills=bool(harness.skills),
        mcp_servers=harness.mcp_servers if has_mcp(installation) else {},
        server_tools=sorted(provider.wanted_tools) if provider else [],
        # The rest of the address stays outside the sandbox, because it may hold credentials.
        provider_host=(urlsplit(provider.base_url).hostname or "") if provider else "",
        trusts_repository=settings.config.project(thread.project).trust_repo_settings,
        version=installation.version or "",
        effort=thread.effort or "",
        environment=harness.env,
        start_seconds=harness.start_seconds,
    )


def _model_limits(model: Model) -> Json:
    entry = model.provider.models.get(model.id, ModelEntry())
    limits = {
        "contextWindow": entry.context_window or model.provider.context_window,
        "maxTokens": entry.max_tokens or model.provider.max_tokens,
        "images": entry.images,
        "reasoning": entry.reasoning,
    }
    return {name: value for name, value in limits.items() if value is not None}


def cautions(settings: Settings, name: str, installation: Installation) -> list[str]:
    """What a person should know of a harness that will run all the same."""
    adapter, found = registry.load(installation.adapter), []
    if installation.version and installation.version not in adapter.tested:
        found.append(
            f"{name} {installation.version} is untested. Mosaic is tested with {' and '.join(adapter.tested)}."
        )
    if settings.config.harnesses[name].mcp_servers and not has_mcp(installation):
        servers = ", ".join(settings.config.harnesses[name].mcp_servers)
        release = " ".join(filter(None, [name, installation.version]))
        found.append(f"{release} has no MCP, so its mcpServers are left out: {servers}.")
    if limitation := adapter.limitation(installation.version or ""):
        found.append(limitation)
    return found


def has_mcp(installation: Installation) -> bool:
    return registry.load(installation.adapter).has_mcp(installation.version or "")
