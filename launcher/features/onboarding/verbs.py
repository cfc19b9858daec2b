"""`project.init`: proposes a project's entry in the config, and writes it."""

from dataclasses import dataclass
from pathlib import Path

from launcher.config.edit import write_project
from launcher.config.load import LiveSettings
from launcher.config.settings import RepositoryGlob
from launcher.contract import views
from launcher.contract.params import AbsolutePath, Params
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.scheduler.access import checked_hosts
from launcher.features.onboarding.init import propose
from launcher.records.threads import check_name
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb


class Init(Params, frozen=True):
    cwd: AbsolutePath
    project: str | None = None
    allow_hosts: tuple[str, ...] = ()
    copy: tuple[RepositoryGlob, ...] = ()
    write: bool = False


@dataclass(frozen=True)
class InitVerbs:
    settings: LiveSettings
    planner: Planner

    @verb("project.init", Access.WRITE)
    async def init(self, call: Call, params: Init) -> views.Proposal:
        """Proposes the entry for the repository around `cwd`, from its files and this machine's toolchains. With
        `write`, also puts it into the config. What is there already stands. Agents get an untracked file only if
        `copy` names it."""
        if params.project is not None:
            check_name("project", params.project)
        if self.settings.problem:  # The entry would be built on settings that the file no longer has.
            raise self.settings.problem
        hosts = checked_hosts(*params.allow_hosts)
        proposal = await propose(
            self.settings.current, self.planner, Path(params.cwd), params.project, hosts, params.copy
        )
        if params.write and proposal["changes"]:
            write_project(self.settings.current.path, proposal["project"], proposal["entry"])
            proposal["written"] = True
        return proposal
