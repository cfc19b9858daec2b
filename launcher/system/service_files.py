"""Where the systemd user unit of a config and its environment file are, whether or not they exist."""

import os
import zlib
from pathlib import Path


class ServiceFiles:
    """The paths ignore XDG_CONFIG_HOME, so that every shell and systemd itself agree on them."""

    def __init__(self, config: str | Path) -> None:
        folder, real = Path.home() / ".config", os.path.realpath(config)
        usual = real == os.path.realpath(folder / "mosaic/config.json")
        suffix = "" if usual else f"-{zlib.crc32(os.fsencode(real)):08x}"
        self.name = f"mosaic{suffix}.service"
        self.unit = folder / "systemd/user" / self.name
        self.environment = folder / f"mosaic/environment{suffix}"
