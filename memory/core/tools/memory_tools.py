"""The tools that read and write the memory file."""

from collections.abc import Iterable, Sequence

from memory.core import limits
from memory.core.buffer.consolidation import section_title
from memory.core.buffer.model import Item
from memory.core.errors import InvalidInput, Stale
from memory.core.findings.kinds import Finding
from memory.core.markdown.outline import outline
from memory.core.markdown.sections import find_heading, has_remark, omits_remark
from memory.core.merge.line_match import match
from memory.core.messages import plural, quoted, shorten
from memory.core.prompt.assembly import ACTIVE_HEADING
from memory.core.recall.cue import Cue
from memory.core.store.snapshot import Snapshot
from memory.core.text import accept, printable
from memory.core.tool_input import repair
from memory.core.tools import delivery, related_lines
from memory.core.tools.definition import Result
from memory.core.tools.seen import Base
from memory.core.tools.workspace import Measures, ReadableWorkspace, Workspace
from memory.core.writes.changes import Edit
from memory.core.writes.result import Written
from memory.core.writes.tool_changes import Append, Substitute, Update

_LISTED_LINES = 10
_LISTED_LINES_OF_A_WHOLE_READ = 500
_LISTED_FINDINGS = 20
_QUOTED_LINES = 10
_QUOTED_CHARACTERS = 1_000


def read(space: ReadableWorkspace, query: str = "", *, by_program: bool = False) -> Result:
    """Read the memory. Unless `by_program`, the caller is a model, whose client may shorten a long answer."""
    snapshot = space.read()
    query = printable(query[: limits.MESSAGE_CHARACTERS]) if query.strip() else ""
    cue = Cue(query, written_order=space.written_order(snapshot))
    found = snapshot.found(cue) if query else None
    # A client with no hooks gets no prompt, so this is how the other memories reach its model.
    others = []
    for part in (each.part for each in snapshot.beside if each.part.text):
        text = snapshot.found(cue, part.text).text if query else part.text
        if text:
            others.append({"name": part.name, "content": text})
    content = found.text if found else snapshot.text
    given = "".join([content, *(each["content"] for each in others)])
    may_be_cut = not by_program and delivery.answer_may_be_cut(given)
    if found:
        space.seen = space.seen.after_search(snapshot.text, snapshot.version, found, may_be_cut=may_be_cut)
    else:
        space.seen = space.seen.after_read(content, snapshot.version, may_be_cut=may_be_cut)
    measures, findings = space.assess(snapshot)
    notes = []
    if found and not found.text and not others:
        notes.append("Nothing was found. Try other words, or leave `query` out to read the whole memory.")
    elif found and found.truncated:
        notes.append("These are only the facts that match best. Leave `query` out to read the whole memory.")
    if others:
        notes.append("`read_only` has the other memories that you get. Your writes change only `content`.")
    return {
        "content": content,
        "version": snapshot.version,
        **_measures(measures, _LISTED_LINES if found else _LISTED_LINES_OF_A_WHOLE_READ),
        "findings": _listed(findings),
        "proposals": [],  # a door that has proposals fills this in
        **({"read_only": others} if others else {}),
        "notes": notes,
    }


def update(
    space: Workspace, content: str, base_version: str | None = None, *, merging: bool = True
) -> Result:
    """Replace the memory, keeping what the caller has not seen.

    With `merging=False`, a `base_version` that is not the current one raises `Stale`.
    """
    text, notes = repair.whole_text(content, space.current(), _items_if_echoed(space, content))
    own = space.seen.base_of(text)
    base = own
    required_version = None if merging else base_version
    if base_version is not None:
        known = space.known_text(base_version)
        if known is None:
            required_version = base_version
        elif not merging or space.seen.has_text_of(base_version):
            base = Base(known, own.copy if own else None)

    own_text = own.text if own else None
    change = Update(text, base.text if base else None, space.rejected(), own_text, required_version)
    try:
        written = space.write(change, seen=own_text)
    except Stale as error:
        may_be_cut = merging and delivery.answer_may_be_cut(error.content)
        space.seen = space.seen.after_conflict(error.content, error.version, may_be_cut=may_be_cut)
        raise
    space.seen = space.seen.after_update(text, base, written.in_file, written.version)
    return described(written, [*notes, *written.revised.notes])


