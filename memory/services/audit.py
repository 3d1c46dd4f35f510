"""Writing to the audit log. `oversight.audit_log` reads it."""

from memory.core.text import printable
from memory.models import Action, AgentRecord, AuditEntry


def record(person: str, action: Action, detail: str, agent: AgentRecord | None = None) -> None:
    entry(person, action, detail, agent).save()


def entry(person: str, action: Action, detail: str, agent: AgentRecord | None = None) -> AuditEntry:
    """`detail` must never hold text from a memory, a note or a reason."""
    name = (agent.agent_id or agent.folder) if agent else ""
    return AuditEntry(person=person, action=action, agent=name[:255], detail=printable(detail))
