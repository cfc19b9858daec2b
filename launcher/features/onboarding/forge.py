"""The tracker and the forge that `mosaic init` proposes from a repository's `origin`."""

import re
import shutil
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from launcher.git.git import Git

LABEL = "mosaic"

_OTHER_FORGES = re.compile("github|gitlab|bitbucket|azure")
_SCP_FORM = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")
_PATH = re.compile(r"/?(.*?)/?([\w.-]+/[\w.-]+?)(?:\.git)?/*")


async def propose_sites(git: Git, name: str, present: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What to add to the project's entry, and the notes for the person. Nothing is sent anywhere."""
    origin = await git.maybe("config", "remote.origin.url")
    has_forge = "forge" in present or present.get("tracker", {}).get("kind") in ("github", "gitea")
    if has_forge or not origin or not (site := _site_of(origin)):
        return {}, []
    key, variable = "forge" if "tracker" in present else "tracker", _variable_for(site)
    if git.environment.get(variable):
        site["tokenEnv"] = variable
    elif site["kind"] == "github" and shutil.which("gh", path=git.environment.get("PATH")):
        site["tokenCommand"] = ["gh", "auth", "token"]
    else:
        advice = f"put a token into {variable}, and run `mosaic reload` and `mosaic init`"
        doubt = f" That works if {site['url']} is a Gitea." if "url" in site else ""
        return {}, [f"To take issues from {site['repo']} and open pull requests there, {advice}.{doubt}"]
    notes = [f'If its branch takes only pull requests, set projects.{name}.land.via to "pull-request".']
    if key == "tracker":
        site["label"] = LABEL
        notes.insert(0, f"The issues of {site['repo']} with the label `{LABEL}` become tasks.")
    return {key: site}, notes


def _site_of(origin: str) -> dict[str, Any] | None:
    """An unknown host may be a Gitea. Only a token for it says that it is."""
    short = _SCP_FORM.fullmatch(origin)
    try:
        url = urlsplit(f"ssh://{short[1]}/{short[2]}" if short else origin)
    except ValueError:
        return None
    if not (url.hostname and (path := _PATH.fullmatch(url.path))):
        return None
    if url.hostname == "github.com":
        return {"kind": "github", "repo": path[2]}
    is_web = url.scheme in ("http", "https")
    address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}/{path[1]}" if is_web else f"https://{url.hostname}"
    return (
        None if _OTHER_FORGES.search(url.hostname) else {"kind": "gitea", "url": address.rstrip("/"), "repo": path[2]}
    )


def _variable_for(site: Mapping[str, Any]) -> str:
    """A Gitea's has its host in the name. Otherwise any repository could have the token sent to its own server."""
    if site["kind"] == "github":
        return "GITHUB_TOKEN"
    return "GITEA_TOKEN_" + re.sub(r"\W", "_", urlsplit(site["url"]).netloc, flags=re.ASCII).upper()
