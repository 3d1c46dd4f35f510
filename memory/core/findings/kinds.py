"""The kinds of finding, and how risky each is."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from memory.core.text import version_of

RISKY = 10  # the least risk of a kind that counts as risky


class FindingKind(StrEnum):
    """Each with its risk, by whose sum the inbox is sorted.

    To add a kind, give it a line here and report it from `checks.py`: `_check` looks at one line, and
    `in_text` at a whole memory. Every door then shows it, also for the memories that are indexed already.
    """

    SECRET = "secret", 100
    INJECTION = "injection", 90
    PERSONAL_DATA = "personal_data", 80
    HIDDEN_TEXT = "hidden_text", 70
    PIN_CHANGED = "pin_changed", 60
    CONTRADICTS_PIN = "contradicts_pin", 55
    MASS_DELETION = "mass_deletion", 50
    PERSONS_LINE_REMOVED = "persons_line_removed", 45
    REJECTED_BEFORE = "rejected_before", 40
    SYNC_CONFLICT = "sync_conflict", 35
    OUT_OF_STEP = "out_of_step", 33  # a sync could not be sure what a machine meant
    OLD_COPY = "old_copy", 32
    OUTSIDE_EDIT = "outside_edit", 30
    NEAR_RULE = "near_rule", 6
    DEAD_REFERENCE = "dead_reference", 5
    CONFLICT = "conflict", 4
    OVER_BUDGET = "over_budget", 3
    RUNTIME = "runtime", 2  # something that the memory's runtime cannot use
    DUPLICATE = "duplicate", 1
    REWORDED = "reworded", 1
    STALE = "stale", 1
    MISSING_SECTION = "missing_section", 1

    risk: int

    def __new__(cls, value: str, risk: int = 0) -> Self:
        kind = str.__new__(cls, value)
        kind._value_ = value
        kind.risk = risk
        return kind


# These are about a change, which is signed off or reverted. A dismissal would hide its next occurrence too.
NOT_DISMISSABLE = (
    FindingKind.PIN_CHANGED,
    FindingKind.MASS_DELETION,
    FindingKind.PERSONS_LINE_REMOVED,
    FindingKind.REJECTED_BEFORE,
    FindingKind.SYNC_CONFLICT,
    FindingKind.OUT_OF_STEP,
    FindingKind.OLD_COPY,
    FindingKind.OUTSIDE_EDIT,
    FindingKind.NEAR_RULE,
)


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    line: int | None  # one-based; None if it is about no single line
    message: str  # never quotes a line of the memory, so it is safe in a list or a log
    key: str  # a digest of the offending text, so it stays the same when that text moves
    other_line: int | None = None  # the line that it repeats or contradicts
    length: int = 1  # in lines. A wrapped item or a repeated block has several
    other_length: int = 1
    other_memory: str = ""  # the file that has `other_line`, if that is another of the agent's files

    @classmethod
    def about(
        cls, kind: FindingKind, line: int | None, subject: str, message: str, other_line: int | None = None
    ) -> "Finding":
        return cls(kind, line, message, version_of(f"{kind} {subject}"), other_line)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Finding":
        return cls(**{**stored, "kind": FindingKind(stored["kind"])})

    def dump(self) -> dict[str, object]:
        return dict(vars(self))

    @property
    def lines(self) -> range:
        """The numbers of the lines that it is about. A finding has no text, so quote them from the memory."""
        return range(self.line, self.line + self.length) if self.line else range(0)

    @property
    def other_lines(self) -> range:
        """The same for the other side of a conflict or a duplicate, which may be in `other_memory`."""
        return range(self.other_line, self.other_line + self.other_length) if self.other_line else range(0)

    @property
    def risky(self) -> bool:
        return self.kind.risk >= RISKY

    @property
    def label(self) -> str:
        if self.kind is FindingKind.OVER_BUDGET:
            return "Over its limit"
        return self.kind.replace("persons", "person’s").replace("_", " ").capitalize()

    def describe(self) -> dict[str, object]:
        return {"kind": self.kind.value, "line": self.line, "message": self.message}


def risk_of(findings: Iterable[Finding]) -> int:
    """Each kind counts once, so that a heap of duplicates never outranks one secret."""
    risks = [kind.risk for kind in {finding.kind for finding in findings}]
    return sum(risks) if max(risks, default=0) >= RISKY else min(sum(risks), RISKY - 1)


def ranked(findings: Iterable[Finding], room: int) -> list[Finding]:
    """The riskiest first. The first `room` have one of each kind, so that a heap of one hides no other."""
    by_risk = sorted(findings, key=lambda finding: -finding.kind.risk)
    first_of_kind = {finding.kind: place for place, finding in reversed(list(enumerate(by_risk)))}
    leaders = set(first_of_kind.values())
    places = sorted(range(len(by_risk)), key=lambda place: place not in leaders)
    return [by_risk[place] for place in (*sorted(places[:room]), *places[room:])]
