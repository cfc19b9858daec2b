"""The typed client of the supervisor's socket, and Mosaic's only public Python surface.

    with Client() as mosaic:
        mosaic.start("fix", repo="/code/app")
        print(mosaic.ask("fix", "Fix the failing test")["text"])

Every method raises `Refusal` when the supervisor says no. A client makes one call at a time. `wait` outlasts the
supervisor, and so do `start`, `send` and `ask` unless the client was made with `autostart=False`.
Calls go on across `mosaic restart`.

Quick commands import this, so it imports neither trio nor filelock, nor even `typing`.
"""

from launcher.client.base import NotRunning
from launcher.client.clones import CloneCalls
from launcher.client.connection import Disconnected, Listener
from launcher.client.conversation import ConversationCalls
from launcher.client.landing import LandingCalls
from launcher.client.messages import Files, MessageCalls
from launcher.client.projects import ProjectCalls
from launcher.client.supervisor import SupervisorCalls
from launcher.client.tasks import TaskCalls
from launcher.client.threads import ThreadCalls
from launcher.contract.refusal import Code, Refusal

__all__ = ["Client", "Code", "Disconnected", "Files", "Listener", "NotRunning", "Refusal"]


class Client(
    ThreadCalls, MessageCalls, ConversationCalls, CloneCalls, LandingCalls, ProjectCalls, TaskCalls, SupervisorCalls
):
    """One connection to a supervisor. Its methods are grouped by subject in the modules of this package."""
