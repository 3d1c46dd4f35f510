"""Reapplies to a backup's database the decisions that were made after the backup.

This runs before that database is loaded, so the old tokens, policies and users are never live. Only decisions
that take something away are reapplied. An account, role or token that was added since is lost, just as an
edit is.

If the backup lacks a token that was revoked or a user who was erased, that is noted in its audit log, since
another backup that is restored later may have them.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import F, Model
from django.utils import timezone

from memory.core.errors import WunderlandError
from memory.core.messages import plural
from memory.core.recall import vector_store
from memory.core.store.catalog import Catalog
from memory.core.store.location import Location
from memory.core.writes.policy import is_stricter
from memory.models import (
    Action,
    AgentRecord,
    AuditEntry,
    Defaults,
    Erased,
    Grant,
    Label,
    Machine,
    Purge,
    Token,
    User,
    Version,
)
from memory.services import audit, database_copies, purged_text
from memory.services.access import Actor
from memory.services.oversight import erasure, purge_columns, purges

_MOST_NAMED = 10
_UNFINISHED = "A restore that was cut short may have brought it back. Restore that backup again."
# Prefixes of `about` in an entry that is carried over. A token's hash or a `_Trace` follows.
_REVOKED = "revoked "
_FIRST_LOGGED = "first logged "
# For each table that gives access: the fields that identify a row, and how the report describes one.
_RIGHTS: dict[type[Model], tuple[tuple[str, ...], str]] = {
    Grant: (("user", "group__name", "role", "agent", "label__name"), "{0}"),
    User.groups.through: (("user", "group__name"), "{0.user} is in group {0.group}"),
    User.provided_groups.through: (("user", "group__name"), "{0.user} is in group {0.group}"),
    AgentRecord.labels.through: (("agentrecord", "label__name"), "{0.agentrecord} has label {0.label}"),
}


@dataclass(frozen=True)
class Moment:
    """A point in one installation's history, identified by its audit log."""

    began: datetime | None  # when its owner's account was made
    last_logged: datetime | None  # erasures do not count, since a restore logs them again

    @classmethod
    def read(cls) -> "Moment":
        log = AuditEntry.objects.exclude(action=Action.ERASE).order_by("pk")
        return cls(_began(), log.values_list("created_at", flat=True).last())

    def is_of_this_installation(self) -> bool:
        return self.began in (None, _began())

    def has_passed(self) -> bool:
        """Whether the connected database has been through this point, and so descends from the backup."""
        if not self.is_of_this_installation():
            return False
        log = AuditEntry.objects.all()
        if self.last_logged is None or log.filter(created_at=self.last_logged).exists():
            return True
        return (
            log.filter(action=Action.PRUNE).exists()
            and not log.filter(created_at__lt=self.last_logged).exists()
        )


class _Trace(NamedTuple):
    """The first audit entry about a user or an agent. Databases that share it use the same id for them."""

    record_id: int
    created_at: datetime


@dataclass(frozen=True)
class InForce:
    """The tokens, roles, policies, purges and erasures of the database that is about to be replaced."""

    descends_from_backup: bool  # if so, equal ids mean the same row, and a missing row was deleted
    same_installation: bool
    tokens: dict[str, Token]  # by hash
    revoked: set[str]  # hashes, including those of tokens that an earlier restore removed
    machines: set[str]
    people: dict[int, User]
    rights: dict[type[Model], set[tuple[Any, ...]]]
    policies: dict[Path, str]  # by folder
    default_policy: str
    weekly_labels: set[str]  # labels whose agents a language model tidies each week
    folders: dict[tuple[int, datetime | None], Path]
    purges: list[Purge]
    erasures: list[tuple[AuditEntry, _Trace | None]]

    @classmethod
    def read(cls, archived: Moment) -> "InForce":
        tokens = Token.objects.select_related("agent", "user", "machine")
        policies = AgentRecord.objects.values_list("root", "folder", "policy")
        carried_over = AuditEntry.objects.filter(action=Action.TOKEN, about__startswith=_REVOKED)
        erasures = AuditEntry.objects.filter(action=Action.ERASE).order_by("pk")
        return cls(
            descends_from_backup=archived.has_passed(),
            same_installation=archived.is_of_this_installation(),
            tokens={each.token_hash: each for each in tokens},
            revoked={each.token_hash for each in tokens if each.revoked_at}
            | {each.about.removeprefix(_REVOKED) for each in carried_over},
            machines=set(Machine.objects.values_list("name", flat=True)),
            people=User.objects.in_bulk(),
            rights={
                model: set(model._default_manager.values_list(*keys)) for model, (keys, _) in _RIGHTS.items()
            },
            policies={Path(root, folder): policy for root, folder, policy in policies},
            default_policy=Defaults.current_policy(),
            weekly_labels=set(Label.objects.filter(tidies_weekly=True).values_list("name", flat=True)),
            folders=_folders(),
            purges=list(Purge.objects.filter(erased="")),
            erasures=[(each, _trace_of(each)) for each in erasures],
        )


