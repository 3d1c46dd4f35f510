"""Store the history as deltas. Each batch is a transaction, so after a kill it goes on where it was."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from django.db import OperationalError, migrations, transaction
from django.db.models import Max

from memory.core import deltas
from memory.core.deltas import Delta
from memory.core.text import folded, version_of
from memory.management.progress import track

BATCH = 400
COLUMNS = {
    "proposal": ("base", "content"),
    "revision": ("base", "content"),
    "syncconflict": ("base", "mine", "theirs"),
}


def batches(items: Sequence[Any], doing: str) -> Iterator[list[Any]]:
    tracked = track(items, doing)
    while batch := list(islice(tracked, BATCH)):
        yield batch


def stored(model: Any, memory: int, delta: Delta, **fields: Any) -> int:
    made = model.objects.create(
        memory_id=memory, lines=delta.lines, folded=folded(delta.lines), runs=delta.runs, **fields
    )
    return int(made.pk)


def convert_versions(apps: Any, batch: list[tuple[int, str, int]]) -> None:
    """Each text becomes a delta from its memory's next. The last, which may be the head's, stays whole."""
    shared, text, version = (apps.get_model("memory", name) for name in ("SharedText", "Text", "Version"))
    contents = (shared.objects.values_list("content", flat=True).get(pk=digest) for _, digest, _ in batch)
    content = next(contents)
    awaits_base, burden = None, 0
    for index, (memory, digest, _) in enumerate(batch):
        following = next(contents, None)
        delta = None
        if following is not None and batch[index + 1][0] == memory:
            delta = Delta.between(following, content)
            delta = delta if delta.is_worth_it(len(content), burden) else None
        key = stored(text, memory, delta or Delta(content, []), burden=burden)
        if awaits_base:
            text.objects.filter(pk=awaits_base).update(base=key)
        version.objects.filter(memory=memory, text_id=digest).update(stored_text=key)
        awaits_base, burden = (key, burden + delta.burden) if delta else (None, 0)
        content = following


def convert_row(apps: Any, row: Any, names: tuple[str, ...]) -> None:
    """Its base is mostly a version's text, and its other texts are near that."""
    text, version = apps.get_model("memory", "Text"), apps.get_model("memory", "Version")
    memory = row.proposal.memory if hasattr(row, "proposal") else row.memory
    same = version.objects.filter(memory=memory, text_id=version_of(row.base)).first()
    near, near_content = (same.stored_text_id, row.base) if same else (None, "")
    if not same and memory.head:
        near, near_content = memory.head.stored_text_id, memory.head.stored_text.lines
    for name in names:
        content = getattr(row, name)
        delta = Delta.between(near_content, content)
        if near and delta.is_worth_it(len(content)):
            key = stored(text, memory.pk, delta, base_id=near)
        else:
            key = stored(text, memory.pk, Delta(content, []))
        setattr(row, name, "")
        setattr(row, f"{name}_text_id", key)
        near, near_content = key, content
    row.save()


def compact(apps: Any, editor: Any) -> None:
    waiting = apps.get_model("memory", "Version").objects.filter(stored_text=None)
    texts = waiting.values_list("memory", "text_id").annotate(last=Max("number")).order_by("memory", "last")
    for batch in batches(list(texts), "Compacting the history"):
        with transaction.atomic():
            convert_versions(apps, batch)
    for name, columns in COLUMNS.items():
        model = apps.get_model("memory", name)
        keys = list(model.objects.filter(base_text=None).values_list("pk", flat=True))
        for batch in batches(keys, f"Compacting {model._meta.verbose_name_plural}"):
            with transaction.atomic():
                for row in model.objects.filter(pk__in=batch).iterator(10):
                    convert_row(apps, row, columns)
    shared = apps.get_model("memory", "SharedText").objects
    keys = list(shared.values_list("pk", flat=True))
    for batch in batches(keys, "Deleting the old copies"):
        shared.filter(pk__in=batch).delete()
    if keys and editor.connection.vendor == "sqlite":
        with suppress(OperationalError):  # with no room for that, the free pages are used again later
            editor.execute("VACUUM")


def expand(apps: Any, _: Any) -> None:
    shared, text, version = (apps.get_model("memory", name) for name in ("SharedText", "Text", "Version"))
    if version.objects.filter(text_id="").exists():
        raise ValueError("Versions have been pruned, which earlier releases cannot show. Restore a backup.")
    for memory in apps.get_model("memory", "MemoryRecord").objects.values_list("pk", flat=True):
        rows = text.objects.filter(memory=memory).values_list("pk", "base", "lines", "runs")
        family = {pk: (base, Delta(lines, runs)) for pk, base, lines, runs in rows}
        for key, content in deltas.texts_of(family, family):
            if version.objects.filter(stored_text=key).exists():
                shared.objects.get_or_create(
                    pk=version_of(content), defaults={"content": content, "folded": folded(content)}
                )
            for name, columns in COLUMNS.items():
                for column in columns:
                    holders = apps.get_model("memory", name).objects.filter(**{f"{column}_text": key})
                    holders.update(**{column: content})
    apps.get_model("memory", "Caller").objects.update(seen={})
    with transaction.atomic():
        version.objects.update(stored_text=None)
        for name, columns in COLUMNS.items():
            apps.get_model("memory", name).objects.update(**{f"{column}_text": None for column in columns})
        text.objects.all().delete()


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("memory", "0014_texts_of_a_memory")]
    operations = [migrations.RunPython(compact, expand)]
