"""Reads tasks from Gitea's issues, whose API has the same shape as GitHub's."""

from launcher.tasks.api import Api, Connection
from launcher.tasks.github import GitHub


class Gitea(GitHub):
    page_size = 50
    query = f"state=open&type=issues&limit={page_size}"
    gone = (404, 410)
    """Gitea cannot transfer an issue, so a redirect always means a new name for the repository or its owner."""

    def __init__(self, connection: Connection, url: str, repo: str, token: str | None) -> None:
        self._api = Api(connection, f"{url}/api/v1/repos/{repo}", token and f"token {token}")
