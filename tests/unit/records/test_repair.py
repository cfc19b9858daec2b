from launcher.contract.outcomes import Outcome
from launcher.engine.scheduler.continuation import failed_turn
from launcher.records import Records
from launcher.records.checkpoints import Restoration
from launcher.records.storage.repair import repairing
from launcher.records.turns import TurnKind
from launcher.system.paths import DataRoot


def test_nothing_that_was_open_in_a_snapshot_goes_on_or_wakes_an_agent(tmp_path):
    records = Records(root := DataRoot(tmp_path))
    usual = {"project": "p", "harness": "stub", "adapter": "stub", "allow_hosts": "", "needs_setup": 0, "source": "/s"}
    pm = records.threads.add(name="pm", role="pm", folder="pm", **usual)
    coder = records.threads.add(name="coder", role="coder", folder="coder", owner_id=pm.id, **usual)
    request = records.messages.get(records.messages.request(pm, coder, "Work"))
    turn = records.turns.begin(coder, records.sessions.add(coder, "main", "/"), 1, TurnKind.MESSAGE, request)
    records.questions.ask(coder, turn, "Which?", [])
    records.turns.set_aside(coder, turn, Outcome.ASKED)
    records.landings.add(coder, "main", "abc", pm)
    records.checkpoints.set_restoration(coder, Restoration(None, "abc"))

    with repairing(root.database) as database:
        assert database.end_open_work() == ([request.id, request.id + 1], ["coder"])
        database.skip_turn_numbers(10**8)
    assert records.messages.result_of(request).outcome is Outcome.CUT_OFF
    assert [records.messages.queue_length(thread.id) for thread in (pm, coder)] == [0, 0]
    assert (records.questions.open(coder.id), records.landings.open()) == ([], [])
    assert (records.checkpoints.restoration(coder), failed_turn(records, coder)) == (None, None)
