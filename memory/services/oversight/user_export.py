"""Exports all that is stored about one end user, as JSON."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Model

from memory.core.errors import NotFound
from memory.core.tools import buffer_tools
from memory.models import Action, Activity, AuditEntry, EndUser, Role, Token
from memory.services import audit
from memory.services.access import OpenAgent
from memory.services.agents import history
from memory.services.index import end_users
from memory.services.review import open_findings, proposals
from memory.services.sessions import buffers


def known_user(agent: OpenAgent) -> EndUser:
    user = agent.memory.end_user
    if user is None or end_users.is_stand_in(agent.memory):
        raise NotFound(
            f"{agent.id} holds nothing about that user. Check the name, including its capitals and spaces."
        )
    return user


def export(agent: OpenAgent) -> dict[str, Any]:
    """Export the user for whom `agent` was opened."""
    agent.require(Role.ADMIN)
    user = known_user(agent)
    memory = agent.memory
    snapshot = agent.snapshot
    entries = AuditEntry.objects.filter(record_id=agent.record.pk, detail__startswith=f"{memory.label}: ")
    held = {
        "agent": agent.id,
        "user": user.name,
        "first_seen_at": user.created_at.isoformat(),
        "memory": snapshot.contents.data.decode(errors="replace") if snapshot.contents else None,
        "history": history.describe_all(history.versions(agent).select_related("stored_text")),
        "proposals": [
            proposals.describe(each)
            | {"note": each.note, "revisions": _rows(each.revisions.all(), "content", "note", "replaced_at")}
            for each in proposals.of_agent(agent)
        ],
        "comments": [
            {
                "line": thread.line,
                "dropped": thread.dropped,
                "proposal": thread.proposal_id,
                "comments": _rows(thread.comments.all(), "author", "text", "created_at"),
            }
            for thread in memory.threads.prefetch_related("comments").order_by("pk")
        ],
        "findings": [] if snapshot.error else [each.describe() for each in open_findings.all_findings(agent)],
        "rejected_lines": _rows(memory.rejections.all(), "text", "reason", "author", "created_at"),
        "removed_lines": _rows(memory.lines.exclude(removed_in=None), "text", "section"),
        "buffers": {
            session: buffer_tools.whole(buffers.load(agent, session).buffer)["items"]
            for session in buffers.sessions(agent)
        },
        "sessions": _rows(memory.callers.all(), "session", "label", "last_seen_at"),
        "activity": _rows(
            Activity.objects.filter(agent.scope).order_by("pk"), "created_at", "session", "kind", "text"
        ),
        "tokens": _rows(
            Token.objects.filter(agent.scope), "name", "state", "read_only", "created_at", "last_used_at"
        ),
        "audit": _rows(entries.order_by("pk"), "created_at", "person", "action", "detail"),
    }
    audit.record(agent.actor.name, Action.ACCESS, "Exported all that is held", memory)
    return held


def _rows(rows: Iterable[Model], *names: str) -> list[dict[str, object]]:
    def plain(value: object) -> object:
        return value.isoformat() if isinstance(value, datetime) else value

    return [{name: plain(getattr(row, name)) for name in names} for row in rows]
