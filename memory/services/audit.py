"""Writing to the audit log. `oversight.audit_log` reads it."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from django.contrib.auth.models import Group
from django.utils import timezone

from memory.core.errors import Unavailable
from memory.core.text import folded, printable
from memory.models import Action, AgentRecord, AuditEntry, Grant, Label, MemoryRecord, User
from memory.services import database, transactions

UNKNOWN = "unknown"
SUMMED_OVER = timedelta(hours=1)

Subject = AgentRecord | MemoryRecord | None
Party = User | Group | Label  # a holder of a role, or a label on which a role is given

logger = logging.getLogger(__name__)


def record(
    person: str,
    action: Action,
    detail: str,
    subject: Subject = None,
    *,
    about: Iterable[Party | None] = (),
    through: Iterable[Party | None] = (),
) -> None:
    """Save an audit entry.

    For a change to access, `about` names the people, groups or labels that are affected. `through` names the
    groups or labels through which the access is given or taken.
    """
    made = entry(person, action, detail, subject)
    made.about = _tags(about)
    made.through = _tags(through)
    made.save()


def entry(person: str, action: Action, detail: str, subject: Subject = None) -> AuditEntry:
    """Build an audit entry. `detail` must never hold text from a memory, a note or a reason."""
    if isinstance(subject, MemoryRecord):
        detail = detail if subject.is_main else f"{subject.label}: {detail}"
        subject = subject.agent
    made = AuditEntry(person=person, action=action, detail=printable(detail))
    if subject:
        made.agent = (subject.agent_id or subject.folder)[:255]
        made.record_id = subject.pk
    return made


def record_role(person: str, what: str, grant: Grant) -> None:
    holder = grant.user or grant.group
    record(person, Action.ACCESS, f"{what}: {grant}", grant.agent, about=[holder], through=[grant.label])


def count_refusal(person: str, detail: str, subject: Subject = None) -> None:
    """Record a refusal that a program may repeat rapidly. Repeats within an hour share one entry."""
    made = entry(person, Action.REFUSAL, detail, subject)
    recent = AuditEntry.objects.filter(
        created_at__gt=timezone.now() - SUMMED_OVER,
        action=made.action,
        person=made.person,
        agent=made.agent,
        detail=made.detail,
    )
    try:
        with (
            database.reporting_faults(),
            transactions.short_lock_timeout(),
            transactions.atomic_without_fsync(),
        ):
            latest = recent.values_list("pk", flat=True).last()
            if not (latest and AuditEntry.objects.filter(pk=latest).count_again()):
                made.save()
    except Unavailable as error:  # the caller should get the refusal, and not a database error
        logger.warning("A refusal could not be audited: %s", error)


def tag(kind: str, name: str) -> str:
    """A person, group or label as an entry stores it: on its own line, so that only whole names match."""
    return f"\n{kind} {' '.join(folded(name).split())}\n"


def _tags(parties: Iterable[Party | None]) -> str:
    kinds = {User: "person", Group: "group", Label: "label"}
    return "".join(
        tag(kind, str(party))
        for party in parties
        for model, kind in kinds.items()
        if isinstance(party, model)
    )