@dataclass
class Repeated:
    """What was reapplied to the backup's database, and which of its files are renamed or left out."""

    messages: list[str] = field(default_factory=list)
    renamed: dict[Path, Path] = field(default_factory=dict)  # by the archive's folder
    erased: set[tuple[Path, str | None]] = field(default_factory=set)  # a folder, and one memory or all


@transaction.atomic
def repeat(now: InForce) -> Repeated:
    """Reapply the decisions in `now`. The models must be connected to the backup's database."""
    done = Repeated()
    done.messages += _erase(now, done)
    done.messages += _follow_renames(now, done)
    done.messages += _revoke(now)
    if now.descends_from_backup:
        done.messages += _take_access_away(now)
    if now.same_installation:
        done.messages += _tighten_policies(now)
        done.messages += _stop_weekly_tidying(now)
    done.messages += _refuse_purged_texts(now)
    if newer := now.machines - set(Machine.objects.values_list("name", flat=True)):
        done.messages.append(f"These machines are not in the backup, so add them again: {_named(newer)}.")
    return done


def warnings_about_machines() -> Iterator[str]:
    if names := list(Machine.objects.exclude(links=None).values_list("name", flat=True)):
        yield (
            f"{plural(len(names), 'machine')} may have newer changes than the backup: "
            f"{', '.join(sorted(names))}. Those are merged in and flagged at the next sync."
        )


def finish(clean_copies: Collection[str]) -> Iterator[str]:
    """Repeat the purges once the files are restored. `clean_copies` are known to hold no purged text."""
    yield from vector_store.forget()  # the restore may have erased users and agents
    unfinished = [each for each in Purge.objects.exclude(problems=[]) if _UNFINISHED in each.problems]
    fingerprints = {(each.length, each.fingerprint) for each in unfinished}
    for phrase in purged_text.phrases_in(_stored_texts(), fingerprints) if fingerprints else ():
        try:
            purges.repeat(Actor.owner(), phrase)
        except WunderlandError as error:
            yield f"A purge could not be repeated: {error} Then restore the backup again."
            return
    for purge in Purge.objects.exclude(problems=[]):
        purge.problems = [
            problem
            for problem in purge.problems
            if problem != _UNFINISHED
            and not database_copies.is_outdated(problem)
            and not any(copy in problem for copy in clean_copies)
        ]
        purge.save(update_fields=["problems"])
        if (purge.length, purge.fingerprint) in fingerprints:
            yield from (f"{str(purge).capitalize()} is incomplete. {problem}" for problem in purge.problems)
    purges.compact_files()


