"""The tools that read and write the memory file."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from memory.core.buffer.consolidation import section_title
from memory.core.errors import InvalidInput, Stale
from memory.core.findings.checks import rejection_message
from memory.core.findings.kinds import Finding
from memory.core.markdown.gist import gist_key
from memory.core.markdown.outline import append_to_section, outline
from memory.core.merge.three_way import Clash, Side, merge, overlaid
from memory.core.messages import plural, quoted
from memory.core.text import accept, split_lines, version_of
from memory.core.tools.seen import without_echo
from memory.core.tools.workspace import Measures, Result, Status, Workspace, Written

_LISTED_LINES = 500
_LISTED_FINDINGS = 20
_TRY_AGAIN = (
    "Nothing was written. `content` is the memory as it is now: make your change to it and send it again."
)


def read(space: Workspace) -> Result:
    snapshot = space.read()
    space.seen = snapshot.text
    measures, findings = space.assess(snapshot)
    news = space.news()
    return {
        "content": snapshot.text,
        "version": snapshot.version,
        **_measures(measures),
        "findings": _listed(findings),
        "proposals": news,
        "notes": [
            f"Your proposal {each['id']} is {each['status']}. {each['reason']}".strip() for each in news
        ],
    }


def update(
    space: Workspace, content: str, base_version: str | None = None, *, merging: bool = True
) -> Result:
    """Replace the memory, keeping what the caller has not seen. Without `merging`, that is a conflict."""
    given = sent = merged = accept(content, "content")
    rejected = space.rejected()

    def revise(current: str, theirs: str) -> str:
        nonlocal sent, merged
        sent = without_echo(given, current)
        if base_version is None:
            base = theirs if space.seen is None else space.seen
        elif base_version == version_of(current):
            # With a proposal pending, it has also seen what it sent, and may be taking that back.
            base = current if theirs == current or space.seen is None else space.seen
        elif not merging or (known := space.known_text(base_version)) is None:
            raise _stale(current, f"{quoted(base_version)} is not the current version of this memory.")
        else:
            base = known
        merged = _merged(base, sent, theirs, current, rejected)
        return merged

    try:
        written = space.write(revise, whole=True)
    except Stale as error:
        space.seen = error.content
        raise
    space.seen = sent
    notes = ["The truncation warning is not part of the memory, and was not stored."] if sent != given else []
    if merged != sent:
        kept = _lines_lost(merged, sent)
        what = (
            f"Kept {plural(kept, 'line')} that you have not seen"
            if kept
            else "Merged with changes made by others"
        )
        notes.append(f"{what}. Call read_working_memory for the whole memory.")
        left_out = {gist_key(line) for line in set(split_lines(sent)).difference(split_lines(merged))}
        notes += [rejection_message(rejected[key]) for key in left_out if key in rejected]
        written = replace(written, status=Status.MERGED) if written.status is Status.SAVED else written
    return described(written, notes)


def edit(
    space: Workspace,
    append: str | None = None,
    section: str | None = None,
    old: str | None = None,
    new: str | None = None,
) -> Result:
    if append is not None and old is None and new is None:
        addition, title = accept(append, "append"), section_title(accept(section or "", "section"))
        if not addition.strip():
            raise InvalidInput("append is blank. Give the lines to add.")
        written = apply_edit(space, lambda text: _appended(text, addition, title))
        return described(written, _about_a_new_section(written, title))
    if old and new is not None and append is None and section is None:
        passage, replacement = accept(old, "old"), accept(new, "new")
        return described(apply_edit(space, lambda text: _replaced(text, passage, replacement)))
    raise InvalidInput(
        "Give either `append`, with an optional `section`, or both `old` (not empty) and `new`."
    )


def apply_edit(space: Workspace, change: Callable[[str], str], note: str = "") -> Written:
    """Make one change to the file, and the same one to what the caller has seen."""

    def revise(current: str, theirs: str) -> str:
        try:
            return change(theirs)
        except InvalidInput:  # the passage may be one that its own proposal replaces
            return overlaid(current, change(current), theirs)

    written = space.write(revise, note)
    if space.seen is not None:
        with suppress(InvalidInput):  # it edited a passage that it had not been shown
            space.seen = change(space.seen)
    return written


def described(written: Written, notes: list[str] | None = None) -> Result:
    removed = _lines_lost(written.before, written.text)
    loss = [f"This removes or replaces {plural(removed, 'line')}."] if removed else []
    return {
        "status": written.status.value,
        "version": written.version,
        **_measures(Measures.of(written.cut)),
        "lines_removed": removed,
        "findings": _listed(written.findings),
        "proposal_id": written.proposal_id,
        "notes": [*(notes or []), *loss, *written.notes],
    }


def _measures(measures: Measures) -> Result:
    return {
        "tokens_used": measures.tokens,
        "token_limit": measures.limit,
        "headroom": measures.limit - measures.tokens,
        "truncated": bool(measures.dropped_lines),
        "dropped_lines": list(measures.dropped_lines[:_LISTED_LINES]),
    }


def _listed(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [
        finding.describe() for finding in sorted(findings, key=lambda each: not each.risky)[:_LISTED_FINDINGS]
    ]


def _merged(base: str, sent: str, theirs: str, current: str, rejected: Mapping[str, str]) -> str:
    result, in_file = merge(base, sent, theirs), set(split_lines(current))

    def is_own(clash: Clash) -> bool:
        """It clashes only with the caller's own proposal, or rewords a line that review will know."""
        if clash.theirs:
            return in_file.isdisjoint(clash.theirs)
        return in_file.issuperset(clash.base) or all(gist_key(line) in rejected for line in clash.base)

    if real := [clash for clash in result.clashes if not is_own(clash)]:
        lines = ", ".join(quoted(clash.base[0]) for clash in real[:3])
        raise _stale(current, f"Someone else changed lines that you changed too: {lines}.")
    return result.text({clash.key: Side.MINE for clash in result.clashes})


def _stale(current: str, cause: str) -> Stale:
    return Stale(f"{cause} {_TRY_AGAIN}", current, version_of(current))


def _appended(text: str, addition: str, title: str) -> str:
    lines = split_lines(text)
    shape = outline(lines)
    section = shape.find(title) if title else next(reversed(shape.sections), None)
    body = "\n".join(["", *lines[section.start : section.end], ""]) if section else ""
    if "\n" + addition.strip("\n") + "\n" in body:
        return text  # a retry, or a fact that it has saved before
    if title:
        return append_to_section(text, title, addition)
    return "".join(f"{line}\n" for line in (*lines, *split_lines(addition)))


def _about_a_new_section(written: Written, title: str) -> list[str]:
    """A model that misremembers a heading would never know that it has made a second one."""
    shape = outline(split_lines(written.before))
    others = [quoted(section.title) for section in shape.sections if section.title][:10]
    if not (title and others) or shape.find(title):
        return []
    return [f"{quoted(title)} is a new section, at the end. The others are {', '.join(others)}."]


def _replaced(text: str, old: str, new: str) -> str:
    at = text.find(old)
    if at < 0:
        raise InvalidInput(
            "`old` is not in the memory. Call read_working_memory, and copy the passage exactly."
        )
    if text.find(old, at + 1) >= 0:
        raise InvalidInput("`old` is in the memory more than once. Include more of the text around it.")
    return text[:at] + new + text[at + len(old) :]


def _lines_lost(before: str, after: str) -> int:
    lost = Counter(split_lines(before)) - Counter(split_lines(after))
    return sum(count for line, count in lost.items() if line.strip())
