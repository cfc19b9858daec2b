"""Finds the git remote of a project's forge, gives git the token for that place, and reads its branches."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from launcher.contract.refusal import InvalidRequest
from launcher.git.clone.create import without_credentials
from launcher.git.git import Git, GitExited, is_local

_HELPER = '!f() { echo username=x-access-token; echo "password=$MOSAIC_FORGE_TOKEN"; }; f'
_OUTAGE = re.compile(
    r"(Could not|Couldn't) (resolve|connect)|Failed to connect|Connection (refused|reset|closed)|timed out"
    r"|Network is unreachable|returned error: (5\d\d|429)|HTTP (5\d\d|429)|Empty reply|early EOF"
)


@dataclass(frozen=True)
class Remote:
    url: str
    environment: Mapping[str, str] = field(repr=False)
    """Git's whole environment for reaching it."""

    async def branches(self, git: Git, *patterns: str) -> dict[str, str]:
        """Their tips, by their names."""
        wanted = (f"refs/heads/{pattern}" for pattern in patterns)
        listing = await replace(git, environment=self.environment).reach(self.url, "ls-remote", "--", self.url, *wanted)
        lines = (line.partition("\trefs/heads/") for line in listing.splitlines())
        return {name: tip for tip, _, name in lines}

    async def fetch(self, git: Git, there: str, here: str) -> str | None:
        """Returns the commit, or None if the remote has no such ref."""
        options, git = ("--quiet", "--no-tags", "--update-shallow"), replace(git, environment=self.environment)
        try:
            await git.reach(self.url, "fetch", *options, "--", self.url, f"+{there}:{here}")
        except GitExited as failure:
            if "couldn't find remote ref" not in failure.message:
                raise
            return None
        return await git.commit(here)


async def forge_remote(git: Git, source: str, repo: str, site: str, token: str) -> Remote:
    """The source, or the remote of a local source, that is `repo`. `origin` is tried first."""
    urls = [source]
    if is_local(source):
        theirs = git.personal().at(Path(source))
        names = sorted((await theirs("remote")).split(), key=lambda name: name != "origin")
        urls = [await theirs("remote", "get-url", "--push", "--", name) for name in names]
    for url in urls:
        if re.search(rf"[/:]{re.escape(repo)}(\.git)?/*$", url, re.IGNORECASE):
            return Remote(url, _with_token(git.environment, url, site, token))
    name = without_credentials(source)
    problem = f"{name} has no remote for" if is_local(source) else f"{name} is not"
    advice = "Add one with `git remote add`, or" if is_local(source) else "Clone that one, or"
    raise InvalidRequest(f"{problem} the forge's repository {repo}. {advice} change its `repo` in the config.")


def is_an_outage(failure: GitExited) -> bool:
    """As opposed to a refusal, which would only be repeated."""
    return bool(_OUTAGE.search(failure.message))


def _with_token(environment: Mapping[str, str], url: str, site: str, token: str) -> Mapping[str, str]:
    """Only the forge's own site gets the token. Any other remote, such as one over ssh, uses the person's access."""
    if not url.lower().startswith(f"{site.lower()}/"):
        return environment
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    added = {"MOSAIC_FORGE_TOKEN": token, "GIT_CONFIG_COUNT": str(first + 2)}
    # The empty value drops the person's helpers, which would otherwise store the token.
    for number, helper in enumerate(("", _HELPER), first):
        added |= {f"GIT_CONFIG_KEY_{number}": f"credential.{site}.helper", f"GIT_CONFIG_VALUE_{number}": helper}
    return {**environment, **added}
