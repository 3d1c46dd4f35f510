"""The tools that read and write the memory file."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from memory.core.consolidation import section_title
from memory.core.errors import InvalidInput, Stale
from memory.core.merge import MergeConflict, merged_text
from memory.core.outline import append_to_section, outline
from memory.core.text import accept, plural, quoted, split_lines, version_of
from memory.core.tools.seen import without_echo
from memory.core.tools.workspace import Result, Status, Workspace, Written

_LISTED_LINES = 500
_TRY_AGAIN = (
    "Nothing was written. `content` is the memory as it is now: make your change to it and send it again."
)


def read(space: Workspace) -> Result:
    snapshot = space.read()
    space.seen = snapshot.text
    cut = snapshot.cut(snapshot.text)
    return {
        "content": snapshot.text,
        "version": snapshot.version,
        "tokens_used": cut.whole_tokens,
        "token_limit": cut.limit,
        "headroom": cut.limit - cut.whole_tokens,
        "truncated": cut.truncated,
        "dropped_lines": list(cut.dropped_lines[:_LISTED_LINES]),
        "notes": [],
    }


def update(
    space: Workspace, content: str, base_version: str | None = None, *, merging: bool = True
) -> Result:
    """Replace the memory, keeping what the caller has not seen. Without `merging`, that is a conflict."""
    given = sent = accept(content, "content")

    def revise(current: str) -> str:
        nonlocal sent
        sent = without_echo(given, current)
        if base_version == version_of(current) or (base_version is None and space.seen is None):
            return sent
        base = space.seen if base_version is None else space.known_text(base_version)
        if base is None or not merging:
            raise _stale(space, current, f"{quoted(base_version)} is not the current version of this memory.")
        try:
            return merged_text(base, sent, current)
        except MergeConflict as conflict:
            lines = ", ".join(quoted(clash.base[0]) for clash in conflict.merge.clashes[:3])
            raise _stale(
                space, current, f"Someone else changed lines that you changed too: {lines}."
            ) from None

    written = space.write(revise)
    space.seen = sent
    notes = ["The truncation warning is not part of the memory, and was not stored."] if sent != given else []
    if written.text != sent:
        kept = _lines_lost(written.text, sent)
        what = (
            f"Kept {plural(kept, 'line')} that you have not seen"
            if kept
            else "Merged with changes made by others"
        )
        notes.append(f"{what}. Call read_working_memory for the whole memory.")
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
        return described(apply_edit(space, lambda text: _appended(text, addition, title)))
    if old and new is not None and append is None and section is None:
        passage, replacement = accept(old, "old"), accept(new, "new")
        return described(apply_edit(space, lambda text: _replaced(text, passage, replacement)))
    raise InvalidInput(
        "Give either `append`, with an optional `section`, or both `old` (not empty) and `new`."
    )


def apply_edit(space: Workspace, change: Callable[[str], str], note: str = "") -> Written:
    """Make one change to the file, and the same one to what the caller has seen."""
    written = space.write(change, note)
    if space.seen is not None:
        with suppress(InvalidInput):  # it edited a passage that it had not been shown
            space.seen = change(space.seen)
    return written


def described(written: Written, notes: list[str] | None = None) -> Result:
    cut, removed = written.cut, _lines_lost(written.before, written.text)
    loss = [f"This removed or replaced {plural(removed, 'line')}."] if removed else []
    return {
        "status": written.status.value,
        "version": written.version,
        "tokens_used": cut.whole_tokens,
        "token_limit": cut.limit,
        "headroom": cut.limit - cut.whole_tokens,
        "truncated": cut.truncated,
        "dropped_lines": list(cut.dropped_lines[:_LISTED_LINES]),
        "lines_removed": removed,
        "notes": [*(notes or []), *loss, *written.notes],
    }


def _stale(space: Workspace, current: str, cause: str) -> Stale:
    space.seen = current
    return Stale(f"{cause} {_TRY_AGAIN}", current, version_of(current))


def _appended(text: str, addition: str, title: str) -> str:
    lines = split_lines(text)
    shape = outline(lines)
    section = shape.find(title) if title else next(reversed(shape.sections), None)
    if section and addition.strip("\n") in lines[section.start : section.end]:
        return text  # a retry, or a fact that it has saved before
    if title:
        return append_to_section(text, title, addition)
    return "".join(f"{line}\n" for line in (*lines, *split_lines(addition)))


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
