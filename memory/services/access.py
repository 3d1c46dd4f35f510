"""Who is acting, and what they may do to which agents."""

from dataclasses import dataclass, replace
from typing import NoReturn

from django.contrib.auth.hashers import make_password
from django.db.models import Q, QuerySet

from memory.core.errors import Forbidden
from memory.core.runtimes.rules_survey import Survey
from memory.core.store.snapshot import Snapshot
from memory.models import (
    Action,
    AgentRecord,
    Caller,
    Grant,
    Machine,
    MemoryRecord,
    ProposalStatus,
    Role,
    Source,
    Token,
    User,
)
from memory.services import audit
from memory.services.call_sql import MemoryRows

# The doors through which an agent acts without a token.
COMMAND = Caller.COMMAND
PAGE = "page"
SCRIPT = "script"
_DOOR_LABELS = {COMMAND: "the command line", PAGE: "the page", SCRIPT: "the scripted conversation"}


@dataclass(frozen=True)
class Actor:
    """A person or an agent, and the door through which they came in."""

    name: str
    source: Source
    user: User | None = None  # for a person
    agent_id: int | None = None  # for an agent: the id of its own `AgentRecord`
    token: Token | None = None
    door: str = ""

    @classmethod
    def person(cls, user: User, source: Source) -> "Actor":
        return cls(user.username, source, user)

    @classmethod
    def owner(cls) -> "Actor":
        """The owner, as whom everyone who runs a command on this machine acts."""
        return cls.person(owner(), Source.COMMAND)

    @classmethod
    def holding(cls, token: Token) -> "Actor":
        name = token.agent.folder if token.agent else str(token.user)
        return cls(name, Source.SYNC if token.machine_id else Source.TOOL, token.user, token.agent_id, token)

    @property
    def uses_tools(self) -> bool:
        """Whether it is a program, even with a person's token. Pins and the guarded policy then apply."""
        return self.user is None or self.token is not None

    @property
    def read_only(self) -> bool:
        return self.token is not None and self.token.read_only

    @property
    def caller_key(self) -> str:
        """Together with a session, this tells one caller from another."""
        if self.token:
            return f"token-{self.token.pk}"
        return f"person-{self.user.pk}" if self.user else self.door

    @property
    def connection_key(self) -> str:
        """The key for what a caller has seen: `caller_key`, but separate for each stdio connection."""
        return f"{self.door}-{self.token.pk}" if self.token and self.door else self.caller_key

    @property
    def caller_label(self) -> str:
        if self.door.startswith(Caller.STDIO):
            return "MCP over stdio"
        return str(self.token) if self.token else _DOOR_LABELS.get(self.door, self.name)


