"""Drives `mosaic top` with Textual's pilot."""

import asyncio
import time

from launcher.cli.terminal.top.app import Top


def drive(mosaic, steps, size=(80, 24)):
    async def run():
        async with (app := Top(str(mosaic.config_file))).run_test(size=size) as pilot:

            def screen():
                return "\n".join(strip.text for strip in app.screen._compositor.render_strips())

            async def until(condition):
                deadline = time.monotonic() + 30
                while not (condition in screen() if isinstance(condition, str) else condition()):
                    assert time.monotonic() < deadline, screen()
                    await pilot.pause(0.05)

            await steps(app, pilot, until, screen)

    asyncio.run(run())
