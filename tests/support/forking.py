"""Starts supervisors by forking a process that has already imported one, since the imports are most of a start.

Each is a process of its own that runs the real `main`, with the arguments, the environment and the descriptors that
a command would have given it. A new data root is also given the copy of the runner, which is otherwise compiled.
"""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def supervisor_forker(folder: Path):
    """Yields a function that starts a supervisor, and returns its greeting or its refusal."""
    command = [sys.executable, "-P", __file__, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    one_at_a_time = threading.Lock()
    with subprocess.Popen(command, env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}, cwd="/", **pipes) as parent:

        def start(config: Path, root: Path, environment):
            with one_at_a_time:
                print(json.dumps([str(config), str(root), environment]), file=parent.stdin, flush=True)
                return json.loads(parent.stdout.readline())

        yield start


def _fork_on_request(folder):
    gc.disable()
    from launcher.config.load import load_settings
    from launcher.engine.runs.runner_copy import make_runner_copy
    from launcher.supervisor.main import main
    from launcher.supervisor.preload import preload
    from launcher.system.paths import DataRoot

    preload()
    load_settings(str(folder / "no-config.json"), {})  # msgspec studies each type when it first meets it.
    runners = make_runner_copy(DataRoot(folder).runners).parent
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them, as init would.
    for line in sys.stdin:
        ours, theirs = os.pipe()
        if os.fork() == 0:
            try:
                config, root, environment = json.loads(line)
                _detach(theirs, f"{root}/supervisor.log", environment)
                with suppress(FileExistsError):
                    shutil.copytree(runners, DataRoot(Path(root)).runners, copy_function=os.link)
                sys.argv[1:] = ["--background", config]
                gc.enable()
                os._exit(main())
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        os.close(theirs)
        with open(ours) as greeting:
            print(greeting.readline().strip() or "{}", flush=True)


def _detach(stdout, log, environment):
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(stdout, 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666), 2)
    os.closerange(3, 64)
    os.environ.clear()
    os.environ.update(environment)


if __name__ == "__main__":
    _fork_on_request(Path(sys.argv[1]))
