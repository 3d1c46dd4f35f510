"""An agent at work through any door that has the database: its tool calls and its prompts."""

import logging
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import OperationalError
from django.db.models import QuerySet
from django.utils import timezone

from memory.core import limits
from memory.core.buffer.model import Buffer, BufferResult
from memory.core.errors import LimitExceeded, WunderlandError
from memory.core.findings.kinds import Finding
from memory.core.messages import plural, shorten
from memory.core.prompt.assembly import AgentPrompt
from memory.core.store.snapshot import Snapshot
from memory.core.tools import memory_tools, seen, table
from memory.core.tools.definition import Effect
from memory.core.tools.workspace import Measures, Result, Written
from memory.models import Activity, Caller, Happening, Role
from memory.services import database
from memory.services.access import Actor, OpenAgent
from memory.services.agents import opening
from memory.services.index import assessment
from memory.services.prepared import prepared, update
from memory.services.review import open_findings, proposals
from memory.services.sessions import activity, buffers
from memory.services.writes import writing
from memory.services.writes.policy import Draft

_KEPT_OF_A_CALLER = ("seen", "seen_in_prompt", "has_read", "last_seen_at")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Way:
    """A way in. With the session, its key tells one caller from another."""

    key: str
    label: str

    @classmethod
    def of(cls, actor: Actor) -> "Way":
        return cls(f"token-{actor.token.pk}", str(actor.token)) if actor.token else COMMAND

    @classmethod
    def new_stdio(cls) -> "Way":
        return cls(f"{Caller.STDIO}{secrets.token_hex(8)}", "MCP over stdio")


COMMAND = Way("command", "the command line")


def call_tool(agent: OpenAgent, session: str, way: Way, call: object, group: table.Group = "all") -> Result:
    """Run one tool call. Raises what `table.answer` turns into the answer."""
    with _working(agent, session, way) as space:
        tool, arguments = table.parse_call(call, group)
        space.doing = tool.name
        if tool.effect is not Effect.READS:
            agent.require(Role.EDITOR)
        return space.logged(tool.handler(space, **arguments))


def replace_memory(agent: OpenAgent, session: str, way: Way, content: str, version: str) -> Result:
    """An update that goes through only if the memory is still at `version`."""
    with _working(agent, session, way) as space:
        space.doing = "PUT memory"
        return space.logged(memory_tools.update(space, content, version, merging=False))


def serve_prompt(agent: OpenAgent, session: str, way: Way, budget: int | None = None) -> AgentPrompt:
    """The prompt, which the caller from now on counts as having seen."""
    with _working(agent, session, way) as space:
        space.doing = "prompt"
        snapshot = space.read()
        prompt, cut = snapshot.served(space.buffer().strongest_first, budget)
        space.seen = seen.after_prompt(space.seen, snapshot.text, cut)
        space.caller.seen_in_prompt = True
        left_out = f", without {cut.dropped_label}" if cut.truncated else ", whole"
        text = f"{cut.tokens:,} of {plural(cut.limit, 'token')} of memory{left_out}"
        space.entry = Activity(
            kind=Happening.PROMPT, text=text, version=snapshot.version, dropped=cut.dropped_ranges
        )
        return prompt


