"""Reminders for a quiet PM, on a mock clock."""

from dataclasses import replace

import pytest
import trio

from adapters.protocol.prompt import now
from launcher.contract.events import EventKind
from launcher.engine.views.needs import all_needs
from launcher.features.tasks.add import Draft, add_tasks
from launcher.features.tasks.reminders import TaskReminders
from launcher.records.landings import LandingState


async def begin(world, first="hello", **columns):
    add_tasks(world.records, "stub", [Draft("A", "first"), Draft("B", "second", after=["A"])])
    pm = world.add("pm", role="pm", **columns)
    if first:
        await world.scheduler.send(pm, first)
    return pm, await start(world)


async def start(world):
    async def run():
        with scope:
            await TaskReminders(world.settings, world.records, world.scheduler).run()

    scope = trio.CancelScope()
    world.tasks.start_soon(run)
    await trio.lowlevel.checkpoint()
    return scope


def reminders(world):
    return [text for text in world.prompts["pm"] if text.startswith("Reminder")]


def needs(world):
    return [need["kind"] for need in all_needs(world.records, world.settings)]


async def test_the_count_outlasts_a_restart_and_ends_with_the_person(world, autojump_clock):
    pm, first_life = await begin(world)
    await trio.sleep(59)
    await world.ask(pm, "we are still chatting")
    await trio.sleep(59)
    assert reminders(world) == []
    await trio.sleep(5)
    assert ["ready: A. " in text for text in reminders(world)] == [True]
    first_life.cancel()
    await start(world)
    await trio.sleep(3000)
    assert [text[:15] for text in reminders(world)] == [f"Reminder {number} of 3" for number in (1, 2, 3)]
    assert needs(world) == ["stalled"]
    assert sum("still quiet after 3" in message.text for message in world.records.messages.inbox()) == 1

    began = now()
    while now() == began:  # Progress is told by the real clock, in milliseconds.
        pass
    world.records.tasks.finish("stub", "A")
    await trio.sleep(65)
    assert needs(world) == []
    assert reminders(world)[3].startswith(
        "Reminder 1 of 3. Nothing of your team is running, and these tasks are ready: B."
    )


@pytest.mark.parametrize("why", ["no turn", "revoked", "budget", "stopped", "interrupted", "off", "taken", "working"])
async def test_no_reminder(world, autojump_clock, why):
    pm, _ = await begin(world, {"no turn": None, "interrupted": "hang"}.get(why, "hello"))
    await trio.sleep(5)
    match why:
        case "revoked":
            world.records.events.add_to_project("stub", EventKind.LAUNCH_REVOKED)
        case "budget":
            world.records.threads.set_budget(pm, 0)
        case "stopped":
            await world.scheduler.stop(pm)
        case "interrupted":
            await world.scheduler.interrupt(pm)
        case "off":
            world.configure(reminders=0)
        case "taken":
            world.add("by-hand", task="A")
        case "working":
            await world.scheduler.send(world.add("coder", pm), "answer 600")
    await trio.sleep(500)
    assert (world.records.reminders.of(pm), reminders(world)) == (None, [])


@pytest.mark.parametrize("stage", [LandingState.NEEDS_APPROVAL, LandingState.BLOCKED, LandingState.FAILED])
async def test_a_landing_that_waits_for_a_person_holds_only_its_own_task(world, autojump_clock, stage):
    pm, _ = await begin(world)
    add_tasks(world.records, "stub", [Draft("C", "third")])
    landing = world.records.landings.add(world.add("coder", pm, task="A", source="/repo"), "main", "0" * 40, pm)
    await trio.sleep(500)
    assert reminders(world) == []
    world.records.landings.save(replace(landing, state=stage))
    await trio.sleep(65)
    assert ["ready: C. " in text for text in reminders(world)] == [True]
