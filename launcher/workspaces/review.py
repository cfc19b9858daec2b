"""Patches, `pull` and `push`. All read the mirror."""

import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.waiting import both
from launcher.workspaces import lfs
from launcher.workspaces.changes import tree_of
from launcher.workspaces.checkout import Checkout
from launcher.workspaces.clone import TIP, without_credentials
from launcher.workspaces.commits import commit_names
from launcher.workspaces.forge_remote import Remote
from launcher.workspaces.furnishing import some_of
from launcher.workspaces.git import Git, is_local
from launcher.workspaces.ignores import ignored_in_the_way
from launcher.workspaces.mirror import FORMER, PULLED, PULLED_INTO, PUSHED, Mirror, Work
from launcher.workspaces.objects import giving, list_refs

_PERSONS = "refs/mosaic/persons"
"""In the mirror: the last commit that the person made on the branch themselves."""


async def diff_uncommitted(mirror: Mirror, work: Work, stat: bool, limit: int) -> views.Diff:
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


async def pull(
    mirror: Mirror, work: Work, target: Git, branch: str, take_in_lfs: Callable[[], Awaitable[set[lfs.Pointer]]]
) -> views.Pulled:
    ref = f"refs/heads/{branch}"
    checkout, before = await both(partial(Checkout.read, target), partial(target.commit, ref))
    if not work.tip and (last := await mirror.git.commit(TIP)):
        work = replace(work, tip=last, remembered=True)
    warnings = await _check_history(mirror, work, branch, before)

    if missing := await lfs.copy(await take_in_lfs(), [mirror.git.folder / "lfs"], checkout.lfs_store):
        warnings.append(_lacking(missing))
    receipt = partial(_receipt, mirror, work, str(target.folder), branch, before, warnings)
    if not work.tip:
        return await receipt()
    if work.tip != before:
        await _check_not_checked_out(target, branch)
        held = await list_refs(target, "refs/heads", "refs/remotes", "refs/tags")
        async with giving(mirror.git, checkout, work.tip, held.values()):
            if before:
                await _check_no_commit_is_lost(mirror.git, target, branch, before, work.tip)
            await target("update-ref", "-m", "mosaic pull", ref, work.tip, before or "")
    await mirror.git("update-ref", PULLED, work.tip)
    if not is_local(mirror.source):
        await mirror.git("config", PULLED_INTO, target.folder)
    pulled, files = await both(receipt, partial(ignored_in_the_way, checkout, work.tip))
    if files:
        pulled["warnings"].append(
            f"A merge or a checkout of {branch} would overwrite these ignored files of yours without asking: "
            f"{some_of(files)}. Move them away first, or have the agent take them out of its commits."
        )
    return pulled


async def _check_not_checked_out(target: Git, branch: str) -> None:
    if f"branch refs/heads/{branch}" in (await target("worktree", "list", "--porcelain")).split("\n"):
        raise Refusal(Code.GIT_FAILED, f"{branch} is checked out in {target.folder}. Switch to another branch first.")


async def push(mirror: Mirror, work: Work, branch: str, pointers: set[lfs.Pointer], remote: Remote) -> views.Pulled:
    """The lease lets an agent's rebase through, and nothing that someone else pushed be lost."""
    assert work.tip
    git, source = replace(mirror.git, environment=remote.environment), remote.url
    ref, before = f"refs/heads/{branch}", await git.commit(PUSHED)
    if before and not await git.reach(source, "ls-remote", "--", source, ref):  # Deleted after a merge.
        before = None
    warnings = await _check_history(mirror, work, branch, before)
    held = {pointer for pointer in pointers if pointer.within(git.folder / "lfs").exists()}
    if held:
        await lfs.transfer(git, source, "push", "--object-id", "origin", *(pointer.oid for pointer in held))
    if pointers - held:
        warnings.append(_lacking(pointers - held))
    lease = f"--force-with-lease={ref}:{before or ''}"
    await git.reach(source, "push", "--quiet", lease, "--", source, f"{work.tip}:{ref}")
    # The other two tell what the source has, and a push to its remote gives a local source nothing.
    for delivered in (PUSHED, PULLED, ref) if source == mirror.source else (PUSHED,):
        await git("update-ref", delivered, work.tip)
    return await _receipt(mirror, work, without_credentials(source), branch, before, warnings)


def _lacking(missing: set[lfs.Pointer]) -> str:
    return (
        f"The commits point to {len(missing)} Git LFS object(s) that the clone lacks, or that do not match their hash: "
        f"{some_of([pointer.oid[:10] for pointer in sorted(missing)])}. Have the agent add those files again."
    )


async def _check_history(mirror: Mirror, work: Work, branch: str, before: str | None) -> list[str]:
    """Refuses to replace a delivered branch with an unrelated history. Returns warnings."""
    if work.remembered:
        return ["The clone has lost its history. These are the commits that Mosaic had seen before that."]
    if not work.unrelated:
        return []
    problem = "The agent's commits have no history in common with the source, as after a new `git init`."
    if await mirror.git.commit(FORMER):
        problem += f" Its earlier commits come with `git fetch {mirror.git.folder} {FORMER}:NAME`."
    if before and not (await mirror.git.commit(before) and await mirror.is_unrelated(before)):
        advice = f"To take them all the same, first rename {branch}, as with `git branch -m {branch} NAME`."
        raise Refusal(Code.BRANCH_DIVERGED, f"{problem} {advice}")
    return [problem]


async def _receipt(
    mirror: Mirror, work: Work, repo: str, branch: str, before: str | None, warnings: list[str]
) -> views.Pulled:
    return {
        "repo": repo,
        "branch": branch,
        "before": before,
        "tip": work.tip,
        "uncommitted": await mirror.uncommitted(work),
        "elsewhere": await mirror.elsewhere(work),
        "warnings": warnings,
    }


async def _check_no_commit_is_lost(mirror: Git, target: Git, branch: str, before: str, tip: str) -> None:
    """The agent may rewrite what it delivered. It may not drop what the person put on the branch."""

    async def holds(descendant: str, ancestor: str) -> bool:
        if descendant == ancestor:
            return True
        return all(await target.commits(descendant, ancestor)) and await target.is_ancestor(ancestor, descendant)

    pulled, persons = await mirror.commits(PULLED, _PERSONS)
    if not (pulled and await holds(pulled, before)):
        persons = before
    if persons and await holds(before, persons) and not await holds(tip, persons):
        raise Refusal(
            Code.BRANCH_DIVERGED,
            f"{branch} in {target.folder} has commits that are not the agent's, and a pull would drop them. "
            f"Keep them under another name with `git branch -m {branch} NAME`, then pull again.",
        )
    if persons == before:
        await mirror("update-ref", _PERSONS, before)
