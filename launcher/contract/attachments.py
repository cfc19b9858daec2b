"""What may be attached to a message. A command checks this before it makes a thread, and the supervisor again."""

from collections.abc import Sequence

from launcher.contract.refusal import InvalidRequest, TooLarge

MAX_FILES = 20
MAX_BYTES = 10 << 20
"""For all of a message's files together."""
MAX_IMAGE_BYTES = 7 << 19
"""3.5 MiB, which is under 5 MB in base64. A larger image is attached as any other file is."""


def check_files(files: Sequence[tuple[str, int]]) -> None:
    """Check each file's name and size."""
    if len(files) > MAX_FILES or sum(size for _, size in files) > MAX_BYTES:
        limit = f"A message takes up to {MAX_FILES} files, of {MAX_BYTES >> 20} MiB in all."
        raise TooLarge(f"{limit} Send fewer, or mount a folder with sandbox.readOnly.")
    for name, _ in files:
        if name in ("", ".", "..") or "/" in name or any(c < " " or "\ud800" <= c <= "\udfff" for c in name):
            raise InvalidRequest(f"{name!r} cannot be the name of an attached file. Rename it.")