def edit(
    space: Workspace,
    append: str | None = None,
    section: str | None = None,
    old: str | None = None,
    new: str | None = None,
) -> Result:
    title = section_title(accept(section or "", "section"))
    if append is not None and old is None and not new:
        text, notes = repair.addition(append, space.current(), _items_if_echoed(space, append))
        if not text.strip():
            raise InvalidInput(" ".join([*notes, "append is blank. Give the lines to add."]))
        written = apply_edit(space, Append(text, title))
        placing = [*_about_a_new_section(written, title), *_about_remarks(written, title, text)]
        return described(written, [*notes, *placing])
    if old is not None and new is not None and append is None:
        passage = accept(old, "old")
        text, notes = repair.replacement(new, passage, space.current())
        try:
            written = apply_edit(space, Substitute(passage, text, title))
        except InvalidInput:
            _refuse_if_read_only(passage.strip(), space.current())
            raise
        return described(written, notes)
    raise InvalidInput(
        "Give either `append`, or both `old` and `new`. Leave the others out. `section` may go with either."
    )


def apply_edit(space: Workspace, change: Edit, note: str = "") -> Written:
    """Make one edit to the file, and the same one to what the caller has seen."""

    def edited(copy: str) -> str:
        try:
            return change.edit(copy, written.old.layout)
        except InvalidInput:  # the caller edited a passage that it had not been shown
            return copy

    written = space.write(change, note)
    space.seen = space.seen.after_edit(edited, written.in_file, written.version)
    return written


def described(written: Written, notes: Sequence[str] = ()) -> Result:
    before = outline(written.before)
    lost = match(before, outline(written.text)).lost
    loss = []
    if lost:
        more = f", the first {_QUOTED_LINES} of them" if len(lost) > _QUOTED_LINES else ","
        loss.append(f"This removes or replaces {plural(len(lost), 'line')}{more} quoted in `removed`.")
    related = related_lines.of(written)
    return {
        "status": written.status.value,
        "version": written.version,
        **_measures(Measures.of(written.cut), _LISTED_LINES),
        "lines_removed": len(lost),
        "removed": [shorten(before.lines[index], _QUOTED_CHARACTERS) for index in lost[:_QUOTED_LINES]],
        "related": related,
        "findings": _listed(written.findings),
        "proposal_id": written.proposal_id,
        "notes": [*notes, *loss, *written.notes, *([related_lines.NOTE] if related else [])],
    }


def _refuse_if_read_only(passage: str, snapshot: Snapshot) -> None:
    """Refuse an edit of a read-only memory. The usual error would suggest an unrelated writable line."""
    for neighbour in snapshot.beside:
        if passage in neighbour.part.text and passage not in snapshot.text:
            raise InvalidInput(
                f"`old` is in “{neighbour.part.title}”, which you cannot change. Nothing was written. "
                "To note an exception, `append` it."
            )


def _items_if_echoed(space: Workspace, text: str) -> Sequence[Item]:
    """The buffer's items, loaded only if the text has the buffer's heading."""
    return space.buffer().items if ACTIVE_HEADING in text else ()


def _measures(measures: Measures, most_lines: int) -> Result:
    return {
        "tokens_used": measures.tokens,
        "token_limit": measures.limit,
        "headroom": measures.limit - measures.tokens,
        "truncated": bool(measures.dropped_lines),
        "lines_dropped": len(measures.dropped_lines),
        "dropped_lines": list(measures.dropped_lines[:most_lines]),
    }


def _listed(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [
        finding.describe() for finding in sorted(findings, key=lambda each: not each.risky)[:_LISTED_FINDINGS]
    ]


def _about_a_new_section(written: Written, title: str) -> list[str]:
    """Say when a section was made, in case the model has mistyped a heading."""
    before, after = outline(written.before), outline(written.text)
    others = [quoted(section.title) for section in before.sections if section.title][:10]
    has_new_heading = len(after.levels) != len(before.levels)
    if not (title and others and has_new_heading) or find_heading(before, title) is not None:
        return []
    return [f"{quoted(title)} is a new section. The others are {', '.join(others)}."]


def _about_remarks(written: Written, title: str, addition: str) -> list[str]:
    """Say when lines meant for "Tasks" went under a heading such as "Tasks (done)"."""
    before, after = outline(written.before), outline(written.text)
    names = [title, *(section.title for section in outline(addition).sections)]
    kept = set(match(before, after).pairs.values())
    above = {parent for index in after.written if index not in kept for parent in after.ancestors(index)}
    with_remarks = list(filter(has_remark, map(after.title, sorted(above & kept))))
    return [
        f"The lines went under {quoted(heading)}. If you meant a section of its own, "
        "remove them there and append them to one with another name."
        for heading in with_remarks[:_QUOTED_LINES]
        if any(omits_remark(name, heading) for name in names)
    ]
