"""The routes for agents."""

from functools import partial
from typing import Any, Literal, get_args

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseNotModified, JsonResponse
from django.utils.http import parse_etags, quote_etag
from ninja import Router
from ninja.pagination import paginate

from memory.api import schemas
from memory.api.base import ApiRequest, error_response
from memory.api.pagination import Paging
from memory.api.schemas import answers
from memory.api.strict_parameters import checks_its_own_body
from memory.core import process_pool
from memory.core.errors import Busy, Forbidden, InvalidInput, Stale, WunderlandError
from memory.core.findings.kinds import Finding
from memory.core.names import checked_session, checked_user
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.prompt.inputs import earlier_messages
from memory.core.text import turn_message
from memory.core.tools import buffer_tools, guidance, table
from memory.core.tools.definition import Result
from memory.models import AgentRecord, Proposal, Version
from memory.services import database
from memory.services.agents import fleet, history, open_agents
from memory.services.history import texts
from memory.services.review import open_findings, proposals
from memory.services.sessions import buffers, calls, commands
from memory.services.sessions.named_memory import NamedMemory

router = Router(tags=["Agents"])


@router.get("/agents", response=answers(list[schemas.AgentSummary]))
@paginate(Paging, describe=fleet.describe)
def list_agents(request: ApiRequest, session: str = "", user: str | None = None) -> QuerySet[AgentRecord]:
    """The agents that the token can see. A client that is connecting may have its caller's names checked."""
    checked_session(session)
    if user is not None:
        checked_user(user)
    return fleet.current(request.auth)


@router.get("/tools", response=answers(list[dict[str, Any]]))
def list_tools(
    request: ApiRequest, format: Literal["openai", "anthropic"] = "openai", session: str = ""
) -> list[Result]:
    """The tools' definitions, ready to hand to a model. They are the same in every session."""
    checked_session(session)
    return table.tool_schemas(format)


@router.get("/toolsets", response=answers(dict[table.Group, schemas.Toolset]))
def list_toolsets(request: ApiRequest) -> Result:
    """Each group of tools with its instructions, for a client that begins each turn and sends the prompt."""
    return {
        group: {
            "instructions": guidance.instructions(group, model_ticks=False),
            "tools": [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in table.tools_in(group, model_ticks=False)
            ],
        }
        for group in get_args(table.Group)
    }


@router.post(
    "/agents/{id}/tools", response=answers(schemas.Answer), openapi_extra={"requestBody": schemas.TOOL_CALL}
)
@checks_its_own_body
def call_tool(
    request: ApiRequest,
    id: str,
    session: str = "",
    memory: str = "",
    user: str | None = None,
    news: bool = True,
) -> HttpResponse:
    """Run one tool call. A refused call is a 200 with `success: false`, to show to the model.

    Send `news=false` if no model will see the answer, so that news of a decision waits for one that does.
    """
    target = NamedMemory(request.auth, id, memory, user)
    call = table.load_call(request.body)
    try:
        output = target.call_tool(session, call, len(request.body), news=news)
        return JsonResponse({"success": True, "output": output})
    except WunderlandError as error:
        if not target.was_opened:
            raise
        return error_response(error, None if isinstance(error, Forbidden | Busy) else 200)


@router.get("/agents/{id}/prompt", response=answers(schemas.Prompt))
def get_prompt(
    request: ApiRequest, id: str, session: str = "", budget: int | None = None, user: str | None = None
) -> HttpResponse:
    """The prompt for this turn. The caller counts as having seen it."""
    return _prompt_response(NamedMemory(request.auth, id, user=user).prompt(session, budget))


@router.post("/agents/{id}/prompt", response=answers(schemas.Prompt))
def choose_prompt(
    request: ApiRequest, id: str, body: schemas.Turn, session: str = "", user: str | None = None
) -> HttpResponse:
    """The prompt with the facts that matter for a message. Unlike a turn, it ticks nothing."""
    target = NamedMemory(request.auth, id, user=user)
    return _prompt_response(target.prompt(session, body.budget, turn_message(body.message)))


@router.post("/agents/{id}/turn", response=answers(schemas.Prompt))
def begin_turn(
    request: ApiRequest, id: str, body: schemas.NewTurn, session: str = "", user: str | None = None
) -> HttpResponse:
    """Tick the buffer, and return the prompt for the user's message. A read-only token ticks nothing."""
    target = NamedMemory(request.auth, id, user=user)
    prompt = target.turn(session, body.budget, turn_message(body.message), earlier_messages(body.earlier))
    return _prompt_response(prompt)


