"""`mosaic open` on a real terminal."""

import threading

from adapters.capabilities import Capability
from fixtures.model_replies import Say, Stall
from tests.conformance.harnesses import each_harness
from tests.support.terminal import Terminal


@each_harness(Capability.TERMINAL)
def test_open_shares_the_memory_queues_messages_and_counts_what_happened_there(mosaic, harness, model):
    mosaic("start", "t", "-m", "The password is swordfish")
    model.script(Say("Slow answer", pause=(rest := threading.Event())), Say("Heard in the UI"))
    mosaic.post("t", "A slow question " * 20)
    with Terminal(mosaic, "open", "t") as terminal:
        terminal.sees("Waiting for t to finish its turn")
        rest.set()
        harness.await_ui(terminal)
        terminal.sees("Slow answer")
        queued = mosaic.post("t", "Queued meanwhile")
        terminal.enter("Typed in the UI, at some length, so that there is something to compact")
        terminal.sees("Heard in the UI")
        terminal.until(lambda: harness.ui_done in terminal.text.partition("Heard in the UI")[2])
        assert ["swordfish" in model.requests[-1].text, "Queued" in model.requests[-1].text] == [True, False]
        terminal.resize(30, 70)
        terminal.until(lambda: "─" * 70 in terminal.text.split("\n"))
        terminal.enter("/compact")
        terminal.sees("ompacted")
        terminal.enter(harness.ui_quit)
        assert terminal.ends() == 0
    assert mosaic("wait", queued)["text"] == "ok"
    assert "A scripted summary." in model.requests[-1].text
    assert (mosaic.count("t"), len(mosaic.events("t", "spawn"))) == ((1, None), 1)


@each_harness(Capability.TERMINAL)
def test_a_thread_goes_on_from_a_clear_made_in_the_ui_even_if_its_client_is_killed_mid_turn(mosaic, harness, model):
    mosaic("start", "t", "-m", "The password is swordfish")
    model.script(Say("Noted in the UI"), stall := Stall())
    with Terminal(mosaic, "open", "t") as terminal:
        harness.await_ui(terminal)
        terminal.sees("swordfish")
        terminal.enter(harness.ui_clear)
        terminal.until(lambda: "swordfish" not in terminal.text)
        terminal.enter("The new word is marlin")
        # A UI may drop an Enter while it is still opening the new conversation.
        terminal.until(lambda: "marlin" in model.requests[-1].text or terminal.type("\r"))
        terminal.sees("Noted in the UI")
        terminal.until(lambda: harness.ui_done in terminal.text.partition("Noted in the UI")[2])
        terminal.enter("Think hard")
        terminal.until(stall.reached.is_set)
    for _ in range(2):
        assert mosaic.ask("t", "Which word?") == "ok"
        assert ["marlin" in model.requests[-1].text, "swordfish" in model.requests[-1].text] == [True, False]
        mosaic("stop", "t")
    assert mosaic.count("t") == (0, None)
