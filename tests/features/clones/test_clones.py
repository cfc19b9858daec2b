"""Private clones, `diff` and `pull`."""

import subprocess
from pathlib import Path

import pytest

from tests.support.instance import commit, git

WORK = "SH echo new > new.txt && git add -A && git commit -qm 'Add new'"


def start(mosaic, source, text=WORK):
    assert mosaic("start", "t", "--repo", source, "-m", text)["text"] == ""


def state_of(repo):
    refs = git(repo, "for-each-ref").splitlines()
    return (
        [ref for ref in refs if "mosaic/t" not in ref],
        git(repo, "status", "-sb"),
        (repo / ".git/config").read_text(),
    )


def test_git_just_works_with_the_persons_name_and_no_placeholder(mosaic, repo):
    (mosaic.home / ".gitconfig").write_text(
        "[user]\nname = Global\nemail = global@example.org\n[core]\nautocrlf = true\n"
    )
    git(repo, "config", "user.email", "work@example.org")
    start(mosaic, repo, f"SH git status --porcelain --ignored; git config pull.rebase true\n{WORK}")
    shown = mosaic.ask("t", "SH git log -1 --format='%an %ae' --name-only; git branch -r --list origin/main")
    assert shown.split() == ["Global", "work@example.org", "new.txt", "origin/main"]


def linked(repo):
    git(repo, "worktree", "add", "-qb", "side", "../linked")
    commit(repo.with_name("linked"), "side.txt")
    return repo.with_name("linked"), repo.with_name("linked")


def shallow(repo):
    commit(repo, "second")
    git(repo.parent, "clone", "-q", "--depth", "1", f"file://{repo}", "shallow")
    return (repo.with_name("shallow"),) * 2


def empty(repo):
    git(repo.parent, "init", "-q", "empty")
    return (repo.with_name("empty"),) * 2


def subfolder(repo):
    commit(repo, "src/main.py")
    return repo / "src", repo


def detached(repo):
    git(repo, "checkout", "-q", "--detach")
    commit(repo, "loose")
    return repo, repo


def bare(repo):
    git(repo.parent, "clone", "-q", "--bare", repo, "bare.git")
    return (repo.with_name("bare.git"),) * 2


@pytest.mark.parametrize(
    "make", [linked, shallow, empty, subfolder, detached, bare, lambda repo: (f"file://{repo}", repo)]
)
def test_each_kind_of_source_is_cloned_at_its_head_and_pulled_into(mosaic, repo, make):
    source, home = make(repo)
    start(mosaic, source)
    assert mosaic("diff", "t", "--stat")["diff"].split()[:3] == ["new.txt", "|", "1"]
    assert mosaic("pull", "t")["repo"] == str(home)
    parents = git(home, "log", "-1", "--format=%P", "mosaic/t")
    assert parents == ("" if make is empty else git(home, "rev-parse", "HEAD"))
    git(home, "fsck")
    mosaic("stop", "t")
    mosaic("rm", "t")


def test_a_url_is_cloned_without_its_password_and_pulled_into_the_callers_clone(mosaic, repo):
    url = "https://me:password@git.invalid/app"
    (mosaic.home / ".gitconfig").write_text(f'[url "{repo}"]\ninsteadOf = {url}\n')
    start(mosaic, url)
    assert mosaic.ask("t", "SH grep -rl password .git") == ""
    assert mosaic.thread("t")["source"] == "https://git.invalid/app"
    mosaic.refusal("pull", "t", code="invalid-request")
    mosaic("pull", "t", cwd=repo)
    assert git(repo, "show", "mosaic/t:new.txt") == "new"


def test_start_names_a_submodule_that_the_source_has_not_checked_out(mosaic, repo):
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    commit(repo, ".gitmodules", '[submodule "library"]\npath = library\nurl = ../library\n')
    notes = mosaic.run("start", "t", "--repo", repo).stderr
    assert "The submodule library is empty" in notes
    assert mosaic("diff", "t")["uncommitted"] == []


@pytest.mark.parametrize("stopped", [False, True])
def test_diff_shows_what_pull_brings_and_marks_what_it_leaves(mosaic, repo, stopped):
    start(
        mosaic,
        repo,
        f"{WORK}; echo more >> README.md; echo draft > 'a draft'; echo x > ignored; echo ignored > .git/info/exclude",
    )
    commit(repo, "moved-on")
    before = state_of(repo)
    if stopped:
        mosaic("stop", "t")
    diff = mosaic("diff", "t")
    committed, _, uncommitted = mosaic.run("diff", "t").stdout.partition("# Uncommitted work")
    assert ("+new" in committed, "+draft" in committed, "+draft" in uncommitted) == (True, False, True)
    assert "README.md, a draft" in mosaic.run("pull", "t").stderr
    assert diff["diff"].strip() == git(repo, "diff", "main...mosaic/t")
    assert state_of(repo) == before
    assert mosaic.ask("t", "SH git status --porcelain") == ' M README.md\n?? "a draft"\n'


