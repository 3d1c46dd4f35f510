"""The stored texts of a memory's versions, proposals and sync conflicts."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from django.db import models
from django.db.models.expressions import RawSQL

from memory.core import deltas
from memory.core.deltas import Delta
from memory.core.errors import NotFound
from memory.models.memories import MemoryRecord

_BATCH = 900  # under SQLite's limit on the values in one query
_WITH_BASES = """
    WITH RECURSIVE chain(id) AS (
        SELECT id FROM memory_text WHERE id IN ({})
        UNION SELECT base_id FROM memory_text JOIN chain USING (id) WHERE base_id IS NOT NULL
    ) SELECT id FROM chain
"""


class Texts(models.QuerySet["Text"]):
    def family(self) -> deltas.Family:
        rows = self.values_list("pk", "base", "lines", "runs")
        return {pk: (base, Delta(lines, runs)) for pk, base, lines, runs in rows}

    def each_content(self, keys: Iterable[int]) -> Iterator[tuple[int, str]]:
        """Yield each whole text. One statement reads a text and its bases, so concurrent writes are safe."""
        wanted = sorted(set(keys))
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            chains = RawSQL(_WITH_BASES.format(", ".join(["%s"] * len(batch))), batch)
            yield from deltas.texts_of(self.filter(pk__in=chains).family(), batch)

    def contents(self, keys: Iterable[int]) -> dict[int, str]:
        wanted = set(keys)
        found = dict(self.each_content(wanted))
        if len(found) < len(wanted):
            raise NotFound("That text has just been pruned or erased.")
        return found

    def open(self, texts: Iterable["Text"]) -> None:
        """Load the `content` of many texts together, as a list should."""
        partial = [text for text in texts if text.base_id]
        contents = self.contents(text.pk for text in partial)
        for text in partial:
            text.content = contents[text.pk]


class Text(models.Model):
    """A text of one memory, stored whole or as a delta from another of its texts. `content` is the whole.

    The head's text is always stored whole. Only `services.history.texts` changes how a text is stored, and
    only a purge changes its content.
    """

    memory = models.ForeignKey(MemoryRecord, models.CASCADE, related_name="texts")
    # Foreign keys to a text never cascade, so the database refuses to delete a text that is in use.
    base = models.ForeignKey("self", models.DO_NOTHING, null=True, related_name="+")
    burden = models.PositiveIntegerField(default=0)  # of the heaviest chain of deltas that ends here
    runs = models.JSONField(default=list)  # `runs` and `lines` are a `core.deltas.Delta`
    lines = models.TextField()
    folded = models.TextField()  # the lines, for searching; SQLite folds only ASCII by itself

    objects = Texts.as_manager()

    def __str__(self) -> str:
        return f"text {self.pk}"

    @cached_property
    def content(self) -> str:
        return Text.objects.contents([self.pk])[self.pk] if self.base_id else self.lines
