"""The pages on one thread: its conversation, a long message, a turn's steps, its sessions and its events."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from launcher.client import views
from launcher.client.display import message_words
from launcher.client.display.tool_input import readable_input
from launcher.web.jinja import TEMPLATES
from launcher.web.pages.page import Page, Visit

PART_CHARACTERS = 100_000
"""A browser takes seconds to lay out megabytes of text, so a longer message is shown in parts."""
PAGE_ROWS = 100

Entry = views.Excerpt | views.TurnWithCalls | views.Notice


@dataclass(frozen=True)
class Calls:
    """The tool calls between two passages of a turn."""

    count: int
    failed: int
    shown: list[views.ToolCall]


def _thread(visit: Visit) -> views.Thread:
    return visit.client.thread(visit.request.path_params["name"])


def _conversation(visit: Visit) -> dict[str, object]:
    thread, before = _thread(visit), visit.number("before")
    page = visit.client.conversation(thread["name"], before=before, since=visit.number("since"))
    return {
        "thread": thread,
        "conversation": page,
        "entries": _in_order(page),
        "is_latest": not before,
        "under_way": next((turn for turn in page["turns"] if not turn["ended"]), None),
    }


def _in_order(page: views.Conversation) -> list[Entry]:
    """By time, except that a message which had to wait stands just before its first turn."""
    first_turns = {turn["message"]: turn for turn in reversed(page["turns"])}
    places: list[tuple[tuple[str, int, int], Entry]] = [
        ((turn["began"], turn["turn"], 1), turn) for turn in page["turns"]
    ]
    places += [((notice["at"], 0, 0), notice) for notice in page["notices"]]
    for message in page["messages"]:
        turn = first_turns.get(message["id"])
        places.append(((turn["began"], turn["turn"], 0) if turn else (message["at"], 0, message["id"]), message))
    return [entry for _, entry in sorted(places, key=lambda place: place[0])]


def _steps_of(turn: views.TurnWithCalls) -> Iterator[tuple[Calls, views.PassageExcerpt | None]]:
    """Each passage with the calls that came before it, and then the calls after the last one."""
    after, count, failed = 0.0, 0, 0
    for passage in [*turn["lastPassages"], None]:
        until = passage["id"] if passage else math.inf
        so_far = (
            (passage["callsBefore"], passage["failedCallsBefore"]) if passage else (turn["calls"], turn["failedCalls"])
        )
        shown = [call for call in turn["lastCalls"] if after < call["id"] < until]
        yield Calls(so_far[0] - count, so_far[1] - failed, shown), passage
        after, (count, failed) = until, so_far


def _message(visit: Visit) -> dict[str, object]:
    thread = _thread(visit)
    message = visit.client.message(thread["name"], visit.number("message") or 0)
    number, last = _page_number(visit), max(1, -(-len(message["text"]) // PART_CHARACTERS))
    text = message["text"][(number - 1) * PART_CHARACTERS : number * PART_CHARACTERS]
    return {"thread": thread, "message": message, "text": text, "number": number, "last": last}


def _calls(visit: Visit) -> dict[str, object]:
    thread, turn, number = _thread(visit), visit.number("turn") or 0, _page_number(visit)
    skip = (number - 1) * PAGE_ROWS
    found = visit.client.turn_calls(thread["name"], turn, skip=skip, count=PAGE_ROWS, with_text=True)
    return {"thread": thread, "turn": turn, "number": number, "last": -(-found["total"] // PAGE_ROWS), **found}


def _page_number(visit: Visit) -> int:
    return visit.number("page") or 1


def _sessions(visit: Visit) -> dict[str, object]:
    thread = _thread(visit)
    return {"thread": thread, "sessions": visit.client.sessions(thread["name"])[::-1]}


def _events(visit: Visit) -> dict[str, object]:
    thread = _thread(visit)
    events = visit.client.latest_events(thread["name"], before=visit.number("before"), count=PAGE_ROWS + 1)
    earlier = events[PAGE_ROWS - 1]["id"] if events[PAGE_ROWS:] else None
    return {"thread": thread, "events": events[:PAGE_ROWS], "earlier": earlier}


def _event_details(event: views.Event) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in event.items()
        if key not in views.Event.__annotations__ and value not in (None, "")
    }


def _seconds_taken(turn: views.Turn) -> float:
    return (
        datetime.fromisoformat(turn["ended"] or turn["began"]) - datetime.fromisoformat(turn["began"])
    ).total_seconds()


TEMPLATES.filters |= {
    "readable_input": readable_input,
    "text_of": message_words.text_of,
    "moment_of": message_words.moment_of,
    "steps_of": _steps_of,
    "event_details": _event_details,
    "seconds_taken": _seconds_taken,
}

PAGES = [
    Page("/threads/{name}", "thread/conversation.html", _conversation),
    Page("/threads/{name}/messages/{message}", "thread/message.html", _message),
    Page("/threads/{name}/turns/{turn}", "thread/calls.html", _calls),
    Page("/threads/{name}/sessions", "thread/sessions.html", _sessions),
    Page("/threads/{name}/events", "thread/events.html", _events),
]
