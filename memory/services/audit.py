"""Writing to the audit log. `oversight.audit_log` reads it."""

from memory.core.text import printable
from memory.models import Action, AgentRecord, AuditEntry, MemoryRecord

Subject = AgentRecord | MemoryRecord | None


def record(person: str, action: Action, detail: str, subject: Subject = None) -> None:
    entry(person, action, detail, subject).save()


def entry(person: str, action: Action, detail: str, subject: Subject = None) -> AuditEntry:
    """`detail` must never hold text from a memory, a note or a reason."""
    if isinstance(subject, MemoryRecord):
        detail = detail if subject.is_main else f"{subject.name}: {detail}"
        subject = subject.agent
    name = (subject.agent_id or subject.folder) if subject else ""
    return AuditEntry(person=person, action=action, agent=name[:255], detail=printable(detail))
