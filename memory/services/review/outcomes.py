"""What a proposal would do to the file, and what it did once decided."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from memory.core.errors import InvalidInput
from memory.core.findings.kinds import Finding, FindingKind
from memory.core.findings.secrets import masked, masked_below_labels
from memory.core.markdown.equivalence import statement
from memory.core.markdown.layout import Layout
from memory.core.markdown.outline import outline
from memory.core.markdown.pin_marker import PIN, is_pinned, unpinned
from memory.core.merge import pins
from memory.core.merge.clashes import Merge, Side
from memory.core.merge.diff import Diff, RowKind, diff
from memory.core.merge.operations import Operation, applied, carried_over
from memory.core.merge.three_way import merge, merged_text, overlaid
from memory.core.messages import quoted, shorten
from memory.core.text import split_lines, version_of
from memory.models import Comment, Proposal, ProposalStatus, Revision, Source, Version
from memory.services.history import baseline
from memory.services.review import tidy_rows

_MOST_QUOTED = 10
_MOST_COMMENTS = 3
_NEVER_QUOTED = (FindingKind.INJECTION, FindingKind.HIDDEN_TEXT)  # what we tell an agent goes into its prompt


@dataclass(frozen=True)
class Prospect:
    """What approving a proposal would do. A tool's proposal cannot change a pinned line."""

    proposal: Proposal
    file_text: str | None = None  # by default, that of the latest version
    revision: Revision | None = None  # by default, the latest

    @cached_property
    def in_file(self) -> str:
        if self.file_text is not None:
            return self.file_text
        head = self.proposal.memory.head
        return head.text.content if head and not head.deleted else self.proposal.base

    @property
    def file_version(self) -> str:
        return version_of(self.in_file)

    @property
    def layout(self) -> Layout:
        return self.proposal.memory.layout

    @cached_property
    def operations(self) -> dict[int, Operation]:
        """The rows of a tidy-up that still hold for the file, by their place among all of them."""
        return carried_over(self.proposal.operations, self.proposal.base, self.in_file, self.layout)

    @cached_property
    def rows(self) -> list[tidy_rows.Row]:
        return tidy_rows.of(self.proposal.memory, self.in_file, self.operations)

    @property
    def lapsed_rows(self) -> int:
        return len(self.proposal.stored_operations) - len(self.operations)

    @cached_property
    def blocking_pins(self) -> list[str]:
        """The file's pinned lines that the proposal would change, and may not."""
        if not self._keeps_pins:
            return []
        proposed = self.revision or self.proposal
        unguarded = overlaid(proposed.base, proposed.content, self.in_file, self.layout)
        kept = set(outline(self.layout.outlined(unguarded)).fact_keys.values())
        file = outline(self.layout.outlined(self.in_file))
        lost = (file.lines[index] for index, key in file.fact_keys.items() if key not in kept)
        return [statement(line) for line in lost if is_pinned(line)]

    @property
    def about_pins(self) -> str:
        return self.about_pins_in(self.in_file)

    def about_pins_in(self, text: str) -> str:
        """A sentence for the reviewer and the agent alike, on the blocking pins that `text` still has."""
        lines = {statement(line) for line in split_lines(self.layout.outlined(text)) if is_pinned(line)}
        kept = [pin for pin in self.blocking_pins if pin in lines]
        if not kept:
            return ""
        verb, pronoun = ("is", "it") if len(kept) == 1 else ("are", "them")
        return f"{_listed(kept)} {verb} pinned, so the proposal cannot change {pronoun}."

    @cached_property
    def merge(self) -> Merge:
        return merge(*self._base_and_content, self.in_file, self.layout)

    @cached_property
    def text(self) -> str:
        """The file as it would be, with the proposal's side of any clash."""
        return self._with_pins(self.merge.text_with(lambda clash: clash.mine))

    @property
    def text_version(self) -> str:
        return version_of(self.text)

    def text_with(self, sides: Mapping[str, Side]) -> str:
        """Raises `MergeConflict`, unless `sides` decides every clash."""
        return self._with_pins(merged_text(*self._base_and_content, self.in_file, sides, self.layout))

    @cached_property
    def diff(self) -> Diff:
        return diff(self.in_file, self.text, self.layout)

    @cached_property
    def clashing_changes(self) -> set[str]:
        """The ids of the changes in `diff` that are decided by choosing a side, and so have no tick."""
        lines = {line for clash in self.merge.clashes for line in (*clash.mine, *clash.theirs)}
        return {row.goes_with or row.change_id for row in self.diff.rows if row.text in lines} - {""}

    @cached_property
    def findings(self) -> list[Finding]:
        """The proposal's findings, with their lines numbered as in `text`."""
        moves = diff(self.proposal.content, self.text).pairs if self.text != self.proposal.content else {}
        return [
            replace(each, line=moves[each.line - 1] + 1) if each.line and each.line - 1 in moves else each
            for each in self.proposal.findings
        ]

    @property
    def _keeps_pins(self) -> bool:
        is_by_a_tool = self.proposal.user_id is None or self.proposal.source == Source.TOOL
        return is_by_a_tool and PIN in self.in_file and not self.proposal.is_tidy_up  # no row touches a pin

    @cached_property
    def _base_and_content(self) -> tuple[str, str]:
        """The two texts to merge. Both get the file's later pins, so that a pin never causes a clash."""
        if self.proposal.is_tidy_up:  # its rows follow their lines, so nothing can clash
            return self.in_file, applied(self.in_file, list(self.operations.values()), self.layout)
        proposed = self.revision or self.proposal
        if self.blocking_pins:
            since = diff(proposed.base, self.in_file, self.layout)
            pinning = {
                row.goes_with or row.change_id
                for row in since.rows
                if row.counterpart and is_pinned(row.text)
            }
            with suppress(InvalidInput):
                base = since.without(since.change_ids - pinning)
                return base, pins.enforced(base, proposed.content, self.layout).text
        return proposed.base, proposed.content

    def _with_pins(self, text: str) -> str:
        try:
            return pins.enforced(self.in_file, text, self.layout).text if self._keeps_pins else text
        except InvalidInput:  # the text has no place for a pin, so none of it can be applied
            return self.in_file


