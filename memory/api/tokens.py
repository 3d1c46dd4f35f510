"""The routes with which a script manages tokens.

No route creates a machine's token, since no policy can hold a machine's edits for review.
"""

from django.db.models import QuerySet
from django.views.decorators.cache import never_cache
from ninja import Router, Schema, Status
from ninja.decorators import decorate_view
from ninja.pagination import paginate
from pydantic import Field

from memory.api.base import ApiRequest, PersonalTokenAuth
from memory.api.pagination import Paging
from memory.api.schemas import answers
from memory.api.strict_parameters import Body
from memory.core.errors import InvalidInput
from memory.models import Token
from memory.services.accounts import access_tokens
from memory.services.agents import open_agents

router = Router(auth=PersonalTokenAuth(), tags=["Administration"])


class WantedToken(Body):
    name: str = ""
    read_only: bool = False
    days: int | None = Field(None, description="Leave this out for a token that expires when yours does.")


class WantedAgentToken(WantedToken):
    user: str | None = Field(None, description="Binds the token to this user of the agent.")


class TokenSummary(Schema):
    id: int
    agent: str | None
    person: str | None
    machine: str | None
    user: str | None
    name: str
    read_only: bool
    state: str
    expires_at: str | None
    last_used_at: str | None
    parent: int | None = Field(description="The id of the token that made this one.")


class IssuedToken(TokenSummary):
    token: str = Field(description="The secret itself, which is shown only once.")


_ISSUED = {201 if status == 200 else status: shape for status, shape in answers(IssuedToken).items()}


@router.get("/agents/{id}/tokens", response=answers(list[TokenSummary]))
@paginate(Paging, describe=access_tokens.describe)
def list_agent_tokens(request: ApiRequest, id: str) -> QuerySet[Token]:
    """The agent's tokens and its users', newest first."""
    return access_tokens.all_of_agent(open_agents.open_agent(id, request.auth))


@router.post("/agents/{id}/tokens", response=_ISSUED)
@decorate_view(never_cache)
def create_agent_token(
    request: ApiRequest, id: str, body: WantedAgentToken, user: str | None = None
) -> Status[dict[str, object]]:
    """Make a token for the agent, or for one of its users. `?user=` counts too, as on the other routes."""
    if None not in (user, body.user) and user != body.user:
        raise InvalidInput("The query and the body name different users. Name only one.")
    agent = open_agents.open_agent(id, request.auth)
    agent = open_agents.at_user(agent, user if body.user is None else body.user)
    return _issued(access_tokens.create(agent, name=body.name, read_only=body.read_only, days=body.days))


@router.delete("/agents/{id}/tokens/{int:token_id}", response=answers(TokenSummary))
def revoke_agent_token(request: ApiRequest, id: str, token_id: int) -> dict[str, object]:
    """End one of the agent's tokens."""
    agent = open_agents.open_agent(id, request.auth)
    return _revoked(access_tokens.revoke(request.auth, str(token_id), agent))


@router.get("/tokens", response=answers(list[TokenSummary]))
@paginate(Paging, describe=access_tokens.describe)
def list_tokens(request: ApiRequest) -> QuerySet[Token]:
    """Your own tokens, oldest first. An admin of all agents gets every token."""
    return access_tokens.manageable(request.auth)


@router.post("/tokens", response=_ISSUED)
@decorate_view(never_cache)
def create_token(request: ApiRequest, body: WantedToken) -> Status[dict[str, object]]:
    """Make another personal token. Revoking yours revokes it too."""
    return _issued(access_tokens.create_personal(request.auth, **dict(body)))


@router.delete("/tokens/{int:token_id}", response=answers(TokenSummary))
def revoke_token(request: ApiRequest, token_id: int) -> dict[str, object]:
    """End a token, and the personal tokens that it made."""
    return _revoked(access_tokens.revoke(request.auth, str(token_id)))


def _issued(secret: str) -> Status[dict[str, object]]:
    return Status(201, access_tokens.describe(access_tokens.with_secret(secret)) | {"token": secret})


def _revoked(token: Token) -> dict[str, object]:
    token.refresh_from_db(fields=["revoked_at"])
    return access_tokens.describe(token)
