"""Access tokens, which let a program act as one agent, or as a person."""

import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.core.errors import Forbidden, InvalidInput, NotFound, RateLimited, Unauthorized
from memory.models import Action, AgentRecord, EndUser, Machine, Role, Token
from memory.services import access, audit, call_sql, lookups, purged_text
from memory.services.access import Actor, OpenAgent
from memory.services.accounts import token_rates
from memory.services.accounts.signin import hash_token
from memory.services.agents import open_agents

MOST_DAYS = 3650

_PREFIX = "wm_"
_UNDER_MACHINES = "under Machines, on the Agents page"


def create(agent: OpenAgent, *, name: str = "", read_only: bool = False, days: int | None = None) -> str:
    """Create a token, and return its secret, which is shown only once. It is bound to any open user."""
    agent.require(Role.ADMIN)
    open_agents.require_folder(agent)
    open_agents.require_agent(agent)
    user = open_agents.enrolled(agent).memory.end_user
    return _issue(agent.actor, agent.record, name, read_only, days, end_user=user)


def create_personal(actor: Actor, *, name: str = "", read_only: bool = False, days: int | None = None) -> str:
    """A token that carries its holder's roles, as they are at each request."""
    access.require_a_role(actor, "Making a token")
    return _issue(actor, None, name, read_only, days)


def create_for_machine(actor: Actor, machine: Machine, *, name: str = "", days: int | None = None) -> str:
    """A token that can sync that machine's agents, and do nothing else."""
    return _issue(actor, None, name or f"sync from {machine}", False, days, machine)


@transaction.atomic
def _issue(
    actor: Actor,
    record: AgentRecord | None,
    name: str,
    read_only: bool,
    days: int | None,
    machine: Machine | None = None,
    end_user: EndUser | None = None,
) -> str:
    if len(name) > 100 or not name.isprintable():
        raise InvalidInput("A token's name must be printable text of at most 100 characters.")
    purged_text.refuse_as_name(name, "The token's name")
    if days is not None and not 1 <= days <= MOST_DAYS:
        raise InvalidInput(f"A token can last from 1 to {MOST_DAYS:,} days, or have no end.")
    expires_at = None if days is None else timezone.now() + timedelta(days=days)
    if parent := actor.token:
        if parent.agent_id or parent.machine_id or parent.read_only or machine:
            raise Forbidden(
                "A token cannot make another with more rights than its own. Make the new token in the "
                "dashboard."
            )
        # Lock the parent, so that a concurrent revocation finds the new token too.
        if Token.objects.select_for_update().get(pk=parent.pk).revoked_at:
            raise Unauthorized("This token is revoked. Make a new one on your account's page.")
        if expires_at and parent.expires_at and expires_at > parent.expires_at:
            raise Forbidden(
                f"The new token cannot outlast yours, which expires on {parent.expires_at:%Y-%m-%d}. Ask "
                "for fewer days, or leave the days out so that both expire together."
            )
        expires_at = expires_at or parent.expires_at
    secret = _PREFIX + secrets.token_hex(24)
    token = Token.objects.create(
        agent=record,
        user=None if record else actor.user,
        machine=machine,
        end_user=end_user,
        made_by=actor.user,
        parent=actor.token,
        name=name,
        token_hash=hash_token(secret),
        ending=secret[-4:],
        read_only=read_only,
        expires_at=expires_at,
    )
    detail = f"Created token {token.pk}" + (f" with token {actor.token.pk}" if actor.token else "")
    audit.record(actor.name, Action.TOKEN, detail, record, about=[token.user])
    return secret


def with_secret(secret: str) -> Token:
    return Token.objects.get(token_hash=hash_token(secret))


def describe(token: Token) -> dict[str, object]:
    return {
        "id": token.pk,
        "agent": token.agent.agent_id if token.agent else None,
        "person": token.user.username if token.user else None,
        "machine": token.machine.name if token.machine else None,
        "user": token.end_user.name if token.end_user else None,
        "name": str(token),
        "read_only": token.read_only,
        "state": token.state,
        "expires_at": _moment(token.expires_at),
        "last_used_at": _moment(token.last_used_at),
        "parent": token.parent_id,
    }