@router.get("/agents/{id}/memory", response={**answers(schemas.Memory), 304: None})
def get_memory(
    request: ApiRequest, id: str, session: str = "", memory: str = "", user: str | None = None
) -> HttpResponse:
    """The whole memory. Its version is also the ETag."""
    read = NamedMemory(request.auth, id, memory, user).read_memory(session)
    unchanged = read["version"] in _versions(request.headers.get("If-None-Match", ""))
    return _with_etag(HttpResponseNotModified() if unchanged else JsonResponse(read), read)


@router.put(
    "/agents/{id}/memory",
    response={**answers(schemas.Written), frozenset({412, 428}): schemas.Failure},
    openapi_extra={"parameters": [schemas.IF_MATCH]},
)
def put_memory(
    request: ApiRequest,
    id: str,
    body: schemas.NewMemory,
    session: str = "",
    memory: str = "",
    user: str | None = None,
) -> HttpResponse:
    """Replace the memory, if it is still at the version in If-Match."""
    agent = NamedMemory(request.auth, id, memory, user).open(session)
    if_match = request.headers.get("If-Match", "")
    if not if_match.strip():
        return error_response(InvalidInput("Send If-Match, with the ETag that GET gave you."), 428)
    offered = _versions(if_match)
    version = agent.snapshot.version if {"*", agent.snapshot.version} & set(offered) else offered[0]
    try:
        written = calls.replace_memory(agent, session, body.content, version)
    except Stale as error:
        return error_response(error, 412)
    return _with_etag(JsonResponse(written), written)


@router.get("/agents/{id}/buffer", response=answers(schemas.Buffer))
def get_buffer(request: ApiRequest, id: str, session: str = "", user: str | None = None) -> Result:
    """The session's buffer, strongest item first."""
    agent = open_agents.open_agent(id, request.auth, user=user)
    return buffer_tools.whole(buffers.load(agent, session).buffer)


@router.get("/agents/{id}/history", response=answers(list[schemas.Version]))
@paginate(Paging, describe=history.describe, prepare=texts.open_versions)
def get_history(request: ApiRequest, id: str, memory: str = "", user: str | None = None) -> QuerySet[Version]:
    """The memory's versions, newest first."""
    agent = open_agents.open_agent(id, request.auth, memory, user)
    return history.versions(agent).select_related("stored_text")


@router.get("/agents/{id}/findings", response=answers(list[schemas.Finding]))
@paginate(Paging, describe=Finding.describe)
def get_findings(request: ApiRequest, id: str, memory: str = "", user: str | None = None) -> list[Finding]:
    """What looks wrong in the memory, and in changes that nobody has signed off."""
    return open_findings.all_findings(open_agents.open_agent(id, request.auth, memory, user))


@router.get("/agents/{id}/proposals", response=answers(list[schemas.Proposal]))
@paginate(Paging, describe=proposals.describe, prepare=texts.open_proposals)
def get_proposals(
    request: ApiRequest, id: str, memory: str = "", user: str | None = None
) -> QuerySet[Proposal]:
    """The writes that were held, newest first. Only people decide on them, in the dashboard."""
    agent = open_agents.open_agent(id, request.auth, memory, user)
    return proposals.of_agent(agent).select_related("base_text", "content_text")


@router.post("/agents/{id}/command", include_in_schema=False)
def run_command(request: ApiRequest, id: str, body: schemas.Invocation) -> HttpResponse:
    """Run one of the agent's commands for a command line on another machine. This route is not public."""
    given = {name: value for name, value in body if name in body.model_fields_set}
    run = partial(commands.run, id, request.auth, commands.Invocation(**given))
    is_large = process_pool.is_for(len(request.body))
    output = process_pool.run(id, partial(database.in_worker, run)) if is_large else run()
    return JsonResponse({"success": True, "output": output})


def _prompt_response(prompt: AgentPrompt) -> HttpResponse:
    """Serialise a prompt directly. This runs on every turn, so it skips ninja's validation."""
    return JsonResponse(vars(prompt), json_dumps_params={"default": vars})


def _versions(header: str) -> list[str]:
    """The versions in an ETag header. An unquoted one, copied from a JSON answer, is accepted too."""
    return [tag.removeprefix("W/").strip('"') for tag in parse_etags(header)] or [header.strip()]


def _with_etag(response: HttpResponse, result: Result) -> HttpResponse:
    response["ETag"] = quote_etag(result["version"])
    return response
