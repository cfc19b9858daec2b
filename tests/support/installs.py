"""What it takes to install Mosaic as a user would."""

import os
import shutil

from tests.support.checkout import CHECKOUT

UV = shutil.which("uv") or str(CHECKOUT / ".tools/bin/uv")


INSTALLER = {
    name: value
    for name, value in os.environ.items()
    if name in ("HOME", "PATH") or name.upper().startswith(("UV_", "SSL_", "XDG_")) or name.upper().endswith("_PROXY")
}
