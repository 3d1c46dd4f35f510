"""The workspaces that the tools get on the server: the usual one, and one for when the database fails."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from django.utils import timezone

from memory.core.buffer.model import Buffer, BufferResult, Item
from memory.core.errors import DeletedMeanwhile, Unavailable
from memory.core.findings import checks
from memory.core.findings.kinds import Finding
from memory.core.names import checked_session
from memory.core.prompt.news import News
from memory.core.recall.cue import WrittenOrder
from memory.core.store import unrecorded
from memory.core.store.snapshot import Snapshot
from memory.core.tools.seen import Seen
from memory.core.tools.workspace import Measures
from memory.core.writes.changes import Change
from memory.core.writes.result import Written
from memory.models import Caller
from memory.services import call_sql, database, decisions, purged_text, transactions
from memory.services.access import OpenAgent
from memory.services.call_sql import CallerName, MemoryRows
from memory.services.history import written_order
from memory.services.index import assessment, catch_up
from memory.services.review import news, open_findings
from memory.services.sessions import buffers
from memory.services.writes import seen_copies, write_path
from memory.services.writes.request import WriteRequest


class LiveWorkspace:
    """Uses the write path, and buffers in the database. It changes `caller` and `seen`, but saves neither."""

    def __init__(self, agent: OpenAgent, session: str) -> None:
        actor = agent.actor
        name = CallerName(checked_session(session), actor.connection_key, Caller.proposer(actor.caller_key))
        self.agent = agent
        self.session = name.session
        self._rows = _rows(agent, name)
        if self._rows.any_purges and not self._rows.caller:
            purged_text.refuse_as_name(name.session, "The session's name")
        self.caller = self._rows.caller or Caller(
            memory_id=agent.memory.pk,
            session=name.session,
            key=name.key,
            label=agent.actor.caller_label,
            last_seen_at=timezone.now(),
        )
        self.written: list[Written] = []  # for the activity log
        self.items: list[Item] = []  # the items that were stored or rehearsed, also for the log
        self.changed_seen: Seen | None = None
        self._stored_seen: Seen | None = None
        self._buffer: Buffer | None = None

    @property
    def seen(self) -> Seen:
        if not (self.changed_seen or self._stored_seen):
            self._stored_seen = seen_copies.unpacked(self.agent, self.caller.seen)
        return self.changed_seen or self._stored_seen or Seen()

    @seen.setter
    def seen(self, seen: Seen) -> None:
        self.changed_seen = seen

    def current(self) -> Snapshot:
        return self.agent.snapshot

    def read(self) -> Snapshot:
        self.caller.has_read = True
        return self.agent.snapshot

    def known_text(self, version: str) -> str | None:
        return write_path.known_text(self.agent, version)

    def written_order(self, snapshot: Snapshot) -> WrittenOrder:
        return written_order.of(snapshot)

    def assess(self, snapshot: Snapshot) -> tuple[Measures, list[Finding]]:
        """The memory's size and findings. A current index has them, which saves loading a vocabulary."""
        memory = self.agent.memory
        if snapshot.has_file and catch_up.is_indexed(memory, snapshot):
            dropped = tuple(number for first, last in memory.cut_ranges for number in range(first, last + 1))
            measures, found = Measures(memory.tokens, memory.token_limit, dropped), memory.findings
        else:
            measures = Measures.of(snapshot.cut(snapshot.text))
            found = checks.in_text(snapshot, snapshot.text)
        found = [*found, *open_findings.relative_dates(memory, snapshot.text, snapshot.text)]
        found = assessment.undismissed(memory, found, any_dismissed=self._rows.has_dismissals)
        return measures, open_findings.with_writers(self.agent, snapshot.text, found)

    def news(self, *, for_a_read: bool = False) -> list[News]:
        """The decisions that the caller has not been told of. Also marks them as delivered.

        A read also gets the pending proposals, and the rejections from other sessions.
        """
        may_have_news = self._rows.has_proposals if for_a_read else self._rows.has_news
        if may_have_news:
            load = news.for_a_read if for_a_read else news.decisions
            # A busy database must not turn a saved write into an error. The next call gets the news instead.
            with suppress(Unavailable), database.reporting_faults(), transactions.short_lock_timeout():
                return load(self.agent, self.caller)
        return []

    def rejected(self) -> Mapping[str, str]:
        return decisions.rulings(self.agent.memory).unwanted if self._rows.has_rejections else {}

    def write(self, change: Change, note: str = "", *, seen: str | None = None) -> Written:
        by_tool = self.agent.actor.uses_tools
        request = WriteRequest(change, note, self.session if by_tool else "", seen, may_index_later=by_tool)
        # Unpack `seen` now. It is a delta from the current text, which takes a query after the write.
        self._stored_seen = self.seen
        saved = write_path.write(self.agent, request)
        self.agent = saved.agent
        self.written.append(saved)
        return saved

    def buffer(self) -> Buffer:
        if self._buffer is None:
            self._buffer = buffers.load(self.agent, self.session).buffer
        return self._buffer

    def change_buffer(self, act: Callable[[Buffer], BufferResult]) -> tuple[BufferResult, Buffer]:
        result, self._buffer = buffers.change(self.agent, self.session, act)
        if result.item and result.item not in result.removed:
            self.items.append(result.item)
        return result, self._buffer


def _rows(agent: OpenAgent, name: CallerName) -> MemoryRows:
    rows = agent.rows
    if not (rows and rows.memory is agent.memory and rows.caller_name == name):
        rows = call_sql.memory_rows(agent.snapshot.location, name)
    if rows is None or rows.memory.pk != agent.memory.pk:
        raise DeletedMeanwhile
    return rows


class FilesWorkspace:
    """For a read from the files alone. What it shows cannot be recorded, so it marks the session."""

    def __init__(self, snapshot: Snapshot, session: str) -> None:
        self.seen = Seen()
        self._snapshot = snapshot
        self._session = checked_session(session)

    def read(self) -> Snapshot:
        unrecorded.mark(self._snapshot.location, self._session)
        return self._snapshot

    def written_order(self, snapshot: Snapshot) -> WrittenOrder:
        return dict

    def assess(self, snapshot: Snapshot) -> tuple[Measures, list[Finding]]:
        return Measures.of(snapshot.cut(snapshot.text)), checks.in_text(snapshot, snapshot.text)
