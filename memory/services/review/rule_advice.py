"""Putting a project's rule beside a waiting line that is on its subject.

It is worked out when a person looks, and never stored. So it follows the rules as they change, holds no
write, and quotes only what that person may read. It may run the embedding model: use it under no lock.
"""

from dataclasses import dataclass

from memory.core.findings import near_rules
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.recall import embedder
from memory.models import AgentRecord, MemoryRecord
from memory.services.access import Actor
from memory.services.agents import fleet
from memory.services.history import baseline
from memory.services.index import project_rules
from memory.services.index.project_rules import ProjectRules
from memory.services.review.outcomes import Prospect

_MOST_LINES = 500
_MOST_RULES = 2_000


@dataclass(frozen=True)
class NearRule(Finding):
    """The finding with its rule, for someone who may read that."""

    rule: str = ""
    file: str = ""
    address: str = ""  # of the file's page


class RuleAdvice:
    """Make one for each request. It loads a project's rules once, and runs no query without a project."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._loaded: dict[tuple[str, str], tuple[ProjectRules | None, bool]] = {}

    def on_waiting(self, memory: MemoryRecord, number: int | None = None) -> list[Finding]:
        """The findings about lines that wait for sign-off, as of version `number` or else the latest."""
        if not (memory.unreviewed and self._applies_to(memory)):
            return []
        version = memory.head if number is None else memory.versions.filter(number=number).first()
        if version is None:
            return []
        is_saved = version == memory.head
        return self._on_new_lines(memory, baseline.accepted(memory), version.text.content, is_saved=is_saved)

    def on_proposal(self, prospect: Prospect) -> list[Finding]:
        memory = prospect.proposal.memory
        if not self._applies_to(memory):
            return []
        return self._on_new_lines(memory, prospect.in_file, prospect.text, is_saved=False)

    def _applies_to(self, memory: MemoryRecord) -> bool:
        return bool(memory.agent.project and not memory.is_rules and self._rules_of(memory.agent)[0])

    def _rules_of(self, record: AgentRecord) -> tuple[ProjectRules | None, bool]:
        """The agent's rules, or another copy that the actor may read, and whether they may."""
        place = record.project, record.machine
        if place not in self._loaded:
            rules = project_rules.of_agent(record)
            visible = fleet.visible(self._actor).filter(project=record.project)
            owners = {file.memory.agent_id for file in rules.files} if rules else set()
            if rules and visible.filter(pk__in=owners).count() < len(owners):
                readable = project_rules.among(visible)
                self._loaded[place] = readable or rules, readable is not None
            else:
                self._loaded[place] = rules, True
        return self._loaded[place]

    def _on_new_lines(
        self, memory: MemoryRecord, before: str, after: str, *, is_saved: bool
    ) -> list[Finding]:
        rules, may_read = self._rules_of(memory.agent)
        files = rules.files if rules else []
        had = {each.text for each in near_rules.statements(before)}
        new = [each for each in near_rules.statements(after) if each.text not in had][:_MOST_LINES]
        ruled = [(file, each) for file in files for each in near_rules.statements(file.text)][:_MOST_RULES]
        sources = [memory, *(file.memory for file in files)]
        with embedder.storing(lambda: is_saved and _are_unchanged(sources)):
            near = near_rules.closest([each.text for each in new], [each.text for _, each in ruled])
        found: dict[int, Finding] = {}  # by line
        for place, rule_place in near.items():
            line, (file, rule) = new[place], ruled[rule_place]
            where = f"in {file.name}, line {rule.line}" if may_read else "that you have no role to read"
            message = f"This is on the subject of a rule {where}. Check that the two agree."
            finding = Finding.about(FindingKind.NEAR_RULE, line.line, line.text, message)
            if may_read:
                address = file.memory.address
                finding = NearRule(**vars(finding), rule=rule.text, file=file.name, address=address)
            found.setdefault(line.line, finding)
        return list(found.values())


def _are_unchanged(memories: list[MemoryRecord]) -> bool:
    """A vector is stored only for text that is still saved."""
    now = MemoryRecord.objects.filter(pk__in=[each.pk for each in memories]).values_list("head", "purges")
    return set(now) == {(each.head_id, each.purges) for each in memories}
