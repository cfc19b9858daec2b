"""A supervisor that is killed at one step: `dying_supervisor.py CLASS METHOD NTH_CALL CONFIG`.

The count of calls begins when a clear is requested.
"""

import os
import signal
import sys

from launcher.engine.runs.counts import Counts
from launcher.engine.runs.run import Run
from launcher.records.events import Events
from launcher.records.sessions import Sessions
from launcher.supervisor.main import main

owner = {kind.__name__: kind for kind in (Counts, Events, Run, Sessions)}[sys.argv.pop(1)]
method, remaining = sys.argv.pop(1), int(sys.argv.pop(1))
request_clear, original = Sessions.request_clear, getattr(owner, method)


def dying(*arguments, **options):
    global remaining
    if not (remaining := remaining - 1):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments, **options)


def arming(*arguments):
    request_clear(*arguments)
    setattr(owner, method, dying)


Sessions.request_clear = arming
main()
