"""A handshake that goes wrong gives a clear error and no hang, whatever the adapter."""

import pytest

from adapters import registry
from fixtures import broken_harness
from tests.conformance.harnesses import PI
from tests.support.gates import in_background

SAYS = {"refuses": broken_harness.WHY, "dies": broken_harness.WHY, "babbles": broken_harness.GARBAGE}


@pytest.mark.parametrize("adapter", [name for name in registry.MODULES if registry.load(name).has_handshake])
def test_a_protocol_error_a_garbage_line_and_a_death_each_refuse_the_start(mosaic, model, adapter):
    mosaic.use(PI.pin, model, default=False)  # For its providers.
    for fault in SAYS:
        entry = {"adapter": adapter, "command": ["/usr/bin/python3", broken_harness.__file__, fault]}
        # A wrapper may print a banner, so some adapters wait for the answer that could still follow the garbage.
        mosaic.configure(harnesses={fault: entry | {"startSeconds": 2 if fault == "babbles" else 600}})
    for fault, says in SAYS.items():
        with in_background(mosaic, "start", "t", "--harness", fault) as start:
            said = start.communicate(timeout=60)[1]
        assert (start.returncode, "t was not started" in said, says in said) == (1, True, True), said
    assert (mosaic("ls"), model.requests) == ([], [])
