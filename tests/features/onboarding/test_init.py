"""`mosaic init`, edits of the config, and how a project is recognised."""

import json

import pytest

from fixtures.file_server import FileServer
from launcher.config.edit import write_project
from launcher.features.onboarding.check_line import check_line
from launcher.features.onboarding.ecosystems import download_hosts, ecosystems
from tests.support.instance import commit, git

LOCK = {
    "packages": {
        "a": {"resolved": "https://registry.npmjs.org/a.tgz", "funding": {"url": "https://donate.example.org/a"}},
        "b": {"resolved": "https://user:secret@npm.example.org:8443/b.tgz"},
    }
}


@pytest.mark.parametrize(
    ("files", "setups"),
    [
        (
            {"uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\ntest = []"},
            ["uv sync --frozen --extra test"],
        ),
        (
            {"requirements.txt": "", "requirements-dev.txt": ""},
            ["pip install -r requirements.txt -r requirements-dev.txt"],
        ),
        ({"pyproject.toml": "[project]\r\nname = 'a'\r\n[project.optional-dependencies]\r\ndev = []"}, ["-e '.[dev]'"]),
        ({"setup.py": "", "tox.ini": "deps = pytest"}, ["pip install pytest -e ."]),
        ({"requirements.txt": "pytest==8.0 --hash=sha256:0"}, ["pip install -r requirements.txt"]),
        ({"pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']"}, ["pip install -e '.[test]'"]),
        ({"uv.lock": "", "conftest.py": ""}, ["uv sync --frozen && uv pip install pytest"]),
        ({"uv.lock": 'name = "pytest"'}, ["uv sync --frozen"]),
        ({"pyproject.toml": "not toml"}, []),
        ({"pyproject.toml": "project = 1"}, []),
        ({"pyproject.toml": "[project]\noptional-dependencies = 1"}, ["-e ."]),
        (
            {"package.json": "", "pnpm-lock.yaml": "", "go.mod": ""},
            ["pnpm install --frozen-lockfile", "go mod download"],
        ),
        ({"Cargo.toml": "", "Makefile": "setup := no\ninstall:\ndeps: x\n"}, ["cargo fetch", "make deps"]),
    ],
)
def test_each_ecosystem_is_known_by_its_files(files, setups):
    found = [ecosystem.setup for ecosystem in ecosystems(files, files.get)]
    assert [setup[-len(end) :] for setup, end in zip(found, setups, strict=True)] == setups


NPM = {"package-lock.json": "", "package.json": '{"scripts": {"test": "jest"}, "dependencies": {"@a/b": "^1.0"}}'}


@pytest.mark.parametrize(
    ("files", "end", "rest"),
    [
        (NPM, "npm ci", None),
        (NPM | {"package.json": '{"scripts": {"prepare": "husky"}}'}, None, None),
        (NPM | {"package.json": '{"workspaces": ["packages/*"]}'}, None, None),
        (NPM | {"package.json": '{"devDependencies": {"a": "file:../a"}}'}, None, None),
        (NPM | {"package.json": '{"dependencies": {"@prisma/client": "^6"}}'}, None, None),
        (NPM | {"package.json": "[]"}, None, None),
        ({"package.json": "{}"}, None, None),
        ({"package.json": "{}", "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", None),
        ({"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": ""}, None, None),
        ({"uv.lock": 'source = { editable = "." }'}, "--no-install-project", "uv sync --frozen"),
        ({"uv.lock": 'source = { editable = "packages/a" }'}, None, None),
        ({"requirements.txt": "flask  # web/api", "setup.py": ""}, "-r requirements.txt", ".venv/bin/pip install -e ."),
        ({"requirements.txt": "", "requirements-dev.txt": "-r requirements.txt"}, "-r requirements-dev.txt", None),
        ({"requirements.txt": "-r requirements/base.txt"}, None, None),
        ({"requirements.txt": "-e ."}, None, None),
        ({"Cargo.toml": "[package]", "Cargo.lock": ""}, "cargo fetch && rm -r src", None),
        ({"Cargo.toml": "[workspace]", "Cargo.lock": ""}, None, None),
        ({"go.mod": "module a"}, "net/http || true)", None),
        ({"Cargo.toml": '[package]\ndefault-run = "tool"', "Cargo.lock": ""}, None, None),
        ({"go.mod": "replace b => ./b"}, None, None),
    ],
)
def test_an_install_is_prepared_only_if_it_needs_no_sources(files, end, rest):
    (found,) = ecosystems(files, files.get)
    assert (found.split.run[-len(end or "") :], found.split.rest) == (end, rest) if found.split else end is None


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"uv.lock": 'name = "pytest"'}, ".venv/bin/python -m pytest"),
        ({"requirements.txt": "flask"}, ".venv/bin/python -m unittest"),
        ({"uv.lock": "", "Makefile": "test: deps\n"}, ". .venv/bin/activate && make test"),
        (
            {"yarn.lock": "", "package.json": '{"scripts": {"test": "jest"}}', "go.mod": ""},
            "yarn test && go test ./...",
        ),
        ({"Cargo.toml": "", "package.json": "[]"}, "cargo test"),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified && exit 1"}}'}, None),
    ],
)
def test_each_ecosystem_has_its_check(files, line):
    found = check_line(ecosystems(files, files.get), files, files.get)
    assert (found and found.line) == line


