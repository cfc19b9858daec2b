"""`mosaic service`: installs, removes and describes the systemd user unit that runs the supervisor."""

import getpass
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from launcher.cli.output import show
from launcher.cli.service_text import own_variables_in, unit_text, variables_in, with_variables
from launcher.client import Client, NotRunning
from launcher.client.systemd import systemctl, unit_properties
from launcher.config.load import load_settings
from launcher.config.settings import Config, Harness, Site
from launcher.contract.refusal import InvalidConfig, InvalidRequest, Refusal, StorageFailed, Unavailable
from launcher.system import instance
from launcher.system.files import replace_file
from launcher.system.service_files import ServiceFiles

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_FROM_THE_SHELL = (
    *("PATH", "MOSAIC_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *_PROXIES,
    *map(str.upper, _PROXIES),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH"),
)


class Status(TypedDict):
    unit: str
    unitFile: str
    environmentFile: str
    installed: bool
    enabled: bool
    state: str | None
    """systemd's word for it, such as `active` or `failed`. It is None without a unit."""
    pid: int | None
    """The pid of the supervisor that is running, in the unit or outside it."""
    inUnit: bool
    lingers: bool
    variables: list[str]
    notes: list[str]


def install(as_json: bool) -> None:
    """Leaves a running supervisor alone, because ending it would cut off its turns."""
    config = instance.config_path()
    files, named = ServiceFiles(config), set(_named_variables(load_settings(config, {}).config))
    values = {name: os.environ[name] for name in (*_FROM_THE_SHELL, *named) if os.environ.get(name)}
    for name, value in values.items():
        if value.encode(errors="replace").decode() != value:
            raise InvalidRequest(f"{name} is not valid UTF-8, which systemd needs. Unset or mend it.")
    try:
        systemctl("daemon-reload")
    except Refusal as refusal:
        advice = "Log in as this user directly, or have your own service manager run `mosaic serve`."
        raise Unavailable(f"Nothing was installed. {refusal.message} {advice}") from None

    text = with_variables(_read(files.environment), values)
    _write(files.environment, text)
    _enable(files, unit_text([*instance.SUPERVISOR, config], str(files.environment.relative_to(Path.home()))))
    was_running = _supervisor_pid(config) is not None
    Client(config).close()

    status = _status(config, files)
    if was_running and status["inUnit"]:
        status["notes"].append("The supervisor was already running. It reads the files again after `mosaic shutdown`.")
    if missing := ", ".join(sorted(named - variables_in(text))):
        status["notes"].append(f"Not set in this shell: {missing}. If you need one, set it and install again.")
    if overridden := ", ".join(sorted(values.keys() & own_variables_in(text))):
        status["notes"].append(f"Your own lines in {files.environment} override this shell's {overridden}.")
    _show(as_json, status)


def uninstall(as_json: bool) -> None:
    """Removes the unit even if systemd cannot be reached, because no command can start a supervisor until then."""
    config = instance.config_path()
    files, notes = ServiceFiles(config), []
    if files.unit.exists():
        try:
            systemctl("disable", "--now", files.name)
            files.unit.unlink(missing_ok=True)
            systemctl("daemon-reload")
        except Refusal as refusal:
            files.unit.unlink(missing_ok=True)
            (files.unit.parent / "default.target.wants" / files.name).unlink(missing_ok=True)
            notes.append(f"{refusal.message} The unit's file was removed all the same.")
    if files.environment.exists():
        notes.append(f"{files.environment} was kept, and may hold keys. Delete it if you no longer need it.")
    status = _status(config, files)
    status["notes"] += notes
    _show(as_json, status)


def status(as_json: bool) -> None:
    config = instance.config_path()
    _show(as_json, _status(config, ServiceFiles(config)))


def _named_variables(config: Config) -> Iterator[str]:
    projects = config.projects.values()
    yield from (each.api_key_env for each in config.providers.values() if each.api_key_env and not each.api_key_command)
    sites = (site for project in projects for site in (project.tracker, project.forge) if site)
    users: list[Harness | Site] = [*config.harnesses.values(), *sites]
    for each in users:
        if each.token_env and not each.token_command:
            yield each.token_env
    for sandbox in (config.sandbox, *(project.sandbox for project in projects)):
        yield from sandbox.pass_env


def _enable(files: ServiceFiles, unit: str) -> None:
    is_new = not files.unit.exists()
    _write(files.unit, unit, mode=0o644)
    try:
        systemctl("enable", str(files.unit))  # By its path, in case systemd has another XDG_CONFIG_HOME.
    except Refusal as refusal:
        if is_new:  # Commands would otherwise try to start a unit that systemd does not accept.
            files.unit.unlink()
        raise Refusal.of(refusal.code, f"{refusal.message} Mend that, and install again.") from None


def _status(config: str, files: ServiceFiles) -> Status:
    installed, pid = files.unit.exists(), _supervisor_pid(config)
    properties = unit_properties(files.name) if installed else {}
    in_unit = str(pid) == properties.get("MainPID")
    lingers = Path("/var/lib/systemd/linger", getpass.getuser()).exists()
    notes = []
    if installed and pid and not in_unit:
        notes.append("A supervisor is running outside the unit. After `mosaic shutdown`, commands use the unit.")
    if properties.get("ActiveState") == "failed":
        notes.append(f"`journalctl --user -u {files.name}` says why it failed.")
    if installed and not lingers:
        notes.append("It runs only while you are logged in. `loginctl enable-linger` makes it run from boot.")
    return Status(
        unit=files.name,
        unitFile=str(files.unit),
        environmentFile=str(files.environment),
        installed=installed,
        enabled=properties.get("UnitFileState") == "enabled",
        state=properties.get("ActiveState"),
        pid=pid,
        inUnit=in_unit,
        lingers=lingers,
        variables=sorted(variables_in(_read(files.environment))),
        notes=notes,
    )


def _supervisor_pid(config: str) -> int | None:
    try:
        with Client(config, autostart=False) as client:
            return client.status()["pid"]
    except NotRunning:
        return None
    except InvalidConfig:  # A broken config must not keep anyone from uninstalling.
        return None


def _show(as_json: bool, status: Status) -> None:
    lines = [f"{status['unit']} is not installed. `mosaic service install` installs it."]
    if status["installed"]:
        lines = [
            f"{status['unit']} is installed, {'enabled' if status['enabled'] else 'disabled'} and {status['state']}.",
            f"{status['environmentFile']} sets {', '.join(status['variables']) or 'nothing'}.",
        ]
    show(as_json, status, "\n".join([*lines, *status["notes"]]))


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.exists() else ""


def _write(path: Path, text: str, mode: int = 0o600) -> None:
    """Replace the file in one step. A symlink to it stays a symlink."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, os.fsencode(text), mode)
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror}. Mend that, and install again."
        raise StorageFailed(message) from None
