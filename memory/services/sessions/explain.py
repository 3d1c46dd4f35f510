"""Answers "Why did it forget?" by searching everything that feeds a prompt, and its history."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from memory.core.markdown import expiry
from memory.core.merge.diff import diff
from memory.core.prompt import fitting
from memory.core.prompt.cut import budget_for
from memory.core.runtimes.cut_modes import View
from memory.core.store import shared
from memory.core.text import split_lines
from memory.models import (
    Action,
    Activity,
    AuditEntry,
    EndUser,
    Happening,
    MemoryRecord,
    Proposal,
    ProposalStatus,
    Purge,
    Revision,
    Text,
    Version,
)
from memory.services import access
from memory.services.access import OpenAgent
from memory.services.agents import fleet, history, open_agents, shared_memories, users
from memory.services.history import lines, texts
from memory.services.index import scan
from memory.services.index.prompt_sources import PromptSources
from memory.services.sessions import activity, buffers, recall_log
from memory.services.sessions.traces import Fate, Matcher, Phrase, Trace, matching_lines
from memory.services.writes import write_path

_MOST_OF_A_KIND = 10
_VERSIONS_SEARCHED = 200
_MEMORIES_SEARCHED = 20
_DEPARTURES_SEARCHED = 50_000
# A line that is in a memory but not in the prompt is the likeliest answer, so these are listed first.
_LEFT_OUT = (Fate.BELOW_CUT, Fate.NOT_CHOSEN, Fate.EXPIRED, Fate.IGNORED, Fate.NOT_INJECTED)


@dataclass(frozen=True)
class Explanation:
    answers: list[Trace]
    exact: bool  # false if the phrase itself was not found, and the answers only have its words
    # Places that were not searched. With no answers and none of these, it was never stored.
    unsearched: tuple[str, ...] = ()


def explain(agent: OpenAgent, typed: str) -> Explanation:
    """What became of each line or item that has the phrase, or failing that, all of its words.

    If the agent is open at one user, the other users are not searched. Searching a shared memory's history
    needs a role on it.
    """
    phrase = Phrase.of(typed)
    sources = _sources(agent)
    open_agents.memories_of(agent)  # brings them up to date
    shared_ones = MemoryRecord.objects.none()
    if agent.snapshot.location.may_have_users:
        if not agent.memory.end_user_id:
            users.catch_up(agent, however_many=True)
        scan.scan([shared.FOLDER])
        readable = fleet.visible(agent.actor).filter(runtime=shared.SharedFile.name)
        shared_ones = MemoryRecord.objects.filter(agent__in=readable)
    is_attached = Q(agent__folder__in=agent.snapshot.config.shared)
    # A shared memory that the agent does not get now may have been detached, so those are searched last.
    groups = (shared_ones.filter(is_attached), sources.memories(), shared_ones.exclude(is_attached))
    likely = [_with_every_stem(group.exclude(pk=agent.memory.pk), phrase) for group in groups]
    attached, own, detached = (
        [open_agents.open_memory(memory, agent.actor) for memory in group[:_MEMORIES_SEARCHED]]
        for group in likely
    )
    matchers = (phrase.is_in, phrase.has_its_words_in)
    for memories, matches in product(([agent, *attached, *own], detached), matchers):
        answers = _answers(agent, memories, matches) or _only_in_history(memories, phrase, matches)
        if answers:
            return Explanation(answers, exact=matches == phrase.is_in)
    unsearched = list(_unsearched(agent))
    if any(group.count() > _MEMORIES_SEARCHED for group in likely):
        unsearched.append(
            f"Memories beyond the first {_MEMORIES_SEARCHED} that have had these words. Ask about one user."
        )
    if any(
        next(islice(_versions_with(each, phrase), _VERSIONS_SEARCHED, None), None) for each in (agent, *own)
    ):
        unsearched.append(f"Versions older than the latest {_VERSIONS_SEARCHED} that have these words.")
    return Explanation([], exact=False, unsearched=tuple(unsearched))


def _unsearched(agent: OpenAgent) -> Iterator[str]:
    """Where else the phrase may be, or may have been."""
    sources = _sources(agent)
    location = agent.snapshot.location
    problems = sources.memories().exclude(problem="").values_list("problem", flat=True)[:1]
    for problem in (*problems, *(each.problem for each in sources.instructions() if each.problem)):
        yield f"A file that could not be read. {problem}"
    if not (location.runtime.documented or location.is_shared) or location.machine:
        yield f"Anything else that {location.runtime.title} loads or keeps, such as conversations and skills."
    if location.may_have_users and not access.role_of(agent.actor, None):
        yield "Shared memories on which you have no role, apart from the lines that this agent gets."
    if location.runtime.documented and (since := activity.complete_since(agent.record, sources.scope)):
        yield f"The buffers before {since:%Y-%m-%d %H:%M} UTC, since the log does not reach back further."
    if _departures(sources)[_DEPARTURES_SEARCHED:].exists():
        yield f"Items that left a buffer before the latest {_DEPARTURES_SEARCHED:,}. Ask about one user."
    if AuditEntry.objects.filter(action=Action.PRUNE).exists():
        yield "The versions, removed lines and proposals that retention has pruned."
    if Purge.objects.exclude(files=0, rows=0).exists():
        yield "Whatever an admin has purged, erased or deleted for good."


def _sources(agent: OpenAgent) -> PromptSources:
    return PromptSources(agent.record, agent.snapshot)


def _with_every_stem(memories: QuerySet[MemoryRecord], phrase: Phrase) -> QuerySet[MemoryRecord]:
    """The memories that have had each of the words at some time, in a version or a proposal."""
    for stem in phrase.searched:
        memories = memories.filter(Exists(Text.objects.filter(memory=OuterRef("pk"), folded__contains=stem)))
    return memories.select_related("agent", "end_user").order_by(F("end_user").asc(nulls_first=True), "name")


def _texts_with(agent: OpenAgent, phrase: Phrase) -> set[int]:
    """The keys of the memory's texts that have all the words."""
    memory = MemoryRecord.objects.filter(pk=agent.memory.pk)
    having = [set(texts.containing(memory, stem)) for stem in phrase.searched if stem]
    if not having:
        return set(Text.objects.filter(memory__in=memory).values_list("pk", flat=True))
    return set.intersection(*having)


