"""Patches and lists of commits, read from a mirror."""

import tempfile
from collections.abc import Sequence

from launcher.contract import views
from launcher.git.changes import tree_of
from launcher.git.commits import commit_names
from launcher.git.git import Git
from launcher.git.mirror.mirror import Exported, Mirror

DIFF_BYTES = 32 << 20


async def diff_uncommitted(mirror: Mirror, work: Exported, stat: bool, limit: int) -> views.Diff:
    """The part of a thread's diff that would not land."""
    text, is_cut = await patch(mirror.git, work.tip, work.snapshot, stat, limit)
    uncommitted, elsewhere = await mirror.uncommitted(work), await mirror.elsewhere(work)
    return _empty() | {"uncommitted": uncommitted, "uncommittedDiff": text, "elsewhere": elsewhere, "cut": is_cut}


async def diff_snapshots(git: Git, old: str, new: str, stat: bool, limit: int) -> views.Diff:
    """All that changed between two snapshots is in `diff`, whether it was committed or not."""
    base, tip = await git.commit(f"{old}^"), await git.commit(f"{new}^")
    text, is_cut = await patch(git, old, new, stat, limit)
    return _empty() | {"base": base, "tip": tip, "commits": await _log(git, base, tip), "diff": text, "cut": is_cut}


async def diff_landings(git: Git, landings: Sequence[tuple[str | None, str]], stat: bool, limit: int) -> views.Diff:
    """One patch after the other, for each landing from its base to its last commit."""
    shown = _empty() | {"base": landings[0][0], "tip": landings[-1][1]}
    for base, last in landings:
        text, is_cut = await patch(git, base, last, stat, max(0, limit - len(shown["diff"])))
        shown["commits"] += await _log(git, base, last)
        shown["diff"] += text
        shown["cut"] |= is_cut
    return shown


async def listed(git: Git, commits: Sequence[str]) -> list[str]:
    """Each one's short hash and subject. Of more than a thousand, the last."""
    if not commits:
        return []
    asked = "".join(f"{commit}\n" for commit in commits[-1000:]).encode()
    log = await git("log", "--no-walk=unsorted", "--format=%h %<(200,trunc)%s", "--stdin", stdin=asked)
    return [line.rstrip() for line in log.split("\n")]


def _empty() -> views.Diff:
    return {
        "base": None,
        "tip": None,
        "branch": None,
        "commits": [],
        "leftOut": [],
        "problem": None,
        "diff": "",
        "uncommitted": [],
        "uncommittedDiff": "",
        "elsewhere": [],
        "cut": False,
    }


async def _log(git: Git, base: str | None, tip: str | None) -> list[str]:
    """The oldest first."""
    return await listed(git, await commit_names(git, [tip], [base], "--reverse")) if tip else []


async def patch(git: Git, old: str | None, new: str | None, stat: bool, limit: int) -> tuple[str, bool]:
    """Also returns whether it was cut at the limit. None stands for no files."""
    if old == new:
        return "", False
    old, new = old or await tree_of(git, None), new or await tree_of(git, None)
    form = ("--stat=120",) if stat else ("--patch", "--src-prefix=a/", "--dst-prefix=b/")
    with tempfile.NamedTemporaryFile(dir=git.folder) as output:
        await git("diff-tree", "-r", "-M", *form, f"--output={output.name}", old, new)
        return output.read(limit).decode(errors="replace"), bool(output.read(1))
