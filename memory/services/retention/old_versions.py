"""Prunes old versions, keeping the last of each day.

A pruned version loses its text. Its row, with the author and time, stays while blame refers to it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from memory.core.markdown.excerpts import excerpts
from memory.models import CorrectionResult, Line, Link, MemoryRecord, Proposal, Text, Token, Version
from memory.services import lookups
from memory.services.retention import batches


@dataclass
class Thinning:
    memory: MemoryRecord
    staying_lines: QuerySet[Line]
    to_prune: list[Any] = field(default_factory=list)  # rows with a version's pk, number and stored_text
    unreviewed: int = 0
    unsynced: int = 0


def plan(
    memory: MemoryRecord, cutoff: datetime, proposals: QuerySet[Proposal], lines: QuerySet[Line]
) -> Thinning:
    """Choose the versions to prune. `proposals` and `lines` are being pruned too, so they protect none."""
    result = Thinning(memory, memory.lines.exclude(pk__in=lines.filter(memory=memory).values("pk")))
    kept = memory.versions.filter(stored_text__isnull=False).order_by("number")
    rows: list[Any] = list(kept.values_list("pk", "number", "stored_text", "created_at", named=True))
    surplus = [
        version
        for version, later in pairwise(rows)
        if version.number > 1
        and max(version.created_at, later.created_at) < cutoff
        and version.created_at.date() == later.created_at.date()
    ]
    if not surplus or memory.unindexed_from:
        return result
    signed_off = memory.baseline.number if memory.baseline else 0
    synced = None if memory.end_user_id else _oldest_on_a_machine(memory)  # an end user's is not synced
    # A change that may still be shown or undone needs its version, and the one before it.
    changes = memory.versions.filter(
        Q(deleted=True)
        | Q(pk__in=memory.flags.values("version"))
        | Q(proposal__in=memory.proposals.exclude(pk__in=proposals.filter(memory=memory).values("pk")))
        | Q(pk__in=CorrectionResult.objects.filter(memory=memory).values("version"))
    )
    needed = {each for number in changes.values_list("number", flat=True) for each in (number, number - 1)}
    for version in surplus:
        if version.number >= signed_off:
            result.unreviewed += 1
        elif synced is not None and version.number >= synced:
            result.unsynced += 1
        elif version.number not in needed:
            result.to_prune.append(version)
    return result


def carry_out(plan: Thinning, *, dry_run: bool) -> int:
    """Prune the planned versions, and return their count. `unused_texts` deletes their texts later."""
    count = 0
    for versions in batches.of(plan.to_prune):
        purges = batches.purges()
        to_prune, lines = _with_excerpts(plan, versions)
        if dry_run:
            count += len(to_prune)
            continue
        for some in batches.of(lines):
            with batches.step():
                batches.lock(plan.memory.pk)
                if batches.purges() != purges:
                    return count
                for key, removed_in, excerpt in some:
                    Line.objects.filter(pk=key, removed_in=removed_in).update(excerpt=excerpt)
        with batches.step():
            batches.lock(plan.memory.pk)
            count += Version.objects.filter(pk__in=to_prune).update(stored_text=None, text_id="", note="")
    return count


def drop_uncited() -> None:
    """Delete the rows of pruned versions that no line cites."""
    uncited = Version.objects.filter(stored_text=None)
    for name in ("written_in", "removed_in"):
        uncited = uncited.exclude(Exists(Line.objects.filter(**{name: OuterRef("pk")})))
    batches.delete(uncited)


def live_links() -> QuerySet[Link]:
    """The links of machines that are not revoked.

    No version is kept for a revoked machine. If it comes back its base is unknown, so its sync removes
    nothing.
    """
    machines = Token.objects.filter(revoked_at=None).values("machine")
    return Link.objects.filter(machine__in=machines, agent__isnull=False)


def _oldest_on_a_machine(memory: MemoryRecord) -> int | None:
    """The number of the oldest version that a machine may still use as its merge base."""
    numbers = []
    for arrived in live_links().filter(agent=memory.agent_id).values_list("arrived", flat=True):
        mark = (arrived or {}).get(memory.name, "")
        version = memory.versions.filter(pk=lookups.version_id(mark)).first()
        numbers.append(version.number if version and version.mark == mark else 0)
    return min(numbers, default=None)


def _with_excerpts(plan: Thinning, versions: Sequence[Any]) -> tuple[list[int], list[tuple[int, int, str]]]:
    """The versions that can be pruned, and the excerpts that let their removed lines be put back."""
    removed = plan.staying_lines.filter(removed_in__number__in=[version.number + 1 for version in versions])
    last_in: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    for number, key, pk, removed_in in removed.values_list("removed_in__number", "key", "pk", "removed_in"):
        last_in[number - 1][key] = pk, removed_in
    to_prune = [version.pk for version in versions if version.number not in last_in]
    by_text = defaultdict(list)
    for version in versions:
        if version.number in last_in:
            by_text[version.stored_text].append(version)
    lines = []
    for text, content in Text.objects.each_content(by_text):
        for version in by_text[text]:
            rows = last_in[version.number]
            if (found := excerpts(content, rows, plan.memory.layout)) is not None:
                to_prune.append(version.pk)
                lines += [(*rows[key], excerpt) for key, excerpt in found.items()]
    return to_prune, lines
