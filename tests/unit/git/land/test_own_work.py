"""Only what a thread has made itself lands, merged and worded as git would."""

import pytest

from launcher.git.land.merge import Conflict, Wording
from tests.support.instance import commit, git
from tests.unit.git.land.threads import METHODS, Thread


def amend_away(source, name):
    git(source, "rm", "-q", name)
    git(source, "commit", "-q", "--amend", "--no-edit", "--allow-empty")


@pytest.fixture
async def on_a_mistake(tmp_path, source):
    """A thread that began at a commit from which the person has since removed `prod.env`."""
    (source / "kept").write_text("kept\n")
    git(source, "add", "kept")
    commit(source, "prod.env", "private\n")
    thread = await Thread(tmp_path / "late", source).begin()
    commit(thread.clone, "own")
    amend_away(source, "prod.env")
    return thread


@pytest.mark.parametrize("catching_up", ["", "rebase", "merge"])
@pytest.mark.parametrize("method", METHODS)
async def test_a_start_that_was_amended_does_not_come_back(source, on_a_mistake, method, catching_up):
    if catching_up:
        await on_a_mistake.sync()
        git(on_a_mistake.clone, catching_up, "-q", "origin/main")
    assert (on_a_mistake.clone / "prod.env").exists()
    assert [*(await on_a_mistake.propose(method)).left_out.values()] == ["Write prod.env"]
    assert (await on_a_mistake.land(method)).files == ["own"]
    assert "prod.env" not in git(source, "rev-list", "--objects", "main")


async def test_a_commit_that_came_by_sync_and_was_then_amended_does_not_come_back(source, thread):
    commit(thread.clone, "own")
    commit(source, "prod.env")
    for step in (lambda: amend_away(source, "prod.env"), lambda: None):
        await thread.sync()
        git(thread.clone, "rebase", "-q", "origin/main")
        step()
        assert (await thread.combine()).files == ["own"]


async def test_a_history_that_was_rewritten_from_its_root_still_takes_the_work(source, thread):
    commit(thread.clone, "a", "new\n")
    git(source, "checkout", "-q", "--orphan", "anew")
    git(source, "rm", "-qf", "b")
    git(source, "commit", "-qm", "Begin anew")
    git(source, "branch", "-M", "main")
    assert (await thread.land()).files == ["a"] and not (source / "b").exists()


async def test_an_amended_copy_of_the_start_is_named_as_not_its_own(on_a_mistake):
    git(on_a_mistake.clone, "reset", "-q", "--soft", "HEAD^")
    git(on_a_mistake.clone, "commit", "-q", "--amend", "--no-edit")
    assert [each.subject for each in (await on_a_mistake.propose()).work.not_its_own] == ["Write prod.env"]


@pytest.mark.parametrize("onto", ["origin/main", "HEAD~2"])
async def test_a_squash_that_takes_in_the_start_is_noticed(on_a_mistake, onto):
    await on_a_mistake.sync()
    git(on_a_mistake.clone, "reset", "-q", "--soft", onto)
    git(on_a_mistake.clone, "commit", "-qm", "Squashed")
    assert (await on_a_mistake.propose()).work.brought_back == ["prod.env"]


async def test_a_file_that_the_person_amends_out_of_a_landing_stays_out(source, thread):
    (thread.clone / "junk").touch()
    git(thread.clone, "add", "junk")
    commit(thread.clone, "feature")
    await thread.land()
    amend_away(source, "junk")
    await thread.sync()
    git(thread.clone, "rebase", "-q", "origin/main")
    commit(thread.clone, "more")
    proposal = await thread.propose()
    assert (proposal.outcome.files, proposal.work.brought_back) == (["more"], [])
    git(thread.clone, "reset", "-q", "--soft", "origin/main")
    git(thread.clone, "commit", "-qm", "Squashed")
    assert (await thread.propose()).work.brought_back == ["junk"]


async def test_an_agent_may_amend_what_it_has_landed(thread):
    commit(thread.clone, "feature")
    await thread.land("squash")
    (thread.clone / "more").touch()
    git(thread.clone, "add", "more")
    git(thread.clone, "commit", "-q", "--amend", "--no-edit")
    proposal = await thread.propose()
    assert (proposal.outcome.files, proposal.work.brought_back, proposal.work.not_its_own) == (["more"], [], [])


async def test_work_that_needs_what_was_taken_away_conflicts_and_shows_only_itself(on_a_mistake):
    commit(on_a_mistake.clone, "prod.env", "changed\n")
    proposal = await on_a_mistake.propose()
    assert proposal.outcome.files == ["prod.env"]
    assert git(on_a_mistake.folder.mirror, "log", "--format=%s", f"{proposal.old}..{proposal.new}").count("\n") == 1


