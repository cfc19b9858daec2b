"""The types of the supervisor's answers, under the name by which other programs import them."""

from launcher.contract.report import *  # noqa: F403
from launcher.contract.views import *  # noqa: F403
