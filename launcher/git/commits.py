"""Reads commits, and makes the messages of those that Mosaic writes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from launcher.git.git import Git

_TRAILER = re.compile(r"[A-Za-z0-9-]+ *: |BREAKING CHANGE: |\(cherry picked from commit ")


@dataclass(frozen=True)
class Commit:
    name: str
    parents: list[str]
    author: str
    """With the date, as in a commit's header."""
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def first_parent(self) -> str | None:
        return self.parents[0] if self.parents else None


async def rev_list(git: Git, tips: Iterable[str], held: Iterable[str | None], *options: str) -> bytes:
    """What the tips lead to and `held` does not. A commit that the repository lacks is passed over, and not fetched."""
    asked = "".join([*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in held if commit)])
    quietly = ("--ignore-missing", "--missing=allow-any")
    return await git.output("rev-list", *options, *quietly, "--stdin", stdin=os.fsencode(asked))


async def commit_names(git: Git, tips: Iterable[str], held: Iterable[str | None], *options: str) -> list[str]:
    return (await rev_list(git, tips, held, *options)).decode().split()


async def read_commits(git: Git, tips: Iterable[str], held: Iterable[str | None], *options: str) -> list[Commit]:
    """Parents come first."""
    shown = ("--no-commit-header", "--format=%H%x00%P%x00%an <%ae> %ad%x00%B%x00", "--date=raw", "--encoding=UTF-8")
    listing = await rev_list(git, tips, held, "--reverse", "--topo-order", *shown, *options)
    words = os.fsdecode(listing).split("\0")[:-1]
    fields = zip(words[::4], words[1::4], words[2::4], words[3::4], strict=True)
    return [Commit(name.strip(), parents.split(), author, message) for name, parents, author, message in fields]


def as_one(commits: Sequence[Commit]) -> tuple[str, str]:
    """The author and the message of one commit that stands for all of these.

    It has the first one's subject, the text of each, and then all their trailers.
    """
    first, *rest = [commit for commit in commits if len(commit.parents) < 2] or commits
    if not rest:
        return first.author, first.message
    texts, trailers = zip(*(_text_and_trailers(commit.message) for commit in (first, *rest)), strict=True)
    _, *others = dict.fromkeys(commit.author.rsplit(" ", 2)[0] for commit in (first, *rest))
    every = [*(trailer for some in trailers for trailer in some), *(f"Co-authored-by: {other}" for other in others)]
    return first.author, _paragraphs(*texts, "\n".join(dict.fromkeys(every)))


def with_line(message: str, line: str | None) -> str:
    """The line goes above the trailers, because git takes only the last paragraph for those."""
    if not line or line in message.splitlines():
        return message
    text, trailers = _text_and_trailers(message)
    return _paragraphs(text, line, "\n".join(trailers))


def _text_and_trailers(message: str) -> tuple[str, list[str]]:
    """As for git, a paragraph with a sign-off holds trailers even if some of its lines are none."""
    text, _, last = message.strip().rpartition("\n\n")
    entries = re.split(r"\n(?![ \t])", last)  # An indented line continues the one before it.
    is_signed = any(entry.startswith("Signed-off-by: ") for entry in entries)
    if text and (is_signed or all(map(_TRAILER.match, entries))):
        return text.rstrip(), entries
    return message.strip(), []


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"