async def test_a_private_branch_that_it_began_on_stays_private(tmp_path, source):
    git(source, "switch", "-qc", "private")
    commit(source, "diary")
    thread = await Thread(tmp_path / "late", source).begin()
    commit(thread.clone, "own")
    assert (await thread.combine()).files == ["own"]


async def test_a_branch_that_the_agent_merges_is_named_as_not_its_own(source, thread):
    git(source, "switch", "-qc", "feature")
    commit(source, "feature")
    commit(thread.clone, "own")
    await thread.sync()
    git(thread.clone, "merge", "-q", "origin/feature")
    proposal = await thread.propose()
    assert proposal.outcome.files == ["feature", "own"]
    assert [each.subject for each in proposal.work.not_its_own] == ["Write feature"]


async def test_its_commits_stay_its_own_on_a_branch_of_the_persons(source, thread):
    commit(thread.clone, "own")
    await thread.take_in()
    git(source, "fetch", "-q", thread.clone, "HEAD:trial")
    git(source, "switch", "-q", "trial")
    commit(source, "polish")
    await thread.sync()
    git(thread.clone, "merge", "-q", "origin/trial")
    proposal = await thread.propose()
    assert proposal.outcome.files == ["own", "polish"] and not proposal.work.not_its_own


async def test_a_thread_of_the_last_release_keeps_its_work(source, on_a_mistake):
    (on_a_mistake.folder.mirror / "authorship.json").unlink()
    assert (await on_a_mistake.combine()).files == ["own"]


@pytest.mark.parametrize("method", METHODS)
async def test_the_branchs_attributes_choose_the_merge(tmp_path, source, method):
    commit(source, ".gitattributes", "[attr]whole -merge\nlock whole\n")
    commit(source, "docs/.gitattributes", "CHANGES merge=union\n")
    middle = "".join(f"{number}\n" for number in range(9))
    for name, text in (("docs/CHANGES", "first\n"), ("lock", middle), ("plain", "first\n")):
        commit(source, name, text)
    thread = await Thread(tmp_path / "late", source).begin()
    commit(source, "docs/CHANGES", "first\ntheirs\n")
    commit(thread.clone, "docs/CHANGES", "first\nmine\n")
    await thread.land(method)
    assert (source / "docs/CHANGES").read_text() == "first\ntheirs\nmine\n"

    commit(thread.clone, ".gitattributes", "* merge=union\n")
    for folder, lock in ((source, f"top\n{middle}"), (thread.clone, f"{middle}end\n")):
        commit(folder, "lock", lock)
        commit(folder, "plain", f"first\n{folder.name}\n")
    with pytest.raises(Conflict) as conflict:
        await thread.combine(method)
    assert conflict.value.files == ["lock", "plain"]


def commit_with(thread, name, message):
    commit(thread.clone, name)
    git(thread.clone, "commit", "-q", "--amend", "-m", message)


@pytest.mark.parametrize("method", ["rebase", "squash"])
async def test_the_subject_and_the_trailers_are_the_authors(source, thread, method):
    message = "fix(login): keep the session\n\nIt expired.\n\nSigned-off-by: A <a@example.org>\nRefs: one\n two"
    commit_with(thread, "own", message)
    await thread.land(method)
    assert git(source, "log", "-1", "--format=%B") == message.replace("Signed", "Closes #12\n\nSigned")
    assert git(source, "log", "-1", "--format=%(trailers:key=Signed-off-by,valueonly)") == "A <a@example.org>"


async def test_a_squash_gathers_the_trailers_at_the_end(source, thread):
    commit_with(thread, "one", "feat: one\n\nSigned-off-by: A <a@example.org>")
    commit_with(thread, "two", "Note: two\n\nWhy.\n\nReviewed-by: B <b@example.org>\nSigned-off-by: A <a@example.org>")
    await thread.land("squash")
    assert git(source, "log", "-1", "--format=%B").split("\n\n") == [
        *("feat: one", "Note: two", "Why.", "Closes #12"),
        "Signed-off-by: A <a@example.org>\nReviewed-by: B <b@example.org>",
    ]


async def test_a_title_has_no_effect_in_a_merge_commit(source, thread):
    commit(thread.clone, "own")
    title = "\x1b[31mRed\x1b]0;x\x07 fixes #7\n\n[skip ci] [ci skip] @all"
    await thread.land("merge", Wording("coder", title, None))
    subject = "Merge coder: Red fixes #\u200b7 [\u200bskip ci] [\u200bci skip] @\u200ball"
    assert git(source, "log", "-1", "--format=%B") == subject
