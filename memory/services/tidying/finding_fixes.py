"""The lines that a finding quotes, and the fixes that it offers in one click."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from memory.core.errors import Outdated
from memory.core.findings import fixes
from memory.core.findings.kinds import NOT_DISMISSABLE, Finding, FindingKind
from memory.core.markdown import expiry
from memory.core.markdown.layout import Layout
from memory.core.markdown.outline import outline
from memory.core.merge import operations
from memory.core.merge.operations import Operation
from memory.models import MemoryRecord, Role, Version
from memory.services.access import OpenAgent
from memory.services.agents import open_agents
from memory.services.history import written_order
from memory.services.review import open_findings, signoff
from memory.services.writes import write_path
from memory.services.writes.request import Transform, WriteRequest

_PAIRS = (FindingKind.CONFLICT, FindingKind.CONTRADICTS_PIN, FindingKind.DUPLICATE, FindingKind.REWORDED)
_GONE = "Those lines have changed since you saw them, so nothing was done."


@dataclass(frozen=True)
class Passage:
    """The lines on one side of a finding."""

    memory: MemoryRecord
    text: str  # the whole text that has them
    numbers: range

    @property
    def lines(self) -> list[tuple[int, str]]:
        lines = outline(self.text).lines
        return [(number, lines[number - 1]) for number in self.numbers if number - 1 in self._keys]

    @property
    def fact_key(self) -> str:
        return self._keys.get(self.numbers[0] - 1, "")

    @property
    def _keys(self) -> dict[int, str]:
        return outline(self.text).fact_keys


@dataclass(frozen=True)
class Fix:
    id: str  # made of the finding's key and the line's, so it stays the same when lines move
    label: str
    done: str  # for the message and the history
    passage: Passage  # the one that is removed
    operation: Operation


@dataclass(frozen=True)
class Explained:
    finding: Finding
    passages: list[Passage] = field(default_factory=list)  # its own lines last
    newer: Passage | None = None  # which of two passages is newer, if the history tells
    fixes: list[Fix] = field(default_factory=list)
    is_only_in_draft: bool = False

    @property
    def is_dismissable(self) -> bool:
        return self.finding.kind not in NOT_DISMISSABLE


def explained(memory: MemoryRecord, findings: Sequence[Finding], draft: str | None = None) -> list[Explained]:
    """The quotes and fixes of findings in the latest version, or in a draft. Only saved lines have fixes."""
    if not any(finding.line for finding in findings):
        return [Explained(finding) for finding in findings]
    saved = memory.head.text.content if memory.head else ""
    text = saved if draft is None else draft
    names = {finding.other_memory for finding in findings} - {""}
    others = memory.agent.own_memories.filter(name__in=names, head__isnull=False) if names else []
    files = {each.name: (each, each.head.text.content) for each in others if each.head}
    files[""] = memory, text
    # A flag is about a change, and may number the lines of an earlier text. The diff beside it has them.
    flagged = {flag.finding.key for flag in memory.flags.all()} if memory.head and draft is None else set()
    result = [Explained(each) if each.key in flagged else _explained(each, files) for each in findings]
    if text == saved:
        return result
    in_draft, in_file = (Counter(outline(each).fact_keys.values()) for each in (text, saved))
    for at, about in enumerate(result):
        keys = [each.fact_key for each in about.passages if each.memory == memory]
        if any(in_draft[key] > in_file[key] for key in keys):
            result[at] = Explained(about.finding, about.passages, is_only_in_draft=bool(about.fixes))
    return result


def apply(agent: OpenAgent, fix_id: str) -> tuple[Fix, write_path.Saved]:
    """Carry out a fix that a page offered, on the files as they are now. It is an ordinary write."""
    agent.require(Role.EDITOR)
    # Two people who keep different sides of a conflict across files must not remove both.
    with signoff.one_reviewer_at_a_time(agent):
        agent = open_agents.reopened(agent)
        found = [each for each in open_findings.in_text(agent) if fix_id.startswith(each.key)]
        opened = {"": agent}
        for name in {each.other_memory for each in found} - {""}:
            opened[name] = open_agents.at_memory(agent, name)
        files = {name: (each.memory, each.snapshot.text) for name, each in opened.items()}
        offered = (fix for each in found for fix in _explained(each, files).fixes if fix.id == fix_id)
        if (fix := next(offered, None)) is None:
            raise Outdated(_GONE)
        target = next(each for each in opened.values() if each.memory == fix.passage.memory)
        layout = target.snapshot.layout
        change = Transform(lambda text: _fixed(text, fix, layout))
        return fix, write_path.write(target, WriteRequest(change, fix.done))


def _fixed(text: str, fix: Fix, layout: Layout) -> str:
    holding = operations.carried_over([fix.operation], fix.passage.text, text, layout)
    if not holding:
        raise Outdated(_GONE)
    return operations.applied(text, list(holding.values()), layout)


def _explained(finding: Finding, files: dict[str, tuple[MemoryRecord, str]]) -> Explained:
    """`files` has the agent's other memories by name, and the finding's own under ""."""
    own = Passage(*files[""], finding.lines)
    if not own.lines:
        return Explained(finding)
    layout = own.memory.layout
    if finding.kind is FindingKind.STALE and own.numbers[0] - 1 in expiry.expired(own.text):
        retiring = fixes.retiring_expired(own.text, own.numbers[0], layout)
        own = replace(own, numbers=range(retiring.lines[0], retiring.lines[-1] + 1))
        offered = _fix(finding, own, retiring, "Remove the line", "Removed an expired line")
        return Explained(finding, [own], fixes=offered)

    if finding.kind not in _PAIRS or finding.other_memory not in files:
        return Explained(finding, [own])
    other = Passage(*files[finding.other_memory], finding.other_lines)
    if not other.lines:
        return Explained(finding, [own])
    if finding.kind is FindingKind.DUPLICATE:
        dropping = fixes.dropping_copy(own.text, finding, layout)
        offered = _fix(finding, own, dropping, "Remove the copy", "Removed a copy")
        return Explained(finding, [other, own], fixes=offered)

    newer = _newer(own, other)
    offered = []
    for kept, going in [(own, other), (other, own)] if newer is own else [(other, own), (own, other)]:
        place = f"line {kept.numbers[0]}" + (f" of {kept.memory.name}" if finding.other_memory else "")
        if finding.kind is FindingKind.CONTRADICTS_PIN:
            label = "Keep the pinned line"
        elif newer:
            label = "Keep the newer" if kept is newer else "Keep the older"
        else:
            label = f"Keep only {place}"
        staying = range(0) if finding.other_memory else kept.numbers
        if operation := fixes.giving_way(going.text, going.numbers, staying, going.memory.layout):
            offered += _fix(finding, going, operation, label, f"Kept {place}, and removed the other"[:200])
    return Explained(finding, [other, own], newer, offered)


def _fix(finding: Finding, going: Passage, operation: Operation, label: str, done: str) -> list[Fix]:
    """Empty if it would touch a pin, or leave a line without its parent."""
    if not operations.is_sound(going.text, operation, going.memory.layout):
        return []
    return [Fix(f"{finding.key}-{going.memory.pk}-{going.fact_key}", label, done, going, operation)]


def _newer(one: Passage, other: Passage) -> Passage | None:
    """None if one version brought both, or if both were in their files when those were first seen."""
    first, second = _arrival(one), _arrival(other)
    if first is None or second is None or first == second:
        return None
    if all(version.number == 1 and version.has_happened for version in (first, second)):
        return None
    return one if first.pk > second.pk else other


def _arrival(passage: Passage) -> Version | None:
    """The version in which its lines last came into the memory."""
    if passage.memory.head_id is None:  # a draft for a memory that has never been saved
        return None
    keys = [outline(passage.text).fact_keys[number - 1] for number, _ in passage.lines]
    arrivals = written_order.last_arrivals(passage.memory.lines.filter(key__in=keys))
    latest = max(arrivals.values(), default=None)
    versions = passage.memory.versions
    return (versions.filter(number=1) if latest is None else versions.filter(pk=latest)).first()
