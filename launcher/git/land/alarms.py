"""Finds what must not get onto a branch unless a person says that it is harmless: secrets and conflict markers.

A secret counts in any commit or commit message that would reach the branch, even if a later commit deletes it. A value
that the branch's files already have is none. The alarm names the file, and never the value.

- A value that Mosaic gives the project's agents is a secret if its name ends in `KEY`, `TOKEN`, `PASSWORD` or the like,
  if it is the password in a URL, a connection string or `.netrc`, or if it looks random. Those values come from the
  files under `copy`, from `sandbox.env` and `passEnv`, from the harnesses' settings and from a subscription's token.
- So is a credential of a well-known shape. The shapes are those of
  [detect-secrets](https://github.com/Yelp/detect-secrets) that go by a vendor's prefix, private keys, and the keys of
  Anthropic, OpenRouter and Google.

This catches mistakes. It does not find a secret that was encoded, or one in a Git LFS file.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import trio

from launcher.contract.phrases import some_of
from launcher.git.changes import changes_between
from launcher.git.commits import rev_list
from launcher.git.git import Git, GitExited
from launcher.git.land.secrets import Secret, credentials_in

_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: [^\r\n]*)?(?=\r?$)", re.MULTILINE)
_PIECE_BYTES = 1 << 20
_OVERLAP_BYTES = 4096
_MOST_NAMED = 5


async def find_markers(git: Git, base: str | None, commit: str) -> str | None:
    """The files that gain a conflict's markers, in words for the author."""
    changes = await changes_between(git, base, commit)
    if not (new := await _markers_in(git, {each.new for each in changes.values() if each.new_mode.startswith("100")})):
        return None
    old = await _markers_in(git, {each.old for each in changes.values() if each.old_mode.startswith("100")})
    # A file that is only renamed has a blob that was there before.
    paths = [
        path
        for path, each in changes.items()
        if each.new not in old and new.get(each.new, set()) - old.get(each.old, set())
    ]
    return f"Conflict markers are committed in {some_of(paths)}. Resolve those conflicts." if paths else None


async def find_secrets(
    git: Git, commit: str, under: Sequence[str], holders: Sequence[str], given: Sequence[Secret]
) -> str | None:
    """The secrets in any commit from `under` up to `commit`, in words that do not repeat them.

    A value that the files of one of the `holders` have is no secret any more.
    """
    listing = os.fsdecode(await rev_list(git, [commit], under, "--objects"))
    paths = {name: path for name, _, path in (line.partition(" ") for line in listing.split("\n") if line)}
    with tempfile.TemporaryFile(dir=git.folder) as objects:
        await _write_objects(git, list(paths), objects)
        found = await trio.to_thread.run_sync(_secrets_in, objects, given)
    new = await _not_held(git, holders, list(found))
    if not (places := dict.fromkeys((found[value][0].what, found[value][1]) for value in new)):
        return None
    named = [f"{what} in {paths[name] or f'the message of {name[:10]}'}" for what, name in places]
    problem = f"The commits add a secret: {some_of(list(dict.fromkeys(named)), _MOST_NAMED)}."
    advice = "A later commit that deletes it is not enough. Rewrite the commits so that none holds it."
    return hidden(f"{problem} {advice}", [secret for secret, _ in found.values()])


def hidden(text: str, given: Sequence[Secret]) -> str:
    for value in sorted({each.value for each in (*given, *credentials_in(text))}, key=len, reverse=True):
        text = text.replace(value, "[secret]")
    return text


async def _markers_in(git: Git, blobs: set[str]) -> dict[str, set[bytes]]:
    """Only the blobs that have some."""

    def search(objects: IO[bytes]) -> dict[str, set[bytes]]:
        found: dict[str, set[bytes]] = {}
        for name, piece in _pieces(objects):
            if b"\0" not in piece and (b"<<<<<<<" in piece or b">>>>>>>" in piece):
                found.setdefault(name, set()).update(_MARKER.findall(piece))
        return {name: markers for name, markers in found.items() if markers}

    with tempfile.TemporaryFile(dir=git.folder) as objects:
        await _write_objects(git, list(blobs), objects)
        return await trio.to_thread.run_sync(search, objects)


async def _write_objects(git: Git, names: Sequence[str], file: IO[bytes]) -> None:
    await git.output("cat-file", "--batch", stdin=os.fsencode("".join(f"{name}\n" for name in names)), stdout=file)
    file.seek(0)


def _pieces(objects: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """The content of each blob and commit in what `git cat-file --batch` has written, in pieces that overlap."""
    while header := objects.readline().split():
        if header[-1] == b"missing":
            continue
        name, kind, left, piece = header[0].decode(), header[1], int(header[2]), b""
        while left:
            trio.from_thread.check_cancelled()
            piece = piece[-_OVERLAP_BYTES:] + objects.read(size := min(left, _PIECE_BYTES))
            left -= size
            if kind == b"blob":
                yield name, piece
            elif kind == b"commit":
                yield name, piece.partition(b"\n\n")[2] or piece
        objects.read(1)


def _secrets_in(objects: IO[bytes], given: Sequence[Secret]) -> dict[str, tuple[Secret, str]]:
    """Each by its value, with the name of an object that holds it. Shapes are looked for only in text."""
    found: dict[str, tuple[Secret, str]] = {}
    for name, piece in _pieces(objects):
        text = piece.decode(errors="replace")
        shaped = () if "\0" in text else credentials_in(text)
        for secret in (*(each for each in given if each.value in text), *shaped):
            found.setdefault(secret.value, (secret, name))
    return found


async def _not_held(git: Git, held: Sequence[str], values: list[str]) -> list[str]:
    """The values go by stdin, where no other process can read them."""
    if not (held and values):
        return values
    options = ("--text", "-h", "--fixed-strings", "-f", "-")
    try:
        lines = await git("grep", *options, *held, stdin="\n".join(values).encode())
    except GitExited as failure:  # No line has any, or a partial clone lacks some of the files.
        lines = failure.printed.decode(errors="replace")
    return [value for value in values if value not in lines]
