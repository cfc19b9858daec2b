"""Counts how often a session was compacted. A count is either exact or comes with the reason why it is not.

A session's folder is its store. It holds the harness's transcripts, and beside them the ledger `compactions.jsonl`,
which no sandbox sees. So an agent can add entries or make the count unknown, but cannot lower one that was collected. A
collection reads what is new in the transcripts: before a sandbox starts, when it ends, after a crash, and whenever the
harness announces a compaction. One that fails does not affect the agent.

Each harness has a [format of its own](harnesses.md), which says what a compaction is and what its key is.

A key counts once in the whole store, because a fork copies entries unchanged. Failed compactions and those of subagents
do not count. Only lines that end in a newline are read. Any other version of a format gives a lower bound.

Each line of the ledger is a JSON object with `"v": 1`, a `kind` and the collection's time `at`. The file has mode 0600,
and is never rewritten. If its last line was cut short, the next write starts on a new line.

- `compaction` has `entry`, `completedAt` and `stream`, which is the path of the transcript where it was first seen.
- `cursor` has `stream`, `bytes` and `tail`. `bytes` is the offset that was reached, and `tail` is the hex SHA-256 of up
  to 4096 bytes that end there.
- `collected` has `known`, `reason`, `harness` and `version`, once for each collection.

`mosaic scan` counts what the files hold, and takes nothing from a ledger. So it cannot count entries that were deleted,
and a fork that is scanned alone lacks the compactions of a transcript that it only points into.

A full disk can tear a line, and a harness may then resume without all that came before it. So before a sandbox starts,
Mosaic drops torn lines and links each entry whose parent is missing to the one before it. The original is kept in the
store's `damaged/` folder, and the count becomes `store-incomplete`.
"""
