"""Who is acting, and what they may do to an agent."""

from dataclasses import dataclass, replace
from typing import NoReturn

from django.contrib.auth.hashers import make_password
from django.db.models import Max, Q, QuerySet

from memory.core.errors import Forbidden
from memory.models import Action, AgentRecord, Grant, ProposalStatus, Role, Source, Token, User
from memory.services import audit
from memory.services.index.observing import Observed

_EVERYWHERE = Q(agent=None, label=None)


@dataclass(frozen=True)
class Actor:
    """A person or an agent, and the door that they came through."""

    name: str
    source: Source
    user: User | None = None  # None for an agent
    token: Token | None = None

    @property
    def uses_tools(self) -> bool:
        """Pins and the guarded policy bind a program, whoever's token it has."""
        return self.user is None or self.token is not None

    @classmethod
    def person(cls, user: User, source: Source) -> "Actor":
        return cls(user.username, source, user)


@dataclass(frozen=True)
class OpenAgent(Observed):
    """An agent that an actor may see. The services take this, so none can be called unchecked."""

    actor: Actor
    role: Role

    @property
    def may_edit(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def may_review(self) -> bool:
        return self.role >= Role.REVIEWER

    @property
    def may_administer(self) -> bool:
        return self.role >= Role.ADMIN

    @property
    def awaits_review(self) -> bool:
        return (
            bool(self.record.waiting_since)
            or self.record.proposals.filter(status=ProposalStatus.PENDING).exists()
        )

    def require(self, role: Role) -> None:
        if self.role < role:
            _refuse(self.actor, role, self.record)

    def as_of(self, observed: Observed) -> "OpenAgent":
        return OpenAgent(observed.record, observed.snapshot, self.actor, self.role)


def as_itself(agent: OpenAgent) -> OpenAgent:
    """The agent as its own actor, for whoever may start it on this machine."""
    agent.require(Role.EDITOR)
    return replace(agent, actor=Actor(agent.record.folder, Source.TOOL), role=Role.EDITOR)


def role_of(actor: Actor, record: AgentRecord | None) -> Role | None:
    """The actor's role on one agent, or with None on all of them."""
    if actor.token and actor.token.agent_id:
        role = Role.EDITOR if record and actor.token.agent_id == record.pk else None
    elif actor.user is None:
        role = Role.EDITOR if record else None
    elif actor.user.is_superuser:
        role = Role.ADMIN
    else:
        scope = _EVERYWHERE | Q(agent=record) | Q(label__agents=record) if record else _EVERYWHERE
        highest = grants_of(actor.user).filter(scope).aggregate(role=Max("role"))["role"]
        role = Role(highest) if highest else None
    return Role.VIEWER if role and actor.token and actor.token.read_only else role


def within_reach(actor: Actor, role: Role = Role.VIEWER) -> Q:
    """A condition on agents: those on which the actor has at least this role."""
    if actor.token and actor.token.agent_id:
        return Q(pk=actor.token.agent_id if (role_of(actor, actor.token.agent) or 0) >= role else None)
    if actor.user is None:
        return Q(pk=None)
    if has_everywhere(actor, role):
        return Q()
    grants = grants_of(actor.user).filter(role__gte=role)
    labelled = AgentRecord.labels.through.objects.filter(label__in=grants.values("label"))
    return Q(pk__in=grants.exclude(agent=None).values("agent")) | Q(pk__in=labelled.values("agentrecord"))


def has_everywhere(actor: Actor, role: Role) -> bool:
    return (role_of(actor, None) or 0) >= role


def is_admin(actor: Actor) -> bool:
    return role_of(actor, None) is Role.ADMIN


def require_admin(actor: Actor) -> None:
    require_everywhere(actor, Role.ADMIN)


def require_everywhere(actor: Actor, role: Role) -> None:
    if not has_everywhere(actor, role):
        _refuse(actor, role, None)


def grants_of(user: User) -> QuerySet[Grant]:
    return Grant.objects.filter(Q(user=user) | Q(group__in=user.groups.all()))


def _refuse(actor: Actor, role: Role, record: AgentRecord | None) -> NoReturn:
    audit.record(actor.name, Action.REFUSAL, f"Lacked the {role.label} role", record)
    raise Forbidden(_refusal(actor, role))


def _refusal(actor: Actor, role: Role) -> str:
    if actor.token and actor.token.read_only:
        return "This token is read-only. Use a read-write token to change anything."
    return f"This needs the {role.label} role. Ask an admin for it."


def owner() -> User:
    defaults = {"is_superuser": True, "password": make_password(None)}
    return (
        User.objects.order_by("pk").first()
        or User.objects.get_or_create(username="owner", defaults=defaults)[0]
    )
