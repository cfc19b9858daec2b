"""A stand-in agent for tests and the demo. It needs no model and writes transcripts as Pi does."""

from adapters import inside, pi
from adapters.adapter import Adapter, Invocation
from adapters.orders import HarnessSpec
from adapters.plain import PlainDriver


def invoke(spec: HarnessSpec) -> Invocation:
    return Invocation([*inside.python_command("adapters.programs.stub_agent"), pi.transcript_path(spec)])


ADAPTER = Adapter(
    invoke, PlainDriver, pi.TRANSCRIPTS, efforts=pi.ADAPTER.efforts, external=False, can_steer=True, can_compact=True
)
