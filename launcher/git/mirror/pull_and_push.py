"""Takes a thread's commits from its mirror to a branch of its own, in a local repository or on a remote."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from launcher.contract import views
from launcher.contract.phrases import some_of
from launcher.contract.refusal import BranchDiverged, GitFailed
from launcher.git import lfs
from launcher.git.clone.create import TIP, without_credentials
from launcher.git.clone.ignores import ignored_in_the_way
from launcher.git.clone.source_checkout import Checkout
from launcher.git.forge_remote import Remote
from launcher.git.git import Git, is_local
from launcher.git.mirror.mirror import FORMER, PULLED, PULLED_INTO, PUSHED, Exported, Mirror
from launcher.git.objects import giving, list_refs
from launcher.system.waiting import both

_PERSONS = "refs/mosaic/persons"
"""In the mirror: the last commit that the person made on the branch themselves."""


async def pull(
    mirror: Mirror, work: Exported, target: Git, branch: str, take_in_lfs: Callable[[], Awaitable[set[lfs.Pointer]]]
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
        raise GitFailed(f"{branch} is checked out in {target.folder}. Switch to another branch first.")


async def push(mirror: Mirror, work: Exported, branch: str, pointers: set[lfs.Pointer], remote: Remote) -> views.Pulled:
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


async def _check_history(mirror: Mirror, work: Exported, branch: str, before: str | None) -> list[str]:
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
        raise BranchDiverged(f"{problem} {advice}")
    return [problem]


async def _receipt(
    mirror: Mirror, work: Exported, repo: str, branch: str, before: str | None, warnings: list[str]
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
        raise BranchDiverged(
            f"{branch} in {target.folder} has commits that are not the agent's, and a pull would drop them. "
            f"Keep them under another name with `git branch -m {branch} NAME`, then pull again.",
        )
    if persons == before:
        await mirror("update-ref", _PERSONS, before)
