"""Purges a leaked secret or a personal fact from the files and from everything that is stored."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from django.core.cache import cache
from django.db.models import Q, QuerySet

from memory.core import caches
from memory.core.errors import InvalidInput, NotFound, WunderlandError
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.findings.secrets import below_labels, secret_in
from memory.core.markdown.outline import outline
from memory.core.markdown.phrases import replaced
from memory.core.messages import plural
from memory.core.recall import vector_store
from memory.core.text import PURGED, accept, folded
from memory.models import Action, ProposalStatus, Purge, Source, Version
from memory.services import access, audit, database_copies, decisions_file, purged_text, transactions
from memory.services.access import Actor, OpenAgent
from memory.services.agents import fleet, open_agents
from memory.services.index import assessment, scan
from memory.services.oversight import (
    purge_columns,
    purge_machines,
    purge_proof,
    purge_rows,
    purge_texts,
    search,
    vacuum,
)
from memory.services.oversight.purge_digests import Digests, Scrub
from memory.services.oversight.purge_rows import SHORTEST
from memory.services.writes import write_path
from memory.services.writes.request import Clearance, Transform, WriteRequest

_MASK = "••••"
_FILES_SHOWN = 20
_MOST_PROBLEMS = 50
_MOST_ROUNDS = 5
_UNPROVEN = "The purge is under way, or was cut short. If this stays, purge again."


@dataclass(frozen=True)
class PurgeState:
    """A purge as it stands now."""

    purge: Purge
    machines: list[str]  # the machines that have not received the purge

    @classmethod
    def of(cls, purge: Purge) -> "PurgeState":
        return cls(purge, purge_machines.still_behind(purge))

    @property
    def complete(self) -> bool:
        return self.purge.compacted and not (self.purge.problems or self.purge.came_back or self.machines)

    @property
    def obstacle(self) -> str:
        """Why the database's files could not be rewritten."""
        return "" if self.purge.compacted else vacuum.obstacle()


@dataclass(frozen=True)
class PurgePreview:
    phrase: str
    files: int
    rows: int  # versions, proposals, comments and the like
    hits: list[tuple[Version, list[tuple[int, str]]]]  # the first few files, with their lines
    remaining: list[str]  # where the text would stay, and what cannot be searched


def past(actor: Actor) -> QuerySet[Purge]:
    access.require_admin(actor)
    fleet.catch_up(actor)  # an outside edit may have brought a text back
    return Purge.objects.order_by("-pk")


def preview(actor: Actor, phrase: str) -> PurgePreview:
    """What a purge would change. It changes nothing."""
    access.require_admin(actor)
    phrase, scrub = _checked(phrase)
    fleet.catch_up_fully()
    current = search.versions_with(actor, phrase)
    rows = purge_rows.count(scrub)
    hits = [(version, search.lines_with(version, phrase)) for version in current[:_FILES_SHOWN]]
    in_names = purge_proof.in_database(phrase, (), purge_columns.NAMES)
    remaining = _capped([*in_names, *purge_proof.in_files(phrase, is_preview=True)])
    return PurgePreview(phrase, current.count(), rows, hits, remaining)


def secret_behind(agent: OpenAgent, finding_key: str) -> str:
    """The unmasked credential that a finding is about."""
    pending = agent.memory.proposals.filter(status=ProposalStatus.PENDING)
    for text in (agent.snapshot.text, *(proposal.content for proposal in pending)):
        shape = outline(text)
        within_lines = (secret for _, secret in filter(None, map(secret_in, shape.lines)))
        for secret in (*within_lines, *below_labels(shape).values()):
            if Finding.about(FindingKind.SECRET, None, secret, "").key == finding_key:
                return secret
    raise NotFound("That secret is no longer in the memory. To purge it from the history, type it in.")


def purge(actor: Actor, phrase: str) -> Purge:
    access.require_admin(actor)
    phrase, scrub = _checked(phrase)
    # The fingerprint comes first, so that nothing can write the text back while the rest runs.
    done = Purge.objects.create(
        author=actor.name,
        fingerprint=purged_text.fingerprint_of(phrase),
        length=len(folded(phrase)),
        problems=[_UNPROVEN],
    )
    return _carry_out(actor, done, phrase, scrub)


def repeat(actor: Actor, phrase: str) -> Purge:
    """Run the last purge of this text again, as is needed after a restore."""
    access.require_admin(actor)
    phrase, scrub = _checked(phrase)
    done = Purge.objects.filter(fingerprint=purged_text.fingerprint_of(phrase)).latest("pk")
    done.files = done.rows = 0
    done.problems = [_UNPROVEN]
    done.compacted = False
    done.save()
    return _carry_out(actor, done, phrase, scrub)


def _carry_out(actor: Actor, done: Purge, phrase: str, scrub: Scrub) -> Purge:
    decisions_file.refresh()
    # Keep waiting for the machines that an earlier purge of this text waits for. The history no longer shows
    # which ones had it.
    previous = Purge.objects.filter(fingerprint=done.fingerprint).exclude(pk=done.pk).last()
    done.awaited = list(previous.awaited) if previous else []
    digests = Digests(phrase, scrub)
    agents: set[int] = set()
    problems: list[str] = []
    on_machines: list[str] = []  # problems about rules on machines, where only our copy was changed
    # A concurrent call may store the text or a digest again, so repeat until the result is stable.
    for round_number in range(_MOST_ROUNDS):
        earlier, problems = problems, list(_scrub_files(actor, done, scrub, on_machines))
        agents |= purge_rows.agents_with(scrub)
        _scrub_rows(actor, done, phrase, scrub, digests, agents, is_first=round_number == 0)
        Purge.objects.filter(fingerprint=done.fingerprint).update(came_back=False)  # the search below decides
        in_files = purge_proof.in_files(phrase)
        problems += [*purge_proof.in_database(phrase, digests.successors), *on_machines, *in_files]
        if problems in ([], earlier):
            break
    return conclude(done, _capped(problems))


