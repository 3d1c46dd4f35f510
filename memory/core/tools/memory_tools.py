"""The tools that read and write the memory file."""

from collections.abc import Iterable
from contextlib import suppress

from memory.core.buffer.consolidation import section_title
from memory.core.errors import InvalidInput, Stale
from memory.core.findings.kinds import Finding
from memory.core.markdown.outline import outline
from memory.core.messages import plural, quoted
from memory.core.text import accept, split_lines
from memory.core.tools.workspace import Measures, Result, Workspace
from memory.core.writes.changes import Edit
from memory.core.writes.result import Written
from memory.core.writes.tool_changes import Append, Substitute, Update, count_lost

_LISTED_LINES = 500
_LISTED_FINDINGS = 20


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
    base_text = space.known_text(base_version) if merging and base_version is not None else None
    change = Update(accept(content, "content"), space.seen, base_version, base_text, space.rejected())
    try:
        written = space.write(change, seen=space.seen)
    except Stale as error:
        space.seen = error.content
        raise
    space.seen = written.revised.sent
    return described(written, list(written.revised.notes))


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
        written = apply_edit(space, Append(addition, title))
        return described(written, _about_a_new_section(written, title))
    if old and new is not None and append is None and section is None:
        passage, replacement = accept(old, "old"), accept(new, "new")
        return described(apply_edit(space, Substitute(passage, replacement)))
    raise InvalidInput(
        "Give either `append`, with an optional `section`, or both `old` (not empty) and `new`."
    )


def apply_edit(space: Workspace, change: Edit, note: str = "") -> Written:
    """Make one edit to the file, and the same one to what the caller has seen."""
    written = space.write(change, note)
    if space.seen is not None:
        with suppress(InvalidInput):  # it edited a passage that it had not been shown
            space.seen = change.edit(space.seen)
    return written


def described(written: Written, notes: list[str] | None = None) -> Result:
    removed = count_lost(written.before, written.text)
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


def _about_a_new_section(written: Written, title: str) -> list[str]:
    """A model that misremembers a heading would never know that it has made a second one."""
    shape = outline(split_lines(written.before))
    others = [quoted(section.title) for section in shape.sections if section.title][:10]
    if not (title and others) or shape.find(title):
        return []
    return [f"{quoted(title)} is a new section, at the end. The others are {', '.join(others)}."]
