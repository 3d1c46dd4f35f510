"""Tool calls and prompts for every door that has the database. Each is logged, with what it showed."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from enum import Enum, auto

from django.db import Error
from django.utils import timezone

from memory.core.errors import Busy, DeletedMeanwhile, Unavailable, WunderlandError
from memory.core.messages import plural, shorten
from memory.core.prompt import news
from memory.core.prompt.agent_prompt import AgentPrompt
from memory.core.prompt.assembly import Prompt
from memory.core.prompt.cut import Cut, label_of, runs_of
from memory.core.recall import active_lines
from memory.core.recall.cue import Cue
from memory.core.store import unrecorded
from memory.core.store.snapshot import Snapshot
from memory.core.tools import delivery, memory_tools, table, ticks
from memory.core.tools.definition import Effect, Result
from memory.core.tools.handlers import HANDLERS
from memory.core.tools.hook_output import served_to_hook
from memory.core.tools.seen import Seen
from memory.models import Activity, Caller, Happening, MemoryRecord, Role
from memory.services import access, call_sql, database, purged_text, transactions
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.call_sql import CallerName
from memory.services.history import written_order
from memory.services.index import catch_up
from memory.services.sessions import activity, lifetime, recall_log
from memory.services.sessions.workspace import LiveWorkspace
from memory.services.writes import seen_copies

_CALLER_FIELDS = ("seen", "active_lines", "has_read", "heard_until")
_CONNECTIONS_COMPARED = 8

logger = logging.getLogger(__name__)


class Recipient(Enum):
    """Who gets a prompt, which decides how much of it surely reaches the model."""

    PROGRAM = auto()  # passes on all of it
    COMMAND = auto()  # may be a hook, whose client truncates long output
    HOOK = auto()  # is a hook, so the prompt is shortened to fit

    def served(self, snapshot: Snapshot, cue: Cue, budget: int | None) -> tuple[AgentPrompt, Prompt]:
        if self is Recipient.HOOK:
            return served_to_hook(snapshot, cue, budget)
        return snapshot.served(cue, budget)


@dataclass
class _Call:
    space: LiveWorkspace
    name: str
    entries: list[Activity] = field(default_factory=list)  # for the activity log
    sent: object = None  # the raw call, which an error message may quote

    def succeeded(self, result: Result) -> Result:
        outcome = f"{self.name}: {result['status']}" if "status" in result else self.name
        text = activity.with_what_was_stored(outcome, self.space.written, self.space.items)
        self.entries.append(Activity(kind=Happening.CALL, text=text, version=result.get("version", "")))
        return result


def call_tool(
    agent: OpenAgent, session: str, sent: object, group: table.Group = "all", *, with_news: bool = True
) -> Result:
    """Run one tool call. A refusal is raised, for `table.answer` to turn into an answer.

    The result or the refusal also reports decisions on the caller's proposals. Pass `with_news=False` if no
    model will see it.
    """
    open_agents.require_agent(agent)
    with _logged(agent, session, "A call") as call:
        call.sent = sent
        try:
            tool, arguments = table.parse_call(sent, group)
            call.name = tool.name
            if tool.effect is not Effect.READS:
                agent.require(Role.EDITOR)
                if tool.group == "memory" and call.space.caller.over_stdio:
                    call.space.seen = call.space.seen.with_hooks(_seen_by_hooks(call.space))
                    if tool.name == "update_working_memory":
                        call.space.seen = _seen_after_reconnecting(call.space, arguments.get("base_version"))
            result = call.succeeded(HANDLERS[tool.name](call.space, **arguments))
        except WunderlandError as error:
            if with_news and not isinstance(error, Unavailable):
                error.args = (" ".join(map(str, [error, *call.space.news()])),)
            raise
        is_read = tool.name == "read_working_memory"
        return _with_news(result, call.space.news(for_a_read=is_read)) if with_news else result


def read_memory(agent: OpenAgent, session: str) -> Result:
    """A read by a program, which gets all of it however long it is."""
    with _logged(agent, session, "read_working_memory") as call:
        result = call.succeeded(memory_tools.read(call.space, by_program=True))
        return _with_news(result, call.space.news(for_a_read=True))


def _with_news(result: Result, told: list[news.News]) -> Result:
    if not told:
        return result
    notes = [*map(str, told), *result.get("notes", ())]
    return result | {"proposals": list(map(asdict, told)), "notes": notes}


def replace_memory(agent: OpenAgent, session: str, content: str, version: str) -> Result:
    """An update that goes through only if the memory is still at `version`."""
    with _logged(agent, session, "PUT memory") as call:
        return call.succeeded(memory_tools.update(call.space, content, version, merging=False))


def begin_turn(
    agent: OpenAgent,
    session: str,
    message: str,
    budget: int | None = None,
    *,
    recipient: Recipient = Recipient.PROGRAM,
    earlier: Sequence[str] = (),
) -> AgentPrompt:
    """Tick the buffer, then serve the prompt. A caller that may not write leaves the buffer as it is."""
    with _logged(_at_main(agent), session, "turn") as call:
        if agent.may_edit:
            ticked = ticks.begin_turn(call.space, message, budget)
            if ticked.notes:
                notes = shorten(" ".join(ticked.notes), 300)
                call.entries.append(Activity(kind=Happening.ERROR, text=f"turn: {notes}"))
            elif call.space.written:
                call.succeeded({"status": "consolidated", "version": call.space.agent.snapshot.version})
        active = active_lines.faded(active_lines.load(call.space.caller.active_lines))
        cue = Cue(message, call.space.buffer().strongest_first, active, earlier)
        return _prompt(call, budget, recipient, cue, is_turn=True)


def serve_prompt(
    agent: OpenAgent,
    session: str,
    budget: int | None = None,
    *,
    recipient: Recipient = Recipient.PROGRAM,
    message: str = "",
) -> AgentPrompt:
    with _logged(_at_main(agent), session, "prompt") as call:
        active = active_lines.load(call.space.caller.active_lines)
        return _prompt(call, budget, recipient, Cue(message, call.space.buffer().strongest_first, active))


def _prompt(
    call: _Call, budget: int | None, recipient: Recipient, cue: Cue, *, is_turn: bool = False
) -> AgentPrompt:
    """Build the agent's prompt, and record that the caller has seen each memory in it.

    The user's message must never be stored or logged. Only the lines that it recalled are.
    """
    agent = call.space.agent
    snapshot = agent.snapshot
    cue = replace(cue, written_order=written_order.of(snapshot))
    prompt, parts = recipient.served(snapshot, cue, budget)
    if is_turn:
        call.space.caller.active_lines = active_lines.dump(parts.active_after(cue))
    if is_turn and (told := call.space.news()):
        if recipient is Recipient.HOOK:
            prompt, parts = served_to_hook(snapshot, cue, budget, followed_by=news.section(told))
        prompt = news.with_news(prompt, told)
    hook_output = None if recipient is Recipient.PROGRAM else prompt.text
    for each in snapshot.carried:
        name = each.location.memory
        if each is snapshot:
            _note_shown(call, each, parts.memories[name], hook_output, _cut_beside(parts))
        else:
            with _logged(open_agents.at_memory(agent, name), call.space.session, "prompt") as other:
                _note_shown(other, each, parts.memories[name], hook_output)
    if any(cut.choice for cut in parts.memories.values()):
        recall_log.note_use(agent)
    return prompt


def _at_main(agent: OpenAgent) -> OpenAgent:
    open_agents.require_agent(agent)
    return open_agents.at_memory(agent, agent.snapshot.runtime.main)


def _cut_beside(prompt: Prompt) -> str:
    """The log's remark about read-only memories that had lines left out."""
    beside = prompt.division.rows[:-1] if prompt.division else []
    return "".join(
        f"; {part.shared or 'its own memory'} without {cut.dropped_label}"
        for part, cut in beside
        if cut.truncated
    )


