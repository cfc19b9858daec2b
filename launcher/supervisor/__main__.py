"""`python -m launcher.supervisor`. A person's first command waits for these imports, and `shutdown` for the exit."""

import gc
import os

# Imports make no garbage, and looking for it takes a fifth of their time.
gc.disable()

from launcher.supervisor.main import main  # noqa: E402

gc.freeze()
gc.enable()
os._exit(main())  # All is closed by now, so the interpreter need not take its modules apart.
