"""The adapters by name. Each is imported when first asked for, so a runner loads only its own."""

from adapters.adapter import Adapter, TranscriptFormat

MODULES = {
    "pi": "adapters.pi",
    "claude": "adapters.claude",
    "codex": "adapters.codex",
    "opencode": "adapters.opencode",
    "acp": "adapters.acp",
    "stub": "adapters.stub",
    "command": "adapters.command",
}


def load(name: str) -> Adapter:
    adapter: Adapter = __import__(MODULES[name], fromlist=["ADAPTER"]).ADAPTER
    return adapter


def transcript_formats() -> list[TranscriptFormat]:
    formats = (load(name).transcripts for name in MODULES)
    return list({form.folder: form for form in formats if form}.values())
