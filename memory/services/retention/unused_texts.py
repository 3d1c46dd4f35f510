"""Deletes the stored texts that no row uses. A delta that is based on one of them is rebased first."""

from collections.abc import Sequence
from contextlib import suppress

from django.db.models import Exists, OuterRef, Q, QuerySet

from memory.core.deltas import Delta
from memory.core.errors import NotFound
from memory.core.text import folded
from memory.models import Text
from memory.services.history import texts
from memory.services.progress import Track
from memory.services.retention import batches
from memory.services.writes import seen_copies

_Forms = dict[int, tuple[int | None, Delta]]


def drop(track: Track) -> None:
    memories = list(_unreferenced().order_by("memory").values_list("memory", flat=True).distinct())
    for memory in track(memories, "Deleting their texts"):
        keys = _unused(memory).order_by("pk").values_list("pk", flat=True)
        for some in batches.of(list(keys)):
            with suppress(NotFound):  # another process has already deleted them
                _drop(memory, some)


def _unreferenced() -> QuerySet[Text]:
    found = Text.objects.all()
    for model, (_, names) in texts.USERS.items():
        for name in names:
            found = found.exclude(Exists(model._default_manager.filter(**{name: OuterRef("pk")})))
    return found


def _unused(memory: int) -> QuerySet[Text]:
    return _unreferenced().filter(memory=memory).exclude(pk__in=seen_copies.bases(memory))


def _drop(memory: int, keys: Sequence[int]) -> None:
    """Delete some unused texts. If any of them changes meanwhile, they are all left for the next run."""
    purges = batches.purges()
    bases = _bases_around(keys)
    forms = _rebased(bases, set(keys))
    searched = {key: folded(delta.lines) for key, (_, delta) in forms.items()}
    with batches.step():
        batches.lock(memory)
        still_unused = _unused(memory).filter(pk__in=keys).count() == len(keys)
        if still_unused and _bases_around(keys) == bases and batches.purges() == purges:
            for key, (base, delta) in forms.items():
                Text.objects.filter(pk=key).update(
                    base=base, runs=delta.runs, lines=delta.lines, folded=searched[key]
                )
            Text.objects.filter(pk__in=keys).delete()


def _bases_around(keys: Sequence[int]) -> dict[int, int | None]:
    """The bases of these texts, and of the deltas that are based on them."""
    return dict(Text.objects.filter(Q(pk__in=keys) | Q(base__in=keys)).values_list("pk", "base"))


def _rebased(bases: dict[int, int | None], deleted: set[int]) -> _Forms:
    """Rebase each delta whose base is being deleted onto the nearest base that stays.

    If none stays, one of the deltas becomes a whole text, and the others are based on it.
    """
    new_bases: dict[int, int | None] = {}
    heirs: dict[int, int] = {}
    for orphan in sorted(bases.keys() - deleted):
        last = orphan
        while (base := bases[last]) is not None and base in deleted:
            last = base
        if base is None and heirs.setdefault(last, orphan) != orphan:
            base = heirs[last]
        new_bases[orphan] = base
    contents = Text.objects.contents([*new_bases, *filter(None, new_bases.values())])
    forms: _Forms = {}
    for key, base in new_bases.items():
        delta = Delta.between(contents[base], contents[key]) if base else None
        is_worth_it = delta is not None and delta.is_worth_it(len(contents[key]))
        forms[key] = (base, delta) if delta and is_worth_it else (None, Delta(contents[key], []))
    return forms