class _LiveWorkspace:
    def __init__(self, agent: OpenAgent, caller: Caller) -> None:
        self.agent = agent
        self.caller = caller
        self.was = {name: getattr(caller, name) for name in _KEPT_OF_A_CALLER}
        self.shown = False  # whether this call has given out the memory
        self.doing = "A call"
        self.entry: Activity | None = None

    @property
    def seen(self) -> str | None:
        return self.caller.seen

    @seen.setter
    def seen(self, text: str | None) -> None:
        self.caller.seen, self.caller.seen_in_prompt = text, False

    def read(self) -> Snapshot:
        self.caller.has_read = self.shown = True
        return self.agent.snapshot

    def known_text(self, version: str) -> str | None:
        return writing.known_text(self.agent, version)

    def assess(self, snapshot: Snapshot) -> tuple[Measures, list[Finding]]:
        """From the index where that is sure, so that a read need not load a vocabulary."""
        record = self.agent.record
        if not (record.settled and snapshot.has_file):
            return Measures.of(snapshot.cut(snapshot.text)), open_findings.in_text(self.agent)
        dropped = tuple(number for first, last in record.cut_ranges for number in range(first, last + 1))
        findings = open_findings.with_writers(self.agent, snapshot.text, record.findings)
        return Measures(record.tokens, record.token_limit, dropped), findings

    def news(self) -> list[Result]:
        news = proposals.news_for(self.agent, self.caller)
        return [{"id": each.pk, "status": each.status, "reason": each.reason} for each in news]

    def rejected(self) -> Mapping[str, str]:
        return assessment.rejected(self.agent.record)

    def write(self, revise: Callable[[str, str], str], note: str = "", *, whole: bool = False) -> Written:
        caller = self.caller
        draft = Draft(
            lambda now, theirs: revise(now.snapshot.text, theirs),
            note,
            caller.key,
            caller.session,
            caller.seen if whole else None,
        )
        return writing.write(self.agent, draft)

    def buffer(self) -> Buffer:
        return buffers.load(self.agent, self.caller.session).buffer

    def change_buffer(self, act: Callable[[Buffer], BufferResult]) -> tuple[BufferResult, Buffer]:
        return buffers.change(self.agent, self.caller.session, act)

    def logged(self, result: Result) -> Result:
        text = f"{self.doing}: {result['status']}" if "status" in result else self.doing
        self.entry = Activity(kind=Happening.CALL, text=text, version=result.get("version", ""))
        return result


@contextmanager
def _working(agent: OpenAgent, session: str, way: Way) -> Iterator[_LiveWorkspace]:
    opening.require_folder(agent)
    with database.reporting_faults():
        space = _LiveWorkspace(agent, _caller(agent, buffers.checked_session(session), way))
    try:
        with database.reporting_faults():
            yield space
    except WunderlandError as error:
        space.entry = Activity(kind=Happening.ERROR, text=f"{space.doing}: {shorten(str(error), 300)}")
        raise
    finally:
        _keep(space)


def _caller(agent: OpenAgent, session: str, way: Way) -> Caller:
    callers = agent.record.callers
    for caller in _callers(agent.record.pk, session, way.key):
        return caller
    live = callers.filter(last_seen_at__gt=timezone.now() - buffers.IDLE_LIFETIME).exclude(session=session)
    if live.values("session").distinct().count() >= limits.SESSIONS_PER_AGENT:
        raise LimitExceeded(buffers.TOO_MANY_SESSIONS)
    caller = Caller(agent=agent.record, session=session, key=way.key, label=way.label)
    if caller.over_stdio:  # a client's start-up hook runs the `prompt` command, and then the client connects
        hooks = _callers(agent.record.pk, session, COMMAND.key)
        caller.seen = next((hook.seen for hook in hooks if hook.seen_in_prompt), None)
    return caller


@prepared
def _callers(agent_id: int, session: str, key: str) -> QuerySet[Caller]:
    return Caller.objects.filter(agent=agent_id, session=session, key=key)


def _keep(space: _LiveWorkspace) -> None:
    caller = space.caller
    caller.last_seen_at = timezone.now().replace(microsecond=0)
    # Only what this call changed is saved, so that calls at once do not undo each other.
    changed = [name for name, was in space.was.items() if getattr(caller, name) != was]
    try:
        with database.bookkeeping():
            if not caller.pk:
                unique = ["agent", "session", "key"]
                Caller.objects.bulk_create(
                    [caller], update_conflicts=True, unique_fields=unique, update_fields=changed
                )
            else:
                update(caller, changed)
            activity.log(space.agent, caller.session, [space.entry] if space.entry else [])
    except OperationalError as error:
        if space.entry and space.entry.kind != Happening.ERROR and space.shown:
            # Unless we know what it was shown, its next update could destroy the rest.
            raise database.unavailable(error) from error
        logger.warning("A call by %s could not be logged: %s", space.agent.id, error)
