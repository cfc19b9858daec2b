"""What reading a repository's issues and following its pull requests have in common."""

from collections.abc import Mapping
from typing import ClassVar, TypeVar
from urllib.parse import quote

import msgspec

from launcher.config import settings as config
from launcher.forges.http import Api, Connection, NextPage, linked_page
from launcher.forges.trust import Trust

T = TypeVar("T")


class Account(msgspec.Struct):
    login: str = ""


class Written(msgspec.Struct, kw_only=True):
    id: int = 0
    body: str | None = None
    user: Account | None = None

    @property
    def author(self) -> str:
        """Empty if the account was deleted."""
        return self.user.login if self.user else ""


class Facts(msgspec.Struct):
    private: bool = False
    owner: Account | None = None
    default_branch: str = "main"
    permissions: dict[str, bool] | None = None


class Permission(msgspec.Struct):
    permission: str


class Repository:
    api_path = ""
    token_scheme = "Bearer"
    page_query = "per_page=100"
    headers: ClassVar[Mapping[str, str]] = {"x-github-api-version": "2022-11-28"}
    """The next version no longer says which commit a merge has made."""

    def __init__(self, connection: Connection, site: config.Site, token: str | None) -> None:
        headers = {**self.headers, "authorization": token and f"{self.token_scheme} {token}"}
        self._api = Api(connection, f"{site.address}{self.api_path}/repos/{site.repo}", headers)
        self._site = site
        self._remembered = connection.remembered

    async def _all(
        self, path: str, kind: type[T], query: str = "", key: str | None = None, next_page: NextPage = linked_page
    ) -> list[T]:
        return [item async for item in self._api.pages(path, f"{query}&{self.page_query}", kind, next_page, key)]

    async def _facts(self) -> Facts:
        """A token that may read only issues is not told, and the repository is then taken to be public."""
        return await self._api.one("", Facts, (403, 404)) or Facts()

    def _trust(self, facts: Facts) -> Trust:
        named = [*(self._site.trust or ()), *([facts.owner.login] if facts.owner else ())]
        return Trust(named, self._may_write, self._remembered)

    async def _may_write(self, person: str) -> bool | None:
        """An issue's `author_association` would not do, since a member or a collaborator may only be able to read."""
        path = f"/collaborators/{quote(person, safe='')}/permission"
        status, found = await self._api.status_and_one(path, Permission, (401, 403, 404))
        if found:
            return found.permission in ("write", "admin", "owner")
        return False if status == 404 else None

    async def _comments(self, number: int) -> list[Written]:
        return await self._all(f"/issues/{number}/comments", Written)
