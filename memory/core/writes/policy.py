"""What pins and policies do to a write, and which writes are risky, for the server and the library."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from memory.core.errors import Forbidden, Frozen
from memory.core.findings import changes, personal_data
from memory.core.findings.kinds import Finding
from memory.core.merge import pins
from memory.core.store import atomic_save
from memory.core.store.location import Location
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept
from memory.core.writes.changes import Change, Revised

OPEN = "open"
GUARDED = "guarded"
REVIEW = "review"
FROZEN = "frozen"
BY_STRICTNESS = (OPEN, GUARDED, REVIEW, FROZEN)


class Writer(Enum):
    TOOL = auto()  # any program, even with a person's token
    EDITOR = auto()
    REVIEWER = auto()
    OUTSIDE = auto()  # another program, which changed the file directly

    @classmethod
    def of(cls, *, uses_tools: bool, may_review: bool) -> "Writer":
        if uses_tools:
            return cls.TOOL
        return cls.REVIEWER if may_review else cls.EDITOR


@dataclass(frozen=True)
class Applied:
    revised: Revised
    text: str  # as it would be stored
    remarks: tuple[str, ...] = ()
    dropped: tuple[pins.Dropped, ...] = ()  # lines that a pin kept out


def applied(change: Change, snapshot: Snapshot, with_proposal: str, *, keeps_pins: bool) -> Applied:
    """Apply a change, put back the pins that it may not touch, and lay it out as the runtime needs."""
    revised = change.apply(snapshot, with_proposal)
    text, remarks, dropped = pins.Enforced(accept(revised.text), [], [])
    if keeps_pins:
        text, remarks, dropped = pins.enforced(snapshot.text, text, snapshot.layout, revised.sent)
    if (stored := atomic_save.storable(snapshot, text)) != text:
        remarks.append(
            f"Empty entries and space around entries were removed, as {snapshot.runtime.title} requires."
        )
    return Applied(revised, stored, tuple(remarks), tuple(dropped))


def strictest(*policies: str) -> str:
    return max(policies, key=BY_STRICTNESS.index)


def is_stricter(policy: str, than: str) -> bool:
    return BY_STRICTNESS.index(policy) > BY_STRICTNESS.index(than)


def may_hold(policy: str, *, uses_tools: bool) -> bool:
    return policy == REVIEW or (policy == GUARDED and uses_tools)


def holds(policy: str, findings: Iterable[Finding]) -> bool:
    """Whether a write that `may_hold` applies to waits for a reviewer."""
    return policy == REVIEW or any(finding.risky for finding in findings)


def kept_by_git(location: Location) -> Forbidden:
    where = f"on {location.machine}" if location.machine else "in its checkout"
    return Forbidden(
        f"{location.memory} is one of a project's rules, which git reviews, so it was not changed. "
        f"Edit or restore it {where}, and commit that."
    )


def frozen(*, by_own_policy: bool) -> Frozen:
    whose = "its policy" if by_own_policy else "the policy of the agent that shares its file"
    return Frozen(f"This memory is frozen, so no write is accepted. An admin can change {whose}.")


def risks_of(
    writer: Writer,
    before: str,
    after: str,
    by_a_person: Callable[[set[str]], Iterable[str]],
    *,
    reaches_several_users: bool,
) -> list[Finding]:
    """The findings that depend on who made a change.

    `by_a_person` takes the keys of the removed facts, and picks out those that a person wrote.
    """
    found = []
    if writer in (Writer.TOOL, Writer.OUTSIDE) and (lost := changes.lost_facts(before, after)):
        found += changes.persons_lines_removed(by_a_person(lost))
    if writer is Writer.TOOL and reaches_several_users:
        found += personal_data.contacts_added(before, after)
    if writer is Writer.OUTSIDE:
        found += changes.changed_pins(before, after)
    elif writer is not Writer.REVIEWER:
        found += changes.lost_pins(before, after)
    return found
