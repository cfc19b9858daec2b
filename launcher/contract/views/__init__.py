"""The JSON that the supervisor answers with. Keys are only ever added."""

from launcher.contract.views.evidence import *  # noqa: F403
from launcher.contract.views.instance import *  # noqa: F403
from launcher.contract.views.messages import *  # noqa: F403
from launcher.contract.views.shifts import *  # noqa: F403
from launcher.contract.views.threads import *  # noqa: F403