@dataclass(frozen=True)
class OpenAgent:
    """An agent that an actor may see. The services take this, so none can be called without the check.

    `memory` and `snapshot` are the row and the file of the one memory at which the agent was opened.
    """

    memory: MemoryRecord
    snapshot: Snapshot
    actor: Actor
    role: Role
    rows: MemoryRows | None = None  # set if it was opened for a call, to save loading the rows again

    @property
    def record(self) -> AgentRecord:
        return self.memory.agent

    @property
    def id(self) -> str:
        return self.snapshot.location.id

    @property
    def address(self) -> str:
        return self.memory.address

    @property
    def scope(self) -> Q:
        """A filter for the open user's rows (buffers, activity, tokens, memories), or else the agent's."""
        return Q(agent=self.record, end_user=self.memory.end_user_id)

    @property
    def memories(self) -> QuerySet[MemoryRecord]:
        return MemoryRecord.objects.filter(self.scope)

    @property
    def survey(self) -> Survey | None:
        return self.snapshot.runtime.survey

    @property
    def may_edit(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def may_save(self) -> bool:
        """Whether the actor may save in the editor. Rules can be edited only where their checkout is."""
        location = self.snapshot.location
        is_here = not location.machine and location.runtime.reads(location.memory)
        return self.may_edit and (is_here or self.snapshot.rules_file is None)

    @property
    def may_restore(self) -> bool:
        """Rules cannot be restored here. People bring back an earlier version of them with git."""
        return self.may_edit and self.snapshot.rules_file is None

    @property
    def may_review(self) -> bool:
        return self.role >= Role.REVIEWER

    @property
    def may_revert(self) -> bool:
        return self.may_review and self.may_restore

    @property
    def may_administer(self) -> bool:
        return self.role >= Role.ADMIN

    @property
    def awaits_review(self) -> bool:
        pending = self.memory.proposals.filter(status=ProposalStatus.PENDING)
        # An agent's row covers all of its own files.
        changed = self.memory if self.memory.end_user_id else self.record
        return bool(self.memory.waiting_since or changed.waiting_since) or pending.exists()

    def require(self, role: Role) -> None:
        if self.role < role:
            _refuse(self.actor, role, self.record)


def as_itself(agent: OpenAgent, door: str = COMMAND) -> OpenAgent:
    """Act as the agent, which any of its editors may do."""
    agent.require(Role.EDITOR)
    itself = Actor(agent.record.folder, Source.TOOL, agent_id=agent.record.pk, door=door)
    return replace(agent, actor=itself, role=Role.EDITOR)


def owner() -> User:
    """The account of whoever can run commands on this machine. It is made on first use."""
    defaults = {"is_superuser": True, "password": make_password(None)}
    existing = User.objects.filter(is_superuser=True).order_by("pk").first()
    return existing or User.objects.get_or_create(username="owner", defaults=defaults)[0]


def lock_accounts() -> None:
    """Serialise changes to accounts until the transaction ends, by locking the owner's row."""
    User.objects.select_for_update().get(pk=owner().pk)


def is_owner(user: User) -> bool:
    return user.is_superuser


def role_of(actor: Actor, record: AgentRecord | None) -> Role | None:
    """The actor's highest role on one agent. If `record` is None, their highest role on all agents."""
    grants = _held_by(actor)
    if record is None:
        roles = [grant.role for grant in grants if grant.everywhere]
    else:
        by_label = any(grant.label_id for grant in grants)
        labels = set(record.labels.values_list("pk", flat=True)) if by_label else set()
        roles = [g.role for g in grants if g.everywhere or g.agent_id == record.pk or g.label_id in labels]
        if grants and record.machine and _machines_of(actor).filter(name=record.machine).exists():
            roles.append(_role_of_a_machines_owner(actor))
    return Role(max(roles)) if roles else None


def within_reach(actor: Actor, role: Role = Role.VIEWER) -> Q:
    """A filter for the agents on which the actor has at least this role."""
    held = _held_by(actor)
    grants = [grant for grant in held if grant.role >= role]
    if any(grant.everywhere for grant in grants):
        return Q()
    labelled = AgentRecord.labels.through.objects.filter(label__in={grant.label_id for grant in grants})
    granted = Q(pk__in={grant.agent_id for grant in grants}) | Q(pk__in=labelled.values("agentrecord"))
    if not held or _role_of_a_machines_owner(actor) < role:
        return granted
    return granted | Q(machine__in=_machines_of(actor).values("name"))


def has_everywhere(actor: Actor, role: Role) -> bool:
    return (role_of(actor, None) or 0) >= role


def is_admin(actor: Actor) -> bool:
    return has_everywhere(actor, Role.ADMIN)


def require_admin(actor: Actor) -> None:
    require_everywhere(actor, Role.ADMIN)


def require_everywhere(actor: Actor, role: Role) -> None:
    if not has_everywhere(actor, role):
        _refuse(actor, role, None)


def has_a_role(actor: Actor) -> bool:
    return bool(_held_by(actor))


def require_a_role(actor: Actor, what: str) -> None:
    """Require any role on any agent. Anyone who signs in has an account, so that alone is not enough."""
    if not has_a_role(actor):
        audit.count_refusal(actor.name, f"{what} with no role")
        raise Forbidden(f"{what} needs a role, and {actor.name} has none. Ask an admin for one.")


def grants_of(user: User) -> QuerySet[Grant]:
    return Grant.objects.filter(Q(user=user) | Q(group__in=user.groups.all()))


def reviewers_of(record: AgentRecord) -> QuerySet[User]:
    """The active people who are reviewers or admins of the agent."""
    in_scope = Q(agent=record) | Q(label__agents=record) | Q(agent=None, label=None)
    return holders_of(Grant.objects.filter(in_scope, role__gte=Role.REVIEWER))


def holders_of(grants: QuerySet[Grant]) -> QuerySet[User]:
    """The active people who hold one of these grants, directly or through a group, and the owner."""
    in_groups = User.objects.filter(groups__in=grants.values("group"))
    has_role = Q(is_superuser=True) | Q(pk__in=grants.values("user")) | Q(pk__in=in_groups)
    return User.objects.filter(has_role, is_active=True)


def describe_roles(user: User) -> str:
    """Such as "viewer of all agents and editor of ada". Empty if they have none."""
    return " and ".join(grant.reach for grant in _held_by(Actor.person(user, Source.BROWSER)))


def _held_by(actor: Actor) -> list[Grant]:
    """The actor's grants. An agent's grant and the owner's are implied, and are not stored."""
    if actor.user is None:
        grants = [Grant(role=Role.EDITOR, agent_id=actor.agent_id)] if actor.agent_id else []
    elif is_owner(actor.user):
        grants = [Grant(role=Role.ADMIN)]
    else:
        grants = list(grants_of(actor.user))
    if actor.read_only:
        return [Grant(role=Role.VIEWER, agent_id=grant.agent_id, label_id=grant.label_id) for grant in grants]
    return grants


def _machines_of(actor: Actor) -> QuerySet[Machine]:
    return Machine.objects.filter(owner=actor.user) if actor.user else Machine.objects.none()


def _role_of_a_machines_owner(actor: Actor) -> Role:
    """The role that a machine's owner has on its agents, as long as they have any other role.

    They can change the files on the machine anyway, so they may edit. They may not sign off their own
    changes.
    """
    return Role.VIEWER if actor.read_only else Role.EDITOR


def _refuse(actor: Actor, role: Role, record: AgentRecord | None) -> NoReturn:
    audit.record(actor.name, Action.REFUSAL, f"Lacked the {role.label} role", record)
    if actor.read_only:
        raise Forbidden("This token is read-only. Use a read-write token to change anything.")
    scope = "" if record else " on all agents"
    if actor.agent_id is not None:
        raise Forbidden(
            f"This needs the {role.label} role{scope}, which an agent's token cannot have. Use a personal "
            "token."
        )
    raise Forbidden(f"This needs the {role.label} role{scope}. Ask an admin for it.")
