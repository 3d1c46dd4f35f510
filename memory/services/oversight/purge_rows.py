"""Taking a text, and the digests made from it, out of the database. The caller holds a transaction."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Model

from memory import models
from memory.core.findings.kinds import Finding, FindingKind, risk_of
from memory.core.text import PURGED, folded, version_of
from memory.models import Text, Version
from memory.services import purged_text
from memory.services.index import flags, lines
from memory.services.oversight.purge_columns import DIGESTS, HOLDERS, TEXT_KEYS, rows_of, strings_in
from memory.services.oversight.purge_digests import Digests, Scrub

SHORTEST = 6

_REMOVALS = (FindingKind.MASS_DELETION, FindingKind.PERSONS_LINE_REMOVED, FindingKind.REJECTED_BEFORE)


def count(scrub: Scrub) -> int:
    """How many versions' texts and other rows have the text."""
    holding = sum(
        len(_rows_with(model, names, partial(_scrubbed, scrub))) for model, names in HOLDERS.items()
    )
    return len(texts_with(scrub)) + holding


def texts_with(scrub: Scrub) -> list[str]:
    """The keys of the texts that `scrub` would change."""
    texts = Text.objects.values_list("pk", "content").iterator(100)
    return [key for key, content in texts if scrub(content) != content]


def digests_of(phrase: str, scrub: Scrub) -> Digests:
    """It only reads, and may take long, so call it before the transaction."""
    digests = Digests(phrase, scrub)
    tainted = set(texts_with(scrub))
    for key in tainted:
        digests.add_text(Text.objects.get(pk=key).content)
    for model, names in HOLDERS.items():
        for _, row in rows_of(model, names):
            for text in strings_in(row):
                digests.add_text(text)
    for proposal in models.Proposal.objects.iterator(100):
        if scrub(proposal.base) != proposal.base or scrub(proposal.content) != proposal.content:
            digests.add_change(proposal.base, proposal.content)
            _add_removals(digests, proposal.findings)
    _add_changes(digests, tainted)
    return digests


def scrub_all(phrase: str, scrub: Scrub, digests: Digests, began: datetime) -> int:
    """Returns how many rows had the text."""
    changed = _scrub_history(scrub)
    for old_key, new_key in digests.facts:
        lines.rekey(old_key, new_key, began)
    for model, names in HOLDERS.items():
        # An error shortens what it quotes, so the log may have only the start of the text.
        thorough = partial(_also_cut_short, phrase, scrub) if model is models.Activity else scrub
        changed += len(_change_rows(model, names, partial(_scrubbed, thorough)))
    for model, names in DIGESTS.items():
        rekeyed = _change_rows(model, names, digests.replaced)
        if model is models.Proposal:
            for proposal in models.Proposal.objects.filter(pk__in=rekeyed):
                proposal.risk = risk_of(proposal.findings)
                proposal.save(update_fields=["risk"])
    return changed


def _add_changes(digests: Digests, tainted: set[str]) -> None:
    """Only a flag or a dismissal keeps the key of a finding about a change."""
    judged = {*models.Flag.objects.values_list("memory"), *models.Dismissal.objects.values_list("memory")}
    for (memory,) in judged:
        keys = list(Version.objects.filter(memory=memory).order_by("number").values_list("text", flat=True))
        if tainted.isdisjoint(keys):
            continue
        for pair in set(pairwise(keys)):
            if not tainted.isdisjoint(pair):
                digests.add_change(*(Text.objects.get(pk=key).content for key in pair))
        _add_removals(digests, [flag.finding for flag in models.Flag.objects.filter(memory=memory)])


def _add_removals(digests: Digests, findings: list[Finding]) -> None:
    """Such a key is made from several lines together, and we no longer know from which."""
    for finding in findings:
        if finding.kind in _REMOVALS and finding.line is None:
            digests.add_key(finding.key)


def _scrub_history(scrub: Scrub) -> int:
    """A text's primary key is its digest, so a scrubbed text is a new row, to which its versions move."""
    changed = texts_with(scrub)
    for old in changed:
        content = scrub(Text.objects.get(pk=old).content)
        new, _ = Text.objects.get_or_create(
            pk=version_of(content), defaults={"content": content, "folded": folded(content)}
        )
        for flag in models.Flag.objects.filter(version__text=old):
            if flag.finding.message == flags.PURGED_TEXT_IS_BACK and not purged_text.purged_line(content):
                flag.delete()
        Version.objects.filter(text_id=old).update(text=new)
        Text.objects.filter(pk=old).delete()
    return len(changed)


def _change_rows(model: type[Model], names: tuple[str, ...], change: Callable[[Any], Any]) -> list[Any]:
    """A row goes if it was about nothing else, or if it has become the twin of another."""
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


def _also_cut_short(phrase: str, scrub: Scrub, text: str) -> str:
    *pieces, last = scrub(text).split("…")
    for index, piece in enumerate(pieces):
        for length in range(min(len(piece), len(phrase)), SHORTEST - 1, -1):
            if folded(piece[-length:]) == folded(phrase[:length]):
                pieces[index] = piece[:-length] + PURGED
                break
    return "…".join([*pieces, last])
