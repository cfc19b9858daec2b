"""Reads tasks from Gitea's issues, whose API has the same shape as GitHub's."""

import httpx

from launcher.tasks.api import Api
from launcher.tasks.github import GitHub


class Gitea(GitHub):
    query = "state=open&type=issues&limit=50"

    def __init__(self, client: httpx.AsyncClient, url: str, repo: str, token: str | None) -> None:
        self._api = Api(client, f"{url}/api/v1/repos/{repo}/issues", token and f"token {token}")
