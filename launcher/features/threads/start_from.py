"""`--from`: a ref of the source, or another thread's commits."""

from dataclasses import replace

from launcher.contract.refusal import NotFound
from launcher.engine.clones.mirrors import Mirrors
from launcher.features.threads.create import NewThread
from launcher.git.clone.create import Beginning, present_source
from launcher.records.threads import Threads


async def starting_from(name: str | None, new: NewThread, threads: Threads, mirrors: Mirrors) -> NewThread:
    """The new thread, set to begin at `name`. If a thread and a ref both have that name, the thread is meant."""
    if name is None:
        return new
    other = threads.find(name)
    if other and other.project == new.project and new.source in (None, other.source):
        if not await mirrors.tip(other, new.owner.id if new.owner else None):
            raise NotFound(f"{name} has no commit to start from.")
        source = other.source and present_source(other.source, other.folder.mirror)
        return replace(new, source=source, beginning=Beginning(mirror=other.folder.mirror))
    if new.source is None:
        raise NotFound(f"{name[:80]!r} is no thread of this project, and there is no repository to look in.")
    return replace(new, beginning=Beginning(ref=name, any_revision=new.owner is None))
