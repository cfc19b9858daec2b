"""The adapter that runs any program once per turn, with the request on its stdin."""

from adapters.adapter import Adapter, Invocation
from adapters.harnesses.plain import PlainDriver
from adapters.protocol import sandbox_paths
from adapters.protocol.orders import HarnessSpec


def invoke(spec: HarnessSpec) -> Invocation:
    model = {"MOSAIC_MODEL": spec.model, "MOSAIC_MODEL_URL": sandbox_paths.GATEWAY_URL} if spec.model else {}
    return Invocation([*sandbox_paths.python_command("adapters.programs.each_turn"), *spec.command], model)


ADAPTER = Adapter(invoke, PlainDriver)