def test_init_proposes_a_check_once_and_protects_what_decides_it(mosaic, repo):
    commit(repo, "Makefile", "test:\n\t@echo tested\n")
    commit(repo, ".ci/run")
    entry = mosaic("init", "--yes", cwd=repo)["entry"]
    assert entry["land"] == {"protect": [".ci/**", "Makefile", "makefile", "GNUmakefile"]}
    mosaic("start", "t", cwd=repo)
    assert mosaic("check", "t")["log"] == "tested"
    mosaic.configure(projects={"app": entry | {"land": {"protect": []}}})
    assert not mosaic("init", cwd=repo)["changes"]


def test_init_proposes_prepare_unless_the_entry_installs_in_its_own_way(mosaic, repo):
    for name, text in (NPM | {"Makefile": "setup:\n"}).items():
        commit(repo, name, text)
    with mosaic.run("ls") and mosaic.client() as client:
        entry = client.init(str(repo), write=True)["entry"]
        prepare = {"run": "npm ci", "files": ["package.json", "package-lock.json", ".npmrc"]}
        assert (entry["prepare"], entry["setup"], client.init(str(repo))["changes"]) == (prepare, "make setup", False)
    mosaic.configure(projects={"app": {"repo": str(repo), "setup": "npm ci"}})
    proposal = mosaic("init", cwd=repo)
    assert "prepare" not in proposal["entry"] and any(json.dumps(prepare) in note for note in proposal["notes"])


def test_an_install_from_a_symlink_stays_in_setup(mosaic, repo):
    (repo / "requirements.txt").symlink_to("lists/base.txt")
    git(repo, "add", "requirements.txt")
    commit(repo, "lists/base.txt")
    entry = mosaic("init", cwd=repo)["entry"]
    assert "prepare" not in entry and entry["setup"].endswith("-r requirements.txt")


def test_a_registry_on_the_loopback_is_left_for_the_person_to_forward(mosaic, repo):
    hosts = ("localhost:4873", "127.0.0.1:3141", "localhost")
    commit(repo, "package-lock.json", json.dumps([{"resolved": f"http://{host}/a.tgz"} for host in hosts]))
    mosaic.configure(sandbox={"forward": [3141]})
    proposal = mosaic("init", cwd=repo)
    high, low = (note for note in proposal["notes"] if "downloads from" in note)
    assert '"forward": [4873]' in high and "from 1024 up" in low
    sandbox = proposal["entry"]["sandbox"]
    assert sandbox["allowHosts"] == ["@npm"] and "forward" not in sandbox


def test_a_lock_file_names_the_hosts_that_it_downloads_from_and_no_others():
    assert download_hosts(json.dumps(LOCK, indent=2)) == ["registry.npmjs.org", "npm.example.org:8443"]


