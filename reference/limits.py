"""The page of the limits that no setting changes. Each value is read from its constant, and its unit from the name."""

from collections.abc import Iterator
from importlib import import_module

from reference.source import table

_LIMITS = {
    "Messages": [
        ("a message or an answer", "adapters.protocol.reports.MAX_TEXT_BYTES"),
        ("the files of one message", "launcher.contract.attachments.MAX_FILES"),
        ("those files together", "launcher.contract.attachments.MAX_BYTES"),
        ("a PNG, JPEG, GIF or WebP that is also shown to the model", "launcher.contract.attachments.MAX_IMAGE_BYTES"),
        ("what is kept of a tool call's input", "adapters.protocol.reports.INPUT_CHARACTERS"),
        ("what is kept of its output", "adapters.protocol.reports.OUTPUT_CHARACTERS"),
        (
            "the tool calls that a thread keeps. Its messages and its text are all kept",
            "launcher.records.steps.KEPT_CALLS",
        ),
        ("the events that a thread keeps, of each sort", "launcher.records.events.KEPT"),
        ("the text of a turn that a killed supervisor may lose", "launcher.engine.runs.turn.step_log.PASSAGE_SECONDS"),
        ("the note of a handoff", "launcher.engine.scheduler.handoff.MAX_NOTE_CHARACTERS"),
        ("a line that a harness prints", "adapters.runner.harness.MAX_LINE_BYTES"),
        ("how far a client may fall behind the stream", "launcher.records.feed.BACKLOG_BYTES"),
    ],
    "Threads": [
        ("the turns that can be undone", "launcher.engine.clones.checkpoints.KEPT_TURNS"),
        ("a checkpoint, for which the next turn waits", "launcher.engine.clones.checkpoints.SECONDS"),
        (
            "the wait for an interrupted harness, until it is ended",
            "launcher.engine.runs.turn.open_turn.INTERRUPT_SECONDS",
        ),
        ("deaths of a sandbox in a row, until its thread has failed", "launcher.engine.scheduler.states.MAX_DEATHS"),
        (
            "how often one piece of work is resumed by itself, since it may be what brings the machine down",
            "launcher.engine.scheduler.continuation.MOST_RESUMES",
        ),
        ("a clone", "launcher.features.threads.create.CLONE_MINUTES"),
        ("a fetch", "launcher.engine.clones.mirrors.FETCH_MINUTES"),
        ("other git work", "launcher.engine.clones.mirrors.WORK_MINUTES"),
        ("a diff", "launcher.git.mirror.patches.DIFF_BYTES"),
        ("denied hosts that wait for you, for each thread", "launcher.records.wishes.MAX_OPEN"),
    ],
    "Tasks and teams": [
        ("the characters of a task's title", "launcher.contract.tools.MAX_TITLE"),
        ("those of its body", "launcher.contract.tools.MAX_BODY"),
        ("the tasks that it comes after", "launcher.features.tasks.markdown.plan_order.MAX_AFTER"),
        ("its acceptance lines", "launcher.features.tasks.add.MAX_ACCEPT"),
        ("the tasks of one list", "launcher.features.tasks.markdown.read.MAX_ITEMS"),
        ("the open tasks that an agent is told of before each turn", "launcher.records.tasks.STATE_CAP"),
        (
            "coders in a row that cannot work, until `mosaic work` starts no more",
            "launcher.records.shifts.MOST_BREAKDOWNS",
        ),
        ("the threads of one PM that are not stopped", "launcher.engine.scheduler.limits.MAX_OWNED"),
        ("the tasks that a PM may add until you write to it", "launcher.features.tasks.verbs.MAX_ADDED"),
        ("a PM's launches, messages and landings without progress", "launcher.engine.scheduler.loops.MOST_STEPS"),
        ("how many more it gets for each of its threads", "launcher.engine.scheduler.loops.MORE_FOR_EACH_THREAD"),
        ("messages that agents may queue for one thread", "launcher.engine.scheduler.limits.MAX_QUEUED"),
        (
            "messages to another owner's thread, until you write to either",
            "launcher.engine.scheduler.limits.MAX_TO_PEER",
        ),
        ("calls of Mosaic's tools at once", "adapters.runner.tools.MAX_CALLS"),
    ],
    "Checks, evidence and landing": [
        ("the files that `prepare` depends on", "launcher.git.clone.named_files.MAX_FILES"),
        ("those files together", "launcher.git.clone.named_files.MAX_BYTES"),
        ("results of `prepare` that a project keeps", "launcher.engine.clones.prepared_store.KEPT"),
        ("the end of a check's log that is shown", "launcher.records.checks.SHOWN_LOG_BYTES"),
        ("the end that its `logFile` holds", "launcher.features.checks.run.LOG_FILE_BYTES"),
        ("runs of checks that are kept, beside each thread's last", "launcher.records.checks.KEPT"),
        ("runs of one check to tell a failure from a flaky test", "launcher.features.checks.steady.MOST_RUNS"),
        ("how long a flaky test is remembered", "launcher.records.flakes.KEPT_DAYS"),
        ("a test runner's report", "launcher.engine.runs.one_shot.HANDED_BACK_MIB"),
        ("the mutants of a change", "launcher.features.evidence.faults.MOST"),
        ("the time after which no more are begun", "launcher.features.evidence.mutants.SECONDS"),
        ("a reviewer's turns without a verdict", "launcher.features.landing.review.MOST_REQUESTS"),
        (
            "how long Mosaic looks whether you have taken a removed thread's work off the branch",
            "launcher.engine.clones.take_backs.WATCHED_DAYS",
        ),
        ("rounds of feedback on a pull request", "launcher.features.pull_requests.states.MOST_ROUNDS"),
        ("how long CI may take to notice a push", "launcher.features.pull_requests.states.CI_SECONDS"),
        ("the wait for a forge's rate limit", "launcher.forges.http.MAX_WAIT_SECONDS"),
        ("how long it is remembered that somebody may write", "launcher.forges.trust.TRUSTED_SECONDS"),
        ("how long it is remembered that they may not", "launcher.forges.trust.UNTRUSTED_SECONDS"),
    ],
    "Providers": [
        ("a key command", "launcher.engine.keys.COMMAND_SECONDS"),
        ("a provider's silence, until the request is sent again", "launcher.gateway.models.requests.SILENCE_SECONDS"),
        (
            "the seconds between tries, unless the provider names a time",
            "launcher.gateway.models.pause.LONGEST_BACKOFF",
        ),
        ("a wait for the provider, until the turn is parked", "launcher.engine.runs.turn.provider_wait.PARK_SECONDS"),
        ("such a wait, until `notify` tells you", "launcher.records.waits.LONG_SECONDS"),
        ("a model request", "launcher.gateway.models.memory.MAX_BODY_BYTES"),
        ("the same without its long strings", "launcher.gateway.models.outline.MAX_OUTLINE_BYTES"),
        ("the requests of all sandboxes together", "launcher.gateway.models.memory.MAX_BYTES_OF_ALL_RUNS"),
        ("model requests of one sandbox at once", "launcher.gateway.server.MAX_MODEL_REQUESTS"),
        ("its connections", "launcher.gateway.server.MAX_CONNECTIONS"),
    ],
    "The supervisor": [
        ("the config", "launcher.system.instance.MAX_CONFIG_BYTES"),
        ("a prompt, or a file of instructions", "launcher.config.text_files.MAX_BYTES"),
        ("the files that instructions import", "launcher.config.text_files.MAX_IMPORTS"),
        ("the pause after a notification", "launcher.features.overview.notify.QUIET_SECONDS"),
        ("each of the two files of `supervisor.log`", "launcher.supervisor.main.LOG_BYTES"),
        ("daily snapshots, and those from upgrades", "launcher.records.storage.snapshots.KEPT"),
        ("a fleet's message, as JSON", "launcher.fleet.client.MAX_MESSAGE_BYTES"),
        ("a fleet's answer or diff, and all that waits for one thread", "launcher.fleet.workflows.MAX_PAYLOAD_BYTES"),
        ("a fleet's command that no worker confirms", "launcher.fleet.client.GIVE_UP_SECONDS"),
    ],
}
_UNITS = {
    "BYTES": (("MiB", 1 << 20), ("KiB", 1 << 10), ("bytes", 1)),
    "MIB": (("MiB", 1),),
    "SECONDS": (("h", 3600), ("min", 60), ("s", 1)),
    "MINUTES": (("min", 1),),
    "DAYS": (("days", 1),),
    "CHARACTERS": (("characters", 1),),
}


def page() -> Iterator[str]:
    yield from ("# Limits", "These are fixed. The [config](config.md) has those that you can change.")
    for title, limits in _LIMITS.items():
        yield from (f"## {title}", table(["what", "limit"], ([what, _value(path)] for what, path in limits)))


def _value(path: str) -> str:
    module, _, name = path.rpartition(".")
    value = getattr(import_module(module), name)
    units = next((units for word, units in _UNITS.items() if word in name.split("_")), (("", 1),))
    unit, size = next(each for each in units if value % each[1] == 0)
    return f"{value // size:,} {unit}".rstrip()
