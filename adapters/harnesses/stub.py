"""A stand-in agent for tests and the demo. It needs no model and writes transcripts as Pi does."""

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
