"""Who is acting, and what they may do to an agent."""

from dataclasses import dataclass, replace

from memory.core.errors import Forbidden
from memory.models import AgentRecord, Role, Source, Token, User
from memory.services.index import Observed


@dataclass(frozen=True)
class Actor:
    """A person or an agent, and the door that they came through."""

    name: str
    source: Source
    user: User | None = None  # None for an agent
    token: Token | None = None

    @classmethod
    def person(cls, user: User, source: Source) -> "Actor":
        return cls(user.username, source, user)


@dataclass(frozen=True)
class OpenAgent(Observed):
    """An agent that an actor may see. The services take this, so none can be called unchecked."""

    actor: Actor
    role: Role

    @property
    def may_review(self) -> bool:
        return self.role >= Role.REVIEWER

    @property
    def may_administer(self) -> bool:
        return self.role >= Role.ADMIN

    def require(self, role: Role) -> None:
        if self.role < role:
            raise Forbidden(_refusal(self.actor, role))

    def as_of(self, observed: Observed) -> "OpenAgent":
        return OpenAgent(observed.record, observed.snapshot, self.actor, self.role)


def as_itself(agent: OpenAgent) -> OpenAgent:
    """The agent as its own actor, for whoever may start it on this machine."""
    agent.require(Role.EDITOR)
    return replace(agent, actor=Actor(agent.record.folder, Source.TOOL), role=Role.EDITOR)


def role_of(actor: Actor, record: AgentRecord) -> Role | None:
    if actor.token:
        if actor.token.agent_id != record.pk:
            return None
        return Role.VIEWER if actor.token.read_only else Role.EDITOR
    if actor.user is None:
        return Role.EDITOR
    return Role.ADMIN if actor.user.is_superuser else Role.REVIEWER


def is_admin(actor: Actor) -> bool:
    return bool(actor.user and actor.user.is_superuser)


def require_admin(actor: Actor) -> None:
    if not is_admin(actor):
        raise Forbidden(_refusal(actor, Role.ADMIN))


def _refusal(actor: Actor, role: Role) -> str:
    if actor.token and actor.token.read_only:
        return "This token is read-only. Use a read-write token to change anything."
    return f"This needs the {role.label} role. Ask an admin for it."