def _versions_with(agent: OpenAgent, phrase: Phrase) -> Iterator[Version]:
    if keys := _texts_with(agent, phrase):
        yield from (
            version for version in history.versions(agent).iterator() if version.stored_text_id in keys
        )


def _answers(asked: OpenAgent, memories: list[OpenAgent], matches: Matcher) -> list[Trace]:
    searches = []
    for each in memories:
        if each.snapshot.error:
            continue
        if each is asked:
            searches += [(_in_memory, each), (_beside, each)]
        elif each.record.is_shared:
            if each.record.folder not in asked.snapshot.config.shared:
                searches.append((_detached, each))
        # For a user, `_beside` has already covered the agent's own memory.
        elif each.memory.end_user_id or not asked.memory.end_user_id:
            searches.append((_in_memory, each))
    searches += product((_held, _rejected, _dropped, _removed), memories)
    if any(each is asked for each in memories):
        searches += [(find, asked) for find in (_in_instructions, _in_buffers, _left_buffers)]
    found = [
        replace(answer, agent=answer.agent or agent)
        for find, agent in searches
        for answer in islice(find(agent, matches), _MOST_OF_A_KIND)
    ]
    found.sort(key=lambda answer: answer.fate not in _LEFT_OUT)
    rejected = {answer.text for answer in found if answer.fate is Fate.REJECTED}
    return [answer for answer in found if not (answer.fate is Fate.REMOVED and answer.text in rejected)]