def _erase(now: InForce, done: Repeated) -> Iterator[str]:
    logged = set(AuditEntry.objects.filter(action=Action.ERASE).values_list("created_at", flat=True))
    for entry, trace in now.erasures:
        if entry.created_at in logged:
            continue
        user = re.match(r"user (\d+)", entry.detail)
        subject = f"{user[0]} of {entry.agent}" if user else f"the agent {entry.agent}"
        if trace and AuditEntry.objects.filter(**trace._asdict()).exists():
            record_id: int | None = trace.record_id
        elif now.descends_from_backup:
            record_id = entry.record_id
        else:
            record_id = None
            yield (
                f"This database erased {subject}, but it is unrelated to the backup, so the erasure could "
                "not be repeated. If the backup has a copy, erase it again."
            )
        record = AgentRecord.objects.filter(pk=record_id or 0).first()
        if record and user is None:
            erasure.forget_agent(record, Purge(author=entry.person, erased=Erased.AGENT, length=0, rows=1))
            done.erased.add((Path(record.root, record.folder), None))
        elif record and user and (memory := record.memories.filter(end_user=int(user[1])).first()):
            erasure.forget_user(record, memory.name, Purge(author=entry.person, erased=Erased.USER, length=0))
            done.erased.add((Path(record.root, record.folder), memory.name))
        else:
            # The backup lacks this user or agent. Log it without the agent's id, which may be reused.
            AuditEntry.objects.create(
                created_at=entry.created_at,
                person=entry.person,
                action=Action.ERASE,
                agent=entry.agent,
                detail=entry.detail,
                about=f"{_FIRST_LOGGED}{trace.record_id} {trace.created_at.isoformat()}" if trace else "",
            )
            continue
        yield f"Not restored, because of an erasure after the backup: {subject}."


def _trace_of(erasure: AuditEntry) -> _Trace | None:
    if carried_over := re.fullmatch(rf"{_FIRST_LOGGED}(\d+) ([\dT:.+-]+)", erasure.about):
        return _Trace(int(carried_over[1]), datetime.fromisoformat(carried_over[2]))
    user = re.match(r"user \d+:", erasure.detail)
    log = AuditEntry.objects.filter(record_id=erasure.record_id or 0).exclude(action=Action.ERASE)
    first = (log.filter(detail__startswith=user[0]) if user else log).order_by("pk").first()
    return _Trace(first.record_id, first.created_at) if first and first.record_id else None


def _follow_renames(now: InForce, done: Repeated) -> Iterator[str]:
    taken = {Path(*place) for place in AgentRecord.objects.values_list("root", "folder")}
    catalog = Catalog()
    for key, old in _folders().items():
        new = now.folders.get(key, old)
        if new not in taken and (key[1] or now.descends_from_backup) and _agent_in(new, catalog):
            AgentRecord.objects.filter(pk=key[0]).update(root=str(new.parent), folder=new.name)
            done.renamed[old] = new
            yield f"{old.name} was renamed after the backup, so it was restored in its new folder, {new}."


def _revoke(now: InForce) -> Iterator[str]:
    revoked = []
    for token in Token.objects.filter(revoked_at=None).select_related("agent", "user", "machine"):
        present = now.tokens.get(token.token_hash)
        holder_was_deleted = present is None and now.descends_from_backup
        if token.token_hash in now.revoked or holder_was_deleted:
            token.revoked_at = (present.revoked_at if present else None) or timezone.now()
            token.save(update_fields=["revoked_at"])
            revoked.append(_token_name(token))
    if revoked:
        yield f"Tokens that stay revoked: {_named(revoked)}."
    archived = set(Token.objects.values_list("token_hash", flat=True))
    for token_hash in now.revoked - archived:
        AuditEntry.objects.get_or_create(
            action=Action.TOKEN,
            about=f"{_REVOKED}{token_hash}",
            defaults={"person": audit.UNKNOWN, "detail": "A token that the backup lacks stays revoked"},
        )
    newer = [each for key, each in now.tokens.items() if key not in archived and each.state == "active"]
    if newer:
        yield (
            "These tokens are not in the backup, so they stop working: "
            f"{_named(list(map(_token_name, newer)))}."
        )


def _take_access_away(now: InForce) -> Iterator[str]:
    deactivated = []
    for person in User.objects.filter(pk__in=now.people):
        present = now.people[person.pk]
        if person.is_active and not present.is_active:
            person.is_active = False
            deactivated.append(person.username)
        person.password = present.password
        person.save(update_fields=["is_active", "password"])
    if deactivated:
        yield f"Accounts that stay deactivated: {_named(deactivated)}."
    taken = set()
    for model, (keys, wording) in _RIGHTS.items():
        for pk, *values in list(model._default_manager.values_list("pk", *keys)):
            if tuple(values) not in now.rights[model]:
                row = model._default_manager.get(pk=pk)
                taken.add(wording.format(row))
                row.delete()
    if taken:
        yield f"Access that stays taken away: {_named(taken)}."


