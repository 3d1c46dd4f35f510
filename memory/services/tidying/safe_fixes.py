"""What Tidy up does with no language model."""

from memory.core.findings import checks, fixes
from memory.core.merge.operations import Operation
from memory.core.messages import plural
from memory.services.access import OpenAgent
from memory.services.index import assessment
from memory.services.tidying import proposals

NOTHING_TO_DO = "There is nothing to tidy up: no duplicate or expired line can be removed safely."


def safe_fixes(agent: OpenAgent) -> list[Operation]:
    """The fixes that lose no fact, except those that a reviewer has dismissed or rejected."""
    snapshot = agent.snapshot
    if snapshot.error or not snapshot.has_file:
        return []
    found = checks.in_text(snapshot, snapshot.text)
    standing = assessment.undismissed(agent.memory, found)
    wanted = proposals.worth_offering(agent, fixes.safe_fixes(snapshot, standing))
    return sorted(wanted, key=lambda operation: min(operation.lines))


def effect(agent: OpenAgent, rows: int, before: str, after: str) -> str:
    """Such as "3 changes free 42 tokens."."""
    counter = agent.snapshot.counter
    freed = counter.count(before) - counter.count(after)
    verb = ("free" if freed >= 0 else "add") + ("s" if rows == 1 else "")
    return f"{plural(rows, 'change')} {verb} {plural(abs(freed), 'token')}."