def _moment(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None


def of_agent(agent: OpenAgent) -> QuerySet[Token]:
    agent.require(Role.ADMIN)
    return Token.objects.filter(agent.scope).select_related("made_by", "end_user").order_by("-pk")


def all_of_agent(agent: OpenAgent) -> QuerySet[Token]:
    """The agent's tokens, including those that are bound to one of its users."""
    agent.require(Role.ADMIN)
    return agent.record.access_tokens.select_related("made_by", "end_user").order_by("-pk")


def manageable(actor: Actor) -> QuerySet[Token]:
    """An admin manages every token. Anyone else manages only their personal ones."""
    tokens = Token.objects.select_related("agent", "user", "machine", "made_by", "end_user").order_by("pk")
    return tokens if access.is_admin(actor) else tokens.filter(user=actor.user, agent=None)


def revoke(actor: Actor, reference: str, agent: OpenAgent | None = None) -> Token:
    """Revoke a token by its id, or by the token itself."""
    candidates = all_of_agent(agent) if agent else manageable(actor)
    token = candidates.filter(Q(pk=lookups.row_id(reference)) | Q(token_hash=hash_token(reference))).first()
    if token is None:
        raise NotFound("There is no such token. `token list` shows their ids.")
    _end(actor, token)
    return token


def left_by_the_deactivated(actor: Actor) -> QuerySet[Token]:
    """The agents' tokens that still work although their maker, who has seen the secret, is deactivated."""
    access.require_admin(actor)
    return manageable(actor).filter(pk__in=Token.objects.active(), made_by__is_active=False)


def revoke_left_by(actor: Actor, user_id: int) -> int:
    tokens = list(left_by_the_deactivated(actor).filter(made_by=user_id))
    with transaction.atomic():
        for token in tokens:
            _end(actor, token)
    return len(tokens)


@transaction.atomic
def _end(actor: Actor, token: Token) -> None:
    """Revoke a token and the personal tokens that it made, or a leaked one could renew itself.

    Agents' tokens that it made keep working.
    """
    ending = [token]
    while ending:
        each = ending.pop()
        if Token.objects.filter(pk=each.pk, revoked_at=None).update(revoked_at=timezone.now()):
            audit.record(actor.name, Action.TOKEN, f"Revoked token {each.pk}", each.agent, about=[each.user])
        ending += each.children.filter(agent=None)


def authenticate(authorization: str) -> Actor:
    """The actor behind an Authorization header. Each call counts towards the token's rate."""
    token = _active(authorization)
    if token.machine_id:
        _audit_refusal(token, "is only for sync")
        raise Forbidden(
            "A machine's token is only for `sync`. For anything else, make one on the agent's Connect tab."
        )
    return Actor.holding(token)


def authenticate_person(authorization: str) -> Actor:
    """For the routes that manage agents and tokens, which take only a personal token that can write."""
    actor = authenticate(authorization)
    if actor.token and (actor.token.agent_id or actor.token.read_only):
        _audit_refusal(actor.token, "is not a personal read-write token")
        raise Forbidden(
            "This needs a personal read-write token. Make one under API tokens, on your account's page."
        )
    return actor


def authenticate_machine(authorization: str) -> tuple[Actor, Machine]:
    """Authenticate a machine's token. The machine acts as its owner, who must still have a role."""
    token = _active(authorization, _UNDER_MACHINES)
    if token.machine is None:
        _audit_refusal(token, "is not a machine's")
        raise Forbidden(f"`sync` needs a machine's token. Make one {_UNDER_MACHINES}.")
    actor = Actor.holding(token)
    access.require_a_role(actor, "Syncing a machine")
    return actor, token.machine


def bearer_secret(authorization: str) -> str:
    """The token in an Authorization header, or "" if the header is missing or has another scheme."""
    scheme, _, secret = authorization.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _active(authorization: str, where: str = "on the Connect tab") -> Token:
    """The active token in an Authorization header. `where` tells the user where to make a new one."""
    secret = bearer_secret(authorization)
    if not secret:
        raise Unauthorized(
            "Send the header `Authorization: Bearer TOKEN`. An agent's Connect tab makes tokens."
        )
    token = call_sql.token(hash_token(secret))
    if token is None:
        audit.count_refusal(audit.UNKNOWN, "An unknown token")
        raise Unauthorized(f"This token is unknown. Make a new one {where}.")
    if token.state == "suspended":
        _audit_refusal(token, "is suspended")
        raise Unauthorized(f"This token is suspended until {token.user} signs in to the dashboard again.")
    if token.state != "active":
        _audit_refusal(token, f"is {token.state}")
        where = _UNDER_MACHINES if token.machine_id else where
        raise Unauthorized(f"This token is {token.state}. Make a new one {where}.")
    try:
        token_rates.count_use(token)
    except RateLimited:
        _audit_refusal(token, "is over its rate limit")
        raise
    return token


def _audit_refusal(token: Token, why: str) -> None:
    audit.count_refusal(Actor.holding(token).name, f"Token {token.pk} {why}", token.agent)