def _capped(problems: list[str]) -> list[str]:
    if len(problems) <= _MOST_PROBLEMS:
        return problems
    return [*problems[:_MOST_PROBLEMS], f"And {plural(len(problems) - _MOST_PROBLEMS, 'more place')}."]


def _scrub_rows(
    actor: Actor, done: Purge, phrase: str, scrub: Scrub, digests: Digests, agents: set[int], is_first: bool
) -> None:
    purge_rows.add_digests(digests, scrub)
    texts = set(purge_texts.holders(scrub).digests)
    touched = {memory for memory, text in Version.objects.values_list("memory", "text_id") if text in texts}
    rows, awaited = done.rows, done.awaited

    def scrub_and_record() -> None:
        purge_rows.overtake_calls(agents)
        done.awaited = purge_machines.awaited(texts) + awaited
        done.rows = rows + purge_rows.scrub_all(phrase, scrub, digests, done.created_at)
        done.save()
        if is_first or done.rows > rows:
            counts = f"{plural(done.files, 'file')}, {plural(done.rows, 'row')}"
            audit.record(actor.name, Action.PURGE, f"Purge {done.pk}: {counts}")

    transactions.retried(scrub_and_record)
    # Reassess the memories, since the purge removed findings and flags that rank the inbox.
    for memory in fleet.visible_memories(actor):
        if memory.pk in touched:
            with suppress(WunderlandError):  # `purge_proof` reports a memory that cannot be opened
                agent = open_agents.open_memory(memory, actor)
                with assessment.reassessing(agent.memory, agent.snapshot):
                    pass


def conclude(done: Purge, problems: Iterable[str]) -> Purge:
    """End a purge or an erasure: store its problems, and clear RAM, vectors and the database's files."""
    # A name or a path may have purged text.
    stored = [
        purged_text.scrubbed(each) for each in (*problems, *database_copies.forget(), *vector_store.forget())
    ]
    # Earlier purges of this text get the new problems too, since everything was just searched again.
    same = Q(fingerprint=done.fingerprint) if done.fingerprint else Q(pk=done.pk)
    Purge.objects.filter(same).update(problems=stored)
    decisions_file.refresh()
    caches.forget()
    re.purge()  # the cache of compiled patterns has the text
    cache.clear()
    compact_files()
    return Purge.objects.get(pk=done.pk)


def compact(actor: Actor) -> bool:
    access.require_admin(actor)
    return compact_files()


def compact_files() -> bool:
    """Vacuum the database if a purge or erasure needs it. On False, `vacuum.obstacle` says why it failed."""
    ended = Purge.objects.exclude(problems=[_UNPROVEN])  # a running purge will still change rows
    waiting = list(ended.filter(compacted=False).values_list("pk", flat=True))
    if waiting and not vacuum.compact():
        return False
    Purge.objects.filter(pk__in=waiting).update(compacted=True)
    return True


def allow_again(actor: Actor, purge_id: int) -> None:
    """Stop refusing the text. What the purge replaced stays replaced."""
    if done := past(actor).filter(pk=purge_id).exclude(fingerprint="").first():
        Purge.objects.filter(fingerprint=done.fingerprint).update(fingerprint="")
        audit.record(actor.name, Action.PURGE, f"Allowed the text of {done} again")
    decisions_file.refresh()


def _checked(phrase: str) -> tuple[str, Scrub]:
    phrase = accept(phrase, "The text").strip()
    if not SHORTEST <= len(phrase) <= 4000 or "\n" in phrase or phrase.lower() in PURGED:
        raise InvalidInput(
            f"Give one line of {SHORTEST} to 4,000 characters. Purge a longer text line by line."
        )
    if _MASK in phrase:
        raise InvalidInput(
            "That text is a masked secret, and not the secret itself. Press Purge on its finding, or copy "
            "the secret from the editor."
        )
    return phrase, partial(replaced, phrase, PURGED)


def _scrub_files(actor: Actor, done: Purge, scrub: Scrub, on_machines: list[str]) -> Iterator[str]:
    """Remove the text from the files, and yield a problem for each that could not be changed."""
    scan.scan()
    scan.all_users()
    for memory in fleet.visible_memories(actor).filter(has_file=True).select_related("head__stored_text"):
        known = memory.head.text.content if memory.head else ""
        if scrub(known) == known and not memory.problem:
            continue
        if memory.is_rules and not memory.agent.machine:
            continue  # `purge_proof` reports it
        try:
            agent = open_agents.open_memory(memory, replace(actor, source=Source.PURGE))
            snapshot = agent.snapshot
            if snapshot.has_file and not snapshot.error and scrub(snapshot.text) != snapshot.text:
                request = WriteRequest(Transform(scrub), "Purged", clearance=Clearance.OVERRIDING)
                write_path.write(agent, request)
                if memory.is_rules:
                    on_machines.append(purge_proof.in_rules(snapshot.location))
                else:
                    done.files += 1
        except WunderlandError as error:
            yield f"{memory} could not be changed. {error}"
