"""Adding, listing and revoking machines, and whether each has a memory's latest version."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Prefetch, Q, QuerySet
from django.utils import timezone

from memory.core import limits
from memory.core.errors import AlreadyExists, Forbidden, InvalidInput, LimitExceeded, NotFound
from memory.core.messages import quoted
from memory.core.store.catalog import Catalog
from memory.models import Action, Grant, Link, Machine, Token
from memory.services import access, audit
from memory.services.access import Actor, OpenAgent
from memory.services.accounts import access_tokens
from memory.services.agents import fleet

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,38}[A-Za-z0-9])?")
_OFFLINE_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class Arrival:
    """Whether one machine has the latest version of a memory."""

    machine: Machine
    arrived: bool
    is_revoked: bool  # the machine has no active token, whether they were revoked or expired
    problems: dict[str, str]  # why the machine cannot sync some files, by file name

    def __str__(self) -> str:
        return self.machine.name

    @property
    def is_offline(self) -> bool:
        seen = self.machine.last_seen_at
        return seen is None or seen <= timezone.now() - _OFFLINE_AFTER


def add(actor: Actor, name: str, *, token_name: str = "", days: int | None = None) -> str:
    """Create a machine for the actor, or reuse theirs of that name. Returns a new token for it."""
    if actor.user is None:
        raise Forbidden("Only a person can add a machine.")
    access.require_a_role(actor, "Adding a machine")
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{quoted(name)} cannot be a machine's name. Use up to 40 letters, digits, dots and hyphens."
        )
    if name.lower() in map(str.lower, Catalog().labels):
        raise InvalidInput(
            f"“{name}” is already the name of a folder of agents here, as in ID@{name}. Choose another name."
        )
    with transaction.atomic():
        machine = Machine.objects.filter(name__iexact=name).first()
        if machine is None:
            if actor.user.machines.count() >= limits.MACHINES_PER_PERSON:
                raise LimitExceeded(
                    f"A person is limited to {limits.MACHINES_PER_PERSON} machines. Reuse a name."
                )
            machine = Machine.objects.create(name=name, owner=actor.user)
            audit.record(actor.name, Action.ACCESS, f"Added the machine {name}", about=[actor.user])
        elif machine.owner_id != actor.user.pk:
            raise AlreadyExists(f"Someone else has a machine called “{name}”. Try “{actor.name}-{name}”.")
        elif not machine.tokens.active().exists():  # a new computer may take the old one's place
            Machine.objects.filter(pk=machine.pk).update(computer=[])
        return access_tokens.create_for_machine(actor, machine, name=token_name, days=days)


@transaction.atomic
def set_up(actor: Actor, name: str) -> tuple[str, bool]:
    """Like `add`, but it leaves the machine with one token. Also returns whether the name was known."""
    known = (
        Machine.objects.filter(owner=actor.user, name__iexact=name).first() if _NAME.fullmatch(name) else None
    )
    if known and known.tokens.active().exists():
        if known.links.exists():
            raise AlreadyExists(
                f"You already sync a machine called “{known}”. For another computer, choose another name. "
                "To get a new token, or to move the name to a new computer, first revoke that machine."
            )
        revoke(actor, known.pk)
    return add(actor, name), known is not None


def own(actor: Actor, name: str) -> Machine:
    machine = Machine.objects.filter(owner=actor.user, name=name).first() if _NAME.fullmatch(name) else None
    if machine is None:
        raise NotFound(f"You have no machine called {quoted(name)}. Add it first.")
    return machine


def manageable(actor: Actor) -> QuerySet[Machine]:
    """The machines that the actor may manage: all for an admin, and otherwise their own."""
    owner_with_a_role = access.holders_of(Grant.objects.all()).filter(pk=OuterRef("owner"))
    machines = Machine.objects.annotate(
        has_token=_has_token("pk"), owner_has_a_role=Exists(owner_with_a_role)
    )
    if not access.is_admin(actor):
        machines = machines.filter(owner=actor.user)
    return machines.select_related("owner").order_by("name")


def with_agents(actor: Actor) -> QuerySet[Machine]:
    """The manageable machines that have a working token. Each has its `listed_links`."""
    shown = Link.objects.filter(Q(agent__in=fleet.visible(actor)) | Q(agent=None)).exclude(agent__gone=True)
    shown = shown.defer("arrived").select_related("agent").order_by("local_id")
    links = Prefetch("links", shown, to_attr="listed_links")
    return manageable(actor).filter(_has_token("pk")).prefetch_related(links)


def count_online_and_offline() -> tuple[int, int]:
    """Counts only machines with an active token. An idle machine calls every 45 seconds."""
    seen_recently = Q(last_seen_at__gt=timezone.now() - _OFFLINE_AFTER)
    counts = Machine.objects.filter(_has_token("pk")).aggregate(
        all=Count("pk"), online=Count("pk", filter=seen_recently)
    )
    return counts["online"], counts["all"] - counts["online"]


def _has_token(machine_field: str) -> Exists:
    return Exists(Token.objects.active().filter(machine=OuterRef(machine_field)))


def revoke(actor: Actor, machine_id: int) -> Machine:
    """Revoke all of a machine's tokens. Its agents stay, with their history."""
    machine = manageable(actor).filter(pk=machine_id).first()
    if machine is None:
        raise NotFound("You have no such machine.")
    with transaction.atomic():
        if machine.tokens.filter(revoked_at=None).update(revoked_at=timezone.now()):
            audit.record(actor.name, Action.TOKEN, f"Revoked the machine {machine}")
        Machine.objects.filter(pk=machine.pk).update(revision=F("revision") + 1)  # wakes a waiting `sync`
    return machine


def arrivals(agent: OpenAgent) -> list[Arrival]:
    head = agent.memory.head
    links = Link.objects.filter(agent=agent.record)
    if not links.exists():  # most agents have no link, and this runs for every preview
        return []
    links = links.select_related("machine__owner").order_by("machine__name")
    mark = head.mark if head else None
    return [
        Arrival(
            link.machine,
            arrived=link.arrived is not None and link.arrived.get(agent.memory.name) == mark,
            is_revoked=not link.has_token,
            problems=link.problems if link.has_token and not agent.record.archived else {},
        )
        for link in links.annotate(has_token=_has_token("machine"))
    ]
