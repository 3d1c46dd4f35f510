"""Which of people's decisions a restore would undo: the archived database's against the present one's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from django.contrib.auth.hashers import is_password_usable
from django.db.models import F

from memory.core.messages import plural
from memory.models import Action, AgentRecord, AuditEntry, Grant, Purge, Token, User, Version
from memory.services.index import first_sight

_MOST_NAMED = 10


@dataclass(frozen=True)
class InForce:
    """What is in force in one database."""

    tokens: dict[str, str]  # by hash
    people: dict[str, str]  # each active one's password hash, by name
    rights: set[str]
    policies: dict[tuple[str, str], str]  # by root and folder
    default_policy: str
    places: dict[tuple[int, datetime | None], Path]  # by row and first version, which no rename changes
    purges: set[datetime]  # of a text. An erasure has a row there too
    erasures: set[datetime]

    @classmethod
    def read(cls) -> "InForce":
        tokens = Token.objects.active().select_related("agent", "user", "machine")
        grants = Grant.objects.select_related("user", "group", "agent", "label")
        members = User.objects.exclude(groups=None).values_list("username", "groups__name")
        labelled = AgentRecord.objects.exclude(labels=None).values_list("agent_id", "labels__name")
        policies = AgentRecord.objects.values_list("root", "folder", "policy")
        places = AgentRecord.objects.filter(gone=False).values_list("pk", "root", "folder")
        firsts = Version.objects.filter(number=1, memory__agent__main=F("memory"))
        began = dict(firsts.values_list("memory__agent", "created_at"))
        return cls(
            tokens={
                each.token_hash: f"{each} of {each.agent or each.machine or each.user}" for each in tokens
            },
            people=dict(User.objects.filter(is_active=True).values_list("username", "password")),
            rights={
                *map(str, grants),
                *(f"{person} is in group {group}" for person, group in members),
                *(f"{agent} has label {label}" for agent, label in labelled),
            },
            policies={(root, folder): policy for root, folder, policy in policies},
            places={(pk, began.get(pk)): Path(root, folder) for pk, root, folder in places},
            default_policy=first_sight.default_policy(),
            purges=set(Purge.objects.filter(length__gt=0).values_list("created_at", flat=True)),
            erasures=set(AuditEntry.objects.filter(action=Action.ERASE).values_list("created_at", flat=True)),
        )


def undone(now: InForce, archived: InForce) -> list[str]:
    """A sentence for each kind, and none for a kind of which nothing is undone."""
    return [
        sentence for kind in (_access, _policies, _removals, _renames) for sentence in kind(now, archived)
    ]


def _access(now: InForce, archived: InForce) -> Iterator[str]:
    if revoked := [name for key, name in archived.tokens.items() if key not in now.tokens]:
        yield f"{plural(len(revoked), 'revoked token')} would work again: {_named(revoked)}."
    if newer := [name for key, name in now.tokens.items() if key not in archived.tokens]:
        yield f"{plural(len(newer), 'newer token')} would stop working: {_named(newer)}."
    if left := archived.people.keys() - now.people.keys():
        yield f"{plural(len(left), 'deactivated account')} would be active again: {_named(left)}."
    if changed := [
        name
        for name, password in archived.people.items()
        if is_password_usable(password) and password and now.people.get(name, password) != password
    ]:
        yield f"{plural(len(changed), 'old password')} would work again, for: {_named(changed)}."
    if taken := archived.rights - now.rights:
        yield f"Access that was taken away would return: {_named(taken)}."


def _policies(now: InForce, archived: InForce) -> Iterator[str]:
    """An agent that the archive lacks is seen anew, and gets the archive's default."""
    changes = [
        f"{folder} from {policy} to {restored}"
        for (root, folder), policy in now.policies.items()
        if (restored := archived.policies.get((root, folder), archived.default_policy)) != policy
    ]
    if changes:
        yield f"The policy of {plural(len(changes), 'agent')} would change: {_named(changes)}."
    if now.default_policy != archived.default_policy:
        yield f"The default policy would change from {now.default_policy} to {archived.default_policy}."


def _removals(now: InForce, archived: InForce) -> Iterator[str]:
    if purges := len(now.purges - archived.purges):
        yield f"{plural(purges, 'purge')} would be undone: the text may return, and is no longer refused."
    if erasures := len(now.erasures - archived.erasures):
        yield f"{plural(erasures, 'erasure')} would be undone: what was erased may return."


def _renames(now: InForce, archived: InForce) -> Iterator[str]:
    """A restore deletes no folder, so the one with the new name stays."""
    known = set(archived.places.values())
    renamed = [
        f"{old.name} and {new.name}" if old.name != new.name else f"{old} and {new}"
        for key, new in now.places.items()
        if new not in known and (old := archived.places.get(key))
    ]
    if renamed:
        yield (
            f"{plural(len(renamed), 'renamed agent')} would be there twice: {_named(renamed)}. The old name "
            "would have the history and tokens, and erasing a user in one would miss the other. "
            "Rename the folder back first, or delete one of the two afterwards."
        )


def _named(names: Collection[str]) -> str:
    more = f", and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
