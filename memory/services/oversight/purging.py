"""Taking a leaked secret or a personal fact out of the files and out of everything stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import OperationalError, connection, transaction
from django.db.models import Model, QuerySet

from memory import models
from memory.core import caches
from memory.core.errors import InvalidInput, NotFound, WunderlandError
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.findings.secrets import secret_in
from memory.core.markdown.layout import Layout
from memory.core.markdown.outline import outline
from memory.core.messages import plural
from memory.core.text import accept, folded, pattern_for, split_lines, version_of
from memory.core.writes.changes import Edit
from memory.models import Action, ProposalStatus, Purge, Text, Version
from memory.services import access, audit, purged_text
from memory.services.access import Actor, OpenAgent
from memory.services.agents import fleet, opening
from memory.services.index import lines, scanning
from memory.services.oversight import search
from memory.services.purged_text import MARK
from memory.services.writes import writing
from memory.services.writes.request import Clearance, WriteRequest

SHORTEST = 6

_MASK = "••••"
_AGENTS_SHOWN = 20

# What a purge reaches, besides the memory files and the texts of their versions: every field that can hold
# text from a memory or a buffer, or from a person writing about them.
HOLDERS: dict[type[Model], tuple[str, ...]] = {
    models.Activity: ("text",),
    models.Caller: ("seen",),
    models.Comment: ("text",),
    models.Flag: ("stored_finding",),
    models.Intent: ("content", "note", "reply", "reason", "rejected_lines", "accepted_lines", "kept_lines"),
    models.Line: ("text", "section"),
    models.LiveBuffer: ("items", "evicted", "expired"),
    models.MemoryRecord: ("accepted_text", "stored_findings"),
    models.Proposal: ("base", "content", "note", "reason", "stored_findings"),
    models.Rejection: ("text", "reason"),
    models.Revision: ("base", "content", "note"),
    models.SyncConflict: ("base", "mine", "theirs"),
    models.Thread: ("line", "dropped"),
    models.Version: ("note",),
}
_TEXT_KEYS = ("content", "tags", "message", "copies", "text", "made_from")  # within the JSON fields

Scrub = Callable[[str], str]


@dataclass(frozen=True)
class PurgePreview:
    phrase: str
    files: int
    rows: int  # versions, proposals, comments and the like
    hits: list[tuple[Version, list[tuple[int, str]]]]  # the first few files, with their lines


@dataclass(frozen=True)
class _ScrubFile(Edit):
    scrub: Scrub

    def edit(self, text: str, layout: Layout) -> str:
        return self.scrub(text)


def past(actor: Actor) -> QuerySet[Purge]:
    access.require_admin(actor)
    return Purge.objects.order_by("-pk")


def preview(actor: Actor, phrase: str) -> PurgePreview:
    """What a purge would change. It changes nothing."""
    access.require_admin(actor)
    phrase, scrub = _checked(phrase)
    current = search.versions_with(actor, phrase)
    rows = len(_texts_with(scrub)) + sum(len(_rows_with(model, scrub)) for model in HOLDERS)
    hits = [(version, search.lines_with(version, phrase)) for version in current[:_AGENTS_SHOWN]]
    return PurgePreview(phrase, current.count(), rows, hits)


def secret_behind(agent: OpenAgent, finding_key: str) -> str:
    """The credential that a finding is about, which lists show only masked."""
    pending = agent.memory.proposals.filter(status=ProposalStatus.PENDING).values_list("content", flat=True)
    for text in (agent.snapshot.text, *pending):
        for _, secret in filter(None, map(secret_in, split_lines(text))):
            if Finding.about(FindingKind.SECRET, None, secret, "").key == finding_key:
                return secret
    raise NotFound("That secret is no longer in the memory. To purge it from the history, type it in.")


def purge(actor: Actor, phrase: str) -> Purge:
    access.require_admin(actor)
    phrase, scrub = _checked(phrase)
    # The fingerprint comes first, so that nothing can write the text back while the rest runs.
    done = Purge.objects.create(
        author=actor.name, fingerprint=purged_text.fingerprint_of(phrase), length=len(folded(phrase))
    )
    _scrub_files(actor, done, scrub)
    with transaction.atomic():
        done.rows = _scrub_history(done, scrub) + sum(_scrub_rows(model, scrub) for model in HOLDERS)
        models.Activity.objects.filter(kind=models.Happening.ERROR).delete()  # they may quote part of it
        if Text.objects.filter(folded__contains=folded(phrase)).exists():
            done.problems.append("Search still finds it in another spelling. Copy that one from the history.")
        done.save()
        audit.record(
            actor.name,
            Action.PURGE,
            f"Purge {done.pk}: {plural(done.files, 'file')}, {plural(done.rows, 'row')}",
        )
    caches.forget()
    compact(actor)
    return Purge.objects.get(pk=done.pk)


def compact(actor: Actor) -> bool:
    """Rewrite SQLite's files, whose free pages and log still have the text. False if a reader prevents it."""
    waiting = list(past(actor).filter(compacted=False).values_list("pk", flat=True))
    if connection.vendor == "sqlite":
        try:
            with connection.cursor() as cursor:
                cursor.execute("VACUUM")
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                if cursor.fetchone()[0]:
                    return False
        except OperationalError:
            return False
    Purge.objects.filter(pk__in=waiting).update(compacted=True)
    return True


