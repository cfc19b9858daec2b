"""A stand-in agent for tests and the tutorial. It needs no model, and writes transcripts as Pi does.

It answers `echo: ` and the request, unless the message's first line is a directive. Then it obeys each line. In a task,
it obeys the directives and passes over the rest.

- `SH command` runs it in the workspace, and gives its output.
- `TOOL name {json}` calls a tool, and gives its result or its error code.
- `COMPACT` completes one compaction, and `SLEEP seconds` waits.
- `FAIL` fails the turn, `CRASH` dies by SIGKILL, and `NOMARKER` exits without ending the turn.
"""

from adapters.adapter import Adapter, Invocation
from adapters.harnesses import pi
from adapters.harnesses.plain import PlainDriver
from adapters.protocol import sandbox_paths
from adapters.protocol.orders import HarnessSpec


def invoke(spec: HarnessSpec) -> Invocation:
    return Invocation([*sandbox_paths.python_command("adapters.programs.stub_agent"), pi.transcript_path(spec)])


ADAPTER = Adapter(
    invoke, PlainDriver, pi.TRANSCRIPTS, efforts=pi.ADAPTER.efforts, external=False, can_steer=True, can_compact=True
)
