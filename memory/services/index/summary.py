"""What the lists show of a memory and its agent, and the digest that says whether that is still true."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from django.db.models import Exists, F, Func, IntegerField, Q, QuerySet, Subquery
from django.utils import timezone

from memory.core.environment import Environment
from memory.core.files import Stamp
from memory.core.messages import shorten
from memory.core.prompt.vocabulary import VOCABULARIES
from memory.core.runtimes.cut_modes import View
from memory.core.store.location import Location, Stamps
from memory.core.store.snapshot import Snapshot
from memory.core.text import printable, unaccented, version_of
from memory.models import AgentRecord, Attention, MemoryRecord
from memory.services.history import versions
from memory.services.index.prompt_sources import PromptSources, describe_cut

NEARLY_FULL_PERCENT = 90

_UNSUMMED = ("accepted_text", "stored_findings", "signed_off_findings", "cut_ranges", "line_ends")


def _digest_of_source() -> str:
    package = Path(__file__).parents[2]
    paths = sorted([*package.glob("core/**/*.py"), *package.glob("services/index/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


# A digest of the code that derives the index. When the code changes, every memory is assessed again.
_SOURCE = _digest_of_source()


def counting_settings(environment: Environment) -> str:
    """A string of everything besides an agent's own files that its figures depend on.

    Call this before counting tokens, so that a vocabulary which is installed meanwhile makes the summary out
    of date.
    """
    installed = [name for name, each in VOCABULARIES.items() if each.is_in(environment.vocabulary_dir)]
    return f"{_SOURCE} {environment.budget} {environment.encoding} {installed} {environment.roots}"


def files_digest(location: Location, stamps: Stamps, counting: str) -> str:
    """A digest that changes whenever the summary might. It uses only stamps, so it reads no file."""
    about = location.id, location.title, location.listed, location.runtime.name, str(location.config_path)
    # A file that was just written may change again without getting a new stamp. For the memory's own file,
    # `MemoryRecord.settled` covers this.
    has_fresh_input = any(stamp and stamp.recent for stamp in stamps.values[1:])
    return version_of(ascii((*about, stamps.values, has_fresh_input, counting)))


def stamp_text(stamp: Stamp | None) -> str:
    """The value that a scan compares for a user's memory, in place of `files_digest`."""
    return version_of(f"{_SOURCE} {stamp}") if stamp else ""


def is_current(memory: MemoryRecord, snapshot: Snapshot, counting: str) -> bool:
    return (
        memory.files_digest == files_digest(snapshot.location, snapshot.stamps, counting)
        and (memory.agent.gone == snapshot.gone or bool(memory.end_user_id))
        and memory.problem == _problem(snapshot)  # a read can fail although no file has changed
    )


def mark_stale(memories: QuerySet[MemoryRecord]) -> None:
    """Have these memories indexed again. The new revision also aborts any indexing that is under way."""
    memories.update(files_digest="", revision=F("revision") + 1)


def _problem(snapshot: Snapshot) -> str:
    return printable(" ".join(snapshot.problems))


def summarise(memory: MemoryRecord, snapshot: Snapshot, counting: str) -> None:
    """Set the index fields of a memory and of its agent. The caller saves both."""
    describe_agent(memory.agent, snapshot)
    memory.files_digest = files_digest(snapshot.location, snapshot.stamps, counting)
    memory.settled = snapshot.stamps.settled
    if snapshot.location.user:
        memory.file_stamp = stamp_text(snapshot.stamps.values[0])
    memory.has_file = snapshot.has_file
    memory.is_rules = snapshot.rules_file is not None
    memory.link_target = snapshot.link_target
    memory.size = len(snapshot.contents.data) if snapshot.contents else 0
    versions.note_file(memory, snapshot)
    text = "" if snapshot.error or snapshot.gone else snapshot.text
    division = snapshot.division(text) if snapshot.is_divided and snapshot.view is View.STANDARD else None
    cut = division.cuts[snapshot.location.memory] if division else snapshot.cut(text)
    cut = replace(cut, gauges=snapshot.gauges(cut, division))
    memory.tokens = cut.whole_tokens
    memory.token_limit = cut.limit
    memory.stored_gauge = asdict(cut.fullest) if cut.fullest else {}
    memory.percent_used = cut.percent_used
    memory.lines_cut = len(cut.dropped_lines)
    sources = PromptSources(memory.agent, snapshot)
    beside = [(part, each) for part, each in sources.read_only_memories() if each.truncated]
    cuts = [cut, *(each for _, each in beside)]
    is_cut = any(each.truncated for each in cuts)
    memory.lines_cut_beside = sum(len(each.dropped_lines) for _, each in beside)
    memory.room_for_users = sources.room_for_users()
    labels = [cut.dropped_label] if cut.truncated else []
    labels += [describe_cut(part, each) for part, each in beside]
    memory.cut_label = ", and ".join(labels)
    memory.cut_ranges = [list(run) for run in cut.dropped_ranges]
    memory.cut_since = (memory.cut_since or timezone.now()) if is_cut else None
    memory.estimated = snapshot.counter.estimated
    memory.reach = snapshot.delivery.reach
    memory.problem = _problem(snapshot)
    if memory.problem:
        memory.attention = Attention.BROKEN
    elif is_cut and memory.agent.recalled_at and not any(each.dropped_pins for each in cuts):
        memory.attention = Attention.FINE
    elif is_cut or memory.percent_used > 100 or (snapshot.delivery.reach.is_lost and snapshot.has_file):
        memory.attention = Attention.CUT
    elif memory.percent_used >= NEARLY_FULL_PERCENT:
        memory.attention = Attention.NEARLY_FULL
    else:
        memory.attention = Attention.FINE