def test_init_asks_writes_keeps_the_rest_and_the_next_start_uses_it(mosaic, repo):
    (tools := mosaic.home / "node/bin").mkdir(parents=True)
    for name in ("node", "npm"):
        (tools / name).write_text(f'#!/bin/sh\necho "{name} $* on $(hostname)" > installed\n')
        (tools / name).chmod(0o755)
    mosaic.environment["PATH"] = f"{tools}:/usr/bin:/bin"
    commit(repo, "package-lock.json", json.dumps(LOCK))
    commit(repo, ".env.example")
    for name in (".env.test", ".env.production"):
        (repo / name).write_text("A=1\n")
    mosaic.configure(futureKey="é", projects={"other": {"setup": "true"}})
    dotfile = mosaic.config_file.rename(mosaic.home / "dotfile.json")
    mosaic.config_file.symlink_to(dotfile)

    mosaic.refusal("init", code="not-found")
    assert '"npm ci"' in mosaic.run("init", input="n\n", status=1, cwd=repo).stdout
    assert (mosaic("init", cwd=repo)["written"], json.loads(dotfile.read_text())) == (False, mosaic.config)
    mosaic.run("init", input="y\ny\n", cwd=repo)
    sandbox = {"allowHosts": ["@npm", "npm.example.org:8443"], "readOnly": ["~/node/bin"]}
    entry = {"repo": str(repo), "setup": "npm ci", "copy": [".env.test"], "sandbox": sandbox}
    assert json.loads(dotfile.read_text())["projects"]["app"] == entry
    mosaic.config["projects"]["app"] = entry
    assert (json.loads(dotfile.read_text()), (repo / "installed").exists()) == (mosaic.config, False)
    assert mosaic("start", "t", "-m", "SH cat installed .env.test", cwd=repo)["text"] == "npm ci on mosaic\nA=1\n"

    mosaic.configure(projects={"app": {"setup": "my own", "copy": []}, "other": {"repo": str(tools)}})
    again = mosaic("init", "--yes", cwd=repo)
    assert (again["changes"], again["entry"]["setup"]) == (False, "my own")
    mosaic.refusal("init", "--project", "other", code="exists", cwd=repo)


def test_init_in_a_linked_worktree_names_the_main_one(mosaic, repo):
    git(repo, "worktree", "add", "--quiet", linked := mosaic.home / "linked")
    proposal = mosaic("init", cwd=linked)
    assert (proposal["project"], proposal["entry"]["repo"]) == ("app", str(repo))


def test_a_linked_program_finds_its_own_files_and_a_failed_setup_names_the_host_that_it_lacks(mosaic, repo):
    (prefix := mosaic.home / "lib/node_modules/npm").mkdir(parents=True)
    (links := mosaic.home / "links").mkdir()
    (authorities := mosaic.home / "company.pem").write_text("the company's\n")
    (mosaic.home / "package").write_text("fetched\n")
    with FileServer(mosaic.home) as registry:
        (prefix / "url").write_text(f"{registry.url}/package")
        (prefix / "cli").write_text('#!/bin/sh\ncurl -fsS "$(cat "$(dirname "$(realpath "$0")")/url")" > installed\n')
        (prefix / "cli").chmod(0o755)
        (links / "npm").symlink_to(prefix / "cli")
        mosaic.environment |= {"PATH": f"{links}:/usr/bin:/bin", "NODE_EXTRA_CA_CERTS": str(authorities)}
        commit(repo, "package-lock.json", "{}")
        mosaic("init", "--yes", cwd=repo)
        progress, _, refusal = mosaic.run("start", "t", "--repo", repo, status=1).stderr.partition("not started")
        assert "The set-up was denied 127.0.0.2" in progress
        advice = refusal.split("`")[3].split()
        assert advice == ["mosaic", "init", "--allow-host", registry.url.removeprefix("http://")]
        mosaic(*advice[1:], "--yes", cwd=repo)
        said = mosaic("start", "t", "-m", "SH cat installed $NODE_EXTRA_CA_CERTS", cwd=repo)["text"]
    assert said == "fetched\nthe company's\n"


def test_the_config_keeps_its_layout(tmp_path):
    (config := tmp_path / "config.json").write_bytes(b'\xef\xbb\xbf{\r\n\t"maxRunning": 2\r\n}\r\n')
    write_project(config, "app", {})
    assert (
        config.read_bytes()
        == b'\xef\xbb\xbf{\r\n\t"maxRunning": 2,\r\n\t"projects": {\r\n\t\t"app": {}\r\n\t}\r\n}\r\n'
    )


