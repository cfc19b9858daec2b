"""Any program, run once per turn with the request on its stdin."""

from adapters import inside
from adapters.adapter import Adapter, Invocation
from adapters.orders import Brief
from adapters.plain import PlainDriver


def invoke(brief: Brief) -> Invocation:
    model = {"MOSAIC_MODEL": brief.model, "MOSAIC_MODEL_URL": inside.GATEWAY_URL} if brief.model else {}
    return Invocation([*inside.python_command("adapters.programs.each_turn"), *brief.command], model)


ADAPTER = Adapter(invoke, PlainDriver)