def describe_agent(record: AgentRecord, snapshot: Snapshot) -> None:
    location = snapshot.location
    if location.user:
        return
    main = location.runtime.main
    record.gone = snapshot.gone
    record.agent_id = location.id
    record.name = shorten(snapshot.name, 200)
    record.description = shorten(snapshot.config.description or location.description, 300)
    record.search_text = unaccented("\n".join([record.name, location.id, record.description]))
    record.runtime = location.runtime.name
    record.machine = location.machine
    if location.profile and (project := location.profile.project):  # see `agent_projects`
        record.project = project.id
        record.project_name = project.name
    record.shared_names = "/".join(["", *snapshot.config.shared, ""]) if snapshot.config.shared else ""
    record.path = str(location.folder / main)
    others = set(record.memory_names) - {location.memory}
    if snapshot.has_file:
        others.add(location.memory)
    record.memory_names = [main, *sorted(others - {main})]


def sum_up(agent: AgentRecord, own: Sequence[MemoryRecord] | None = None) -> None:
    """Set the totals in an agent's row. Pass its own memories as `own` if they are all loaded already."""
    if own is None:
        # The main one, and those of the others that add something to a total.
        adds_nothing = Q(attention=Attention.FINE, has_secret=False, waiting_since=None)
        own = list(agent.own_memories.filter(Q(pk=agent.main_id) | ~adds_nothing).defer(*_UNSUMMED))
    agent.lines_cut = sum(memory.lines_cut + memory.lines_cut_beside for memory in own)
    agent.problem = min((memory.problem for memory in own if memory.problem), default="")
    agent.attention = max((memory.attention for memory in own), default=Attention.FINE)
    agent.has_secret = any(memory.has_secret for memory in own)
    agent.unreviewed = any(memory.unreviewed for memory in own)
    agent.risk = max((memory.risk for memory in own), default=0)
    agent.waiting_since = min((memory.waiting_since for memory in own if memory.waiting_since), default=None)
    agent.users_cut = agent.users_unreviewed = agent.users_risk = 0
    if not agent.user_count:
        return
    # A database index answers each of these. Users are counted against `room_for_users`, so that their rows
    # need not change when a shared memory or the limit does.
    users = agent.memories.filter(end_user__isnull=False)
    totals = AgentRecord.objects.filter(pk=agent.pk).values_list(
        _count(cut_users(agent, own[0].room_for_users if own else None)),
        _count(users.filter(unreviewed=True)),
        Subquery(users.order_by("-risk").values("risk")[:1]),
        Exists(agent.memories.filter(has_secret=True)),
    )
    agent.users_cut, agent.users_unreviewed, users_risk, agent.has_secret = totals.get()
    agent.users_risk = users_risk or 0
    if agent.users_cut and not agent.recalled_at:
        agent.attention = max(agent.attention, Attention.CUT)


def cut_users(agent: AgentRecord, room: int | None) -> QuerySet[MemoryRecord]:
    """The users' memories whose prompts have lines left out. `room` is the main memory's `room_for_users`."""
    users = agent.memories.filter(end_user__isnull=False)
    return users.filter(pk=0) if room is None else users.filter(tokens__gt=room)


def _count(memories: QuerySet[MemoryRecord]) -> Subquery:
    return Subquery(memories.values(count=Func("agent", function="COUNT", output_field=IntegerField())))
