"""Removes a text, and the digests made from it, from the database's rows. The caller holds a transaction."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F, Model

from memory import models
from memory.core.findings.kinds import Finding, FindingKind, risk_of
from memory.core.text import PURGED, folded
from memory.models import Text, Version
from memory.services.history import lines
from memory.services.oversight import purge_texts
from memory.services.oversight.purge_columns import DIGESTS, HOLDERS, TEXT_KEYS, rows_of, strings_in
from memory.services.oversight.purge_digests import Digests, Scrub

SHORTEST = 6

_PAIRS_AT_ONCE = 50
_REMOVALS = (FindingKind.MASS_DELETION, FindingKind.PERSONS_LINE_REMOVED, FindingKind.REJECTED_BEFORE)


def count(scrub: Scrub) -> int:
    """How many versions' texts and other rows have the text."""
    found = purge_texts.holders(scrub)
    for model, names in HOLDERS.items():
        found.rows[model].update(_rows_with(model, names, partial(_scrubbed, scrub)))
    return found.count


def agents_with(scrub: Scrub) -> set[int]:
    """The agents whose calls may have read the text, from a memory, a proposal or a buffer."""
    memories = models.MemoryRecord.objects.filter(pk__in=purge_texts.memories_with(scrub))
    buffers = _rows_with(models.LiveBuffer, HOLDERS[models.LiveBuffer], partial(_scrubbed, scrub))
    return {
        *memories.values_list("agent", flat=True),
        *models.LiveBuffer.objects.filter(pk__in=buffers).values_list("agent", flat=True),
    }


def overtake_calls(agents: set[int]) -> None:
    """Lock these agents and raise their purge counters, so that running calls cannot store the text."""
    for agent in sorted(agents):
        list(models.AgentRecord.objects.select_for_update(no_key=True).filter(pk=agent).values_list("pk"))
        models.MemoryRecord.objects.filter(agent=agent).update(purges=F("purges") + 1)


def add_digests(digests: Digests, scrub: Scrub) -> None:
    """Collect the digests made from the text. This only reads and may be slow, so call it first."""
    found = purge_texts.holders(scrub)
    for content in purge_texts.tainted(scrub):
        digests.add_text(content)
    for model, names in HOLDERS.items():
        for _, row in rows_of(model, names):
            for text in strings_in(row):
                digests.add_text(text)
    for pk in found.rows[models.Proposal]:
        if proposal := models.Proposal.objects.filter(pk=pk).first():
            digests.add_change(proposal.base, proposal.content)
            _add_removals(digests, proposal.findings)
    _add_changes(digests, found.digests)


def scrub_all(phrase: str, scrub: Scrub, digests: Digests, began: datetime) -> int:
    """Replace the text and its digests in every table. Returns how many rows had the text."""
    changed = purge_texts.scrub_all(scrub)
    for old_key, new_key in digests.facts:
        lines.rekey(old_key, new_key, began)
    for model, names in HOLDERS.items():
        # An error shortens what it quotes, so the log may have only the start of the text.
        thorough = partial(_scrub_truncated_too, phrase, scrub) if model is models.Activity else scrub
        changed.rows[model].update(_change_rows(model, names, partial(_scrubbed, thorough)))
    for model, names in DIGESTS.items():
        rekeyed = _change_rows(model, names, digests.replaced)
        if model is models.Proposal:
            for proposal in models.Proposal.objects.filter(pk__in=rekeyed):
                proposal.risk = risk_of(proposal.findings)
                proposal.save(update_fields=["risk"])
    # Active lines are checksums, possibly of a shared memory's lines, so all are cleared. The only cost is
    # that conversations forget which lines their last turns matched.
    models.Caller.objects.exclude(active_lines=[]).update(active_lines=[])
    return changed.count


def _add_changes(digests: Digests, tainted: set[str]) -> None:
    """Collect the keys of findings about changes. Only flags and dismissals store those."""
    with_findings = {
        *models.Flag.objects.values_list("memory"),
        *models.Dismissal.objects.values_list("memory"),
    }
    for (memory,) in with_findings:
        kept = Version.objects.filter(memory=memory, stored_text__isnull=False).order_by("number")
        versions = list(kept.values_list("stored_text", "text_id"))
        keys = {key for key, digest in versions if digest in tainted}
        if not keys:
            continue
        pairs = [
            pair for pair in dict.fromkeys(pairwise(key for key, _ in versions)) if keys.intersection(pair)
        ]
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            batch = pairs[start : start + _PAIRS_AT_ONCE]
            contents = Text.objects.contents(key for pair in batch for key in pair)
            for before, after in batch:
                digests.add_change(contents[before], contents[after])
        _add_removals(digests, [flag.finding for flag in models.Flag.objects.filter(memory=memory)])


def _add_removals(digests: Digests, findings: list[Finding]) -> None:
    """Collect the keys of findings about removals. Each is a digest of lines that are no longer known."""
    for finding in findings:
        if finding.kind in _REMOVALS and finding.line is None:
            digests.add_key(finding.key)


def _change_rows(model: type[Model], names: tuple[str, ...], change: Callable[[Any], Any]) -> list[Any]:
    """Apply `change` to some columns. A row is deleted if a value becomes None, or it is a duplicate."""
    changed = _rows_with(model, names, change)
    for pk in changed:
        row = model._default_manager.filter(pk=pk)
        for old in row.select_for_update().values(*names):
            new = {name: change(value) for name, value in old.items()}
            if any(new[name] is None and old[name] is not None for name in names):
                row.delete()
                continue
            try:
                with transaction.atomic():
                    row.update(**new)
            except IntegrityError:
                row.delete()
    return changed


def _rows_with(model: type[Model], names: tuple[str, ...], change: Callable[[Any], Any]) -> list[Any]:
    return [pk for pk, row in rows_of(model, names) if any(change(value) != value for value in row.values())]


def _scrubbed(scrub: Scrub, value: Any) -> Any:
    if isinstance(value, list):
        return [_scrubbed(scrub, each) for each in value]
    if isinstance(value, dict):
        return {key: _scrubbed(scrub, each) if key in TEXT_KEYS else each for key, each in value.items()}
    return scrub(value) if isinstance(value, str) else value


def _scrub_truncated_too(phrase: str, scrub: Scrub, text: str) -> str:
    *pieces, last = scrub(text).split("…")
    for index, piece in enumerate(pieces):
        for length in range(min(len(piece), len(phrase)), SHORTEST - 1, -1):
            if folded(piece[-length:]) == folded(phrase[:length]):
                pieces[index] = piece[:-length] + PURGED
                break
    return "…".join([*pieces, last])
