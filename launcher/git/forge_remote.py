"""Finds where a thread's branch is pushed for a pull request, and gives git the token for that place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from launcher.contract.refusal import InvalidRequest
from launcher.git.clone.create import without_credentials
from launcher.git.git import is_local
from launcher.git.mirror.mirror import Mirror

_HELPER = '!f() { echo username=x-access-token; echo "password=$MOSAIC_FORGE_TOKEN"; }; f'


@dataclass(frozen=True)
class Remote:
    url: str
    environment: Mapping[str, str] = field(repr=False)
    """Git's whole environment for reaching it."""


async def forge_remote(mirror: Mirror, repo: str, site: str, token: str) -> Remote:
    """The source, or the remote of a local source, that is `repo`. `origin` is tried first."""
    urls = [mirror.source]
    if is_local(mirror.source):
        source = mirror.git.personal().at(Path(mirror.source))
        names = sorted((await source("remote")).split(), key=lambda name: name != "origin")
        urls = [await source("remote", "get-url", "--push", "--", name) for name in names]
    for url in urls:
        if re.search(rf"[/:]{re.escape(repo)}(\.git)?/*$", url, re.IGNORECASE):
            return Remote(url, _with_token(mirror.git.environment, url, site, token))
    source_name = without_credentials(mirror.source)
    problem = f"{source_name} has no remote for" if is_local(mirror.source) else f"{source_name} is not"
    advice = "Add one with `git remote add`, or" if is_local(mirror.source) else "Clone that one, or"
    raise InvalidRequest(f"{problem} the tracker's repository {repo}. {advice} change tracker.repo.")


def _with_token(environment: Mapping[str, str], url: str, site: str, token: str) -> Mapping[str, str]:
    """Only the tracker's own site gets the token. Any other remote, such as one over ssh, uses the person's access."""
    if not url.lower().startswith(f"{site.lower()}/"):
        return environment
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    added = {"MOSAIC_FORGE_TOKEN": token, "GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value drops the person's helpers, which would otherwise store the token.
    for number, helper in enumerate(("", _HELPER), first):
        added |= {f"GIT_CONFIG_KEY_{number}": f"credential.{site}.helper", f"GIT_CONFIG_VALUE_{number}": helper}
    return {**environment, **added}
