"""The adapter that runs any program once for each turn.

The request is on its stdin, and in `MOSAIC_REQUEST` if it is under 128 KiB. Its stdout is the answer, and a status
other than 0 fails the turn. If the thread has a model, `MOSAIC_MODEL` holds its id and `MOSAIC_MODEL_URL` stands for
the provider's `baseUrl`.
"""

from adapters.adapter import Adapter, Invocation
from adapters.harnesses.plain import PlainDriver
from adapters.protocol import sandbox_paths
from adapters.protocol.orders import HarnessSpec


def invoke(spec: HarnessSpec) -> Invocation:
    model = {"MOSAIC_MODEL": spec.model, "MOSAIC_MODEL_URL": sandbox_paths.GATEWAY_URL} if spec.model else {}
    return Invocation([*sandbox_paths.python_command("adapters.programs.each_turn"), *spec.command], model)


ADAPTER = Adapter(invoke, PlainDriver)
