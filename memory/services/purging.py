"""Taking a leaked secret or a personal fact out of the files and out of everything stored."""

from collections.abc import Callable
from typing import Any

from django.db import OperationalError, connection, transaction
from django.db.models import Model, QuerySet

from memory import models
from memory.core.errors import InvalidInput, WunderlandError
from memory.core.phrasing import plural
from memory.core.text import accept, folded, pattern_for, version_of
from memory.models import Action, Purge, Text
from memory.services import access, agents, audit, fingerprints, fleet, lines, scanning, writing
from memory.services.access import Actor
from memory.services.gate import Clearance

MARK = "[purged]"
SHORTEST = 6

# Every field that can hold text from a memory, a buffer, or a person writing about them.
HOLDERS: dict[type[Model], tuple[str, ...]] = {
    models.Activity: ("text",),
    models.AgentRecord: ("stored_findings",),
    models.Caller: ("seen",),
    models.Comment: ("text",),
    models.Flag: ("stored_finding",),
    models.Intent: ("content", "note"),
    models.Line: ("text", "section"),
    models.LiveBuffer: ("items", "evicted", "expired"),
    models.Proposal: ("base", "content", "note", "reason", "stored_findings"),
    models.Rejection: ("text", "reason"),
    models.Thread: ("line",),
    models.Version: ("note",),
}
_TEXT_KEYS = ("content", "tags", "message")  # within the JSON fields

_Scrub = Callable[[str], str]


def past(actor: Actor) -> QuerySet[Purge]:
    access.require_admin(actor)
    return Purge.objects.order_by("-pk")


def purge(actor: Actor, phrase: str) -> Purge:
    access.require_admin(actor)
    phrase = accept(phrase, "The text").strip()
    if not SHORTEST <= len(phrase) <= 4000 or "\n" in phrase or phrase.lower() in MARK:
        raise InvalidInput(
            f"Give one line of {SHORTEST} to 4,000 characters. Purge a longer text line by line."
        )
    pattern = pattern_for(phrase)

    def scrub(text: str) -> str:
        return pattern.sub(MARK, text)

    # The fingerprint comes first, so that nothing can write the text back while the rest runs.
    done = Purge.objects.create(
        author=actor.name, fingerprint=fingerprints.of(phrase), length=len(folded(phrase))
    )
    _scrub_files(actor, done, scrub)
    with transaction.atomic():
        done.rows = _scrub_history(done, scrub) + sum(
            _scrub_rows(model, names, scrub) for model, names in HOLDERS.items()
        )
        models.Activity.objects.filter(kind=models.Happening.ERROR).delete()  # they quote lines in part
        if Text.objects.filter(folded__contains=folded(phrase)).exists():
            done.problems.append("Search still finds it in another spelling. Copy that one from the history.")
        done.save()
        audit.record(
            actor.name,
            Action.PURGE,
            f"Purge {done.pk}: {plural(done.files, 'file')}, {plural(done.rows, 'row')}",
        )
    compact(actor)
    return Purge.objects.get(pk=done.pk)


def compact(actor: Actor) -> bool:
    """Rewrite SQLite's files, whose free pages and log have the old bytes. A reader can prevent that."""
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


def _scrub_files(actor: Actor, done: Purge, scrub: _Scrub) -> None:
    scanning.scan()
    for record in fleet.under_roots().filter(gone=False).select_related("head__text"):
        known = record.head.text.content if record.head else ""
        if scrub(known) == known and not record.problem:
            continue
        try:
            agent = agents.open_record(record, actor)
            if agent.snapshot.has_file and scrub(agent.snapshot.text) != agent.snapshot.text:
                writing.change(
                    agent, lambda now: scrub(now.snapshot.text), note="Purged", clearance=Clearance.OVERRIDING
                )
                done.files += 1
        except WunderlandError as error:
            done.problems.append(f"{record.agent_id}: {error}")


def _scrub_history(done: Purge, scrub: _Scrub) -> int:
    """A text is named by its digest, so each version moves to a new one."""
    changed = [text.pk for text in Text.objects.iterator() if scrub(text.content) != text.content]
    reworded: set[tuple[str, str]] = set()
    for old in changed:
        before = Text.objects.get(pk=old).content
        content = scrub(before)
        reworded |= {(line, scrub(line)) for line in before.split("\n") if scrub(line) != line}
        new, _ = Text.objects.get_or_create(
            pk=version_of(content), defaults={"content": content, "folded": folded(content)}
        )
        models.Version.objects.filter(text_id=old).update(text=new)
        models.Activity.objects.filter(version=old).update(version=new.pk)
        Text.objects.filter(pk=old).delete()
    for line, scrubbed in reworded:
        lines.reword(line, scrubbed, done.created_at)
    return len(changed)


def _scrub_rows(model: type[Model], names: tuple[str, ...], scrub: _Scrub) -> int:
    rows = model._default_manager
    changed = [
        row["pk"]
        for row in rows.values("pk", *names).iterator()
        if any(_clean(row[n], scrub) != row[n] for n in names)
    ]
    for pk in changed:
        for row in rows.select_for_update().filter(pk=pk).values(*names):
            rows.filter(pk=pk).update(**{name: _clean(value, scrub) for name, value in row.items()})
    return len(changed)


def _clean(value: Any, scrub: _Scrub) -> Any:
    if isinstance(value, list):
        return [_clean(each, scrub) for each in value]
    if isinstance(value, dict):
        return {key: _clean(each, scrub) if key in _TEXT_KEYS else each for key, each in value.items()}
    return scrub(value) if isinstance(value, str) else value