def allow_again(actor: Actor, purge_id: int) -> None:
    """Stop refusing the text. What the purge replaced stays replaced."""
    for done in past(actor).filter(pk=purge_id).exclude(fingerprint=""):
        Purge.objects.filter(fingerprint=done.fingerprint).update(fingerprint="")
        audit.record(actor.name, Action.PURGE, f"Allowed the text of {done} again")


def _checked(phrase: str) -> tuple[str, Scrub]:
    phrase = accept(phrase, "The text").strip()
    if not SHORTEST <= len(phrase) <= 4000 or "\n" in phrase or phrase.lower() in MARK:
        raise InvalidInput(
            f"Give one line of {SHORTEST} to 4,000 characters. Purge a longer text line by line."
        )
    if _MASK in phrase:
        raise InvalidInput(
            "That is a secret as lists mask it. Press Purge on its finding, or copy it from the editor."
        )
    return phrase, partial(pattern_for(phrase).sub, MARK)


def _scrub_files(actor: Actor, done: Purge, scrub: Scrub) -> None:
    scanning.scan()
    for memory in fleet.visible_memories(actor).filter(has_file=True).select_related("head__text"):
        known = memory.head.text.content if memory.head else ""
        if scrub(known) == known and not memory.problem:
            continue
        try:
            agent = opening.open_memory(memory, actor)
            if agent.snapshot.has_file and scrub(agent.snapshot.text) != agent.snapshot.text:
                writing.write(
                    agent, WriteRequest(_ScrubFile(scrub), "Purged", clearance=Clearance.OVERRIDING)
                )
                done.files += 1
        except WunderlandError as error:
            done.problems.append(f"{memory}: {error}")


def _scrub_history(done: Purge, scrub: Scrub) -> int:
    """A text's primary key is its digest, so a scrubbed text is a new row, to which its versions move."""
    changed = _texts_with(scrub)
    rekeyed: set[tuple[str, str]] = set()
    for old in changed:
        before = Text.objects.get(pk=old).content
        content = scrub(before)
        old_keys, new_keys = outline(before).fact_keys, outline(content).fact_keys
        rekeyed |= {
            (key, new_keys[index]) for index, key in old_keys.items() if new_keys.get(index, key) != key
        }
        new, _ = Text.objects.get_or_create(
            pk=version_of(content), defaults={"content": content, "folded": folded(content)}
        )
        models.Version.objects.filter(text_id=old).update(text=new)
        models.Activity.objects.filter(version=old).update(version=new.pk)
        Text.objects.filter(pk=old).delete()
    for old_key, new_key in rekeyed:
        lines.rekey(old_key, new_key, done.created_at)
    return len(changed)


def _scrub_rows(model: type[Model], scrub: Scrub) -> int:
    rows = model._default_manager
    changed = _rows_with(model, scrub)
    for pk in changed:
        for row in rows.select_for_update().filter(pk=pk).values(*HOLDERS[model]):
            rows.filter(pk=pk).update(**{name: _scrubbed(value, scrub) for name, value in row.items()})
    return len(changed)


def _texts_with(scrub: Scrub) -> list[str]:
    """The keys of the texts that `scrub` would change."""
    texts = Text.objects.values_list("pk", "content").iterator(100)
    return [key for key, content in texts if scrub(content) != content]


def _rows_with(model: type[Model], scrub: Scrub) -> list[int]:
    names = HOLDERS[model]
    rows = model._default_manager.values("pk", *names).iterator()
    return [row["pk"] for row in rows if any(_scrubbed(row[name], scrub) != row[name] for name in names)]


def _scrubbed(value: Any, scrub: Scrub) -> Any:
    if isinstance(value, list):
        return [_scrubbed(each, scrub) for each in value]
    if isinstance(value, dict):
        return {key: _scrubbed(each, scrub) if key in _TEXT_KEYS else each for key, each in value.items()}
    return scrub(value) if isinstance(value, str) else value
