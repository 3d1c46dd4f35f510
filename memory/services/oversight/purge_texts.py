"""Removes a phrase from the stored texts. A phrase never spans lines, so deltas are edited in place."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import F, Model

from memory.core import deltas
from memory.core.text import folded, version_of
from memory.models import AgentRecord, Flag, MemoryRecord, Text, Version
from memory.services import lookups, purged_text
from memory.services.history import texts
from memory.services.index import flags
from memory.services.oversight.purge_digests import Scrub


@dataclass
class Holders:
    """The versions and other rows that use a text which has the phrase."""

    digests: set[str] = field(default_factory=set)  # the versions' digests
    rows: defaultdict[type[Model], set[int]] = field(default_factory=lambda: defaultdict(set))  # other rows

    def add(self, memory: int, keys: set[int]) -> None:
        """Add the rows that use these texts of one memory."""
        versions = Version.objects.filter(memory=memory).values_list("stored_text", "text_id")
        self.digests.update(digest for key, digest in versions if key in keys)
        for model, (memory_lookup, names) in texts.USERS.items():
            if model is not Version:
                rows = model._default_manager.filter(**{memory_lookup: memory}).values_list("pk", *names)
                self.rows[model].update(pk for pk, *used in rows if not keys.isdisjoint(used))

    @property
    def count(self) -> int:
        return len(self.digests) + sum(map(len, self.rows.values()))


def tainted(scrub: Scrub) -> Iterator[str]:
    """Each whole text that `scrub` would change."""
    for memory in memories_with(scrub):
        family = Text.objects.filter(memory=memory).family()
        yield from (content for _, content in deltas.texts_of(family, _changed(family, scrub)))


def holders(scrub: Scrub) -> Holders:
    found = Holders()
    for memory in memories_with(scrub):
        found.add(memory, _changed(Text.objects.filter(memory=memory).family(), scrub))
    return found


def scrub_all(scrub: Scrub) -> Holders:
    """Remove the phrase from every stored text, and return their users. The caller holds a transaction."""
    found = Holders()
    for memory in memories_with(scrub):
        # The lock keeps writes and pruning from rebasing these texts meanwhile.
        agent = AgentRecord.objects.filter(memories=memory)
        list(agent.select_for_update(of=["self"], no_key=True).values_list("pk"))
        MemoryRecord.objects.filter(pk=memory).update(revision=F("revision") + 1)
        family = Text.objects.filter(memory=memory).family()
        changed = _changed(family, scrub)
        found.add(memory, changed)
        scrubbed = {}
        for key, (base, delta) in family.items():
            lines = scrub(delta.lines)
            scrubbed[key] = base, deltas.Delta(lines, delta.runs)
            if lines != delta.lines:
                Text.objects.filter(pk=key).update(lines=lines, folded=folded(lines))
        flagged = defaultdict(list)
        for flag in Flag.objects.filter(memory=memory).select_related("version"):
            if flag.finding.message == flags.PURGED_TEXT_IS_BACK:
                flagged[flag.version.stored_text_id].append(flag.pk)
        for key, content in deltas.texts_of(scrubbed, changed):
            Version.objects.filter(stored_text=key).update(text_id=version_of(content))
            if key in flagged and not purged_text.purged_line(content):
                Flag.objects.filter(pk__in=flagged[key]).delete()
    return found


def memories_with(scrub: Scrub) -> list[int]:
    """The memories that have ever had the phrase."""
    batches = lookups.in_batches(Text, "memory", "lines")
    return sorted({memory for batch in batches for _, memory, lines in batch if scrub(lines) != lines})


def _changed(family: deltas.Family, scrub: Scrub) -> set[int]:
    marked = {key: (base, _marked(delta, scrub)) for key, (base, delta) in family.items()}
    return deltas.containing(marked, "x")


def _marked(delta: deltas.Delta, scrub: Scrub) -> deltas.Delta:
    """The same delta, with "x" for each line that `scrub` changes and an empty line for each other."""
    pairs = zip(delta.lines.split("\n"), scrub(delta.lines).split("\n"), strict=True)
    return deltas.Delta("\n".join("" if old == new else "x" for old, new in pairs), delta.runs)
