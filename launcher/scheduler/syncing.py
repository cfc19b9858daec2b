"""`sync`: brings the source's branches and the project's other threads into a clone. The agent does the rebase."""

import tempfile
from pathlib import Path

import launcher.workspaces
from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.mirrors import Mirrors
from launcher.records.threads import Thread, Threads
from launcher.runs.sandbox_command import Tail, run_command
from launcher.scheduler.scheduler import Scheduler

_IMPORT = Path(launcher.workspaces.__file__).with_name("import.sh").read_text()


async def sync(thread: Thread, threads: Threads, mirrors: Mirrors, scheduler: Scheduler) -> views.Synced:
    async with mirrors.mirror(thread) as mirror:
        await mirror.refresh()
    others, skipped = {}, []
    for other in threads.all(thread.project):
        if other.id != thread.id and other.private and other.source == thread.source:
            try:
                if await mirrors.tip(other):
                    others[other.name] = other.folder.mirror
            except Refusal:  # One clone that its agent broke must not cut the others off.
                skipped.append(other.name)
    with tempfile.NamedTemporaryFile(dir=thread.folder.mirror) as pack:
        async with mirrors.mirror(thread) as mirror:
            refs = await mirror.pack_news(others, pack)
        updates = [f"update refs/remotes/{name} {commit}" for name, commit in refs.items()]
        async with scheduler.of(thread).visit() as run:
            assert run.link
            said = Tail()
            if await run_command(run.link, ["/bin/sh", "-c", _IMPORT, "sync", *updates], said, said, pack):
                raise Refusal(Code.GIT_FAILED, f"Could not bring the commits into the clone: {said}")
    return {"refs": refs, "skipped": skipped}