@dataclass(frozen=True)
class Applied:
    version: Version
    diff: Diff


@dataclass(frozen=True)
class Outcome:
    applied: list[Applied]  # the author's part and the reviewer's, or one of them
    not_added: list[str]
    not_removed: list[str]
    reworded: list[tuple[str, str]]  # each proposed line that the reviewer edited, and what they made of it


def as_proposed(texts: Proposal | Revision, proposal: Proposal) -> Diff:
    return diff(texts.base, texts.content, proposal.memory.layout)


def of(proposal: Proposal) -> Outcome | None:
    """None if it changed nothing in the file, or if no version says what it changed."""
    versions = list(proposal.versions.select_related("stored_text").order_by("number"))
    if not versions:
        return None
    layout = proposal.memory.layout
    parts = [
        Applied(
            each,
            diff(baseline.text_before(each) if each.number > 1 else proposal.base, each.text.content, layout),
        )
        for each in versions
    ]
    proposed = as_proposed(proposal, proposal)
    in_file = Counter(map(unpinned, split_lines(versions[-1].text.content)))
    wanted = Counter(map(unpinned, split_lines(proposal.content)))
    missing, surplus = wanted - in_file, in_file - wanted
    not_added = [line for line in proposed.added_lines() if unpinned(line) in missing]
    added = {line for part in parts for line in part.diff.added_lines()}
    edits = diff(proposal.content, versions[-1].text.content, layout).rows if not_added else []
    wordings = {row.counterpart: row.text for row in edits if row.kind is RowKind.ADDED and row.text in added}
    return Outcome(
        parts,
        not_added=[line for line in not_added if line not in wordings],
        not_removed=[line for line in proposed.removed_lines() if unpinned(line) in surplus],
        reworded=[(line, wordings[line]) for line in not_added if line in wordings],
    )


def told(proposal: Proposal) -> str:
    """What the proposer is told. The reviewer reads the same words.

    For a pending proposal, that is its latest comments. For a decided one, it is the reason, and how the
    result differs from the proposal.
    """
    if proposal.is_pending:
        comments = Comment.objects.filter(thread__proposal=proposal, thread__resolved_by="").order_by("-pk")
        latest = reversed(comments[:_MOST_COMMENTS])
        return " ".join(f"{each.author} commented: “{shorten(masked(each.text), 500)}”" for each in latest)
    outcome = of(proposal) if proposal.status == ProposalStatus.APPROVED else None
    if outcome is None:
        return masked(proposal.reason)
    lines = split_lines(proposal.content)
    numbers = {each.line for each in proposal.findings if each.kind in _NEVER_QUOTED}
    hidden = {line: "(a flagged line)" for number, line in enumerate(lines, 1) if number in numbers}
    edits = [part.diff for part in outcome.applied if part.version.author != proposal.author]
    reworded = outcome.reworded[:_MOST_QUOTED]
    wordings = {new for _, new in reworded}
    not_added = [hidden.get(line, line) for line in outcome.not_added]
    written = [line for each in edits for line in each.added_lines() if line not in wordings]
    removed = [line for each in edits for line in each.removed_lines()]
    texts = [proposal.base, proposal.content, *(each.new.text for each in edits)]

    def listed(lines: list[str]) -> str:
        return _listed([masked_below_labels(line, texts) for line in lines])

    reviewer = proposal.decided_by
    sentences = []
    if not_added:
        sentences.append(f"{listed(not_added)} {_was(not_added)} not added.")
    if outcome.not_removed:
        sentences.append(f"{listed(outcome.not_removed)} {_was(outcome.not_removed)} not removed.")
    for old, new in reworded:
        sentences.append(f"{reviewer} reworded {listed([hidden.get(old, old)])} as {listed([new])}.")
    if written:
        sentences.append(f"{reviewer} wrote {listed(written)}.")
    if removed:
        sentences.append(f"{reviewer} removed {listed(removed)}.")
    return after_reason(masked(proposal.reason), " ".join(sentences))


def after_reason(reason: str, sentences: str) -> str:
    """A reviewer's reason and then our own sentences, with a full stop between them if one is missing."""
    stop = "." if sentences and reason[-1:].isalnum() else ""
    return f"{reason}{stop} {sentences}".strip()


def _listed(lines: list[str]) -> str:
    more = f" and {len(lines) - _MOST_QUOTED:,} more" if len(lines) > _MOST_QUOTED else ""
    return ", ".join(quoted(masked(line)) for line in lines[:_MOST_QUOTED]) + more


def _was(lines: list[str]) -> str:
    return "was" if len(lines) == 1 else "were"
