import json
from pathlib import Path

import pytest

from launcher.config.load import LiveSettings, load_settings
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import Refusal


@pytest.fixture
def load(tmp_path):
    def load(document):
        (tmp_path / "config.json").write_bytes(
            document if isinstance(document, bytes) else json.dumps(document).encode()
        )
        return load_settings(str(tmp_path / "config.json"), {})

    return load


def test_no_file_means_the_defaults(tmp_path):
    settings = load_settings(str(tmp_path / "none.json"), {})
    assert (settings.root, settings.warnings) == (Path.home() / ".local/share/mosaic", [])
    assert (settings.config.max_running, settings.config.idle_seconds) == (32, 900)


def test_a_file_as_windows_saves_it_reads_the_same(load):
    assert load(b'\xef\xbb\xbf\r\n{\r\n"maxRunning": 3\r\n}\r\n\r\n').config == load({"maxRunning": 3}).config


def test_an_entry_overrides_only_the_keys_that_it_gives(load):
    provider = load({"providers": {"anthropic": {"baseUrl": "http://127.0.0.1:1"}}}).config.providers["anthropic"]
    assert (provider.base_url, provider.api_key_env) == ("http://127.0.0.1:1", "ANTHROPIC_API_KEY")


def test_paths_expand_and_start_at_the_configs_folder(load, tmp_path):
    settings = load({"dataRoot": "data", "sandbox": {"readOnly": ["~/.nvm"]}})
    assert (settings.root, settings.config.sandbox.read_only) == (tmp_path / "data", [Path.home() / ".nvm"])


@pytest.mark.parametrize(
    ("document", "key"),
    [
        ({"maxRunning": True}, "maxRunning"),
        ({"dataRoot": 3}, "dataRoot"),
        ({"sandbox": []}, "sandbox"),
        ({"sandbox": {"limits": {"tmpMiB": 0}}}, "sandbox.limits.tmpMiB"),
        ({"sandbox": {"readOnly": [1]}}, "sandbox.readOnly"),
        ({"harnesses": {"pi": {"command": "pi"}}}, "harnesses.pi.command"),
        ({"harnesses": {"mine": {"command": ["x"]}}}, "harnesses.mine.adapter"),
        ({"providers": {"local": {"api": "openai-completions"}}}, "providers.local.baseUrl"),
    ],
)
def test_a_wrong_value_is_refused_with_its_key(load, document, key):
    with pytest.raises(Refusal, match=f" {key} "):
        load(document)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"providers": {"openai": {"baseUrl": "localhost:8080"}}}, "an http:// or https:// URL"),
        ({"providers": {"openai": {"apiKeyEnv": "$KEY"}}}, "the name of an environment variable"),
        ({"providers": {"openai": {"headers": {"a b": "c"}}}}, "a header's name"),
        ({"projects": {"app": {"copy": ["../.env"]}}}, "a relative path or glob inside the repository"),
        ({"projects": {"app": {"tracker": {"kind": "github", "repo": "app"}}}}, "OWNER/NAME"),
        ({"projects": {"app": {"land": {"branch": "--force"}}}}, "a branch with no space"),
        ({"projects": {"app": {"check": "make\0"}}}, "text without a NUL"),
    ],
)
def test_text_of_the_wrong_form_is_refused_in_words_and_not_with_a_pattern(load, document, words):
    with pytest.raises(Refusal, match=f"is wrong: Expected {words}"):
        load(document)


def test_an_unknown_key_warns_with_the_nearest_known_one(load):
    assert load({"sandbox": {"readonly": []}}).warnings == [
        "The config key sandbox.readonly is unknown. Did you mean sandbox.readOnly?"
    ]


def test_a_url_in_the_place_of_a_path_warns(load):
    (warning,) = load({"projects": {"app": {"repo": "https://example.org/app"}}}).warnings
    assert "projects.app.repo takes a path" in warning


@pytest.mark.parametrize("value", ["2048", True, 1048576.5, None, 31, (1 << 30) + 1])
def test_a_bad_compaction_limit_falls_back_with_one_warning(load, value):
    settings = load({"compactionReadBytes": value, "compactionStreams": value})
    assert (settings.config.compaction_read_bytes, settings.config.compaction_streams) == (64 << 20, 1024)
    assert ["compactionReadBytes" in text for text in settings.warnings] == [True, False]


@pytest.mark.parametrize(("size", "streams"), [(1 << 20, 32), (1 << 30, 65536)])
def test_the_compaction_limits_take_their_bounds_and_nothing_beyond(load, size, streams):
    assert load({"compactionReadBytes": size, "compactionStreams": streams}).warnings == []
    step = -1 if streams == 32 else 1
    assert len(load({"compactionReadBytes": size + step, "compactionStreams": streams + step}).warnings) == 2


@pytest.mark.parametrize(
    ("document", "stopped"),
    [
        ({"projects": {"app": {"land": {"reveiw": "human"}}}}, {Part.LAND}),
        ({"projects": {"app": {"lnad": {}}}}, set(Part)),
        ({"projects": {"app": {"tracker": {"kind": "github", "repo": "o/r", "trsut": []}}}}, {Part.TRACKER}),
        ({"projects": {"app": {"sandbox": {"limts": {}}}}}, {Part.SANDBOX, Part.LAND}),
        ({"sandbox": {"limits": {"memory": 1}}}, {Part.SANDBOX, Part.LAND}),
        ({"projects": {"app.land": {"lnad": {}}}}, set()),
        ({"projects": {"app": {"//": "Our app", "_comment": "See the wiki"}}}, set()),
        ({"idleSecond": 1, "futureKey": 1}, set()),
        ({"land": {"review": "human"}}, {Part.LAND}),
        ({"project": {}}, set(Part)),
        ({"sandbx": {}}, {Part.SANDBOX, Part.LAND}),
        ({"diskMiB": 10}, {Part.SANDBOX, Part.LAND}),
    ],
)
def test_an_unknown_key_stops_what_it_could_have_governed(load, document, stopped):
    settings = LiveSettings(load(document))
    assert {part for part in Part if settings.doubt_about("app", part)} == stopped


def test_a_config_of_gigabytes_is_refused_unread(tmp_path):
    with (tmp_path / "config.json").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(Refusal, match="larger than 1 MiB"):
        load_settings(str(tmp_path / "config.json"), {})
