"""Findings about a sync, such as a conflict or a doubtful base. They are flagged and told to the machine."""

from dataclasses import dataclass
from itertools import groupby

from django.db import transaction

from memory.core.findings.kinds import Finding, FindingKind
from memory.core.markdown.outline import outline
from memory.core.merge.clashes import Clash
from memory.core.merge.line_match import match
from memory.core.merge.three_way import merge
from memory.core.messages import plural
from memory.core.store.snapshot import Snapshot
from memory.core.text import split_lines, version_of
from memory.models import Machine, MemoryRecord, SyncConflict
from memory.services import webhook
from memory.services.access import OpenAgent
from memory.services.history import texts
from memory.services.index import assessment, flags
from memory.services.machines import renames
from memory.services.machines.merge_base import Base, Doubt

KINDS = (FindingKind.SYNC_CONFLICT, FindingKind.OUT_OF_STEP, FindingKind.OLD_COPY)

_MOST_VERSIONS_SEARCHED = 50


@dataclass(frozen=True)
class Sides:
    """The base and the machine's text in one exchange. A text of None means that there is no file."""

    machine: Machine
    memory: MemoryRecord
    base: Base
    sent: str | None
    mine: str | None  # the text to merge: `sent`, with any doubtful removals put back

    def findings(self, server: Snapshot) -> list[Finding]:
        """Compare with `server`, the memory before the merge. A conflict is stored, but never twice."""
        theirs = server.text if server.has_file else None
        if self.sent == theirs:
            is_deletion = self.mine is None and self.base.text is not None
            is_too_late = is_deletion and renames.name_given_elsewhere(self.memory, self.machine)
            return self._out_of_step(Doubt.RENAMED) if is_too_late else []
        return [*self._conflict(theirs), *(self._doubt(theirs) or self._old_copy())]

    def _conflict(self, theirs: str | None) -> list[Finding]:
        if self.mine is None or theirs is None:
            return []
        sides = self.base.text or "", self.mine, theirs
        if not (clashes := merge(*sides, self.memory.layout).clashes):
            return []
        conflict = self.memory.conflicts.filter(machine=self.machine).order_by("pk").last()
        if conflict is None or (conflict.base, conflict.mine, conflict.theirs) != sides:
            other = self._machine_that_wrote(clashes)
            base, mine, server = stored = [texts.unsaved(self.memory, side) for side in sides]
            with transaction.atomic():
                for each in stored:
                    each.save()
                conflict = SyncConflict.objects.create(
                    memory=self.memory,
                    machine=self.machine,
                    other_machine=other,
                    base_text=base,
                    mine_text=mine,
                    theirs_text=server,
                )
        message = (
            f"{conflict.between} changed the same lines in different ways. "
            "The file has both texts until someone resolves the conflict."
        )
        return [Finding.about(FindingKind.SYNC_CONFLICT, None, str(conflict.pk), message)]

    def _machine_that_wrote(self, clashes: list[Clash]) -> Machine | None:
        """The other machine that last changed the clashing lines. None if that was done on the server."""
        lines = {line for clash in clashes for line in (*clash.base, *clash.theirs)}
        kept = self.memory.versions.filter(stored_text__isnull=False).select_related("stored_text")
        latest = list(kept.order_by("-number")[:_MOST_VERSIONS_SEARCHED])
        texts.open_versions(latest)
        runs = groupby(latest, lambda version: lines.intersection(split_lines(version.text.content)))
        unchanged = next((list(versions) for _, versions in runs), [])
        name = unchanged[-1].machine if unchanged else ""
        return Machine.objects.filter(name=name).exclude(pk=self.machine.pk).first()

    def _doubt(self, theirs: str | None) -> list[Finding]:
        doubt = self.base.doubt
        if self.base.text not in (None, self.mine, theirs) and None in (self.mine, theirs):
            doubt = doubt or Doubt.DELETED
        if doubt is Doubt.DELETED and self.base.twin:
            doubt = Doubt.FORKED
        return self._out_of_step(doubt) if doubt else []

    def _out_of_step(self, doubt: Doubt) -> list[Finding]:
        message = doubt.value.format(machine=self.machine, twin=self.base.twin)
        return [Finding.about(FindingKind.OUT_OF_STEP, None, f"{self.memory.head_id} {message}", message)]

    def _old_copy(self) -> list[Finding]:
        """Flag a file that equals an earlier version. Only a person can tell if that was meant."""
        if self.base.text is None or self.mine in (None, self.base.text):
            return []
        earlier = self.memory.versions.filter(text_id=version_of(self.mine or ""), deleted=False).last()
        if earlier is None or not (lost := match(outline(self.base.text), outline(self.mine or "")).lost):
            return []
        message = (
            f"The file has gone back to version {earlier.number}, and lost "
            f"{plural(len(lost), 'later line')}. If it was restored from an old copy, revert this change."
        )
        return [Finding.about(FindingKind.OLD_COPY, None, str(self.memory.head_id), message)]


def flag(agent: OpenAgent, findings: list[Finding]) -> None:
    """Flag the head version, for a sync that wrote nothing. A finding that is already flagged is skipped."""
    if not findings:
        return
    with assessment.reassessing(agent.memory, agent.snapshot) as memory:
        flagged = {each.finding.key for each in memory.flags.all()}
        new = [finding for finding in findings if finding.key not in flagged]
        if new and memory.head:
            flags.add(memory.head, new)
            webhook.announce(memory, "flagged", agent.actor.name, new)
