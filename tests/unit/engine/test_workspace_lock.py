import fcntl
import os

import pytest
import trio

from launcher.contract.refusal import Refusal
from launcher.engine.runs.workspace_lock import LEFTOVER_SECONDS, WorkspaceLocks


@pytest.fixture
async def leftover(tmp_path, workspace):
    """A descriptor that holds the workspace's lock, as a dead supervisor's runner does."""
    async with WorkspaceLocks(tmp_path).hold(workspace, "old") as descriptor:
        inherited = os.dup(descriptor)
    fcntl.flock(inherited, fcntl.LOCK_EX)
    return inherited


async def test_a_run_left_by_a_dead_supervisor_is_waited_for(tmp_path, workspace, leftover, autojump_clock, nursery):
    async def leave():
        await trio.sleep(5)
        os.close(leftover)

    nursery.start_soon(leave)
    async with WorkspaceLocks(tmp_path).hold(workspace, "new"):
        assert 5 <= trio.current_time() < 6


async def test_one_that_never_leaves_gives_a_refusal(tmp_path, workspace, leftover, autojump_clock):
    locks = WorkspaceLocks(tmp_path)
    with pytest.raises(Refusal, match="earlier supervisor"):
        async with locks.hold(workspace, "new"):
            pass
    assert trio.current_time() == LEFTOVER_SECONDS
    locks.check_free(workspace)
    os.close(leftover)
