"""How a page is declared, and how a request for it is answered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.routing import Route

from launcher.client import Client, Code, Refusal, views
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.web.instance import Instance
from launcher.web.jinja import TEMPLATES

_STATUSES: dict[str, int] = {Code.NOT_FOUND: 404, Code.FORBIDDEN: 403, Code.UNAVAILABLE: 503}


@dataclass(frozen=True)
class Visit:
    request: Request
    client: Client
    """It is already configured for `project`."""
    overview: views.Overview
    project: views.Project
    """The project that the address names with `?project=`, or else the first."""

    def number(self, name: str) -> int | None:
        """A whole number from the address's path or query."""
        if not (text := self.request.path_params.get(name) or self.request.query_params.get(name)):
            return None
        if not (text.isdecimal() and len(text) < 19):
            raise InvalidRequest(f"In this address, {name} has to be a whole number.")
        return int(text)


@dataclass(frozen=True)
class Page:
    path: str
    template: str
    look: Callable[[Visit], Mapping[str, object]]
    """Returns the template's variables. It runs in a worker thread, and changes nothing."""


def route_to(page: Page) -> Route:
    def show(request: Request, client: Client) -> HTMLResponse:
        visit = _visit(request, client)
        variables = {"overview": visit.overview, "project": visit.project, **page.look(visit)}
        return _render(request, page.template, variables)

    async def respond(request: Request) -> HTMLResponse:
        try:
            return await Instance.of(request).run(lambda client: show(request, client))
        except Refusal as refusal:
            return _refused(request, refusal)

    return Route(page.path, respond)


def not_found(request: Request, _: Exception) -> HTMLResponse:
    return _refused(request, NotFound("The console has no page at this address."))


def broken(_: Request, __: Exception) -> PlainTextResponse:
    return PlainTextResponse("The console failed on this. The terminal that runs `mosaic web` has the details.", 500)


def _visit(request: Request, client: Client) -> Visit:
    overview = client.overview()
    wanted = request.query_params.get("project")
    if not (project := next((each for each in overview["projects"] if wanted in (None, each["name"])), None)):
        raise NotFound("There is no such project.")
    client.configure(project=project["name"])
    return Visit(request, client, overview, project)


def _refused(request: Request, refusal: Refusal) -> HTMLResponse:
    variables = {"overview": None, "project": None, "refusal": refusal}
    return _render(request, "refused.html", variables, _STATUSES.get(refusal.code, 400))


def _render(request: Request, template: str, variables: Mapping[str, object], status: int = 200) -> HTMLResponse:
    text = TEMPLATES.get_template(template).render(variables, request=request, read_only=Instance.of(request).read_only)
    return HTMLResponse(text.encode(errors="replace"), status)
