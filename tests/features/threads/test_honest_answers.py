"""What a command reports is what happened, also when something went wrong or was asked for twice."""

import json
import socket

from tests.support.instance import kill


def test_a_start_whose_harness_dies_at_once_is_refused_and_leaves_no_thread(mosaic, model):
    script = "echo cannot find module left-pad >&2; exit 3"
    local = {"api": "openai-completions", "baseUrl": f"{model.url}/v1"}
    mosaic.configure(harnesses={"pi": {"command": ["sh", "-c", script]}}, providers={"local": local})
    said = mosaic.refusal("start", "t", "--harness", "pi", "--model", "local/m", code="harness-failed")
    assert "cannot find module left-pad" in said
    assert mosaic("ls") == []


def test_two_resumes_at_once_tell_a_thread_to_go_on_once(mosaic):
    mosaic("start", "t")
    mosaic.occupy("t")
    kill(mosaic.supervisor())
    mosaic("ls")
    calls = [{"jsonrpc": "2.0", "id": number, "method": "thread.resume_interrupted"} for number in (1, 2)]
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        connection.settimeout(30)
        connection.connect(str(mosaic.root / "host.sock"))
        # Calls on one connection run side by side, so the second begins while the first is waking the thread.
        connection.sendall("".join(json.dumps(call) + "\n" for call in calls).encode())
        results = (reply["result"] for reply in map(json.loads, lines) if "id" in reply)
        resumed = [thread["name"] for _ in calls for thread in next(results)]
    told = [row for row in mosaic("log", "t") if row["to"] == "t" and "Check what is already done" in row["text"]]
    assert (len(told), resumed) == (1, ["t"])


def test_a_failed_collection_does_not_hide_a_lasting_reason(mosaic):
    mosaic("start", "t", "-m", "COMPACT")
    mosaic("stop", "t")
    (transcript,) = mosaic.store("t").glob("session/*")
    transcript.unlink()
    mosaic("resume", "t")
    assert mosaic.count("t") == (1, "store-incomplete")

    ledger = mosaic.store("t") / "compactions.jsonl"
    aside = ledger.rename(ledger.with_name("aside"))
    ledger.mkdir()
    mosaic("stop", "t")
    ledger.rmdir()
    aside.rename(ledger)
    assert mosaic.events("t", "compactions")[-1]["error"]
    assert mosaic.count("t") == (1, "store-incomplete")
    mosaic("shutdown")
    assert mosaic("sessions", "t")[0]["compactions"]["reason"] == "store-incomplete"
