"""The person's ignore rules: they hold in a clone, and a pull says what would overwrite a file that they cover."""

import os
from pathlib import Path

from launcher.workspaces.checkout import Checkout
from launcher.workspaces.git import Git


def carry_ignore_rules(source: Checkout, clone: Path) -> None:
    """The last rule that matches decides, so they are written from the weakest to the strongest."""
    config_home = Path(source.git.environment.get("XDG_CONFIG_HOME") or source.home / ".config")
    is_set = source.get("core.excludesfile") is not None
    personal = source.path("core.excludesfile") if is_set else config_home / "git/ignore"
    rules = [source.content(path) for path in (personal, source.common_dir / "info/exclude") if path]
    if source.files:  # The top `.gitignore` may have rules that are not committed.
        committed = clone / ".gitignore"
        known = committed.read_bytes().splitlines() if committed.is_file() and not committed.is_symlink() else []
        rules += [rule for rule in source.content(source.files / ".gitignore").splitlines() if rule not in known]
    (clone / ".git/info").mkdir(exist_ok=True)
    (clone / ".git/info/exclude").write_bytes(b"".join(text.removeprefix(b"\xef\xbb\xbf") + b"\n" for text in rules))


async def ignored_in_the_way(target: Checkout, tip: str) -> list[str]:
    """The ignored files that git would overwrite, without a word, on a merge or a checkout of `tip`."""
    if not target.files:
        return []
    git = target.git
    head = await git.commit("HEAD")
    base = (head and await git.maybe("merge-base", head, tip)) or await _empty_tree(git)
    added = await git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, tip)
    present = {found for name in added if (found := _in_the_way(target.files, Path(name)))}
    if not present:
        return []
    # With `./` in front, no name is read as a pattern.
    asked = b"".join(os.fsencode(f"./{name}\0") for name in sorted(present))
    ignored = await git.maybe("check-ignore", "-z", "--stdin", stdin=asked) or ""
    return [name.removeprefix("./") for name in ignored.split("\0")[:-1]]


async def _empty_tree(git: Git) -> str:
    return await git("hash-object", "-t", "tree", "/dev/null")


def _in_the_way(top: Path, name: Path) -> Path | None:
    """What is at that name already, or is a file where the name needs a folder."""
    for step in reversed(name.parents[:-1]):
        if os.path.islink(top / step) or not os.path.isdir(top / step):
            return step if os.path.lexists(top / step) else None
        if os.path.lexists(top / step / ".git"):  # git refuses to answer for a path in a submodule.
            return None
    return name if os.path.lexists(top / name) else None
