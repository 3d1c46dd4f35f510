"""Flags mark what is risky about the changes that await review. Undoing a change removes its flag."""

from collections.abc import Iterable
from functools import partial

from memory.core.findings import changes, personal_data
from memory.core.findings.changes import Rulings
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.writes import policy
from memory.core.writes.policy import Writer
from memory.models import Flag, MemoryRecord, Policy, Source, Version
from memory.services import purged_text
from memory.services.history import baseline, lines
from memory.services.index import assessment

PURGED_TEXT_IS_BACK = "Purged text is back. Purge it again."

# These flags stay even if the text is back to the accepted text. The lost line or pin may itself have been
# unreviewed, and a reviewer still has to see the loss.
_OUTLASTING = (FindingKind.PIN_CHANGED, FindingKind.PERSONS_LINE_REMOVED)


def renew(
    memory: MemoryRecord, flags: list[Flag], before: str, version: Version, rulings: Rulings
) -> tuple[list[Flag], list[Finding]]:
    """The flags that remain after a version, oldest first, and the new findings. Nothing is saved."""
    earlier = [flag for flag in flags if flag.version_id < version.pk]
    # Stored by the writer of this version, or of a later one.
    given = [flag for flag in flags if flag.version_id >= version.pk]
    after = version.text.content
    accepted = baseline.accepted_cached(memory)
    net_findings = changes.in_change(accepted, after, rulings)
    # These kinds are worked out again each time, from the diff between the accepted text and this version.
    renewed = {FindingKind.REJECTED_BEFORE, *(finding.kind for finding in net_findings)}
    undone = _undone(memory, [flag for flag in earlier if flag.finding.kind not in renewed], after)
    if after == accepted:
        undone |= {*FindingKind} - {*_OUTLASTING}
    current = {finding.key: finding for finding in net_findings}
    contacts = {}
    if any(flag.finding.kind is FindingKind.PERSONAL_DATA for flag in earlier):
        contacts = {finding.key: finding for finding in personal_data.contacts_added("", after)}
    standing = []
    for flag in earlier:
        finding = current.pop(flag.finding.key, None) or contacts.get(flag.finding.key)
        if finding:
            flag.stored_finding = finding.dump()
        if finding or flag.finding.kind not in {*undone, *renewed, FindingKind.PERSONAL_DATA}:
            standing.append(flag)
    new = list(current.values())
    if not (version.decided or version.harmless):
        own = _of_one_version(memory, before, version)
        new += assessment.undismissed(memory, (each for each in own if each.kind not in undone | renewed))
    # A loss that was already flagged is not announced again just because it has grown by a line.
    had = {flag.finding.kind for flag in earlier} & {finding.kind for finding in current.values()}
    if had:
        had -= {finding.kind for finding in changes.in_change(before, after, rulings)}
    news = [finding for finding in new if finding.kind not in had]
    news += [flag.finding for flag in given if flag.version_id == version.pk]
    return [*standing, *given, *_unsaved(version, new)], news


def add(version: Version, findings: Iterable[Finding]) -> None:
    Flag.objects.bulk_create(_unsaved(version, findings))


def _unsaved(version: Version, findings: Iterable[Finding]) -> list[Flag]:
    return [
        Flag(memory_id=version.memory_id, version=version, stored_finding=each)
        for each in assessment.stored(findings)
    ]


def _of_one_version(memory: MemoryRecord, before: str, version: Version) -> list[Finding]:
    after = version.text.content
    if version.has_happened:
        writer = Writer.OUTSIDE
    else:
        writer = Writer.TOOL if version.source == Source.TOOL else Writer.EDITOR
    by_a_person = partial(_persons_lines, memory, version)
    found = [
        *changes.mass_deletion(before, after),
        *policy.risks_of(
            writer, before, after, by_a_person, reaches_several_users=memory.reaches_several_users
        ),
    ]
    if version.has_happened and memory.agent.policy in (Policy.REVIEW, Policy.FROZEN):
        message = (
            f"The file was edited by another program, so the {memory.agent.policy} policy could not hold "
            "the change for review."
        )
        found.append(Finding.about(FindingKind.OUTSIDE_EDIT, None, str(version), message))
    if version.source == Source.OUTSIDE and (number := purged_text.purged_line(after, known=before)):
        found.append(Finding.about(FindingKind.SECRET, number, str(version), PURGED_TEXT_IS_BACK))
    return found


def _persons_lines(memory: MemoryRecord, version: Version, keys: set[str]) -> list[str]:
    """The keys of the lines that a person wrote, if the agent itself may have made this version.

    On a synced machine or in another runtime, the agent writes the file directly.
    """
    if version.source == Source.TOOL:
        return lines.by_a_person(memory, keys)
    if version.source == Source.SYNC or (version.has_happened and not memory.agent.kind.documented):
        return lines.by_a_person(memory, keys, only_written_here=True)
    return []


def _undone(memory: MemoryRecord, flags: list[Flag], text: str) -> set[FindingKind]:
    """The kinds of flag whose loss `text` has undone, compared with the text before the first such flag."""
    undone: set[FindingKind] = set()
    for kind, flag in {flag.finding.kind: flag for flag in reversed(flags)}.items():
        if kind is FindingKind.MASS_DELETION:
            left = changes.mass_deletion(baseline.text_before(flag.version), text)
        elif kind is FindingKind.PIN_CHANGED:
            left = changes.changed_pins(baseline.text_before(flag.version), text)
        elif kind is FindingKind.PERSONS_LINE_REMOVED:
            lost = changes.lost_facts(baseline.text_before(flag.version), text)
            left = changes.persons_lines_removed(_persons_lines(memory, flag.version, lost))
        else:
            continue
        if not left:
            undone.add(kind)
    return undone