def test_an_edit_applies_with_the_next_command_and_a_bad_one_keeps_the_last_good_settings(mosaic):
    mosaic("ls")
    mosaic.configure(sandbox={"env": {"WHICH": "edited"}}, maxRuning=3)
    first = mosaic.run("start", "a", "-m", "SH echo $WHICH")
    assert (first.stdout, "Did you mean maxRunning" in first.stderr, mosaic.run("ls").stderr) == ("edited\n", True, "")
    for name, broken in (("b", '{"dataRoot": '), ("c", json.dumps(mosaic.config | {"maxRunning": "many"}))):
        mosaic.config_file.write_text(broken)
        done = mosaic.run("start", name, "-m", "SH echo $WHICH")
        assert (done.stdout, done.stderr.count("The last good settings stay in use")) == ("edited\n", 1)
        assert mosaic("doctor", status=1)["checks"][0]["name"] == "config"
    mosaic.configure()
    assert mosaic.run("ls").stderr == ""


def test_a_project_applies_however_its_repository_is_reached(mosaic, repo, tmp_path):
    commit(repo, "web/page")
    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked")
    git(repo, "worktree", "add", "-q", configured := tmp_path / "configured")
    git(repo, "remote", "add", "origin", "git@git.invalid:me/app.git")
    (mosaic.home / ".gitconfig").write_text(f'[url "{repo}"]\ninsteadOf = https://git.invalid/me/app\n')
    (tmp_path / "link").symlink_to(linked)
    mosaic.configure(projects={"app": {"repo": str(configured)}, "web": {"repo": str(repo / "web")}})
    assert "t belongs to the project app" in mosaic.run("start", "t", cwd=linked).stderr
    ways = [("--repo", tmp_path / "link"), ("--repo", f"file://{repo}"), ("--repo", "https://git.invalid/me/app")]
    for number, way in enumerate([*ways, ("--workspace", linked)]):
        assert mosaic("start", f"t{number}", *way)["project"] == "app"
    assert mosaic("start", "part", cwd=linked / "web")["project"] == "web"
    mosaic("task", "add", "T-1", "Title", cwd=linked)
    assert mosaic("state", "--project", "app")["tasks"]["total"] == 1


def test_agents_get_an_untracked_file_only_if_it_is_named_or_confirmed(mosaic, repo):
    for name in (".env", ".env.local", ".env.test"):
        (repo / name).write_text("SECRET=1\n")
    proposal = mosaic("init", "--yes", cwd=repo)
    assert ("copy" in proposal["entry"], proposal["notCopied"]) == (False, [".env", ".env.local", ".env.test"])
    mosaic.refusal("init", "--copy", ".evn", cwd=repo, code="not-found")
    asked = mosaic.run("init", "--copy", ".env.test", cwd=repo, input="y\nn\ny\n").stdout
    assert "Let every agent read .env?" in asked
    assert mosaic("start", "t", "-m", "SH echo .env*", cwd=repo)["text"] == ".env.local .env.test\n"


@pytest.mark.parametrize(
    ("origin", "site"),
    [
        ("git@github.com:me/app.git", {"kind": "github", "tokenEnv": "GITHUB_TOKEN"}),
        ("https://me@github.com/me/app/", {"kind": "github", "tokenEnv": "GITHUB_TOKEN"}),
        (
            "ssh://git@code.invalid:22/me/app.git",
            {"kind": "gitea", "url": "https://code.invalid", "tokenEnv": "GITEA_TOKEN_CODE_INVALID"},
        ),
        ("https://other.invalid/me/app.git", None),
        ("/srv/me/app.git", None),
    ],
)
def test_the_tracker_is_proposed_from_origin_if_there_is_a_token_for_it(mosaic, repo, origin, site):
    mosaic.environment |= dict.fromkeys(("GITHUB_TOKEN", "GITEA_TOKEN_CODE_INVALID"), "made-up")
    git(repo, "remote", "add", "origin", origin)
    proposal = mosaic("init", cwd=repo)
    assert not proposal["written"]
    assert proposal["entry"].get("tracker") == (site and site | {"repo": "me/app", "label": "mosaic"})
