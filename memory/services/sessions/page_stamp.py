"""Tells whether anything on an open page may have changed, with one query and without reading a file.

A view takes a `Stamp` before it reads what it shows, so that a change in between is seen by the next poll.
The queries are plain SQL, because the ORM would take longer to build them than the rest of the poll takes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import connection
from django.utils import timezone

from memory.core import files
from memory.core.text import version_of
from memory.models import ProposalStatus
from memory.services.access import OpenAgent

# `{scope}` stands for the rows of one user of an agent, or for the agent's own rows.
_QUERIES = {
    # A write to one user's memory also changes `latest_id`, so that is ignored for an agent with users.
    "memory": """
        SELECT m.files_digest, CASE WHEN a.user_count = 0 THEN a.latest_id END, l.arrived, h.last_seen_at,
            l.problems, a.archived,
            (SELECT MAX(used_at) FROM memory_livebuffer WHERE {scope}),
            (SELECT MAX(content_text_id) FROM memory_proposal
                WHERE memory_id = m.id AND caller = %(caller)s AND status = %(pending)s)
        FROM memory_memoryrecord m
        JOIN memory_agentrecord a ON a.id = m.agent_id
        LEFT JOIN memory_link l ON l.agent_id = a.id
        LEFT JOIN memory_machine h ON h.id = l.machine_id
        WHERE m.id = %(memory)s
        ORDER BY l.id
    """,
    # A purge rewrites entries in place.
    "activity": """
        SELECT COUNT(*), MAX(id), (SELECT SUM("rows") FROM memory_purge) FROM memory_activity WHERE {scope}
    """,
    "sessions": """
        SELECT COUNT(*), MAX(last_seen_at), COUNT(CASE WHEN has_read THEN 1 END),
            (SELECT user_count > 0 FROM memory_agentrecord WHERE id = %(agent)s)
        FROM memory_caller
        WHERE memory_id IN (SELECT id FROM memory_memoryrecord WHERE {scope})
    """,
    # Whatever a person does to an agent, such as archiving it or deciding a proposal, adds an audit entry.
    "agents": """
        SELECT COUNT(*), COUNT(recalled_at), COUNT(CASE WHEN gone THEN 1 END),
            (SELECT COUNT(*) FROM memory_agentrecord WHERE project > ''),
            (SELECT SUM(revision) FROM memory_memoryrecord WHERE end_user_id IS NULL),
            (SELECT MAX(id) FROM memory_version),
            (SELECT MAX(id) FROM memory_proposal),
            (SELECT MAX(id) FROM memory_comment),
            (SELECT MAX(id) FROM memory_auditentry)
        FROM memory_agentrecord
    """,
    "machines": """
        SELECT COUNT(*), COUNT(CASE WHEN last_seen_at > %(recently)s THEN 1 END),
            SUM(revision),
            (SELECT COUNT(*) FROM memory_link),
            (SELECT COUNT(agent_id) FROM memory_link),
            (SELECT COUNT(*) FROM memory_grant),
            (SELECT SUM(id) FROM memory_token WHERE machine_id IS NOT NULL AND revoked_at IS NULL)
        FROM memory_machine
    """,
}

_Parameters = Mapping[str, int | str | None]


@dataclass(frozen=True)
class Stamp:
    """A query and some files, with a digest of their state. It holds no text, so a page may keep it."""

    query: str
    parameters: _Parameters
    paths: Sequence[str]
    digest: str

    def is_current(self) -> bool:
        return _digest(self.query, self.parameters, map(files.stamp, self.paths)) == self.digest


def of_memory(agent: OpenAgent) -> Stamp | None:
    """For the editor: its files, the agent's other memories, machines, buffers and the viewer's proposal.

    Returns None if a file is unreadable, or so new that another edit might not change its modification time.
    """
    snapshot = agent.snapshot
    if not snapshot.stamps.settled or snapshot.problems:
        return None
    parameters = {
        **_scope(agent),
        "memory": agent.memory.pk,
        "caller": agent.actor.caller_key,
        "pending": ProposalStatus.PENDING.value,
    }
    location = snapshot.location
    paths = [str(path) for path in (location.memory_path, *location.inputs(snapshot.config.shared))]
    return Stamp("memory", parameters, paths, _digest("memory", parameters, snapshot.stamps.values))


def of_activity(agent: OpenAgent) -> Stamp:
    return _of_rows("activity", _scope(agent))


def of_sessions(agent: OpenAgent) -> Stamp:
    return _of_rows("sessions", _scope(agent))


def of_agents() -> Stamp:
    """For the list of agents and the inbox. An outside edit changes it once the watcher has indexed that."""
    return _of_rows("agents", {})


def of_machines() -> Stamp:
    """For the list of machines. Another call from one that is shown as seen "just now" changes nothing."""
    recently = connection.ops.adapt_datetimefield_value(timezone.now() - timedelta(minutes=1))
    return _of_rows("machines", {"recently": str(recently)})


def _scope(agent: OpenAgent) -> _Parameters:
    return {"agent": agent.record.pk, "user": agent.memory.end_user_id}


def _of_rows(query: str, parameters: _Parameters) -> Stamp:
    return Stamp(query, parameters, [], _digest(query, parameters, []))


def _digest(query: str, parameters: _Parameters, file_stamps: Iterable[files.Stamp | None]) -> str:
    user = "IS NULL" if parameters.get("user") is None else "= %(user)s"
    sql = _QUERIES[query].format(scope=f"agent_id = %(agent)s AND end_user_id {user}")
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return version_of(ascii([list(file_stamps), cursor.fetchall()]))