def _note_shown(call: _Call, snapshot: Snapshot, cut: Cut, hook_output: str | None, remark: str = "") -> None:
    """Record what the caller was shown of one memory, and add the prompt to the log."""
    space = call.space
    space.read()
    if hook_output is None:
        space.seen = space.seen.after_prompt(snapshot.text, cut)
    else:
        space.seen = space.seen.after_hook(
            snapshot.text, cut, may_be_cut=delivery.hook_may_be_cut(hook_output)
        )
    left_out = f", without {cut.dropped_label}" if cut.truncated else ", whole"
    if cut.choice:
        numbers = [number for number, _ in cut.choice.reasons]
        left_out = f", recalled for the message: {label_of(numbers)}"
    if snapshot.runtime.documented:
        text = f"{cut.tokens:,} of {plural(cut.limit, 'token')} of memory{left_out}"
    else:
        text = f"{plural(cut.tokens, 'token')} of {snapshot.location.memory}{left_out}"
    entry = Activity(
        kind=Happening.PROMPT,
        text=text + remark,
        version=snapshot.version,
        dropped=runs_of(sorted({*cut.dropped_lines, *cut.ignored_lines})),
        chosen=cut.choice.ranges if cut.choice else None,
    )
    call.entries.append(entry)


@contextmanager
def _logged(agent: OpenAgent, session: str, name: str) -> Iterator[_Call]:
    """Set up a call's workspace. Afterwards, save the caller and the log, even if the call was refused."""
    open_agents.require_folder(agent)
    with database.reporting_faults():
        agent = open_agents.enrolled(agent)
        space = LiveWorkspace(agent, session)
    before = {name: getattr(space.caller, name) for name in _CALLER_FIELDS}
    if space.caller.last_seen_at <= lifetime.idle_since():
        space.caller.active_lines = []  # that conversation has ended, and its buffer is gone too
    call = _Call(space, name)
    try:
        with database.reporting_faults():
            if marked_at := unrecorded.marked_at(agent.snapshot.location, space.session):
                space.seen = space.seen.after_unrecorded(marked_at)
            yield call
    except WunderlandError as error:
        call.entries.append(
            Activity(kind=Happening.ERROR, text=f"{call.name}: {_for_the_log(error, call.sent)}")
        )
        raise
    finally:
        _save(call, agent.memory, before)


