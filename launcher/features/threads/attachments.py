"""The files that come with a message.

They are kept in a folder of the thread's that every sandbox of it mounts read-only. So they are in no commit, and no
agent can put a link where the host is about to write.
"""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import trio
from msgspec import Meta

from adapters.protocol import sandbox_paths
from launcher.contract.attachments import MAX_IMAGE_BYTES, check_files
from launcher.contract.params import Params
from launcher.contract.refusal import StorageFailed
from launcher.records.threads import Thread


class File(Params, frozen=True):
    name: Annotated[str, Meta(max_length=255)]
    data: bytes
    """In JSON this is base64."""


async def attach(thread: Thread, text: str, files: Sequence[File]) -> tuple[str, dict[str, str]]:
    """Store the files. Returns the text with a list of them, and each image's media type by its path."""
    check_files([(file.name, len(file.data)) for file in files])
    lines, images = [], {}
    for file in files:
        try:
            place = await trio.to_thread.run_sync(_store, thread.folder.files, file)
        except OSError as error:
            problem = f"{file.name} could not be stored: {error.strerror}. Nothing was sent."
            raise StorageFailed(problem) from None
        lines.append(f"- {sandbox_paths.FILES}/{place}")
        if len(file.data) <= MAX_IMAGE_BYTES and (media_type := _image_type(file.data)):
            images[f"{sandbox_paths.FILES}/{place}"] = media_type
    return "\n".join([text, "", "Attached files, which are read-only:", *lines]) if files else text, images


def _store(files: Path, file: File) -> str:
    """The folder is named by the content, so a repeated send stores nothing twice and no file replaces another."""
    folder = files / hashlib.sha256(file.data).hexdigest()[:16]
    files.mkdir(exist_ok=True)
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=files.parent) as scratch, open(Path(scratch, "file"), "wb") as partial:
        partial.write(file.data)
        partial.flush()
        os.fsync(partial.fileno())
        os.replace(partial.name, folder / file.name)
    return f"{folder.name}/{file.name}"


def _image_type(data: bytes) -> str | None:
    """The first bytes decide and not the name, because a provider refuses a whole request for a wrong media type."""
    signatures = {
        "image/png": data.startswith(b"\x89PNG\r\n\x1a\n"),
        "image/jpeg": data.startswith(b"\xff\xd8\xff"),
        "image/gif": data.startswith((b"GIF87a", b"GIF89a")),
        "image/webp": data.startswith(b"RIFF") and data[8:12] == b"WEBP",
    }
    return next((media_type for media_type, fits in signatures.items() if fits), None)
