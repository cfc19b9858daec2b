"""A clone behaves as the person's own checkout does, whatever that uses and however their git is set up."""

import hashlib
import os
from pathlib import Path

import pytest

from fixtures import pinned
from tests.support.instance import commit, git
from tests.support.lfs import installed, use_lfs

COMMIT = "git add -A && git commit -qm Work"


def start(mosaic, source, *words, name="t"):
    """Returns what `start` said."""
    return mosaic.run("start", name, "--repo", source, *words).stderr


def checked(mosaic, line):
    """Returns what a check prints on the last commit of the thread t."""
    mosaic.configure(projects={"default": {"check": line}})
    return mosaic("check", "t")["log"]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_ignore_rules_and_hooks_hold_in_the_clone_and_pull_warns_of_an_overwrite(mosaic, repo):
    (mosaic.home / ".config/git").mkdir()
    (mosaic.home / ".config/git/ignore").write_text(".env\n*.log")
    (mosaic.home / ".gitconfig").write_text("[commit]\ngpgSign\n")
    (repo / ".git/info/exclude").write_text("!kept.log\n")
    (repo / ".env").write_text("mine")
    script(repo / "checks/pre-commit", f"echo checked; touch {mosaic.folder}/marker 2>/dev/null; true")
    git(repo, "add", "checks")
    commit(repo, ".gitignore", "built\n")
    (repo / ".gitignore").write_text("built\ndraft\n")
    (repo / "w[e]b").mkdir()
    (repo / "w[e]b/.gitignore").write_text(".gitignore\r\nkey\r\n/top\r\n!b.log\r\n")
    script(repo / "checks/commit-msg", "echo generated")
    git(repo, "config", "core.hooksPath", "checks")

    said = start(mosaic, repo)
    assert ("(pre-commit, commit-msg)" in said, "not signed" in said) == (True, True)
    mosaic.ask("t", "SH mkdir -p 'w[e]b/in'; cd 'w[e]b'; touch key top in/key in/top b.log")
    shown = mosaic.ask("t", f"SH touch .env a.log kept.log draft; {COMMIT} 2>&1; git show --format= --name-only")
    assert shown.split() == ["checked", "generated", "kept.log", "w[e]b/b.log", "w[e]b/in/top"]
    assert mosaic("pull", "t")["warnings"] == []
    mosaic.ask("t", "SH git add -f .env a.log")
    assert "a.log" in mosaic.run("diff", "t").stdout
    mosaic.ask("t", f"SH {COMMIT}")
    assert "ignored files of yours without asking: .env. " in mosaic.run("pull", "t").stderr
    assert not (mosaic.folder / "marker").exists()

    git(repo, "config", "--unset", "core.hooksPath")
    (repo / ".git/hooks/pre-commit").symlink_to("../../checks/pre-commit")
    script(repo / ".git/hooks/commit-msg", "echo refused; exit 1")
    start(mosaic, repo, name="u")
    assert mosaic.ask("u", f"SH touch a; {COMMIT} 2>&1; git status -s").split() == ["checked", "refused", "A", "a"]


def test_lfs_files_are_real_in_the_clone_and_come_back_checked(mosaic, repo):
    use_lfs(repo)
    (repo / ".git/info/attributes").write_text("whole.bin -filter\n")
    commit(repo, "whole.bin")
    (repo / ".git/info/attributes").unlink()
    commit(repo, "lost.bin", "lost\n")
    next(repo.glob(".git/lfs/objects/*/*/" + hashlib.sha256(b"lost\n").hexdigest())).unlink()
    assert "lacks their content: lost.bin." in start(mosaic, repo)
    assert mosaic("diff", "t")["uncommitted"] == []
    assert (
        mosaic.ask("t", "SH git rm -qf whole.bin; git commit -qm Drop; git status -s; cat old.bin") == "old content\n"
    )

    forged = hashlib.sha256(b"true\n").hexdigest()
    forge = f"f=$(find .git/lfs -name {forged}); rm $f; echo fake > $f"
    mosaic.ask("t", f"SH head -c 500000 /dev/urandom > a.bin; echo true > b.bin; {COMMIT}; {forge}")
    content = (Path(mosaic.thread("t")["workspace"]) / "a.bin").read_bytes()
    assert checked(mosaic, "cat old.bin; wc -c < a.bin").endswith("old content\n500000")
    start(mosaic, repo, "--from", "t", name="next")
    assert mosaic.ask("next", "SH wc -c < a.bin") == "500000\n"
    pulled = mosaic("pull", "t")
    assert (pulled["uncommitted"], [forged[:10] in text for text in pulled["warnings"]]) == ([], [True])
    assert not list(repo.glob(f".git/lfs/**/{forged}"))
    assert int(git(repo, "cat-file", "-s", "mosaic/t:a.bin")) < 200
    git(repo, "checkout", "mosaic/t", "--", "a.bin")
    assert (repo / "a.bin").read_bytes() == content

    commit(repo, "later.bin", "later content\n")
    mosaic("sync", "t")
    assert mosaic.ask("t", "SH git checkout -q origin/main -- later.bin; cat later.bin") == "later content\n"


