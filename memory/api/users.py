"""The routes for an agent's end users. A name is any text, so it goes in the query and never in the path."""

from typing import Any

from django.db.models import QuerySet
from ninja import Router, Schema
from ninja.pagination import paginate

from memory.api.base import ApiRequest
from memory.api.pagination import Paging
from memory.api.schemas import answers
from memory.models import MemoryRecord, Purge
from memory.services.agents import open_agents, users
from memory.services.oversight import erasure, user_export

router = Router(tags=["Users and erasure"])


class ListedUser(Schema):
    user: str
    memory: str
    versions: int
    changed_at: str | None
    tokens: int
    truncated: bool


class Erasure(Schema):
    found: bool
    complete: bool
    remains: list[str]


@router.get("/agents/{id}/users", response=answers(list[ListedUser]))
@paginate(Paging, describe=users.describe)
def list_users(request: ApiRequest, id: str, search: str = "") -> QuerySet[MemoryRecord]:
    """The agent's users, the riskiest and the last changed first."""
    agent = open_agents.open_agent(id, request.auth)
    found = users.listing(agent, search)
    users.catch_up(agent)
    return found


@router.get("/agents/{id}/users/export", response=answers(dict[str, Any]))
def export_user(request: ApiRequest, id: str, user: str) -> dict[str, Any]:
    """All that is held about a user. It takes the personal token of one of the agent's admins."""
    return user_export.export(open_agents.open_agent(id, request.auth, user=user))


@router.post("/agents/{id}/users/erase", response=answers(Erasure))
def erase_user(request: ApiRequest, id: str, user: str) -> Erasure:
    """Erase all that is held about a user. It is safe to repeat, and takes an admin's personal token."""
    return _described(erasure.erase_user(open_agents.open_agent(id, request.auth, user=user)))


@router.post("/agents/{id}/delete", response=answers(Erasure))
def delete_agent(request: ApiRequest, id: str) -> Erasure:
    """Delete an agent for good, with its folder, history, users and tokens. It takes an admin's token."""
    return _described(erasure.delete_agent(open_agents.open_agent(id, request.auth)))


def _described(done: Purge) -> Erasure:
    remains = erasure.remains(done)
    return Erasure(found=done.found_anything, complete=not remains, remains=remains)