def _in_memory(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    snapshot = agent.snapshot
    cut = snapshot.cut(snapshot.text)
    dropped = set(cut.dropped_lines)
    latest = activity.entries(agent).filter(kind=Happening.PROMPT, version=snapshot.version).first()
    left_out = dropped.union(cut.ignored_lines)
    found = sorted(matching_lines(snapshot.text, matches), key=lambda each: each[0] not in left_out)
    found = found[:_MOST_OF_A_KIND]
    written = split_lines(snapshot.text)
    since = _cut_since(agent, {written[number - 1] for number, _ in found if number in dropped})
    unshared = replace(snapshot, config=replace(snapshot.config, shared=()))
    dropped_anyway = set(unshared.cut(snapshot.text).dropped_lines) if snapshot.config.shared else dropped
    recalled = _recalled(agent, found)
    for number, line in found:
        if number in recalled:
            yield recalled[number]
        elif not snapshot.injected and not latest:
            yield Trace(Fate.NOT_INJECTED, line, number=number)
        elif number in cut.ignored_lines:
            yield Trace(Fate.IGNORED, line, number=number)
        elif number in dropped and number not in dropped_anyway:
            names = tuple(each.part.shared for each in snapshot.beside if each.part.shared and each.part.text)
            yield Trace(Fate.BELOW_CUT, line, number=number, pushed_out_by=names)
        elif number in dropped:
            yield Trace(Fate.BELOW_CUT, line, number=number, version=since.get(written[number - 1]))
        elif latest and any(first <= number <= last for first, last in latest.dropped):
            # The caller asked for a smaller budget.
            yield Trace(Fate.BELOW_CUT, line, number=number, entry=latest)
        elif agent.record.is_shared:  # whether it is delivered differs from one prompt to the next
            yield Trace(Fate.SHARED, line, number=number)
        else:
            yield Trace(Fate.DELIVERED, line, number=number, served_at=latest.created_at if latest else None)


def _beside(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    """Search the read-only memories in the agent's prompt, as a prompt with no message has them."""
    readable = shared_memories.readable(agent.actor)
    found = []
    for part, cut in _sources(agent).read_only_memories():
        fates = dict.fromkeys(cut.dropped_lines, Fate.BELOW_CUT) | dict.fromkeys(
            cut.ignored_lines, Fate.EXPIRED
        )
        text = part.text
        if part.shared and not readable.filter(folder=part.shared).exists():
            # With no role on it, a person may see only the lines that the agent gets.
            numbered = enumerate(split_lines(text), 1)
            text = "\n".join("" if number in fates else line for number, line in numbered)
        for number, line in matching_lines(text, matches):
            found.append(Trace(fates.get(number, Fate.DELIVERED), line, number=number, part=part))
    yield from sorted(found, key=lambda answer: answer.fate not in _LEFT_OUT)


def _detached(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    for number, line in matching_lines(agent.snapshot.text, matches):
        yield Trace(Fate.DETACHED, line, number=number)


def _in_instructions(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    for source in _sources(agent).instructions():
        if source.is_personal and not access.is_admin(agent.actor):
            continue
        for number, line in matching_lines(source.text, matches):
            yield Trace(Fate.INSTRUCTIONS, line, number=number, place=source.title)


def _recalled(agent: OpenAgent, found: list[tuple[int, str]]) -> dict[int, Trace]:
    """Traces for the lines that have expired, and for those whose last prompt used recall."""
    snapshot = agent.snapshot
    if not found or not snapshot.runtime.documented:
        return {}
    expired = expiry.left_out(snapshot.text) if snapshot.view is View.STANDARD else set()
    served = recall_log.deliveries(agent, snapshot.text, [number for number, _ in found])
    traces = {}
    for number, line in found:
        past = served.get(number)
        if number - 1 in expired:
            traces[number] = Trace(Fate.EXPIRED, line, number=number)
        elif past and past.latest.chosen is not None:
            fate = Fate.CHOSEN if past.delivered == past.latest else Fate.NOT_CHOSEN
            served_at = past.delivered.created_at if past.delivered else None
            traces[number] = Trace(fate, line, number=number, entry=past.latest, served_at=served_at)
    return traces


def _cut_since(agent: OpenAgent, cut_lines: set[str]) -> dict[str, Version]:
    """For each line, the version since which it has always been left out.

    A line gets no entry if no version left it out, which means that the limit was lowered since.
    """
    since: dict[str, Version] = {}
    if not cut_lines:
        return since
    for version in history.versions(agent)[:_VERSIONS_SEARCHED]:
        if not (cut_lines := cut_lines & _dropped_by(agent, version)):
            break
        since |= dict.fromkeys(cut_lines, version)
    return since


def _dropped_by(agent: OpenAgent, version: Version) -> set[str]:
    text = write_path.known_text(agent, version.text_id) or ""  # `version.text` would keep every text in RAM
    budget = max(1, budget_for(version.token_limit)) if agent.snapshot.runtime.documented else None
    if budget and agent.snapshot.is_divided:  # the version's limit is that of its part of the agent's limit
        cut = fitting.delivered(
            text, budget, agent.snapshot.counter, heading=agent.snapshot.parts("")[-1].label
        )
    else:
        cut = agent.snapshot.with_limit(version.token_limit).cut(text, budget)
    written = split_lines(text)
    return {written[number - 1] for number in cut.dropped_lines}


def _held(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    for proposal in agent.memory.proposals.filter(status=ProposalStatus.PENDING).iterator():
        yield from (Trace(Fate.HELD, line, proposal=proposal) for line in _added(proposal, matches))


def _added(change: Proposal | Revision, matches: Matcher) -> list[str]:
    added = "\n".join(diff(change.base, change.content).added_lines())
    return [line for _, line in islice(matching_lines(added, matches), _MOST_OF_A_KIND)]


def _rejected(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    found = (each for each in agent.memory.rejections.filter(removal=False).iterator() if matches(each.text))
    return (Trace(Fate.REJECTED, each.text, rejection=each) for each in found)


def _dropped(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    found = (each for each in agent.memory.threads.exclude(dropped="").iterator() if matches(each.dropped))
    return (Trace(Fate.DROPPED, each.dropped, thread=each) for each in found)


def _removed(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    found = (line for line in lines.removed(agent.memory).iterator() if matches(line.text))
    return (Trace(Fate.REMOVED, line.text, line=line) for line in found)


def _only_in_history(memories: list[OpenAgent], phrase: Phrase, matches: Matcher) -> list[Trace]:
    """Search for what the removed lines lack: headings, earlier wordings, and what was only proposed."""
    found = []
    for agent in memories:
        for version in islice(_versions_with(agent, phrase), _VERSIONS_SEARCHED):
            text = write_path.known_text(agent, version.text_id) or ""
            if had := list(islice(matching_lines(text, matches), _MOST_OF_A_KIND)):
                went_in = history.versions(agent).filter(number__gt=version.number).last()
                found += [Trace(Fate.WAS_THERE, line, agent, version=went_in) for _, line in had if went_in]
                break
        else:
            found += islice(_once_proposed(agent, phrase, matches), _MOST_OF_A_KIND)
    return found


def _once_proposed(agent: OpenAgent, phrase: Phrase, matches: Matcher) -> Iterator[Trace]:
    keys = _texts_with(agent, phrase)
    for proposal in agent.memory.proposals.order_by("-pk").prefetch_related("revisions") if keys else ():
        changes: list[Proposal | Revision] = [proposal, *proposal.revisions.all()]
        added = {line for each in changes if each.content_text_id in keys for line in _added(each, matches)}
        yield from (Trace(Fate.PROPOSED, line, agent, proposal=proposal) for line in sorted(added))


def _in_buffers(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    for row in _sources(agent).buffers().exclude(items=[]).order_by("-used_at").iterator():
        for content in filter(matches, (item["content"] for item in row.items)):
            holder = _at(agent, row.end_user)
            is_live = any(item.content == content for item in buffers.load(holder, row.session).buffer.items)
            yield Trace(Fate.IN_BUFFER if is_live else Fate.LEFT_BUFFER, content, holder, session=row.session)


def _left_buffers(agent: OpenAgent, matches: Matcher) -> Iterator[Trace]:
    for entry in _departures(_sources(agent))[:_DEPARTURES_SEARCHED].iterator():
        if matches(entry.text):
            yield Trace(Fate.LEFT_BUFFER, entry.text, _at(agent, entry.end_user), entry=entry)


def _departures(sources: PromptSources) -> QuerySet[Activity]:
    kinds = (Happening.EVICTED, Happening.EXPIRED, Happening.REMOVED)
    return Activity.objects.filter(sources.scope, kind__in=kinds).order_by("-pk")


def _at(agent: OpenAgent, user: EndUser | None) -> OpenAgent:
    return open_agents.at_user(agent, user.name) if user else agent
