"""The adapter that runs any program once per turn, with the request on its stdin."""

from adapters import inside
from adapters.adapter import Adapter, Invocation
from adapters.orders import HarnessSpec
from adapters.plain import PlainDriver


def invoke(spec: HarnessSpec) -> Invocation:
    model = {"MOSAIC_MODEL": spec.model, "MOSAIC_MODEL_URL": inside.GATEWAY_URL} if spec.model else {}
    return Invocation([*inside.python_command("adapters.programs.each_turn"), *spec.command], model)


ADAPTER = Adapter(invoke, PlainDriver)