def test_lfs_files_are_fetched_from_a_url_and_pushed_to_it(mosaic, repo):
    use_lfs(repo)
    remote = repo.with_name("remote.git")
    git(repo, "init", "-q", "--bare", "-b", "main", remote)
    git(repo, "push", "-q", f"file://{remote}", "main")
    (mosaic.home / ".gitconfig").write_text(f'[url "file://{remote}"]\ninsteadOf = https://git.invalid/app\n')
    start(mosaic, "https://git.invalid/app")
    assert mosaic.ask("t", f"SH cat old.bin; echo new > new.bin; {COMMIT}") == "old content\n"
    assert checked(mosaic, "cat old.bin new.bin") == "old content\nnew"
    with mosaic.client() as client:
        client.call("thread.push", thread="t")
    oid = hashlib.sha256(b"new\n").hexdigest()
    assert [path.read_text() for path in remote.glob(f"lfs/objects/*/*/{oid}")] == ["new\n"]
    git(repo, "checkout", "-qb", "mosaic/other")
    commit(repo, ".lfsconfig", f"[lfs]\nurl = file://{remote}\n")
    git(repo, "push", "-q", "--no-verify", remote, "mosaic/other")
    assert "could name any server" in start(mosaic, "https://git.invalid/app", "--from", "mosaic/other", name="u")

    mosaic("stop", "t")
    git(remote, "branch", "-D", "mosaic/t")
    mosaic.refusal("rm", "t", code="unpulled-work")


def add_nested_submodules(repo):
    inner, library = repo.with_name("inner"), repo.with_name("library")
    submodule = ("-c", "protocol.file.allow=always", "submodule", "-q")
    for each in (inner, library):
        git(repo.parent, "init", "-q", each)
        commit(each, "name", f"{each.name}\n")
    for outer, each in ((library, inner), (repo, library)):
        git(outer, *submodule, "add", each)
        git(outer, "commit", "-qm", "Add a submodule")
    git(repo, *submodule, "update", "--init", "--recursive")
    inner.rename(inner.with_name("out-of-reach"))


def test_nested_submodules_are_there_and_work_inside_them_is_named(mosaic, repo):
    add_nested_submodules(repo)
    (repo / "library/inner/name").write_text("changed")
    assert "changes in the submodule library/inner stay behind" in start(mosaic, repo)
    look = "git submodule update --init --recursive 2>&1; git status -s; cat library/name library/inner/name"
    assert mosaic.ask("t", f"SH {look}") == "library\ninner\n"
    diff = mosaic("diff", "t")
    assert (diff["uncommitted"], diff["elsewhere"]) == ([], [])

    mosaic.ask("t", f"SH touch library/inner/draft library/a; (cd library; git add a; git commit -qm A); {COMMIT}")
    named = ["1 commit(s) in the submodule library", "uncommitted changes in the submodule library/inner"]
    assert mosaic("pull", "t")["elsewhere"] == named
    mosaic("stop", "t")
    assert "; ".join(named) in mosaic.refusal("rm", "t", code="unpulled-work")
    mosaic.ask("t", "SH git submodule --quiet absorbgitdirs")
    assert mosaic("pull", "t")["elsewhere"] == named
    mosaic.ask("t", "SH git submodule --quiet deinit --force library")
    assert mosaic("pull", "t")["elsewhere"] == ["1 commit(s) in the removed submodule library"]


def test_a_submodules_git_file_cannot_lead_a_clone_to_another_repository(mosaic, repo):
    add_nested_submodules(repo)
    git(repo.with_name("library"), "tag", "private")
    (repo / "library/.git").write_text(f"gitdir: {repo.with_name('library')}/.git\n")
    start(mosaic, repo)
    assert mosaic.ask("t", "SH cat library/name; git -C library tag") == "library\n"


def blobless_and_sparse(repo, *options):
    for name, text in (("in/a", "first\n"), ("in/a", "second\n"), ("out/b", "far\n"), ("in/hidden", "near\n")):
        commit(repo, name, text)
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(repo.parent, "clone", "-q", "--filter=blob:none", "--no-checkout", *options, f"file://{repo}", "partial")
    source = repo.with_name("partial")
    git(source, "sparse-checkout", "set", "--no-cone", "/in/a", "/*.*")
    git(source, "checkout", "-q", "main")
    repo.rename(repo.with_name("out-of-reach"))
    return source


