"""Who is acting, and what they may do to an agent."""

from dataclasses import dataclass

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

    def require(self, role: Role) -> None:
        if self.role < role:
            raise Forbidden(_refusal(self.actor, role))

    def as_of(self, observed: Observed) -> "OpenAgent":
        return OpenAgent(observed.record, observed.snapshot, self.actor, self.role)


def role_of(actor: Actor, record: AgentRecord) -> Role | None:
    if actor.token:
        if actor.token.agent_id != record.pk:
            return None
        return Role.VIEWER if actor.token.read_only else Role.EDITOR
    return Role.ADMIN if actor.user else Role.EDITOR


def _refusal(actor: Actor, role: Role) -> str:
    if actor.token and actor.token.read_only:
        return "This token is read-only. Use a read-write token to change anything."
    return f"This needs the {role.label} role. Ask an admin for it."
