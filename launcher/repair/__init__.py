"""`mosaic repair`: a process of its own, which holds the supervisor's lock while it changes the database.

It moves the old database to `set-aside/TIME/` with its report, and can be run again if it is killed. Afterwards:

- Files, memories and compaction counts are kept. Threads are as `thread.json` in their folders last had them. One whose
  file is out of date is stopped and loses its own hosts, and one whose folder is gone is dropped.
- Spend is at least what it was when each thread's last sandbox ended.
- Messages, turns, events and changes to tasks since the snapshot are lost, and so is every checkpoint.
- Queued messages, parked turns and open questions end as `cut-off`, since they may have run. Open landings are marked
  as failed, so look at the branch.
- Launches are revoked and `mosaic work` is stopped, until you say otherwise.
- Ids and turn numbers jump ahead, so that an old one never means something new. A send that is repeated with its key
  does not run again.

Overwritten bytes that still form valid rows go unnoticed, because SQLite keeps no checksums.
"""
