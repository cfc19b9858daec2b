"""A real pseudo-terminal with a command on it, and the screen that a person would see."""

import os
import select
import subprocess
import termios
import time

import pyte


class Screen(pyte.Screen):
    def __init__(self, master):
        super().__init__(100, 40)
        self.master = master

    def write_process_input(self, data):
        os.write(self.master, data.encode())

    def report_device_status(self, mode, **_):
        super().report_device_status(mode)

    def select_graphic_rendition(self, *attributes, **_):
        pass


class Terminal:
    def __init__(self, mosaic, *words, **variables):
        self.master, self.slave = os.openpty()
        self.screen = Screen(self.master)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.resize(40, 100)
        self.settings = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", mosaic.program, *map(str, words)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            env=mosaic.environment | {"TERM": "xterm-256color", **variables},
            cwd=mosaic.cwd,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    @property
    def text(self):
        if self.screen.dirty:  # pyte takes many milliseconds to draw a screen, and tests look at it in a loop.
            self._text = "\n".join(line.rstrip() for line in self.screen.display)
            self.screen.dirty.clear()
        return self._text

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def enter(self, line):
        """Waits for the echo first, since a full-screen program takes an Enter inside a burst for a paste."""
        self.type(line)
        self.sees(line)
        self.type("\r")

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text
            self._read(0.05)

    def sees(self, text):
        self.until(lambda: text in self.text)

    def ends(self):
        """The exit status. Also checks that the terminal is as it was."""
        self.until(lambda: self.process.poll() is not None)
        while self._read(0):
            pass
        assert termios.tcgetattr(self.slave) == self.settings
        assert not self.screen.cursor.hidden
        return self.process.returncode

    def _read(self, seconds):
        if ready := select.select([self.master], [], [], seconds)[0]:
            self.raw += (data := os.read(self.master, 1 << 16))
            self.stream.feed(data)
        return ready