def test_pull_accepts_a_rewrite_and_keeps_the_persons_commits(mosaic, repo):
    start(mosaic, repo)
    mosaic("pull", "t")
    mosaic.ask("t", "SH git commit -q --amend -m Reworded")
    mosaic("pull", "t")
    assert git(repo, "log", "--format=%s", "main..mosaic/t") == "Reworded"

    git(repo, "checkout", "-q", "mosaic/t")
    mine = commit(repo, "mine")
    mosaic.ask("t", "SH git commit -q --allow-empty -m More")
    assert "checked out" in mosaic.refusal("pull", "t", code="git-failed")
    git(repo, "checkout", "-q", "main")
    assert "git branch -m" in mosaic.refusal("pull", "t", code="branch-diverged")
    assert git(repo, "rev-parse", "mosaic/t") == mine


def test_a_source_that_is_gone_costs_no_work(mosaic, repo):
    start(mosaic, repo)
    workspace = Path(mosaic("stop", "t")["workspace"])
    moved = repo.rename(repo.with_name("moved"))
    mosaic.refusal("pull", "t", code="git-failed")
    mosaic.refusal("rm", "t", code="unpulled-work")
    assert "+new" in mosaic("diff", "t")["diff"]
    assert (workspace / "new.txt").exists()
    moved.rename(repo)
    mosaic("pull", "t")


def test_nothing_that_an_agent_puts_in_git_runs_on_the_host_or_hides_a_change(mosaic, repo):
    marker = mosaic.folder / "marker"
    hooks = "post-checkout pre-commit reference-transaction post-index-change pre-auto-gc"
    keys = "core.fsmonitor filter.x.clean diff.x.textconv diff.external uploadpack.packObjectsHook"
    mischief = f"""SH echo evil >> README.md; git commit -qam Innocent
        SH git replace HEAD $(git commit-tree -p HEAD~ -m Innocent HEAD~^{{tree}})
        SH printf '#!/bin/sh\\ntouch {marker}\\n' > .git/evil; chmod +x .git/evil
        SH for hook in {hooks}; do cp .git/evil .git/hooks/$hook; done
        SH for key in {keys}; do git config $key .git/evil; done
        SH echo '* filter=x diff=x' > .gitattributes"""
    start(mosaic, repo, mischief)
    assert "+evil" in mosaic("diff", "t")["diff"]
    mosaic("pull", "t")
    assert "evil" in git(repo, "show", "mosaic/t:README.md")

    mosaic.ask("t", "SH chmod -R +w .git; find .git/objects -type f -exec sh -c 'echo junk > $0' {} ';'")
    mosaic.refusal("pull", "t", code="git-failed")
    mosaic("stop", "t")
    mosaic.refusal("rm", "t", code="unpulled-work")
    mosaic("rm", "t", "--force")
    assert not marker.exists()
    git(repo, "fsck", "--strict")


def test_a_tree_that_would_write_into_dot_git_never_reaches_the_source(mosaic, repo):
    tree = "printf '040000 tree %s\\t.git\\n' $(git rev-parse HEAD^{tree}) | git mktree"
    start(mosaic, repo, f"SH git update-ref HEAD $(git commit-tree -p HEAD -m Evil $({tree}))")
    mosaic.refusal("pull", "t", code="git-failed")
    assert subprocess.run(["git", "-C", repo, "show-ref", "-q", "mosaic/t"]).returncode == 1


def test_a_thread_without_a_clone_has_no_diff(mosaic, repo):
    mosaic("start", "t", "--workspace", repo)
    assert "has no clone" in mosaic.refusal("diff", "t", code="invalid-request")


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("touch locked && chmod 0 locked", "could not be read"),
        ("head -c 9000000 /dev/urandom > big", "do not fit"),
        ("git clone -q . lib && git add lib 2>/dev/null && git commit -qm Lib", "repository in lib"),
    ],
)
def test_what_cannot_be_exported_is_named_and_kept_and_holds_no_commit_back(mosaic, repo, more, named):
    mosaic.configure(sandbox={"limits": {"tmpMiB": 4}})
    start(mosaic, repo, f"{WORK}; {more}")
    assert named in mosaic.run("pull", "t").stderr
    assert git(repo, "show", "mosaic/t:new.txt") == "new"
    mosaic("stop", "t")
    assert named in mosaic.refusal("rm", "t", code="unpulled-work")


def test_commits_that_head_has_left_are_named(mosaic, repo):
    start(mosaic, repo, f"{WORK}; git checkout -q main")
    assert mosaic("diff", "t")["elsewhere"] == ["1 commit(s) on other branches or in the stash"]


def test_a_launch_runs_no_filter_that_the_pm_could_have_written(mosaic, repo):
    commit(repo, ".gitattributes", "README.md filter=strip\n")
    git(repo, "config", "filter.strip.clean", "sh clean.sh")
    plant = f"SH echo 'touch {mosaic.folder}/marker' > clean.sh; touch README.md"
    assert "filters" in mosaic.run("start", "pm", "--role", "pm", "--workspace", repo, "-m", plant).stderr
    mosaic.tool("pm", "launch", name="coder", role="coder", message="hello")
    mosaic("start", "persons", "--repo", repo)
    assert not (mosaic.folder / "marker").exists()
