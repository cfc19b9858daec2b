"""`diff`, `pull` and `push`. All read the mirror, so what is shown is what is delivered."""

import tempfile

from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.workspaces.clone import BASE, TIP, without_credentials
from launcher.workspaces.git import Git
from launcher.workspaces.mirror import PULLED, Mirror, Work

_PUSHED = "refs/mosaic/pushed"
_PERSONS = "refs/mosaic/persons"
"""In the mirror: the last commit that the person made on the branch themselves."""


async def diff(mirror: Mirror, work: Work, stat: bool, limit: int) -> views.Diff:
    git = mirror.git
    nothing = await git("hash-object", "-t", "tree", "/dev/null")
    # With the source's branch among them, what the agent took in by rebasing is not shown as its own.
    bases = [name for name in (BASE, "HEAD") if await git.commit(name)]
    base = await git.maybe("merge-base", work.tip, *bases) if work.tip and bases else None
    log = await git("log", "--format=%h %<(200,trunc)%s", "-1000", work.tip, "--not", *bases) if work.tip else ""

    async def between(old: str | None, new: str | None) -> tuple[str, bool]:
        form = ("--stat=120",) if stat else ("--patch", "--src-prefix=a/", "--dst-prefix=b/")
        with tempfile.NamedTemporaryFile(dir=git.folder) as output:
            await git("diff-tree", "-r", "-M", *form, f"--output={output.name}", old or nothing, new or nothing)
            return output.read(limit).decode(errors="replace"), bool(output.read(1))

    committed, uncommitted = await between(base, work.tip), await between(work.tip, work.snapshot)
    return {
        "base": base,
        "tip": work.tip,
        "commits": [line.rstrip() for line in reversed(log.split("\n")) if line],
        "diff": committed[0],
        "uncommitted": await mirror.uncommitted(work),
        "uncommittedDiff": uncommitted[0],
        "elsewhere": await mirror.elsewhere(work),
        "cut": committed[1] or uncommitted[1],
    }


async def pull(mirror: Mirror, work: Work, target: Git, branch: str) -> views.Pulled:
    ref = f"refs/heads/{branch}"
    await target("rev-parse")
    before = await target.commit(ref)
    if work.tip and work.tip != before:
        if f"branch {ref}" in (await target("worktree", "list", "--porcelain")).split("\n"):
            raise Refusal(
                Code.GIT_FAILED, f"{branch} is checked out in {target.folder}. Switch to another branch first."
            )
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
        await target("fetch", *quietly, "--", mirror.git.folder, TIP)
        if before:
            await _check_no_commit_is_lost(mirror.git, target, branch, before, work.tip)
        await target("update-ref", "-m", "mosaic pull", ref, work.tip, before or "")
    if work.tip:
        await mirror.git("update-ref", PULLED, work.tip)
    return await _receipt(mirror, work, str(target.folder), branch, before)


async def push(mirror: Mirror, work: Work, branch: str) -> views.Pulled:
    """The lease lets an agent's rebase through, and nothing that someone else pushed be lost."""
    if work.tip is None:
        raise Refusal(Code.NOT_FOUND, "The thread has no commit to push.")
    ref, before = f"refs/heads/{branch}", await mirror.git.commit(_PUSHED)
    if before and not await mirror.git("ls-remote", "--", mirror.source, ref):  # Deleted after a merge.
        before = None
    await mirror.git(
        "push", "--quiet", f"--force-with-lease={ref}:{before or ''}", "--", mirror.source, f"{work.tip}:{ref}"
    )
    for delivered in (_PUSHED, PULLED):
        await mirror.git("update-ref", delivered, work.tip)
    return await _receipt(mirror, work, without_credentials(mirror.source), branch, before)


async def _receipt(mirror: Mirror, work: Work, repo: str, branch: str, before: str | None) -> views.Pulled:
    return {
        "repo": repo,
        "branch": branch,
        "before": before,
        "tip": work.tip,
        "uncommitted": await mirror.uncommitted(work),
        "elsewhere": await mirror.elsewhere(work),
    }


async def _check_no_commit_is_lost(mirror: Git, target: Git, branch: str, before: str, tip: str) -> None:
    """The agent may rewrite what it delivered. It may not drop what the person put on the branch."""

    async def holds(descendant: str, ancestor: str) -> bool:
        return await target.maybe("merge-base", "--is-ancestor", ancestor, descendant) is not None

    pulled, persons = await mirror.commit(PULLED), await mirror.commit(_PERSONS)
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