def _tighten_policies(now: InForce) -> Iterator[str]:
    default = Defaults.current_policy()
    if is_stricter(now.default_policy, than=default):
        default = now.default_policy
        Defaults.objects.update_or_create(pk=1, defaults={"policy": default})
        yield f"The default policy stays {default}."
    archived = {Path(each.root, each.folder): each for each in AgentRecord.objects.all()}
    catalog = Catalog()
    kept = []
    tightened = []
    for folder, policy in now.policies.items():
        record = archived.get(folder)
        if record is None and is_stricter(policy, than=default) and (newer := _agent_in(folder, catalog)):
            record = AgentRecord.objects.create(root=str(newer.root), folder=newer.name, policy=default)
            record.main = record.memories.create(name=newer.memory)  # a scan fills in the rest
        if record is None:
            continue
        if is_stricter(policy, than=record.policy):
            record.policy = policy
            record.save()
            kept.append(f"{folder.name} ({policy})")
        elif policy != record.policy:
            tightened.append(f"{folder.name} ({record.policy})")
    if kept:
        yield f"Agents that keep their stricter policy: {_named(kept)}."
    if tightened:
        yield f"Agents that get the backup's stricter policy: {_named(tightened)}."


def _stop_weekly_tidying(now: InForce) -> Iterator[str]:
    stopped = Label.objects.filter(tidies_weekly=True).exclude(name__in=now.weekly_labels)
    if names := list(stopped.values_list("name", flat=True)):
        stopped.update(tidies_weekly=False)
        yield f"Labels whose weekly tidy-up stays off: {_named(names)}."


def _refuse_purged_texts(now: InForce) -> Iterator[str]:
    archived = {each.created_at: each for each in Purge.objects.filter(erased="")}
    later = 0
    for purge in now.purges:
        if same := archived.get(purge.created_at):
            # Copy today's fingerprint: the text may have been allowed again since the backup, or the backup
            # may be from a release whose fingerprints did not include their key.
            Purge.objects.filter(pk=same.pk).exclude(fingerprint="").update(fingerprint=purge.fingerprint)
        elif purge.fingerprint:
            Purge.objects.create(
                author=purge.author,
                created_at=purge.created_at,
                fingerprint=purge.fingerprint,
                length=purge.length,
                files=purge.files,
                rows=purge.rows,
                problems=list(dict.fromkeys([_UNFINISHED, *purge.problems])),
            )
            later += 1
    if later:
        yield (
            f"{plural(later, 'purge')} since the backup will be repeated. The archive itself still has the "
            "purged text."
        )


def _began() -> datetime | None:
    return User.objects.filter(is_superuser=True).values_list("date_joined", flat=True).first()


def _folders() -> dict[tuple[int, datetime | None], Path]:
    """Each agent's folder, keyed by its id and the time of its first version. A rename changes neither."""
    places = AgentRecord.objects.filter(gone=False).values_list("pk", "root", "folder")
    firsts = Version.objects.filter(number=1, memory__agent__main=F("memory"))
    began = dict(firsts.values_list("memory__agent", "created_at"))
    return {(pk, began.get(pk)): Path(root, folder) for pk, root, folder in places}


def _agent_in(folder: Path, catalog: Catalog) -> Location | None:
    location = catalog.locate(folder.parent, folder.name)
    return location if location and location.listed else None


def _stored_texts() -> Iterator[str]:
    for model, names in purge_columns.searched().items():
        for _, values in purge_columns.rows_of(model, names):
            yield from purge_columns.strings_in(list(values.values()))


def _token_name(token: Token) -> str:
    return f"{token} of {token.agent or token.machine or token.user}"


def _named(names: Collection[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
