"""What is on record, in SQLite, and how it is asked for: the wire, the verb table and the access rules."""

from launcher.bus.database import Database
from launcher.bus.events import Events
from launcher.bus.feed import Feed
from launcher.bus.messages import Messages
from launcher.bus.runs import Runs
from launcher.bus.sessions import Sessions
from launcher.bus.spend import Spend
from launcher.bus.tasks import Tasks
from launcher.bus.threads import Threads
from launcher.layout import DataRoot


class Bus:
    """The tables of one database."""

    def __init__(self, root: DataRoot) -> None:
        self.database = Database(root.database)
        self.transaction = self.database.transaction
        self.eventually = self.database.eventually
        self.feed = Feed()
        self.threads = Threads(self.database, root)
        self.sessions = Sessions(self.database)
        self.messages = Messages(self.database, self.feed)
        self.events = Events(self.database, self.feed)
        self.runs = Runs(self.database)
        self.spend = Spend(self.database)
        self.tasks = Tasks(self.database)
