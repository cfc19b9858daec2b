"""What is on record, in SQLite. Each table has a class here, and only this package writes SQL."""

from launcher.records.alerts import Alerts
from launcher.records.attempts import Attempts
from launcher.records.checkpoints import Checkpoints
from launcher.records.checks import CheckRuns
from launcher.records.conversations import Conversations
from launcher.records.events import Events
from launcher.records.evidence import EvidenceRecords
from launcher.records.feed import Feed
from launcher.records.flags import Flags
from launcher.records.flakes import Flakes
from launcher.records.history import History
from launcher.records.landings import Landings
from launcher.records.memory_copies import MemoryCopies
from launcher.records.messages import Messages
from launcher.records.pull_requests import PullRequestRecords
from launcher.records.questions import Questions
from launcher.records.red_branches import RedBranches
from launcher.records.reminders import Reminders
from launcher.records.runs import Runs
from launcher.records.sessions import Sessions
from launcher.records.shifts import Shifts
from launcher.records.spend import Spend
from launcher.records.steers import Steers
from launcher.records.steps import Steps
from launcher.records.storage.database import Database
from launcher.records.tasks import Tasks
from launcher.records.thread_files import ThreadFiles
from launcher.records.threads import Threads
from launcher.records.turns import Turns
from launcher.records.waits import Waits
from launcher.records.wishes import Wishes
from launcher.system.paths import DataRoot


class Records:
    """The tables of one database."""

    def __init__(self, root: DataRoot) -> None:
        self.root = root
        self.database = Database(root.database)
        self.transaction = self.database.transaction
        self.eventually = self.database.eventually
        self.feed = Feed()
        self.events = Events(self.database, self.feed)
        self.threads = Threads(self.database, root)
        self.thread_files = ThreadFiles(self.database, root)
        self.sessions = Sessions(self.database)
        self.messages = Messages(self.database, self.events)
        self.conversations = Conversations(self.database)
        self.steers = Steers(self.database, self.messages)
        self.turns = Turns(self.database, self.messages, self.steers)
        self.steps = Steps(self.database)
        self.memory_copies = MemoryCopies(self.database)
        self.waits = Waits(self.database, self.events)
        self.questions = Questions(self.database, self.messages)
        self.wishes = Wishes(self.database)
        self.checkpoints = Checkpoints(self.database)
        self.checks = CheckRuns(self.database, self.events, root)
        self.runs = Runs(self.database)
        self.history = History(self.database)
        self.shifts = Shifts(self.database, self.events)
        self.attempts = Attempts(self.database, self.events)
        self.spend = Spend(self.database, self.shifts, self.attempts)
        self.alerts = Alerts(self.database)
        self.reminders = Reminders(self.database)
        self.tasks = Tasks(self.database, self.events)
        self.landings = Landings(self.database, self.events, self.tasks)
        self.pull_requests = PullRequestRecords(self.database, self.events)
        self.red_branches = RedBranches(self.database, self.events)
        self.flakes = Flakes(self.database, self.events)
        self.flags = Flags(self.database)
        self.evidence = EvidenceRecords(self.database, self.flags)
