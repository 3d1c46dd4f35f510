"""Resolving a sync conflict: a person chooses between the machine's lines and the server's."""

from collections.abc import Mapping

from memory.core.errors import Conflict, InvalidInput, NotFound
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.merge.clashes import Merge, MergeConflict, Side
from memory.core.merge.three_way import merge
from memory.core.text import split_lines, version_of
from memory.models import Action, Role, SyncConflict
from memory.services import audit, decisions
from memory.services.access import OpenAgent
from memory.services.index import assessment
from memory.services.writes import write_path

_MOST_LISTED = 10  # each costs a merge


class AlreadyResolved(Conflict):
    """Someone else has already resolved the conflict."""


def find(agent: OpenAgent, conflict_id: int) -> SyncConflict:
    if conflict := agent.memory.conflicts.select_related("machine").filter(pk=conflict_id).first():
        return conflict
    if person := decisions.last_decider(agent.memory, f"Resolved conflict {conflict_id}$"):
        raise AlreadyResolved(f"That conflict was already resolved by {person}.")
    raise NotFound("This memory has no such conflict.")


def id_of_flagged(agent: OpenAgent, finding_key: str) -> int | None:
    """The id of the conflict that a finding is about, or None if it has been resolved."""
    ids = agent.memory.conflicts.values_list("pk", flat=True)
    return next((pk for pk in ids if _finding_key(pk) == finding_key), None)


def unsettled(agent: OpenAgent) -> list[SyncConflict]:
    """The latest conflicts whose two sides are both still in the file. An edit or revert can remove one."""
    text = "" if agent.snapshot.error else agent.snapshot.text
    latest = agent.memory.conflicts.order_by("-pk")[:_MOST_LISTED]
    return [each for each in latest if has_both_sides(text, each)]


def has_both_sides(text: str, conflict: SyncConflict) -> bool:
    lines = set(split_lines(text))
    clashes = merge(conflict.base, conflict.mine, conflict.theirs, conflict.memory.layout).clashes
    return any(lines.issuperset(clash.taking(Side.BOTH)) for clash in clashes)


def merge_of(agent: OpenAgent, conflict: SyncConflict) -> Merge:
    return merge(conflict.base, conflict.mine, conflict.theirs, agent.snapshot.layout)


def resolve(agent: OpenAgent, conflict: SyncConflict, sides: Mapping[str, Side]) -> write_path.Saved:
    """Keep the chosen side of each clash. Other changes made since the conflict are kept too."""
    agent.require(Role.EDITOR)
    result = merge_of(agent, conflict)
    sides = result.every_side(sides)
    if any(clash.key not in sides for clash in result.clashes):
        raise InvalidInput("Choose a side for every part.")
    both = result.with_both_sides
    try:
        saved = write_path.save(
            agent,
            result.text(sides),
            base_version=version_of(both),
            base_text=both,
            note=f"Resolved a conflict with {conflict.machine}",
        )
    except MergeConflict:
        raise InvalidInput(
            "Those lines have been edited since the conflict. Choose Both to leave them as they are, and "
            "fix them in the editor."
        ) from None
    with assessment.reassessing(saved.agent.memory, saved.agent.snapshot) as memory:
        memory.flags.filter(stored_finding__key=_finding_key(conflict.pk)).delete()
        audit.record(agent.actor.name, Action.DECIDE, f"Resolved {conflict}", memory)
        conflict.delete()
    return saved


def _finding_key(conflict_id: int) -> str:
    return Finding.about(FindingKind.SYNC_CONFLICT, None, str(conflict_id), "").key
