"""The routes for agents."""

from dataclasses import asdict
from typing import Any, Literal

from django.http import HttpResponse, HttpResponseNotModified, JsonResponse
from django.utils.http import parse_etags, quote_etag
from ninja import Header, Query, Router

from memory.api import schemas
from memory.api.base import ApiRequest, error_response
from memory.api.schemas import answers
from memory.core.errors import Forbidden, InvalidInput, Stale
from memory.core.tools import buffer_tools, table
from memory.core.tools.workspace import Result
from memory.services.agents import fleet, history, opening
from memory.services.review import open_findings, proposals
from memory.services.sessions import buffers, calling
from memory.services.sessions.calling import Way

router = Router(tags=["Agents"])


@router.get("/agents", response=answers(schemas.AgentPage))
def list_agents(request: ApiRequest, paging: Query[schemas.Paging]) -> Result:
    """The agents that the token can see."""
    records = fleet.current(request.auth)
    page = records[paging.offset : paging.offset + paging.limit]
    return {"items": [fleet.describe(record) for record in page], "count": records.count()}


@router.get("/tools", response=answers(list[dict[str, Any]]))
def list_tools(request: ApiRequest, format: Literal["openai", "anthropic"] = "openai") -> list[Result]:
    """The tools' definitions, ready to hand to a model."""
    return table.tool_schemas(format)


@router.post(
    "/agents/{id}/tools", response=answers(schemas.Answer), openapi_extra={"requestBody": schemas.TOOL_CALL}
)
def call_tool(request: ApiRequest, id: str, session: str = "") -> HttpResponse:
    """Run one tool call. A refused call is a 200 with `success: false`, to show to the model."""
    agent, call = opening.open_agent(id, request.auth), table.load_call(request.body)
    answer = table.answer(lambda: calling.call_tool(agent, session, Way.of(request.auth), call))
    return JsonResponse(answer, status=403 if answer.get("error", {}).get("code") == Forbidden.code else 200)


@router.get("/agents/{id}/prompt", response=answers(schemas.Prompt))
def get_prompt(request: ApiRequest, id: str, session: str = "", budget: int | None = None) -> Result:
    """The prompt for this turn. The caller counts as having seen it."""
    agent = opening.open_agent(id, request.auth)
    return asdict(calling.serve_prompt(agent, session, Way.of(request.auth), budget))


@router.get("/agents/{id}/memory", response={**answers(schemas.Memory), 304: None})
def get_memory(request: ApiRequest, id: str, session: str = "") -> HttpResponse:
    """The whole memory. Its version is also the ETag."""
    agent = opening.open_agent(id, request.auth)
    memory = calling.call_tool(agent, session, Way.of(request.auth), {"name": "read_working_memory"})
    unchanged = memory["version"] in _versions(request.headers.get("If-None-Match", ""))
    return _tagged(HttpResponseNotModified() if unchanged else JsonResponse(memory), memory)


@router.put(
    "/agents/{id}/memory", response={**answers(schemas.Written), frozenset({412, 428}): schemas.Failure}
)
def put_memory(
    request: ApiRequest,
    id: str,
    body: schemas.NewMemory,
    session: str = "",
    if_match: str = Header("", alias="If-Match"),  # type: ignore[type-arg]
) -> HttpResponse:
    """Replace the memory, if it is still at the version in If-Match."""
    agent = opening.open_agent(id, request.auth)
    if not if_match.strip():
        return error_response(InvalidInput("Send If-Match, with the ETag that GET gave you."), 428)
    offered = _versions(if_match)
    version = agent.snapshot.version if {"*", agent.snapshot.version} & set(offered) else offered[0]
    try:
        written = calling.replace_memory(agent, session, Way.of(request.auth), body.content, version)
    except Stale as error:
        return error_response(error, 412)
    return _tagged(JsonResponse(written), written)


@router.get("/agents/{id}/buffer", response=answers(schemas.Buffer))
def get_buffer(request: ApiRequest, id: str, session: str = "") -> Result:
    """The session's buffer, strongest item first."""
    return buffer_tools.whole(buffers.load(opening.open_agent(id, request.auth), session).buffer)


@router.get("/agents/{id}/history", response=answers(schemas.VersionPage))
def get_history(request: ApiRequest, id: str, paging: Query[schemas.Paging]) -> Result:
    """The memory's versions, newest first."""
    versions = history.versions(opening.open_agent(id, request.auth))
    page = versions.select_related("text")[paging.offset : paging.offset + paging.limit]
    return {"items": [history.describe(version) for version in page], "count": versions.count()}


@router.get("/agents/{id}/findings", response=answers(schemas.FindingPage))
def get_findings(request: ApiRequest, id: str, paging: Query[schemas.Paging]) -> Result:
    """What looks wrong in the memory, and in changes that nobody has signed off."""
    found = open_findings.all_findings(opening.open_agent(id, request.auth))
    page = found[paging.offset : paging.offset + paging.limit]
    return {"items": [finding.describe() for finding in page], "count": len(found)}


@router.get("/agents/{id}/proposals", response=answers(schemas.ProposalPage))
def get_proposals(request: ApiRequest, id: str, paging: Query[schemas.Paging]) -> Result:
    """The writes that were held, newest first. Only people decide on them, in the dashboard."""
    found = proposals.of_agent(opening.open_agent(id, request.auth))
    page = found[paging.offset : paging.offset + paging.limit]
    return {"items": [proposals.describe(proposal) for proposal in page], "count": found.count()}


def _versions(header: str) -> list[str]:
    """The versions in an ETag header. A bare one, copied from a JSON answer, is understood too."""
    return [tag.removeprefix("W/").strip('"') for tag in parse_etags(header)] or [header.strip()]


def _tagged(response: HttpResponse, result: Result) -> HttpResponse:
    response["ETag"] = quote_etag(result["version"])
    return response