@pytest.mark.parametrize("options", [(), ("--depth=2",)])
def test_a_blobless_sparse_source_gives_a_sparse_clone(mosaic, repo, options):
    source = blobless_and_sparse(repo, *options)
    assert "partial clone" in start(mosaic, source)
    assert mosaic.ask("t", f"SH find * -type f; echo third > in/a; {COMMIT}; rm README.md") == "README.md\nin/a\n"
    repo.with_name("out-of-reach").rename(repo)  # Only a check needs the files outside the patterns.
    assert checked(mosaic, "git status -s; cat README.md in/* out/*") == "The app\nthird\nnear\nfar"
    repo.rename(repo.with_name("out-of-reach"))
    commit(source, "moved.on")
    mosaic("sync", "t")
    assert mosaic.ask("t", "SH git show origin/main:moved.on") == "text\n"
    if not options:
        start(mosaic, source, "--from", "t", name="next")
        assert mosaic.ask("next", "SH cat in/*") == "third\n"
    pulled = mosaic("pull", "t")
    assert (pulled["uncommitted"], pulled["elsewhere"]) == (["README.md"], [])
    assert git(source, "diff", "--name-only", "main...mosaic/t") == "in/a"


def test_a_shared_workspace_says_when_git_will_not_work_inside(mosaic, repo):
    commit(repo, "package/a")
    git(repo.parent, "clone", "-q", "--shared", repo, "borrower")
    for name, folder in (("part", repo / "package"), ("borrower", repo.with_name("borrower"))):
        assert "git will not work" in mosaic.run("start", name, "--workspace", folder).stderr
        assert mosaic.ask(name, "SH git log >/dev/null 2>&1 || echo broken") == "broken\n"


def test_rm_goes_by_the_sources_branches_as_they_are_now(mosaic, repo):
    git(repo, "checkout", "-qb", "feature")
    commit(repo, "feature")
    for name in ("merged", "squashed", "dropped"):
        start(mosaic, repo, "-m", f"SH echo {name} > {name}; {COMMIT}", name=name)
        mosaic("pull", name)
        mosaic("stop", name)
    git(repo, "merge", "mosaic/merged")
    git(repo, "checkout", "-q", "main")
    git(repo, "merge", "feature")
    git(repo, "merge", "--squash", "mosaic/squashed")
    git(repo, "commit", "-m", "Squashed")
    git(repo, "branch", "-D", "feature", "mosaic/merged", "mosaic/squashed", "mosaic/dropped")
    mosaic("rm", "squashed")
    assert mosaic("rm", "--merged")["removed"] == ["merged"]
    assert "1 commit(s)" in mosaic.refusal("rm", "dropped", code="unpulled-work")


def test_a_filter_that_an_agent_could_write_stays_unrun_after_its_thread_is_gone(mosaic, repo):
    script(repo / "clean", "cat")
    commit(repo, ".gitattributes", "README.md filter=own\n")
    git(repo, "config", "filter.own.clean", "./clean")
    marker = mosaic.folder / "marker"
    mosaic("start", "w", "--workspace", repo, "-m", f"SH echo 'touch {marker}' >> clean; touch -d 2020-01-01 README.md")
    mosaic("stop", "w")
    mosaic("rm", "w")
    said = start(mosaic, repo)
    assert (marker.exists(), "Any uncommitted changes" in said) == (False, True)


def test_a_thread_outlives_the_linked_worktree_that_it_began_in(mosaic, repo):
    git(repo, "worktree", "add", "-q", linked := repo.with_name("linked"))
    start(mosaic, linked, "-m", f"SH touch a; {COMMIT}")
    git(repo, "worktree", "remove", linked)
    assert mosaic("pull", "t")["repo"] == str(repo)
    git(repo, "merge", "mosaic/t")
    assert mosaic("rm", "--merged")["removed"] == ["t"]


def test_rm_merged_sees_through_a_squash_of_the_branch_that_the_thread_began_on(mosaic, repo):
    git(repo, "checkout", "-qb", "feature")
    commit(repo, "feature", "first\n")
    for name in ("merged", "open"):
        start(mosaic, repo, "-m", f"SH touch {name}; {COMMIT}", name=name)
        mosaic("pull", name)
    git(repo, "merge", "mosaic/merged")
    commit(repo, "feature", "second\n")
    git(repo, "checkout", "-q", "main")
    git(repo, "merge", "--squash", "feature")
    git(repo, "commit", "-m", "Squashed")
    git(repo, "branch", "-D", "feature", "mosaic/merged")
    assert mosaic("rm", "--merged")["removed"] == ["merged"]