def _for_the_log(error: WunderlandError, sent: object) -> str:
    """An error's message, unless the call had purged text.

    The message may quote only part of that, which no fingerprint would recognise.
    """
    try:
        if purged_text.is_in([str(error), sent]):
            return f"{error.code}. The message is left out, since the call had purged text."
    except Error:
        return error.code
    return shorten(str(error), 300)


def _seen_after_reconnecting(space: LiveWorkspace, base_version: str | None) -> Seen:
    """A model keeps its context when it reconnects, so its update may come from an earlier connection.

    That connection may have been given only the version's id, or another text than a hook has printed since.
    """
    seen = space.seen
    others = Caller.objects.filter(memory=space.agent.memory.pk, key__startswith=Caller.STDIO)
    others = others.exclude(key=space.caller.key)
    if seen.copies and all(copy.from_hook for copy in seen.copies):
        recent = others.filter(session=space.session, last_seen_at__gt=lifetime.idle_since())
        stored = recent.order_by("-last_seen_at").values_list("seen", flat=True)[:_CONNECTIONS_COMPARED]
        copies = (copy for each in stored for copy in seen_copies.unpacked(space.agent, each).copies)
        seen = replace(seen, before_reconnecting=tuple(copies))
    if base_version is None:
        return seen
    unread = others.values_list("seen__unread_versions", flat=True)
    is_unread = any(base_version in (versions or ()) for versions in unread)
    return seen.without_text_of(base_version) if is_unread else seen


def _seen_by_hooks(space: LiveWorkspace) -> Seen:
    """What this session's hooks have shown the model. They run our commands, as a separate caller."""
    agent = space.agent
    hooks = CallerName(space.session, agent.actor.caller_key if agent.actor.token else access.COMMAND)
    seen = seen_copies.unpacked(agent, call_sql.seen_by(agent.memory, hooks))
    return seen.after_unrecorded(unrecorded.marked_at(agent.snapshot.location, space.session))


def _save(call: _Call, opened: MemoryRecord, before: dict[str, object]) -> None:
    """Save the caller and the log.

    `opened` is the memory's row from the start of the call, and `before` has the caller's fields from then.
    """
    space = call.space
    agent, caller = space.agent, space.caller
    if not call.entries:  # the call ended with an unexpected exception
        return
    caller.last_seen_at = timezone.now()
    caller.calls += 1
    try:
        with database.reporting_faults():
            if space.changed_seen:
                caller.seen = seen_copies.packed(agent, space.changed_seen)
            # Only what this call changed is saved, so that concurrent calls do not undo each other.
            changed = [
                "last_seen_at",
                "calls",
                *(name for name in before if getattr(caller, name) != before[name]),
            ]
            with transactions.short_lock_timeout(), transactions.atomic_without_fsync():
                if caller.pk:
                    call_sql.update(caller, changed)
                else:
                    lifetime.make_room_for_caller(agent, space.session)
                    unique = ["memory", "session", "key"]
                    Caller.objects.bulk_create(
                        [caller], update_conflicts=True, unique_fields=unique, update_fields=changed
                    )
                if caller.calls % activity.CALLS_BETWEEN_TRIMS == 1:
                    activity.trim(agent, space.session)
                # These come last, so that the whole transaction is rolled back if a purge has run since
                # `opened` was read.
                for entry in call.entries:
                    if not call_sql.log_unless_purged(
                        activity.entry_for(agent, space.session, entry), opened
                    ):
                        catch_up.check_exists(opened)
                        raise Busy("A purge has changed the memory during this call.")
    except DeletedMeanwhile:
        logger.info("A call by %s was not logged, since its user or agent was erased meanwhile.", agent.id)
    except Unavailable as error:
        if space.changed_seen:
            unrecorded.mark(agent.snapshot.location, space.session)
        logger.warning("A call by %s could not be logged: %s", agent.id, error)
