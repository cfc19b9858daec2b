"""The person's ignore rules: they hold in a clone, and a pull says what would overwrite a file that they cover."""

import os
import re
from codecs import BOM_UTF8
from pathlib import Path

from launcher.git.changes import tree_of
from launcher.git.clone.source_checkout import Checkout


async def carry_ignore_rules(source: Checkout, clone: Path) -> None:
    """The last rule that matches decides, so they are written from the weakest to the strongest."""
    config_home = Path(source.git.environment.get("XDG_CONFIG_HOME") or source.home / ".config")
    is_set = source.get("core.excludesfile") is not None
    personal = source.path("core.excludesfile") if is_set else config_home / "git/ignore"
    rules = [source.content(path) for path in (personal, source.common_dir / "info/exclude") if path]
    rules += await _uncommitted_rules(source, clone)
    (clone / ".git/info").mkdir(exist_ok=True)
    (clone / ".git/info/exclude").write_bytes(b"".join(text.removeprefix(BOM_UTF8) + b"\n" for text in rules))


async def _uncommitted_rules(source: Checkout, clone: Path) -> list[bytes]:
    """The rules of the source's `.gitignore` files that those of the clone lack, the deepest file's last."""
    if not source.files:
        return []
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=!.gitignore")
    names = await source.git.names(*listing, "--", ":(glob)**/.gitignore")
    rules = []
    for name in sorted(set(names), key=lambda name: (name.count("/"), name)):
        committed = clone / name
        known = committed.read_bytes().splitlines() if committed.is_file() and not committed.is_symlink() else []
        new = (rule for rule in source.content(source.files / name).splitlines() if rule not in known)
        rules += [_seen_from_the_top(rule.removeprefix(BOM_UTF8), name.removesuffix(".gitignore")) for rule in new]
    return rules


def _seen_from_the_top(rule: bytes, folder: str) -> bytes:
    """A rule with no slash before its end holds at any depth below its folder."""
    if not (folder and rule.strip()) or rule.startswith(b"#"):
        return rule
    negation, pattern = (b"!", rule[1:]) if rule.startswith(b"!") else (b"", rule)
    below = pattern.removeprefix(b"/") if b"/" in pattern.rstrip(b"/ ") else b"**/" + pattern
    literal = re.sub(r"[\\*?[]", r"\\\g<0>", folder).replace("\n", "?")
    return negation + b"/" + os.fsencode(literal) + below


async def ignored_in_the_way(target: Checkout, tip: str) -> list[str]:
    """The ignored files that git would overwrite, without a word, on a merge or a checkout of `tip`."""
    if not target.files:
        return []
    git = target.git
    head = await git.commit("HEAD")
    base = (head and await git.maybe("merge-base", head, tip)) or await tree_of(git, None)
    added = await git.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", base, tip)
    present = {found for name in added if (found := _in_the_way(target.files, Path(name)))}
    if not present:
        return []
    # With `./` in front, no name is read as a pattern.
    asked = b"".join(os.fsencode(f"./{name}\0") for name in sorted(present))
    ignored = await git.maybe("check-ignore", "-z", "--stdin", stdin=asked) or ""
    return [name.removeprefix("./") for name in ignored.split("\0")[:-1]]


def _in_the_way(top: Path, name: Path) -> Path | None:
    """What is at that name already, or is a file where the name needs a folder."""
    for step in reversed(name.parents[:-1]):
        if os.path.islink(top / step) or not os.path.isdir(top / step):
            return step if os.path.lexists(top / step) else None
        if os.path.lexists(top / step / ".git"):  # git refuses to answer for a path in a submodule.
            return None
    return name if os.path.lexists(top / name) else None