def test_a_thread_from_another_delivers_each_version_of_its_lfs_files(mosaic, repo):
    use_lfs(repo)
    start(mosaic, repo, "-m", f"SH echo first > a.bin; {COMMIT}; echo second > a.bin; {COMMIT}")
    start(mosaic, repo, "--from", "t", name="next")
    assert mosaic("pull", "next")["warnings"] == []
    git(repo, "checkout", "mosaic/next~", "--", "a.bin")
    assert (repo / "a.bin").read_text() == "first\n"


def test_a_thread_that_caught_up_and_undid_a_commit_is_not_merged(mosaic, repo):
    commit(repo, "list", lines := "".join(f"{number}\n" for number in range(20)))
    start(mosaic, repo)
    commit(repo, "list", f"first\n{lines}")
    commit(repo, "mistake")
    mosaic("sync", "t")
    mosaic.ask("t", "SH git merge -q origin/main && git revert --no-edit HEAD")
    commit(repo, "list", f"first\n{lines}last\n")
    assert mosaic("rm", "--merged")["removed"] == []


def test_a_deleted_dot_git_costs_no_commit_that_the_mirror_holds(mosaic, repo):
    start(mosaic, repo, "-m", f"SH touch one; {COMMIT}")
    tip = mosaic("diff", "t")["tip"]
    mosaic.ask("t", "SH rm -rf .git")
    pulled = mosaic("pull", "t")
    assert ("lost its history" in pulled["warnings"][0], "deleted its .git" in pulled["elsewhere"][0]) == (True, True)
    mosaic.ask("t", "SH git init -q; git add -A; git -c user.name=A -c user.email=a@b commit -qm Anew")
    assert "no history in common" in mosaic.refusal("pull", "t", code="branch-diverged")
    assert git(repo, "rev-parse", "mosaic/t") == tip


def test_personal_settings_change_nothing_and_a_failure_is_not_an_empty_repository(mosaic, repo):
    (mosaic.home / ".gitconfig").write_text(
        "[safe]\nbareRepository = explicit\n[clone]\ndefaultRemoteName = up\nrejectShallow = true\n"
        "[protocol]\nallow = never\n[transfer]\nhideRefs = refs\n[i18n]\nlogOutputEncoding = UTF-16\n"
        f'[core]\nabbrev = 20\n[url "/nowhere"]\ninsteadOf = {mosaic.folder}\n'
    )
    mosaic.environment |= {"GIT_DIFF_OPTS": "-u0", "GIT_LITERAL_PATHSPECS": "1"}
    start(mosaic, repo, "-m", f"SH echo more >> README.md; {COMMIT}")
    diff = mosaic("diff", "t")
    assert (diff["commits"], " The app\n+more" in diff["diff"]) == ([f"{diff['tip'][:7]} Work"], True)
    mosaic("pull", "t")
    assert git(repo, "show", "mosaic/t:README.md") == "The app\nmore"

    script(mosaic.home / "my ssh", 'for last; do :; done; exec sh -c "$last"')
    (mosaic.home / "access").write_text(f"""[core]\nsshCommand = '{mosaic.home}/my ssh'\n[ssh]\nvariant = simple\n""")
    (mosaic.home / ".gitconfig").write_text("[include]\npath = access\n[safe]\nbareRepository = explicit\n")
    assert mosaic("start", "far", "--repo", f"git.invalid:{repo}", "-m", "SH ls")["text"] == "README.md\n"

    (repo / ".git/config").write_text("[broken")
    assert "bad config" in mosaic.refusal("start", "u", code="git-failed", cwd=repo)


def test_a_threads_whole_life_on_the_oldest_git(mosaic, repo):
    folder = installed(pinned.oldest_git)
    mosaic.environment["PATH"] = os.pathsep.join([str(folder), mosaic.environment["PATH"]])
    mosaic.configure(sandbox={"readOnly": [str(folder.parent)]})
    add_nested_submodules(repo)
    commit(repo, "list", "".join(f"{number}\n" for number in range(20)))
    start(mosaic, repo)
    assert "2.34" in mosaic.ask("t", f"SH git --version; echo last >> list; {COMMIT}")
    mosaic("sync", "t")
    mosaic("pull", "t")
    commit(repo, "list", "first\n" + (repo / "list").read_text())
    assert mosaic("rm", "--merged")["removed"] == []
    git(repo, "merge", "--squash", "mosaic/t")
    git(repo, "commit", "-m", "Squashed")
    assert mosaic("rm", "--merged")["removed"] == ["t"]
